"""What the next shift should know of a period, on one screen."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from zoneinfo import ZoneInfo

from pydantic import BaseModel, Field

from linklens.amounts import counted
from linklens.monitor.incidents import records
from linklens.monitor.incidents.records import IncidentReport
from linklens.monitor.times import Time
from linklens.naming.patterns import text_matcher
from linklens.paging.incident import Incident
from linklens.paging.symptoms.full import ROOMY
from linklens.queries.attention import standing
from linklens.queries.incidents import is_waiting, lasting_until
from linklens.queries.link_usage import fullest_ports
from linklens.queries.networks import NetworkView
from linklens.store import reader, tables

_MOST_PAGES, _MOST_OTHERS = 8, 3
# Only so many of the listed changes get a report, and with it a priority.
_CANDIDATES = 200
# What ended this shortly before a period was open in it, and may have been found too late for the last.
_LINGERING_SECONDS = 1800
# Nothing can be learned from looking at these.
_ROUTINE = ("tiny", "slight", "clock", "job", "sunday", "shared", "visitor", "settings", "shut")
# A quiet that has one of these causes is no good news.
_BLIND = ("failing", "silent", "lagging", "unscored", "stale", "empty", "warming", "provisional")
_COLUMNS = tables.incidents.c


class Entry(BaseModel):
    text: str
    remark: str = ""
    time: Time | None = None
    incident: int | None = None
    link: str | None = None


class Section(BaseModel):
    title: str
    entries: list[Entry]
    more: int = Field(description="How many entries are left out.")


class Digest(BaseModel):
    start: Time
    end: Time
    gist: str
    sections: list[Section] = Field(description="Those with an entry, so none after a calm period.")
    headline: str = Field(description="The gist, with the period.")
    lines: list[str] = Field(description="The sections as text, with times by the network's clock.")


def digest(
    view: NetworkView, start: int, end: int, now: float, groups: tuple[str, ...] | None = None
) -> Digest:
    """With `groups`, it has only the incidents of those."""
    is_within = lasting_until(view, start - _LINGERING_SECONDS) & (_COLUMNS.start < end)
    rows = view.reader.rows(tables.incidents, is_within, ~_COLUMNS.imported)
    found = [each for each in map(records.from_row, rows) if not groups or text_matcher(groups)(each.group)]
    found.sort(key=lambda each: (each.severity != "critical", -each.start))
    paged, listed = [x for x in found if x.paged is not None], [x for x in found if x.paged is None]
    still_open = view.reports([each.id for each in found if each.open and each.excuse not in _ROUTINE])
    over = [each.id for each in paged if not each.open]
    sections = [
        _first("Still open", _entries(sorted(still_open, key=lambda each: each.rank)), _MOST_PAGES),
        _first("Paged, and over", _entries(view.reports(over[:_MOST_PAGES])), _MOST_PAGES, len(over)),
        _first("Worth a look", _entries(_notable(view, [each for each in listed if not each.open]))),
    ]
    if not groups:
        sections += [_first("Wiring", _rewirings(view, start, end))]
        sections += [_fullest(view, start, end, is_calm=not any(each.entries for each in sections))]
    sections = [each for each in sections if each.entries]
    pages = sum((records.paged_at(x, view.summary.window_seconds) or 0) >= start for x in paged)
    counts = [counted(pages, "page") if pages else "no page", counted(len(listed), "listed change")]
    if still_open:
        counts.append(f"{len(still_open):,} still open")
    blind = [each.reason for each in standing(view, now).conditions if each.word in _BLIND]
    tally = ", ".join(counts)
    gist = " ".join([f"{tally.capitalize()}." if sections or blind else f"Calm: {tally}.", *blind])
    zone = ZoneInfo(view.profile.settings.timezone)
    first, last = (datetime.fromtimestamp(each, zone) for each in (start, end))
    headline, lines = f"{gist} ({first:%a %d %b %R} to {last:%a %d %b %R %Z})", list(_lines(sections, zone))
    return Digest(start=start, end=end, gist=gist, sections=sections, headline=headline, lines=lines)


def _notable(view: NetworkView, listed: Sequence[Incident]) -> list[IncidentReport]:
    """Harm, and then what is new or like what was marked real, unless someone has dealt with it."""
    fresh = {each.id: each for each in listed if each.excuse not in _ROUTINE}
    largest = sorted(fresh.values(), key=lambda each: (not each.is_harm, -_weight(each)))
    return [
        each
        for each in filter(is_waiting, view.reports([each.id for each in largest[:_CANDIDATES]]))
        if fresh[each.id].is_harm or each.novel or each.outsized or (each.priority or 0) > 0.5
    ]


def _weight(incident: Incident) -> float:
    """Its size times its share of the load, so that a wide link's ripple does not hide a doubling."""
    size, usual = abs(incident.peak.size), sum(each["expected"] for each in incident.peak.links[:1])
    return size and float(size * size / (size + usual))


