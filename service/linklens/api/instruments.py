"""The metrics of this process alone. Those of the networks come from the store, in `metrics`."""

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector

from linklens.monitor.limits import MAX_NETWORKS
from linklens.monitor.settings import NETWORK_NAME
from linklens.queries.networks import Refusals

_FAILURE_STATUSES = (400, 401, 403, 404, 408, 409, 413, 415, 422, 500, 503)
_LONGEST_DETAIL = 500


class Instruments:
    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        self.request_seconds = Histogram(
            "linklens_request_duration_seconds",
            "Time taken to answer a request.",
            ["method", "route"],
            buckets=(0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5, 30),
            registry=self.registry,
        )
        self.retrain_seconds = Histogram(
            "linklens_retrain_duration_seconds",
            "Time taken to fit a model, including reading its windows.",
            buckets=(0.005, 0.025, 0.1, 0.5, 2.5, 10, 60),
            registry=self.registry,
        )
        self.failures = Counter(
            "linklens_request_failures",
            "Requests that were answered with an error.",
            ["status"],
            registry=self.registry,
        )
        # Prometheus sees no increase in a series that is born at 1.
        for status in _FAILURE_STATUSES:
            self.failures.labels(status)
        self.refusals: dict[str, Refusals] = {}

    def note_refusal(self, network: str | None, time: int, status: int, detail: str) -> None:
        """The network need not exist, so the name that was refused longest ago makes room."""
        if network is None or not NETWORK_NAME.fullmatch(network):
            return
        earlier = self.refusals.pop(network, None)
        count, admitted = (earlier.count, earlier.admitted) if earlier else (0, 0)
        admitted += status not in (401, 403)
        self.refusals[network] = Refusals(
            count=count + 1, admitted=admitted, time=time, status=status, detail=detail[:_LONGEST_DETAIL]
        )
        if len(self.refusals) > MAX_NETWORKS:
            del self.refusals[next(iter(self.refusals))]
