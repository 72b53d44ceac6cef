"""The state of a network follows from its log, and costs the same however long that is."""

import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest
from sqlalchemy import delete, event, select, update

from linklens.detect import detector
from linklens.detect.adaptive.network import view
from linklens.detect.settings import DAY
from linklens.ingest.table import Table
from linklens.monitor.log import snapshots
from linklens.monitor.log.snapshots import SNAPSHOT_INTERVAL
from linklens.store import parts, reader, tables
from linklens.store.database import Database
from tests.service import HOUR, NET, batch, create, listed, ok, post, scrape, service_client, traffic
from tests.support import wait_for
from tests.workload import LINKS, START, assert_same, eventful, stored

TABLE = eventful(900, np.random.default_rng(0))
WIDER = Table((*LINKS, "new"), TABLE.times, np.c_[TABLE.values, TABLE.values[:, :2].sum(axis=1)], HOUR)
FEWER = Table(WIDER.links[1:], WIDER.times, WIDER.values[:, 1:], HOUR)

# An operator's month, with every kind of entry.
STEPS = [
    lambda client: create(client),
    lambda client: post(client, TABLE, slice(200, 260)),
    lambda client: ok(client.post(f"{NET}/import", json=batch(TABLE, slice(150)))),
    lambda client: ok(client.post(f"{NET}/import/finish")),
    lambda client: ok(client.post(f"{NET}/models/retrain")),
    lambda client: post(client, TABLE, slice(260, 300)),
    lambda client: ok(client.put(NET, json={"alpha": 0.02, "components": 2, "routing": {"A>B": ["a", "b"]}})),
    lambda client: post(client, TABLE, [*range(300, 320), 160, 161]),
    lambda client: ok(client.post(f"{NET}/maintenance", json={"start": START, "end": START + 330 * HOUR})),
    lambda client: post(client, WIDER, slice(320, 400)),
    lambda client: ok(
        client.delete(f"{NET}/maintenance/{ok(client.get(f'{NET}/maintenance'))['maintenance'][0]['id']}")
    ),
    lambda client: ok(client.post(f"{NET}/links/rename", json={"old": "b", "new": "zulu"})),
    lambda client: ok(client.post(f"{NET}/models/retrain")),
    lambda client: post(client, WIDER, slice(400, 450)),
    lambda client: ok(client.put(NET, json={"links": ["zulu", *FEWER.links[1:]]})),
    lambda client: ok(client.post(f"{NET}/models/2/rollback")),
    lambda client: post(client, FEWER, slice(450, 520)),
    lambda client: ok(client.delete(f"{NET}/import", params={"end": START + DAY})),
    lambda client: post(client, WIDER, slice(520, 540)),
    lambda client: ok(client.post(f"{NET}/models/release")),
    lambda client: ok(client.put(NET, json={"method": "textbook"})),
    lambda client: post(client, WIDER, slice(540, 700)),
    lambda client: post(client, WIDER, slice(700, 720)),
]


def flip_a_bit(data):
    middle = len(data) // 2
    return data[:middle] + bytes([data[middle] ^ 1]) + data[middle + 1 :]


DAMAGE = {
    "flipped bit": flip_a_bit,
    "cut short": lambda data: data[:-100],
    "empty": lambda data: b"",
    "other arrays": lambda data: bytes(parts.split({"x": np.zeros(3)}, 1000)[0]),
    "deleted": None,
}


def damage_snapshot(url, how):
    with closing(Database(url)) as database, database.write() as connection:
        data = connection.scalar(select(tables.snapshots.c.arrays))
        if how is None:
            connection.execute(delete(tables.snapshots))
        elif data is not None:
            connection.execute(update(tables.snapshots).values(arrays=how(data)))


def unload(client):
    client.app.service.registry._cache.take("net")


# No replay crosses a rebuild, so these alone leave a log that can be replayed from its start.
REPLAYABLE = [step for number, step in enumerate(STEPS) if number not in (2, 3, 17)]


def outcome_of(steps, url):
    with service_client(str(url)) as client:
        for step in steps:
            step(client)
        return stored(client, "net")


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    return outcome_of(STEPS, tmp_path_factory.mktemp("undisturbed") / "db")


@pytest.fixture(scope="module")
def replayable(tmp_path_factory):
    return outcome_of(REPLAYABLE, tmp_path_factory.mktemp("replayable") / "db")


def test_a_snapshot_is_rebuilt_once_after_each_kind_of_damage(database_url, replayable, caplog):
    with service_client(database_url) as client:
        for step in REPLAYABLE[: -len(DAMAGE) - 1]:
            step(client)
        for how, step in zip([*DAMAGE, "none"], REPLAYABLE[-len(DAMAGE) - 1 :], strict=True):
            caplog.clear()
            if how in DAMAGE:
                damage_snapshot(database_url, DAMAGE[how])
            unload(client)
            step(client)
            assert caplog.text.count("rebuilding the snapshot of net") == (how != "none")

        assert_same(stored(client, "net"), replayable)


