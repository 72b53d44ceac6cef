import base64
from contextlib import closing
from http.server import BaseHTTPRequestHandler
from itertools import cycle

import httpx
import numpy as np
import pytest

from linklens.cli.data.sources import Source
from linklens.ingest.counters.assembler import Assembler
from linklens.ingest.facts import LinkFacts
from linklens.ingest.protocols import prometheus_api, query_range
from linklens.ingest.protocols.query_range import MAX_POINTS, PrometheusError, read_prometheus
from linklens.ingest.protocols.selection import Selection
from linklens.ingest.samples import Samples
from tests.ingest.feeds import STALE, snappy, version_1
from tests.prometheus_server import backfill, prometheus
from tests.support import free_port, http_server, program, server_process, wait_for

START = 1_700_000_400
HOURS_6 = 6 * 3600
DAYS_9 = 9 * 86_400


def polled(seed, interval, seconds, rate):
    """A byte counter at uneven times, from before START until after the period."""
    random = np.random.default_rng(seed)
    times = np.arange(START - 1000, START + seconds + 1000, interval) + 7.0
    times = np.round(times + random.uniform(-0.02, 0.02, len(times)) * interval, 3)
    sent = np.diff(times, prepend=times[0]) * rate * random.uniform(0.5, 1.5, len(times))
    return np.c_[times, np.round(1e12 + sent.cumsum())]


def rebooted_and_silent():
    samples = polled(2, 90, HOURS_6, 1e7)
    samples[50:, 1] -= samples[50, 1]
    return np.delete(samples, np.s_[120:170], axis=0)


SNMP = {"instance": "r1", "job": "core"}
NODE = {"instance": "web:9100", "job": "node"}
SERIES = [
    (
        "ifHCInOctets",
        SNMP | {"ifName": "xe-0/0/0", "ifAlias": "to Brno (a+b) Ž"},
        polled(1, 300, DAYS_9, 1e8),
    ),
    ("ifHCOutOctets", SNMP | {"ifName": "xe-0/0/0"}, rebooted_and_silent()),
    ("ifHCInOctets", SNMP | {"ifName": "xe-0/0/1"}, polled(3, 120, HOURS_6, 0)),
    ("node_network_receive_bytes_total", NODE | {"device": "eth0"}, polled(4, 15, HOURS_6, 1e6)),
    ("node_network_receive_bytes_total", NODE | {"device": "lo"}, polled(5, 60, HOURS_6, 1e6)),
    ("ifHighSpeed", SNMP | {"ifName": "xe-0/0/0"}, np.c_[START + 300.0 * np.arange(80), np.full(80, 10_000)]),
    (
        "ifOperStatus",
        SNMP | {"ifName": "xe-0/0/1"},
        np.c_[START + 300.0 * np.arange(80), np.repeat([1, 2], 40)],
    ),
    *(
        (
            metric,
            SNMP | {"ifName": "xe-0/0/1"},
            np.c_[START + 300.0 * np.arange(-2, 80), rate * 300.0 * np.arange(82)],
        )
        for metric, rate in {
            "ifHCInUcastPkts": 90,
            "ifInUcastPkts": 7,
            "ifHCInMulticastPkts": 10,
            "ifInErrors": 2,
        }.items()
    ),
    ("port_load", {"port": "a"}, np.c_[START + 60.0 * np.arange(60), np.repeat([5, 9, 2, 2, 7, 1], 10)]),
]
LINKS = ("r1:xe-0/0/0:in", "r1:xe-0/0/0:out", "r1:xe-0/0/1:in", "web:9100:eth0:in")


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prometheus")
    names = [
        metric + "{" + ",".join(f'{name}="{value}"' for name, value in labels.items()) + "}"
        for metric, labels, _ in SERIES
    ]
    backfill(folder, {name: samples for name, (*_, samples) in zip(names, SERIES, strict=True)})
    with prometheus(folder, {"global": {"external_labels": {"site": "brno"}}}) as url:
        yield url


def live(metric, labels, samples):
    """The windows that the live feed makes of one series, by time."""
    times = np.rint(samples[:, 0] * 1000).astype(np.int64)
    key = Selection().meaning(metric, labels)
    assembler, now = Assembler(600), samples[-1, 0]
    assembler.add(Samples([key], np.zeros(len(times), np.int32), times, samples[:, 1].copy()), now)
    table = assembler.close(now + 86_400)
    return dict(zip(table.times.tolist(), table.values[:, 0], strict=True))


