"""Parameters that several routes share, and paging."""

from typing import Annotated, Literal
from urllib.parse import urlencode

from fastapi import Depends, Path, Query, Request
from pydantic import AfterValidator, BaseModel, Field

from linklens.monitor.settings import NETWORK_NAME, network_name
from linklens.monitor.times import Time
from linklens.queries.networks import Span

MOST_PER_PAGE = 1000
# Larger numbers would overflow the database's integers.
LARGEST_ID = 2**62

NetworkName = Annotated[
    str,
    AfterValidator(network_name),
    Path(examples=["example"], json_schema_extra={"pattern": f"^{NETWORK_NAME.pattern}$"}),
]
Identifier = Annotated[int, Path(ge=1, le=LARGEST_ID)]
Limit = Annotated[int, Query(ge=1, le=MOST_PER_PAGE)]
Order = Annotated[Literal["asc", "desc"], Query(description="Oldest first, or newest first.")]
Start = Annotated[Time | None, Query(description="From this time on.")]
End = Annotated[Time | None, Query(description="Up to but not including this time.")]


class Page(BaseModel):
    next: str | None = Field(description="The path and query of the next page, or null on the last.")


async def _time_span(start: Start = None, end: End = None, limit: Limit = 100, order: Order = "asc") -> Span:
    return Span(start=start, end=end, limit=limit, newest_first=order == "desc")


TimeSpan = Annotated[Span, Depends(_time_span)]


def next_page(request: Request, following: Span | None) -> str | None:
    if following is None:
        return None
    return with_query(request, following.model_dump(include={"start", "end", "first_id"}, exclude_none=True))


def with_query(request: Request, changed: dict[str, object]) -> str:
    return f"{request.url.path}?{urlencode({**request.query_params, **changed})}"
