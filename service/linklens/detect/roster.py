"""The links of a network: their names, earlier names, and which are retired."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from linklens.arrays import Flags, Floats, Integers
from linklens.detect.settings import FOREVER, NEVER


class Roster:
    """Knows each link by its column, which never changes. A network has one, which its detector changes.

    Attributes:
        names: every link that the network ever had, by column.
        active: the links in service, in the order of a posted array. The others are retired.
        aliases: the columns of earlier names, which feeds and older models may still use.
        since: by column, the time up to which windows belong to a past life. NEVER if it was never retired.
        accepted: by column, the window whose load an operator last declared normal.
        columns: the column of each name and earlier name.
        retired, in_service: the columns of the retired links, and of the others.
    """

    def __init__(
        self,
        names: Sequence[str] = (),
        active: Sequence[str] | None = None,
        aliases: Mapping[str, int] | None = None,
        since: Iterable[tuple[int, int]] = (),
        accepted: Iterable[tuple[int, int]] = (),
    ) -> None:
        self.aliases, self.accepted = dict(aliases or {}), dict(accepted)
        self.since, lives = np.full(len(names), NEVER), dict(since)
        self.since[list(lives)] = list(lives.values())
        self._set(tuple(names), tuple(names if active is None else active))

    def column(self, name: str) -> int:
        if name not in self.columns or name in self.aliases:
            raise ValueError(f"there is no link {name!r}; add it with add_links first")
        return self.columns[name]

    def add(self, names: Sequence[str]) -> None:
        self._set((*self.names, *names), (*self.active, *names))

    def rename(self, old: str, new: str) -> None:
        column = self.column(old)
        _columns([*self.names[:column], new, *self.names[column + 1 :]])
        self.aliases[old] = column
        self._set(
            *(tuple(new if name == old else name for name in each) for each in (self.names, self.active))
        )

    def set_active(self, names: Sequence[str], time: int) -> None:
        """Add those that are new, and retire the others as of this time."""
        known, leaving = set(self.names), set(self.active).difference(names)
        self._set((*self.names, *(name for name in names if name not in known)), tuple(names))
        self.since[[self.columns[name] for name in leaving]] = time

    def restore(self, columns: Integers) -> None:
        """Put these retired links back in service."""
        self._set(self.names, (*self.active, *(self.names[column] for column in columns)))

    def returning(self, values: Floats) -> Flags:
        """[windows, retired], where a retired link has a value."""
        return ~np.isnan(values.take(self.retired, axis=-1))

    def without_past_lives(self, times: Integers, values: Floats) -> Floats:
        """The windows, with NaN for what links reported before they were retired."""
        if times.min(initial=FOREVER) > self.since.max(initial=NEVER):
            return values
        return np.where(times[:, None] <= self.since, np.nan, values)

    def accepted_between(self, start: int, end: int) -> list[int]:
        return [column for column, time in self.accepted.items() if start <= time < end]

    def columns_of(self, links: Sequence[str], trained_at: int) -> Integers:
        """The column of each link of a model, or -1 for one that is unknown or has been retired since."""
        return self.surviving(np.array([self.columns.get(link, -1) for link in links], np.int64), trained_at)

    def surviving(self, columns: Integers, time: int) -> Integers:
        """The columns, with -1 for those that have been retired since this time."""
        gone = np.append(self.retired, np.flatnonzero(self.since >= time))
        return np.where(np.isin(columns, gone), -1, columns)

    def for_the_past(self) -> "Roster":
        """A copy for going over earlier windows. A link that is retired now returns if it reports in them."""
        since = zip(self.in_service.tolist(), self.since[self.in_service].tolist(), strict=True)
        return Roster(self.names, self.active, self.aliases, since, self.accepted.items())

    def _set(self, names: tuple[str, ...], active: tuple[str, ...]) -> None:
        columns = _columns(names)
        self.names, self.active = names, active
        self.aliases = {name: column for name, column in self.aliases.items() if name not in columns}
        self.columns = self.aliases | columns
        self.in_service = np.sort(np.fromiter(map(columns.__getitem__, set(active)), np.int64))
        self.retired = np.delete(np.arange(len(names)), self.in_service)
        self.since = np.append(self.since, np.full(len(names) - len(self.since), NEVER))


def _columns(names: Sequence[str]) -> dict[str, int]:
    columns = dict(zip(names, range(len(names)), strict=True))
    is_plain = len(columns) == len(names) and all(names) and set(map(type, names)) == {str}
    for name, count in () if is_plain else Counter(names).items():
        if not isinstance(name, str) or not name:
            raise ValueError(f"a link is named {name!r}, but a name must be text and not empty")
        if count > 1:
            raise ValueError(f"link {name!r} appears {count} times, but each link needs its own name")
    return columns
