"""Whatever a replica has kept, it answers as one that has kept nothing."""

from dataclasses import replace

import numpy as np
import pytest

from linklens.detect.neighbours import WindowIndex, similar_windows
from linklens.queries import similar
from linklens.queries.similar import SimilarSearch
from linklens.store import reader
from tests.service import HOUR, NET, START, batch, create, ok, post, service_client, traffic
from tests.support import wait_for

TABLE = traffic(70)
STRIDE = 16
# The row of a window in the middle of a stride.
ASKED = 64 * 24


@pytest.fixture(autouse=True)
def builds(monkeypatch):
    """A list that grows with each index that is built for keeping."""
    made = []

    def build(*arguments, **options):
        made.append(WindowIndex(*arguments, **options))
        return made[-1]

    monkeypatch.setattr(similar, "_LONGEST_STRIDE", STRIDE)
    monkeypatch.setattr(similar, "WindowIndex", build)
    return made


@pytest.fixture
def lite(sqlite_url):
    with service_client(sqlite_url) as client:
        create(client)
        yield client


def ask(client, row=ASKED):
    return ok(client.get(f"{NET}/windows/{TABLE.times[row]}/similar"))


def afresh(client, row=ASKED):
    found = SimilarSearch().find(client.app.service.database, "net", TABLE.times.item(row), 5)
    return found.model_dump(mode="json")


def distances(found):
    return [each["distance"] for each in found["windows"]]


def test_one_index_serves_new_windows_and_compares_all_earlier_ones(lite, builds):
    post(lite, TABLE, slice(ASKED))
    answers = []
    for row in range(ASKED, ASKED + 4):
        post(lite, TABLE, [row])
        answers.append(ask(lite, row))

    (index,) = builds
    for row, found in enumerate(answers, ASKED):
        points = np.array([index.point(window) for window in TABLE.values[: row + 1]])
        exact = np.linalg.norm(points[:-1] - points[-1], axis=1)
        assert found["compared"] == row
        assert distances(found) == pytest.approx(np.sort(exact)[:5])
        assert found["density"] == pytest.approx(
            np.exp(-((exact / index.bandwidth) ** 2) / 2).mean(), rel=0.3
        )


def test_later_windows_and_queries_change_no_answer(lite):
    post(lite, TABLE, slice(ASKED + 1))
    first = ask(lite)

    post(
        lite,
        replace(TABLE, values=np.tile(TABLE.values[ASKED], (len(TABLE.times), 1))),
        slice(ASKED + 1, None),
    )

    assert distances(ask(lite, -1)) == [0] * 5
    assert ask(lite) == first == afresh(lite)


def test_a_kept_index_follows_what_another_replica_does(database_url):
    twin = replace(TABLE, values=np.tile(TABLE.values[ASKED], (len(TABLE.times), 1)))
    other = traffic(70, seed=1)

    def fill(table):
        create(writer)
        ok(writer.post(f"{NET}/import", json=batch(table, slice(100, 200))))
        post(writer, table, slice(200, None))

    def prune():
        create(writer, retention_days=60)
        registry = writer.app.service.registry
        wait_for(lambda: not reader.networks_with_chores(registry.database, registry.clock()))

    def make_again():
        ok(writer.delete(NET))
        fill(other)

    changes = {
        "late": lambda: post(writer, TABLE, [50]),
        "imported": lambda: ok(writer.post(f"{NET}/import", json=batch(TABLE, [60]))),
        "replaced": lambda: ok(writer.post(f"{NET}/import?replace=true", json=batch(twin, [150]))),
        "removed": lambda: ok(writer.delete(f"{NET}/import", params={"end": START + 160 * HOUR})),
        "renamed": lambda: ok(writer.post(f"{NET}/links/rename", json={"old": "a", "new": "z"})),
        "pruned": prune,
        "made again": make_again,
    }
    with service_client(database_url) as writer, service_client(database_url) as replica:
        fill(TABLE)
        before = ask(replica)
        for name, change in changes.items():
            change()
            after = ask(replica)
            assert before != after == afresh(writer), name
            before = after


def test_links_that_come_and_go_are_compared_when_both_windows_have_them(lite):
    table = traffic(70, links=tuple("abcdefg"))
    table.values[: ASKED - 2, 6] = np.nan
    table.values[ASKED + 1 :, 0] = np.nan
    post(lite, TABLE, slice(ASKED - 2))
    earlier = ask(lite, ASKED - 3)

    post(lite, table, slice(ASKED - 2, None))
    create(lite, links=list("bcdefg"))

    values = np.vstack([np.c_[TABLE.values, table.values[:, 6]][: ASKED - 2], table.values[ASKED - 2 :]])
    for row in (ASKED, ASKED + 1):
        full = similar_windows(table.links, table.times[:row], values[:row], values[row])
        assert distances(ask(lite, row)) == pytest.approx(full.distances)
    assert ask(lite, ASKED + 3 * STRIDE) == afresh(lite, ASKED + 3 * STRIDE)
    assert ask(lite, ASKED - 3) == earlier


def test_the_index_used_least_recently_makes_room(lite, builds):
    post(lite, TABLE)
    ask(lite)
    lite.app.service.similar = search = SimilarSearch(most_bytes=2 * builds.pop().nbytes)

    for strides_back in (0, 1, 0, 2, 0):
        ask(lite, ASKED - strides_back * STRIDE)

    assert len(builds) == 3
    assert search.nbytes == builds[0].nbytes + builds[2].nbytes
