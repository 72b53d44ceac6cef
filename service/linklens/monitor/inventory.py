"""What is known of a network's links besides their traffic, kept in step with its stored copy."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray

from linklens.arrays import Floats, Integers
from linklens.detect.roster import Roster
from linklens.ingest.counters.naming import Naming
from linklens.ingest.counters.rates import port_limits
from linklens.ingest.facts import (
    FACTS,
    Known,
    LinkFacts,
    Port,
    Report,
    facts_of,
    speed_of,
    status_of,
    take_reports,
)
from linklens.monitor.absences import Absences
from linklens.monitor.intake.arrangement import by_spelling
from linklens.naming.links import same_name
from linklens.paging.rules import Ports, Spell
from linklens.paging.symptoms.stated import slowdowns
from linklens.store import tables
from linklens.store.changes import Changes
from linklens.store.reader import NetworkReader

# Counters and states can be polled apart, so a little traffic may follow the report that a port is down.
_STALE_SECONDS = 3600
_NAMES_AT_ONCE = 5000
_UNDESCRIBED: tuple[tuple[str, ...], Ports] = (), Ports.of([])


class Inventory:
    """Each link is one row, which is written only when something in it has changed.

    What an operator has given goes before what feeds and imports report. `version` grows with each change
    to either. `mark` says which of the stored rows it holds, and is kept in the network's summary.
    """

    def __init__(self, reader: NetworkReader, roster: Callable[[], Roster]) -> None:
        self.version = 0
        self.given: dict[str, dict[str, Any]] = {}
        self.absences = Absences()
        self._reader, self._roster = reader, roster
        self._ports: dict[str, Port] = {}
        self._stored: set[str] = set()
        self._changed: set[str] = set()
        self._sequence = 0
        self._derived: dict[str, tuple[object, Any]] = {}
        # The last result of `ports` with its names, and the keys whose facts have changed since.
        self._described, self._outdated = _UNDESCRIBED, set[str]()

    @property
    def mark(self) -> list[int]:
        return [self._sequence, len(self._stored)]

    def current_name(self, name: str) -> str:
        """The name of the link that data under this one reach."""
        roster = self._roster()
        column = roster.columns.get(name)
        if column is None:
            column = self._derive("spellings", roster.columns, by_spelling, roster).get(same_name(name))
        return name if column is None else roster.names[column]

    def facts(self, name: str) -> LinkFacts:
        key = self._key(name)
        reported = facts_of(self._ports[key]) if key in self._ports else LinkFacts()
        return replace(reported, **self.given[key]) if key in self.given else reported

    def ports(self) -> Ports:
        """The facts by the roster's columns."""
        names, (before, ports) = self._roster().names, self._described
        if names is before and not self._outdated:
            return ports
        if names[: len(before)] != before:
            before, ports = _UNDESCRIBED
        changed = [
            column
            for column, key in enumerate(map(same_name, names))
            if key in self._outdated or (column >= len(before) and (key in self._ports or key in self.given))
        ]
        self._described, self._outdated = (names, self._describe(ports, names, changed)), set()
        return self._described[1]

    def columns_of(self, links: Collection[str]) -> Integers:
        """The column that each of these names reaches, or -1."""
        columns = self._roster().columns
        reached = (columns.get(self.current_name(name), -1) for name in links)
        found: Integers = self._derive("places", (tuple(links), columns), np.fromiter, reached, np.int64)
        return found

    def limits(self, links: Collection[str]) -> NDArray[np.void]:
        """What counters are judged by."""
        basis = (self.version, tuple(links), self._roster().names)
        limits: NDArray[np.void] = self._derive("limits", basis, port_limits, map(self._port, links))
        return limits

    def take(self, reports: Iterable[Report], naming: Naming) -> None:
        def name_of(link: str, labels: str | None) -> str:
            return link if link in plain else self._key(naming.name(link, labels))

        # Nearly every report is for a link that is stored under the very name that it gives.
        roster = self._roster()
        basis = (roster.columns, len(naming.names))
        plain = self._derive("plain", basis, lambda: set(roster.names).difference(naming.labels))
        self._touch(take_reports(self._ports, reports, name_of))

    def give(self, name: str, facts: Mapping[str, Any]) -> None:
        """Set what an operator says. None withdraws it."""
        key = self._key(name)
        before = self.given.pop(key, {})
        if after := {field: value for field, value in {**before, **facts}.items() if value is not None}:
            self.given[key] = after
        self._touch([key] if after != before else [])

    def rename(self, old: str, new: str) -> None:
        """What is known under the new name is the newer."""
        parts: tuple[dict[str, Any], ...] = (self._ports, self.given)
        old, new = same_name(old), same_name(new)
        for part in parts:
            if old in part:
                part[new] = part.pop(old) | part.get(new, {})
        self._touch([old, new])

    def note_traffic(self, time: int, values: Floats) -> None:
        """A port that carries traffic long after it was said to be down is no longer known to be."""
        if not self._ports:
            return
        names, ports = self._roster().names, self.ports()
        stale = {
            same_name(names[column])
            for column, (*_, last) in chain(ports.down.items(), ports.shut.items())
            if last.start < time - _STALE_SECONDS
            and last.end == np.inf
            and column < len(values)
            and values[column] > 0
        }
        for key in [
            key for key in stale if any(each.value == "down" for each in self._ports.get(key, {}).values())
        ]:
            self._ports[key] = {fact: each for fact, each in self._ports[key].items() if each.value != "down"}
            self._touch([key])

    def forget_all_but(self, names: Iterable[str]) -> None:
        """Drop the reports on ports that are no links."""
        self.forget(self._ports.keys() - set(map(self._key, names)))

    def forget(self, names: Iterable[str]) -> None:
        self._touch([key for key in map(same_name, names) if self._ports.pop(key, None)])

    def put(self, changes: Changes) -> None:
        """Add the rows that have changed."""
        names = self._roster().names
        self._changed.update(same_name(names[column]) for column in self.absences.take_changed())
        if not self._changed:
            return
        self._sequence += 1
        rows = {key: self._row(key) for key in self._changed}
        kept = [key for key, row in rows.items() if any(row.values())]
        emptied = sorted(self._stored.intersection(rows).difference(kept))
        for start in range(0, len(emptied), _NAMES_AT_ONCE):
            changes.delete(tables.links, tables.links.c.name.in_(emptied[start : start + _NAMES_AT_ONCE]))
        written = ({"name": key, "sequence": self._sequence, "data": _dump(rows[key])} for key in kept)
        changes.put(tables.links, *written)
        self._stored.difference_update(emptied)
        self._stored.update(kept)
        self._changed = set()

    def catch_up(self, mark: list[int]) -> None:
        self.absences.newest = None
        if mark == self.mark:
            return
        self._load(self._sequence)
        if len(self._stored) != mark[1]:
            # Rows were deleted, which leaves no trace.
            self._ports, self.given, self.absences, self._stored = {}, {}, Absences(), set()
            self._load(0)
        self._sequence = mark[0]
        self.version += 1
        self._described = _UNDESCRIBED

    def _load(self, after: int) -> None:
        roster = self._roster()
        for row in self._reader.rows(tables.links, tables.links.c.sequence > after):
            data = orjson.loads(row.data)
            self._stored.add(row.name)
            self._ports.pop(row.name, None)
            self.given.pop(row.name, None)
            if data["port"]:
                self._ports[row.name] = _read_port(data)
            if data["given"]:
                self.given[row.name] = data["given"]
            if (column := self._column(roster, row.name)) is not None:
                self.absences.restore(column, data["absence"])

    def _row(self, key: str) -> dict[str, Any]:
        column = self._column(self._roster(), key)
        absence = None if column is None else self.absences.of(column)
        return {"port": self._ports.get(key), "given": self.given.get(key), "absence": absence}

    def _column(self, roster: Roster, key: str) -> int | None:
        name = self.current_name(key)
        return roster.columns.get(name) if same_name(name) == key else None

    def _key(self, name: str) -> str:
        return same_name(self.current_name(name))

    def _port(self, name: str) -> Port:
        """With the operator's word in the place of the reports."""
        port, given = self._ports.get(key := self._key(name), {}), self.given.get(key)
        if not given:
            return port
        said: Port = {fact: Known(given[field], 0.0) for field, fact in FACTS.items() if field in given}
        return port | said

    def _describe(self, before: Ports, names: tuple[str, ...], changed: list[int]) -> Ports:
        added, stale = len(names) - len(before.speed), set(changed)
        description = [*before.description, *[None] * added]
        speed, is_up = np.append(before.speed, np.full(added, np.nan)), np.pad(before.is_up, (0, added))
        spells = {
            state: {column: each for column, each in getattr(before, state).items() if column not in stale}
            for state in ("down", "shut", "slowed")
        }
        for column in changed:
            facts = self.facts(name := names[column])
            description[column], speed[column] = facts.description, facts.capacity
            is_up[column] = facts.oper_status == "up"
            for state, found in _spells(self._port(name), self._ports.get(self._key(name), {})):
                spells[state][column] = found
        return Ports(description, speed, is_up, *(dict(sorted(each.items())) for each in spells.values()))

    def _touch(self, keys: Collection[str]) -> None:
        self._changed.update(keys)
        self._outdated.update(keys)
        self.version += bool(keys)

    def _derive(self, what: str, basis: object, make: Callable[..., Any], *arguments: object) -> Any:
        """Make it anew only if its basis has changed."""
        known = self._derived.get(what)
        is_current = known is not None and (known[0] is basis or known[0] == basis)
        self._derived[what] = basis, known[1] if known and is_current else make(*arguments)
        return self._derived[what][1]


