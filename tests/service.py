"""The service for tests, inside the test's process or as a process of its own, and traffic to feed it."""

import os
import signal
import subprocess
import sys
from contextlib import closing, contextmanager

import httpx
import numpy as np
from fastapi.testclient import TestClient
from prometheus_client.parser import text_string_to_metric_families

from linklens.api.app import create_app
from linklens.ingest.table import Table
from linklens.store.database import Database
from tests.support import free_port, wait_for

LINKLENS = [sys.executable, "-m", "linklens"]
HOUR = 3600
# 2024-01-01, a Monday.
START = 1_704_067_200


@contextmanager
def service_client(database_url, **options):
    """An HTTP client of a service in this process. `options` go to `create_app`."""
    with (
        closing(Database(database_url)) as database,
        TestClient(create_app(database, **options), base_url="http://localhost") as client,
    ):
        yield client


class ServiceProcess:
    """`linklens serve`, which can be stopped or killed and started again on the same port."""

    def __init__(self, database_url, *arguments, **popen_options):
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.http = httpx.Client(base_url=self.url, timeout=120, verify=False)
        self._command = [*LINKLENS, "serve", "--port", str(self.port), "--database", database_url, *arguments]
        self._options = popen_options
        self.process = None

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.kill()
        self.http.close()

    def start(self):
        self.process = subprocess.Popen(self._command, **self._options)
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


def run_linklens(*arguments, check=True, **environment):
    command = [*LINKLENS, *map(str, arguments)]
    result = subprocess.run(
        command, capture_output=True, text=True, env=os.environ | environment, check=False
    )
    assert result.returncode == 0 or not check, result.stderr
    return result


def traffic(days, links=("a", "b", "c", "d", "e", "f"), window_seconds=HOUR, start=START, seed=0):
    """Calm traffic of about 100 to 200 Mbit/s a link, with a daily cycle and 2% noise."""
    times = start + window_seconds * np.arange(round(days * 86_400 / window_seconds))
    cycle = 1 + 0.1 * np.sin(2 * np.pi * times / 86_400)
    noise = 1 + 0.02 * np.random.default_rng(seed).standard_normal((len(times), len(links)))
    values = np.outer(cycle, np.linspace(1e8, 2e8, len(links))) * noise
    return Table(tuple(links), times, values, window_seconds)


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
