"""How full each link has been over a period, and how many errors and discards it has had."""

from typing import NamedTuple

import numpy as np
from pydantic import BaseModel, Field

from linklens.arrays import Floats
from linklens.detect.settings import DAY, FOREVER, WEEK
from linklens.monitor.errors import RefusedError
from linklens.monitor.inventory import stored_facts
from linklens.monitor.log.usage import COUNTED, Tally, tallies
from linklens.monitor.times import iso
from linklens.naming.links import parse_link
from linklens.naming.units import per_bit
from linklens.queries.networks import NetworkView

# A hundred days of 20,000 links, which take 150 MB.
_MOST_LINK_DAYS = 2_000_000
_LINKS_AT_ONCE = 500


class Usage(BaseModel):
    peak: float | None = Field(description="The load of its fullest window.")
    p95: float | None = Field(description="The load that about 5% of its windows exceed.")
    peak_share: float | None = Field(description="Of its present capacity, like the next.")
    p95_share: float | None
    errors: float | None = Field(description="The number in the whole period, like the next.")
    discards: float | None


# A link, its description and its usage.
FullPort = tuple[str, str | None, Usage]


class Usages(NamedTuple):
    """`figures` has each field of `Usage`, by column."""

    start: int
    end: int
    figures: dict[str, Floats]

    def of(self, column: int) -> Usage:
        found = {name: float(f"{each[column]:.7g}") for name, each in self.figures.items()}
        return Usage(**{name: value if np.isfinite(value) else None for name, value in found.items()})


def usages(view: NetworkView, since: int | None, until: int | None, capacity: Floats) -> Usages:
    """By default of the newest week. A longer period begins at midnight in UTC, as the tallied days do."""
    if since is not None and until is not None and until <= since:
        raise RefusedError(f"until: must be after since, which is {iso(since)}, got {iso(until)}")
    seconds, width = view.summary.window_seconds, len(capacity)
    end: int = min((view.row.last_time or 0) + seconds, FOREVER if until is None else until)
    start = max(end - WEEK if since is None else since, 0)
    start = max(start - start % DAY if end - start > WEEK else start, view.summary.first_time or 0)
    if (end - start) // DAY > (most := _MOST_LINK_DAYS // max(width, 1)):
        raise RefusedError(f"since: a period of these {width:,} links can last at most {most:,} days")
    with view.reader.database.read():
        found = list(tallies(view.reader, start, end, width))
    (peak, p95), sums = np.full((2, width), np.nan), np.full((len(COUNTED), width), np.nan)
    for tally in found:
        own, added = sums[:, : len(tally.known)], tally.sums[:, :width]
        own[:] = np.fmax(np.fmax(own, added), own + added)
    for first in range(0, width if found else 0, _LINKS_AT_ONCE):
        links = slice(first, min(first + _LINKS_AT_ONCE, width))
        peak[links], p95[links] = _peak_and_p95(found, links)
    shares = {"peak_share": peak / capacity, "p95_share": p95 / capacity}
    counts = dict(zip(COUNTED, sums * seconds, strict=True))
    return Usages(start, end, {"peak": peak, "p95": p95, **shares, **counts})


def fullest_ports(view: NetworkView, start: int | None, end: int | None, count: int) -> list[FullPort]:
    """The fuller direction of each, by its peak share of capacity. Retired and ignored links are left out."""
    names, settings = view.links.names, view.profile.settings
    facts, active = stored_facts(view.reader, names), set(view.links.active)
    speeds = np.array([each.capacity for each in facts], np.float64)
    found = usages(view, start, end, speeds * per_bit(settings.unit))
    shares = found.figures["peak_share"]
    ports: dict[str, FullPort] = {}
    for column in np.argsort(-shares, kind="stable").tolist():
        if len(ports) == count or not shares[column] > 0:
            break
        link, description = names[column], facts[column].description
        if link in active and not settings.ignores(link, description):
            ports.setdefault(parse_link(link).port, (link, description, found.of(column)))
    return list(ports.values())


def _peak_and_p95(found: list[Tally], links: slice) -> Floats:
    shape = links.stop - links.start, sum(len(each.cuts) - 1 for each in found)
    # A load is the high half of a whole number and its weight the low half, so one plain sort orders both.
    pairs, first = np.zeros(shape, [("weight", "<i4"), ("load", "<f4")]), 0
    for tally in found:
        loads = tally.loads[links]
        part = pairs[: len(loads), first : first + loads.shape[1]]
        part["load"], part["weight"] = loads, tally.weights(links)
        first += loads.shape[1]
    pairs.view("<i8").sort()
    below = pairs["weight"].cumsum(axis=1)
    at = (below >= 0.95 * below[:, -1:]).argmax(axis=1)
    figures = pairs["load"][:, -1], pairs["load"][np.arange(len(at)), at]
    return np.where(below[:, -1] > 0, figures, np.nan)
