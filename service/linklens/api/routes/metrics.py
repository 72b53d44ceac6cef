"""The route that Prometheus scrapes."""

from fastapi import APIRouter, Request, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, CollectorRegistry, Gauge, generate_latest

from linklens.api.errors import PROBLEMS
from linklens.api.guarded_route import GuardedRoute, Handler, grant_of
from linklens.api.metrics import Scrape
from linklens.api.service import service_of


class _ScrapeRoute(GuardedRoute):
    """To Prometheus, a 503 would look like a service that is down, although the database is."""

    def get_route_handler(self) -> Handler:
        guarded = super().get_route_handler()

        async def scrape(request: Request) -> Response:
            response = await guarded(request)
            # Tokens cannot be checked without the database, so this says no more than /readyz does.
            return _reply(b"", database_up=False) if response.status_code == 503 else response

        return scrape


router = APIRouter(route_class=_ScrapeRoute, tags=["Health"], responses={"4XX": PROBLEMS["4XX"]})


@router.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
def get_metrics(request: Request) -> Response:
    """The state of every network that the token may read, for Prometheus.

    While the database cannot be read, the reply is only `linklens_database_up 0`.
    """
    service, network = service_of(request), grant_of(request).network
    database = service.database
    text = Scrape(database, service.instruments.refusals, service.clock(), network).text()
    if network is None:
        text += generate_latest(service.instruments.registry)
    # A full or locked database can still be read. Until a write has failed, a scrape spares it the probe.
    return _reply(text, database_up=not database.write_failed_at or database.takes_writes())


def _reply(text: bytes, database_up: bool) -> Response:
    registry = CollectorRegistry()
    gauge = Gauge("linklens_database_up", "0 while the database is full, locked or gone.", registry=registry)
    gauge.set(database_up)
    return Response(text + generate_latest(registry), media_type=CONTENT_TYPE_PLAIN_0_0_4)
