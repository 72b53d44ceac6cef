"""Decisions that come out the same wherever they are asked for, and incidents that cost only themselves."""

import numpy as np
import pytest
from sqlalchemy import update

from linklens.monitor.incidents import records
from linklens.store import tables
from tests.api.test_early_pages import LIVE, PORTS, Routers
from tests.incident_traffic import bursts, change, column, row_of, start, still_client
from tests.notify.stand_ins import Clock, drain, stand_in
from tests.service import (
    NET,
    batch,
    create,
    invoke,
    listed,
    ok,
    post,
    scrape,
    service_client,
    traffic,
    write_traffic,
)
from tests.support import read_csv, write_csv

LINKS = ("r1:a:in", "r1:b:in", "r2:a:in", "r2:b:in", "r3:a:in", "r3:b:in")
CALM, HOUR = 9 * 144, 6


def recurring(times, days=16, seed=0):
    """The first link rises by four fifths for two hours, at hours that keep to no clock."""
    table, rows = traffic(days, LINKS, window_seconds=600, seed=seed), CALM + 31 * HOUR * np.arange(times)
    for number, row in enumerate(rows):
        table.values[row : row + 2 * HOUR, 0] *= 1.5 + 0.25 * number
    return table, rows


def mute_first(client, table, rows):
    create(client, window_seconds=600, minimum_size=3e7)
    post(client, table, slice(rows[1]))
    change(client, f"families/{listed(client, 'incidents')[-1]['family']}", muted=True)


def test_a_muted_family_spends_no_pages_and_shows_none(lite):
    table, rows = recurring(3)
    table.values[rows[-1] + 12 * HOUR :, 5] *= 0.5
    mute_first(lite, table, rows)

    post(lite, table, slice(rows[1], rows[-1] + 16 * HOUR))

    _, *muted, halved = listed(lite, "incidents")
    assert [(each["muted_by"], each["paged"]) for each in muted] == [("family", None)] * 2
    assert "family is muted" in muted[0]["unpaged_because"]
    assert halved["paged"] and not halved["muted"]


@pytest.mark.parametrize("delay", [0, 1, 4])
def test_a_flood_elsewhere_pages_during_a_muted_event(lite, delay):
    table, rows = recurring(2)
    table.values[rows[1] + delay : rows[1] + 3 * HOUR, 4] *= 5
    mute_first(lite, table, rows)

    post(lite, table, slice(rows[1], rows[1] + 3 * HOUR))
    ok(lite.post(f"{NET}/families/refit"))

    (flood,) = [each for each in listed(lite, "incidents", paged=True) if each["kind"] == "flood"]
    assert (flood["place"], flood["muted"], flood["open"]) == (["r3:a"], False, True)


@pytest.mark.parametrize("real", [[1], [1, 2, 3]])
def test_a_family_is_muted_up_to_the_limit_that_it_stated(lite, real):
    start(lite, bursts("xxx"))
    for number in real:
        change(lite, f"incidents/{number}", mark="real")
    stated = ok(lite.get(f"{NET}/families/1"))["mute_limit"]

    assert change(lite, "families/1", muted=True)["mute_limit"] == stated > 3 * 2e8


def test_capacities_mean_the_same_in_any_unit_in_the_service_and_the_backtest(lite, tmp_path):
    table = traffic(10, LINKS, window_seconds=600)
    table.values /= 1e6
    table.values[CALM:, 5] = np.random.default_rng(0).uniform(285, 295, 144)
    create(lite, window_seconds=600, unit="Mbit/s", links=LINKS)
    ok(lite.patch(f"{NET}/links", json={"links": [{"name": "r3:b", "capacity": 3e8}]}))
    post(lite, table)
    facts = write_csv(tmp_path / "links.csv", ["name", "capacity"], [["r3:b", 3e8]])
    options = ["--rates", "--unit", "Mbit/s", "--links", facts, "--incidents", tmp_path / "out.csv"]
    invoke("backtest", write_traffic(tmp_path / "traffic.csv", table), *options)

    (served,), (row,) = (
        listed(lite, "incidents", paged=True),
        [x for x in read_csv(tmp_path / "out.csv") if x["paged"]],
    )
    assert (served["kind"], served["summary"]) == (row["kind"], row["summary"])
    assert "is saturated: held at 29" in row["summary"] and " Mbit/s (9" in row["summary"]