def _entries(incidents: Sequence[IncidentReport]) -> list[Entry]:
    return [Entry(text=x.summary, remark=_remark(x), time=x.start, incident=x.id) for x in incidents]


def _remark(incident: IncidentReport) -> str:
    said = []
    if incident.acknowledged:
        note = f": {incident.note}" if incident.note else ""
        said.append(f"Taken by {incident.acknowledged_by or 'someone'}{note}")
    if incident.silenced:
        said.append(f"Silenced by {incident.silenced.by or 'someone'}")
    elif incident.muted:
        said.append(f"Muted by {incident.muted_by}")
    # The advice on settings, after the semicolon, is for the incident's own page.
    said = said or [(incident.unpaged_because or "Nobody took it").split(";")[0].removesuffix(".")]
    said += ["Calm just now"] if incident.calm_since else []
    return ". ".join([incident.severity.capitalize(), *said] if incident.paged else said)


def _rewirings(view: NetworkView, start: int, end: int) -> list[Entry]:
    """A relation that went and came back has not changed. The gone come first, and the newest."""
    column, changed = tables.rewirings.c.time, dict[str, reader.Record]()
    for row in view.reader.rows(tables.rewirings, *reader.within(column, start, end), order=column):
        earlier = changed.pop(row.relation, None)
        if earlier is None or earlier.is_found == row.is_found:
            changed[row.relation] = row
    rows = sorted(changed.values(), key=lambda row: (row.is_found, -row.time, row.relation))
    return [
        Entry(text=f"{'Found' if row.is_found else 'Gone'}: {row.relation}", time=row.time) for row in rows
    ]


def _fullest(view: NetworkView, start: int, end: int, is_calm: bool) -> Section:
    """Ports with room are no reason to make a calm day's digest longer."""
    entries = [
        Entry(
            text=f"{link}{f' ({description})' if description else ''} reached {usage.peak_share:.0%}",
            remark=f"95th percentile {usage.p95_share:.0%}",
            link=link,
        )
        for link, description, usage in fullest_ports(view, start, end, _MOST_OTHERS)
        if (usage.peak_share or 0) >= ROOMY or not is_calm
    ]
    return _first("Fullest ports", entries)


def _first(title: str, entries: list[Entry], most: int = _MOST_OTHERS, total: int = 0) -> Section:
    return Section(title=title, entries=entries[:most], more=max(0, (total or len(entries)) - most))


def _lines(sections: Sequence[Section], zone: ZoneInfo) -> Iterator[str]:
    for section in sections:
        yield f"{section.title}{f' (and {section.more:,} more)' if section.more else ''}:"
        for each in section.entries:
            when = f"{datetime.fromtimestamp(each.time, zone):%a %d %b %R} " if each.time else ""
            number = f"incident {each.incident}: " if each.incident else ""
            yield f"- {when}{number}{each.text}{f' ({each.remark})' if each.remark else ''}"
