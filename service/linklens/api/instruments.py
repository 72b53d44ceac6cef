"""The metrics of this process alone. Those of the networks come from the store, in `metrics`."""

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector

from linklens.monitor.limits import MAX_NETWORKS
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
        # By network name. Only known networks are counted, so that a client cannot mint labels.
        self.refusals: dict[str, int] = {}
        self.last_refusals: dict[str, Refusals] = {}

    def note_refusal(self, network: str, time: int, status: int, detail: str) -> None:
        """The network need not exist, so the name that was refused longest ago makes room."""
        earlier = self.last_refusals.pop(network, None)
        count = earlier.count + 1 if earlier else 1
        self.last_refusals[network] = Refusals(
            count=count, time=time, status=status, detail=detail[:_LONGEST_DETAIL]
        )
        if len(self.last_refusals) > MAX_NETWORKS:
            del self.last_refusals[next(iter(self.last_refusals))]
