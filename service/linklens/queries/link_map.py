"""A network's map as it is now, or an incident's part of it as it was at its peak."""

from linklens.arrays import Floats
from linklens.atlas.map import Loads, Map, Mark, devices_of, draw_map
from linklens.monitor.errors import NotFoundError
from linklens.monitor.log.rewiring import stored_places
from linklens.naming.links import links_of, parse_link
from linklens.queries.networks import NetworkView
from linklens.store import tables
from linklens.wiring.relations import Wiring


def network_map(
    view: NetworkView, wiring: Wiring, capacity: Floats, around: str | None, incident_id: int | None
) -> Map:
    if incident_id is None:
        incidents, window = view.open_incidents(), view.row
    else:
        incidents = [view.incident(incident_id)]
        at_peak = view.reader.row(tables.windows, tables.windows.c.time == incidents[0].peak_time)
        # An incident that only polls have shown has no window yet.
        window = at_peak or view.row
    marks = [
        Mark(incident=x.id, summary=x.summary, is_page=x.is_paging, place=[_as_now(view, p) for p in x.place])
        for x in incidents
    ]
    loads = Loads(view.observed([window])[0], capacity, view.profile.settings.unit)
    whole = draw_map(view.links.names, wiring, loads, marks, stored_places(view.reader))
    if incident_id is not None:
        return whole.around(devices_of(whole.marks[0]))
    if around is not None and all(each.name != around for each in whole.devices):
        raise NotFoundError(f"around: no device named {around!r} is on the map")
    return whole if around is None else whole.around({around})


def _as_now(view: NetworkView, port: str) -> str:
    """Its links may have been renamed since."""
    columns = (view.links.columns[link] for link in links_of(port) if link in view.links.columns)
    return next((parse_link(view.links.names[column]).port for column in columns), port)
