"""Incidents, and what operators say of them."""

from typing import Annotated, Any, Self

from fastapi import Body, Query, Request
from pydantic import BaseModel, Field, model_validator
from starlette.concurrency import run_in_threadpool

from linklens.api.guarded_route import author_of, guarded_router, needs
from linklens.api.parameters import (
    LARGEST_ID,
    Author,
    Given,
    Identifier,
    NetworkName,
    Page,
    Search,
    TimeSpan,
    next_page,
)
from linklens.api.service import in_turn, view_of
from linklens.monitor.fields import Name, Text
from linklens.monitor.incidents.records import IncidentReport, Mark, from_row
from linklens.monitor.times import When
from linklens.queries import incidents
from linklens.queries.incidents import Only
from linklens.store import tables

router = guarded_router("Incidents")


class IncidentPage(Page):
    incidents: list[IncidentReport]


class Review(Given):
    """What is left out stays as it is. A null mark removes the mark."""

    acknowledged: bool = Field(False, strict=True)
    note: Text = Field("", description="It goes with `acknowledged`, and takes the incident over.")
    by: Author = None
    mark: Mark | None = None
    if_mark: Mark | None = Field(None, description="If given and the present mark is another, it is a 409.")

    @model_validator(mode="after")
    def _note_an_acknowledgement(self) -> Self:
        if self.note and not self.acknowledged:
            raise ValueError("a note needs acknowledged to be true")
        return self


class FaultyLinks(BaseModel):
    links: list[str]


@router.get("/v1/networks/{name}/incidents")
def list_incidents(
    request: Request,
    name: NetworkName,
    span: TimeSpan,
    is_open: Annotated[
        bool | None, Query(alias="open", description="Only open, or only closed ones.")
    ] = None,
    family: Annotated[
        int | None, Query(ge=1, le=LARGEST_ID, description="Only those of this family.")
    ] = None,
    paged: Annotated[bool | None, Query(description="Only those that paged, or only the others.")] = None,
    only: Annotated[Only | None, Query(description="`waiting`: live, and nobody has dealt with it.")] = None,
    since: Annotated[When | None, Query(description="Only those that were not over by this time.")] = None,
    link: Annotated[Name | None, Query(description="Only those with a fault on this link.")] = None,
    containing: Search = "",
    first_id: Annotated[
        int | None, Query(ge=1, le=LARGEST_ID, description="Set by `next`, as incidents can start together.")
    ] = None,
) -> IncidentPage:
    """Incidents, by their start. A search can end a page early, so follow `next` even from an empty one."""
    span.first_id = first_id
    view, columns = view_of(request, name), tables.incidents.c
    filters = ((columns.open, is_open), (columns.family, family), (columns.paged.is_not(None), paged))
    conditions = [column == value for column, value in filters if value is not None]
    conditions += [] if since is None else [incidents.lasting_until(view, since)]
    searches = ((incidents.on_link, link), (incidents.mentioning, containing))
    tests = [test(view, text) for test, text in searches if text]
    found, following = incidents.find(view, span, conditions, tests, only)
    return IncidentPage(incidents=found, next=next_page(request, following))


@router.get("/v1/networks/{name}/incidents/{incident}")
def get_incident(request: Request, name: NetworkName, incident: Identifier) -> IncidentReport:
    """One incident."""
    return view_of(request, name).incident(incident)


@router.get("/v1/networks/{name}/incidents/{incident}/links")
def list_faulty_links(request: Request, name: NetworkName, incident: Identifier) -> FaultyLinks:
    """All that maintenance must cover to mute it. Empty if no link has a fault of its own."""
    view = view_of(request, name)
    then, roster = incidents.faulty_links(from_row(view.incident_row(incident))), view.links
    now = [roster.names[roster.columns[link]] for link in then if link in roster.columns]
    return FaultyLinks(links=list(dict.fromkeys(now + then)))


@router.patch("/v1/networks/{name}/incidents/{incident}", openapi_extra=needs("write"))
async def review_incident(
    request: Request,
    name: NetworkName,
    incident: Identifier,
    review: Annotated[Review, Body(examples=[{"acknowledged": True, "mark": "benign"}])],
) -> IncidentReport:
    """Acknowledge an incident, or mark it as real or benign."""
    given: dict[str, Any] = review.model_dump(exclude_unset=True) | {"by": author_of(request, review.by)}
    await in_turn(request, name, lambda monitor: monitor.incidents.review(incident, given))
    return await run_in_threadpool(get_incident, request, name, incident)


@router.post("/v1/networks/{name}/incidents/{incident}/accept", openapi_extra=needs("write"))
async def accept_change(request: Request, name: NetworkName, incident: Identifier) -> IncidentReport:
    """Take the present load of its links for normal, and close it. See `closed_as`: it may be over."""
    await in_turn(request, name, lambda monitor: monitor.incidents.accept(incident))
    return await run_in_threadpool(get_incident, request, name, incident)
