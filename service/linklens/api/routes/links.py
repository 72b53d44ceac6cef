"""A network's links, and what is known of them."""

from typing import Annotated, Any

from fastapi import Body, Query, Request
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, Field

from linklens.api.guarded_route import guarded_router, needs
from linklens.api.parameters import Given, Limit, NetworkName, Offset, Page, with_query
from linklens.api.service import in_turn, service_of, view_of
from linklens.ingest.facts import PortStatus
from linklens.ingest.limits import MAX_LINKS, MAX_VALUE
from linklens.monitor.fields import Name, Number, Text
from linklens.monitor.times import Time
from linklens.queries.attention import is_old
from linklens.queries.link_search import LinkSearch, find, listing
from linklens.queries.link_usage import Usage
from linklens.queries.links import LinkReport, reports

router = guarded_router("Links")

_EXAMPLE = {"links": [{"name": "CHINng:NYCMng", "description": "to New York", "capacity": 1e10}]}


class LinkQuery(LinkSearch):
    offset: Offset = 0
    limit: Limit = 100


class ListedLink(LinkReport):
    usage: Usage | None = Field(description="Over the period, if the request names one or sorts by one.")


class LinkPage(Page):
    links: list[ListedLink]
    since: Time | None = Field(
        description="The period, cut to the data. Over a week, it begins at 00:00 UTC."
    )
    until: Time | None
    matching: int = Field(description="From `start` on.")


class LinkChange(Given):
    name: Name
    description: Text | None = None
    capacity: Number | None = Field(None, gt=0, le=MAX_VALUE, description="In bit/s.")
    admin_status: PortStatus | None = None
    oper_status: PortStatus | None = None


class LinkChanges(Given):
    links: list[LinkChange] = Field(max_length=MAX_LINKS, fail_fast=True)

    def by_name(self) -> dict[str, dict[str, Any]]:
        given: dict[str, dict[str, Any]] = {}
        for link in self.links:
            given.setdefault(link.name, {}).update(link.model_dump(exclude_unset=True, exclude={"name"}))
        return given


class Described(BaseModel):
    unknown: list[str] = Field(description="Names that no link has yet. What was set waits for it.")


class Names(Given):
    names: list[Name] | None = Field(
        None, max_length=MAX_LINKS, fail_fast=True, description="Default: the active links."
    )


class Matches(BaseModel):
    live: int = Field(description="The links that report live.")
    matched: int = Field(description="How many of the names reach one of those.")
    mapping: dict[str, str] = Field(description="For other names, the live link that seems to be the same.")


class Renaming(Given):
    old: Name
    new: Name


@router.get("/v1/networks/{name}/links")
async def list_links(request: Request, name: NetworkName, query: Annotated[LinkQuery, Query()]) -> LinkPage:
    """With those that have sent samples but have no value yet."""
    service = service_of(request)
    listed = await service.registry.run(name, lambda monitor: listing(monitor, query))
    view = await run_in_threadpool(view_of, request, name)
    found, used = await run_in_threadpool(find, view, listed, query)
    is_stale = await run_in_threadpool(is_old, view, service.clock())
    end = query.offset + query.limit
    shown = found[query.offset : end]
    told = await service.registry.run(
        name, lambda monitor: reports(monitor, [x.name for x in shown], is_stale)
    )
    links = [
        ListedLink(**dict(report), usage=used.of(each.column) if used and each.column is not None else None)
        for each, report in zip(shown, told, strict=True)
    ]
    page = LinkPage(
        links=links, matching=len(found), since=used and used.start, until=used and used.end, next=None
    )
    if found[end:]:
        # A name keeps its place while links come and go, which a number does not.
        is_by_name = query.sort == "name" and "offset" not in request.query_params
        page.next = with_query(request, {"start": found[end].name} if is_by_name else {"offset": end})
    return page


@router.patch("/v1/networks/{name}/links")
async def describe_links(
    request: Request, name: NetworkName, changes: Annotated[LinkChanges, Body(examples=[_EXAMPLE])]
) -> Described:
    """Set what feeds do not say, or say wrongly. A field that is left out stays, and null withdraws it.

    A name without its `:in` or `:out` stands for both directions.
    """
    return Described(
        unknown=await in_turn(request, name, lambda monitor: monitor.links.describe(changes.by_name()))
    )


@router.post("/v1/networks/{name}/import/links", status_code=204, openapi_extra=needs("write"))
async def import_links(
    request: Request, name: NetworkName, changes: Annotated[LinkChanges, Body(examples=[_EXAMPLE])]
) -> None:
    """What a history says of its links. A live feed and the operator go before it."""
    await in_turn(request, name, lambda monitor: monitor.links.import_facts(changes.by_name()))


@router.post("/v1/networks/{name}/links/match", openapi_extra=needs("write"))
async def match_links(
    request: Request,
    name: NetworkName,
    given: Annotated[Names, Body(examples=[{"names": ["CHINng-NYCMng"]}])],
) -> Matches:
    """Whether the names of a history are those of the live links, and if not, which they seem to be."""
    found = await in_turn(request, name, lambda monitor: monitor.links.match(given.names))
    return Matches(**found._asdict())


@router.post("/v1/networks/{name}/links/rename", status_code=204)
async def rename_link(
    request: Request,
    name: NetworkName,
    renaming: Annotated[Renaming, Body(examples=[{"old": "CHINng:NYCMng", "new": "Chicago to New York"}])],
) -> None:
    """Rename a link. It keeps its history and model, and data under the old name still reaches it."""
    await in_turn(request, name, lambda monitor: monitor.links.rename(renaming.old, renaming.new))