def test_two_hours_of_polls_in_one_request_give_the_pages_that_they_give_live(tmp_path):
    def pages(name, is_live):
        with service_client(str(tmp_path / name), clock=(clock := Clock(LIVE))) as client:
            routers, bodies = Routers(client, clock), []
            routers.poll(13)
            if not is_live:
                routers.send = bodies.append
            for factors, states in (([0], ""), ([1, 9], ""), ([0], ",ifOperStatus=2i"), ([1, 1, 1, 0], "")):
                routers.poll(3, factors, states=states or ",ifOperStatus=1i")
                routers.poll(45 if factors == [0] else 24, states=",ifOperStatus=1i")
            if not is_live:
                Routers.send(routers, "\n".join(bodies))
            return [(each["kind"], each["place"], each["paged"]) for each in routers.pages]

    live = pages("live", True)
    assert [place for _, (place,), _ in live] == [PORTS[0], PORTS[1], PORTS[0], PORTS[3]]
    assert pages("at once", False) == live


def test_a_small_link_that_surges_again_and_again_is_named_each_time(lite):
    table = traffic(22, ("big", "small", "c", "d"), window_seconds=600)
    table.values *= [120, 0.3, 1, 1]
    rows = CALM + 29 * HOUR * np.arange(10)
    for row in rows:
        table.values[row : row + 2, 1] *= 8
    create(lite, window_seconds=600)
    post(lite, table)

    starts = {each["start"]: each["links"][0]["link"] for each in listed(lite, "incidents")}
    named = [starts.get(each["time"]) for each in np.array(listed(lite, "verdicts"))[rows] if each["alarm"]]
    assert len(named) >= 5 and set(named) == {"small"}


def test_a_flood_has_its_true_peak_and_a_link_that_fell_days_ago_does_not_page_as_down(lite):
    table = traffic(14, LINKS, window_seconds=600)
    table.values[CALM : CALM + 9, :2] *= 4
    table.values[CALM + 9 : CALM + 12, 0] *= 12
    table.values[CALM + 144 :, 5] *= 0.003
    table.values[CALM + 3 * 144 :, 5] *= 0.1
    create(lite, window_seconds=600, minimum_size=3e7)
    post(lite, table)

    flood, *rest = listed(lite, "incidents")
    assert flood["links"][0]["observed"] == table.values[:, 0].max()
    assert [(each["kind"], each["severity"], each["open"]) for each in rest] == [("drop", "warning", True)]


@pytest.mark.parametrize("damage", ["row", "wording"])
def test_an_incident_that_cannot_be_rendered_costs_only_itself(sqlite_url, monkeypatch, damage):
    table = bursts("xy", length=9)
    clock, describe = Clock(table.times[row_of(1) + 3]), records.describe
    with stand_in() as hook, service_client(sqlite_url, clock=clock, receivers=[hook.receiver()]) as client:
        start(client, table, slice(row_of(0) + 2))
        if damage == "row":
            with client.app.service.database.write() as connection:
                connection.execute(update(tables.incidents).values(detail=b"{", pattern=b""))
            client.app.service.registry._cache.take("net")
        else:
            monkeypatch.setattr(
                records,
                "describe",
                lambda x, unit: 1 / 0 if x.id == 1 and x.peak.links else describe(x, unit),
            )
        assert column(client, "summary") == ["Incident 1 cannot be described; see the log"]
        assert len(scrape(client, "linklens_incident_info")) == 1
        ok(client.get("/v1/attention"))

        post(client, table, slice(row_of(0) + 2, row_of(1) + 2))
        drain(client)

        assert any(x["event"] == "paged" and x["incident"]["summary"].startswith("d ") for x in hook.events)


