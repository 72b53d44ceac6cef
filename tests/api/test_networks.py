import numpy as np
import pytest

from linklens.ingest.table import Table
from tests.service import HOUR, START, create, listed, ok, post, service_client, traffic

NETWORK = "/v1/networks/net"


def renamed(table, old, new):
    links = tuple(new if link == old else link for link in table.links)
    return Table(links, table.times, table.values, table.window_seconds)


def without(table, link):
    kept = [column for column, name in enumerate(table.links) if name != link]
    return Table(tuple(table.links[column] for column in kept), table.times, table.values[:, kept], HOUR)


def test_put_creates_with_defaults_and_keeps_what_it_leaves_out(client):
    created = ok(client.put(NETWORK, json={"links": ["x", "y"], "method": "textbook"}))
    assert (created["alpha"], created["window_seconds"], created["components"]) == (0.005, 600, 4)
    assert (created["status"], created["state"]["windows_needed"]) == ("warming", 144)

    changed = ok(client.put(NETWORK, json={"alpha": 0.01}))

    assert changed == created | {"alpha": 0.01}
    assert ok(client.put(NETWORK, json=changed)) == changed == ok(client.get(NETWORK))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"alpha": 2.0}, "alpha is 2.0, but must be"),
        ({"alpha": "0.1"}, "alpha: must be a valid number"),
        ({"alfa": 0.1}, "alfa: is not a known field"),
        ({"method": "magic"}, "method: must be 'adaptive' or 'textbook', got 'magic'"),
        ({"components": "many"}, "components is 'many', but must be"),
        ({"window_seconds": 0}, "window_seconds is 0"),
        ({"links": ["a", "a"]}, "links: must not repeat a name"),
        ({"routing": {"A>B": {"a": 2}}}, "a share must be above 0 and at most 1"),
        ({"topology": [{"from": "A", "to": "B", "weight": 0}]}, "topology[0].weight: must be greater than 0"),
        ({"retention_days": 7}, "retention_days: must be greater than or equal to 60"),
    ],
)
def test_bad_settings_are_named_and_create_nothing(sqlite_url, settings, message):
    with service_client(sqlite_url) as client:
        response = client.put(NETWORK, json=settings)

        assert (response.status_code, message in response.json()["detail"]) == (422, True), response.text
        assert client.get(NETWORK).status_code == 404


def test_the_window_length_is_fixed_once_there_is_data(client):
    create(client, window_seconds=300)
    create(client, window_seconds=HOUR)
    post(client, traffic(0.5))

    assert client.put(NETWORK, json={"window_seconds": 300}).status_code == 409
    assert create(client)["window_seconds"] == HOUR


def test_networks_have_their_own_settings_and_are_listed_and_deleted(client):
    table = traffic(9)
    create(client, "strict", alpha=0.0001)
    create(client, "lax", alpha=0.3)
    alarms = {
        name: sum(each["alarm"] for each in post(client, table, name=name)) for name in ("strict", "lax")
    }
    assert alarms["strict"] < 5 < alarms["lax"]
    first = ok(client.get("/v1/networks?limit=1"))
    second = ok(client.get(first["next"]))
    assert [page["networks"][0]["name"] for page in (first, second)] == ["lax", "strict"]

    ok(client.delete("/v1/networks/lax"))

    assert client.get("/v1/networks/lax/verdicts").status_code == 404
    assert client.delete("/v1/networks/lax").status_code == 404
    assert post(client, table, [5], "lax")[0]["status"] == "warming"
    assert listed(client, "incidents", "lax") == []
    assert len(listed(client, "verdicts", "strict")) == len(table.times)


def test_arrays_follow_the_order_of_the_links_setting(lite):
    create(lite, links=["x", "y"])
    ok(lite.post(f"{NETWORK}/windows", json={"time": START, "values": [1, 2]}))
    create(lite, links=["y", "x"])
    ok(lite.post(f"{NETWORK}/windows", json={"time": START + HOUR, "values": [4, 3]}))

    page = ok(lite.get(f"{NETWORK}/windows"))

    assert (page["links"], [window["values"] for window in page["windows"]]) == (["x", "y"], [[1, 2], [3, 4]])


