"""Periods in which incidents page nobody: planned work, once or by the clock, and silences."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Annotated, Literal, Self
from zoneinfo import ZoneInfo

import numpy as np
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from linklens.arrays import Flags, Integers
from linklens.detect.settings import DAY, FOREVER, WEEK, is_timezone
from linklens.monitor.fields import Patterns, Text
from linklens.monitor.times import Time
from linklens.naming.patterns import link_matcher

_STEPS = {"daily": DAY, "weekly": WEEK}


def _known_zone(name: str) -> str:
    if not is_timezone(name):
        raise ValueError("must be an IANA name, such as Europe/Oslo")
    return name


Timezone = Annotated[str, AfterValidator(_known_zone)]


class Work(BaseModel):
    """All that is said of a period but its times."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    mute: bool = Field(default=True, strict=True, description="Incidents in the period page nobody.")
    exclude: bool = Field(
        default=True, strict=True, description="The detector does not learn from the period."
    )
    links: Patterns = Field(default=(), description="Shell patterns. Without them, the whole network.")
    note: Text = ""
    repeat: Literal["daily", "weekly"] | None = Field(default=None, description="By the local clock.")


class Silence(BaseModel):
    model_config = ConfigDict(frozen=True)

    by: str | None
    incidents: tuple[int, ...] = Field(description="The open ones that it quiets, though they have paged.")


class Maintenance(Work):
    """From `start` up to but not including `end`. If it repeats, those are its first time."""

    start: Time
    end: Time
    timezone: Timezone = Field(default="UTC", description="Whose clock it repeats by.")
    stopped: Time | None = Field(default=None, description="When it ceased to repeat.")
    silence: Silence | None = Field(default=None, description="Without `links`, it is for incidents alone.")

    @model_validator(mode="after")
    def _run_forward(self) -> Self:
        if self.end <= self.start:
            raise ValueError("end must be after start; a length needs its unit, as in 2h")
        if self.repeat and self.end - self.start >= _STEPS[self.repeat]:
            raise ValueError(f"end must come before the {self.repeat} period starts again")
        return self

    def between(self, start: int, end: int) -> list[tuple[int, int]]:
        """The start and end of each that touches this time."""
        spans = [(self.start, self.end)]
        if self.repeat:
            step, zone = _STEPS[self.repeat], ZoneInfo(self.timezone)
            begins, ends = (datetime.fromtimestamp(each, zone) for each in spans[0])
            # One more on each side, as the clocks may have changed since the first.
            turns = range(max(1, (start - self.end) // step), (end - self.start) // step + 2)
            shifts = (timedelta(seconds=turn * step) for turn in turns)
            spans += [(int((begins + by).timestamp()), int((ends + by).timestamp())) for by in shifts]
        spans = [(first, min(last, self.stopped or last)) for first, last in spans]
        return [span for span in spans if span[0] < min(end, span[1]) and span[1] > start]

    def touches(self, times: Integers, window_seconds: int) -> Flags:
        """Which of the windows that start at these times."""
        if not len(times) or not (
            spans := self.between(times.min().item(), times.max().item() + window_seconds)
        ):
            return np.zeros(len(times), np.bool_)
        starts, ends = np.array(spans).T
        return np.asarray(starts.searchsorted(times + window_seconds) > ends.searchsorted(times, "right"))

    def holds(self, first: int, last: int, window_seconds: int) -> bool:
        earlier, later = sorted((first, last))
        return any(
            start < earlier + window_seconds for start, _ in self.between(later, later + window_seconds)
        )

    def is_over(self, time: int) -> bool:
        return ((self.stopped or FOREVER) if self.repeat else self.end) <= time

    def silences(self, incident: int, last_alarm: int) -> bool:
        return self.silence is not None and last_alarm < self.end and incident in self.silence.incidents

    def covers(self, links: Sequence[str]) -> Flags:
        if not self.links:
            return np.full(len(links), self.silence is None)
        return np.array(list(map(link_matcher(self.links), links)), np.bool_)
