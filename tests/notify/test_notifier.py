"""The outbox is emptied at least once, in order, by one replica, whatever the receivers do."""

import json
import lzma
from contextlib import closing

import pytest

from linklens.detect.settings import DAY
from linklens.monitor.incidents.events import Announcer, Subscription, trouble
from linklens.notify import notifier, transport
from linklens.store import copying, outbox, reader, tables
from linklens.store.database import Database, StoreUnavailableError
from tests.notify.stand_ins import HANG, Clock, drain, metric, stand_in
from tests.service import NET, create, ok, post, service_client
from tests.store import story
from tests.support import wait_for

NOW = 2e9


def write(url, numbers, receivers=("hook",), is_open=False, **changed):
    """Pages for these incidents, and unless they are open their resolutions."""
    with service_client(url) as client:
        create(client)
        announcer = Announcer(
            client.app.service.registry.cached("net").turn.reader.network_id,
            "net",
            [Subscription(name=name) for name in receivers],
            NOW,
        )
        with client.app.service.database.write() as connection:
            for number in numbers:
                matter = {**trouble("rise", "a is up", NOW, is_open), "id": number, **changed}
                announcer.tell(connection, matter, is_paging=True, may_page=True)


def rows(client):
    return reader.fetch(client.app.service.database, tables.deliveries.select())


def waiting(client):
    """The seconds until each event that has failed is tried again, and why it failed."""
    service = client.app.service
    with service.database.read() as connection:
        rows = connection.exec_driver_sql("SELECT due_at, error FROM deliveries WHERE due_at > 0").all()
    return [(due_at - service.clock(), error) for due_at, error in rows if error]


def test_a_refused_event_backs_off_and_survives_a_restart_and_a_move(sqlite_url, postgres, hook, tmp_path):
    write(sqlite_url, [1])
    hook.status, clock = 503, Clock(NOW)
    with service_client(sqlite_url, clock=clock, receivers=[hook.receiver()]) as client:
        for seconds in (1, 2, 4, 8, 16, 32, 60, 60):
            wait_for(lambda seconds=seconds: waiting(client) == [(seconds, "the receiver answered 503")])
            last_wait, clock.now = seconds, clock.now + seconds
        wait_for(lambda: waiting(client) == [(last_wait, "the receiver answered 503")])
        assert metric(client, "notification_failures_total") == len(hook.requests) == 9
        assert metric(client, "notifications_pending") == 2
        assert metric(client, "notification_delay_seconds") == clock.now - NOW
    copying.back_up(sqlite_url, tmp_path / "backup")
    copying.move(str(tmp_path / "backup"), moved := postgres.new_database())

    hook.status, clock.now = 200, clock.now + 60
    with service_client(moved, clock=clock, receivers=[hook.receiver()]) as client:
        drain(client)
        assert metric(client, "notifications_sent_total") == 2
    assert hook.story == [(1, "paged"), (1, "resolved")]
    assert len({each.body for each in hook.requests[:10]}) == 1


def test_broken_receivers_and_a_refused_event_delay_nothing_else(database_url, hook, monkeypatch):
    monkeypatch.setattr(transport, "TIMEOUT_SECONDS", 600)
    monkeypatch.setattr(notifier, "_STOP_SECONDS", 0.1)
    write(database_url, range(1, 12), ["hook", "hangs", "throttles"])
    hook.status = lambda event: 400 if event["incident"]["id"] == 1 else 200
    with stand_in(HANG) as hangs, stand_in(429, headers={"Retry-After": "120"}) as throttles:
        receivers = [hangs.receiver("hangs"), throttles.receiver("throttles"), hook.receiver()]
        with service_client(database_url, clock=Clock(NOW), receivers=receivers) as client:
            wait_for(lambda: len(hook.events) == 20 and hangs.requests)
            wait_for(lambda: (120, "the receiver answered 429") in waiting(client))
            create(client, "another")
    assert hook.story == [(number, event) for number in range(2, 12) for event in ("paged", "resolved")]
    assert len(hangs.requests) == len(throttles.requests) == 1


