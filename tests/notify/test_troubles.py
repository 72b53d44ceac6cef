import re

import pytest

from linklens.cli.server import demo
from linklens.detect.detector import Detector
from linklens.detect.settings import DAY
from linklens.notify import notifier
from linklens.notify.troubles import TroubleWatch
from linklens.store import outbox, tables
from tests.notify.stand_ins import Clock, drain, stand_in
from tests.service import HOUR, NET, batch, create, ok, post, scrape, service_client, traffic
from tests.support import wait_for

TABLE = traffic(1)


class Watched:
    def __init__(self, client, clock, receivers):
        self.client, self.clock, self._receivers = client, clock, receivers
        self.restart()

    def restart(self):
        self._watch = TroubleWatch(self.client.app.service.database, self._receivers, self.clock)

    def after(self, *seconds):
        for each in seconds:
            self.clock.now += each
            self._watch.look()
        drain(self.client)


@pytest.fixture
def watched(database_url, hook, monkeypatch):
    # The test does the looking.
    monkeypatch.setattr(notifier.Notifier, "_look", lambda _: 3600)
    clock, receivers = Clock(TABLE.times[-1]), [hook.receiver(groups=["core"])]
    with service_client(database_url, clock=clock, receivers=receivers) as client:
        create(client)
        yield Watched(client, clock, receivers)


def test_a_silent_feed_pages_once_until_data_come(watched, hook):
    post(watched.client, TABLE, slice(-1))
    watched.after(3 * HOUR, 1, 119)
    assert hook.story == []

    watched.after(1, HOUR)
    watched.restart()
    watched.after(1, HOUR)
    assert hook.story == [("feed_silent", "paged")]
    assert hook.events[0]["incident"]["summary"] == "The feed is silent: no data since 2024-01-01T23:00:00Z"

    post(watched.client, TABLE, slice(-1, None))
    watched.after(1, 1)
    assert hook.story == [("feed_silent", "paged"), ("feed_silent", "resolved")]


def poll(watched, minutes, line):
    for _ in range(minutes):
        watched.clock.now += 60
        now = int(watched.clock.now)
        body = "interface,source=r1,ifName=a ifHighSpeed=10000i," + line(now, now * 600_000_000)
        assert watched.client.post("/v1/networks/fed/influx", content=body).status_code < 500
        ok(watched.client.get("/v1/networks/fed"))
        watched.after(0)


def good(now, octets):
    return f"ifHCInOctets={octets}i {now * 10**9}"


@pytest.mark.parametrize(
    ("reason", "line"),
    [
        ("future", lambda now, octets: good(now + HOUR, octets)),
        ("clock_step|late", lambda now, octets: good(now - HOUR, octets)),
        ("superseded|ambiguous_wrap", lambda now, octets: f"ifInOctets={octets % 2**32}i {now * 10**9}"),
        ("precision", lambda now, octets: f"ifHCInOctets={octets}i {now}"),
        ("not_selected", lambda now, octets: f"other={octets}i {now * 10**9}"),
    ],
)
@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_a_feed_that_gives_no_readings_pages_with_the_reason(watched, hook, reason, line):
    create(watched.client, "fed", window_seconds=60)
    poll(watched, 12, good)
    assert hook.story == []

    poll(watched, 14, line)
    assert hook.story == [("feed_silent", "paged")]
    standing = ok(watched.client.get("/v1/networks/fed/standing"))
    assert standing["word"] == "silent"
    assert (
        watched.clock.now - scrape(watched.client, "linklens_last_received_timestamp_seconds")[0].value > 420
    )
    for text in (hook.events[0]["incident"]["summary"], standing["conditions"][0]["reason"]):
        assert re.search(f"dropped as ({reason})", text), text

    poll(watched, 5, good)
    assert hook.story == [("feed_silent", "paged"), ("feed_silent", "resolved")]


@pytest.mark.parametrize("names", [["hook"], ["hook", "old"]], ids=["renamed", "added"])
def test_a_new_receiver_is_told_of_a_silent_feed_and_of_its_end(database_url, hook, monkeypatch, names):
    monkeypatch.setattr(notifier, "WATCH_SECONDS", 0.02)
    clock = Clock(TABLE.times[-1])
    with stand_in() as old:
        with service_client(database_url, clock=clock, receivers=[old.receiver("old")]) as client:
            create(client)
            post(client, TABLE, slice(-1))
            clock.now += DAY
            clock.run_until(lambda: old.events)
            drain(client, "old")
        receivers = [(old if name == "old" else hook).receiver(name) for name in names]
        with service_client(database_url, clock=clock, receivers=receivers) as client:
            wait_for(lambda: hook.events)
            post(client, TABLE, slice(-1, None))
            wait_for(lambda: len(hook.events) == 2 and not outbox.backlog(client.app.service.database))
    assert hook.story == [("feed_silent", "paged"), ("feed_silent", "resolved")]
    assert old.story == hook.story[: len(names)]


def test_a_network_that_cannot_be_read_pages_and_hides_no_other(watched, hook):
    create(watched.client, "damaged")
    post(watched.client, TABLE)
    with watched.client.app.service.database.write() as connection:
        connection.execute(
            tables.networks.update().where(tables.networks.c.name == "damaged"), {"summary": b"{"}
        )
    for _ in range(2):
        watched.clock.now += DAY
        watched._watch.look()
    wait_for(lambda: len(hook.events) == 2)
    assert {each["network"]: each["incident"]["id"] for each in hook.events} == {
        "damaged": "cannot_score",
        "net": "feed_silent",
    }


def test_senders_get_time_after_an_outage_of_the_service(watched, hook):
    post(watched.client, TABLE, slice(-1))
    watched.after(10 * HOUR, 60)
    post(watched.client, TABLE, slice(-1, None))
    watched.after(100)
    assert hook.story == []


def test_an_import_a_demo_and_a_replay_of_old_weeks_are_never_silent(watched, hook):
    create(watched.client, "imported")
    ok(watched.client.post("/v1/networks/imported/import", json=batch(TABLE)))
    create(watched.client, demo.NETWORK)
    post(watched.client, TABLE, name=demo.NETWORK)
    watched.clock.now += 7 * DAY
    post(watched.client, TABLE)
    watched.after(DAY, DAY)
    assert hook.story == []


def test_a_network_that_cannot_score_pages_as_that_alone(watched, hook, monkeypatch):
    post(watched.client, TABLE, slice(-1))
    with monkeypatch.context() as patch:
        patch.setattr(Detector, "process", lambda *_: 1 / 0)
        assert watched.client.post(f"{NET}/windows", json=batch(TABLE, slice(-1, None))).status_code == 500
    watched.after(1, 899)
    assert hook.story == []

    watched.after(1, DAY, DAY)
    post(watched.client, TABLE, slice(-1, None))
    watched.after(1)
    assert hook.story == [("cannot_score", "paged"), ("cannot_score", "resolved")]
    assert "ZeroDivisionError" in hook.events[0]["incident"]["summary"]
