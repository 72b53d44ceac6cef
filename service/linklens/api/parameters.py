"""Parameters that several routes share, and paging."""

from collections.abc import Mapping
from typing import Annotated, Literal
from urllib.parse import urlencode

from fastapi import Depends, Path, Query, Request
from fastapi.openapi.models import Example
from pydantic import AfterValidator, BaseModel, Field

from linklens.monitor.fields import Name, Text
from linklens.monitor.settings import NETWORK_NAME, network_name
from linklens.monitor.times import When
from linklens.queries.networks import Span

MOST_PER_PAGE = 1000
# Larger numbers would overflow the database's integers.
LARGEST_ID = 2**62


def example(value: object) -> dict[str, Example]:
    """The API page fills a parameter in from this form, and not from the `examples` of its schema."""
    return {"example": {"value": value}}


NetworkName = Annotated[
    str,
    AfterValidator(network_name),
    Path(openapi_examples=example("example"), json_schema_extra={"pattern": f"^{NETWORK_NAME.pattern}$"}),
]
Identifier = Annotated[int, Path(ge=1, le=LARGEST_ID, openapi_examples=example(1))]
Limit = Annotated[int, Query(ge=1, le=MOST_PER_PAGE)]
Offset = Annotated[int, Query(ge=0, le=2**31)]
Search = Annotated[Text, Query(description="Text to look for, in any case. A `*` stands for anything.")]
Order = Annotated[Literal["asc", "desc"], Query(description="Oldest first, or newest first.")]
Start = Annotated[When | None, Query(description="From this time on. `12h` is that long ago.")]
End = Annotated[When | None, Query(description="Up to but not including this time.")]
Author = Annotated[Name | None, Field(description="Who you are, if the token does not say.")]


class Given(BaseModel, extra="forbid"):
    """Part of a request's body, in which a misspelt field must not pass for one that is left out."""


class Page(BaseModel):
    next: str | None = Field(description="The path and query of the next page, or null on the last.")


async def _time_span(start: Start = None, end: End = None, limit: Limit = 100, order: Order = "asc") -> Span:
    return Span(start=start, end=end, limit=limit, newest_first=order == "desc")


TimeSpan = Annotated[Span, Depends(_time_span)]


def next_page(request: Request, following: Span | None) -> str | None:
    if following is None:
        return None
    return with_query(request, following.model_dump(include={"start", "end", "first_id"}, exclude_none=True))


def with_query(request: Request, changed: Mapping[str, object]) -> str:
    kept = [pair for pair in request.query_params.multi_items() if pair[0] not in changed]
    return f"{request.url.path}?{urlencode([*kept, *changed.items()])}"
