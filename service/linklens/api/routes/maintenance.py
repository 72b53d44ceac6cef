"""Maintenance periods and silences, and the links that their patterns fit."""

from typing import Annotated, Any, Self

from fastapi import Body, Query, Request
from pydantic import BaseModel, Field, ValidationError, model_validator
from starlette.concurrency import run_in_threadpool

from linklens.api.guarded_route import author_of, guarded_router, needs
from linklens.api.parameters import LARGEST_ID, Author, Given, Identifier, NetworkName
from linklens.api.service import in_turn, service_of, view_of
from linklens.detect.settings import DAY, WEEK
from linklens.monitor.errors import RefusedError
from linklens.monitor.fields import Name, Patterns, Text, Whole
from linklens.monitor.maintenance import Maintenance, Timezone, Work
from linklens.monitor.monitor import Monitor
from linklens.monitor.times import Spoken, Time, is_skipped, read_time
from linklens.naming.patterns import MAX_PATTERNS
from linklens.queries.fit import Fit, fit

router = guarded_router("Incidents")

_EXAMPLE = {"start": "2004-07-04T02:00:00Z", "end": "2h", "note": "line card swap"}
# Enough for the charts of a quarter.
_PAST_OCCURRENCES = 100

PatternQuery = Annotated[list[Name], Query(max_length=MAX_PATTERNS, default_factory=list)]
Zone = Annotated[Timezone | None, Field(description="Whose clock, if not the network's.")]


class Plan(Work):
    timezone: Zone = None
    start: Spoken = Field(description="A time, `now`, `in 3h`, or by the clock `sun 02:00`.")
    end: Spoken = Field(description="The same, or counted from the start: `2h`, `04:00`.")


class SilenceRequest(Given):
    links: Patterns = Field((), description="Links, ports, devices or shell patterns.")
    incident: Whole | None = Field(None, ge=1, le=LARGEST_ID, description="An open one.")
    end: Spoken = Field("2h", description="A length, a time, or by the clock `08:00`.")
    timezone: Zone = None
    note: Text = ""
    by: Author = None

    @model_validator(mode="after")
    def _name_something(self) -> Self:
        if not self.links and self.incident is None:
            raise ValueError("name links or an incident; the pattern * fits every link")
        return self


class MaintenancePeriod(Maintenance):
    id: int
    occurrences: list[tuple[Time, Time]] = Field(
        description=f"Each start and end. Of one that repeats, the last {_PAST_OCCURRENCES} and the next."
    )

    @classmethod
    def of(cls, key: int, period: Maintenance, now: float, **more: Any) -> Self:
        spans = [(period.start, period.end)]
        if period.repeat:
            present = period.stopped or max(int(now), period.start)
            spans = period.between(present - _PAST_OCCURRENCES * WEEK, present + 2 * WEEK + DAY)
            past = sum(end <= now for _, end in spans)
            spans = spans[max(0, past - _PAST_OCCURRENCES) : past + 1]
        return cls(id=key, occurrences=spans, **dict(period), **more)


class AddedPeriod(MaintenancePeriod):
    fit: Fit


class MaintenanceList(BaseModel):
    maintenance: list[MaintenancePeriod]


@router.get("/v1/networks/{name}/fit")
def get_fit(request: Request, name: NetworkName, links: PatternQuery, descriptions: PatternQuery) -> Fit:
    """The links that a group, a period or a silence with these patterns would hold."""
    return fit(view_of(request, name), tuple(links), tuple(descriptions))


@router.get("/v1/networks/{name}/maintenance")
def list_maintenance(
    request: Request,
    name: NetworkName,
    link: Annotated[Name | None, Query(description="Only those that cover it.")] = None,
) -> MaintenanceList:
    """The maintenance periods and silences, past and planned."""
    periods, now = view_of(request, name).profile.maintenance, service_of(request).clock()
    return MaintenanceList(
        maintenance=[
            MaintenancePeriod.of(key, each, now)
            for key, each in periods.items()
            if link is None or each.covers([link])[0]
        ]
    )


@router.post("/v1/networks/{name}/maintenance", status_code=201, openapi_extra=needs("write"))
async def add_maintenance(
    request: Request, name: NetworkName, plan: Annotated[Plan, Body(examples=[_EXAMPLE])]
) -> AddedPeriod:
    """Add a period. One in the past mutes its incidents at once, and is left out of the next retrain."""

    def add(monitor: Monitor) -> tuple[int, Maintenance]:
        period = _period(dict(plan), monitor)
        return monitor.journal.add_maintenance(period), period

    return await run_in_threadpool(_added, request, name, *await in_turn(request, name, add))


@router.post("/v1/networks/{name}/silences", status_code=201, openapi_extra=needs("write"))
async def add_silence(
    request: Request,
    name: NetworkName,
    given: Annotated[SilenceRequest, Body(examples=[{"links": ["CHINng"], "end": "2h"}])],
) -> AddedPeriod:
    """Quiet links or an incident from now on, firing pages included. It is listed and deleted as a period."""
    author = author_of(request, given.by)

    def add(monitor: Monitor) -> tuple[int, Maintenance]:
        fields = given.model_dump(exclude={"incident", "by"}) | {"start": "now", "exclude": False}
        return monitor.incidents.silence(_period(fields, monitor), given.incident, author)

    return await run_in_threadpool(_added, request, name, *await in_turn(request, name, add))


@router.delete("/v1/networks/{name}/maintenance/{period}", status_code=204, openapi_extra=needs("write"))
async def delete_maintenance(request: Request, name: NetworkName, period: Identifier) -> None:
    """Delete a period, or end a silence. One that repeats is `stopped` first, and keeps its past."""
    await in_turn(request, name, lambda monitor: monitor.journal.cancel_maintenance(period))


def _period(fields: dict[str, Any], monitor: Monitor) -> Maintenance:
    now, zone = monitor.turn.now, fields["timezone"] or monitor.journal.settings.timezone
    try:
        start = read_time(fields["start"], now, zone, after=now)
        # The hour that the clocks skip in spring must not move all later occurrences.
        if fields.get("repeat") and is_skipped(fields["start"], start, zone):
            start = read_time(fields["start"], now, zone, after=start)
        end = read_time(fields["end"], now, zone, after=start)
        return Maintenance.model_validate(fields | {"start": start, "end": end, "timezone": zone})
    except ValueError as error:
        cause = error.errors()[0]["ctx"]["error"] if isinstance(error, ValidationError) else f"end: {error}"
        raise RefusedError(str(cause)) from error


def _added(request: Request, name: str, key: int, period: Maintenance) -> AddedPeriod:
    found = fit(view_of(request, name), period.links or (() if period.silence else ("*",)))
    return AddedPeriod.of(key, period, service_of(request).clock(), fit=found)
