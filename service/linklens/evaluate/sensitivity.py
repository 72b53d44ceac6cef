"""Would it page for this fault on this link? Plants each fault in the real traffic, and sees.

A trial starts from a copy of the detector and the pager as they stood at that moment, with their open
incidents and what was left of the budget. So it ends as a backtest with that one fault would, losses aside.
"""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from linklens.arrays import Flags, Floats, Integers, Run
from linklens.evaluate.backtest import pieces
from linklens.evaluate.measures import counts_in_runs
from linklens.evaluate.planting import SILENCE, STOP, Change
from linklens.evaluate.study import Checkpoint, Study
from linklens.ingest.limits import MAX_VALUE
from linklens.wiring.relations import Losses, Wiring

# Spread over a week, they fall six hours apart on the clock.
MOMENTS = 4
FAULT_SECONDS, _FEWEST_WINDOWS = 2 * 3600, 3
MOST_LINKS = 60
# A trial copies and runs the whole network, so a wide one gets fewer places for the same work.
_WORK, _FEWEST_PLACES = 2_500_000, 16
# What a trial costs beyond its windows times its links: as much as this many more of each.
_COPY_IN_WINDOWS, _PAGER_IN_LINKS = 100, 400


class PlantedFault(NamedTuple):
    """`what` completes "A link ...". `change` is given the link's loads in the fault's span, and its peak."""

    name: str
    what: str
    change: Change


DOWN = PlantedFault("Down", "goes down", STOP)
FAULTS = (
    DOWN,
    PlantedFault("Silent", "stops reporting", SILENCE),
    PlantedFault("Flood", "is flooded with 3× its peak", Change(added=3)),
    PlantedFault("Doubled", "doubles its traffic", Change(2)),
    PlantedFault("Halved", "loses half its traffic", Change(0.5)),
    PlantedFault("+25%", "gains a quarter", Change(1.25)),
    PlantedFault("Spike", "doubles for one window", Change(2, windows=1)),
)


@dataclass(frozen=True)
class Sensitivity:
    """A place is one link at one moment. Each of FAULTS was tried there, on its own.

    Attributes:
        seconds: how long each fault lasted.
        columns: [places], the link.
        times: [places], when the faults began.
        listed: [places, faults], whether an incident named the link.
        delays: [places, faults], seconds from the start to the end of the window that paged, or NaN.
    """

    seconds: int
    columns: Integers
    times: Integers
    listed: Flags
    delays: Floats

    @property
    def paged(self) -> Flags:
        return ~np.isnan(self.delays)


def measure_sensitivity(study: Study) -> Sensitivity | None:
    """None if no link carries undisturbed traffic for long enough after the first week."""
    table = study.table
    windows = max(math.ceil(FAULT_SECONDS / table.window_seconds), _FEWEST_WINDOWS)
    start = study.last_week
    if not (start and (places := _places(study, _spans(study, start.row, windows)))):
        return None
    columns, times, results = [], [], []
    done, observer, pager = start.copy()
    for rows, chosen in places:
        for _, run in pieces(table, done, done := rows.start):
            list(pager.observe(observer.observe(run), study.rules))
        trial = partial(_trial, study, table.run.take(rows), Checkpoint(rows.start, observer, pager))
        for column in chosen:
            loads, peak = table.values[rows, column], np.nanmax(table.values[:, column])
            results.append(
                [trial(column, np.minimum(each.change(loads, peak), MAX_VALUE)) for each in FAULTS]
            )
            columns.append(column)
            times.append(table.times[rows.start])
    listed, delays = np.moveaxis(np.array(results), -1, 0)
    return Sensitivity(windows * table.window_seconds, np.array(columns), np.array(times), listed > 0, delays)


def _spans(study: Study, first: int, windows: int) -> list[slice]:
    """Stretches from the row `first` on that have neither a gap nor a retrain."""
    verdicts = study.verdicts
    unfit = (
        study.after_gap | (verdicts.status != "scored") | (np.diff(verdicts.model_version, prepend=0) != 0)
    )
    starts = np.arange(first, len(unfit) - windows + 1)
    starts = starts[counts_in_runs(unfit, np.column_stack([starts, starts + windows])) == 0]
    parts = np.array_split(starts, MOMENTS)
    return [slice(part[0], part[0] + windows) for part in parts if len(part)]


def _places(study: Study, spans: list[slice]) -> list[tuple[slice, list[int]]]:
    """The links to try in each span: of all sizes, and each in as many spans as the work allows."""
    if not spans:
        return []
    usable = np.array([_undisturbed(study, rows) for rows in spans])
    links = study.busiest_first[usable[:, study.busiest_first].any(axis=0)]
    work = (spans[0].stop - spans[0].start + _COPY_IN_WINDOWS) * (len(study.table.links) + _PAGER_IN_LINKS)
    most = max(_WORK // work, _FEWEST_PLACES)
    links = links[np.linspace(0, len(links) - 1, min(len(links), most, MOST_LINKS)).round().astype(np.int64)]
    chosen: list[list[int]] = [[] for _ in spans]
    for turn, column in enumerate(links.tolist()):
        for span in np.roll(np.flatnonzero(usable[:, column]), turn)[: most // len(links)]:
            chosen[span].append(column)
    return [(rows, columns) for rows, columns in zip(spans, chosen, strict=True) if columns]


def _undisturbed(study: Study, rows: slice) -> Flags:
    """The links that have traffic to change, and no real incident that could be taken for the planted one."""
    first, last = study.table.times[rows][[0, -1]]
    troubled = {
        link
        for each in study.incidents
        if each.start <= last and (each.end is None or each.end >= first)
        for link in (*each.links, *each.paged_links)
    }
    usable: Flags = study.table.values[rows].sum(axis=0) > 0
    terms = zip(study.table.links, study.rules.terms, strict=True)
    return usable & [link not in troubled and each.action == "page" for link, each in terms]


def _trial(study: Study, run: Run, checkpoint: Checkpoint, column: int, loads: Floats) -> tuple[bool, float]:
    """Whether these loads on this link are listed, and after how many seconds they page."""
    table, link, listed, start = study.table, study.table.links[column], False, run.times.item(0)
    _, observer, pager = checkpoint.copy()
    run = with_loads(run, slice(None), column, loads, observer.surveyor.wiring)
    # A real change goes on through its router. This one does not, and would page as a loss there.
    evidence = replace(observer.observe(run), losses=Losses.none())
    for what, incident in pager.observe(evidence, study.rules):
        if what == "paged" and link in incident.paged_links:
            return True, (incident.paged or 0) + table.window_seconds - start
        listed |= incident.last_alarm >= start and link in incident.links
    return listed, math.nan


def with_loads(run: Run, rows: slice | Flags, column: int, loads: Floats, wiring: Wiring) -> Run:
    """The far end of a cable sees the same change, and the packets follow the bits."""
    values, signals = run.values.copy(), {name: each.copy() for name, each in run.signals.items()}
    far, factor = wiring.far.item(column), loads / np.fmax(values[rows, column], 1e-30)
    for end in [column] if far < 0 or np.isnan(loads).all() else [column, far]:
        values[rows, end] = loads
        for each in signals.values():
            each[rows, end] *= factor
    return Run(run.times, values, signals)
