"""Who has been told of an incident."""

import orjson
from fastapi import Request
from pydantic import BaseModel, Field

from linklens.api.guarded_route import guarded_router
from linklens.api.parameters import Identifier, NetworkName
from linklens.api.service import service_of, view_of
from linklens.monitor.incidents.events import EventKind
from linklens.monitor.times import Time
from linklens.store import outbox

router = guarded_router("Incidents")


class Delivery(BaseModel):
    id: str = Field(description="The event's id, as the receiver gets it.")
    event: EventKind
    receiver: str
    created_at: Time
    delivered_at: Time | None = Field(description="Null until the receiver has taken it.")
    attempts: int
    error: str | None = Field(description="Why an attempt last failed, even if a later one succeeded.")


class DeliveryList(BaseModel):
    deliveries: list[Delivery]


@router.get("/v1/networks/{name}/incidents/{incident}/deliveries")
def list_deliveries(request: Request, name: NetworkName, incident: Identifier) -> DeliveryList:
    """The incident's events for each receiver, oldest first."""
    with service_of(request).database.read() as connection:
        view = view_of(request, name)
        view.incident_row(incident)
        rows = outbox.history(connection, view.row.id, str(incident))
    return DeliveryList(
        deliveries=[Delivery(id=orjson.loads(row.body)["id"], **row._asdict()) for row in rows]
    )
