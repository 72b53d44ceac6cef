"""The service for tests, inside the test's process or as a process of its own, and traffic to feed it."""

import signal
import subprocess
import sys
import tempfile
from contextlib import closing, contextmanager
from functools import cache
from pathlib import Path

import httpx
import numpy as np
from fastapi.testclient import TestClient
from prometheus_client.parser import text_string_to_metric_families
from typer.testing import CliRunner

from linklens.api.app import create_app
from linklens.cli.main import app
from linklens.detect.settings import DAY
from linklens.ingest.table import Table
from linklens.store.database import Database
from tests.support import free_port, wait_for, write_csv

LINKLENS = [sys.executable, "-m", "linklens"]
NET = "/v1/networks/net"
HOUR = 3600
# 2024-01-01, a Monday.
START = 1_704_067_200


@cache
def _empty_database():
    """The migrations would take longer than most tests."""
    with tempfile.TemporaryDirectory() as folder:
        Database(f"{folder}/empty.db").close()
        return Path(folder, "empty.db").read_bytes()


@contextmanager
def service_client(database_url, **options):
    """An HTTP client of a service in this process. `options` go to `create_app`."""
    if (
        database_url.startswith("sqlite")
        and not (file := Path(database_url.removeprefix("sqlite:///"))).exists()
    ):
        file.touch(0o600)
        file.write_bytes(_empty_database())
    with (
        closing(Database(database_url)) as database,
        TestClient(create_app(database, **options), base_url="http://localhost") as client,
    ):
        yield client


class ServiceProcess:
    """`linklens serve` as a user starts it, always on the same port. `ForkedService` is quicker."""

    def __init__(self, database_url):
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.http = httpx.Client(base_url=self.url, timeout=120, verify=False)
        self._command = [*LINKLENS, "serve", "--port", str(self.port), "--database", database_url]
        self.process = None

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.kill()
        self.http.close()

    def start(self):
        self.process = subprocess.Popen(self._command)
        wait_for(self._answers)
        return self

    def stop(self):
        self.process.send_signal(signal.SIGTERM)
        return self.process.wait(90)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def _answers(self):
        assert self.process.poll() is None, "the service exited"
        try:
            return self.http.get("/healthz").is_success
        except httpx.TransportError:
            return False


def invoke(*arguments, **options):
    """The result of `linklens` run in this process. `options` go to Typer's runner."""
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False, **options)


def traffic(days, links=("a", "b", "c", "d", "e", "f"), window_seconds=HOUR, start=START, seed=0, noise=0.02):
    """Calm traffic of about 100 to 200 Mbit/s a link, with a daily cycle and 2% noise."""
    times = start + window_seconds * np.arange(round(days * DAY / window_seconds))
    cycle = 1 + 0.1 * np.sin(2 * np.pi * times / DAY)
    scatter = 1 + noise * np.random.default_rng(seed).standard_normal((len(times), len(links)))
    values = np.outer(cycle, np.linspace(1e8, 2e8, len(links))) * scatter
    return Table(tuple(links), times, values, window_seconds)


def write_traffic(path, table):
    """A wide CSV file."""
    rows = zip(table.times.tolist(), table.values.tolist(), strict=True)
    return write_csv(path, ["time", *table.links], ([time, *values] for time, values in rows))


def batch(table, rows=slice(None)):
    """The request body for some rows of a table."""
    windows = [
        {"time": time, "values": [None if np.isnan(value) else value for value in values]}
        for time, values in zip(table.times[rows].tolist(), table.values[rows].tolist(), strict=True)
    ]
    return {"links": list(table.links), "windows": windows}


def ok(response):
    """The JSON of a successful reply."""
    assert response.is_success, f"{response.status_code} {response.text}"
    return response.json() if response.content else None


def create(client, name="net", window_seconds=HOUR, **settings):
    return ok(client.put(f"/v1/networks/{name}", json={"window_seconds": window_seconds, **settings}))


def stored_network(client):
    """The network's settings and state, without its note of refused requests."""
    network = ok(client.get(NET))
    del network["state"]["refusals"]
    return network


def post(client, table, rows=slice(None), name="net"):
    """The verdicts for some rows of a table."""
    return ok(client.post(f"/v1/networks/{name}/windows", json=batch(table, rows)))["verdicts"]


def listed(client, what, name="net", **query):
    """All verdicts, incidents, models or windows, following the pages."""
    page = ok(client.get(f"/v1/networks/{name}/{what}", params={"limit": 1000, **query}))
    found = page[what]
    while page["next"]:
        page = ok(client.get(page["next"]))
        found += page[what]
    return found


def scrape(client, name, **labels):
    """The samples of one metric that have the given labels."""
    families = text_string_to_metric_families(client.get("/metrics").text)
    return [
        sample
        for family in families
        for sample in family.samples
        if sample.name == name and labels.items() <= sample.labels.items()
    ]
