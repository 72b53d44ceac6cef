"""Scored windows and new models as the rows that store them."""

from collections.abc import Iterable, Sequence
from itertools import repeat
from typing import Any

import orjson

from linklens.detect.model import Model
from linklens.detect.verdicts import Verdicts
from linklens.monitor.log.model_changes import compare
from linklens.store import arrays
from linklens.store.upsert import Cells


def as_json(records: Sequence[dict[str, Any]]) -> list[bytes]:
    # Each result of orjson holds on to a buffer of 8 kB, and its copy does not.
    return [bytes(memoryview(orjson.dumps(record))) for record in records]


def window_rows(
    network_id: int,
    positions: Iterable[int],
    imported: bool,
    observed: Iterable[bytes],
    verdicts: Verdicts,
    records: Sequence[dict[str, Any]],
    replies: Sequence[bytes],
) -> Iterable[Cells]:
    """`records` are the verdicts as dicts, and `replies` those as JSON."""
    return zip(
        repeat(network_id),
        verdicts.time.tolist(),
        positions,
        repeat(imported),
        [record["alarm"] for record in records],
        [record["score"] for record in records],
        replies,
        arrays.fitted_blobs(verdicts.expected, verdicts.deviation),
        observed,
    )


def model_summary(model: Model, earlier: Model | None) -> bytes:
    changes = earlier and compare(earlier, model).model_dump()
    return orjson.dumps(model.summary() | {"changes": changes})
