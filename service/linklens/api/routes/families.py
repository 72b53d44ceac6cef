"""Families of incidents, similar incidents and the review queue."""

from typing import Annotated, Any

from fastapi import Body, Query, Request
from pydantic import BaseModel, Field
from starlette.concurrency import run_in_threadpool

from linklens.api.guarded_route import guarded_router, needs
from linklens.api.parameters import Given, Identifier, Limit, NetworkName, Offset, Page
from linklens.api.service import in_turn, service_of, view_of
from linklens.monitor.errors import ConflictError
from linklens.monitor.fields import Name
from linklens.monitor.incidents.lessons import Fit
from linklens.monitor.incidents.records import IncidentReport
from linklens.monitor.incidents.refit import QUEUE_LENGTH, refit
from linklens.queries import families as family_views
from linklens.queries.families import FamilyReport, SimilarIncident

router = guarded_router("Families")

# A refit that was under way, here or in a replica, can overtake one attempt.
_REFIT_ATTEMPTS = 3


class FamilyPage(Page):
    families: list[FamilyReport]
    fit: Fit | None = Field(description="Null until the first refit.")
    refit_due: bool = Field(description="Whether there are incidents or marks that no refit has seen.")
    refit_error: str | None = Field(description="Why the last refit failed, if it did.")


class Curation(Given):
    """What is left out stays as it is. A null name removes the name."""

    name: Name | None = None
    muted: bool = Field(False, strict=True)


class ReviewQueue(BaseModel):
    incidents: list[IncidentReport]


class SimilarIncidents(BaseModel):
    incidents: list[SimilarIncident]


@router.get("/v1/networks/{name}/families")
def list_families(request: Request, name: NetworkName, limit: Limit = 100, offset: Offset = 0) -> FamilyPage:
    """The families, largest first."""
    view = view_of(request, name)
    found = family_views.largest_families(view, offset, limit + 1)
    following = f"{request.url.path.removesuffix('/refit')}?limit={limit}&offset={offset + limit}"
    return FamilyPage(
        families=found[:limit],
        next=following if len(found) > limit else None,
        fit=view.lessons.fit,
        refit_due=view.summary.refit_at is not None,
        refit_error=view.summary.family_refit_error,
    )


@router.post("/v1/networks/{name}/families/refit", openapi_extra=needs("write"))
async def refit_families(request: Request, name: NetworkName) -> FamilyPage:
    """Regroup the incidents and learn from their marks now. It also happens by itself."""
    for _ in range(_REFIT_ATTEMPTS):
        if await refit(service_of(request).registry, name, force=True):
            return await run_in_threadpool(list_families, request, name)
    raise ConflictError(
        "incidents keep changing faster than they can be regrouped; a refit follows when they stop"
    )


@router.get("/v1/networks/{name}/families/{family}")
def get_family(request: Request, name: NetworkName, family: Identifier) -> FamilyReport:
    """One family. `/incidents?family=` lists its incidents."""
    return family_views.family(view_of(request, name), family)


@router.patch("/v1/networks/{name}/families/{family}", openapi_extra=needs("write"))
async def curate_family(
    request: Request,
    name: NetworkName,
    family: Identifier,
    curation: Annotated[Curation, Body(examples=[{"name": "Nightly backup", "muted": True}])],
) -> FamilyReport:
    """Name or mute a family. Novel and outsized incidents, and outages, still page."""
    given: dict[str, Any] = curation.model_dump(exclude_unset=True)
    await in_turn(request, name, lambda monitor: monitor.incidents.curate(family, given))
    return await run_in_threadpool(get_family, request, name, family)


@router.get("/v1/networks/{name}/incidents/{incident}/similar")
def list_similar_incidents(
    request: Request, name: NetworkName, incident: Identifier, limit: Annotated[int, Query(ge=1, le=100)] = 5
) -> SimilarIncidents:
    """The incidents that share most links with this one, changed in the same direction."""
    return SimilarIncidents(incidents=family_views.similar_incidents(view_of(request, name), incident, limit))


@router.get("/v1/networks/{name}/review-queue")
def get_review_queue(
    request: Request, name: NetworkName, limit: Annotated[int, Query(ge=1, le=QUEUE_LENGTH)] = 10
) -> ReviewQueue:
    """The unmarked incidents whose marks would teach most. It reorders shortly after each mark."""
    return ReviewQueue(incidents=family_views.review_queue(view_of(request, name), limit))
