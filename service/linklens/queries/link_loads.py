"""The observed and expected load of a few links over a period, reduced so that bursts and dips stay."""

from collections.abc import Sequence

import numpy as np
from pydantic import BaseModel, Field

from linklens.arrays import Floats, Integers, Signal
from linklens.atlas.sides import sides_of
from linklens.monitor.errors import NotFoundError
from linklens.monitor.times import Time
from linklens.queries.buckets import Buckets, affordable, after_gaps, pages_at
from linklens.queries.networks import NetworkView
from linklens.store.arrays import fitted_matrices, signal_matrices
from linklens.wiring.relations import Wiring

_MOST_POINTS = 600


class LinkLoad(BaseModel):
    """From each bucket that holds a window, the one in which the link was farthest from expected."""

    link: str
    times: list[Time]
    observed: list[float | None]
    expected: list[float | None]
    deviations: list[float | None] = Field(description="Signed, in units of the link's usual residual.")
    after_gap: list[bool] = Field(
        description="Whether half a bucket or more is missing since the point before."
    )


class LinkLoads(BaseModel):
    buckets: Buckets
    links: list[LinkLoad]
    complete: bool = Field(description="False if only the highest-scoring windows of each bucket were read.")


class Passage(BaseModel):
    """From each bucket, the mean of what went into a cable or a device and of what came out of it."""

    in_packets: bool = Field(description="In packets a second, and not in the unit of the values.")
    times: list[Time]
    sent: list[float]
    arrived: list[float]
    after_gap: list[bool]


def link_loads(
    view: NetworkView, names: Sequence[str], start: int | None, end: int | None, signal: Signal | None = None
) -> LinkLoads:
    """With a `signal`, that is what is observed, and nothing is expected."""
    positions = view.links.columns
    for name in names:
        if name not in positions:
            raise NotFoundError(f"link: there is no link named {name!r}")
    buckets = Buckets.covering(view, start, end, _MOST_POINTS)
    found = affordable(view, buckets)
    times, observed, expected, deviations = _read(view, found.times, [positions[x] for x in names], signal)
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
                after_gap=after_gaps(view, buckets, times[rows], times[np.isnan(observed[:, column])]),
            )
        )
    return LinkLoads(buckets=buckets, links=loads, complete=found.is_complete)


def passage(view: NetworkView, wiring: Wiring, place: str, start: int | None, end: int | None) -> Passage:
    names, column = view.links.names, view.links.columns.get(place)
    if not (sides := sides_of(place if column is None else names[column], names, wiring)):
        raise NotFoundError(
            f"place: {place!r} is neither the end of a known cable nor a device that balances"
        )
    buckets, columns = Buckets.covering(view, start, end, _MOST_POINTS), [*sides[0], *sides[1]]
    times, counts, *_ = _read(view, chosen := affordable(view, buckets).times, columns, "packets")
    # Vendors count the framing of bits differently, and packets alike.
    if not (in_packets := bool(np.isfinite(counts).any(axis=0).all())):
        times, counts, *_ = _read(view, chosen, columns, None)
    is_whole = np.isfinite(counts).all(axis=1)
    _, firsts, group = np.unique(buckets.of(times[is_whole]), return_index=True, return_inverse=True)
    sent, arrived = (
        (np.bincount(group, side.sum(axis=1)) / np.bincount(group)).tolist()
        for side in np.hsplit(counts[is_whole], [len(sides[0])])
    )
    shown = times[is_whole][firsts]
    gaps = after_gaps(view, buckets, shown, times[~is_whole])
    return Passage(in_packets=in_packets, times=shown.tolist(), sent=sent, arrived=arrived, after_gap=gaps)


def _largest(groups: Integers, values: Floats) -> Integers:
    """The index of the largest value of each group. NaN ranks last."""
    order = np.lexsort((-values, groups))
    return order[np.unique(groups[order], return_index=True)[1]]


def _read(
    view: NetworkView, times: Integers, columns: list[int], signal: Signal | None
) -> tuple[Integers, Floats, Floats, Floats]:
    nothing = np.empty((0, len(columns)))
    parts = [(times[:0], nothing, nothing, nothing)]
    for page_times, rows in pages_at(view, times, ["signals"] if signal else ["observed", "fitted"]):
        if signal:
            counts = signal_matrices([row.signals for row in rows], len(view.links.names))
            blank = np.full((len(rows), len(columns)), np.nan)
            parts.append(
                (page_times, counts[signal][:, columns] if signal in counts else blank, blank, blank)
            )
            continue
        fitted = fitted_matrices([row.fitted for row in rows], len(view.links.names))
        expected, deviations = (each[:, columns].astype(np.float64) for each in fitted)
        parts.append((page_times, view.observed(rows)[:, columns], expected, deviations))
    read_times, observed, expected, deviations = (np.concatenate(part) for part in zip(*parts, strict=True))
    return read_times, observed, expected, deviations