def test_history_equals_the_live_feed(server):
    table = read_prometheus(server, START, START + HOURS_6)
    assert table.links == LINKS
    assert table.times.tolist() == list(range(START, START + HOURS_6, 600))
    # Scrapes a minute or more apart are all seen. Of faster ones, one a minute is.
    for column, tolerance in enumerate([1e-9, 1e-9, 0, 0.02]):
        windows = live(*SERIES[column])
        expected = [windows.get(time, np.nan) for time in table.times.tolist()]
        np.testing.assert_allclose(table.values[:, column], expected, rtol=tolerance)
    assert np.isnan(table.values[:, 1]).sum() >= 6


@pytest.mark.parametrize("stretch", [query_range._POINTS_PER_STRETCH, 3000])
def test_a_long_period_is_read_in_pages_and_stretches_without_seams(server, monkeypatch, caplog, stretch):
    monkeypatch.setattr(query_range, "_POINTS_PER_STRETCH", stretch)
    assert DAYS_9 / 60 > MAX_POINTS
    table = read_prometheus(server, START, START + DAYS_9, selection=Selection(include=(LINKS[0],)))
    times, counter = SERIES[0][2].T
    edges = np.arange(START, START + DAYS_9 + 1, 600)
    assert (table.links, caplog.messages) == (LINKS[:1], [])
    np.testing.assert_allclose(table.values[:, 0], np.diff(np.interp(edges, times, counter)) * 8 / 600)


def test_options_choose_metrics_labels_and_period(server):
    def load(**options):
        return Source([f"{server}/graph?g0.expr=up"], start=str(START), days=1 / 24, **options).load()

    gauge = load(metrics=["port_load"], kind="gauge", link_name="port {port}")
    assert gauge.links == ("port a",)
    np.testing.assert_allclose(gauge.values[:, 0], [5, 9, 2, 2, 7, 1])
    assert load(metrics=["ifHCOutOctets"]).links == LINKS[1:2]
    assert load(matchers=['job="no*"']).links == LINKS[3:]
    assert load(exclude=["*:in"]).links == LINKS[1:2]


def test_history_tells_of_the_ports_and_the_unit(server):
    table = read_prometheus(server, START, START + HOURS_6)
    assert table.unit == "bit/s"
    assert table.facts[LINKS[0]] == LinkFacts("to Brno (a+b) Ž", 1e10)
    assert table.facts[LINKS[2]] == LinkFacts(oper_status="down")


def test_external_labels_count_as_they_do_in_remote_write(server):
    options = {"metrics": ["ifHCOutOctets"], "link_name": "{site}:{ifName}", "matchers": ["site=brno"]}
    assert Source([server], start=str(START), days=0.1, **options).load().links == ("brno:xe-0/0/0",)


def test_names_are_given_before_links_are_chosen(server, tmp_path):
    (tmp_path / "names.csv").write_text("old,new\nr1,core\n")
    source = Source([server], start=str(START), days=0.1, names=tmp_path / "names.csv", include=["core*0:*"])
    table = source.load()
    assert table.links == ("core:xe-0/0/0:in", "core:xe-0/0/0:out")
    assert table.facts["core:xe-0/0/0:out"].capacity == 1e10


def test_packets_and_errors_come_with_their_link(server):
    table = read_prometheus(server, START, START + 3600)
    assert (table.links, list(table.signals)) == (LINKS, ["packets", "errors"])
    for signal, rate in {"packets": 100, "errors": 2}.items():
        np.testing.assert_allclose(table.signals[signal], [[np.nan, np.nan, rate, np.nan]] * 6)


def test_errors_name_the_cause(server):
    with pytest.raises(PrometheusError, match="no links in the period: it has none of the metrics ifHCIn"):
        Source([server]).load()
    with pytest.raises(PrometheusError, match="none of its 11 series is selected"):
        read_prometheus(server, START, START + 3600, selection=Selection(include=("r9:*",)))
    with pytest.raises(PrometheusError, match="404 Not Found, and not as Prometheus does"):
        read_prometheus(f"{server}/wrong", START, START + 3600)
    with pytest.raises(PrometheusError, match="did not answer"):
        read_prometheus(f"http://127.0.0.1:{free_port()}", START, START + 3600)