def test_posted_signals_are_stored_and_checked(lite):
    window = {
        "time": 600,
        "values": {"a": 1e6, "b": 2e6},
        "packets": {"b": 250.5},
        "errors": {"a": 0, "b": 1},
    }
    ok(lite.post(f"{NET}/windows", json=window))

    (stored,) = listed(lite, "windows")
    assert (stored["packets"], stored["errors"], "discards" in stored) == ([None, 250.5], [0, 1], False)
    assert [(each["packets"], each["errors"]) for each in listed(lite, "links")] == [(None, 0), (250.5, 1)]
    ok(lite.post(f"{NET}/windows", json=window))
    for wrong, status, words in (
        ({"errors": {"a": 0, "b": 2}}, 409, "with other errors"),
        ({"errors": {"c": 1}}, 422, "errors: 'c' is not in values"),
        ({"errors": [1, 2]}, 422, "the form of values"),
    ):
        reply = lite.post(f"{NET}/windows", json=window | wrong)
        assert (reply.status_code, words in reply.text) == (status, True)


def test_the_wiring_is_served_survives_a_restart_and_can_be_overruled(database_url):
    table = traffic(
        2, [f"{port}:{way}" for port in ("r1:a", "r2:a", "r1:b", "r3:b") for way in ("in", "out")], 600
    )
    table.values[:, [3, 2]] = table.values[:, [0, 1]]
    with still_client(database_url) as client:
        create(client, window_seconds=600)
        # Behind a live window, so that a rebuild learns it.
        post(client, table, slice(-1, None))
        ok(client.post(f"{NET}/import", json=batch(table)))
        ok(client.post(f"{NET}/import/finish"))
    with still_client(database_url) as client:
        assert ok(client.get(f"{NET}/topology"))["cables"] == [["r1:a", "r2:a"]]
        assert {each["name"]: each["far_end"] for each in listed(client, "links")}["r1:a:in"] == "r2:a:out"

        create(client, window_seconds=600, cables=[["r3:b", "r1:b"]], not_cables=[["r1:a", "r2:a"]])

        assert ok(client.get(f"{NET}/topology"))["cables"] == [["r1:b", "r3:b"]]


def test_a_retired_port_leaves_the_wiring_and_is_found_again_whatever_the_batches(lite):
    ports = ("r1:a", "r2:a", "r1:b", "r3:b")
    table = traffic(3, [f"{port}:{way}" for port in ports for way in ("in", "out")], 600)
    table.values[:, [3, 2, 7, 6]] = table.values[:, [0, 1, 4, 5]]
    table.values[144:200, :2] = np.nan
    table.values[250:, 6] *= 0.9
    found = []
    for name, size in (("whole", 288), ("pieces", 7)):
        create(lite, name, 600)
        post(lite, table, slice(144), name)
        create(lite, name, 600, links=table.links[2:])
        assert ok(lite.get(f"/v1/networks/{name}/topology"))["cables"] == [["r1:b", "r3:b"]]
        for first in range(144, 432, size):
            post(lite, table, slice(first, first + size), name)
        losses = [each["place"] for each in listed(lite, "incidents", name) if each["kind"] == "loss"]
        found.append((ok(lite.get(f"/v1/networks/{name}/topology")), losses))

    assert found[0] == found[1]
    assert found[0][0]["cables"] == [["r1:a", "r2:a"], ["r1:b", "r3:b"]]
    assert found[0][1] == [["r3:b", "r1:b"]]


def test_a_link_does_not_read_as_paging_once_its_family_is_muted(lite):
    table = bursts("xx", length=3)
    start(lite, table, slice(row_of(1) + 3))
    incident = listed(lite, "incidents")[-1]

    def reasons():
        return [each["reason"] for each in listed(lite, "links") if each["incident"] == incident["id"]]

    assert all("has paged" in each for each in reasons()) and reasons()
    change(lite, f"families/{incident['family']}", muted=True)
    assert not any("has paged" in each for each in reasons()) and reasons()
