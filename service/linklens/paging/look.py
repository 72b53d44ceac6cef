"""The network at one moment: a whole window, or the polls that had come by some time within it."""

from collections.abc import Hashable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from linklens.arrays import Floats, Signal
from linklens.detect.adaptive.constants import COLLAPSE
from linklens.detect.verdicts import STATUSES
from linklens.diagnose.flows import Diagnosis
from linklens.ingest.table import Polls
from linklens.paging.evidence import Evidence, Shape, shapes_of
from linklens.paging.layout import Layout
from linklens.paging.rules import Rules, spell_within
from linklens.paging.symptoms.full import OVERRUN, true_capacity
from linklens.paging.symptoms.signs import Signs, Symptom

_SCORED = STATUSES.index("scored")


class Move(NamedTuple):
    link: int
    size: float


class Look:
    """Links are columns. `time` is the start of the window, and `end` how far the look reaches."""

    is_glance = False

    def __init__(self, evidence: Evidence, row: int, rules: Rules, layout: Layout, signs: Signs) -> None:
        self.evidence, self.verdicts, self.row = evidence, evidence.verdicts, row
        self.rules, self.layout, self.signs = rules, layout, signs
        self.seconds = evidence.seconds
        self.time: int = self.verdicts.time.item(row)
        self.end: float = self.time + self.seconds
        self.observed: Floats = self.verdicts.observed[row]
        self.expected: Floats = self.verdicts.expected[row]
        # What `traces` has found so far, by device and by sort of link.
        self.islands: dict[str | None, set[str | None]] = {}
        self.moves: dict[Hashable, list[Move]] = {}

    @property
    def flow(self) -> Diagnosis | None:
        return self.verdicts.flows.get(self.row)

    @property
    def is_scored(self) -> bool:
        return bool(self.verdicts.windows["status"].item(self.row) == _SCORED)

    @property
    def deviation(self) -> Floats:
        deviation: Floats = self.verdicts.deviation[self.row]
        return deviation

    @cached_property
    def shape(self) -> Shape:
        return self.evidence.shape_at(self.row)

    @cached_property
    def largest(self) -> float:
        return float(np.fmax.reduce(self.expected, initial=0.0))

    def load(self, link: int) -> float | None:
        load: float = self.observed.item(link)
        return load if load == load else None

    def has_read(self, signal: Signal, link: int) -> bool:
        counts = self.evidence.signals.get(signal)
        return counts is not None and not np.isnan(counts[self.row, link])

    def is_excessive(self, signal: Signal, link: int) -> bool:
        flags = self.evidence.excessive.get(signal)
        return flags is not None and bool(flags[self.row, link])

    def usual(self, link: int) -> float:
        expected: float = self.expected.item(link)
        return expected if expected == expected else 0.0

    def excess(self, link: int) -> float:
        """The load over what was expected. A link with no reading has lost it all."""
        return (self.load(link) or 0.0) - self.usual(link)

    def capacity(self, link: int) -> float | None:
        capacity: float = self.rules.capacity.item(link)
        if capacity == capacity:
            load = self.observed[link] / (OVERRUN if self.is_glance else 1)
            capacity = float(true_capacity(self.evidence, self.rules, self.row, link, load))
        return capacity if capacity == capacity else None

    def reverse(self, link: int) -> int | None:
        """The other direction of its port."""
        other: int = self.rules.reverse.item(link)
        return None if other == link else other

    def inputs_beside(self, link: int) -> list[int]:
        """The links by which traffic enters its device, the busiest first."""
        layout = self.layout
        own = (x for x in layout.on_device[layout.device(link)] if x not in layout.bundles)
        return sorted((x for x in own if layout.parts[x].way == "in"), key=self.usual, reverse=True)

    def is_young(self, link: int) -> bool:
        return bool(self.verdicts.young.item(self.row, link))

    def is_down(self, link: int) -> bool:
        return spell_within(self.rules.ports.down, link, self.time, self.end + 1) is not None

    def is_silent(self, link: int) -> bool:
        return (link, Symptom.SILENT) in self.signs

    def is_shut(self, link: int) -> bool:
        """A port is down on purpose too if its far end or its bundle was shut."""
        if not (shut := self.rules.ports.shut):
            return False
        return any(spell_within(shut, x, self.time, self.end) for x in (link, *self.layout.stand_ins(link)))

    def quietness(self, link: int) -> tuple[bool, ...]:
        """The ways in which an operator has said that it is not to page now, the most lasting first."""
        rules, action = self.rules, self.rules.terms[link].action
        periods = [each for each in rules.periods if each.holds(self.time, self.time, self.seconds)]
        names = [rules.names[each] for each in (link, *self.layout.stand_ins(link))] if periods else ()
        is_covered = any(each.covers(names).any() for each in periods)
        return action == "ignore", action == "list", self.is_shut(link), is_covered

    def is_quiet(self, link: int) -> bool:
        return any(self.quietness(link))

    def speaker(self, link: int) -> int:
        """The link that stands for this one's device. It must not be kept quiet while others are not."""
        return min(self.layout.on_device[self.layout.device(link)], key=self.quietness)

    def carries(self, link: int) -> bool:
        """Whether it is seen to carry a fair part of its usual load."""
        is_dead = self.is_silent(link) or self.is_down(link)
        return not is_dead and (self.load(link) or 0.0) > COLLAPSE * self.usual(link)

    def answers(self, device: str | None, since: float) -> bool:
        """Whether any of the device's links has been read since this time, as all of a window's have."""
        return not np.isnan(self.observed[self.layout.on_device[device]]).all()


class Glance(Look):
    """Each link's load is that of its latest poll."""

    is_glance = True

    def __init__(
        self, evidence: Evidence, row: int, rules: Rules, layout: Layout, signs: Signs, time: float
    ) -> None:
        super().__init__(evidence, row, rules, layout, signs)
        self.end, polls = time, evidence.polls or Polls(np.empty(0, np.int64), *np.empty((3, 0)))
        self.observed, self._read_at = polls.latest(time, len(rules.names))

    @property
    def flow(self) -> None:
        return None

    @property
    def deviation(self) -> Floats:
        deviation: Floats = (self.observed - self.expected) / self.verdicts.noise[self.row]
        return deviation

    def answers(self, device: str | None, since: float) -> bool:
        # A rate's interval begins at the last reading before the event.
        newest = self._read_at[self.layout.on_device[device]].max()
        return bool(newest > since or newest >= min(self.end, self._read_at.max()))

    @cached_property
    def shape(self) -> Shape:
        return shapes_of(self.observed[None], self.expected[None], self.deviation[None])[0]
