"""The links of a network: their names, and which are new or retired."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from linklens.detect.arrays import Floats, Integers

NEVER = -(2**62)


class Roster:
    """Attributes:
    names: in the caller's column order.
    since: by column, for links that were once retired: windows up to this time belong to a past life.
    retired: the columns that are ignored until they report again.
    reports: by column, how many values a link that the model lacks has reported.
    aliases: the present name of each link that a model knows by an older one.
    """

    def __init__(self, names: Sequence[str]) -> None:
        self.names: tuple[str, ...] = ()
        self.since: dict[int, int] = {}
        self.retired: set[int] = set()
        self.reports = np.zeros(0, np.int64)
        self.aliases: dict[str, int] = {}
        self.add(names)

    def add(self, names: Sequence[str]) -> None:
        joined = (*self.names, *names)
        self._name(joined)
        self.reports = np.pad(self.reports, (0, len(joined) - len(self.reports)))

    def rename(self, old: str, new: str) -> None:
        column = self.column(old)
        self._name((*self.names[:column], new, *self.names[column + 1 :]))
        self.aliases[old] = column

    def retire(self, name: str, time: int | None) -> int:
        column = self.column(name)
        self.retired.add(column)
        self.since[column] = NEVER if time is None else time
        self.reports[column] = 0
        return column

    def column(self, name: str) -> int:
        if name not in self.columns:
            raise ValueError(f"there is no link {name!r}; add it with add_links first")
        return self.columns[name]

    def columns_of(self, links: Sequence[str], trained_at: int) -> Integers:
        """The column of each link of a model, or -1 for one that has been retired since."""
        known = self.aliases | self.columns
        found = [known.get(link, -1) for link in links]
        gone = self.retired | {column for column, time in self.since.items() if time >= trained_at}
        return np.array([-1 if column in gone else column for column in found], np.int64)

    def select(self, times: Integers, values: Floats, fewest: int) -> tuple[tuple[str, ...], Floats]:
        """The links with enough values to train on, sorted by name, and a copy of their values."""
        counts = len(times) - np.isnan(values).sum(axis=0)
        for column, time in self.since.items():
            counts[column] = 0 if column in self.retired else np.isfinite(values[times > time, column]).sum()
        links = tuple(sorted(self.names[column] for column in np.flatnonzero(counts >= fewest).tolist()))
        chosen = values.take([self.columns[link] for link in links], axis=1)
        for column, time in self.since.items():
            if counts[column] >= fewest:
                chosen[times <= time, links.index(self.names[column])] = np.nan
        self.reports = np.where(counts >= fewest, 0, counts)
        return links, chosen

    def to_facts(self) -> dict[str, Any]:
        return {
            "names": self.names,
            "since": list(self.since.items()),
            "retired": sorted(self.retired),
            "reports": self.reports.tolist(),
            "aliases": self.aliases,
        }

    @classmethod
    def from_facts(cls, facts: dict[str, Any]) -> "Roster":
        roster = cls(facts["names"])
        roster.since, roster.retired = dict(facts["since"]), set(facts["retired"])
        roster.reports, roster.aliases = np.array(facts["reports"], np.int64), facts["aliases"]
        return roster

    def _name(self, names: tuple[str, ...]) -> None:
        for name, count in Counter(names).items():
            if not isinstance(name, str) or not name:
                raise ValueError(f"a link is named {name!r}, but a name must be text and not empty")
            if count > 1:
                raise ValueError(f"link {name!r} appears {count} times, but each link needs its own name")
        self.names = names
        self.columns = {name: column for column, name in enumerate(names)}
