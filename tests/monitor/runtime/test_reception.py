"""What of a feed's request is stored, and what a bad one can cost."""

import json
from contextlib import closing

import numpy as np
import pytest
from sqlalchemy import select

from linklens.arrays import write_facts
from linklens.ingest.counters import assembler
from linklens.ingest.samples import Samples
from linklens.monitor.inventory import Inventory
from linklens.store import arrays, batches, tables
from linklens.store.database import Database
from tests.ingest.feeds import snappy, snmp, version_1
from tests.service import NET, START, create, listed, ok, scrape, service_client

MINUTES = range(0, 1260, 60)


def counter(seconds, port="a", rate=8000, start=START, field="ifHCInOctets", modulus=2**64, more=""):
    lines = (
        f"interface,source=r1,ifName={port} {field}={at * rate // 8 % modulus}i{more} {start + at}"
        for at in seconds
    )
    return "\n".join(lines)


def send(client, lines):
    return client.post(f"{NET}/influx?precision=s", content=lines)


def rates(client):
    return [window["values"] for window in listed(client, "windows")]


def state(client):
    return ok(client.get(NET))["state"]


@pytest.fixture
def client(sqlite_url):
    with service_client(sqlite_url) as client:
        create(client, window_seconds=600, grace_seconds=0)
        yield client


def test_only_what_was_selected_is_stored(client, sqlite_url, tmp_path, monkeypatch):
    monkeypatch.setattr(client.app.service.inbox, "plan", lambda _name: None)
    ok(send(client, "logins,user=hunter2 count=1i"))
    ok(
        send(
            client, counter([0], more=',note="hunter2"') + "\n" + counter([0], "lo").replace("r1", "hunter2")
        )
    )
    series = [(snmp(), [(START * 1000, 1.0)]), ({"__name__": "hunter2"}, [(START * 1000, 1.0)])]
    ok(client.post(f"{NET}/remote-write", content=snappy(version_1(series))))

    with closing(Database(sqlite_url)) as database, database.read() as connection:
        rows = connection.scalars(select(tables.samples.c.data).where(tables.samples.c.received_at > 0)).all()
    stored = [Samples.from_bytes(row) for row in rows]
    assert [(len(each), each.dropped.total()) for each in stored] == [(0, 1), (1, 2), (1, 1)]
    assert "hunter2" not in repr([(each, [key.labels for key in each.series]) for each in stored])
    assert not any(b"hunter2" in path.read_bytes() for path in tmp_path.glob("linklens.db*"))


def test_a_selection_that_another_replica_has_just_set_loses_nothing(client, sqlite_url):
    ok(send(client, counter([0], "lo")))
    with service_client(sqlite_url) as other:
        ok(other.put(NET, json={"selection": {"exclude": ["*:a:*"]}}))
    ok(send(client, counter(MINUTES, "lo")))
    assert rates(client) == [[pytest.approx(8000)]] * 2


def test_a_request_that_format_2_left_waiting_is_read(client, sqlite_url):
    facts = write_facts({"protocol": "influx", "dialect": "s", "encoding": None})
    data = arrays.pack(facts | {"body": np.frombuffer(counter(MINUTES).encode(), np.uint8)})
    with closing(Database(sqlite_url)) as database:
        arrival = batches.Arrival("net", batches.edition_of(database, "net"), START + 1300, data)
        with database.write() as connection:
            batches.append(connection, [arrival])
    with service_client(sqlite_url) as upgraded:
        assert rates(upgraded) == [[pytest.approx(8000)]] * 2


def test_a_request_that_cannot_be_taken_in_is_set_aside_alone(client, sqlite_url, monkeypatch):
    take = Inventory.take

    def fussy(self, reports, naming):
        assert not any("r1:odd:in" in series.links for series, *_ in reports), "an odd port"
        take(self, reports, naming)

    monkeypatch.setattr(Inventory, "take", fussy)
    for lines in (counter(MINUTES[:5]), counter(MINUTES[:3], "odd"), counter(MINUTES[5:9])):
        ok(send(client, lines))
    (loss,) = state(client)["losses"]
    assert (loss["reason"], loss["count"], "an odd port" in loss["example"]) == ("set_aside", 3, True)
    assert state(client)["failure"] is None
    with service_client(sqlite_url) as restarted:
        ok(send(restarted, counter(MINUTES[9:])))
        assert rates(restarted) == [[pytest.approx(8000)]] * 2


