"""The metrics of the networks. They are read from the store at each scrape, so every replica agrees."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import orjson
from prometheus_client import Metric
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from linklens.monitor import incident_records
from linklens.monitor.profile import Profile
from linklens.monitor.views import NetworkView
from linklens.store import reader
from linklens.store.arrays import fitted_matrices
from linklens.store.database import Database

# Series for single links are bounded for a network and for a scrape. The most deviating links get them.
MAX_LINKS_PER_NETWORK = 100
MAX_LINKS_PER_SCRAPE = 5000
MAX_INCIDENTS_PER_NETWORK = 5

_GAUGES = {
    "alarm": "1 if the last window alarmed.",
    "score": "The last window's score.",
    "score_limit": "The score above which a window alarms.",
    "q": "The last window's squared residual Q.",
    "q_limit": "The limit of Q.",
    "density": "The last window's kernel density.",
    "density_limit": "The density below which a window is unusual.",
    "alpha": "The share of calm windows that may alarm.",
    "window_seconds": "The length of a window.",
    "last_window_timestamp_seconds": "The start of the last window.",
    "last_received_timestamp_seconds": "When live data last came.",
    "model_version": "The version of the model in use.",
    "model_timestamp_seconds": "The event time at which that model was fitted.",
    "model_pinned": "1 while a rollback holds the model.",
    "next_retrain_timestamp_seconds": "The event time at which the next retrain is due.",
    "retrain_failing": "1 if the last retrain failed.",
    "links": "Active links.",
    "missing_links": "Active links without a value in the last window.",
}
_COUNTERS = {
    "windows": "Windows stored.",
    "alarms": "Windows that alarmed.",
    "incidents": "Incidents opened.",
    "retrains": "Models fitted.",
    "retrain_failures": "Retrains that failed.",
    "refusals": "Requests with data that this process refused.",
}
_LINK_GAUGES = {
    "link_observed": "The link's value in the last window.",
    "link_expected": "The value that the model expected.",
    "link_deviation": "Their difference, in units of the link's usual residual.",
}
_INCIDENT_GAUGES = {
    "incident_open": "1 while the incident is open, then 0 for a while. Only incidents that may page appear.",
    "incident_start_timestamp_seconds": "The start of the incident's first window.",
}


def verdict_gauges(verdict: Mapping[str, Any]) -> dict[str, float | None]:
    residual, density = verdict["q"] or {}, verdict["kde"] or {}
    return {
        "alarm": verdict["alarm"],
        "score": verdict["score"],
        "score_limit": verdict["score_limit"],
        "q": residual.get("statistic"),
        "q_limit": residual.get("limit"),
        "density": density.get("density"),
        "density_limit": density.get("limit"),
        "model_version": verdict["model_version"],
    }


class NetworkCollector(Collector):
    """One scrape of all networks, or of the one named."""

    def __init__(
        self, database: Database, refusals: Mapping[str, int], now: float, network: str | None
    ) -> None:
        self._database = database
        self._refusals = refusals
        self._now = now
        self._network = network
        self._families: dict[str, Metric] = {}
        self._declare(GaugeMetricFamily, _GAUGES | _LINK_GAUGES | _INCIDENT_GAUGES)
        self._declare(
            GaugeMetricFamily, {"status": "1 for the network's status: warming, provisional or scored."}
        )
        self._declare(
            GaugeMetricFamily, {"incident_info": "1, with the incident's description in its labels."}
        )
        self._declare(CounterMetricFamily, _COUNTERS | {"dropped_samples": "Samples that reached no window."})

    def collect(self) -> Iterator[Metric]:
        rows = reader.networks_with_latest_window(self._database, *reader.named(self._network))
        links_each = min(MAX_LINKS_PER_NETWORK, MAX_LINKS_PER_SCRAPE // max(1, len(rows)))
        for row in rows:
            view = NetworkView(self._database, row)
            self._add_network(view)
            if row.observed is not None and links_each:
                self._add_links(view, links_each)
        self._add_incidents({row.id: row.name for row in rows})
        return iter(self._families.values())

    def _declare(self, kind: type[GaugeMetricFamily | CounterMetricFamily], texts: Mapping[str, str]) -> None:
        self._families |= {name: kind(f"linklens_{name}", text) for name, text in texts.items()}

    def _add(self, labels: dict[str, str], values: Iterable[tuple[str, float | None]]) -> None:
        for name, value in values:
            if value is not None and value == value:
                family = self._families[name]
                family.add_sample(family.name + "_total" * (family.type == "counter"), labels, float(value))

    def _add_network(self, view: NetworkView) -> None:
        summary, labels = view.summary, {"network": view.name}
        values = verdict_gauges(orjson.loads(view.row.verdict)) if view.row.verdict else {}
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
            "links": len(view.links.active),
            "missing_links": len(view.missing_links()),
            "windows": summary.windows,
            "alarms": summary.alarms,
            "incidents": summary.incidents,
            "retrains": summary.retrains,
            "retrain_failures": summary.retrain_failures,
            "refusals": self._refusals.get(view.name, 0),
        }
        self._add(labels, values.items())
        self._add(labels | {"status": summary.status}, [("status", 1)])
        for reason, count in summary.dropped.items():
            self._add(labels | {"reason": reason}, [("dropped_samples", count)])

    def _add_links(self, view: NetworkView, most: int) -> None:
        names = view.links.columns
        observed = view.observed([view.row])[0]
        (expected,), (deviation,) = fitted_matrices([view.row.fitted], len(names))
        # NaN sorts last, so links without a deviation only fill the room that is left.
        ranked = np.argsort(-np.abs(deviation), kind="stable")
        for column in ranked[~np.isnan(observed[ranked])][:most].tolist():
            values = (observed[column], expected[column], deviation[column])
            self._add({"network": view.name, "link": names[column]}, zip(_LINK_GAUGES, values, strict=True))

    def _add_incidents(self, names: Mapping[int, str]) -> None:
        for row in reader.exposed_incidents(self._database, self._now, MAX_INCIDENTS_PER_NETWORK):
            if row.network_id not in names:
                continue
            incident = incident_records.report(row, Profile.model_validate_json(row.profile))
            if incident.muted:
                continue
            labels = {"network": names[row.network_id], "incident": str(incident.id)}
            self._add(labels, zip(_INCIDENT_GAUGES, (incident.open, incident.start), strict=True))
            description = {
                "summary": incident.summary,
                "links": ", ".join(link.link for link in incident.links),
                "flow": incident.flow.flow if incident.flow else "",
                "direction": incident.direction,
            }
            self._add(labels | description, [("incident_info", 1)])
