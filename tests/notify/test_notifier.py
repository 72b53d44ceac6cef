"""The outbox is emptied at least once, in order, by one replica, whatever the receivers do."""

from contextlib import closing

import pytest

from linklens.detect.settings import DAY
from linklens.monitor.incidents.events import Announcer, Subscription, trouble
from linklens.notify import notifier, transport
from linklens.store import copying, outbox
from linklens.store.database import Database
from tests.notify.stand_ins import HANG, Clock, drain, metric, stand_in
from tests.service import create, service_client
from tests.support import wait_for

NOW = 2e9


def write(url, numbers, receivers=("hook",), is_open=False):
    """Pages for these incidents, and unless they are open their resolutions."""
    with service_client(url) as client:
        create(client)
        announcer = Announcer(
            client.app.service.registry.cached("net").reader.network_id,
            "net",
            [Subscription(name=name) for name in receivers],
            NOW,
        )
        with client.app.service.database.write() as connection:
            for number in numbers:
                matter = {**trouble("rise", "a is up", NOW, is_open), "id": number}
                announcer.tell(connection, matter, is_paging=True, may_page=True)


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


def test_old_events_are_pruned_but_not_a_standing_page(database_url, caplog, hook):
    write(database_url, [1], ["gone"])
    write(database_url, [2], ["gone"], is_open=True)
    with service_client(database_url, clock=Clock(NOW + 31 * DAY), receivers=[hook.receiver()]):
        wait_for(lambda: len(caplog.messages) == 2)
    assert caplog.messages == [
        "gave up on 2 events that no receiver took in 30 days",
        "1 events wait for the receiver gone, which is not configured",
    ]
