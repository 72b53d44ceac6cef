"""The versions of a network's model."""

from typing import Annotated

import orjson
from fastapi import Query, Request
from pydantic import BaseModel, ConfigDict, Field
from starlette.concurrency import run_in_threadpool

from linklens.api.guarded_route import guarded_router
from linklens.api.parameters import LARGEST_ID, Identifier, Limit, NetworkName, Order, Page, next_page
from linklens.api.service import in_turn, view_of
from linklens.monitor.errors import ConflictError
from linklens.monitor.log.models import ModelChanges
from linklens.monitor.times import Time
from linklens.queries.networks import NetworkView, Span
from linklens.store import tables
from linklens.store.reader import Record

router = guarded_router("Models")

_COLUMNS = ("version", "summary")

VersionBound = Annotated[
    int | None, Query(ge=0, le=LARGEST_ID, description="Versions with start <= version < end.")
]


class ModelReport(BaseModel):
    """Also holds what the fit found: its windows, components, eigenvalues and limits."""

    model_config = ConfigDict(extra="allow")

    version: int
    trained_at: Time
    active: bool
    pinned: bool
    changes: ModelChanges | None = Field(description="From the model that it took over from.")


class ModelPage(Page):
    models: list[ModelReport]


@router.get("/v1/networks/{name}/models")
def list_models(
    request: Request,
    name: NetworkName,
    start: VersionBound = None,
    end: VersionBound = None,
    limit: Limit = 100,
    order: Order = "asc",
) -> ModelPage:
    """The versions, and what changed in each."""
    view = view_of(request, name)
    span = Span(start=start, end=end, limit=limit, newest_first=order == "desc")
    rows, following = view.page(tables.models.c.version, span, columns=_COLUMNS)
    return ModelPage(models=[_report(view, row) for row in rows], next=next_page(request, following))


@router.post("/v1/networks/{name}/models/retrain")
async def retrain(request: Request, name: NetworkName) -> ModelReport:
    """Fit a new model now. The weekly schedule stays."""
    outcome = await in_turn(request, name, lambda monitor: monitor.journal.retrain())
    if outcome.model is None:
        raise ConflictError(
            f"the last model stays: {outcome.error or 'too few windows are left to train on'}"
        )
    return await run_in_threadpool(_find, request, name, outcome.model.version)


@router.post("/v1/networks/{name}/models/{version}/rollback")
async def roll_back(request: Request, name: NetworkName, version: Identifier) -> ModelReport:
    """Score with this version from now on. Nothing is retrained until it is released."""
    await in_turn(request, name, lambda monitor: monitor.journal.roll_back(version))
    return await run_in_threadpool(_find, request, name, version)


@router.post("/v1/networks/{name}/models/release", status_code=204)
async def release(request: Request, name: NetworkName) -> None:
    """End a rollback, so that retraining resumes."""
    await in_turn(request, name, lambda monitor: monitor.journal.release())


def _find(request: Request, name: str, version: int) -> ModelReport:
    view = view_of(request, name)
    return _report(
        view, view.reader.rows(tables.models, tables.models.c.version == version, columns=_COLUMNS)[0]
    )


def _report(view: NetworkView, row: Record) -> ModelReport:
    active = row.version == view.summary.model_version
    return ModelReport(**orjson.loads(row.summary), active=active, pinned=active and view.summary.pinned)
