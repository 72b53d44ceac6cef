"""Reads a network's history from a service into a scratch file, so that memory does not bound its length."""

from dataclasses import dataclass
from typing import IO, Any

import numpy as np

from linklens.api.series import LINK_GAUGES, verdict_gauges
from linklens.arrays import Floats, Integers
from linklens.cli.client import Client
from linklens.monitor.incidents.records import IncidentReport
from linklens.monitor.times import unix_seconds

_LINK_FIELDS = dict(zip(LINK_GAUGES, ("values", "expected", "deviations"), strict=True))


@dataclass(frozen=True)
class History:
    network: str
    window_seconds: int
    alpha: float
    times: Integers
    links: list[str]
    # By series name, with NaN for what is unknown. Shapes [windows] and [windows, links].
    gauges: dict[str, Floats]
    link_gauges: dict[str, Floats]
    incidents: list[IncidentReport]


def read_history(client: Client, start: str | None, end: str | None, spool: IO[bytes]) -> History:
    """The arrays of the result are views of `spool`."""
    network = client.call("GET")
    links: list[str] = []
    times: list[int] = []
    for page in client.pages("/windows", start=start, end=end):
        if not (windows := page["windows"]):
            break
        if not times:
            # A link that is added during the export is left out.
            links, names = page["links"], list(verdict_gauges(windows[0]["verdict"]))
        times += [unix_seconds(window["time"]) for window in windows]
        spool.write(np.array([_row(window, len(links)) for window in windows], np.float64).tobytes())
    if not times:
        raise ValueError(f"{network['name']!r} has no windows{' in that period' if start or end else ''}")
    spool.flush()
    matrix = np.memmap(spool, np.float64, "r").reshape(len(times), -1)
    incidents = client.items("/incidents", "incidents", start=times[0], end=times[-1] + 1)
    return History(
        network=network["name"],
        window_seconds=network["window_seconds"],
        alpha=network["alpha"],
        times=np.array(times, np.int64),
        links=links,
        gauges=dict(zip(names, matrix[:, : len(names)].T, strict=True)),
        link_gauges=dict(
            zip(_LINK_FIELDS, np.hsplit(matrix[:, len(names) :], len(_LINK_FIELDS)), strict=True)
        ),
        incidents=[IncidentReport.model_validate(incident) for incident in incidents],
    )


def _row(window: dict[str, Any], width: int) -> list[float | None]:
    row = list(verdict_gauges(window["verdict"]).values())
    for field in _LINK_FIELDS.values():
        row += window[field][:width]
    return row
