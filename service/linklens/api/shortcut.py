"""Takes the requests that post windows straight to their endpoint."""

from collections.abc import Awaitable, Callable
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.types import Receive, Scope, Send

from linklens.api.bodies import is_moderate
from linklens.api.guarded_route import GuardedRoute
from linklens.api.submissions import read_valid_batch

_JSON = (b"content-type", b"application/json")


class Shortcut:
    """FastAPI's middleware, routing and dependencies cost more than scoring a window.

    This keeps the route's own guard and schemas. The endpoint takes the request, the network's name and
    the body, and returns a response. Anything but a plain JSON POST still goes the long way.
    """

    def __init__(self, router: APIRouter, endpoint: Callable[..., Awaitable[Response]]) -> None:
        (route,) = (
            each for each in router.routes if isinstance(each, GuardedRoute) and each.endpoint is endpoint
        )
        (self._name,), (self._body,) = route.dependant.path_params, route.dependant.body_params
        self._endpoint = endpoint
        self._path = route.path_regex
        self._handle = route.guard(self._call_endpoint)

    async def serves(self, scope: Scope, receive: Receive, send: Send) -> bool:
        found = scope.get("method") == "POST" and self._path.match(scope["path"])
        if not found or _JSON not in scope["headers"]:
            return False
        scope["path_params"] = found.groupdict()
        response = await self._handle(scope, receive)
        await response(scope, receive, send)
        return True

    async def _call_endpoint(self, request: Request) -> Response:
        name = _valid(self._name, request.scope["path_params"]["name"], "path", "name")
        content = await request.body()
        batch = read_valid_batch(content) if is_moderate(content) else None
        return await self._endpoint(request, name, batch or _valid(self._body, await request.json(), "body"))


def _valid(field: Any, given: object, *location: str) -> object:
    value, faults = field.validate(given, loc=location)
    if faults:
        raise RequestValidationError(faults)
    return value