def test_replicas_send_each_event_once_and_in_order(database_url):
    write(database_url, range(1, 31))
    with stand_in(seconds=0.02) as hook:
        options = {"clock": Clock(NOW), "receivers": [hook.receiver()]}
        with service_client(database_url, **options) as one, service_client(database_url, **options) as other:
            drain(one)
            assert metric(one, "notifications_sent_total") and metric(other, "notifications_sent_total")
    assert sorted(hook.story, key=lambda each: each[0]) == [
        (number, event) for number in range(1, 31) for event in ("paged", "resolved")
    ]


@pytest.mark.parametrize("later", [21, -DAY], ids=["the lease ends", "the clock was wrong"])
def test_an_event_in_the_hands_of_a_dead_process_is_taken_up(database_url, later):
    write(database_url, [1])
    with closing(Database(database_url)) as database:
        first = outbox.claim(database, "hook", Clock(NOW), 20)
        assert outbox.claim(database, "hook", Clock(NOW + 19), 20) is None
        assert outbox.claim(database, "hook", Clock(NOW + later), 20).body == first.body


def test_a_slow_attempt_keeps_its_event_from_other_replicas(database_url, monkeypatch):
    monkeypatch.setattr(notifier, "_RENEW_SECONDS", 0.02)
    monkeypatch.setattr(notifier, "_STOP_SECONDS", 0.1)
    monkeypatch.setattr(transport, "TIMEOUT_SECONDS", 600)
    write(database_url, [1], is_open=True)
    clock = Clock(NOW)
    with (
        stand_in(HANG) as hook,
        service_client(database_url, clock=clock, receivers=[hook.receiver()]) as one,
    ):
        wait_for(lambda: hook.requests)
        clock.now += 15
        wait_for(lambda: rows(one)[0].due_at == NOW + 35)
        assert outbox.claim(one.app.service.database, "hook", Clock(NOW + 30), 20) is None


def test_a_delivery_is_not_repeated_for_an_outage_of_the_database(sqlite_url, hook, monkeypatch):
    write(sqlite_url, [1])
    clock, note, outage = Clock(NOW), outbox.note_delivered, [StoreUnavailableError()] * 3

    def note_when_back(*arguments, now):
        if outage:
            clock.now += 60
            raise outage.pop()
        note(*arguments, now)

    monkeypatch.setattr(outbox, "note_delivered", note_when_back)
    with service_client(sqlite_url, clock=clock, receivers=[hook.receiver()]) as client:
        drain(client)
    assert hook.story == [(1, "paged"), (1, "resolved")]


@pytest.mark.parametrize("path", ["", "/other"], ids=["renamed", "replaced"])
def test_a_new_name_gets_what_its_destination_has_not_heard(database_url, hook, path):
    write(database_url, [1], ["old"], is_open=True)
    write(database_url, [2], ["old"])
    with service_client(database_url, clock=Clock(NOW), receivers=[hook.receiver("old")]) as client:
        drain(client, "old")
    write(database_url, [3], ["old"], is_open=True)
    write(database_url, [4], ["old"])
    hook.url += path
    for _ in range(2):
        with service_client(database_url, clock=Clock(NOW), receivers=[hook.receiver()]) as client:
            wait_for(lambda client=client: not outbox.backlog(client.app.service.database))
    told = [*[(1, "paged")] * bool(path), (3, "paged"), (4, "paged"), (4, "resolved")]
    assert hook.story[3:] == told
    assert len({each["key"] for each in hook.events if each["incident"]["id"] == 1}) == 1

    write(database_url, [1, 3])
    with service_client(database_url, clock=Clock(NOW), receivers=[hook.receiver()]) as client:
        wait_for(lambda: not outbox.backlog(client.app.service.database))
    assert hook.story[3 + len(told) :] == [(1, "resolved"), (3, "resolved")]


def test_a_backlog_that_some_addresses_took_keeps_its_order_at_a_webhook(sqlite_url, hook):
    write(sqlite_url, [1])
    clock = Clock(NOW)
    with closing(Database(sqlite_url)) as database:
        outbox.note_failed(database, outbox.claim(database, "hook", clock, 20), "refused", NOW + 600, ["a"])
    with service_client(sqlite_url, clock=clock, receivers=[hook.receiver()]) as client:
        wait_for(lambda: len(waiting(client)) == 2)
        clock.now += 600
        clock.run_until(lambda: len(hook.events) == 2)
    assert hook.story == [(1, "paged"), (1, "resolved")]


