"""The life of a network's links: their names, what is known of them, and when they retire.

Names and retirement are held in the network's `Roster`, and all else in its `Inventory`.
"""

import logging
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from linklens.detect.settings import DAY
from linklens.ingest.counters.naming import Naming
from linklens.ingest.facts import FACTS, PortSeries, Report, while_one
from linklens.ingest.limits import MAX_LINKS, MAX_LINKS_EVER, TooLargeError
from linklens.monitor.absences import Window
from linklens.monitor.errors import ConflictError, NotFoundError
from linklens.monitor.intake.arrangement import TOO_MANY_LINKS
from linklens.monitor.intake.sample_buffer import SampleBuffer
from linklens.monitor.inventory import Inventory
from linklens.monitor.log.journal import Journal
from linklens.monitor.turn import Turn
from linklens.naming.links import links_of, parse_link, same_name
from linklens.naming.spellings import propose
from linklens.paging.rules import Rules
from linklens.store import tables
from linklens.store.arrays import observed_matrix

logger = logging.getLogger(__name__)

# A link that falls silent is first of all a fault, and a repair or a holiday can take days.
RETIRE_AFTER_DAYS = 7


class Match(NamedTuple):
    live: int
    matched: int
    mapping: dict[str, str]


class Links:
    def __init__(self, turn: Turn, journal: Journal, samples: SampleBuffer) -> None:
        self._turn, self._journal, self._samples = turn, journal, samples
        self.inventory = Inventory(turn.reader, lambda: journal.roster)
        self._rules: Rules | None = None
        self._basis: object = None

    @property
    def rules(self) -> Rules:
        """Worked out again only after a change to what they rest on."""
        profile, roster, ports = self._journal.profile, self._journal.roster, self.inventory.ports()
        settings, periods = profile.settings, profile.mutes
        basis = (roster.names, roster.active, settings, ports.description)
        if self._rules is None or self._basis != basis:
            self._rules = settings.rules(roster.names, ports, periods, set(roster.retired.tolist()))
        elif self._rules.ports is not ports or self._rules.periods != periods:
            self._rules = replace(self._rules, ports=ports, periods=periods)
        self._basis = basis
        return self._rules

    @property
    def ignored(self) -> list[int]:
        """The columns of those that are in service. The rules ignore every retired link too."""
        ignored, retired = self.rules.ignored, self._journal.roster.retired
        return list(ignored.difference(retired.tolist())) if len(ignored) > len(retired) else []

    @property
    def fed(self) -> list[str]:
        """The links for which samples have come within the last day, whether or not they gave a value."""
        return list(map(self.inventory.current_name, self._samples.assembler.series.links))

    def set_active(self, names: Sequence[str]) -> None:
        """Active links that are left out are retired."""
        roster, stored_name = self._journal.roster, self.inventory.current_name
        names = list(dict.fromkeys(name if name in roster.columns else stored_name(name) for name in names))
        # A network that an earlier release stored may be past the limit, and must be able to shrink.
        if len(names) > max(MAX_LINKS, len(roster.active)) or len({*names, *roster.names}) > MAX_LINKS_EVER:
            raise TooLargeError(f"links: {TOO_MANY_LINKS}")
        if tuple(names) != roster.active:
            self._journal.append("set-links", {"links": names})

    def add(self, names: Sequence[str]) -> None:
        """What an operator has said of a port before it first reported goes to its directions."""
        self._journal.append("add-links", {"links": names})
        given = self.inventory.given
        for name in names if given else ():
            if facts := given.get(same_name(parse_link(name).port)):
                self.inventory.give(name, facts | given.get(same_name(name), {}))

    def retire(self, names: Collection[str]) -> None:
        self.set_active([name for name in self._journal.roster.active if name not in names])

    def retire_gone(self, window: Window, named: list[int]) -> None:
        """Those that have had no value for days before this window, but for `named` ones that never had."""
        roster, is_absent = self._journal.roster, np.isnan(window.values)
        columns = self.inventory.absences.absent_by(window.time - RETIRE_AFTER_DAYS * DAY, awaited=named)
        gone = {roster.names[column] for column in np.setdiff1d(columns[is_absent[columns]], roster.retired)}
        if gone and not is_absent.all():
            logger.info(
                "%s retires %d links that have had no value for %d days, such as %r",
                *(self._turn.name, len(gone), RETIRE_AFTER_DAYS, min(gone)),
            )
            self.retire(gone)

    def rename(self, old: str, new: str) -> None:
        """The link keeps its history and its part of the model, and data under the old name still reaches it.

        A feed may have begun to report under the new name already. That young link then makes way.
        """
        journal, roster, inventory = self._journal, self._journal.roster, self.inventory
        old = old if old in roster.columns else inventory.current_name(old)
        if old not in roster.names:
            raise NotFoundError(f"old: there is no link named {old!r}")
        if new in roster.names:
            newest = self.newest_window()
            if old == new or (newest and newest.values[roster.column(old)] >= 0):
                raise ConflictError(
                    f"new: a link named {new!r} exists, and {old!r} is still reporting beside it"
                )
            aside = f"{new[:150]} (replaced at entry {journal.state.position + 1})"
            inventory.absences.touch(roster.column(new))
            journal.append("rename-link", {"old": new, "new": aside})
            self.retire([aside])
        journal.append("rename-link", {"old": old, "new": new})
        inventory.rename(old, new)

    def describe(self, given: Mapping[str, Mapping[str, Any]]) -> list[str]:
        """Set what an operator knows of links, or of both directions of ports. Returns the unknown names."""
        inventory, known, unknown = self.inventory, {*self._journal.roster.names, *self.fed}, []
        targets: list[tuple[str, Mapping[str, Any]]] = []
        for name, facts in given.items():
            own, *ways = (inventory.current_name(each) for each in (name, *links_of(name)))
            found = [own] if own in known else [each for each in ways if each in known]
            unknown += [] if found else [name]
            targets += [(each, facts) for each in found or [name]]
        if len(inventory.given.keys() | {same_name(name) for name, _ in targets}) > MAX_LINKS_EVER:
            raise TooLargeError(f"links: at most {MAX_LINKS_EVER:,} links of a network can be described")
        for name, facts in targets:
            inventory.give(name, facts)
        self._turn.touch()
        return unknown

    def import_facts(self, found: Mapping[str, Mapping[str, Any]]) -> None:
        """What an import says is older than any report of a live feed."""
        reports: list[Report] = []
        for name, facts in found.items():
            said = tuple((FACTS[field], value) for field, value in facts.items() if value is not None)
            reports.append((PortSeries((name,), None, partial(while_one, said)), 0, 1))
        self.inventory.take(reports, Naming())
        self._turn.touch()

    def match(self, names: Collection[str] | None) -> Match:
        """How these names, or else those of the active links, relate to the links that report live."""
        roster, live = self._journal.roster, set(self.fed)
        newest_live = self._turn.reader.window_time(~tables.windows.c.imported, newest=True)
        if window := self._stored_window(newest_live):
            live.update(roster.names[column] for column in np.flatnonzero(~np.isnan(window.values)))
        given = {
            name: self.inventory.current_name(name) for name in (roster.active if names is None else names)
        }
        strangers = [name for name, current in given.items() if current not in live]
        free = live if names is None else live.difference(given.values())
        return Match(len(live), len(given) - len(strangers), propose(strangers, free))

    def newest_window(self) -> Window | None:
        at_hand, time = self.inventory.absences.newest, self._journal.detector.last_time
        return at_hand if at_hand and at_hand.time == time else self._stored_window(time)

    def _stored_window(self, time: int | None) -> Window | None:
        if time is None:
            return None
        row = self._turn.reader.row(tables.windows, tables.windows.c.time == time, columns=["observed"])
        width = len(self._journal.roster.names)
        return None if row is None else Window(time, observed_matrix([row.observed], width)[0])
