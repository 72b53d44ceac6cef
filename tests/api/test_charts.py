import math

import numpy as np
import pytest

from linklens.monitor.times import iso, unix_seconds
from linklens.queries import buckets, timeline
from linklens.store import arrays
from tests.service import HOUR, START, create, listed, ok, post, service_client, traffic

SPIKE, DIP, GAP = 2000, 1500, slice(900, 1000)


def chart(client, what, name="net", **query):
    return ok(client.get(f"/v1/networks/{name}/charts/{what}", params=query))


def by_bucket(windows, cut):
    grouped = {}
    for window in windows:
        index = (unix_seconds(window["time"]) - unix_seconds(cut["start"])) // cut["step"]
        assert 0 <= index < cut["count"]
        grouped.setdefault(index, []).append(window)
    return grouped


@pytest.fixture(scope="module")
def long(tmp_path_factory):
    """More windows than any chart has buckets, and the same windows as the API lists them."""
    table = traffic(100)
    table.values[SPIKE, 0] *= 3
    table.values[DIP, 1] *= 0.1
    table.values[1200:1300, 2] = np.nan
    with service_client(str(tmp_path_factory.mktemp("charts") / "linklens.db")) as client:
        create(client)
        post(client, table, np.delete(np.arange(len(table.times)), GAP))
        yield client, listed(client, "windows")


@pytest.fixture(autouse=True)
def short_pages(monkeypatch):
    """Buckets must come out the same where they straddle pages."""
    monkeypatch.setattr(arrays, "VALUES_PER_PAGE", 6 * 331)


def test_timeline_keeps_each_buckets_peak_and_every_alarm(long):
    client, windows = long
    found = chart(client, "timeline")
    expected = []
    for members in by_bucket(windows, found["buckets"]).values():
        verdicts = [window["verdict"] for window in members]
        peak = max(verdicts, key=lambda verdict: -math.inf if verdict["score"] is None else verdict["score"])
        alarms = sum(verdict["alarm"] for verdict in verdicts)
        expected.append((peak["time"], peak["score"], peak["score_limit"], len(verdicts), alarms))
    fields = ("time", "score", "limit", "windows", "alarms")
    assert [tuple(point[name] for name in fields) for point in found["points"]] == expected
    assert len(expected) <= 1100 < len(windows)
    spike = next(point for point in found["points"] if point["time"] == iso(START + SPIKE * HOUR))
    assert spike["alarms"] >= 1
    assert spike["link"] == "a"


def test_heatmap_keeps_the_largest_deviation_with_its_sign(long):
    client, windows = long
    heatmap = chart(client, "heatmap")
    expected = np.full((6, heatmap["buckets"]["count"]), np.nan)
    for index, members in by_bucket(windows, heatmap["buckets"]).items():
        for column in range(6):
            known = [each["deviations"][column] for each in members if each["deviations"][column] is not None]
            expected[column, index] = max(known, key=abs, default=np.nan)
    assert heatmap["complete"]
    assert expected.shape[1] <= 250
    assert np.nanmin(expected[1]) < -5
    np.testing.assert_allclose(np.array(heatmap["deviations"], float), expected, atol=0.051)


def test_link_loads_keep_bursts_and_dips(long):
    client, windows = long
    stored = {window["time"]: window for window in windows}
    loads = chart(client, "links", link=["b", "a"])["links"]
    for load, column, row in zip(loads, (1, 0), (DIP, SPIKE), strict=True):
        assert len(load["times"]) <= 600
        assert iso(START + row * HOUR) in load["times"]
        assert load["observed"] == [stored[time]["values"][column] for time in load["times"]]
        fitted = [stored[time]["expected"][column] for time in load["times"]]
        np.testing.assert_allclose(np.array(load["expected"], float), np.array(fitted, float), rtol=1e-6)


def test_past_the_budget_the_highest_scores_are_read(long, monkeypatch):
    client, _ = long
    monkeypatch.setattr(buckets, "_MOST_VALUES", 10)
    heatmap, loads = chart(client, "heatmap"), chart(client, "links", link="a")
    assert not heatmap["complete"]
    assert not loads["complete"]
    assert np.nanmax(np.array(heatmap["deviations"][0], float)) > 5
    assert np.nanmin(np.array(heatmap["deviations"][1], float)) < -5
    assert iso(START + SPIKE * HOUR) in loads["links"][0]["times"]


