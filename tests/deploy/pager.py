"""From simulated routers to a webhook, through snmpd, snmp_exporter, Prometheus and linklens with tokens."""

import os
import random
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from http.server import BaseHTTPRequestHandler
from urllib.parse import unquote

import cramjam
import httpx
import numpy as np
import yaml

from linklens.ingest.protocols.remote_write import build_messages
from linklens.ingest.table import Table
from tests.deploy import snmp_router
from tests.deploy.snmp_router import OTHERS, ROUTERS, TABLE, UPTIME, X_TABLE, calm, dotted
from tests.notify.stand_ins import stand_in
from tests.prometheus_server import prometheus
from tests.service import LINKLENS, invoke, write_traffic
from tests.support import free_port, http_server, program, run, server_process, wait_for

_METRICS = {
    "ifAdminStatus": ((*TABLE, 7), "gauge"),
    "ifOperStatus": ((*TABLE, 8), "gauge"),
    "ifHCInOctets": ((*X_TABLE, 6), "counter"),
    "ifHCOutOctets": ((*X_TABLE, 10), "counter"),
    "ifHighSpeed": ((*X_TABLE, 15), "gauge"),
    **{
        name.format(way): ((*table, column), "counter")
        for name, (_, table, columns, _) in OTHERS.items()
        for way, column in zip(("In", "Out"), columns, strict=True)
    },
}
WriteRequest = build_messages(
    {
        "Label": {1: "string name", 2: "string value"},
        "Sample": {1: "fixed64 bits", 2: "int64 timestamp"},
        "Series": {1: "repeated Label labels", 2: "repeated Sample samples"},
        "Request": {1: "repeated Series timeseries"},
    }
)["Request"]


@contextmanager
def pager(folder, hurried=False):
    """Yields the webhook, and the relay, which knows the routers' time in minutes from the first poll.

    Hurried, each poll follows as soon as the last has arrived. The routers still live a minute between
    two, and the relay stamps their samples so.
    """
    first_poll = time.time() - hurried * 4 * 3600
    with ExitStack() as stack:
        hook = stack.enter_context(stand_in())
        url = stack.enter_context(_linklens(folder, hook.url, first_poll))
        relay = _Relay(url, first_poll if hurried else None)
        stack.callback(relay.http.close)
        target = stack.enter_context(http_server(relay.handler()))
        agents = {
            name: stack.enter_context(snmp_agent(folder, name, first_poll, "others")) for name in ROUTERS
        }
        exporter = stack.enter_context(snmp_exporter(folder))
        if hurried:
            exporter = stack.enter_context(_pacer(exporter, agents, relay))
        config = _prometheus_config(agents, exporter, f"http://{target}", folder / "write", hurried)
        stack.enter_context(prometheus(folder, config))
        yield hook, relay


@contextmanager
def _pacer(exporter, agents, relay):
    """Repeats the exporter's pages until the relay has them, so that no timeout loses a poll."""
    pages, lock = {}, threading.Lock()

    def poll():
        url = f"http://{exporter}/snmp"
        return {name: relay.http.get(url, params={"target": at}).content for name, at in agents.items()}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            nonlocal pages, coming, minute
            with lock:
                answering = [name for name, page in pages.items() if b"\nUptime " in page]
                has_arrived = all(relay.minute(name) >= minute for name in answering)
                # The service closes no window in a feed's first ten seconds, in case more shards follow.
                is_held = minute == 2 and time.time() < max(each[0] for each in relay.polls.values()) + 11
                if coming.done() and has_arrived and not is_held:
                    pages, coming, minute = coming.result(), pool.submit(poll), minute + 1
            (name,) = (name for name, at in agents.items() if unquote(self.path).endswith(at))
            with suppress(ConnectionError):
                self.send_response(200)
                self.end_headers()
                self.wfile.write(pages.get(name, b"") if relay.minute(name) < minute else b"")

    with ThreadPoolExecutor(1) as pool, http_server(Handler) as address:
        coming, minute = pool.submit(poll), -1
        yield address


@contextmanager
def _linklens(folder, hook_url, first_poll):
    """Trained on two weeks that were imported, and otherwise with its default settings."""
    port, database = free_port(), ["--database", folder / "linklens.db"]
    (folder / "linklens.toml").write_text(f'[[receivers]]\nkind = "webhook"\nurl = "{hook_url}"\n')
    for scope in ("admin", "write"):
        invoke("token", "create", scope, "--scope", scope, "--file", folder / scope, *database)
    times, chance = int(first_poll) // 600 * 600 + 600 * np.arange(-2016, 0), random.Random(0)
    rows = [
        {
            f"{name}:{port}:{way}": rate
            for name in ROUTERS
            for (port, way), rate in calm(name, at, chance).items()
        }
        for at in times.tolist()
    ]
    table = Table(tuple(rows[0]), times, np.array([list(row.values()) for row in rows]), 600)
    serve = [*LINKLENS, "serve", "--port", str(port), "--config", folder / "linklens.toml", *database]
    url = f"http://127.0.0.1:{port}"
    with server_process(serve, folder / "linklens.log", "serving on"):
        wait_for(lambda: httpx.get(f"{url}/readyz", timeout=60).is_success, seconds=300)
        admin = os.environ | {"LINKLENS_URL": url, "LINKLENS_TOKEN": (folder / "admin").read_text().strip()}
        history = write_traffic(folder / "history.csv", table)
        run(*LINKLENS, "import", history, "--network", "core", "--unit", "bit/s", env=admin)
        yield url


