"""Everything that learns from a network's windows, together. The service and the backtest each run one."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from linklens.arrays import Arrays, Flags, Integers, Run, SavedArrays, Signal, nest, unnest
from linklens.detect.counters import Counters
from linklens.detect.detector import Detector
from linklens.detect.verdicts import STATUSES, Verdicts
from linklens.naming.units import per_bit
from linklens.paging.evidence import Evidence
from linklens.wiring.relations import Cable, Losses, Wiring
from linklens.wiring.surveyor import Surveyor


class Observer:
    """Change the links through its detector, and then call `follow_links`.

    The surveyor and the counters have only the links in service, so retired ones cost them nothing.
    """

    def __init__(self, detector: Detector, unit: str | None = None) -> None:
        self.detector, self.unit = detector, unit
        self._columns = detector.roster.in_service
        self.counters = Counters(len(self._columns))
        self.surveyor = Surveyor(self._names(), detector.settings.window_seconds)
        # The surveyor's last wiring, and the same by column.
        self._wirings: tuple[Wiring, Wiring] | None = None

    @property
    def wiring(self) -> Wiring:
        """By column. It stays one object while nothing changes."""
        return self._by_column(self.surveyor.wiring)

    def follow_links(self) -> None:
        before, self._columns = self._columns, self.detector.roster.in_service
        if before is self._columns:
            return
        names = self._names()
        if names != self.surveyor.links or not np.array_equal(before, self._columns):
            sources = np.where(np.isin(self._columns, before), before.searchsorted(self._columns), -1)
            self.surveyor.set_links(names, sources)
            self.counters.select(sources)

    def configure(self, unit: str | None, cables: Sequence[Cable], not_cables: Sequence[Cable]) -> None:
        self.unit = unit
        self.surveyor.overrule(cables, not_cables)

    def observe(self, run: Run, learn: Flags | None = None) -> Evidence:
        """`learn` is as for `Detector.process`."""
        verdicts = self.detector.process(run.times, run.values, learn)
        stretches, excessive = self.learn_beside(run, learn)
        losses = [
            found._replace(row=found.row + rows.start) for rows, _, found in stretches if len(found.row)
        ]
        return Evidence(
            verdicts,
            self.detector.settings.window_seconds,
            [(rows.start, wiring) for rows, wiring, _ in stretches],
            run.signals,
            excessive,
            Losses(*map(np.concatenate, zip(*losses, strict=True))) if losses else Losses.none(),
            per_bit=per_bit(self.unit),
        )

    def learn_beside(
        self, run: Run, learn: Flags | None
    ) -> tuple[list[tuple[slice, Wiring, Losses]], dict[Signal, Flags]]:
        """All but the detector, which reads its history by itself when it learns anew."""
        learn = np.ones(len(run.times), np.bool_) if learn is None else learn
        # A retired link that reports is in service again.
        self.follow_links()
        columns, shape = self._columns, run.values.shape
        if len(columns) < shape[1]:
            signals = {name: each.take(columns, axis=1) for name, each in run.signals.items()}
            run = Run(run.times, run.values.take(columns, axis=1), signals)
            learn = learn.take(columns, axis=1) if learn.ndim == 2 else learn
        stretches = [
            (rows, self._by_column(wiring), losses._replace(link=columns[losses.link]))
            for rows, wiring, losses in self.surveyor.process(*run, learn)
        ]
        excessive = self.counters.process(run, learn, per_bit(self.unit))
        for name, flags in excessive.items() if len(columns) < shape[1] else ():
            excessive[name] = np.zeros(shape, np.bool_)
            excessive[name][:, columns] = flags
        return stretches, excessive

    def glance(self, times: Integers) -> Evidence | None:
        """For windows that are still open, without their polls. It changes nothing."""
        detector = self.detector
        verdicts = Verdicts(detector.links, times, np.full((len(times), len(detector.links)), np.nan))
        verdicts.windows["status"] = STATUSES.index(detector.status)
        for row, time in enumerate(times.tolist()):
            if (outlook := detector.outlook(time)) is None:
                return None
            for name, values in outlook._asdict().items():
                getattr(verdicts, name)[row] = values
        seconds, wirings = detector.settings.window_seconds, [(0, self.wiring)]
        return Evidence(verdicts, seconds, wirings, is_open=True, per_bit=per_bit(self.unit))

    def take_over(self, other: Self) -> None:
        """Carry on where an understudy stands."""
        self.detector.take_over(other.detector)
        self.counters, self.surveyor, self._columns = other.counters, other.surveyor, other._columns
        self.follow_links()

    def to_arrays(self) -> Arrays:
        """Without the detector's."""
        return nest("wiring", self.surveyor.to_arrays()) | nest("counters", self.counters.to_arrays())

    def load(self, arrays: SavedArrays) -> None:
        self.surveyor = Surveyor.from_arrays(unnest("wiring", arrays))
        self.counters.load(unnest("counters", arrays))

    def _names(self) -> tuple[str, ...]:
        return tuple(map(self.detector.links.__getitem__, self._columns.tolist()))

    def _by_column(self, wiring: Wiring) -> Wiring:
        width = len(self.detector.links)
        if not self._wirings or self._wirings[0] is not wiring or len(self._wirings[1].far) != width:
            self._wirings = wiring, wiring.spread_over(self._columns, width)
        return self._wirings[1]
