"""The metrics of the networks. They are read from the store at each scrape, so every replica agrees."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import orjson
from prometheus_client import generate_latest

from linklens.api import series
from linklens.ingest.samples import TO_BE_MENDED
from linklens.queries.networks import NetworkView, Refusals, exposed_incidents
from linklens.store import batches, reader
from linklens.store.arrays import fitted_matrices
from linklens.store.database import Database

# The networks share these series evenly.
MAX_LINKS_PER_SCRAPE = 5000
# Open incidents always fit. A closed one needs only one scrape, and the latest to close come first.
MAX_CLOSED_INCIDENTS_PER_SCRAPE = 5000


@dataclass
class Scrape:
    """One scrape of all networks, or of the one named."""

    database: Database
    refusals: Mapping[str, Refusals]
    now: float
    network: str | None
    _families: series.Families = field(default_factory=series.Families)

    def text(self) -> bytes:
        """In Prometheus's text format."""
        rows = reader.networks_with_latest_window(self.database, *reader.named(self.network))
        self._families.add({}, [("networks", len(rows))])
        links_each = min(series.MAX_LINKS_PER_NETWORK, MAX_LINKS_PER_SCRAPE // max(1, len(rows)))
        waiting = batches.waiting_counts(self.database)
        for row in rows:
            view = NetworkView(self.database, row)
            self._add_network(view)
            if waiting.get(row.id) or view.summary.sample_sequence:
                self._families.add({"network": row.name}, [("waiting_requests", waiting.get(row.id, 0))])
            if row.observed is not None and links_each:
                self._add_links(view, links_each)
        self._add_incidents({row.id: row.name for row in rows})
        return generate_latest(self._families)

    def _add_network(self, view: NetworkView) -> None:
        summary, labels = view.summary, {"network": view.name}
        values = series.verdict_gauges(orjson.loads(view.row.verdict)) if view.row.verdict else {}
        values |= {
            "alpha": summary.alpha,
            "window_seconds": summary.window_seconds,
            "last_window_timestamp_seconds": view.row.last_time,
            "last_received_timestamp_seconds": summary.received_at,
            "model_version": summary.model_version,
            "model_timestamp_seconds": summary.model_time,
            "model_pinned": summary.pinned,
            "next_retrain_timestamp_seconds": summary.next_retrain,
            "retrain_failing": summary.retrain_error is not None,
            "cannot_score": view.failure is not None,
            "links": len(view.links.active),
            "missing_links": len(view.missing_links()),
            "windows": summary.windows,
            "alarms": summary.alarms,
            "incidents": summary.incidents,
            "retrains": summary.retrains,
            "retrain_failures": summary.retrain_failures,
            "family_refits": summary.family_refits,
            "family_refit_failures": summary.family_refit_failures,
            "refusals": refused.admitted if (refused := self.refusals.get(view.name)) else 0,
        }
        self._families.add(labels, values.items())
        self._families.add(labels | {"status": view.status}, [("status", 1)])
        for reason, count in summary.dropped.items():
            self._families.add(labels | {"reason": reason}, [("dropped_samples", count)])
        # Prometheus sees no increase in a series that is born above 0.
        for reason in TO_BE_MENDED if summary.sample_sequence else ():
            self._families.add(
                labels | {"reason": reason}, [("lost_samples", summary.dropped.get(reason, 0))]
            )

    def _add_links(self, view: NetworkView, most: int) -> None:
        names = view.links.names
        observed = view.observed([view.row])[0]
        (expected,), (deviation,) = fitted_matrices([view.row.fitted], len(names))
        # NaN sorts last, so links without a deviation only fill the room that is left.
        ranked = np.argsort(-np.abs(deviation), kind="stable")
        for column in ranked[~np.isnan(observed[ranked])][:most].tolist():
            values = (observed[column], expected[column], deviation[column])
            labels = {"network": view.name, "link": names[column]}
            self._families.add(labels, zip(series.LINK_GAUGES, values, strict=True))

    def _add_incidents(self, names: Mapping[int, str]) -> None:
        closed = 0
        for network_id, incident in exposed_incidents(self.database, self.now):
            if network_id not in names:
                continue
            closed += not incident.open
            if closed > MAX_CLOSED_INCIDENTS_PER_SCRAPE:
                return
            labels = {"network": names[network_id], "incident": str(incident.id)}
            self._families.add(labels, [("incident_open", incident.open)])
            self._families.add(labels, [("incident_start_timestamp_seconds", incident.start)])
            self._families.add(labels | series.incident_description(incident), [("incident_info", 1)])
            self._families.add(labels | series.incident_cause(incident), [("incident_cause", 1)])
