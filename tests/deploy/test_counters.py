"""All four counters of a port, through snmpd, snmp_exporter and Prometheus."""

import time
from http.server import BaseHTTPRequestHandler

import pytest

from linklens.ingest.counters.assembler import Assembler
from linklens.ingest.protocols.batch import Batch
from linklens.ingest.protocols.selection import Selection
from tests.deploy.pager import snmp_agent, snmp_exporter
from tests.deploy.snmp_router import ports
from tests.prometheus_server import prometheus
from tests.support import http_server, wait_for


def test_they_arrive_with_no_configuration(tmp_path):
    assembler, tables = Assembler(2, grace_seconds=2), []

    class Receiver(BaseHTTPRequestHandler):
        def do_POST(self):
            body, now = self.rfile.read(int(self.headers["Content-Length"])), time.time()
            batch = Batch(
                "remote-write", self.headers["Content-Type"], self.headers["Content-Encoding"], body
            )
            assembler.add(batch.parse(Selection(), now), now)
            if assembler.ready(now) and len((table := assembler.close(now)).times):
                tables.append(table)
            self.send_response_only(204)
            self.end_headers()

    with (
        snmp_agent(tmp_path, "r3", 0, "others") as agent,
        snmp_exporter(tmp_path) as exporter,
        http_server(Receiver) as address,
    ):
        target = {"targets": [exporter], "labels": {"instance": "r3", "__param_target": agent}}
        job = {
            "job_name": "snmp",
            "metrics_path": "/snmp",
            "scrape_interval": "1s",
            "static_configs": [target],
        }
        remote = {"url": f"http://{address}", "queue_config": {"batch_send_deadline": "200ms"}}
        with prometheus(tmp_path, {"scrape_configs": [job], "remote_write": [remote]}):
            wait_for(lambda: tables, seconds=120)

    table = tables[0]
    assert set(table.links) == {f"r3:{name}:{way}" for name, *_ in ports("r3") for way in ("in", "out")}
    for signal, share in {"packets": 13, "errors": 0.02, "discards": 0.05}.items():
        assert table.signals[signal][-1] == pytest.approx(table.values[-1] / 8 * share / 10_000, rel=0.02)
