import numpy as np
import pytest

from tests.incident_traffic import change
from tests.service import HOUR, NET, batch, create, listed, ok, post, service_client, traffic

DAYS = 10


class Clock:
    """It stands at the end of the traffic."""

    def __init__(self):
        self.now = float(traffic(DAYS).times[-1] + HOUR)

    def __call__(self):
        return self.now


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def lite(sqlite_url, clock):
    with service_client(sqlite_url, clock=clock) as client:
        create(client, alpha=1e-4)
        yield client


def state(client):
    standing = ok(client.get(f"{NET}/standing"))
    return standing["word"], standing["needs_attention"]


def test_only_recent_complete_and_scored_data_are_normal(lite, clock):
    table, words = traffic(DAYS), [state(lite)]
    table.values[-2, 0] = table.values[-1] = np.nan
    for rows in (slice(5), slice(5, 72), slice(72, -2), slice(-2, -1), slice(-1, None)):
        clock.now = float(table.times[rows][-1] + HOUR)
        post(lite, table, rows)
        words.append(state(lite))
    assert words[:5] == [(word, False) for word in ("empty", "warming", "provisional", "normal", "partial")]
    assert "unscored" in [each["word"] for each in ok(lite.get(f"{NET}/standing"))["conditions"]]
    assert words[5][1]


@pytest.mark.parametrize(
    ("route", "sent_after", "seen_after", "expected"),
    [
        ("windows", 0, 2, ("normal", False)),
        ("windows", 0, 4, ("silent", True)),
        ("windows", 5, 5, ("lagging", True)),
        ("windows", 1000, 1000, ("stale", False)),
        ("windows", 1000, 1010, ("stale", False)),
        ("import", 0, 4, ("stale", False)),
    ],
)
def test_old_data_are_named_by_their_cause(lite, clock, route, sent_after, seen_after, expected):
    end = clock.now
    clock.now = end + sent_after * HOUR
    ok(lite.post(f"{NET}/{route}", json=batch(traffic(DAYS))))
    ok(lite.post(f"{NET}/import/finish"))
    clock.now = end + seen_after * HOUR
    assert state(lite) == expected


@pytest.mark.parametrize("action", ["page", "list"])
def test_an_open_incident_is_never_normal(database_url, clock, action):
    table = traffic(DAYS)
    table.values[-1, 0] = 0
    with service_client(database_url, clock=clock) as client:
        create(client, "a-calm-one")
        create(client, groups=[{"name": "first", "links": ["a"], "action": action}], alpha=1e-4)
        post(client, table)
        (incident,) = listed(client, "incidents", open=True)
        first = ok(client.get("/v1/attention?limit=1"))
        word = {"page": "paging", "list": "incident"}[action]
        assert (first["needing"], first["total"], first["words"]) == (1, 2, {word: 1, "empty": 1})
        assert [each["incident"] for each in first["pages"]] == ([incident] if action == "page" else [])
        names = [page["networks"][0]["name"] for page in (first, ok(client.get(first["next"])))]
        assert names == ["net", "a-calm-one"]

        change(client, f"incidents/{incident['id']}", acknowledged=True)
        assert state(client) == {"page": ("paging", True), "list": ("unusual", False)}[action]
        ok(client.post(f"{NET}/maintenance", json={"start": incident["start"], "end": clock.now}))
        assert state(client) == ("unusual", False)
        assert ok(client.get("/v1/attention"))["pages"] == []
