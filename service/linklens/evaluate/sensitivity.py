"""Plants changes of rising size on one link at a time, and sees which the detector would catch."""

from dataclasses import dataclass

import numpy as np

from linklens.arrays import Flags, Floats, Integers
from linklens.detect.detector import Detector
from linklens.detect.history import MemoryHistory
from linklens.detect.settings import DetectorSettings
from linklens.ingest.limits import MAX_VALUE
from linklens.ingest.table import Table

# Rises from 0.4% of a link's median load to 17 million times it, in steps of √2. Links differ that much.
RELATIVE_SIZES = 2 ** np.arange(-8, 24.5, 0.5)
MOMENTS = 20
RELIABLE = 0.9
# Each planted window costs a pass over all links, so trying every link of a wide network would be quadratic.
MOST_LINKS = 100
_MOST_PLANTED_VALUES = 80_000_000


@dataclass(frozen=True)
class Sensitivity:
    """For the tried links, busiest first. Shares are of the moments at which the link had a value.

    Attributes:
        loads: each link's median. An idle link's rises are sized by the network's median link instead.
        units: what RELATIVE_SIZES are multiplied by on each link.
        rises_caught: [links, sizes].
        drops_caught: [links], for a fall to zero.
    """

    links: tuple[str, ...]
    moments: int
    loads: Floats
    units: Floats
    rises_caught: Floats
    drops_caught: Floats

    @property
    def smallest(self) -> Floats:
        """The least rise on each link that is caught reliably, as are all above it. Infinite if none is."""
        reliable = np.logical_and.accumulate(self.rises_caught[:, ::-1] >= RELIABLE, axis=1)[:, ::-1]
        smallest: Floats = np.where(reliable, RELATIVE_SIZES, np.inf).min(axis=1) * self.units
        return smallest


def measure_sensitivity(table: Table, settings: DetectorSettings, quiet: Flags) -> Sensitivity | None:
    """Each change lasts one window, taken from the `quiet` ones. None if there is nothing to plant on."""
    rows = _evenly(np.flatnonzero(quiet), MOMENTS)
    present = np.isfinite(table.values[rows])
    reporting = np.flatnonzero(present.any(axis=0))
    loads = np.zeros(len(table.links))
    loads[reporting] = np.nanmedian(table.values[:, reporting], axis=0)
    if not loads.any():
        return None
    most = _MOST_PLANTED_VALUES // (MOMENTS * len(RELATIVE_SIZES) * len(table.links))
    columns = _evenly(reporting[np.argsort(-loads[reporting], kind="stable")], min(max(most, 10), MOST_LINKS))
    units = np.where(loads > 0, loads, np.median(loads[loads > 0]))[columns]

    history = MemoryHistory()
    detector = Detector(table.links, settings, history=history)
    caught = np.zeros((len(columns), len(RELATIVE_SIZES) + 1))
    for start, row in zip([0, *rows], rows, strict=False):
        detector.process(table.times[start:row], table.values[start:row])
        detector.retrain_if_due(int(table.times[row]))
        copy = Detector.from_arrays(detector.to_arrays(), settings, history=history)
        caught += _alarms_on_changes(copy, int(table.times[row]), table.values[row], columns, units)
    shares = caught / present[:, columns].sum(axis=0)[:, None]
    links = tuple(table.links[column] for column in columns)
    return Sensitivity(links, len(rows), loads[columns], units, shares[:, :-1], shares[:, -1])


def _alarms_on_changes(
    detector: Detector, time: int, window: Floats, columns: Integers, units: Floats
) -> Flags:
    """[links, sizes + 1], the last being the fall to zero. Nothing is learned, so all meet the same state."""
    count = len(RELATIVE_SIZES) + 1
    alarms = []
    for column, unit in zip(columns, units, strict=True):
        changed = np.tile(window, (count, 1))
        changed[:-1, column] = np.minimum(window[column] + RELATIVE_SIZES * unit, MAX_VALUE)
        changed[-1, column] *= 0
        alarms.append(detector.process(np.full(count, time), changed, learn=np.zeros(count, np.bool_)).alarm)
    return np.array(alarms)


def _evenly(items: Integers, most: int) -> Integers:
    return items[np.linspace(0, len(items) - 1, min(most, len(items))).round().astype(np.int64)]