def test_requests_that_wait_are_counted(client, monkeypatch):
    monkeypatch.setattr(client.app.service.inbox, "plan", lambda _name: None)
    for second in MINUTES[:3]:
        ok(send(client, counter([second])))
    assert [sample.value for sample in scrape(client, "linklens_waiting_requests")] == [3]


@pytest.mark.parametrize("step", [604_800, 590_000, 7000])
def test_readings_that_would_fill_decades_or_months_are_refused(client, step):
    reply = send(client, counter(range(0, 2900 * step, step), start=0))
    assert (reply.status_code, "send smaller batches" in reply.text, rates(client)) == (413, True, [])


def test_a_long_backlog_of_one_link_is_scored_in_pieces(client, monkeypatch):
    monkeypatch.setattr(assembler, "MAX_WINDOWS_PER_CLOSE", 50)
    ok(send(client, counter(range(0, 121 * 600, 600))))
    assert rates(client) == [[pytest.approx(8000)]] * 120


@pytest.mark.parametrize(("rate", "unit"), [(130, "Mbit/s"), (170 * 10**6, "bit/s"), (400 * 10**6, None)])
def test_a_narrow_counter_is_a_gap_on_a_link_that_is_known_to_be_too_fast_for_it(client, rate, unit):
    history = [
        {"time": START - 600 * back, "values": {"r1:a:in": rate, "r1:b:in": rate / 10}} for back in (2, 1)
    ]
    ok(client.put(NET, json={"unit": unit}))
    ok(client.post(f"{NET}/import", json={"windows": history}))
    bits, polls = rate * 10 ** (6 * (unit == "Mbit/s")), range(0, 40 * 300 + 1, 300)
    for at in np.array_split(polls, 4):
        ports = (
            counter(at.tolist(), port, own, field="ifInOctets", modulus=2**32)
            for port, own in {"a": bits, "b": bits // 10}.items()
        )
        ok(send(client, "\n".join(ports)))
    assert rates(client)[2:] == [[None, pytest.approx(rate / 10)]] * 20
    assert state(client)["dropped"]["ambiguous_wrap"] == 40


def test_a_feed_that_yields_no_link_says_so_with_a_rule_that_reads_it(client, caplog):
    ok(send(client, "cpu,host=poller idle=90"))
    ok(send(client, lines := counter(MINUTES, field="bytes_received")))
    ok(send(client, "mem,host=poller used=5i"))
    unread = state(client)["unread"]
    assert unread["examples"] == ['interface_bytes_received{ifName="a", source="r1"}']
    assert unread["examples"][0] in caplog.text and json.dumps(unread["settings"]) in caplog.text
    standing = ok(client.get(f"{NET}/standing"))
    assert (standing["word"], standing["needs_attention"]) == ("unscored", True)

    ok(client.put(NET, json=unread["settings"]))
    ok(send(client, lines))
    ok(send(client, "mem,host=poller used=5i"))
    assert (rates(client), state(client)["unread"]) == ([[pytest.approx(8000)]] * 2, None)


def test_rules_that_replace_the_collectors_are_said_to_once(sqlite_url, caplog):
    now, rules = [START], [{"metric": "ifHCInOctets", "link": "{ifName}"}]
    with service_client(sqlite_url, clock=lambda: now[0]) as client:
        create(client, selection={"metrics": rules})
        for other in ("cpu,host=h idle=9", *["net,host=h,interface=eth0 bytes_recv=1i"] * 2):
            now[0] += 60
            ok(send(client, counter([now[0] - START], more=",ifInOctets=1i") + "\n" + other))
    (message,) = caplog.messages
    assert "'h:eth0:in', because selection.metrics replaces" in message


def test_telegrafs_output_for_influxdb_3(client):
    ok(client.post(f"{NET}/influx/api/v3/write_lp?db=telegraf", content=counter(MINUTES)))
    assert rates(client) == [[pytest.approx(8000)]] * 2
