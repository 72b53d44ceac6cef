"""What happens around every route that touches data: access, limits on the body, errors and timing."""

import time
import traceback
from collections.abc import Callable, Coroutine
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.routing import APIRoute

from linklens.api.bodies import BoundedRequest
from linklens.api.errors import EXPECTED_ERRORS, PROBLEMS, error_response, status_and_detail
from linklens.api.service import Service
from linklens.store.tokens import Grant, Scope

Handler = Callable[[Request], Coroutine[Any, Any, Response]]
# Behind a retrain, a read rather answers from what has been scored so far.
_READ_PATIENCE_SECONDS = 5.0


def needs(scope: Scope) -> dict[str, Any]:
    """A route's `openapi_extra`. Without it, GET needs read and any other method admin."""
    return {"security": [{"token": [scope]}]}


def grant_of(request: Request) -> Grant:
    grant: Grant = request.scope["linklens.grant"]
    return grant


def author_of(request: Request, claimed: str | None) -> str | None:
    """Anyone can claim any name, so the token's stays beside it."""
    token = grant_of(request).name
    return f"{claimed} ({token})" if claimed and token not in ("", claimed) else claimed or token or None


class GuardedRoute(APIRoute):
    """FastAPI's dependencies would run only after the body is read, and a stranger's body must not be."""

    # Whether it waits until the samples that were acknowledged before it have been scored.
    follows_samples = True
    # Nobody may be watching the sender of data, so the network's state shows what was refused.
    writes_data = False

    def get_route_handler(self) -> Handler:
        handle = super().get_route_handler()
        method = min(self.methods or ())
        self.openapi_extra = needs("read" if method == "GET" else "admin") | (self.openapi_extra or {})
        scope: Scope = self.openapi_extra["security"][0]["token"][0]

        async def guarded(bare: Request) -> Response:
            started, connection = time.perf_counter(), bare.scope
            service: Service = connection["app"].service
            network = connection["path_params"].get("name")
            request = BoundedRequest(connection, bare.receive, service.bodies)
            try:
                connection["linklens.grant"] = await service.gate.admit(request.headers, scope, network)
                if self.follows_samples:
                    await service.inbox.settle(network, _READ_PATIENCE_SECONDS if method == "GET" else None)
                response = await handle(request)
            except EXPECTED_ERRORS as error:
                response = error_response(error)
                # Its frames hold both the error and the decoded body, which only a collection would free.
                traceback.clear_frames(error.__traceback__)
                service.instruments.failures.labels(response.status_code).inc()
                if self.writes_data and scope == "write" and response.status_code not in (404, 500, 503):
                    service.instruments.note_refusal(network, int(service.clock()), *status_and_detail(error))
            finally:
                if request.taken:
                    service.bodies.give_back(request.taken)
            service.instruments.request_seconds.labels(method, self.path).observe(
                time.perf_counter() - started
            )
            return response

        return guarded


class DataRoute(GuardedRoute):
    writes_data = True


def guarded_router(tag: str, route_class: type[GuardedRoute] = GuardedRoute) -> APIRouter:
    return APIRouter(route_class=route_class, tags=[tag], responses=PROBLEMS)