def test_replicas_that_stop_ahead_or_behind_change_no_result(sqlite_url, undisturbed, monkeypatch, caplog):
    monkeypatch.setattr(snapshots, "_MANY_VALUES", 1)
    with service_client(sqlite_url) as staying:
        for number, steps in enumerate(STEPS[first : first + 3] for first in range(0, len(STEPS), 3)):
            with service_client(sqlite_url) as stopping:
                for turn, step in enumerate(steps, number):
                    step(staying if turn % 2 else stopping)

        assert_same(stored(staying, "net"), undisturbed)
    assert "rebuilding" not in caplog.text


def test_a_snapshot_in_parts_loads_and_replaces_the_one_before(
    database_url, undisturbed, monkeypatch, caplog
):
    monkeypatch.setattr(snapshots, "_PART_BYTES", 5000)
    with service_client(database_url) as client:
        for step in STEPS:
            step(client)
            unload(client)
        rows = reader.fetch(client.app.service.database, select(tables.snapshots))

        assert_same(stored(client, "net"), undisturbed)
    assert len(rows) > 2 and len({row.revision for row in rows}) == 1
    assert "rebuilding" not in caplog.text


def test_replaying_the_whole_log_after_every_step_changes_nothing(sqlite_url, replayable):
    with service_client(sqlite_url) as client:
        for step in REPLAYABLE:
            step(client)
            unload(client)
            damage_snapshot(sqlite_url, flip_a_bit)

        assert_same(stored(client, "net"), replayable)


@pytest.mark.parametrize("how", ["flipped bit", "deleted"])
def test_a_snapshot_that_is_lost_after_a_rebuild_is_learned_from_the_windows(sqlite_url, how):
    burst = Table(LINKS, TABLE.times, TABLE.values * [1, 1, 5, 1, 1, 1, 1, 1], HOUR)
    with service_client(sqlite_url) as client:
        for step in STEPS[:6]:
            step(client)
        before = listed(client, "verdicts")
        damage_snapshot(sqlite_url, DAMAGE[how])
        unload(client)

        (verdict,) = post(client, burst, [300])

        assert (verdict["status"], verdict["alarm"]) == ("scored", True)
        assert verdict["model_version"] == before[-1]["model_version"] + 1
        assert listed(client, "verdicts")[:-1] == before


def test_a_rollback_outlasts_damage_to_its_stored_model(sqlite_url):
    with service_client(sqlite_url) as client:
        create(client)
        post(client, TABLE, slice(200))
        ok(client.post(f"{NET}/models/2/rollback"))
        with client.app.service.database.write() as connection:
            connection.execute(update(tables.models).values(arrays=b"damaged"))
        unload(client)

        assert post(client, TABLE, [200])[0]["model_version"] == 2
        ok(client.post(f"{NET}/models/3/rollback"))
        assert post(client, TABLE, [201])[0]["model_version"] == 3


def test_a_window_far_in_the_past_is_replayed_in_its_place_in_the_log(database_url, tmp_path):
    def outcome(url, between):
        with service_client(url) as client:
            create(client)
            for rows in (slice(1, 400), [400], [0], [402], [401], slice(403, 600)):
                post(client, TABLE, rows)
                between(client)
            return stored(client, "net")

    assert_same(outcome(database_url, unload), outcome(str(tmp_path / "other.db"), lambda _: None))


def test_replicas_that_take_turns_at_the_steps_act_as_one(database_url, undisturbed):
    with service_client(database_url) as first, service_client(database_url) as second:
        for number, step in enumerate(STEPS):
            step(first if number % 2 else second)

        assert_same(stored(first, "net"), undisturbed)


@pytest.mark.parametrize("failure", [np.linalg.LinAlgError("did not converge"), MemoryError()])
def test_a_failed_retrain_keeps_the_model_and_shows_in_the_metrics(sqlite_url, monkeypatch, failure):
    def fail(*_):
        raise failure

    def gauges(client):
        return [
            scrape(client, f"linklens_{name}")[0].value
            for name in ("retrain_failing", "retrain_failures_total")
        ]

    with service_client(sqlite_url) as client, monkeypatch.context() as patch:
        create(client)
        version = post(client, TABLE, slice(330))[-1]["model_version"]
        patch.setattr(view, "fit_model", fail)
        verdicts = post(client, TABLE, slice(330, 340))

    assert {(each["status"], each["model_version"]) for each in verdicts} == {("scored", version)}
    with service_client(sqlite_url) as client:
        assert gauges(client) == [1, 1]
        assert ok(client.get(NET))["state"]["retrain_error"]
        assert post(client, TABLE, slice(340, 370))[-1]["model_version"] == version + 1
        assert gauges(client) == [0, 1]


