"""Writes CSV files in which users' text stays text. This module imports nothing heavy."""

import csv
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, TextIO

from linklens.ingest.formulas import guarded

# Each column, and where a verdict in the wire format holds it.
VERDICT_COLUMNS: dict[str, tuple[str, ...]] = {
    "time": ("time",),
    "score": ("score",),
    "alarm": ("alarm",),
    "top_link": ("top_link", "link"),
    "top_flow": ("flow", "flow"),
    "size": ("flow", "size"),
    "kind": ("flow", "kind"),
    "status": ("status",),
    "score_limit": ("score_limit",),
    "p_value": ("p_value",),
    "q": ("q", "statistic"),
    "q_limit": ("q", "limit"),
    "q_analytic_limit": ("q", "analytic_limit"),
    "q_alarm": ("q", "alarm"),
    "t2": ("t2",),
    "density": ("kde", "density"),
    "density_limit": ("kde", "limit"),
    "density_alarm": ("kde", "alarm"),
    "top_link_observed": ("top_link", "observed"),
    "top_link_expected": ("top_link", "expected"),
    "missing": ("missing",),
    "model_version": ("model_version",),
}


def verdict_row(verdict: Mapping[str, Any]) -> Iterator[object]:
    """The cells under VERDICT_COLUMNS, for a verdict in the wire format."""
    whole = {**verdict, "top_link": verdict["links"][0] if verdict["links"] else None}
    for keys in VERDICT_COLUMNS.values():
        value: Any = whole
        for key in keys:
            value = value and value.get(key)
        yield value


def write_rows(file: TextIO, header: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    """Numbers keep full precision, flags become 0 or 1, and None and NaN become empty cells.

    Open `file` with newline="". Text that could be run as a formula gets an apostrophe in front.
    """
    writer = csv.writer(file)
    writer.writerow(map(_cell, header))
    writer.writerows(map(_cell, row) for row in rows)


def _cell(value: object) -> object:
    if isinstance(value, str):
        return guarded(value)
    if isinstance(value, float) and math.isnan(value):
        return None
    return int(value) if isinstance(value, bool) else value
