import pytest

from linklens.monitor.times import iso
from tests.incident_traffic import bursts, change, column, row_of, start, still_client
from tests.service import NET, batch, create, listed, ok, post, scrape, traffic


def paging(client):
    return sorted(int(sample.labels["incident"]) for sample in scrape(client, "linklens_incident_open"))


def maintain(client, table, first, end, **switches):
    period = {"start": int(table.times[first]), "end": int(table.times[end]), **switches}
    return ok(client.post(f"{NET}/maintenance", json=period))["id"]


def test_an_incident_says_where_and_how_much(lite):
    table = bursts("y", length=2)
    start(lite, table)
    (incident,) = listed(lite, "incidents")
    assert (incident["start"], incident["end"]) == (
        iso(table.times[row_of(0)]),
        iso(table.times[row_of(0) + 2]),
    )
    assert (incident["open"], incident["alarms"], incident["direction"]) == (False, 2, "rise")
    assert incident["size"] == pytest.approx(2e8, rel=0.15)
    assert incident["summary"].startswith(f"d rose by {incident['size'] / 1e6:.0f} Mbit/s: at ")
    assert ok(lite.get(f"{NET}/incidents/1")) == incident
    assert listed(lite, "incidents", open=True) == []


def test_restarts_and_replicas_in_mid_incident_change_nothing(database_url, tmp_path):
    table = bursts("xyx", length=3)
    table.values[row_of(0) + 2, 5] += 3e9
    with still_client(str(tmp_path / "whole.db")) as whole:
        start(whole, table)
        expected = listed(whole, "incidents")
    assert [each["family"] for each in expected] == [1, 2, 3, 1]
    with still_client(database_url) as first:
        start(first, table, slice(row_of(0) + 3))
        assert column(first, "open") == [True, True]
    with still_client(database_url) as one, still_client(database_url) as other:
        for row in range(row_of(0) + 3, row_of(3) + 1):
            post((one, other)[row % 2], table, slice(row, row + 1))
        assert listed(one, "incidents") == expected


def test_an_acknowledgement_and_a_mark_outlast_further_alarms(client):
    table = bursts("x", length=4)
    start(client, table, slice(row_of(0) + 1))
    change(client, "incidents/1", acknowledged=True)
    change(client, "incidents/1", mark="real")
    post(client, table, slice(row_of(0) + 1, None))
    (incident,) = listed(client, "incidents")
    assert (incident["alarms"], incident["acknowledged"], incident["mark"]) == (4, True, "real")
    assert change(client, "incidents/1", mark=None)["acknowledged"]
    assert client.patch(f"{NET}/incidents/1", json={"mark": "maybe"}).status_code == 422
    assert client.patch(f"{NET}/incidents/2", json={"mark": "real"}).status_code == 404


def test_maintenance_mutes_whether_set_before_or_afterwards(lite):
    table = bursts("xyz")
    start(lite, table, slice(row_of(0)))
    maintain(lite, table, row_of(0), row_of(0) + 1)
    maintain(lite, table, row_of(2), row_of(2) + 1, mute=False)
    verdicts = post(lite, table, slice(row_of(0), None))
    assert verdicts[0]["alarm"]
    assert (column(lite, "muted_by"), paging(lite)) == (["maintenance", None, None], [2, 3])
    afterwards = maintain(lite, table, row_of(1), row_of(1) + 1, exclude=False)
    assert paging(lite) == [3]
    ok(lite.delete(f"{NET}/maintenance/{afterwards}"))
    assert paging(lite) == [2, 3]


def test_an_incident_that_outlasts_the_maintenance_pages(lite):
    table = bursts("x", length=3)
    start(lite, table, slice(row_of(0) + 2))
    maintain(lite, table, row_of(0), row_of(0) + 2)
    assert paging(lite) == []
    post(lite, table, slice(row_of(0) + 2, row_of(0) + 3))
    assert paging(lite) == [1]


@pytest.mark.parametrize("afterwards", [False, True])
@pytest.mark.parametrize("exclude", [False, True])
def test_excluded_windows_stay_out_of_the_next_model(lite, exclude, afterwards):
    table = bursts("")
    table.values[100:130] *= 3
    create(lite, method="textbook")
    if not afterwards:
        maintain(lite, table, 100, 130, exclude=exclude)
    post(lite, table)
    if afterwards:
        maintain(lite, table, 100, 130, exclude=exclude)
    assert ok(lite.post(f"{NET}/models/retrain"))["windows"] == len(table.times) - 30 * exclude


def test_a_period_that_is_excluded_afterwards_is_forgotten_at_the_weekly_retrain(lite):
    table = traffic(16)
    table.values[200:300] *= 1.3
    for name in ("by-hand", "net"):
        create(lite, name)
    period = {"start": int(table.times[200]), "end": int(table.times[300])}
    post(lite, table, slice(330), "by-hand")
    post(lite, table, slice(330))

    maintain(lite, table, 200, 300)

    ok(lite.post("/v1/networks/by-hand/maintenance", json=period))
    post(lite, table, slice(330, 336), "by-hand")
    relearned = ok(lite.post("/v1/networks/by-hand/models/retrain"))
    post(lite, table, slice(330, 337))
    assert listed(lite, "models")[-1]["eigenvalues"] == pytest.approx(relearned["eigenvalues"])


def test_an_imported_incident_pages_nobody_when_a_live_window_closes_it(lite):
    table = bursts("xy")
    create(lite, minimum_size=1e8)
    ok(lite.post(f"{NET}/import", json=batch(table, slice(row_of(0) + 1))))
    post(lite, table, slice(row_of(0) + 1, None))
    assert (column(lite, "imported"), paging(lite)) == ([True, False], [2])


def test_a_provisional_incident_pages_nobody(lite):
    table = bursts("")
    table.values[120, 0] *= 9
    start(lite, table)
    assert (column(lite, "provisional"), paging(lite)) == ([True], [])
