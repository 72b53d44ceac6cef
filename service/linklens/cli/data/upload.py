"""Sends a table of windows to a service, for `replay`, `import` and `demo`."""

import logging
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
from pydantic import TypeAdapter
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from linklens.cli.client import Client, ServiceError
from linklens.cli.data.sources import DEFAULT_WINDOW_SECONDS, Source
from linklens.diagnose.routing import Routing
from linklens.ingest.protocols.selection import Selection
from linklens.ingest.table import Table
from linklens.naming.units import conversion, per_bit

logger = logging.getLogger(__name__)

# About 4 MB of JSON at most, well inside the service's limits.
_VALUES_PER_BATCH = 200_000
_WINDOWS_PER_BATCH = 1008
_FACTS_PER_BATCH = 5000


@dataclass
class ReplaySummary:
    statuses: Counter[str] = field(default_factory=Counter)
    alarms: Counter[str] = field(default_factory=Counter)
    versions: set[int] = field(default_factory=set)
    late: int = 0

    def add(self, verdicts: list[dict[str, Any]]) -> None:
        self.statuses.update(verdict["status"] for verdict in verdicts)
        self.alarms.update(verdict["status"] for verdict in verdicts if verdict["alarm"])
        self.versions.update(verdict["model_version"] for verdict in verdicts if verdict["model_version"])
        self.late += sum(verdict["late"] for verdict in verdicts)

    def __str__(self) -> str:
        warming, provisional, scored = (self.statuses[each] for each in ("warming", "provisional", "scored"))
        alarms = self.alarms["scored"]
        lines = [
            f"Windows: {self.statuses.total():,} "
            f"({warming:,} warming, {provisional:,} provisional, {scored:,} scored)",
            f"Models: {len(self.versions)}",
            f"Alarms: {alarms:,} ({alarms / max(1, scored):.1%} of scored windows), "
            f"and {self.alarms['provisional']:,} provisional",
        ]
        if self.late:
            lines.append(f"{self.late:,} windows came after newer ones. `linklens import` suits history.")
        return "\n".join(lines)


def load_for(client: Client, source: Source, longest_window: int | None = None) -> Table:
    """Read the source with the network's link names, and in its window length and unit."""
    network = client.network_if_any()
    if network is None:
        return source.load(longest_window=longest_window)
    selection = TypeAdapter(Selection).validate_python(network["selection"])
    loads = {
        link["name"]: max(link["last_reading"]["value"], link["expected"] or 0) / per_bit(network["unit"])
        for link in client.items("/links", "links")
        if link["last_reading"]
    }
    table = source.load(network["window_seconds"], selection, longest_window, loads)
    return table.in_unit(network["unit"]) if conversion(table.unit, network["unit"]) else table


def prepare(
    client: Client, table: Table, routing: Routing | None, unit: str | None, timezone: str | None = None
) -> None:
    """Set what the table needs. Where nothing differs, a token that may only write is enough.

    `unit` was asked for. The table's own and the zone are set where the network has none, if the token may.
    """
    present = client.network_if_any() or {"window_seconds": DEFAULT_WINDOW_SECONDS, "links": []}
    if present["links"] and set(present["links"]).isdisjoint(table.links):
        logger.warning(
            "no link is in both the data (such as %r) and the network (%r), so the data starts new links",
            table.links[0],
            present["links"][0],
        )
    wanted = {"window_seconds": table.window_seconds, "routing": routing and routing.shares, "unit": unit}
    if changed := {name: value for name, value in wanted.items() if value and value != present.get(name)}:
        try:
            client.call("PUT", body=changed)
        except ServiceError as error:
            raise ValueError(
                f"the data needs the network's {' and '.join(changed)} set, but {error}"
            ) from error
    if timezone and present.get("timezone", "UTC") not in ("UTC", timezone):
        logger.warning("the network keeps its time zone, %s; `networks set` changes it", present["timezone"])
        timezone = None
    helpful = {"unit": None if unit or present.get("unit") else table.unit, "timezone": timezone}
    if changed := {name: value for name, value in helpful.items() if value and value != present.get(name)}:
        try:
            client.call("PUT", body=changed)
        except ServiceError as error:
            logger.warning("the network's %s should be set, but %s", " and ".join(changed), error)


def _send_facts(client: Client, table: Table, given: Sequence[dict[str, Any]]) -> None:
    """What the operator has `given` goes before what a live feed reports, and the table's own facts after."""
    links = [{"name": name, **asdict(facts)} for name, facts in table.facts.items()]
    for first in range(0, len(links), _FACTS_PER_BATCH):
        client.call("POST", "/import/links", {"links": links[first : first + _FACTS_PER_BATCH]}, retry=True)
    if given:
        client.call("PATCH", "/links", {"links": given}, retry=True)


def replay_table(
    client: Client, table: Table, speed: float | None = None, given: Sequence[dict[str, Any]] = ()
) -> ReplaySummary:
    """With a speed, windows go out that many times faster than they happened."""
    summary, due = ReplaySummary(), time.monotonic() + (table.times - table.times[0]) / (speed or np.inf)

    def wait_for_row(row: int) -> int:
        time.sleep(max(0.0, due[row] - time.monotonic()))
        return max(row + 1, int(due.searchsorted(time.monotonic(), "right")))

    for batch in batches(client, table, given, wait_for_row):
        summary.add(client.call("POST", "/windows", batch, retry=True)["verdicts"])
    return summary


def batches(
    client: Client,
    table: Table,
    given: Sequence[dict[str, Any]],
    wait_for_row: Callable[[int], int] | None = None,
) -> Iterator[dict[str, Any]]:
    """Request bodies, with a progress bar. `wait_for_row` waits until a row is due, and says how many are.

    The first window goes alone, to make the network. The others are judged with the links' facts known.
    """
    size = max(1, min(_WINDOWS_PER_BATCH, _VALUES_PER_BATCH // len(table.links) // (1 + len(table.signals))))
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=Console(stderr=True)) as progress:
        task = progress.add_task("Sending windows", total=len(table.times))
        start = 0
        while start < len(table.times):
            end = min(start + size, wait_for_row(start) if wait_for_row else len(table.times)) if start else 1
            yield {"links": table.links, "windows": [_window(table, row) for row in range(start, end)]}
            if not start:
                _send_facts(client, table, given)
            progress.update(task, completed=(start := end))


def _window(table: Table, row: int) -> dict[str, Any]:
    window = {"time": table.times.item(row), "values": table.values[row].copy()}
    for signal, values in table.signals.items():
        if not np.isnan(values[row]).all():
            window[signal] = values[row].copy()
    return window
