"""Learns a network's wiring from its windows, follows it as it changes, and reports where traffic is lost."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict
from typing import Self

import numpy as np

from linklens.arrays import (
    SIGNALS,
    Arrays,
    Flags,
    Floats,
    Integers,
    SavedArrays,
    Signal,
    nest,
    read_facts,
    unnest,
    write_facts,
)
from linklens.detect.settings import DAY, NEVER, WEEK
from linklens.wiring.agreement import LEAST_WINDOWS
from linklens.wiring.books import COUNTED, COUNTED_ELSEWHERE, UNCLASSIFIED, Windows
from linklens.wiring.ports import Ports
from linklens.wiring.relations import Cable, Losses, Wiring, has_members
from linklens.wiring.survey import Survey
from linklens.wiring.watch import Watch

# It holds half a day of windows, within these numbers, and surveys them four times a day.
_FEWEST_HELD, _MOST_HELD = 32, 64
_SURVEY_SECONDS = DAY // 4
_ABSENT = np.empty((0, 0))
# What it knows of each link, with the value for a new one. Those with -1 are columns.
# A port is asked about until `asked_until`.
_KNOWN = {"far": -1, "bundle": -1, "original": -1, "role": UNCLASSIFIED, "is_busy": 0, "asked_until": 0}


class Surveyor:
    """A deterministic function of the windows that it is given, however they are batched.

    A survey asks only about ports that have lately woken, or whose relations fail, and once a week about all.
    """

    def __init__(self, links: Sequence[str], window_seconds: int) -> None:
        self._window_seconds = window_seconds
        self._added: list[Cable] = []
        self._denied: list[Cable] = []
        # The last window's time. How many were learned by now, by the last survey, and by the last full one.
        self._last, self._count, self._surveyed, self._all_asked = NEVER, 0, 0, 0
        self._rows = min(max(DAY // 2 // window_seconds, _FEWEST_HELD), _MOST_HELD)
        self._name(links)
        self.wiring = Wiring.none(len(links))

    def process(
        self, times: Integers, bits: Floats, signals: Mapping[Signal, Floats], learn: Flags
    ) -> Iterator[tuple[slice, Wiring, Losses]]:
        """Yields stretches of the rows of `bits` [n, links], each with its wiring and its losses.

        `learn` is [n] or [n, links]. A window that is no later than one before it is ignored.
        """
        if not len(times):
            return
        if not self._ports.numbers:
            self._last = max(self._last, int(times.max()))
            yield slice(0, len(times)), self.wiring, Losses.none()
            return
        is_new = times > np.maximum.accumulate(np.append(self._last, times[:-1]))
        learn = learn.reshape(len(times), -1)
        counts = self._count + np.cumsum(is_new & learn.any(axis=1))
        start = 0
        while start < len(times):
            due = self._next_survey()
            stretch = slice(start, min(int(counts.searchsorted(due)) + 1, len(times)))
            rows = start + is_new[stretch].nonzero()[0]
            packets, errors, discards = (_take(signals.get(name), rows) for name in SIGNALS)
            windows = Windows(times[rows], _take(bits, rows), packets, errors, discards, learn[rows])
            wiring, losses = self.wiring, self._watch.process(windows)
            losses.row[:] = rows[losses.row] - start
            self._hold(windows)
            if self._count >= due:
                self._survey()
            yield stretch, wiring, losses
            start = stretch.stop

    def survey(self) -> Wiring:
        """Learns now from the windows that it holds, without waiting for the next survey."""
        if self._ports.numbers and self._count >= LEAST_WINDOWS:
            self._survey()
        return self.wiring

    def set_links(self, names: Sequence[str], sources: Integers) -> None:
        """Each link keeps the past of its column in `sources`, under any name. A new one has -1."""
        watch, known, held, kept = self._watch, self._known, self._held, np.flatnonzero(sources >= 0)
        moved = np.full(len(self.links) + 1, -1)
        moved[sources[kept]] = kept
        self._name(names)
        if held.shape[1] == self._held.shape[1]:
            self._held[..., kept] = held[..., sources[kept]]
        for name, values in known.items():
            self._known[name][kept] = (moved[values] if _KNOWN[name] == -1 else values)[sources[kept]]
        self._watch.carry_over(watch, kept, sources[kept])
        self.wiring = self._watch.rewire(*self._relations())

    def overrule(self, added: Iterable[Sequence[str]], denied: Iterable[Sequence[str]]) -> None:
        """Replaces the operator's lists of pairs of ports. A pair counts from when both its ports exist."""
        lists = [sorted((min(pair), max(pair)) for pair in each) for each in (added, denied)]
        if lists != [self._added, self._denied]:
            self._added, self._denied = lists
            self._publish(self._past())

    def to_arrays(self) -> Arrays:
        facts = {
            "links": self.links,
            "window_seconds": self._window_seconds,
            "overruled": (self._added, self._denied),
            "progress": (self._last, self._count, self._surveyed, self._all_asked),
        }
        arrays = write_facts(facts)
        if not self._ports.numbers:
            return arrays
        held = self._held[: 1 if np.isnan(self._held[1]).all() else 2]
        known = {"held": held, "known": np.array(list(self._known.values()), np.int32)}
        return arrays | known | nest("wiring", asdict(self.wiring)) | nest("watch", self._watch.to_arrays())

    @classmethod
    def from_arrays(cls, arrays: SavedArrays) -> Self:
        facts = read_facts(arrays)
        surveyor = cls(facts["links"], facts["window_seconds"])
        surveyor._added, surveyor._denied = (list(map(tuple, each)) for each in facts["overruled"])
        surveyor._last, surveyor._count, surveyor._surveyed, surveyor._all_asked = facts["progress"]
        if "held" in arrays:
            surveyor._held[: len(arrays["held"])] = arrays["held"]
            surveyor._known = dict(zip(_KNOWN, arrays["known"].astype(np.int64), strict=True))
            surveyor.wiring = Wiring(**unnest("wiring", arrays))
            surveyor._watch.restore(unnest("watch", arrays), surveyor.wiring, surveyor._known["role"].copy())
        return surveyor

    def _name(self, links: Sequence[str]) -> None:
        self.links, self._ports = tuple(links), Ports(links)
        self._watch = Watch(self._ports, self._window_seconds)
        self._known = {name: np.full(len(links), value) for name, value in _KNOWN.items()}
        # A ring of [bits and packets, windows, links].
        self._held = np.full((2, self._rows if self._ports.numbers else 0, len(links)), np.nan, np.float32)

    def _hold(self, windows: Windows) -> None:
        rows = np.flatnonzero(windows.learn.any(axis=1))
        self._count += len(rows)
        rows = rows[-self._rows :]
        places = np.arange(self._count - len(rows), self._count) % self._rows
        for held, values in zip(self._held, (windows.bits, windows.packets), strict=True):
            held[places] = np.where(windows.learn[rows], values[rows], np.nan) if len(values) else np.nan
        self._last = int(windows.times[-1]) if len(windows.times) else self._last

    def _next_survey(self) -> int:
        """As a count of windows. With short windows, a new network is surveyed more often at first."""
        usual = max(_SURVEY_SECONDS // self._window_seconds, 1)
        return max(self._rows, self._surveyed + min(self._surveyed, usual))

    def _survey(self) -> None:
        known, ends = self._known, self._ports.ends
        is_busy = (self._held[0] > 0).sum(axis=0) >= LEAST_WINDOWS
        has_woken = is_busy & (known["is_busy"] == 0)
        is_strained = 4 * self._watch.take_strain() > self._count - self._surveyed
        # A change must fill the held windows before it can be told.
        known["asked_until"][has_woken | is_strained] = self._count + 2 * self._rows
        known["is_busy"][:], self._surveyed = is_busy, self._count
        asked = known["asked_until"][ends].max(axis=0) >= self._count
        age, since_all = (self._window_seconds * (self._count - count) for count in (0, self._all_asked))
        if age < DAY or since_all >= WEEK:
            asked[:], self._all_asked = True, self._count
        busy_ports = is_busy[ends[0]] | is_busy[ends[1]]
        asked &= busy_ports
        if asked.any():
            self._revise(asked, busy_ports)
        self._publish(self._past() if asked.any() else None)

    def _revise(self, asked: Flags, is_busy: Flags) -> None:
        ports, known = self._ports, self._known
        traffic = np.moveaxis(self._in_order(), 1, 2).take(ports.ends, axis=1)
        far, bundle, original = (ports.by_port(known[name]) for name in ("far", "bundle", "original"))
        Survey(ports, traffic, is_busy, far, bundle, original).revise(asked)
        known["far"] = ports.by_link(far, crossed=True)
        known["bundle"], known["original"] = ports.by_link(bundle), ports.by_link(original)
        roles = np.where((known["is_busy"] > 0) | (known["role"] != UNCLASSIFIED), COUNTED, UNCLASSIFIED)
        is_repeat = (original >= 0) | ports.has_parent | has_members(bundle)
        roles[ports.ends[:, is_repeat]] = COUNTED_ELSEWHERE
        # A balance that starts over in the middle of a loss would take that for usual.
        known["role"] = np.where(self._watch.is_losing, known["role"], roles)

    def _relations(self) -> tuple[Integers, Integers, Integers]:
        """The far end, bundle and role of each link: as learned, unless the operator says otherwise."""
        ports, number = self._ports, self._ports.numbers
        far, bundle = ports.by_port(self._known["far"]), ports.by_port(self._known["bundle"])
        members = np.flatnonzero((bundle >= 0) & (far >= 0))
        members = members[bundle[far[members]] >= 0]
        far[bundle[members]] = bundle[far[members]]
        for one, other in self._added:
            if one != other and one in number and other in number:
                far[number[one]], far[number[other]] = number[other], number[one]
        for one, other in self._denied:
            if one in number and far[number[one]] == number.get(other):
                far[number[one]] = -1
        far[far[far] != np.arange(len(far))] = -1
        return ports.by_link(far, crossed=True), ports.by_link(bundle), self._known["role"].copy()

    def _publish(self, past: Windows | None) -> None:
        wiring = self._watch.rewire(*self._relations(), past)
        if not wiring.is_like(self.wiring):
            self.wiring = wiring

    def _in_order(self) -> Floats:
        """The held windows, oldest first."""
        held: Floats = np.roll(self._held, -self._count, axis=1).astype(np.float64)
        return held[:, -min(self._count, self._rows) :]

    def _past(self) -> Windows:
        """Newest first, because the oldest may come from before a change."""
        bits, packets = np.ascontiguousarray(self._in_order()[:, ::-1])
        times, learn = np.zeros(len(bits), np.int64), np.ones((len(bits), 1), np.bool_)
        return Windows(times, bits, packets, _ABSENT, _ABSENT, learn)


def warm_up() -> None:
    """Compiles the loop that runs for each window, or loads it from the cache."""
    surveyor = Surveyor(["a:1:in", "a:1:out"], 1)
    list(surveyor.process(np.ones(1, np.int64), np.ones((1, 2)), {}, np.ones(1, np.bool_)))


def _take(values: Floats | None, rows: Integers) -> Floats:
    return _ABSENT if values is None else np.ascontiguousarray(values[rows], np.float64)
