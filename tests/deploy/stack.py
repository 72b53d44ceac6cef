"""The shipped configuration, moved to loopback and sped up, for real servers to run."""

import json
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler

import httpx
import yaml

from tests.prometheus_server import prometheus
from tests.support import ROOT, free_port, http_server, program, server_process

DEPLOY = ROOT / "deploy"
# The time for which the shortest incident pages, in place of 45 s.
SHORTEST_PAGE = "3s"


def load(relative):
    return yaml.safe_load((DEPLOY / relative).read_text())


@contextmanager
def watching_prometheus(folder, targets, token_file, alertmanager_address=None):
    """Yields a function that calls Prometheus's API and returns the reply's data."""
    rules = load("prometheus/rules.yml")
    for group in rules["groups"]:
        group["interval"] = "500ms"
    paging = rules["groups"][0]["rules"][0]
    assert "offset 45s" in paging["expr"]
    paging["expr"] = paging["expr"].replace("offset 45s", f"offset {SHORTEST_PAGE}")
    (folder / "rules.yml").write_text(yaml.safe_dump(rules))

    config = load("prometheus/prometheus.yml")
    config["global"]["scrape_interval"] = "1s"
    alertmanagers = [alertmanager_address] if alertmanager_address else []
    config["alerting"]["alertmanagers"][0]["static_configs"] = [{"targets": alertmanagers}]
    (job,) = config["scrape_configs"]
    del job["dns_sd_configs"]
    job["static_configs"] = [{"targets": targets}]
    job["authorization"]["credentials_file"] = str(token_file)
    with (
        prometheus(folder, config, "--rules.alert.resend-delay=1s") as url,
        httpx.Client(base_url=f"{url}/api/v1", verify=False, timeout=60) as http,
    ):

        def ask(path, **parameters):
            reply = http.get(path, params=parameters).json()
            assert reply["status"] == "success", (parameters, reply)
            return reply["data"]

        yield ask


@contextmanager
def alertmanager(folder):
    """Yields its address, and the growing list of the alerts that it has sent to a webhook."""
    with _webhook() as (url, received):
        config = load("alertmanager/alertmanager.yml")
        config["route"] |= {"group_wait": "500ms", "group_interval": "500ms"}
        config["receivers"][0]["webhook_configs"] = [{"url": url}]
        (folder / "alertmanager.yml").write_text(yaml.safe_dump(config))
        address, log = f"127.0.0.1:{free_port()}", folder / "alertmanager.log"
        command = [
            program("prometheus-alertmanager"),
            f"--config.file={folder / 'alertmanager.yml'}",
            f"--storage.path={folder / 'alertmanager'}",
            f"--web.listen-address={address}",
            "--cluster.listen-address=",
        ]
        with server_process(command, log, ready="Listening on"):
            yield address, received


@contextmanager
def _webhook():
    received = []

    class Receiver(BaseHTTPRequestHandler):
        def do_POST(self):
            received.extend(json.loads(self.rfile.read(int(self.headers["Content-Length"])))["alerts"])
            self.send_response(204)
            self.end_headers()

    with http_server(Receiver) as address:
        yield f"http://{address}", received
