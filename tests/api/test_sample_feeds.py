"""Prometheus's and Telegraf's requests, through the service."""

import gzip

import numpy as np
import pytest

from linklens.ingest.files import read_files
from linklens.monitor.runtime.housekeeping import SETTLING_SECONDS
from tests.ingest.feeds import START, V1, V2, snappy, snmp, varint, version_1, version_2
from tests.service import create, listed, ok, post, scrape, service_client
from tests.support import shared, wait_for


class Clock:
    def __init__(self, now=START + 86_400):
        self.now = now

    def __call__(self):
        return self.now


def write(client, series, content_type=V1):
    body = snappy({V1: version_1, V2: version_2}[content_type](series))
    headers = {"Content-Type": content_type, "Content-Encoding": "snappy"}
    response = client.post("/v1/networks/net/remote-write", content=body, headers=headers)
    assert response.status_code == 204, response.text
    return response


def port(name, seconds):
    """A series that runs at 8,000 bit/s."""
    return snmp(name), [((START + second) * 1000, 1e9 + 1000 * second) for second in seconds]


def windows(client):
    """Each stored window's values by link."""
    page = ok(client.get("/v1/networks/net/windows"))
    return [dict(zip(page["links"], window["values"], strict=True)) for window in page["windows"]]


def state(client):
    return ok(client.get("/v1/networks/net"))["state"]


@pytest.mark.parametrize("content_type", [V1, V2])
def test_remote_write_needs_no_configuration(sqlite_url, content_type):
    with service_client(sqlite_url, clock=(clock := Clock())) as client:
        series = [port("xe-0", range(0, 1260, 60)), ({"__name__": "up"}, [(START * 1000, 1.0)])]
        written = write(client, series, content_type).headers.get("X-Prometheus-Remote-Write-Samples-Written")
        assert written == ("22" if content_type == V2 else None)
        clock.now += 10
        assert wait_for(lambda: windows(client)) == [{"r1:xe-0:in": pytest.approx(8000)}] * 2
        assert state(client)["dropped"] == {"not_selected": 1}
        assert scrape(client, "linklens_dropped_samples_total", reason="not_selected")[0].value == 1


@pytest.mark.parametrize("path", ["influx", "influx/write?db=telegraf", "influx/api/v2/write?bucket=b&org=o"])
def test_telegraf_gets_a_success_despite_bad_lines(sqlite_url, path):
    lines = [f"net,host=web,interface=eth0 bytes_sent={1000 * t}i {(START + t) * 10**9}" for t in (0, 30, 60)]
    with service_client(sqlite_url) as client:
        create(client, window_seconds=60, grace_seconds=0)
        body = gzip.compress("\n".join(["junk", *lines]).encode())
        headers = {"Content-Type": "text/plain; charset=utf-8", "Content-Encoding": "gzip"}
        assert client.post(f"/v1/networks/net/{path}", content=body, headers=headers).status_code == 204
        assert windows(client) == [{"web:eth0:out": 8000}]
        assert state(client)["dropped"] == {"bad_line": 1}


@pytest.mark.parametrize(("precision", "factor"), [("s", 1), ("ms", 1000), ("us", 10**6)])
def test_times_in_another_unit_get_a_message_that_names_precision(sqlite_url, precision, factor):
    body = "\n".join(
        f"net,host=w,interface=e bytes_sent={1000 * t}i {(START + t) * factor}" for t in (0, 30, 60)
    )
    with service_client(sqlite_url, clock=Clock()) as client:
        create(client, window_seconds=60, grace_seconds=0)
        refusal = client.post("/v1/networks/net/influx", content=body)
        assert (refusal.status_code, "?precision=" in refusal.text) == (400, True)
        assert state(client)["dropped"] == {"precision": 3}
        assert client.post(f"/v1/networks/net/influx?precision={precision}", content=body).status_code == 204


def test_a_network_chooses_its_own_metrics(sqlite_url):
    rule = {"metric": "sessions", "link": "{site}", "kind": "gauge"}
    with service_client(sqlite_url) as client:
        create(client, window_seconds=60, grace_seconds=0, selection={"metrics": [rule]})
        readings = [((START + second) * 1000, second + 10.0) for second in (0, 30, 60)]
        write(client, [({"__name__": "sessions", "site": "oslo"}, readings), port("xe-0", [0, 30, 60])])
        assert windows(client) == [{"oslo": 25}]


