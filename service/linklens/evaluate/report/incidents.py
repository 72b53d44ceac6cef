"""Every incident in one line, which opens to its links, each drawn against what was expected."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from linklens.amounts import counted
from linklens.arrays import Floats
from linklens.atlas.sides import sides_of
from linklens.evaluate.findings import lasted
from linklens.evaluate.report.section import Section, Stories, Story, date_texts, packed
from linklens.evaluate.study import Study
from linklens.evaluate.wording import moment
from linklens.monitor.incidents.exhibit import exhibit_of
from linklens.naming.units import unprefixed
from linklens.paging.incident import Incident
from linklens.paging.wording import describe, why_unpaged

# These keep the file at a size that can be mailed.
MOST_UNPAGED, MOST_LINKS, MOST_POINTS = 2000, 12, 200
# The least that is shown of the time before an incident. Half as much follows it.
_CONTEXT_WINDOWS = 36


def incidents_section(study: Study) -> Section:
    pages = [_story(study, page.incident, page.time, page.severity, page.summary) for page in study.pages]
    unpaged = [
        each for each in study.incidents if each.paged is None and each.provisional <= study.provisional
    ]
    others = [
        _story(study, each, each.start, "info", describe(each, study.network.unit))
        for each in unpaged[-MOST_UNPAGED:]
    ]
    cut = f", of which these are the newest {len(others):,}" if len(others) < len(unpaged) else ""
    return Section(
        "Pages and incidents",
        "Open one to see its links against what was expected. The incident is shaded, and a line marks the "
        "window that paged. Times are in UTC.",
        [
            Stories(f"{counted(len(pages), 'page')}, worded as at the moment of paging.", pages),
            Stories(f"{counted(len(unpaged), 'incident')} that paged nobody{cut}.", others, folded=True),
        ],
    )


def _story(study: Study, incident: Incident, time: int, severity: str, summary: str) -> Story:
    links, worst = incident.links, describe(incident, study.network.unit)
    details = [f"Incident {incident.id}, from {moment(incident.start)}: {lasted(incident)}."]
    if incident.peak.place:
        details.append(f"Its place: {', '.join(incident.peak.place)}.")
    if excuse := why_unpaged(incident):
        details.append(excuse)
    if worst != summary:
        details.append(f"At its worst: {worst}.")
    if len(links) > MOST_LINKS:
        details.append(f"These are the first {MOST_LINKS} of its {len(links):,} links.")
    series = _series(study, incident, links[:MOST_LINKS])
    return Story(incident.id, moment(time), severity, summary, " ".join(details), series)


def _series(study: Study, incident: Incident, links: list[str]) -> dict[str, dict[str, Any]]:
    table, step = study.table, study.table.window_seconds
    end = table.times.item(-1) + step if incident.end is None else incident.end
    context = max(end - incident.start, _CONTEXT_WINDOWS * step)
    rows = slice(*table.times.searchsorted([incident.start - context, end + context // 2]))
    times = table.times[rows]
    seconds = step * math.ceil((np.ptp(times) / step + 1) / MOST_POINTS)
    points = (times - incident.start) // seconds
    moments = [incident.start + points[0] * seconds, incident.start, end, incident.paged or 0]
    first, start, stop, paged = date_texts(np.array(moments))
    frame = {
        "x0": first,
        "dx": 1000 * seconds,
        "start": start,
        "end": stop,
        "paged": incident.paged and paged,
    }
    series = {}
    for title, number_format, lines in _charts(study, incident, links, rows):
        # Of the windows that share a point, the highest or the furthest from expected is written last.
        order = np.argsort(np.nan_to_num(np.abs(lines[0] - lines[1:].sum(axis=0)), nan=-1))
        thinned = np.full((len(lines), np.ptp(points) + 1), np.nan)
        thinned[:, points[order] - points[0]] = lines[:, order]
        named = zip(("observed", "expected"), thinned, strict=False)
        series[title] = frame | {"format": number_format} | {name: packed(x, "f8") for name, x in named}
    return series


def _charts(
    study: Study, incident: Incident, links: list[str], rows: slice
) -> Iterator[tuple[str, str, Floats]]:
    """Each one's title, the format of its axis, and its lines. The evidence for the cause comes first."""
    table, shown = study.table, exhibit_of(incident)
    if shown and (counter := shown.counter) in table.signals:
        yield (
            f"{shown.at}: {counter} a second",
            ".3~s",
            table.signals[counter][None, rows, study.columns[shown.at]],
        )
    if shown and not counter and (sides := sides_of(shown.at, table.links, study.wiring)):
        amounts = table.signals.get("packets", table.values)[rows]
        sent, arrived = (amounts[:, side].sum(axis=1) for side in sides)
        yield (
            f"{shown.at}: the share that was lost",
            ".2~p",
            1 - arrived[None] / np.where(sent > 0, sent, np.nan),
        )
    factor, base = unprefixed(study.network.unit)
    for link in links:
        loads = [each[rows, study.columns[link]] for each in (table.values, study.verdicts.expected)]
        yield f"{link} ({base})" if base else link, ".3~s", factor * np.array(loads)
