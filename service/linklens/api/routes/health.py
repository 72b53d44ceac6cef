"""Probes and metrics."""

from fastapi import APIRouter, Request, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from pydantic import BaseModel

from linklens.api.errors import PROBLEMS, error_response
from linklens.api.guarded_route import grant_of, guarded_router
from linklens.api.metrics import NetworkCollector
from linklens.api.service import service_of
from linklens.store.database import StoreUnavailableError

router = guarded_router("Health")
public_router = APIRouter(tags=["Health"])


class Health(BaseModel):
    status: str = "ok"


@public_router.get("/healthz")
async def get_liveness() -> Health:
    """Whether the process answers. It needs no token."""
    return Health()


@public_router.get("/readyz", response_model=Health, responses={503: PROBLEMS[503]})
def get_readiness(request: Request) -> Health | Response:
    """Whether the database takes writes. It needs no token."""
    try:
        service_of(request).database.probe()
    except StoreUnavailableError:
        # The cause can name hosts and users, and anyone may ask.
        return error_response(StoreUnavailableError("the database is full, locked or gone"))
    return Health()


@router.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
def get_metrics(request: Request) -> Response:
    """The state of every network that the token may read, for Prometheus."""
    service, network = service_of(request), grant_of(request).network
    text = generate_latest(
        NetworkCollector(service.database, service.instruments.refusals, service.clock(), network)
    )
    if network is None:
        text += generate_latest(service.instruments.registry)
    return Response(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)