def stored_facts(reader: NetworkReader, names: Sequence[str]) -> list[LinkFacts]:
    """For those who have no inventory at hand."""
    keys, found = list(map(same_name, names)), {}
    for start in range(0, len(keys), _NAMES_AT_ONCE):
        for row in reader.rows(tables.links, tables.links.c.name.in_(keys[start : start + _NAMES_AT_ONCE])):
            data = orjson.loads(row.data)
            found[row.name] = replace(facts_of(_read_port(data)), **data["given"] or {})
    return [found.get(key) or LinkFacts() for key in keys]


def _spells(port: Port, reported: Port) -> Iterator[tuple[str, list[Spell]]]:
    """The times in which a port was down, shut or slowed, for those that it has been.

    A capacity that an operator gave says nothing of the speed that the port has negotiated.
    """
    for state, status in (("down", status_of(port, "oper")), ("shut", status_of(port, "admin"))):
        spans = status.spans() if status.past or status.value == "down" else ()
        if spells := [Spell(start, end) for value, start, end in spans if value == "down"]:
            yield state, spells
    if (speed := speed_of(reported)).past and (spells := slowdowns(speed.spans())):
        yield "slowed", spells


def _read_port(data: Mapping[str, Any]) -> Port:
    return {
        fact: Known(value, since, tuple(map(tuple, past)))
        for fact, (value, since, past) in (data["port"] or {}).items()
    }


def _dump(row: dict[str, Any]) -> bytes:
    return bytes(memoryview(orjson.dumps(row, default=list)))
