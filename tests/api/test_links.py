"""What the service knows of each link: its facts, its life, and why it has no value."""

import time

import numpy as np
import pytest
from sqlalchemy import func, select

from linklens.detect.settings import DAY
from linklens.ingest.table import Table
from linklens.store import reader, tables
from tests.api.test_sample_feeds import Clock, port, state, windows, write
from tests.ingest.feeds import START, V1, V2, snmp
from tests.service import HOUR, NET, batch, create, listed, ok, post, scrape, service_client, traffic
from tests.support import shared

FACTS = ("description", "capacity", "admin_status", "oper_status")
MINUTES = range(0, 660, 60)


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def fed(sqlite_url, clock):
    with service_client(sqlite_url, clock=clock) as client:
        create(client, window_seconds=600, grace_seconds=0)
        yield client


def links(client, *fields, **query):
    found = listed(client, "links", **query)
    return {link["name"]: tuple(link[field] for field in fields) if fields else link for link in found}


def told(metric, value, second=0, name="a", **labels):
    return snmp(name, metric, **labels), [((START + second) * 1000, value)]


def influx(client, lines):
    assert client.post(f"{NET}/influx?precision=s", content="\n".join(lines)).status_code == 204


@pytest.mark.parametrize("version", [V1, V2])
def test_snmp_exporter_tells_of_its_ports(fed, version):
    facts = [told("ifHighSpeed", 10_000), told("ifSpeed", 2**32 - 1), told("ifAdminStatus", 1)]
    write(fed, [port("a", MINUTES), *facts, told("ifOperStatus", 1)], version)

    assert listed(fed, "links") == [
        {
            "name": "r1:a:in",
            "description": "uplink",
            "capacity": 1e10,
            "groups": [],
            "state": "up",
            "condition": "stale",
            "reason": "Nothing is known of it now: the newest window is that of 2023-11-15T00:00:00Z. "
            "Then: It carries 8 kbit/s. What is usual for it is not known yet.",
            "admin_status": "up",
            "oper_status": "up",
            "last_reading": {"time": "2023-11-15T00:00:00Z", "value": pytest.approx(8000)},
            "expected": None,
            "deviation": None,
            "share": pytest.approx(8000 / 1e10),
            **dict.fromkeys(("packets", "errors", "discards", "far_end", "bundle", "incident", "usage")),
            "last_sample": {"time": "2023-11-15T00:10:00Z", "value": 1e9 + 600_000},
            "last_gap": None,
            "kept_apart_from": None,
        }
    ]
    assert state(fed)["dropped"] == {}


def test_the_newest_word_counts_whatever_the_order(fed):
    def edited(alias, seconds):
        return snmp("a", ifAlias=alias), port("a", seconds)[1]

    write(fed, [edited("new\nline", [120, 180]), told("ifAdminStatus", 2, 180), told("ifHighSpeed", 1000)])
    write(fed, [edited("old", [0, 60]), told("ifAdminStatus", 1, 60), told("ifHighSpeed", 0, 180)])
    write(fed, [told("ifOperStatus", 2, 10 * DAY)])
    assert links(fed, *FACTS, "state") == {"r1:a:in": ("new line", 1e9, "down", None, "shut")}

    write(fed, [edited("old", [240])])
    assert links(fed, "description") == {"r1:a:in": ("old",)}


def test_node_exporter_tells_of_its_devices(fed):
    def node(metric, device, value, **labels):
        labels |= {"__name__": f"node_network_{metric}", "instance": "web", "device": device}
        return labels, [(START * 1000, value)]

    series = [node("receive_bytes_total", device, 5) for device in ("eth0", "eth1", "wg0")]
    series += [node("speed_bytes", "eth0", 1.25e9), node("speed_bytes", "wg0", -125_000)]
    series += [node("info", "eth0", 1, ifalias="to core", adminstate="up", operstate="up")]
    series += [node("info", "wg0", 1, operstate="unknown"), node("up", "wg0", 0)]
    write(fed, [*series, node("up", "eth1", 0), node("flags", "eth1", 4098)])

    assert links(fed, *FACTS) == {
        "web:eth0:in": ("to core", 1e10, "up", "up"),
        "web:eth1:in": (None, None, "down", "down"),
        "web:wg0:in": (None, None, None, None),
    }