def test_the_end_of_a_deleted_networks_page_follows_a_rename(database_url, hook):
    write(database_url, [1], ["old"], is_open=True)
    with service_client(database_url, clock=Clock(NOW)) as client:
        ok(client.delete(NET))
    with service_client(database_url, clock=Clock(NOW), receivers=[hook.receiver()]) as client:
        wait_for(lambda: not outbox.backlog(client.app.service.database))
    assert [(each["event"], each["reason"]) for each in hook.events] == [("resolved", "deleted")]


def test_events_for_a_removed_receiver_are_shown_and_then_pruned(database_url, caplog, hook):
    write(database_url, [1], ["hook", "gone"])
    write(database_url, [2], ["hook", "gone"], is_open=True)
    with service_client(database_url, clock=Clock(NOW), receivers=[hook.receiver()]) as client:
        drain(client)
        wait_for(lambda: caplog.messages)
        assert metric(client, "notifications_pending", "gone") == 3
        assert {row.error for row in rows(client) if row.due_at == 0} == {"the receiver is not configured"}
    with service_client(database_url, clock=Clock(NOW + 31 * DAY), receivers=[hook.receiver()]) as client:
        wait_for(lambda: len(caplog.messages) == 2)
        assert [(row.subject, row.receiver, row.standing) for row in rows(client)] == [("2", "hook", True)]
    assert len(hook.events) == 3
    assert caplog.messages == [
        "3 events wait for the receiver gone, which is not configured",
        "gave up on 3 events that no receiver took in 30 days",
    ]


def test_a_damaged_event_costs_only_itself(database_url, hook):
    numbers = [1, 2, 3, 4]
    write(database_url, numbers, is_open=True)
    with closing(Database(database_url)) as database, database.write() as connection:
        for subject, body in {"1": b"{", "2": b"[]", "3": b'{"incident": null}'}.items():
            connection.execute(
                tables.deliveries.update().where(tables.deliveries.c.subject == subject), {"body": body}
            )
    write(database_url, numbers)
    with service_client(database_url, clock=Clock(NOW), receivers=[hook.receiver()]) as client:
        drain(client)
    assert sorted(hook.story, key=lambda event: event[0]) == [
        (1, "resolved"),
        (2, "resolved"),
        (3, "resolved"),
        (4, "paged"),
        (4, "resolved"),
    ]


@pytest.mark.parametrize("odd", [{"size": float("nan")}, {"summary": "\ud800"}], ids=["size", "text"])
def test_an_incident_that_json_cannot_hold_pages_once_and_resolves(sqlite_url, hook, odd):
    write(sqlite_url, [1, 1], is_open=True, **odd)
    write(sqlite_url, [1], **odd)
    with service_client(sqlite_url, clock=Clock(NOW), receivers=[hook.receiver()]) as client:
        drain(client)
    assert hook.story == [(1, "paged"), (1, "resolved")]


def test_the_waiting_events_of_format_2_are_sent_as_they_were_and_page_no_more(tmp_path, hook):
    url = str(tmp_path / "db")
    (tmp_path / "db").write_bytes(lzma.decompress((story.FOLDER / "format-0002.db.xz").read_bytes()))
    with service_client(url) as client:
        stored = [json.loads(row.body) for row in rows(client)]
    assert stored
    clock = Clock(story.TRAFFIC.times[story.STORED] + 1000)
    with service_client(url, clock=clock, receivers=[hook.receiver()]) as client:
        client.headers["Authorization"] = f"Bearer {story.SECRET}"
        drain(client)
        sent, clock.now = hook.events, clock.now + DAY / 2
        for name in ("core", "edge"):
            post(client, story.TRAFFIC, slice(story.STORED, story.STORED + 12), name)
        drain(client)

    assert {each["id"]: each for each in sent} == {each["id"]: each | {"console": None} for each in stored}
    for key in {each["key"] for each in stored}:
        told = [each["event"] for each in hook.events if each["key"] == key and each["event"] != "updated"]
        assert told == ["paged", "resolved"]