def proxy(server, refusal):
    """Passes requests on, unless `refusal` gives a status for their headers."""

    class Proxy(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            headers = {"Content-Type": self.headers.get("Content-Type", "")}
            status = refusal(self.headers)
            answer = (
                httpx.Response(status)
                if status
                else httpx.request(self.command, server + self.path, content=body, headers=headers)
            )
            self.send_response_only(answer.status_code)
            self.end_headers()
            self.wfile.write(answer.content)

        do_GET = do_POST  # noqa: N815

    return http_server(Proxy)


def test_a_busy_server_is_asked_again_until_it_is_given_up(server, monkeypatch):
    monkeypatch.setattr(prometheus_api, "_FIRST_PAUSE_SECONDS", 0)
    statuses = cycle([None, 429, 503, None, 500])
    with proxy(server, lambda _: next(statuses)) as address:
        table = read_prometheus(f"http://{address}", START, START + 3600)
    np.testing.assert_array_equal(table.values, read_prometheus(server, START, START + 3600).values)
    with proxy(server, lambda _: 502) as address, pytest.raises(PrometheusError, match="502 Bad Gateway"):
        read_prometheus(f"http://{address}", START, START + 3600)


@pytest.fixture
def guarded(server):
    """The address of a proxy that wants a password or a token."""
    accepted = ("Bearer open", "Basic " + base64.b64encode(b"noc:p@ss").decode())
    with proxy(server, lambda headers: None if headers["Authorization"] in accepted else 401) as address:
        yield address


def test_tokens_and_passwords_are_sent_and_never_shown(guarded):
    assert read_prometheus(f"http://{guarded}", START, START + 600, token="open").links == LINKS
    assert read_prometheus(f"http://noc:p%40ss@{guarded}", START, START + 600).links == LINKS
    with pytest.raises(PrometheusError, match=r"401 .*--prometheus-token") as refusal:
        read_prometheus(f"http://noc:secret@{guarded}", START, START + 600)
    assert "secret" not in str(refusal.value)


def port(number):
    name = f"HundredGigabitEthernet{number}/0/0/{number}.{1000 + number}"
    return {"instance": "r1", "ifName": name, "ifAlias": f"customer {number} (a+b)", "ifIndex": str(number)}


@pytest.fixture(scope="module")
def victoria(tmp_path_factory):
    """600 ports, each at as many Mbit/s as its number. One scrape fails, and marks them all as stale."""
    folder, address = tmp_path_factory.mktemp("victoria"), f"127.0.0.1:{free_port()}"
    seconds = np.arange(-900, 2700, 60) + 7
    series = [
        (
            port(number) | {"__name__": "ifHCInOctets"},
            [
                ((START + second) * 1000 + 250, STALE if second == 607 else 1e12 + second * number * 125_000)
                for second in seconds.tolist()
            ],
        )
        for number in range(1, 601)
    ]
    series.append(
        (port(1) | {"__name__": "ifHighSpeed"}, [((START + s) * 1000, 100) for s in seconds.tolist()])
    )
    flags = [f"-storageDataPath={folder / 'data'}", f"-httpListenAddr={address}", "-retentionPeriod=50y"]
    with server_process([program("victoria-metrics"), *flags], folder / "log", ready="starting http server"):
        url = f"http://{address}"
        wait_for(lambda: "pprof handlers are exposed" in (folder / "log").read_text())
        httpx.post(f"{url}/api/v1/write", content=snappy(version_1(series))).raise_for_status()

        def is_searchable():
            httpx.get(f"{url}/internal/force_flush")
            found = httpx.get(f"{url}/api/v1/series", params={"match[]": '{instance="r1"}', "start": START})
            return len(found.json()["data"]) == len(series)

        wait_for(is_searchable)
        yield url


@pytest.mark.parametrize("left_out", ["*.1600:in", "*[02468]:in"])
def test_victoria_metrics_with_a_failed_scrape_and_hundreds_of_chosen_ports(victoria, left_out):
    table = read_prometheus(victoria, START, START + 1800, selection=Selection(exclude=(left_out,)))
    numbers = [int(link[-6:-3]) for link in table.links]
    assert sorted(numbers) == list(range(1, 600, 1 if "1600" in left_out else 2))
    np.testing.assert_allclose(table.values, np.tile(numbers, (3, 1)) * 1e6)
    assert table.facts[f"r1:{port(1)['ifName']}:in"] == LinkFacts("customer 1 (a+b)", 1e8)


def test_a_servers_configuration_that_is_nested_too_deeply_has_no_labels(monkeypatch):
    monkeypatch.setattr(prometheus_api.Prometheus, "ask", lambda *_: {"yaml": "- " * 5000})
    with closing(prometheus_api.Prometheus("http://127.0.0.1", None)) as server:
        assert server.external_labels() == {}