@pytest.mark.parametrize(("unit", "load"), [("Mbit/s", 0.008), ("B/s", 1000), ("bit/s", 8000)])
def test_a_history_in_an_unstated_unit_is_no_flood_and_no_loss(sqlite_url, caplog, unit, load):
    times = range(START - 9 * 86_400, START, 3600)
    loads = np.random.default_rng(0).normal(load, load / 50, len(times)).tolist()
    history = [{"time": time, "values": [each]} for time, each in zip(times, loads, strict=True)]
    with service_client(sqlite_url, clock=Clock(START + 7300)) as client:
        create(client, window_seconds=3600, grace_seconds=0, method="adaptive")
        ok(client.post("/v1/networks/net/import", json={"links": ["r1:xe-0:in"], "windows": history}))
        ok(client.post("/v1/networks/net/import/finish"))
        for polls in (range(0, 300, 60), range(300, 3720, 60)):
            write(client, [port("xe-0", polls)])
            assert not listed(client, "incidents", open=True)
        write(client, [port("xe-0", range(3720, 7320, 60))])

        def stored():
            found = ok(client.get(f"/v1/networks/net/windows?start={START - 3600}"))["windows"]
            return [each["values"][0] for each in found]

        assert stored() == pytest.approx([loads[-1], 8000, 8000])
        assert state(client)["dropped"] == {} and not listed(client, "incidents", open=True)
        periods = ok(client.get("/v1/networks/net/maintenance"))["maintenance"]
        assert len(periods) == ("--unit and --replace" in caplog.text) == (unit != "bit/s")
        assert ok(client.get("/v1/networks/net"))["status"] == ("warming" if periods else "scored")

        for period in periods:
            assert client.delete(f"/v1/networks/net/maintenance/{period['id']}").is_success
        for window in history:
            window["values"][0] *= 8000 / load
        body = {"links": ["r1:xe-0:in"], "windows": history}
        ok(client.post("/v1/networks/net/import?replace=true", json=body))
        ok(client.post("/v1/networks/net/import/finish"))
        assert stored() == pytest.approx([8000] * 3, rel=0.1)
        assert ok(client.get("/v1/networks/net"))["status"] == "scored"
        assert not listed(client, "incidents", paged=True)


def test_a_rule_for_a_gauge_leaves_the_octets_in_the_networks_unit(sqlite_url):
    with service_client(sqlite_url, clock=Clock(START + 3600)) as client:
        rule = {"metric": "ifHCOutOctets", "link": "gauge", "kind": "gauge"}
        create(
            client, window_seconds=600, grace_seconds=0, unit="kbit/s", selection={"extra_metrics": [rule]}
        )
        polls = range(0, 720, 60)
        gauge = ({"__name__": "ifHCOutOctets"}, [((START + each) * 1000, 25.0) for each in polls])
        write(client, [port("xe-0", polls), gauge])
        assert windows(client) == [pytest.approx({"gauge": 25, "r1:xe-0:in": 8})]


def test_a_refused_request_creates_nothing(sqlite_url):
    with service_client(sqlite_url) as client:
        for status, body, content_type in [
            (400, b"junk", V1),
            (413, varint(2**30), V1),
            (415, snappy(b""), "application/json"),
        ]:
            headers = {"Content-Type": content_type, "Content-Encoding": "snappy"}
            response = client.post("/v1/networks/net/remote-write", content=body, headers=headers)
            assert response.status_code == status
        assert client.get("/v1/networks/net").status_code == 404


def test_samples_of_an_open_window_survive_a_restart(database_url):
    with service_client(database_url) as client:
        create(client, window_seconds=600, grace_seconds=0)
        write(client, [port("xe-0", range(0, 720, 60))])
        write(client, [port("xe-0", range(720, 1200, 60))])
    with service_client(database_url) as client:
        write(client, [port("xe-0", [1200])])
        assert windows(client) == [{"r1:xe-0:in": pytest.approx(8000)}] * 2


