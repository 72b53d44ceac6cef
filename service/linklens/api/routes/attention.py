"""What needs someone now, and what the caller may do about it."""

from typing import Annotated

from fastapi import Query, Request
from pydantic import Field

from linklens.api.guarded_route import grant_of, guarded_router
from linklens.api.parameters import Limit, NetworkName, Offset, Page, Search, with_query
from linklens.api.service import service_of, view_of
from linklens.monitor.errors import RefusedError
from linklens.monitor.times import Spoken, read_time
from linklens.naming.patterns import finder
from linklens.queries.attention import OpenPage, OwnStanding, Standing, Word, standing, survey
from linklens.queries.digest import Digest, digest
from linklens.store.tokens import Grant

router = guarded_router("Networks")


class Attention(Page):
    total: int = Field(description="All networks that the token may read, whatever the search.")
    needing: int = Field(description="Those of them that need attention.")
    words: dict[Word, int] = Field(description="How many of them are in each state.")
    open_pages: int
    pages: list[OpenPage] = Field(
        description="The first `limit`: unacknowledged, then critical, then newest."
    )
    networks: list[Standing]


@router.get("/v1/attention")
def get_attention(
    request: Request, containing: Search = "", limit: Limit = 100, offset: Offset = 0
) -> Attention:
    """The open pages of all networks, and the networks with the most urgent first."""
    service, finds = service_of(request), finder(containing)
    found = survey(service.database, grant_of(request).network, service.clock())
    matching = [network for network in found.networks if finds(network.name)]
    return Attention(
        total=len(found.networks),
        needing=sum(network.needs_attention for network in found.networks),
        words=found.words,
        open_pages=len(found.pages),
        pages=found.pages[:limit],
        networks=matching[offset : offset + limit],
        next=with_query(request, {"offset": offset + limit}) if matching[offset + limit :] else None,
    )


@router.get("/v1/networks/{name}/standing")
def get_standing(request: Request, name: NetworkName) -> OwnStanding:
    """The network's state in one word, with the reasons."""
    return standing(view_of(request, name), service_of(request).clock())


@router.get("/v1/networks/{name}/digest")
def get_digest(
    request: Request,
    name: NetworkName,
    since: Annotated[
        Spoken, Query(description="A time, how long ago, or by the network's clock `08:00`.")
    ] = "1d",
    end: Annotated[Spoken, Query()] = "now",
) -> Digest:
    """What the next shift should know of a period."""
    view, now = view_of(request, name), service_of(request).clock()
    start, until = (read_time(each, now, view.profile.settings.timezone) for each in (since, end))
    if start >= until:
        raise RefusedError("since: must be before the end, which is now unless it is given")
    return digest(view, start, until, now)


@router.get("/v1/access")
async def get_access(request: Request) -> Grant:
    """The name, scope and network of the token. Without tokens, the name is empty and the scope is admin."""
    return grant_of(request)
