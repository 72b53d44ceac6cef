"""What is kept whenever the wiring changes: the news for the digest, and the map's layout."""

from collections.abc import Sequence

import numpy as np
import orjson

from linklens.atlas.map import trunks_of
from linklens.atlas.placing import Places, place
from linklens.monitor.turn import Turn
from linklens.store import tables
from linklens.store.reader import NetworkReader
from linklens.wiring.relations import Wiring


def stored_places(reader: NetworkReader) -> Places:
    row = reader.row(tables.layouts)
    return tuple(map(tuple, orjson.loads(row.places))) if row else ()


def note_rewiring(turn: Turn, time: int, names: Sequence[str], before: Wiring, after: Wiring) -> None:
    old, new = _relations(before, names), _relations(after, names)
    rows = ({"time": time, "relation": each, "is_found": each in new} for each in old ^ new)
    turn.changes.put(tables.rewirings, *rows)


def lay_out(turn: Turn, names: Sequence[str], before: Wiring, after: Wiring) -> None:
    """Most surveys change only how closely the cables' ends agree."""
    if not np.array_equal(before.far, after.far) and (trunks := frozenset(trunks_of(names, after))):
        places = place(trunks, stored_places(turn.reader))
        turn.changes.put(tables.layouts, {"places": orjson.dumps(places)})


def _relations(wiring: Wiring, names: Sequence[str]) -> set[str]:
    members = ((port, bundle) for bundle, ports in wiring.bundles(names).items() for port in ports)
    cables = {f"the cable {one} – {other}" for one, other in wiring.cables(names)}
    return cables | {f"{port} in the bundle {bundle}" for port, bundle in members}
