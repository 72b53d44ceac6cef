"""The service under load, beside a FastAPI route that only validates."""

import sys
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from statistics import harmonic_mean

import cramjam
import numpy as np

from benchmarks import load, traffic
from benchmarks.results import Row, against, duration
from benchmarks.servers import Server, running, service
from benchmarks.traffic import DAY, WEEK
from linklens.ingest.protocols.remote_write_messages import MESSAGES
from linklens.ingest.table import Table

CONNECTIONS = 32
NETWORKS = 128
WINDOWS_EACH = 256
SERIES = 2000
_TURNS = 12
_BASELINE = [sys.executable, "-m", "uvicorn", "benchmarks.baseline_app:app", "--no-access-log"]


Requests = list[list[bytes]]


def run() -> Iterator[Row]:
    with running(_BASELINE) as baseline:
        yardstick = [each[:48] for each in single_window_requests()]
        rate(baseline, yardstick)
        with service() as server, remote_write(server) as requests:
            pairs = [(rate(baseline, yardstick), rate(server, part)) for part in _slices(requests)]
    peer, ours = map(harmonic_mean, zip(*pairs, strict=True))
    ours *= SERIES
    found = f"{ours:,.0f} samples/s", f"{peer:,.0f} requests/s", f"{ours / peer:.2f}×"
    yield against(f"Remote write, {SERIES:,} samples a request", *found, "20×", ours >= 20 * peer)
    with service() as server:
        calm, busy = latency_beside_retrains(server)
    yield against(
        f"p99 latency while a network of {SERIES:,} links retrains",
        duration(busy),
        f"{duration(calm)} without",
        f"{busy / calm:.2f}×",
        "at most 3×",
        busy <= 3 * calm,
    )


def _slices(requests: Requests) -> Iterator[Requests]:
    """The baseline and the service take turns, so that a slow moment of the machine falls on both."""
    size = len(requests[0]) // _TURNS
    return ([each[turn * size : (turn + 1) * size] for each in requests] for turn in range(_TURNS))


def _history(network: int) -> int:
    """Staggered over a week, so that the run holds its fair share of retrains and snapshots."""
    return WEEK + 1 + network * WEEK // NETWORKS


def single_window_requests() -> Requests:
    table = traffic.abilene(4).table
    return [
        [
            load.request(f"n{network}", "windows", traffic.window_body(table, _history(network) + step))
            for step in range(WINDOWS_EACH)
            for network in range(connection, NETWORKS, CONNECTIONS)
        ]
        for connection in range(CONNECTIONS)
    ]


def fill_staggered(server: Server) -> None:
    data = traffic.abilene(4)
    for network in range(NETWORKS):
        server.fill(f"n{network}", data.table, _history(network), routing=data.routing.shares)


@contextmanager
def remote_write(server: Server, networks: int = 4, polls: int = 240) -> Iterator[Requests]:
    """Four hours of one-minute polls into trained networks, closing and scoring their windows."""
    table = traffic.wide(SERIES, 2 * DAY + 1 + polls // 10)
    for network in range(networks):
        server.fill(f"n{network}", table, 2 * DAY + 1)
    bodies = list(_polls(table, 2 * DAY + 1))
    requests = [
        [load.request(f"n{network}", "remote-write", body, load.REMOTE_WRITE) for body in bodies]
        for network in range(networks)
    ]
    # A new feed waits a while for its other shards before it closes a window.
    load.send(server.port, [each[:12] for each in requests], pause=1)
    yield [each[12:] for each in requests]
    stored = server.call("GET", "/v1/networks/n0").json()["state"]["windows"]
    if stored < len(table.times) - 3:
        raise RuntimeError(f"the samples made only {stored} of {len(table.times)} windows")


def latency_beside_retrains(server: Server) -> tuple[float, float]:
    small, count = traffic.abilene(8), 3000
    server.fill("wide", traffic.wide(SERIES, 2 * WEEK + 1), 2 * WEEK + 1)
    server.fill("small", small.table, 2 * WEEK + 1, routing=small.routing.shares)
    rows = range(2 * WEEK + 1, 2 * WEEK + 1 + 2 * count)
    requests = [load.request("small", "windows", traffic.window_body(small.table, row)) for row in rows]
    calm, busy = [], []
    for start in range(0, len(requests), 1000):
        calm += load.send(server.port, [requests[start : start + 500]], pause=0.002)[1]
        with _retraining(server, "wide"):
            busy += load.send(server.port, [requests[start + 500 : start + 1000]], pause=0.002)[1]
    return float(np.quantile(calm, 0.99)), float(np.quantile(busy, 0.99))


@contextmanager
def _retraining(server: Server, network: str) -> Iterator[None]:
    """Again and again, without a pause."""
    done = threading.Event()

    def keep_retraining() -> None:
        while not done.is_set():
            server.call("POST", f"/v1/networks/{network}/models/retrain")

    with ThreadPoolExecutor(1) as pool:
        retrains = pool.submit(keep_retraining)
        try:
            yield
        finally:
            done.set()
        retrains.result()


def rate(server: Server, requests: Requests) -> float:
    taken, latencies = load.send(server.port, requests)
    return len(latencies) / taken


def _polls(table: Table, first_row: int) -> Iterator[bytes]:
    """What Prometheus sends for snmp_exporter: one sample for each series, with all its labels."""
    labels = []
    for index, link in enumerate(table.links):
        router, port, _ = link.split(":")
        pairs = {"__name__": "ifHCInOctets", "ifAlias": f"to customer {index}", "ifDescr": port}
        pairs |= {"ifIndex": str(index), "ifName": port, "instance": router, "job": "snmp"}
        labels.append(
            [MESSAGES["Label"](name=name, value=text).SerializeToString() for name, text in pairs.items()]
        )
    counters = np.cumsum(np.repeat(table.values[first_row:], 10, axis=0) * 60 / 8, axis=0).round()
    for poll, readings in enumerate(counters.view(np.uint64).tolist(), start=1):
        message = MESSAGES["RequestV1"]()
        for series, bits in zip(labels, readings, strict=True):
            sample = {"value_bits": bits, "timestamp": (int(table.times[first_row]) + 60 * poll) * 1000}
            message.timeseries.add(labels=series, samples=[sample])
        yield bytes(cramjam.snappy.compress_raw(message.SerializeToString()))
