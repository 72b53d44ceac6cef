"""Probes."""

from fastapi import APIRouter, HTTPException, Request, Response
from pydantic import BaseModel

from linklens.api.errors import PROBLEMS, error_response, outage
from linklens.api.service import service_of

router = APIRouter(tags=["Health"])


class Health(BaseModel):
    status: str = "ok"


@router.get("/healthz")
async def get_liveness() -> Health:
    """Whether the process answers. It needs no token."""
    return Health()


@router.get("/readyz", response_model=Health, responses={503: PROBLEMS[503]})
def get_readiness(request: Request) -> Health | Response:
    """Whether the code is compiled and the database takes writes. It needs no token."""
    service = service_of(request)
    if not service.compiled.is_set():
        return error_response(HTTPException(503, "the service is still compiling its code"))
    return Health() if service.database.takes_writes() else error_response(outage())
