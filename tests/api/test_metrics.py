import sqlite3
import subprocess
from contextlib import closing

import numpy as np

from linklens.api import metrics, series
from linklens.monitor.incidents.records import EXPOSED_SECONDS
from linklens.store import engines, tokens
from linklens.store.tokens import Grant
from tests.service import HOUR, START, batch, create, listed, ok, post, scrape, service_client, traffic
from tests.support import program, wait_for

HOSTILE = ('a"b\\', 'x"} 1 # \\n', "<script>,{}", "東京→Zürich", "e", "f")
SPIKE = 8 * 24


def spiky(*spikes, **options):
    table = traffic(10, **options)
    table.values[list(spikes), 0] *= 4
    return table


def value(client, name, **labels):
    (sample,) = scrape(client, f"linklens_{name}", **labels)
    return sample.value


def open_states(client, **labels):
    samples = scrape(client, "linklens_incident_open", **labels)
    return {int(sample.labels["incident"]): sample.value for sample in samples}


def test_metrics_agree_with_the_api_and_pass_promtool(client):
    table = spiky(SPIKE, links=HOSTILE)
    table.values[SPIKE, -1] = np.nan
    create(client, minimum_size=1e8)
    create(client, "empty")
    verdicts = post(client, table, slice(1)) + post(client, table, slice(1, SPIKE + 1))
    assert client.post("/v1/networks/net/windows", json={"time": START, "values": [-1]}).status_code == 422

    last, window = verdicts[-1], listed(client, "windows")[-1]
    expected = {
        "alarm": 1,
        "score": last["score"],
        "q": last["q"]["statistic"],
        "q_limit": last["q"]["limit"],
        "density": last["kde"]["density"],
        "density_limit": last["kde"]["limit"],
        "model_version": last["model_version"],
        "last_window_timestamp_seconds": table.times[SPIKE],
        "links": 6,
        "missing_links": 1,
        "windows_total": SPIKE + 1,
        "alarms_total": sum(verdict["alarm"] for verdict in verdicts),
        "retrains_total": len(listed(client, "models")),
        "refusals_total": 1,
        "incident_open": 1,
        "incident_start_timestamp_seconds": table.times[SPIKE],
    }
    assert {name: value(client, name, network="net") for name in expected} == expected
    for name, field in zip(series.LINK_GAUGES, ("values", "expected", "deviations"), strict=True):
        found = {sample.labels["link"]: sample.value for sample in scrape(client, f"linklens_{name}")}
        assert found.keys() == set(HOSTILE[:-1])
        np.testing.assert_allclose([found[link] for link in HOSTILE[:-1]], window[field][:-1], rtol=1e-6)
    (incident,) = listed(client, "incidents")
    assert value(client, "incident_info", summary=incident["summary"], direction="rise") == 1
    assert value(client, "status", network="empty", status="warming") == 1
    assert (value(client, "networks"), value(client, "database_up")) == (2, 1)
    assert value(client, "retrain_duration_seconds_count") == expected["retrains_total"]

    command = [program("promtool"), "check", "metrics"]
    checked = subprocess.run(command, input=client.get("/metrics").content, capture_output=True, check=False)
    assert (checked.returncode, checked.stderr) == (0, b"")


def test_a_closed_incident_stays_for_a_while_on_every_replica(database_url):
    now = [START + 11 * 24 * HOUR]
    with (
        service_client(database_url, clock=lambda: now[0]) as writer,
        service_client(database_url, clock=lambda: now[0]) as other,
    ):
        create(writer, minimum_size=1e8)
        post(writer, spiky(SPIKE, 239))
        assert open_states(other) == {1: 0, 2: 1}
        now[0] += EXPOSED_SECONDS - 1
        assert open_states(other) == {1: 0, 2: 1}
        now[0] += 2
        assert open_states(other) == {2: 1}


def test_provisional_imported_and_muted_incidents_are_left_out(client):
    for name in ("provisional", "imported", "muted"):
        create(client, name, minimum_size=1e8)
    post(client, spiky(100), slice(101), "provisional")
    ok(client.post("/v1/networks/imported/import", json=batch(spiky(239))))
    post(client, spiky(239), name="muted")
    assert [sample.labels["network"] for sample in scrape(client, "linklens_incident_info")] == ["muted"]
    period = {"start": START + 230 * HOUR, "end": START + 250 * HOUR}
    ok(client.post("/v1/networks/muted/maintenance", json=period))
    assert [sample.value for sample in scrape(client, "linklens_incidents_total")] == [1, 1, 1]
    assert scrape(client, "linklens_incident_info") == scrape(client, "linklens_incident_open") == []


def test_link_series_are_bounded_and_go_to_the_most_deviating(sqlite_url, monkeypatch):
    table = traffic(2, links=[f"link-{number}" for number in range(150)])
    table.values[-1, -1] = 0
    with service_client(sqlite_url) as client:
        for name in ("net", "twin"):
            create(client, name)
            post(client, table, name=name)
        assert len(scrape(client, "linklens_link_deviation")) == 2 * series.MAX_LINKS_PER_NETWORK
        monkeypatch.setattr(metrics, "MAX_LINKS_PER_SCRAPE", 3)
        assert [sample.labels for sample in scrape(client, "linklens_link_deviation")] == [
            {"network": name, "link": "link-149"} for name in ("net", "twin")
        ]


