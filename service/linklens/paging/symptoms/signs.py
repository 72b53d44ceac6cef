"""What can be wrong with a link, and one sighting of that."""

from collections.abc import Iterable, Iterator
from enum import IntEnum
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np

from linklens.arrays import Flags, Integers
from linklens.detect.faults import Fault
from linklens.detect.verdicts import Verdicts


class Symptom(IntEnum):
    """A later one is the graver. From LEAKING on they do harm, and before that they are only changes."""

    RISE = 0
    DROP = 1
    # The load has stopped moving, at no known capacity.
    PLATEAU = 2
    # Traffic is lost inside the link's device.
    LEAKING = 3
    FULL = 4
    # Traffic is lost on its cable.
    LOSSY = 5
    ERRING = 6
    SLOWED = 7
    FLOODED = 8
    VANISHED = 9
    # It carries nothing.
    SILENT = 10
    # Its port says so.
    DOWN = 11


UPWARD = frozenset({Symptom.RISE, Symptom.FULL, Symptom.FLOODED})
DEAD = frozenset({Symptom.SILENT, Symptom.DOWN})
MILD = frozenset({Symptom.RISE, Symptom.DROP, Symptom.PLATEAU})


class Sign(NamedTuple):
    """A symptom on one link at one moment.

    Attributes:
        size: the traffic that it adds or takes away.
        share: of the packets that are lost, spoilt or discarded.
        packets: a second, if the symptom shows in them.
        opens: whether it may begin an incident, and not only keep one going.
        by_polls: whether single polls show it, which a window may yet contradict.
        by_alarm: whether only the network as a whole shows it, and this link leads.
    """

    link: int
    symptom: Symptom
    onset: int
    size: float
    share: float = 0.0
    packets: float = 0.0
    opens: bool = True
    by_polls: bool = False
    by_alarm: bool = False


Key = tuple[int, Symptom]
Signs = dict[Key, Sign]
# Each with its row of the evidence.
Found = Iterable[tuple[int, Sign]]
# Each with its row, and the time at which the polls had shown it.
Sighted = Iterable[tuple[int, float, Sign]]


class Cells:
    """Some windows of some links. It reads arrays that are [windows, links] at them."""

    def __init__(self, verdicts: Verdicts, rows: Integers, links: Integers) -> None:
        self._verdicts, self.rows, self.links = verdicts, rows, links

    @classmethod
    def where(cls, verdicts: Verdicts, holds: Any) -> "Cells":
        return cls(verdicts, *np.divmod(np.flatnonzero(holds), holds.shape[1]))

    def __call__(self, array: Any) -> Any:
        return array[self.rows, self.links]

    def among(self, chosen: Flags) -> "Cells":
        return Cells(self._verdicts, self.rows[chosen], self.links[chosen])

    def with_fault(self, fault: Fault) -> "Cells":
        """A gap holds a fault open, but is no evidence of its size."""
        is_gap = np.isnan(self(self._verdicts.observed))
        return self.among((self(self._verdicts.fault) == fault) & (is_gap == (fault == Fault.MISSING)))

    @property
    def excess(self) -> Any:
        """The load over what was expected. A link with no reading has lost it all."""
        return np.nan_to_num(self(self._verdicts.observed)) - np.nan_to_num(self(self._verdicts.expected))

    def signs(self, symptom: Symptom, lasted: Any, *figures: Any) -> Iterator[tuple[int, Sign]]:
        """`figures` are the fields of a sign from `size` on."""
        if not self.rows.size:
            return iter(())
        onsets = (self._verdicts.time[self.rows] - lasted).tolist()
        fields = (self.links.tolist(), repeat(symptom), onsets, *(each.tolist() for each in figures))
        return zip(self.rows.tolist(), map(Sign, *fields), strict=True)

    def fault_signs(self, symptom: Symptom) -> Iterator[tuple[int, Sign]]:
        return self.signs(symptom, self(self._verdicts.lasted), self.excess) if self.rows.size else iter(())
