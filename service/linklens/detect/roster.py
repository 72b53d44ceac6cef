"""The links of a network: their names, and which are new or retired."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from linklens.detect.arrays import Flags, Floats, Integers


class Roster:
    """Knows each link by its column, which never changes.

    Attributes:
        since: for links that were once retired: windows up to this time belong to a past life.
        retired: the columns that are ignored until they report again.
        newcomers: the columns that the model lacks.
        reports: how many values each of those has reported.
        aliases: the columns of past names, by which older models know their links.
    """

    def __init__(self, names: Sequence[str]) -> None:
        self.names: tuple[str, ...] = ()
        self.since: dict[int, int] = {}
        self.retired: set[int] = set()
        self.newcomers = np.zeros(0, np.int64)
        self.reports = np.zeros(0, np.int64)
        self.aliases: dict[str, int] = {}
        self.add(names)

    @property
    def most_reports(self) -> int:
        """The reports of the newcomer that is nearest to joining."""
        return int(self.reports[self.newcomers].max()) if self.newcomers.size else 0

    def add(self, names: Sequence[str]) -> None:
        joined = (*self.names, *names)
        self._name(joined)
        self.reports = np.pad(self.reports, (0, len(joined) - len(self.reports)))

    def rename(self, old: str, new: str) -> None:
        column = self.column(old)
        self._name((*self.names[:column], new, *self.names[column + 1 :]))
        self.aliases[old] = column

    def retire(self, name: str, time: int) -> int:
        column = self.column(name)
        self.retired.add(column)
        self.since[column] = time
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

    def note_model(self, columns: Integers) -> None:
        """Take the links that are not among a model's columns as newcomers."""
        lacking = np.ones(len(self.names), np.bool_)
        lacking[columns[columns >= 0]] = False
        self.newcomers = np.flatnonzero(lacking)

    def select(
        self, times: Integers, values: Floats, fewest: int
    ) -> tuple[tuple[str, ...], Integers, Floats]:
        """What there is to train on: the links with enough values, sorted by name, and their windows."""
        known = ~np.isnan(values)
        for column, time in self.since.items():
            past_life = len(times) if column in self.retired else times.searchsorted(time, "right")
            known[:past_life, column] = False
        complete = known.all()
        counts = np.full(len(self.names), len(times)) if complete else known.sum(axis=0)
        self.reports = np.where(counts >= fewest, 0, counts)
        columns = self._by_name[counts[self._by_name] >= fewest]
        links = tuple([self.names[column] for column in columns.tolist()])
        if complete:
            return links, times, values.take(columns, axis=1)
        known = known[:, columns]
        values, rows = values.take(columns, axis=1), known.any(axis=1)
        values[~known] = np.nan
        return (links, times, values) if rows.all() else (links, times[rows], values[rows])

    def note(self, times: Integers, values: Floats, learn: Flags) -> Integers:
        """Count the reports of links that the model lacks. Returns how many are retired at each window."""
        absent = np.zeros(len(times), np.int64)
        for column in list(self.retired):
            missing = np.isnan(values[:, column])
            back = np.logical_or.accumulate(~missing & (times > self.since[column]))
            absent += missing & ~back
            if back[-1]:
                self.retired.remove(column)
        reported = ~np.isnan(values[:, self.newcomers])
        self.reports[self.newcomers] += (reported[learn] if len(learn) else reported).sum(axis=0)
        return absent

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
        self._by_name = np.array([self.columns[name] for name in sorted(names)], np.int64)
