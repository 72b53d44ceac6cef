"""The observed and expected load of a few links over a period, reduced so that bursts and dips stay."""

from collections.abc import Sequence

import numpy as np
from pydantic import BaseModel, Field

from linklens.arrays import Floats, Integers
from linklens.monitor.errors import NotFoundError
from linklens.monitor.times import Time
from linklens.queries.buckets import Buckets, affordable, pages_at
from linklens.queries.networks import NetworkView
from linklens.store.arrays import fitted_matrices

_MOST_POINTS = 600


class LinkLoad(BaseModel):
    """From each bucket that holds a window, the one in which the link was farthest from expected."""

    link: str
    times: list[Time]
    observed: list[float | None]
    expected: list[float | None]
    deviations: list[float | None] = Field(description="Signed, in units of the link's usual residual.")


class LinkLoads(BaseModel):
    buckets: Buckets
    links: list[LinkLoad]
    complete: bool = Field(description="False if only the highest-scoring windows of each bucket were read.")


def link_loads(view: NetworkView, names: Sequence[str], start: int | None, end: int | None) -> LinkLoads:
    positions = view.links.columns
    for name in names:
        if name not in positions:
            raise NotFoundError(f"link: there is no link named {name!r}")
    buckets = Buckets.covering(view, start, end, _MOST_POINTS)
    found = affordable(view, buckets)
    times, observed, expected, deviations = _read(view, found.times, [positions[name] for name in names])
    # Before the first model nothing is expected, and the highest load stands for its bucket.
    gaps = np.abs(observed - np.nan_to_num(expected))
    loads = []
    for column, name in enumerate(names):
        rows = _largest(buckets.of(times), gaps[:, column])
        loads.append(
            LinkLoad(
                link=name,
                times=times[rows].tolist(),
                observed=observed[rows, column].tolist(),
                expected=expected[rows, column].tolist(),
                deviations=deviations[rows, column].tolist(),
            )
        )
    return LinkLoads(buckets=buckets, links=loads, complete=found.is_complete)


def _largest(groups: Integers, values: Floats) -> Integers:
    """The index of the largest value of each group. NaN ranks last."""
    order = np.lexsort((-values, groups))
    return order[np.unique(groups[order], return_index=True)[1]]


def _read(view: NetworkView, times: Integers, columns: list[int]) -> tuple[Integers, Floats, Floats, Floats]:
    nothing = np.empty((0, len(columns)))
    parts = [(times[:0], nothing, nothing, nothing)]
    for page_times, rows in pages_at(view, times, ["observed", "fitted"]):
        fitted = fitted_matrices([row.fitted for row in rows], len(view.links.names))
        expected, deviations = (each[:, columns].astype(np.float64) for each in fitted)
        parts.append((page_times, view.observed(rows)[:, columns], expected, deviations))
    read_times, observed, expected, deviations = (np.concatenate(part) for part in zip(*parts, strict=True))
    return read_times, observed, expected, deviations
