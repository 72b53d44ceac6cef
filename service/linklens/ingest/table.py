"""Link loads on a grid of equal time windows: what every source of data becomes."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from linklens.arrays import SIGNALS, Flags, Floats, Integers, Run, Signal
from linklens.ingest.facts import LinkFacts
from linklens.naming.units import conversion


class Part(IntEnum):
    """What of a link a series counts. The numbers are part of the stored format."""

    TRAFFIC = 0
    PACKETS = 1
    UNICAST = 2
    MULTICAST = 3
    BROADCAST = 4
    NON_UNICAST = 5
    ERRORS = 6
    DISCARDS = 7


SIGNAL_PARTS: dict[Signal, Part] = {signal: Part[signal.upper()] for signal in SIGNALS}


class Polls(NamedTuple):
    """Rates between readings, or NaN: each link's together, oldest first. Times are Unix seconds."""

    link: Integers
    start: Floats
    end: Floats
    rate: Floats

    def among(self, chosen: Flags) -> "Polls":
        return Polls(self.link[chosen], self.start[chosen], self.end[chosen], self.rate[chosen])

    def revised(self, newer: "Polls") -> "Polls":
        """With these in the place of all that it has of their links."""
        rest = self.among(~np.isin(self.link, newer.link))
        return Polls._make(map(np.concatenate, zip(rest, newer, strict=True)))

    def moved(self, columns: Integers, factors: Floats) -> "Polls":
        """With each link scaled and in its new column, or left out where that is -1."""
        moved = self._replace(link=columns[self.link], rate=self.rate * factors[self.link])
        return moved.among(moved.link >= 0)

    def latest(self, time: float, width: int) -> tuple[Floats, Floats]:
        """By link, the newest rate up to this time, and when that was read."""
        rates, times, known = np.full(width, np.nan), np.full(width, -np.inf), self.end <= time
        rates[self.link[known]], times[self.link[known]] = self.rate[known], self.end[known]
        return rates, times


@dataclass(eq=False)
class Table:
    """One row per window and one column per link.

    `times` holds the start of each window in Unix seconds: sorted, unique and multiples of
    `window_seconds`. A window without data has no row. A missing value is NaN.
    `facts` holds what the source says about some of the links, and `unit` is None unless it tells that too.
    `signals` holds the links' packets, errors and discards per second, each shaped like `values`.
    A signal that the source lacks has no entry. `polls` are those of a live feed that made these windows.
    """

    links: tuple[str, ...]
    times: NDArray[np.int64]
    values: NDArray[np.float64]
    window_seconds: int
    facts: dict[str, LinkFacts] = field(default_factory=dict)
    unit: str | None = None
    signals: dict[Signal, Floats] = field(default_factory=dict)
    polls: Polls | None = None

    @property
    def run(self) -> Run:
        return Run(self.times, self.values, self.signals)

    def in_unit(self, unit: str) -> "Table":
        """Values whose own unit is another size of this one are converted. Others are only labelled."""
        factor = conversion(self.unit, unit) or 1
        return replace(self, values=self.values if factor == 1 else self.values * factor, unit=unit)

    def mapped(self, change: Callable[[Floats], Floats], **fields: Any) -> "Table":
        """With its values and each signal changed alike."""
        signals = {signal: change(values) for signal, values in self.signals.items()}
        return replace(self, values=change(self.values), signals=signals, **fields)

    def rows(self, rows: slice | Flags) -> "Table":
        return self.mapped(lambda values: values[rows], times=self.times[rows])


def signals_of(parts: Mapping[Part, Floats], has: Mapping[Part, Flags] | None = None) -> dict[Signal, Floats]:
    """Packets that come in parts are their sum, which is unknown while a part that the link has is.

    `has` says for each part which links have it. By default, those with a value.
    """
    found = {signal: parts[part] for signal, part in SIGNAL_PARTS.items() if part in parts}
    if Part.UNICAST in parts:
        has = has or {part: np.asarray(~np.isnan(values).all(axis=0)) for part, values in parts.items()}
        multicast, broadcast, both = (
            np.where(has[part], parts[part], 0) if part in parts else np.zeros(1)
            for part in (Part.MULTICAST, Part.BROADCAST, Part.NON_UNICAST)
        )
        # Where a device counts in two ways, it may leave one at zero.
        total = parts[Part.UNICAST] + np.maximum(multicast + broadcast, both)
        found["packets"] = np.fmax(found.get("packets", total), total)
    return {signal: found[signal] for signal in SIGNALS if not np.isnan(found.get(signal, np.nan)).all()}


def numbered_links(count: int) -> tuple[str, ...]:
    """Name links that came without names, so that the names sort in column order."""
    width = max(2, len(str(count)))
    return tuple(f"link-{number:0{width}d}" for number in range(1, count + 1))
