"""Turns what went wrong into a status and one sentence that names the field and the rule."""

from collections.abc import Mapping, Sequence
from typing import Any

from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException

from linklens.ingest import limits
from linklens.monitor.errors import ConflictError, FailedError, MalformedError, NotFoundError, RefusedError
from linklens.monitor.settings import BY_NAME, IN_ORDER
from linklens.store.database import StoreUnavailableError

_STATUSES: dict[type[Exception], int] = {
    NotFoundError: 404,
    ConflictError: 409,
    MalformedError: 400,
    limits.TooLargeError: 413,
    limits.UnsupportedTypeError: 415,
    RefusedError: 422,
    FailedError: 500,
    StoreUnavailableError: 503,
}
EXPECTED_ERRORS: tuple[type[Exception], ...] = (HTTPException, RequestValidationError, *_STATUSES)
# In the location of an error, pydantic also names the branch of a union that it took.
ONE_WINDOW, BATCH = "<window>", "<batch>"
_BRANCH_TAGS = (ONE_WINDOW, BATCH, BY_NAME, IN_ORDER)
_LONGEST_ECHO = 60


class Problem(BaseModel):
    detail: str
    message: str = Field(description="The same, under the name by which Telegraf logs it.")


PROBLEMS: dict[int | str, dict[str, Any]] = {
    "4XX": {
        "model": Problem,
        "description": "Refused, and nothing changed. `detail` names the field and the rule.",
    },
    503: {
        "model": Problem,
        "description": "The database is unavailable, or the service is busy. Send the same request again.",
    },
}


def outage() -> StoreUnavailableError:
    """For those who have shown no token. The true cause can name hosts and users."""
    return StoreUnavailableError("the database is full, locked or gone; the service's log has the cause")


def status_and_detail(error: Exception) -> tuple[int, str]:
    if isinstance(error, HTTPException):
        status, detail = error.status_code, error.detail
    elif isinstance(error, RequestValidationError):
        first = error.errors()[0]
        status, detail = 413 if first["type"] == "too_long" else 422, explain(first)
        if first["type"] == "value_error" and first["loc"] == ("body",):
            # A rule that spans fields names them itself.
            detail = str(first["ctx"]["error"])
    else:
        status, detail = next(code for kind, code in _STATUSES.items() if isinstance(error, kind)), str(error)
    return status, detail


def error_response(error: Exception) -> JSONResponse:
    status, detail = status_and_detail(error)
    headers = error.headers if isinstance(error, HTTPException) else None
    body = {"detail": detail, "message": detail}
    return JSONResponse(body, status, {"Retry-After": "1"} if status == 503 else headers)


def explain(error: Mapping[str, Any]) -> str:
    given = error.get("input")
    if isinstance(given, bytes):
        return "Content-Type: must be application/json"
    rule = (
        error["msg"]
        .removeprefix("Value error, ")
        .replace("Input should", "must")
        .replace(" should ", " must ")
    )
    if error["type"] == "less_than_equal" and error["ctx"]["le"] == limits.MAX_VALUE:
        rule = f"must be at most {limits.MAX_VALUE:g}"
    elif error["type"] == "string_pattern_mismatch":
        rule = "must hold no control characters"
    elif error["type"] == "extra_forbidden":
        rule = "is not a known field"
    elif error["type"] == "missing":
        rule = "is required"
    echo = "" if isinstance(given, dict | list | None) else f", got {_shortened(repr(given))}"
    return f"{_field(error['loc'])}: {rule[0].lower()}{rule[1:]}{echo}"


def _field(location: Sequence[str | int]) -> str:
    steps = (step for step in location[1:] if step not in (*_BRANCH_TAGS, "[key]"))
    path = "".join(f"[{step}]" if isinstance(step, int) else f".{_shortened(step)}" for step in steps)
    return path.removeprefix(".") or str(location[0])


def _shortened(text: str) -> str:
    return text if len(text) <= _LONGEST_ECHO else f"{text[:_LONGEST_ECHO]}…"