@pytest.mark.parametrize("down", ["2i", "7i", '"down"', '"lowerLayerDown(7)"'])
def test_telegraf_tells_of_its_ports_under_any_rule(fed, down):
    ok(fed.put(NET, json={"selection": {"metrics": [{"metric": "ifHCInOctets", "link": "{ifName}"}]}}))
    fields = f'ifHCInOctets=1i,ifAlias="to \\"Oslo\\"",ifHighSpeed=100i,ifAdminStatus=1i,ifOperStatus={down}'
    influx(fed, [f"interface,source=r1,ifName=a {fields} {START}"])

    assert links(fed, *FACTS, "state") == {"a": ('to "Oslo"', 1e8, "up", "down", "down")}


def test_the_operator_goes_before_the_feed_and_the_feed_before_an_import(fed):
    write(
        fed,
        [port("a", MINUTES), (snmp("a", "ifHCOutOctets"), port("a", MINUTES)[1]), told("ifHighSpeed", 1000)],
    )
    imported = {"name": "r1:a:in", "description": None, "capacity": 1e8, "oper_status": "up"}
    ok(fed.post(f"{NET}/import/links", json={"links": [imported]}))
    assert links(fed, *FACTS)["r1:a:in"] == ("uplink", 1e9, None, "up")

    given = [{"name": "r1:a", "capacity": 2e8}, {"name": "r9:z:in", "description": "planned"}]
    assert ok(fed.patch(f"{NET}/links", json={"links": given})) == {"unknown": ["r9:z:in"]}
    assert links(fed, "capacity", "state") == {
        "r1:a:in": (2e8, "up"),
        "r1:a:out": (2e8, "up"),
        "r9:z:in": (None, "waiting"),
    }

    withdrawn = [{"name": "r1:a:in", "capacity": None}, {"name": "r9:z:in", "description": None}]
    ok(fed.patch(f"{NET}/links", json={"links": withdrawn}))
    assert links(fed, "capacity") == {"r1:a:in": (1e9,), "r1:a:out": (2e8,)}


def test_a_port_can_be_described_before_it_reports(fed):
    ok(fed.patch(f"{NET}/links", json={"links": [{"name": "r1:a", "capacity": 2e8}]}))
    write(fed, [port("a", MINUTES)])
    assert links(fed, "capacity") == {"r1:a:in": (2e8,)}


@pytest.mark.parametrize(("admin", "pages"), [([1], True), ([2], False), ([2, 1], False)])
def test_a_port_that_was_shut_does_not_page_and_one_that_died_is_named_with_its_description(
    client, admin, pages
):
    table = traffic(9, [f"r{number}:a:in" for number in range(1, 7)])
    table.values[-1, 0], start = 0, int(table.times[-1]) - START
    create(client, unit="bit/s")
    post(client, table, slice(-1))
    write(
        client, [told("ifAdminStatus", status, start + 3000 * number) for number, status in enumerate(admin)]
    )
    ok(client.patch(f"{NET}/links", json={"links": [{"name": "r1:a", "description": "to Frankfurt"}]}))
    post(client, table, [-1])

    incident = listed(client, "incidents")[-1]
    assert (incident["paged"] is not None, "to Frankfurt" in incident["summary"]) == (pages, True)


def test_a_port_that_an_import_left_shut_is_not_shut_once_it_carries_traffic(client):
    table = traffic(1, ("a", "b"))
    table.values[:, 1] = 0
    create(client)
    ok(client.post(f"{NET}/import", json=batch(table, slice(12))))
    ok(
        client.post(
            f"{NET}/import/links", json={"links": [{"name": name, "admin_status": "down"} for name in "ab"]}
        )
    )
    post(client, table, slice(12, None))

    assert links(client, "state") == {"a": ("up",), "b": ("shut",)}