def test_a_silent_link_is_missing_once_the_grace_has_passed(sqlite_url):
    with service_client(sqlite_url, clock=(clock := Clock())) as client:
        write(client, [port("xe-0", range(0, 1260, 60)), port("xe-1", range(0, 660, 60))])
        clock.now += 10
        assert len(wait_for(lambda: windows(client))) == 1
        clock.now += 60 + 120
        wait_for(lambda: len(windows(client)) == 2)
        assert state(client)["missing_links"] == ["r1:xe-1:in"]


def test_after_downtime_the_first_shard_back_does_not_close_the_others_windows(sqlite_url):
    clock = Clock(START + 610)
    with service_client(sqlite_url, clock=clock) as client:
        write(client, [port("xe-0", range(0, 660, 60)), port("xe-1", range(0, 600, 60))])
    clock.now += 7200
    with service_client(sqlite_url, clock=clock) as client:
        write(client, [port("xe-0", range(660, 7860, 60))])
        clock.now += SETTLING_SECONDS + 1
        write(client, [port("xe-1", range(600, 7860, 60))])
        assert windows(client) == [pytest.approx({"r1:xe-0:in": 8000, "r1:xe-1:in": 8000})] * 13


def jittered_counters(table, random):
    """Per link, the times and values of one-minute polls with their own phase, jitter and two resets."""
    edges = np.append(table.times, table.times[-1] + table.window_seconds)
    for rates in table.values.T:
        times = np.arange(edges[0] - 60, edges[-1] + 120, 60) + random.uniform(0, 50)
        times = (times + random.uniform(-5, 5, len(times))).round(3)
        counter = np.interp(times, edges, np.cumsum([0, *rates]) * table.window_seconds / 8).round()
        for reset in np.sort(random.integers(len(times), size=2)):
            counter[reset:] -= counter[reset]
        yield (times * 1000).round().astype(np.int64), counter


def test_abilene_as_jittered_counters_gives_the_alarms_of_its_vectors(sqlite_url):
    table = read_files([shared("data/abilene-july/traffic.csv")])
    counters = list(jittered_counters(table, np.random.default_rng(0)))
    rule = {"metric": "ifHCInOctets", "link": "{ifName}"}
    with service_client(sqlite_url, clock=(clock := Clock())) as client:
        create(client, "direct", 600)
        direct = {verdict["time"]: verdict["alarm"] for verdict in post(client, table, name="direct")}
        create(client, "net", 600, selection={"metrics": [rule]})
        for polls in np.array_split(np.arange(len(counters[0][0])), 100):
            series = [
                (snmp(link), zip(times[polls].tolist(), counter[polls].tolist(), strict=True))
                for link, (times, counter) in zip(table.links, counters, strict=True)
            ]
            for shard in range(4):
                write(client, series[shard::4])
                clock.now += 1
        clock.now += 3600
        wait_for(lambda: state(client)["windows"] == len(direct))
        sampled = {verdict["time"]: verdict["alarm"] for verdict in listed(client, "verdicts")}
        dropped = state(client)["dropped"]
        assert 2 * len(table.links) <= dropped["reset"] <= sum(dropped.values()) < 2.2 * len(table.links)
    agreement = np.mean([sampled[time] == alarm for time, alarm in direct.items()])
    print(f"same alarm in {agreement:.2%} of {len(direct)} windows")
    assert sum(direct.values()) > 50
    assert agreement >= 0.99


def test_a_retired_link_returns_only_while_there_is_room(sqlite_url, monkeypatch):
    monkeypatch.setattr("linklens.monitor.intake.arrangement.MAX_LINKS", 2)
    with service_client(sqlite_url, clock=(clock := Clock())) as client:
        create(client, window_seconds=600, links=["r1:b:in", "r1:c:in"])
        create(client, window_seconds=600, links=["r1:a:in"])
        write(client, [port(name, range(0, 1260, 60)) for name in "abc"])
        clock.now += 10
        wait_for(lambda: windows(client))
        assert ok(client.get("/v1/networks/net"))["links"] == ["r1:a:in", "r1:b:in"]
        assert state(client)["dropped"] == {"too_many_links": 2}
