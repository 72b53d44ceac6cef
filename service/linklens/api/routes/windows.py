"""Windows in, verdicts out."""

from typing import Annotated

import numpy as np
import orjson
from fastapi import Body, Path, Query, Request, Response
from pydantic import BaseModel, Field
from starlette.concurrency import run_in_threadpool

from linklens.api.guarded_route import DataRoute, guarded_router, needs
from linklens.api.parameters import NetworkName, Page, TimeSpan, example, next_page
from linklens.api.service import service_of, view_of
from linklens.api.submissions import BATCH_EXAMPLE, WINDOW_EXAMPLE, Batch, Submission
from linklens.api.verdicts import Verdict, VerdictList, VerdictPage, json_response, verdict_list
from linklens.monitor.times import Time, When, iso
from linklens.queries.similar import SimilarWindows
from linklens.store import tables
from linklens.store.arrays import fitted_matrices, signal_matrices, windows_per_page

router = guarded_router("Windows", DataRoute)

_WINDOWS = tables.windows.c

WindowTime = Annotated[When, Path(openapi_examples=example("2004-07-03T10:20:00Z"))]


class StoredWindow(BaseModel):
    time: Time
    values: list[float | None]
    packets: list[float | None] | None = Field(
        None, description="Left out if none is known, like the next two."
    )
    errors: list[float | None] | None = None
    discards: list[float | None] | None = None
    expected: list[float | None]
    deviations: list[float | None] = Field(description="Signed, in units of each link's usual residual.")
    verdict: Verdict


class WindowPage(Page):
    links: list[str] = Field(description="Every link that the network has had, in the order of the arrays.")
    windows: list[StoredWindow]


@router.post(
    "/v1/networks/{name}/windows", response_model=Verdict | VerdictList, openapi_extra=needs("write")
)
async def post_windows(
    request: Request,
    name: NetworkName,
    submission: Annotated[
        Submission, Body(openapi_examples={"window": WINDOW_EXAMPLE, "batch": BATCH_EXAMPLE})
    ],
) -> Response:
    """Score one window, or a batch that is accepted or refused whole. The first call creates the network.

    The same window again returns its stored verdict. With other values it is a 409.
    """
    blocks = submission.blocks()
    verdicts = await service_of(request).registry.feed(name, lambda monitor: monitor.windows.accept(blocks))
    return verdict_list(verdicts) if isinstance(submission, Batch) else json_response(verdicts[0])


@router.get("/v1/networks/{name}/windows", response_model=WindowPage)
def get_windows(request: Request, name: NetworkName, span: TimeSpan) -> Response:
    """Stored windows, with what the model expected on every link."""
    # One moment for both, or a window could have links that the list lacks.
    with service_of(request).database.read():
        view = view_of(request, name)
        width = len(view.links.names)
        span.limit = min(span.limit, windows_per_page(width))
        rows, following = view.page(_WINDOWS.time, span)
    expected, deviations = (part.copy() for part in fitted_matrices([row.fitted for row in rows], width))
    signals = {
        name: each.astype(np.float32)
        for name, each in signal_matrices([row.signals for row in rows], width).items()
    }
    found = [
        {
            "time": iso(row.time),
            "values": values,
            **{name: each[index] for name, each in signals.items()},
            "expected": expected[index],
            "deviations": deviations[index],
            "verdict": orjson.Fragment(row.verdict),
        }
        for index, (row, values) in enumerate(zip(rows, view.observed(rows), strict=True))
    ]
    page = {"links": view.links.names, "windows": found, "next": next_page(request, following)}
    return json_response(orjson.dumps(page, option=orjson.OPT_SERIALIZE_NUMPY))


@router.get("/v1/networks/{name}/verdicts", response_model=VerdictPage)
def get_verdicts(
    request: Request,
    name: NetworkName,
    span: TimeSpan,
    alarm: Annotated[bool | None, Query(description="Only alarms, or only calm windows.")] = None,
) -> Response:
    """Stored verdicts, by time."""
    conditions = () if alarm is None else (_WINDOWS.alarm == alarm,)
    rows, following = view_of(request, name).page(
        _WINDOWS.time, span, *conditions, columns=["time", "verdict"]
    )
    return verdict_list((row.verdict for row in rows), next=next_page(request, following))


@router.get("/v1/networks/{name}/windows/{time}/similar")
async def get_similar_windows(
    request: Request, name: NetworkName, time: WindowTime, count: Annotated[int, Query(ge=1, le=100)] = 5
) -> SimilarWindows:
    """The earlier windows that are most like this one, and its kernel density among them."""
    service = service_of(request)
    async with service.searching:
        return await run_in_threadpool(service.similar.find, service.database, name, time, count)