def test_replicas_and_a_restart_know_the_same(database_url):
    with service_client(database_url) as one, service_client(database_url) as other:
        create(one, window_seconds=600, grace_seconds=0)
        write(one, [port("a", MINUTES), port("b", MINUTES), told("ifOperStatus", 1)])
        write(other, [told("ifOperStatus", 2, 60)])
        ok(other.patch(f"{NET}/links", json={"links": [{"name": "gone", "capacity": 1}]}))
        write(one, [told("ifOperStatus", 1, 120), port("a", range(660, 1260, 60))])
        ok(other.patch(f"{NET}/links", json={"links": [{"name": "gone", "capacity": None}]}))
        ok(other.post(f"{NET}/links/rename", json={"old": "r1:a:in", "new": "Zu\u0308rich"}))
        write(one, [told("ifHighSpeed", 1000)])
        known = links(one)
        assert links(other) == known
    with service_client(database_url) as client:
        assert links(client) == known
        assert links(client, *FACTS) == {
            "Zu\u0308rich": ("uplink", 1e9, None, "up"),
            "r1:b:in": ("uplink", *[None] * 3),
        }


def test_an_unchanged_report_writes_nothing(fed):
    def revision():
        return reader.find_network(fed.app.service.database, "net").revision

    write(fed, [port("a", MINUTES), told("ifHighSpeed", 1000), told("ifOperStatus", 1)])
    before = revision()
    write(fed, [told("ifHighSpeed", 1000, 60), told("ifOperStatus", 1, 60)])
    assert revision() == before


def test_links_are_paged_chosen_and_grouped(client):
    create(client, groups=[{"name": "lab", "descriptions": ["lab*"], "action": "ignore"}])
    ok(
        client.post(
            f"{NET}/windows", json={"time": START, "values": {"a1": 1, "a2": None, "a3": None, "b": 4}}
        )
    )
    ok(client.patch(f"{NET}/links", json={"links": [{"name": "a3", "description": "lab rack"}]}))

    assert links(client, "state", "groups", limit=1, match=["a[12]", "*rack"]) == {
        "a1": ("up", []),
        "a2": ("missing", []),
        "a3": ("ignored", ["lab"]),
    }
    assert list(links(client, state="missing")) == state(client)["missing_links"] == ["a2"]


@pytest.mark.parametrize(
    ("case", "expected"),
    [
        ("wraps-despite-its-name", {"h1:en0:in": 4e8}),
        ("wide-counter-stuck", {"sw1:gi1:in": 2e7}),
        (
            "gnmi",
            {
                "sw1:Ethernet1:in": 4e8,
                "sw1:Ethernet1:out": 2e8,
                "sw1:Ethernet2:in": 1e8,
                "sw1:Ethernet2:out": 5e7,
            },
        ),
        ("quoted-counters", {"r1:eth1:in": 1e8}),
        (
            "one-description-two-ports",
            {"gw1:Example Adapter (ifIndex=2):in": 9e8, "gw1:Example Adapter (ifIndex=3):in": 1e8},
        ),
    ],
)
def test_faults_that_users_of_other_tools_have_reported(client, case, expected):
    create(client, window_seconds=600, grace_seconds=0)
    ok(client.post(f"{NET}/influx", content=shared(f"cases/{case}.lp").read_bytes()))

    assert len(found := windows(client)) >= (4 if case == "gnmi" else 6)
    assert found == [pytest.approx(expected)] * len(found)
    assert state(client)["losses"] == []


def test_ports_that_are_kept_apart_say_so_and_keep_their_own_facts(fed, caplog):
    lines = [
        f"interface,source=r1,ifName=a,site={site},ifAlias=to\\ {site} "
        f"ifHCInOctets={base + second * 1000}i,ifHighSpeed={speed}i {START + second}"
        for second in MINUTES
        for site, base, speed in (("oslo", 10**12, 1000), ("rome", 10**11, 100))
    ]
    influx(fed, lines)

    assert links(fed, "description", "capacity", "kept_apart_from") == {
        "r1:a (site=oslo):in": ("to oslo", 1e9, "r1:a:in"),
        "r1:a (site=rome):in": ("to rome", 1e8, "r1:a:in"),
    }
    assert "'r1:a (site=rome):in'" in caplog.text