def test_incident_series_are_bounded_but_keep_the_open_and_the_last_to_close(client, monkeypatch):
    for name in ("twin", "net"):
        create(client, name, minimum_size=5e7)
        table = traffic(10)
        table.values[range(179, 240, 10), [0, 1, 2, 3, 4, 5, 0]] = 0
        post(client, table, name=name)
    assert open_states(client, network="net") == dict.fromkeys(range(1, 7), 0) | {7: 1}
    monkeypatch.setattr(metrics, "MAX_CLOSED_INCIDENTS_PER_SCRAPE", 1)
    assert open_states(client, network="net") == {6: 0, 7: 1}
    assert open_states(client, network="twin") == {7: 1}


def test_a_replay_exposes_only_the_incidents_of_its_last_week(client):
    table = traffic(20)
    table.values[[200, 400], 0] *= 9
    create(client, minimum_size=1e8)
    post(client, table)
    assert open_states(client, network="net") == {2: 0}


def test_an_incident_carries_its_family_and_priority(sqlite_url):
    table = spiky(200, 210, 220)
    table.values[230, 3] *= 4
    with service_client(sqlite_url) as client:
        create(client, minimum_size=1e8)
        post(client, table)
        assert {sample.labels.get("priority") for sample in scrape(client, "linklens_incident_info")} == {
            None
        }
        for incident, mark in [(1, "benign"), (4, "real")]:
            ok(client.patch(f"/v1/networks/net/incidents/{incident}", json={"mark": mark}))
        ok(client.post("/v1/networks/net/families/refit"))
        first, _, third, _ = listed(client, "incidents")
        assert value(client, "incident_info", incident="1", novel="true", ordinal="1") == 1
        (sample,) = scrape(client, "linklens_incident_info", incident="3", novel="false", ordinal="3")
        assert (sample.labels["family"], sample.labels["kinship"]) == (str(first["family"]), third["kinship"])
        assert abs(float(sample.labels["priority"]) - third["priority"]) <= 0.005
        assert value(client, "family_refits_total") >= 1

        ok(client.patch(f"/v1/networks/net/families/{first['family']}", json={"muted": True}))
        assert open_states(client).keys() == {1, 4}


def test_clients_cannot_mint_series(sqlite_url):
    with service_client(sqlite_url) as client:

        def series_after_refusals(name):
            client.post(f"/v1/networks/{name}/windows", json={})
            client.get(f"/v1/networks/{name}")
            client.get(f"/{name}")
            return {line.rpartition(" ")[0] for line in client.get("/metrics").text.splitlines()}

        client.get("/metrics")
        assert series_after_refusals("first") == series_after_refusals("second")


def test_a_token_for_one_network_sees_no_other(sqlite_url):
    with service_client(sqlite_url) as client:
        for name in ("mine", "theirs"):
            create(client, name, minimum_size=1e8)
            post(client, spiky(239), name=name)
        tokens.add(client.app.service.database, Grant("one", "read", "mine"), "secret")
        wait_for(lambda: client.get("/metrics").status_code == 401)
        client.headers["Authorization"] = "Bearer secret"
        assert value(client, "incident_open", network="mine") == 1
        assert "theirs" not in client.get("/metrics").text


def test_a_database_that_is_gone_is_reported_and_nothing_else(sqlite_url, tmp_path):
    with service_client(sqlite_url) as client:
        create(client)
        (tmp_path / "linklens.db").rename(tmp_path / "away.db")
        reply = client.get("/metrics")
        assert reply.status_code == 200
        assert [line for line in reply.text.splitlines() if line[0] != "#"] == ["linklens_database_up 0.0"]
        (tmp_path / "away.db").rename(tmp_path / "linklens.db")
        assert (value(client, "database_up"), value(client, "networks")) == (1, 1)


def test_a_database_that_takes_no_writes_is_reported_beside_the_networks(sqlite_url, tmp_path, monkeypatch):
    monkeypatch.setattr(engines, "WAIT_SECONDS", 0.1)
    with service_client(sqlite_url) as client:
        create(client)
        with closing(sqlite3.connect(tmp_path / "linklens.db", isolation_level=None)) as holder:
            holder.execute("BEGIN IMMEDIATE")
            assert client.put("/v1/networks/net", json={"alpha": 0.01}).status_code == 503
            assert (value(client, "database_up"), value(client, "networks")) == (0, 1)
        assert value(client, "database_up") == 1


def test_a_timed_out_upload_has_a_series_before_it_first_happens(sqlite_url):
    with service_client(sqlite_url) as client:
        (sample,) = scrape(client, "linklens_request_failures_total", status="408")

    assert sample.value == 0