def test_bucket_edges_stay_as_the_period_slides(long):
    client, _ = long
    cuts = [
        chart(client, "heatmap", start=START + shift * HOUR, end=START + (shift + 2000) * HOUR)["buckets"]
        for shift in (0, 1, 5)
    ]
    assert len({(cut["step"], unix_seconds(cut["start"]) % cut["step"]) for cut in cuts}) == 1


def test_a_short_period_is_not_reduced(client):
    table = traffic(3)
    create(client)
    post(client, table)
    period = {"start": START + 30 * HOUR, "end": START + 40 * HOUR}
    times = [iso(time) for time in table.times[30:40]]
    assert [point["time"] for point in chart(client, "timeline", **period)["points"]] == times
    assert (
        chart(client, "links", link="c", **period)["links"][0]["observed"] == table.values[30:40, 2].tolist()
    )
    assert np.shape(chart(client, "heatmap", **period)["deviations"]) == (6, 10)


def test_windows_without_a_score_never_hide_one(client, monkeypatch):
    """The two databases sort nulls differently unless they are told."""
    monkeypatch.setattr(timeline, "_MOST_POINTS", 2)
    create(client)
    scores = [verdict["score"] for verdict in post(client, traffic(3))]
    points = chart(client, "timeline")["points"]
    assert None in scores
    assert max(point["score"] or 0 for point in points) == max(score or 0 for score in scores)
    assert sum(point["windows"] for point in points) == 72


def test_a_wide_heatmap_shows_the_links_that_paged_or_deviated_most(client):
    table = traffic(9, [f"Link{number:03}" for number in range(120)])
    table.values[60, 117] *= 4
    table.values[-8:, 90] = np.nan
    create(client)
    post(client, table)
    heatmap = chart(client, "heatmap")
    assert (len(heatmap["links"]), heatmap["matching"]) == (50, 120)
    assert "Link117" in heatmap["links"]
    assert "Link090" in chart(client, "heatmap", start=table.times.item(-6))["links"]
    assert chart(client, "heatmap", containing="link00")["links"] == list(table.links[:10])


def test_links_that_are_added_or_renamed_keep_their_series(client):
    create(client)
    post(client, traffic(1, ["a", "b"]))
    post(client, traffic(1, ["a", "b", "c"], start=START + 24 * HOUR))
    ok(client.post("/v1/networks/net/links/rename", json={"old": "a", "new": "z"}))
    added, old_name, new_name = chart(client, "links", link=["c", "a", "z"])["links"]
    assert [value is None for value in added["observed"]] == [True] * 24 + [False] * 24
    assert old_name["observed"] == new_name["observed"]
    assert chart(client, "heatmap")["links"] == ["b", "c", "z"]


def test_without_windows_the_charts_are_empty(client):
    create(client, "bare")
    create(client, links=["a"])
    assert chart(client, "heatmap", "bare")["links"] == []
    assert chart(client, "timeline")["points"] == []
    assert chart(client, "heatmap")["deviations"] == [[]]
    assert chart(client, "links", link="a")["links"][0]["times"] == []


@pytest.mark.parametrize(
    ("path", "status", "detail"),
    [
        ("net/charts/links?link=nope", 404, "link: there is no link named 'nope'"),
        ("net/charts/links", 422, "link: is required"),
        ("net/charts/timeline?start=20&end=10", 422, "end: must be after start"),
        ("net/charts/heatmap?start=yesterday", 422, "start: must be ISO 8601"),
        ("other/charts/timeline", 404, "there is no network named 'other'"),
    ],
)
def test_bad_requests_are_explained(long, path, status, detail):
    response = long[0].get(f"/v1/networks/{path}")
    assert response.status_code == status
    assert response.json()["detail"].startswith(detail)


def test_a_gap_shorter_than_a_bucket_breaks_the_line(client):
    table = traffic(30, "ab", window_seconds=600)
    table.values[1003:1009, 0] = table.values[1500, 1] = np.nan
    create(client, window_seconds=600)
    post(client, table, np.r_[:3003, 3009:4320])
    one, other = chart(client, "links", link=["a", "b"])["links"]
    points = chart(client, "timeline")["points"]

    assert (sum(one["after_gap"]), sum(other["after_gap"])) == (2, 1)
    assert other["times"][other["after_gap"].index(True) - 1] < iso(table.times[3003])
    assert other["times"][other["after_gap"].index(True)] >= iso(table.times[3009])
    assert sum(point["after_gap"] for point in points) == 1
