"""The windows that a client posts."""

from collections import Counter
from itertools import groupby
from typing import Annotated, Any

import numpy as np
from fastapi.openapi.models import Example
from pydantic import AfterValidator, Discriminator, Field, Tag, ValidateAs

from linklens.api.errors import BATCH, ONE_WINDOW
from linklens.api.parameters import Given
from linklens.arrays import SIGNALS, Floats, Signal
from linklens.ingest.limits import MAX_LINKS, MAX_VALUE
from linklens.monitor.errors import RefusedError
from linklens.monitor.fields import Name
from linklens.monitor.intake.arrangement import Block, require_one_each
from linklens.monitor.limits import MAX_WINDOWS_PER_BATCH
from linklens.monitor.settings import BY_FORM, BY_NAME, IN_ORDER
from linklens.monitor.times import Time


def _distinct(names: list[str]) -> list[str]:
    if len(set(names)) < len(names):
        raise ValueError(f"must not repeat a name, but {Counter(names).most_common(1)[0][0]!r} comes twice")
    return names


Value = Annotated[float, Field(strict=True, allow_inf_nan=False, ge=0, le=MAX_VALUE)] | None
# Failing fast keeps a body full of bad values from costing more than a good one.
_PER_LINK = Field(min_length=1, max_length=MAX_LINKS, fail_fast=True)
LinkNames = Annotated[list[Name], Field(max_length=MAX_LINKS, fail_fast=True), AfterValidator(_distinct)]


Values = Annotated[
    Annotated[list[Value], _PER_LINK, Tag(IN_ORDER)] | Annotated[dict[Name, Value], _PER_LINK, Tag(BY_NAME)],
    BY_FORM,
]
# The names of a window's values, or else their number.
Names = tuple[str, ...] | int


def _packed(values: list[float | None] | dict[str, float | None]) -> tuple[Names, Floats]:
    """Done for each window at once, so that a batch never holds all its values as Python objects."""
    if isinstance(values, dict):
        return tuple(values), np.fromiter(values.values(), np.float64, len(values))
    return len(values), np.fromiter(values, np.float64, len(values))


Packed = Annotated[tuple[Names, Floats], ValidateAs(Values, _packed)]


class Window(Given):
    time: Time = Field(description="The window's start, rounded down to the grid of `window_seconds`.")
    values: Packed = Field(description="By link name, or in the order of `links`. Null is a missing value.")
    packets: Packed | None = Field(None, description="A second, in the form of `values`, like the next two.")
    errors: Packed | None = None
    discards: Packed | None = None

    def signal(self, name: Signal, field: str) -> Floats:
        """In the order of `values`."""
        links, (given, counts) = (
            self.values[0],
            getattr(self, name) or (self.values[0], self.values[1] * np.nan),
        )
        if given == links:
            return counts
        field = field.removesuffix("values") + name
        if isinstance(given, int) or isinstance(links, int):
            raise RefusedError(f"{field}: must have the form of values: an object, or an array as long")
        by_name = dict(zip(given, counts.tolist(), strict=True))
        if strangers := by_name.keys() - links:
            raise RefusedError(f"{field}: {min(strangers)!r} is not in values; give it null there")
        return np.array([by_name.get(link, np.nan) for link in links])


class NamedWindow(Window):
    links: LinkNames | None = Field(None, description="The names for an array. Default: the network's links.")

    def blocks(self) -> list[Block]:
        return [_block([self], self.values[0], self.links, "values")]


class Batch(Given):
    links: LinkNames | None = Field(None, description="The names for arrays. Default: the network's links.")
    windows: list[Window] = Field(min_length=1, max_length=MAX_WINDOWS_PER_BATCH, fail_fast=True)

    def blocks(self) -> list[Block]:
        blocks, first = [], 0
        for names, group in groupby(self.windows, lambda window: window.values[0]):
            windows = list(group)
            blocks.append(_block(windows, names, self.links, f"windows[{first}].values"))
            first += len(windows)
        return blocks


def _block(windows: list[Window], names: Names, links: list[str] | None, field: str) -> Block:
    if isinstance(names, int) and links is not None:
        require_one_each(field, names, links, "the request's")
    values = np.array([window.values[1] for window in windows])
    given = [name for name in SIGNALS if any(getattr(window, name) for window in windows)]
    signals = {name: np.array([window.signal(name, field) for window in windows]) for name in given}
    times = [window.time for window in windows]
    return Block(links if isinstance(names, int) else names, times, values, field, signals)


def _kind(given: Any) -> str:
    return BATCH if isinstance(given, dict) and "windows" in given else ONE_WINDOW


Submission = Annotated[
    Annotated[NamedWindow, Tag(ONE_WINDOW)] | Annotated[Batch, Tag(BATCH)], Discriminator(_kind)
]


BATCH_EXAMPLE: Example = {
    "summary": "A batch",
    "value": {
        "links": ["CHINng:NYCMng", "CHINng:IPLSng"],
        "windows": [
            {"time": 1088850600, "values": [1.8e8, 4.3e8]},
            {"time": 1088851200, "values": [1.9e8, None]},
        ],
    },
}
WINDOW_EXAMPLE: Example = {
    "summary": "One window",
    "value": {"time": "2004-07-03T10:20:00Z", "values": {"CHINng:NYCMng": 1.8e8, "CHINng:IPLSng": None}},
}
