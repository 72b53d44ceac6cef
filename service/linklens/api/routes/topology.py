"""The wiring, as learned from the traffic."""

from typing import Annotated

from fastapi import Query, Request
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, Field

from linklens.api.guarded_route import guarded_router
from linklens.api.parameters import LARGEST_ID, NetworkName
from linklens.api.service import in_turn, view_of
from linklens.atlas.map import Map
from linklens.monitor.fields import Name
from linklens.queries.link_map import network_map
from linklens.wiring.relations import Cable

router = guarded_router("Links")


class Spreads(BaseModel):
    """The share by which the two sides of each relation usually differ in a window. A loss must exceed it."""

    cables: dict[str, float | None]
    bundles: dict[str, float | None]
    devices: dict[str, float | None]


class Topology(BaseModel):
    cables: list[Cable] = Field(description="Pairs of ports.")
    bundles: dict[str, list[str]] = Field(description="The member ports of each bundle's port.")
    parallel: list[list[Cable]] = Field(description="Cables between the same devices, with no bundle above.")
    balanced: list[str] = Field(description="The devices that are seen to pass on all that they get.")
    spreads: Spreads


@router.get("/v1/networks/{name}/topology")
async def get_topology(request: Request, name: NetworkName) -> Topology:
    """The settings `cables` and `not_cables` overrule what the traffic shows."""
    wiring, names = await in_turn(request, name, lambda x: (x.journal.wiring, x.journal.roster.names))
    return Topology(**await run_in_threadpool(wiring.describe, names))


@router.get("/v1/networks/{name}/map")
async def get_map(
    request: Request,
    name: NetworkName,
    around: Annotated[Name | None, Query(description="Only this device and its neighbours.")] = None,
    incident: Annotated[
        int | None, Query(ge=1, le=LARGEST_ID, description="Only its part, with the loads at its peak.")
    ] = None,
) -> Map:
    """The wiring laid out for drawing, with the newest loads and the places of the open incidents."""
    wiring, capacity = await in_turn(
        request, name, lambda monitor: (monitor.journal.wiring, monitor.links.rules.capacity)
    )
    return await run_in_threadpool(
        lambda: network_map(view_of(request, name), wiring, capacity, around, incident)
    )