def test_every_retrain_is_timed_even_in_the_first_batch(sqlite_url):
    with service_client(sqlite_url) as client:
        create(client)
        version = post(client, TABLE, slice(200))[-1]["model_version"]

        assert scrape(client, "linklens_retrain_duration_seconds_count")[0].value == version > 1


def test_a_slow_retrain_holds_up_only_its_own_network(client, monkeypatch):
    retraining, may_finish = threading.Event(), threading.Event()
    fit = view.fit_model

    def fit_slowly(*arguments):
        if not retraining.is_set():
            retraining.set()
            assert may_finish.wait(60)
        return fit(*arguments)

    for name in ("net", "other"):
        create(client, name)
        post(client, TABLE, slice(168), name)
    monkeypatch.setattr(view, "fit_model", fit_slowly)
    with ThreadPoolExecutor(2) as pool:
        slow = pool.submit(post, client, TABLE, [168])
        assert retraining.wait(60)
        queued = pool.submit(post, client, TABLE, [169])
        others = post(client, TABLE, [168], "other") + post(client, TABLE, [169], "other")
        client.app.service.compiled.wait(90)
        assert all(client.get(path).is_success for path in ("/readyz", "/metrics", NET))
        assert not slow.done() and not queued.done()
        may_finish.set()

        assert slow.result() + queued.result() == others


def work_of(url, action):
    """The steps of SQLite's virtual machine, in hundreds, that `action` causes in a service just started."""
    steps = Counter()
    with service_client(url) as client:

        @event.listens_for(client.app.service.database._engine, "checkout")
        def count(connection, *_):
            connection.set_progress_handler(lambda: steps.update("n"), 100)

        action(client)
    return steps["n"]


def test_neither_a_restart_nor_a_retrain_reads_more_of_a_longer_history(tmp_path):
    def work_after(weeks):
        url, table = str(tmp_path / f"{weeks}.db"), traffic(7 * weeks + 1, start=START)
        last = 168 * weeks - 1
        with service_client(url) as client:
            # No incidents: a load looks through the families, whose number depends on the detector.
            create(client, minimum_size=1e12)
            post(client, table, slice(last - 10))
            post(client, table, slice(last - 10, last))

        def restart(client):
            post(client, table, [last])
            assert all(
                client.get(path).is_success for path in ("/metrics", NET, f"{NET}/verdicts?order=desc")
            )

        return work_of(url, restart), work_of(url, lambda client: post(client, table, [last + 1]))

    short, long = work_after(10), work_after(30)

    assert long[0] < 1.5 * short[0] + 20
    assert long[1] < 1.5 * short[1]


@pytest.mark.parametrize(("width", "most"), [(6, SNAPSHOT_INTERVAL), (300, 1)])
def test_a_restart_replays_a_bounded_number_of_windows_and_none_of_a_wide_network(
    sqlite_url, monkeypatch, width, most
):
    table = traffic(21, [f"link{number}" for number in range(width)], window_seconds=600, start=START)
    with service_client(sqlite_url) as client:
        create(client, window_seconds=600)
        for start in range(0, 3000, 100):
            post(client, table, slice(start, start + 100))
    scored, process = [], detector.Detector.process

    def counted(self, times, *arguments):
        scored.extend(times[times >= START])
        return process(self, times, *arguments)

    monkeypatch.setattr(detector.Detector, "process", counted)
    with service_client(sqlite_url) as client:
        post(client, table, [3000])

    assert 0 < len(scored) <= most


def test_a_jump_of_years_costs_no_more_than_a_gap_of_a_week(tmp_path):
    def work_after(gap):
        url = str(tmp_path / f"{gap}.db")
        with service_client(url) as client:
            create(client)
            post(client, TABLE, slice(400))

        def jump(client):
            (verdict,) = post(client, Table(LINKS, TABLE.times + gap, TABLE.values, HOUR), [400])
            state = ok(client.get(NET))["state"]
            assert verdict["status"] == "scored" and verdict["score"] is not None
            assert (state["windows"], state["model_version"] <= 9) == (401, True)

        return work_of(url, jump)

    assert work_after(10 * 364 * DAY) <= work_after(7 * DAY)


def test_a_large_network_is_loaded_before_it_is_asked_for(database_url, monkeypatch):
    monkeypatch.setattr("linklens.monitor.log.snapshots._PART_BYTES", 2000)
    with service_client(database_url) as client:
        create(client)
        post(client, traffic(3))
        ok(client.put("/v1/networks/small", json={}))
    with service_client(database_url) as client:
        wait_for(lambda: client.app.service.registry.cached("net"))
        assert client.app.service.registry.cached("small") is None
