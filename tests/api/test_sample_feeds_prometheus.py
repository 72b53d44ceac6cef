"""A real Prometheus scrapes a test exporter and writes to a real service."""

import time
from datetime import datetime
from http.server import BaseHTTPRequestHandler

import numpy as np

from linklens.detect.settings import DAY
from tests.forked_service import ForkedService
from tests.prometheus_server import prometheus
from tests.service import create, listed, ok, post, traffic
from tests.support import free_port, http_server, wait_for

WINDOW = 2
PORTS = [f"xe-0/0/{number}" for number in range(6)]
LINKS = [f"r1:{port}:in" for port in PORTS]
# A young model is refitted whenever its history doubles, and that must not fall among the live windows.
HISTORY_WINDOWS, LIVE_WINDOWS = 3000, 600


def exporter(table):
    """Serves the table's rates as byte counters. Each reading is stamped, so a busy machine adds no noise."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            row = np.searchsorted(table.times, time.time()) - 1
            counters = table.values[:row].sum(axis=0) * WINDOW / 8
            self.send_response(200)
            self.send_header("Content-Type", "text/plain; version=0.0.4")
            self.end_headers()
            for port, counter in zip(PORTS, counters, strict=True):
                labels = f'ifName="{port}",ifAlias="to the core"'
                self.wfile.write(f"ifHCInOctets{{{labels}}} {counter:.0f} {table.times[row]}000\n".encode())

    return http_server(Handler)


def configuration(target, service):
    job = {"job_name": "snmp", "static_configs": [{"targets": [target], "labels": {"instance": "r1"}}]}
    queue = {"min_shards": 4, "batch_send_deadline": "200ms", "max_backoff": "500ms"}
    return {
        "global": {"scrape_interval": "1s"},
        "scrape_configs": [job],
        "remote_write": [{"url": f"{service.url}/v1/networks/net/remote-write", "queue_config": queue}],
    }


def test_a_surge_while_the_service_is_stopped_is_an_alarm_and_no_window_is_lost(tmp_path, sqlite_url):
    live_from = int(time.time()) // WINDOW * WINDOW
    days = (HISTORY_WINDOWS + LIVE_WINDOWS) * WINDOW / DAY
    table = traffic(days, LINKS, WINDOW, start=live_from - HISTORY_WINDOWS * WINDOW)

    def live(what):
        rows = listed(service.http, what, start=live_from)
        return {int(datetime.fromisoformat(row["time"]).timestamp()): row for row in rows}

    with ForkedService(sqlite_url, "--port", free_port()) as service, exporter(table) as target:
        create(service.http, window_seconds=WINDOW)
        post(service.http, table, slice(HISTORY_WINDOWS))
        with prometheus(tmp_path, configuration(target, service)):
            wait_for(lambda: live("verdicts"))
            service.stop()
            surge = np.searchsorted(table.times, time.time())
            table.values[surge, 2] *= 3
            wait_for(lambda: time.time() > table.times[surge + 1] + 1)
            service.start()
            wait_for(lambda: max(live("verdicts")) > table.times[surge])
        verdicts, windows = live("verdicts"), live("windows")
        dropped = ok(service.http.get("/v1/networks/net"))["state"]["dropped"]

    rows = np.flatnonzero((table.times >= min(windows)) & (table.times <= max(windows)))
    assert list(windows) == table.times[rows].tolist()
    received = np.array([window["values"] for window in windows.values()])
    np.testing.assert_allclose(received.sum(axis=0), table.values[rows].sum(axis=0), rtol=1e-6)
    verdict = verdicts[table.times[surge]]
    assert (verdict["alarm"], verdict["links"][0]["link"]) == (True, LINKS[2])
    assert set(dropped) <= {"not_selected", "duplicate"}
