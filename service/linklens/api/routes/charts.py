"""Series for charts, reduced to a fixed size."""

from typing import Annotated

from fastapi import Query, Request

from linklens.api.guarded_route import guarded_router
from linklens.api.parameters import End, NetworkName, Search, Start
from linklens.api.service import view_of
from linklens.monitor.fields import Name
from linklens.queries.heatmap import Heatmap, heatmap
from linklens.queries.link_loads import LinkLoads, link_loads
from linklens.queries.timeline import Timeline, timeline

router = guarded_router("Charts")

_MOST_LINKS = 20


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
) -> LinkLoads:
    """Observed against expected load over a period."""
    return link_loads(view_of(request, name), link, start, end)