@contextmanager
def snmp_agent(folder, name, first_poll, counters=""):
    address = f"127.0.0.1:{free_port()}"
    router = f"{sys.executable} -I {snmp_router.__file__} {name} {first_poll} {counters}"
    (folder / f"{name}.conf").write_text(
        f"agentaddress udp:{address}\nrocommunity public 127.0.0.1\n"
        f"pass_persist .{dotted(snmp_router.MIB_2)} {router}\n"
    )
    snmpd = program("snmpd", f"/usr/sbin:{os.environ['PATH']}")
    options = [
        "-f",
        "-Lo",
        "-r",
        "-C",
        "-m",
        "",
        "-I",
        "pass_persist,vacm_conf",
        f"--persistentDir={folder}/{name}",
    ]
    with server_process([snmpd, *options, "-c", folder / f"{name}.conf"], folder / f"{name}.log", "NET-SNMP"):
        yield address


@contextmanager
def snmp_exporter(folder):
    labels = {"ifName": (*X_TABLE, 1), "ifAlias": (*X_TABLE, 18)}
    by_port = {
        "indexes": [{"labelname": "ifIndex", "type": "gauge"}],
        "lookups": [
            {"labels": ["ifIndex"], "labelname": name, "oid": dotted(oid), "type": "DisplayString"}
            for name, oid in labels.items()
        ],
    }
    metrics = [
        {"name": name, "oid": dotted(oid), "type": kind, **by_port} for name, (oid, kind) in _METRICS.items()
    ]
    # With a capital, it comes first in each scrape.
    metrics.append({"name": "Uptime", "oid": dotted(UPTIME[:-1]), "type": "gauge"})
    module = {"get": [dotted(UPTIME)], "walk": [dotted(TABLE), dotted(X_TABLE)], "metrics": metrics}
    (folder / "snmp.yml").write_text(yaml.safe_dump({"if_mib": module}))
    address = f"127.0.0.1:{free_port()}"
    options = [f"--config.file={folder / 'snmp.yml'}", f"--web.listen-address={address}"]
    with server_process(
        [program("prometheus-snmp-exporter"), *options], folder / "exporter.log", "Listening"
    ):
        yield address


def _prometheus_config(agents, exporter, target, token_file, hurried):
    job = {
        "job_name": "snmp",
        "metrics_path": "/snmp",
        "scrape_interval": "100ms" if hurried else "1m",
        "static_configs": [
            {"targets": [exporter], "labels": {"instance": name, "__param_target": address}}
            for name, address in agents.items()
        ],
    }
    remote = {
        "url": f"{target}/v1/networks/core/remote-write",
        "authorization": {"credentials_file": str(token_file)},
    }
    queue = {"queue_config": {"max_shards": 1, "batch_send_deadline": "30ms"}} if hurried else {}
    return {"scrape_configs": [job], "remote_write": [remote | queue]}


class _Relay:
    """Passes remote writes on. Given the time of the first poll, it stamps samples by their router's clock.

    `polls` has Prometheus's time for each minute of each router.
    """

    def __init__(self, url, first_poll):
        self._url, self._first_poll = url, first_poll
        self.http = httpx.Client(timeout=60, verify=False)
        self._minutes, self.polls = {}, {name: {} for name in ROUTERS}

    def minute(self, router):
        return max(self.polls[router], default=-1)

    def handler(relay):  # noqa: N805
        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = relay.restamp(self.rfile.read(int(self.headers["Content-Length"])))
                headers = {
                    name: self.headers[name] for name in ("Authorization", "Content-Type", "Content-Encoding")
                }
                reply = body and relay.http.post(relay._url + self.path, content=body, headers=headers)
                self.send_response(reply.status_code if reply else 204)
                self.end_headers()

        return Handler

    def restamp(self, body):
        request, stamped = WriteRequest.FromString(bytes(cramjam.snappy.decompress_raw(body))), []
        for series in request.timeseries:
            labels, (sample,) = {each.name: each.value for each in series.labels}, series.samples
            poll, value = (labels["instance"], sample.timestamp), np.uint64(sample.bits).view(np.float64)
            if labels["__name__"] == "Uptime" and value >= 0 and value // 6000 > self.minute(poll[0]):
                self._minutes[poll] = int(value) // 6000
                self.polls[poll[0]][self._minutes[poll]] = sample.timestamp / 1000
            if self._first_poll and poll in self._minutes:
                sample.timestamp = round(1000 * (self._first_poll + 60 * self._minutes[poll]))
                stamped.append(series)
        if self._first_poll is None:
            return body
        return stamped and bytes(
            cramjam.snappy.compress_raw(WriteRequest(timeseries=stamped).SerializeToString())
        )
