import pytest

from linklens.queries import incidents
from tests.incident_traffic import bursts, change, row_of, start, still_client
from tests.service import NET, batch, create, listed, ok, post


def numbers(client, **query):
    return [each["id"] for each in listed(client, "incidents", **query)]


@pytest.mark.parametrize("order", ["asc", "desc"])
def test_short_searches_lose_and_repeat_nothing(database_url, monkeypatch, order):
    monkeypatch.setattr(incidents, "_PAGES_SEARCHED", 2)
    monkeypatch.setattr(incidents, "_ROWS_AT_ONCE", 3)
    with still_client(database_url) as client:
        start(client, bursts("yyyyxzxzxzxzyxy"))
        for limit in (1, 2, 5):
            found = numbers(client, link="d", limit=limit, order=order)
            assert found == sorted([1, 2, 3, 4, 13, 15], reverse=order == "desc")


def test_a_renamed_link_is_found_by_either_name_and_a_family_by_its_own(sqlite_url):
    table = bursts("yxy")
    with still_client(sqlite_url) as client:
        start(client, table, slice(row_of(1)))
        ok(client.post(f"{NET}/links/rename", json={"old": "d", "new": "Straße"}))
        ok(client.post(f"{NET}/links/rename", json={"old": "Straße", "new": "uplink"}))
        post(client, table, slice(row_of(1), None))
        change(client, f"families/{listed(client, 'incidents')[1]['family']}", name="Nightly backup")
        assert numbers(client, link="d") == numbers(client, link="uplink") == [1, 3]
        assert {1, 3} <= set(numbers(client, containing="STRASSE"))
        assert numbers(client, containing="night*up") == [2]
        assert numbers(client, containing="2") == [2]
        assert numbers(client, link="nothing") == []
        assert ok(client.get(f"{NET}/incidents/1/links"))["links"] == ["uplink", "d"]


def test_only_live_incidents_that_nobody_has_dealt_with_are_waiting(sqlite_url):
    table = bursts("xyzxy")
    with still_client(sqlite_url) as client:
        create(client, minimum_size=1e8)
        ok(client.post(f"{NET}/import", json=batch(table, slice(row_of(1)))))
        ok(client.post(f"{NET}/import/finish"))
        post(client, table, slice(row_of(1), None))
        change(client, "incidents/2", acknowledged=True)
        change(client, "incidents/3", mark="real")
        began = int(table.times[row_of(3)])
        ok(client.post(f"{NET}/maintenance", json={"start": began, "end": began + 3600}))
        found = {only: numbers(client, only=only) for only in ("waiting", "real", "unmarked", "muted")}
        assert found == {"waiting": [5], "real": [3], "unmarked": [1, 2, 4, 5], "muted": [4]}


def test_a_mark_can_be_made_to_depend_on_the_one_before(sqlite_url):
    with still_client(sqlite_url) as client:
        start(client, bursts("x"))
        assert change(client, "incidents/1", mark="real", if_mark=None)["mark"] == "real"
        late = client.patch(f"{NET}/incidents/1", json={"mark": "benign", "if_mark": None})
        assert (late.status_code, listed(client, "incidents")[0]["mark"]) == (409, "real")
        assert change(client, "incidents/1", mark="benign")["mark"] == "benign"
