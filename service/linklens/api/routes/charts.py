"""Series for charts, reduced to a fixed size."""

from typing import Annotated

from fastapi import Query, Request
from fastapi.concurrency import run_in_threadpool

from linklens.api.guarded_route import guarded_router
from linklens.api.parameters import End, NetworkName, Search, Start
from linklens.api.service import in_turn, service_of, view_of
from linklens.arrays import Signal
from linklens.monitor.fields import Name
from linklens.monitor.times import Spoken, Time, read_time
from linklens.queries.heatmap import Heatmap, heatmap
from linklens.queries.link_loads import LinkLoads, Passage, link_loads, passage
from linklens.queries.timeline import Timeline, timeline

router = guarded_router("Charts")

_MOST_LINKS = 20


@router.get("/v1/networks/{name}/period")
def get_period(
    request: Request, name: NetworkName, start: Spoken | None = None, end: Spoken | None = None
) -> dict[str, Time | None]:
    """The times that these stand for now, such as `12h`, or by the network's clock `08:00`."""
    now, zone = service_of(request).clock(), view_of(request, name).profile.settings.timezone
    return {key: read_time(x, now, zone) if x else None for key, x in (("start", start), ("end", end))}


@router.get("/v1/networks/{name}/charts/timeline")
def get_timeline(request: Request, name: NetworkName, start: Start = None, end: End = None) -> Timeline:
    """The highest score and the number of alarms in each bucket of a period."""
    return timeline(view_of(request, name), start, end)


@router.get("/v1/networks/{name}/charts/heatmap")
def get_heatmap(
    request: Request,
    name: NetworkName,
    start: Start = None,
    end: End = None,
    containing: Search = "",
    most: Annotated[int | None, Query(alias="buckets", ge=2, description="At most this many.")] = None,
) -> Heatmap:
    """The largest deviation in each bucket of a period, for the links that deviated most."""
    return heatmap(view_of(request, name), start, end, containing, most)


@router.get("/v1/networks/{name}/charts/links")
def get_link_loads(
    request: Request,
    name: NetworkName,
    link: Annotated[list[Name], Query(max_length=_MOST_LINKS, description="Repeat it for each link.")],
    start: Start = None,
    end: End = None,
    signal: Annotated[Signal | None, Query(description="Its highest rates, in place of the load.")] = None,
) -> LinkLoads:
    """Observed against expected load over a period."""
    return link_loads(view_of(request, name), link, start, end, signal)


@router.get("/v1/networks/{name}/charts/passage")
async def get_passage(
    request: Request,
    name: NetworkName,
    place: Annotated[Name, Query(description="A link at either end of a cable, or a device.")],
    start: Start = None,
    end: End = None,
) -> Passage:
    """What went into a cable or a device, against what came out. The difference is its loss."""
    wiring = await in_turn(request, name, lambda monitor: monitor.journal.wiring)
    return await run_in_threadpool(lambda: passage(view_of(request, name), wiring, place, start, end))