def test_a_stored_link_keeps_its_spelling_by_every_route(fed):
    stored, other = "r1:Zu\u0308rich\u00a01:in", "r1:Z\u00fcrich 1:in"
    ok(fed.post(f"{NET}/windows", json={"time": START - 1200, "values": {stored: 1, other: None}}))
    ok(fed.post(f"{NET}/windows", json={"time": START - 600, "values": {other: 2}}))
    ok(fed.put(NET, json={"links": [other], "unit": "bit/s"}))
    write(fed, [port("Z\u00fcrich\u202f1", MINUTES)])

    assert windows(fed) == [{stored: 1}, {stored: 2}, {stored: pytest.approx(8000)}]
    assert links(fed, "description") == {stored: ("uplink",)}


def test_each_link_says_why_it_has_no_value(fed, clock, caplog):
    def ahead(seconds):
        return snmp("ahead"), [((clock.now + 3600 + second) * 1000, 5.0) for second in seconds]

    def narrow(seconds):
        return snmp("narrow", "ifInOctets"), port("narrow", seconds)[1]

    nameless = {"__name__": "ifHCInOctets", "instance": "r1"}, [(START * 1000, 1.0)]
    speed, other = told("ifHighSpeed", 1000, name="narrow"), ({"__name__": "up"}, [(START * 1000, 1.0)])
    write(
        fed, [port("a", MINUTES), port("gone", MINUTES), ahead([0]), narrow(MINUTES), speed, nameless, other]
    )
    clock.now += 100
    write(fed, [port("a", range(660, 1260, 60)), ahead([1]), narrow(range(660, 1260, 60))])
    clock.now += 100
    write(fed, [port("a", [1260]), narrow([1260])])

    found = links(fed)
    assert {
        name: (link["state"], (link["last_gap"] or {}).get("reason")) for name, link in found.items()
    } == {
        "r1:a:in": ("up", None),
        "r1:ahead:in": ("waiting", "future"),
        "r1:gone:in": ("missing", "no_data"),
        "r1:narrow:in": ("waiting", "ambiguous_wrap"),
    }
    assert found["r1:gone:in"]["last_reading"] == {
        "time": "2023-11-15T00:00:00Z",
        "value": pytest.approx(8000),
    }
    assert found["r1:gone:in"]["last_gap"]["time"] == "2023-11-15T00:10:00Z"
    examples = {loss["reason"]: loss["example"] for loss in state(fed)["losses"]}
    assert examples == {
        "bad_name": 'ifHCInOctets{"instance":"r1"}',
        "future": "r1:ahead:in, stamped 2023-11-16T01:01:41Z",
        "ambiguous_wrap": "r1:narrow:in, stamped 2023-11-15T00:20:00Z",
    }
    assert [caplog.text.count(f"as {reason}, such as") for reason in examples] == [1, 1, 1]
    lost = {each.labels["reason"]: each.value for each in scrape(fed, "linklens_lost_samples_total")}
    assert (lost["future"], lost["late"], "not_selected" in lost) == (2, 0, False)


def test_a_refused_request_shows_in_the_status_and_tells_telegraf_why(fed):
    assert state(fed)["refusals"] is None
    refused = fed.post(f"{NET}/influx?precision=days", content="a b=1").json()

    assert "precision is 'days'" in refused["message"]
    assert fed.post("/api/v2/write", content="a b=1").json()["message"] == "Not Found"
    assert state(fed)["refusals"] == {
        "count": 1,
        "time": "2023-11-16T00:00:00Z",
        "status": 400,
        "detail": refused["detail"],
    }


