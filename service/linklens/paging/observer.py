"""Everything that learns from a network's windows, together. The service and the backtest each run one."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from linklens.arrays import Arrays, Flags, Integers, Run, SavedArrays, Signal, nest, unnest
from linklens.detect.counters import Counters
from linklens.detect.detector import Detector
from linklens.detect.slots import Slots
from linklens.detect.verdicts import STATUSES, Verdicts
from linklens.naming.units import per_bit
from linklens.paging.evidence import Evidence
from linklens.wiring.relations import Cable, Losses, Wiring
from linklens.wiring.surveyor import Surveyor


class Observer:
    """Change the links through its detector, and then call `follow_links`.

    The surveyor and the counters have only the links in service. They go on working in the `saved` arrays.
    """

    def __init__(self, detector: Detector, unit: str | None = None, saved: SavedArrays | None = None) -> None:
        self.detector, self.unit = detector, unit
        self._slots = Slots(detector.roster.in_service, len(detector.links))
        self.counters = Counters(len(self._slots.columns))
        if saved:
            self.surveyor = Surveyor.from_arrays(unnest("wiring", saved))
            self.counters.load(unnest("counters", saved))
        else:
            self.surveyor = Surveyor(self._names(), detector.settings.window_seconds)
        # The surveyor's last wiring, and the same by column.
        self._wirings: tuple[Wiring, Wiring] | None = None

    @property
    def wiring(self) -> Wiring:
        """By column. It stays one object while nothing changes."""
        return self._by_column(self.surveyor.wiring)

    def follow_links(self) -> None:
        before, columns = self._slots, self.detector.roster.in_service
        if before.columns is columns:
            return
        self._slots = Slots(columns, len(self.detector.links))
        names = self._names()
        if names != self.surveyor.links or not np.array_equal(before.columns, columns):
            sources = before.of(columns)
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
        slots = self._slots
        signals = {name: slots.narrow(each) for name, each in run.signals.items()}
        run = Run(run.times, slots.narrow(run.values), signals)
        learn = slots.narrow(learn) if learn.ndim == 2 else learn
        stretches = [
            (rows, self._by_column(wiring), losses._replace(link=slots.columns[losses.link]))
            for rows, wiring, losses in self.surveyor.process(*run, learn)
        ]
        excessive = self.counters.process(run, learn, per_bit(self.unit))
        return stretches, {name: slots.widen(flags, False) for name, flags in excessive.items()}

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
        self.counters, self.surveyor, self._slots = other.counters, other.surveyor, other._slots
        self.follow_links()

    def to_arrays(self) -> Arrays:
        """Without the detector's. They hold only until the next window."""
        return nest("wiring", self.surveyor.to_arrays()) | nest("counters", self.counters.to_arrays())

    def _names(self) -> tuple[str, ...]:
        return tuple(map(self.detector.links.__getitem__, self._slots.columns.tolist()))

    def _by_column(self, wiring: Wiring) -> Wiring:
        columns, width = self._slots
        if not self._wirings or self._wirings[0] is not wiring or len(self._wirings[1].far) != width:
            self._wirings = wiring, wiring.spread_over(columns, width)
        return self._wirings[1]
