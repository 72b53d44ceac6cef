"""Raw samples from Prometheus and Telegraf."""

from typing import Annotated, Any

from fastapi import Query, Request, Response

from linklens.api.guarded_route import DataRoute, guarded_router, needs
from linklens.api.parameters import NetworkName
from linklens.api.service import service_of
from linklens.ingest.protocols.batch import Batch, Protocol
from linklens.ingest.samples import Drop
from linklens.monitor.errors import MalformedError


class _FeedRoute(DataRoute):
    follows_samples = False


router = guarded_router("Samples", _FeedRoute)

_LINE_EXAMPLE = "interface,source=r1,ifName=xe-0/0/0 ifHCInOctets=123i 1575509815000000000"

Precision = Annotated[str | None, Query(description="The unit of the times: ns (default), us, ms or s.")]


def _takes(media_type: str, **content: Any) -> dict[str, Any]:
    return needs("write") | {"requestBody": {"content": {media_type: content}}}


@router.post(
    "/v1/networks/{name}/remote-write",
    status_code=204,
    openapi_extra=_takes("application/x-protobuf", schema={"type": "string", "format": "binary"}),
)
async def post_remote_write(request: Request, name: NetworkName) -> Response:
    """Prometheus remote write, 1.0 or 2.0. The first call creates the network."""
    return await _deliver(request, name, "remote-write", request.headers.get("content-type"))


# Telegraf's InfluxDB outputs append these paths to the configured URL.
@router.post("/v1/networks/{name}/influx/write", include_in_schema=False, openapi_extra=needs("write"))
@router.post("/v1/networks/{name}/influx/api/v2/write", include_in_schema=False, openapi_extra=needs("write"))
@router.post(
    "/v1/networks/{name}/influx",
    status_code=204,
    openapi_extra=_takes("text/plain", schema={"type": "string"}, example=_LINE_EXAMPLE),
)
async def post_line_protocol(request: Request, name: NetworkName, precision: Precision = None) -> Response:
    """InfluxDB line protocol. Bad lines are counted and logged, and the others are accepted."""
    return await _deliver(request, name, "influx", precision)


@router.post(
    "/v1/networks/{name}/influx/api/v3/write_lp", include_in_schema=False, openapi_extra=needs("write")
)
async def post_version_3(request: Request, name: NetworkName, precision: Precision = None) -> Response:
    return await _deliver(request, name, "influx", precision or "auto")


async def _deliver(request: Request, name: str, protocol: Protocol, dialect: str | None) -> Response:
    batch = Batch(protocol, dialect, request.headers.get("content-encoding"), await request.body())
    samples = await service_of(request).inbox.deliver(name, batch)
    if Drop.PRECISION in samples.dropped and not (len(samples) or samples.reports):
        raise MalformedError(
            f"precision: got {samples.examples[Drop.PRECISION]}. {Drop.PRECISION.explanation}"
        )
    return Response(status_code=204, headers=samples.reply_headers)