def test_a_topology_lets_an_alarm_name_its_flow(lite):
    ring = [("A", "B"), ("B", "C"), ("C", "D"), ("D", "A")]
    edges = [{"from": a, "to": b, "weight": 1} for pair in ring for a, b in (pair, pair[::-1])]
    table = traffic(9, links=[f"{edge['from']}:{edge['to']}" for edge in edges])
    for link in ("A:B", "B:C", "A:D", "D:C"):
        table.values[200, table.links.index(link)] += 1e8

    routing = create(lite, topology=edges)["routing"]

    assert routing["A>C"] == dict.fromkeys(("A:B", "B:C", "A:D", "D:C"), 0.5)
    flow = post(lite, table)[200]["flow"]
    assert (flow["flow"], flow["size"]) == ("A>C", pytest.approx(2e8, rel=0.15))


def test_a_renamed_link_keeps_its_model_under_either_name(client):
    table = traffic(9)
    table.values[[200, 210], 1] *= 3
    create(client, routing={"X>Y": ["b"], "Y>X": ["c"]})
    post(client, table, slice(190))

    ok(client.post(f"{NETWORK}/links/rename", json={"old": "b", "new": "uplink"}))

    verdicts = post(client, table, slice(190, 205)) + post(
        client, renamed(table, "b", "uplink"), slice(205, None)
    )
    for verdict in verdicts[10], verdicts[20]:
        assert (verdict["alarm"], verdict["links"][0]["link"], verdict["flow"]["flow"]) == (
            True,
            "uplink",
            "X>Y",
        )
    assert ok(client.get(NETWORK))["links"] == ["a", "uplink", "c", "d", "e", "f"]


def test_a_link_that_already_reports_under_its_new_name_can_be_renamed(client):
    table = traffic(9)
    table.values[205, 1] *= 3
    create(client)
    post(client, table, slice(190))
    assert client.post(f"{NETWORK}/links/rename", json={"old": "b", "new": "c"}).status_code == 409
    post(client, renamed(table, "b", "uplink"), slice(190, 195))

    ok(client.post(f"{NETWORK}/links/rename", json={"old": "b", "new": "uplink"}))

    verdict = post(client, renamed(table, "b", "uplink"), slice(195, None))[10]
    assert (verdict["alarm"], verdict["links"][0]["link"], verdict["missing"]) == (True, "uplink", 0)


def test_a_retired_link_is_not_missed_and_may_return(client):
    table = traffic(10)
    table.values[205, 0] *= 3
    create(client)
    post(client, table, slice(190))

    network = create(client, links=list("abcde"))
    verdicts = post(client, without(table, "f"), slice(190, 220))

    assert network["state"]["retired_links"] == ["f"]
    assert {verdict["missing"] for verdict in verdicts} == {0}
    assert verdicts[15]["alarm"]
    assert sum(verdict["alarm"] for verdict in verdicts) <= 3
    post(client, table, slice(220, None))
    assert ok(client.get(NETWORK))["links"] == list("abcdef")


def test_retired_links_do_not_count_towards_the_limit(lite, monkeypatch):
    for module in ("monitor.links", "monitor.intake.arrangement"):
        monkeypatch.setattr(f"linklens.{module}.MAX_LINKS", 6)
    create(lite, links=list("abcdef"))
    create(lite, links=list("abcdg"))

    ok(lite.post(f"{NETWORK}/windows", json={"time": 1_700_000_400, "values": {"h": 1}}))
    refused = lite.post(f"{NETWORK}/windows", json={"time": 1_700_001_000, "values": {"i": 1}})

    assert refused.status_code == 413
    assert ok(lite.get(NETWORK))["links"] == list("abcdgh")

    def report(**values):
        return lite.post(f"{NETWORK}/windows", json={"time": 1_700_009_000, "values": values}).status_code

    assert report(a=1, e=1) == 413
    create(lite, links=list("abcdg"))
    assert [report(e=1, f=1), report(e=1, i=1), report(e=1, f=None)] == [413, 413, 200]
    assert ok(lite.get(NETWORK))["links"] == list("abcdge")


def test_links_that_never_report_are_named_and_the_rest_are_scored(client):
    table = traffic(9)
    table.values[:, 3] = np.nan
    table.values[200, 0] *= 3
    create(client)

    verdict = post(client, table)[200]

    assert (verdict["alarm"], verdict["missing"]) == (True, 1)
    assert ok(client.get(NETWORK))["state"]["missing_links"] == ["d"]
