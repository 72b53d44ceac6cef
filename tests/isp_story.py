"""Nine days of the demo's ISP. A cable loses packets, an optic is dirty, a port is flooded, and a
router stays dark."""

import orjson

from linklens.evaluate.datasets.isp import Event, isp_traffic
from linklens.ingest.table import Table
from tests.service import NET, START, batch, create, ok

LOSS = Event("loss", "north:xe-0/0/1", 180, 4)
OPTIC = Event("optic", "south:Te0/0/0", 195, 3)
FLOOD = Event("packets", "north:ge-0/2/2", 205, 1)
DARK = Event("router", "village", 215, 9)
# The end of the last window.
NOW = START + 9 * 86400
_WINDOWS = 9 * 144


def story():
    whole, _ = isp_traffic(2, end=NOW + 5 * 86400, events=[LOSS, OPTIC, FLOOD, DARK])
    times, values, signals = whole.run.take(slice(_WINDOWS))
    return Table(whole.links, times, values, whole.window_seconds, whole.facts, whole.unit, signals)


def tell(client, windows=None):
    """Sends it to the network `net`, and returns the table."""
    table = story()
    create(client, window_seconds=table.window_seconds, unit=table.unit)
    facts = [
        {"name": x, "description": y.description, "capacity": y.capacity} for x, y in table.facts.items()
    ]
    ok(client.patch(f"{NET}/links", json={"links": facts}))
    body = batch(table, slice(windows))
    for row, window in enumerate(body["windows"]):
        window |= {name: each[row].tolist() for name, each in table.signals.items()}
    headers = {"Content-Type": "application/json"}
    ok(client.post(f"{NET}/windows", content=orjson.dumps(body), headers=headers))
    return table
