"""Networks and their settings."""

from typing import Annotated, Any, Self

import numpy as np
from fastapi import Body, Query, Request
from pydantic import BaseModel, Field, computed_field, model_validator
from pydantic.json_schema import SkipJsonSchema
from starlette.concurrency import run_in_threadpool

from linklens.api.guarded_route import grant_of, guarded_router
from linklens.api.parameters import Given, Limit, NetworkName, Page, with_query
from linklens.api.service import in_turn, service_of, view_of
from linklens.api.submissions import LinkNames
from linklens.diagnose.routing import Routing
from linklens.ingest.limits import MAX_BODY_BYTES, MAX_LINKS, TooLargeError
from linklens.monitor.errors import RefusedError
from linklens.monitor.fields import Name, Number, Text
from linklens.monitor.settings import NetworkSettings
from linklens.naming.links import MAX_LINK_NAME, is_link_name
from linklens.naming.units import per_bit, unprefixed
from linklens.queries.fit import Fit, group_fits
from linklens.queries.networks import NetworkState, NetworkStatus, NetworkView
from linklens.store import reader, tables

router = guarded_router("Networks")


class Edge(Given):
    """One direction of a link between two routers."""

    source: Name = Field(alias="from")
    target: Name = Field(alias="to")
    weight: Number = Field(gt=0, description="The IGP weight.")
    link: Name | None = Field(None, description="Default: FROM:TO.")


class SettingsChange(NetworkSettings):
    """Settings that are left out keep their values."""

    links: LinkNames | None = Field(None, description="In the order of posted arrays. Others are retired.")
    topology: list[Edge] | None = Field(
        None, max_length=MAX_LINKS, fail_fast=True, description="Sets `routing` to its shortest paths."
    )
    # Ignored, so that the reply to a GET can be edited and sent back.
    name: SkipJsonSchema[Any] = None
    status: SkipJsonSchema[Any] = None
    state: SkipJsonSchema[Any] = None
    fits: SkipJsonSchema[Any] = None
    scale: SkipJsonSchema[Any] = None

    @model_validator(mode="after")
    def _route_one_way(self) -> Self:
        if self.topology and self.routing:
            raise ValueError("routing and topology cannot both be given")
        return self

    def given(self) -> dict[str, Any]:
        given = {
            name: getattr(self, name) for name in self.model_fields_set & NetworkSettings.model_fields.keys()
        }
        return given | ({"routing": _shortest_paths(self.topology)} if self.topology else {})


def _shortest_paths(topology: list[Edge]) -> dict[str, dict[str, float]]:
    edges = (
        (edge.source, edge.target, edge.weight, edge.link or f"{edge.source}:{edge.target}")
        for edge in topology
    )
    try:
        routing = Routing.from_topology(edges)
    except ValueError as error:
        raise RefusedError(str(error)) from error
    if not all(map(is_link_name, routing.flows + routing.links)):
        raise RefusedError(
            f"topology: the names of two routers must together be under {MAX_LINK_NAME} characters"
        )
    # A short topology can have long paths. They are held to the size that a posted routing may have.
    entry_sizes = np.array([len(f'"{link}":1.0,') for link in routing.links])
    size = int(entry_sizes[routing.entry_links].sum()) + sum(map(len, routing.flows))
    if size > MAX_BODY_BYTES:
        raise TooLargeError(
            f"topology: its routing must fit in {MAX_BODY_BYTES >> 20} MiB, got {size >> 20} MiB; "
            "use shorter link names or fewer routers"
        )
    return routing.shares


class NetworkBrief(BaseModel):
    name: str
    status: NetworkStatus
    state: NetworkState


class Scale(BaseModel):
    """A value times `factor` is in `base`, which has no prefix."""

    factor: float
    base: str
    per_bit: float | None = Field(description="The value that stands for 1 bit/s.")


class Network(NetworkSettings, NetworkBrief):
    links: list[str]
    fits: dict[str, Fit] | None = Field(
        None, description="For each group, in the reply to a PUT of `groups`."
    )

    @computed_field  # type: ignore[prop-decorator]
    @property
    def scale(self) -> Scale:
        return Scale(**unprefixed(self.unit)._asdict(), per_bit=per_bit(self.unit))


class NetworkPage(Page):
    networks: list[NetworkBrief]


def _state(request: Request, view: NetworkView) -> NetworkState:
    service = service_of(request)
    return view.state(service.instruments.refusals.get(view.name), service.inbox.advice(view.name))


@router.get("/v1/networks")
def list_networks(
    request: Request, start: Annotated[Text, Query(description="From this name on.")] = "", limit: Limit = 100
) -> NetworkPage:
    """The networks that the token may read, by name."""
    database, column = service_of(request).database, tables.networks.c.name
    visible = reader.named(grant_of(request).network)
    rows = reader.networks_with_latest_window(database, column >= start, *visible, limit=limit + 1)
    views = [NetworkView(database, row) for row in rows[:limit]]
    return NetworkPage(
        networks=[
            NetworkBrief(name=view.name, status=view.status, state=_state(request, view)) for view in views
        ],
        next=with_query(request, {"start": rows[-1].name}) if len(rows) > limit else None,
    )


@router.get("/v1/networks/{name}")
def get_network(request: Request, name: NetworkName) -> Network:
    """The settings and the status."""
    view = view_of(request, name)
    settings = dict(view.profile.settings)
    return Network(
        name=name, status=view.status, state=_state(request, view), links=list(view.links.active), **settings
    )


@router.put("/v1/networks/{name}")
async def put_network(
    request: Request,
    name: NetworkName,
    change: Annotated[
        SettingsChange, Body(examples=[{"method": "adaptive", "alpha": 0.005, "unit": "bit/s"}])
    ],
) -> Network:
    """Create a network, or change some of its settings."""
    given = await run_in_threadpool(change.given)
    await in_turn(request, name, lambda monitor: monitor.configure(given, change.links), create=True)
    return await run_in_threadpool(_with_fits if change.groups else get_network, request, name)


def _with_fits(request: Request, name: str) -> Network:
    network = get_network(request, name)
    return network.model_copy(update={"fits": group_fits(view_of(request, name), network.groups)})


@router.delete("/v1/networks/{name}", status_code=204)
async def delete_network(request: Request, name: NetworkName) -> None:
    """Delete a network with all its windows, models and incidents."""
    service = service_of(request)
    await service.registry.delete(name)
    service.inbox.forget(name)
    service.instruments.refusals.pop(name, None)
