"""Finds and sorts a network's links. Only the listing and the page's reports need the network's turn."""

import math
from typing import Annotated, Literal, NamedTuple

from pydantic import BaseModel, Field

from linklens.arrays import Floats
from linklens.monitor.fields import Name, Text
from linklens.monitor.monitor import Monitor
from linklens.monitor.settings import NetworkSettings
from linklens.monitor.times import When
from linklens.naming.links import parse_link
from linklens.naming.patterns import MAX_PATTERNS, finder, link_matcher, text_matcher
from linklens.queries.link_usage import Usages, usages
from linklens.queries.links import CONDITIONS, LinkState, NewestWindow
from linklens.queries.networks import NetworkView

_GRAVITY = {condition: rank for rank, condition in enumerate(CONDITIONS)}
# The figures of a period that each order goes by. Links with no capacity follow the others, by their load.
_FIGURES = {
    "peak": ("peak_share", "peak"),
    "p95": ("p95_share", "p95"),
    "errors": ("errors",),
    "discards": ("discards",),
}


class LinkSearch(BaseModel):
    match: Annotated[list[Name], Field(max_length=MAX_PATTERNS)] = Field(
        [], description="Shell patterns for names or descriptions."
    )
    containing: Text = Field(
        "", description="Words in the name, description or groups, in any case and order."
    )
    link: Name | None = Field(None, description="Only the link that has or once had this name.")
    state: LinkState | None = None
    start: Text = Field("", description="From this name on.")
    sort: Literal["name", "deviation", "share", "state", "peak", "p95", "errors", "discards"] = Field(
        "name", description="Other than by name, the largest or gravest first. The last four are of a period."
    )
    since: When | None = Field(None, description="The period's start, such as 30d. Default: a week.")
    until: When | None = Field(None, description="Its end. Default: that of the newest window.")


class Entry(NamedTuple):
    rank: float
    name: str
    column: int | None
    description: str | None


class Listing(NamedTuple):
    entries: list[Entry]
    settings: NetworkSettings
    capacity: Floats


def listing(monitor: Monitor, search: LinkSearch) -> Listing:
    """The links that the search may find, with their ranks in the newest window."""
    newest, names, columns = NewestWindow(monitor), _known_names(monitor), monitor.journal.roster.columns
    facts, described = monitor.links.inventory.facts, monitor.links.rules.ports.description
    if search.link:
        names &= {monitor.links.inventory.current_name(search.link)}

    def rank(name: str) -> float:
        if search.sort in ("deviation", "share"):
            return _largest_first(getattr(newest.glance(name), search.sort))
        return _GRAVITY[newest.glance(name).condition] if search.sort == "state" else 0

    entries = [
        Entry(
            rank(name),
            name,
            columns.get(name),
            described[columns[name]] if name in columns else facts(name).description,
        )
        for name in names
        if name >= search.start and (not search.state or newest.glance(name).state == search.state)
    ]
    return Listing(entries, monitor.journal.settings, monitor.links.rules.capacity)


def find(view: NetworkView, listed: Listing, search: LinkSearch) -> tuple[list[Entry], Usages | None]:
    """Those that it finds, in order, and the usage if the search has a period."""
    found = sorted(listed.entries)
    if search.match:
        fits_link, fits_text = link_matcher(tuple(search.match)), text_matcher(tuple(search.match))
        found = [each for each in found if fits_link(each.name) or fits_text(each.description)]
    if search.containing:
        finds = finder(search.containing)
        found = [each for each in found if finds(words_of(each.name, each.description, listed.settings))]
    if search.sort not in _FIGURES and search.since is None and search.until is None:
        return found, None
    used = usages(view, search.since, search.until, listed.capacity)
    for figure in reversed(_FIGURES.get(search.sort, ())):
        values = used.figures[figure].tolist()
        found.sort(key=lambda each: _largest_first(None if each.column is None else values[each.column]))
    return found, used


def words_of(name: str, description: str | None, settings: NetworkSettings) -> str:
    """All that a search box looks through."""
    groups = (group.name for group in settings.groups if group.holds(name, description))
    return " ".join([name, description or "", *groups])


def _largest_first(value: float | None) -> float:
    return math.inf if value is None or math.isnan(value) else -abs(value)


def _known_names(monitor: Monitor) -> set[str]:
    inventory, known = monitor.links.inventory, {*monitor.journal.roster.names, *monitor.links.fed}
    awaited = {inventory.current_name(name) for name in inventory.given.keys() - known}
    return known | awaited.difference(parse_link(name).port for name in known) if awaited else known