def renamed_daily(days):
    """Four steady links, and one that has a new name each day."""
    table = traffic(days, [*"abcd", *(f"day {day}" for day in range(days))])
    table.values[:, 4:][(np.arange(len(table.times)) // 24)[:, None] != np.arange(days)] = np.nan
    return table


def by_name(table, row):
    values = zip(table.links, table.values[row].tolist(), strict=True)
    return {"time": int(table.times[row]), "values": {name: value for name, value in values if value >= 0}}


def test_a_link_retires_after_a_week_without_a_value_in_a_batch_as_one_by_one(lite):
    table = renamed_daily(12)
    posted = [by_name(table, row) for row in range(len(table.times))]
    create(lite), create(lite, "batch")
    single = [ok(lite.post(f"{NET}/windows", json=window)) for window in posted]
    batched = ok(lite.post("/v1/networks/batch/windows", json={"windows": posted}))["verdicts"]

    assert state(lite)["retired_links"] == [f"day {day}" for day in range(4)]
    assert state(lite)["missing_links"] == [f"day {day}" for day in range(4, 11)]
    assert listed(lite, "links") == listed(lite, "links", "batch")
    assert [each["alarm"] for each in batched] == [each["alarm"] for each in single]
    assert links(lite)["day 0"]["last_reading"] == {
        "time": "2024-01-01T23:00:00Z",
        "value": table.values[23, 4],
    }

    ok(lite.post(f"{NET}/windows", json={"time": int(table.times[-1]) + HOUR, "values": {"day 0": 1}}))
    assert links(lite, "state")["day 0"] == ("up",)


def test_an_outage_of_the_whole_feed_retires_nothing(lite):
    create(lite)
    for day, values in ((0, {"a": 1, "b": 1}), (20, {"a": 1}), (21, {"a": 1})):
        ok(lite.post(f"{NET}/windows", json={"time": START + day * DAY, "values": values}))
    assert state(lite)["retired_links"] == []


def test_a_sender_of_bare_arrays_keeps_its_columns(lite):
    table = renamed_daily(10)
    create(lite, links=list(table.links))
    ok(lite.post(f"{NET}/windows", json={"windows": batch(table)["windows"]}))
    assert ok(lite.get(NET))["links"] == list(table.links)


def test_a_link_that_is_gone_costs_each_window_less_than_a_bit(client):
    create(client)
    ok(
        client.post(
            f"{NET}/windows", json={"time": START, "values": {f"old {number}": 1 for number in range(800)}}
        )
    )
    ok(client.post(f"{NET}/windows", json={"time": START + HOUR, "values": {"new": 2.5}}))

    size = select(func.length(tables.windows.c.observed)).order_by(tables.windows.c.time)
    full, sparse = (row[0] for row in reader.fetch(client.app.service.database, size))
    assert full == 6400 and sparse < 50
    assert listed(client, "windows")[1]["values"] == [None] * 800 + [2.5]


def test_an_import_under_other_names_is_told_so_with_the_mapping(fed, caplog):
    names = ["R1.example.net - GigabitEthernet0/1 In", "R1.example.net - GigabitEthernet0/2 In", "spare"]
    ok(fed.post(f"{NET}/import", json=batch(Table(names, np.array([START - 600]), np.ones((1, 3)), 600))))
    write(fed, [port("Gi0/1", MINUTES), port("Gi0/2", MINUTES), port("Te0/1", MINUTES)])
    mapping = {names[0]: "r1:Gi0/1:in", names[1]: "r1:Gi0/2:in"}

    assert ok(fed.post(f"{NET}/links/match", json={"names": names})) == {
        "live": 3,
        "matched": 0,
        "mapping": mapping,
    }
    assert ok(fed.post(f"{NET}/links/match", json={}))["mapping"] == mapping
    assert "match-links net" in caplog.text


def test_a_shut_port_is_only_said_to_be_shut(client):
    table = traffic(2, "ab", start=(int(time.time()) // 3600 - 48) * 3600)
    table.values[-2:] = [[np.nan, np.nan]]
    create(client)
    post(client, table)
    ok(client.patch(f"{NET}/links", json={"links": [{"name": "a", "admin_status": "down"}]}))
    shut, lost = listed(client, "links")

    assert (shut["condition"], shut["reason"], shut["last_gap"]) == (
        "shut",
        "The port was shut on purpose.",
        None,
    )
    assert "still polls it" in lost["last_gap"]["explanation"]


def test_windows_are_scored_while_patterns_are_matched(lite, monkeypatch):
    table, verdicts = traffic(1), []
    create(lite)
    post(lite, table, slice(-1))

    def matcher(_patterns):
        verdicts.extend(post(lite, table, slice(-1, None)))
        return bool

    monkeypatch.setattr("linklens.queries.link_search.link_matcher", matcher)

    assert len(listed(lite, "links", match="*")) == 6
    assert len(verdicts) == 1
