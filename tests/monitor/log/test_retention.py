from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from sqlalchemy import func, select

from linklens.detect.settings import DAY
from linklens.monitor.log import retention
from linklens.monitor.runtime.registry import Registry
from linklens.store import reader, tables
from tests.service import NET, batch, create, listed, ok, post, service_client
from tests.support import wait_for
from tests.workload import eventful

TABLE = eventful(100 * 24, np.random.default_rng(1))


@pytest.fixture
def lite(sqlite_url):
    with service_client(sqlite_url) as client:
        yield client


def pruned(client):
    """The windows that are left once no chore is due."""
    registry: Registry = client.app.service.registry
    wait_for(lambda: not reader.networks_with_chores(registry.database, registry.clock()))
    return listed(client, "verdicts")


def count(client, table):
    return reader.fetch(client.app.service.database, select(func.count()).select_from(table))[0][0]


def test_data_is_kept_unless_a_retention_is_set(client):
    create(client, "all")
    create(client, retention_days=60)

    for start in range(0, len(TABLE.times), 300):
        rows = slice(start, start + 300)
        assert post(client, TABLE, rows) == post(client, TABLE, rows, "all")

    assert len(listed(client, "verdicts", "all")) == 100 * 24
    assert pruned(client) == listed(client, "verdicts", "all")[-(60 * 24 + 1) :]
    assert 0 < len(listed(client, "incidents")) < len(listed(client, "incidents", "all"))
    too_old = client.post(f"{NET}/windows", json=batch(TABLE, [0]))
    assert too_old.status_code == 422 and "retention_days" in too_old.text


def test_an_idle_network_loses_old_windows_models_and_entries_but_no_marked_incident(lite, monkeypatch):
    monkeypatch.setattr(retention, "windows_per_page", lambda _: 50)
    create(lite)
    post(lite, TABLE, slice(-1))
    first, second, *_ = listed(lite, "incidents")
    ok(lite.patch(f"{NET}/incidents/{first['id']}", json={"mark": "benign"}))

    create(lite, retention_days=60)

    oldest, *others = pruned(lite)
    assert len(others) == 60 * 24
    assert all(model["trained_at"] >= oldest["time"] for model in listed(lite, "models"))
    assert {first["id"], second["id"]} & {each["id"] for each in listed(lite, "incidents")} == {first["id"]}
    assert count(lite, tables.entries) == 1
    lite.app.service.registry._cache.take("net")
    assert post(lite, TABLE, [-1])[0]["status"] == "scored"


def test_history_that_arrives_while_old_data_are_deleted_is_kept(client, monkeypatch):
    monkeypatch.setattr(reader, "networks_with_chores", lambda *_: [])
    create(client, retention_days=365)
    post(client, TABLE, slice(50 * 24, None))
    run = partial(client.portal.call, client.app.service.registry.run, "net")
    plan = run(lambda monitor: monitor.retention.plan())

    ok(client.post(f"{NET}/import", json=batch(TABLE, slice(50 * 24))))
    run(lambda monitor: monitor.retention.delete_some(plan))

    assert count(client, tables.windows) == len(TABLE.times)


def test_a_jump_in_time_expires_one_day(lite):
    create(lite, retention_days=60)
    post(lite, TABLE, slice(70 * 24))
    before = pruned(lite)

    post(lite, replace(TABLE, times=TABLE.times + 365 * DAY), [70 * 24])

    assert pruned(lite)[:-1] == before[24:]


def test_the_training_span_is_kept_however_far_back_it_lies(lite):
    create(lite, retention_days=60)
    excluded = {"start": TABLE.times[10 * 24].item(), "end": TABLE.times[-1].item()}
    ok(lite.post(f"{NET}/maintenance", json=excluded))

    post(lite, TABLE)

    assert len(pruned(lite)) == len(TABLE.times)


def test_a_pinned_model_keeps_its_windows(lite):
    create(lite)
    post(lite, TABLE)
    pinned = ok(lite.post(f"{NET}/models/7/rollback"))

    create(lite, retention_days=60)

    assert len(pruned(lite)) == pinned["windows"] + 60 * 24 + 1
    assert listed(lite, "models")[0]["version"] == 7
