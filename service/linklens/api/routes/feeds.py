"""Raw samples from Prometheus and Telegraf."""

from typing import Annotated, Any

from fastapi import Query, Request, Response

from linklens.api.guarded_route import guarded_router, needs
from linklens.api.parameters import NetworkName
from linklens.api.service import service_of
from linklens.ingest.protocols import line_protocol, remote_write
from linklens.monitor.intake import feed
from linklens.monitor.runtime.housekeeping import close_due_windows

router = guarded_router("Samples")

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
    body, header = await request.body(), request.headers.get
    return await _take(
        request,
        name,
        lambda selection: remote_write.parse(
            body, header("content-type"), header("content-encoding"), selection
        ),
    )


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
    body, encoding, now = (
        await request.body(),
        request.headers.get("content-encoding"),
        service_of(request).clock(),
    )
    return await _take(
        request, name, lambda selection: line_protocol.parse(body, encoding, precision, selection, now)
    )


async def _take(request: Request, name: str, parse: feed.Parser) -> Response:
    service = service_of(request)
    samples, is_due = await service.registry.feed(name, lambda monitor: feed.add_samples(monitor, parse))
    if is_due:
        await close_due_windows(service.registry, name)
    return Response(status_code=204, headers=samples.reply_headers)
