"""What pages and what does not: budgets, groups, maintenance, mutes and accepted changes."""

import json

import numpy as np
import pytest

from linklens.evaluate.datasets.isp import TIMEZONE, isp_traffic
from linklens.evaluate.synthetic import abilene_traffic
from linklens.monitor.times import iso, unix_seconds
from tests.incident_traffic import change, column, still_client
from tests.service import NET, create, invoke, listed, ok, post, scrape, traffic, write_traffic
from tests.support import read_csv

LINKS = ("core:ae0:in", "core:ae1:in", "edge:1:in", "edge:2:in", "lab:1:in", "lab:2:in")
HOUR, CALM = 6, 9 * 144


@pytest.fixture
def table():
    return traffic(12, LINKS, window_seconds=600)


def start(client, table, rows=slice(None), **settings):
    create(client, **{"window_seconds": 600, "minimum_size": 3e7, "unit": "bit/s"} | settings)
    return post(client, table, rows)


def firing(client):
    """The labels of the incidents that hold an alert up."""
    opened = {each.labels["incident"] for each in scrape(client, "linklens_incident_open") if each.value}
    return [
        each.labels for each in scrape(client, "linklens_incident_info") if each.labels["incident"] in opened
    ]


def fired_for(client):
    return sorted(labels["links"].split(", ")[0] for labels in firing(client))


def maintain(client, table, first, end, **more):
    period = {"start": table.times.item(first), "end": table.times.item(end), **more}
    return ok(client.post(f"{NET}/maintenance", json=period))


def test_a_dead_port_pages_until_its_change_is_accepted(database_url, table):
    table.values[CALM:, 2] = 0
    with still_client(database_url) as client:
        start(client, table, slice(CALM + 48 * HOUR))
        (incident,) = listed(client, "incidents", paged=True)
        assert (incident["kind"], incident["severity"], incident["open"]) == ("down", "critical", True)
        assert (incident["paged"], fired_for(client)) == (iso(table.times[CALM]), ["edge:1:in"])

        for _ in range(2):
            accepted = ok(client.post(f"{NET}/incidents/{incident['id']}/accept"))
            assert (accepted["open"], accepted["closed_as"], firing(client)) == (False, "accepted", [])
        assert client.post(f"{NET}/incidents/99/accept").status_code == 404

    with still_client(database_url) as client:
        post(client, table, slice(CALM + 48 * HOUR, None))
        assert listed(client, "incidents") == [accepted]


def test_a_retired_link_closes_its_incident(lite, table):
    table.values[CALM:, 2] = np.nan
    start(lite, table)
    assert column(lite, "kind") == ["missing"]

    create(lite, window_seconds=600, links=[link for link in LINKS if link != "edge:1:in"])

    assert (column(lite, "closed_as"), firing(lite)) == (["retired"], [])


def test_with_no_budget_only_hard_faults_page_and_the_rest_is_listed(lite, table):
    table.values[CALM:, 0] *= 0.5
    table.values[CALM + 3 * HOUR :, 2] = 0

    start(lite, table, slice(CALM + 4 * HOUR), pages_per_week=0)

    assert column(lite, "severity") == ["info", "critical"]
    assert [each["kind"] for each in listed(lite, "incidents", paged=False)] == ["drop"]
    assert fired_for(lite) == ["edge:1:in"]


def test_groups_page_list_or_ignore_and_label_the_alert(lite, table):
    for number, link in enumerate((0, 2, 4)):
        table.values[CALM + 3 * HOUR * number :, link] = 0
    table.values[CALM:, 5] = np.nan
    groups = [
        {"name": "core", "links": ["core:*"], "labels": {"team": 'back"bone'}},
        {"name": "lab", "links": ["lab:*"], "action": "ignore"},
        {"name": "all else", "links": ["*"], "action": "list"},
    ]

    verdicts = start(lite, table, groups=groups)

    assert column(lite, "group") == ["core", "all else"]
    (labels,) = firing(lite)
    assert {
        "team": 'back"bone',
        "group": "core",
        "device": "core",
        "severity": "critical",
    }.items() <= labels.items()
    assert (verdicts[-1]["missing"], ok(lite.get(NET))["state"]["missing_links"]) == (0, [])


def test_a_link_that_the_selection_excludes_opens_no_incident_when_it_is_posted(lite, table):
    table.values[CALM:, 4] = 0
    table.values[CALM:, 5] = np.nan

    start(lite, table, selection={"exclude": ["lab:*"]})

    assert listed(lite, "incidents") == ok(lite.get(NET))["state"]["missing_links"] == []


def test_a_group_sets_how_large_and_how_long_a_fault_must_be(lite, table):
    table.values[CALM:, [0, 2]] = 0
    groups = [
        {"name": "patient", "links": ["core:*"], "minimum_seconds": 3600},
        {"name": "large", "links": ["edge:*"], "minimum_size": 1e9},
    ]

    start(lite, table, groups=groups)

    (incident,) = listed(lite, "incidents", paged=True)
    assert unix_seconds(incident["paged"]) - unix_seconds(incident["start"]) == 3000
    assert incident["group"] == "patient"


@pytest.mark.parametrize(
    ("group", "message"),
    [
        ({"name": "a"}, "must have a pattern"),
        ({"name": "a", "links": ["*"], "labels": {"severity": "low"}}, "sets 'severity' itself"),
        ({"name": "a", "links": ["*"], "labels": {"a b": "c"}}, "labels"),
        ({"name": "a", "links": ["*"], "action": "drop"}, "action"),
        ({"name": "other", "links": ["*"]}, "must not repeat a name"),
    ],
)
def test_a_bad_group_is_refused(lite, group, message):
    refused = lite.put(NET, json={"groups": [{"name": "other", "links": ["x"]}, group]})

    assert refused.status_code == 422 and message in refused.json()["detail"]


@pytest.mark.parametrize("afterwards", [False, True])
def test_maintenance_of_one_link_holds_back_no_page_for_another(lite, table, afterwards):
    table.values[CALM:, 0] = table.values[CALM + 2 * HOUR * afterwards :, 2] = 0
    start(lite, table, slice(CALM + 3 * HOUR * afterwards))

    maintain(lite, table, CALM, CALM + 4 * HOUR, links=["core:ae0:*"])
    post(lite, table, slice(CALM, CALM + 4 * HOUR))
    assert fired_for(lite) == ["edge:1:in"]

    post(lite, table, [CALM + 4 * HOUR])
    assert fired_for(lite) == ["core:ae0:in", "edge:1:in"]


def test_a_page_goes_on_when_maintenance_begins(lite, table):
    table.values[CALM:, 2] = 0
    start(lite, table, slice(CALM + 3 * HOUR))

    maintain(lite, table, CALM + 3 * HOUR, CALM + 9 * HOUR)
    post(lite, table, slice(CALM + 3 * HOUR, CALM + 4 * HOUR))

    assert fired_for(lite) == ["edge:1:in"]


def test_maintenance_of_one_link_keeps_only_that_link_out_of_training(lite, table):
    table.values[500:900, :2] *= 9
    start(lite, table, method="textbook")
    maintain(lite, table, 500, 900, links=["core:ae0:in"])

    ok(lite.post(f"{NET}/models/retrain"))

    centre = dict(
        zip(LINKS, lite.app.service.registry.cached("net").journal.detector.model.centre, strict=True)
    )
    assert centre["core:ae0:in"] == pytest.approx(1e8, rel=0.05) and centre["core:ae1:in"] > 3e8


def test_incidents_that_start_together_are_listed_once_each(lite, table):
    table.values[CALM:, [0, 2, 4]] = 0
    start(lite, table, slice(CALM), groups=[{"name": "lab", "links": ["lab:*"], "action": "list"}])
    post(lite, table, slice(CALM, None))
    assert column(lite, "start") == [iso(table.times[CALM])] * 2

    assert [each["id"] for each in listed(lite, "incidents", limit=1)] == [1, 2]
    assert [each["id"] for each in listed(lite, "incidents", limit=1, order="desc")] == [2, 1]


class Abilene:
    """Calm synthetic traffic, to which a test adds flows."""

    def __init__(self, client):
        synthetic = abilene_traffic(weeks=1)
        self.client, self.routing, self.row = client, synthetic.routing, 1008 + HOUR
        times = synthetic.table.times[0] + 600 * np.arange(2016)
        noise = np.random.default_rng(0).normal(1, 0.005, (2016, 41))
        values = np.tile(synthetic.table.values, (2, 1)) * noise
        self.table = type(synthetic.table)(synthetic.table.links, times, values, 600)
        start(client, self.table, slice(self.row), routing=self.routing.shares, minimum_size=1e8)

    def send(self, flow, size, windows, then_calm=5 * HOUR):
        """Returns the newest incident."""
        path = self.routing.matrix(self.table.links)[self.routing.flows.index(flow)]
        self.table.values[self.row : self.row + windows] += size * path
        post(self.client, self.table, slice(self.row, self.row + windows + then_calm))
        self.row += windows + then_calm
        return listed(self.client, "incidents")[-1]

    def mute(self, flow, size):
        families = {self.send(flow, size, 2)["family"] for _ in range(3)}
        change(self.client, f"families/{families.pop()}", muted=True)
        assert not families


def test_another_flow_does_not_hide_in_a_muted_incident(lite):
    abilene = Abilene(lite)
    abilene.mute("STTLng>KSCYng", 4.1e8)

    muted = abilene.send("STTLng>KSCYng", 4.1e8, 2, then_calm=1)
    other = abilene.send("STTLng>DNVRng", 3.5e8, 2 * HOUR, then_calm=0)

    assert muted["muted"] and other["id"] != muted["id"]
    assert [labels["incident"] for labels in firing(lite)] == [str(other["id"])]


def test_a_giant_pages_after_two_that_were_marked_real(lite):
    abilene = Abilene(lite)
    abilene.mute("STTLng>KSCYng", 4.1e8)
    for size in (2e9, 2.5e9):
        change(lite, f"incidents/{abilene.send('STTLng>KSCYng', size, 2)['id']}", mark="real")

    giant = abilene.send("STTLng>KSCYng", 5e9, 2, then_calm=0)

    assert [labels["incident"] for labels in firing(lite)] == [str(giant["id"])]


def test_a_backtest_has_the_incidents_of_the_service(lite, tmp_path):
    table, planted = isp_traffic(weeks=3)
    source, written = write_traffic(tmp_path / "traffic.csv", table), tmp_path / "incidents.csv"
    create(lite, window_seconds=600, timezone=TIMEZONE)
    post(lite, table)

    result = invoke("backtest", source, "--rates", "--timezone", TIMEZONE, "--incidents", written)

    rows = [
        row | {"id": int(row["id"]), "paged_links": json.loads(row["paged_links"])}
        for row in read_csv(written)
    ]
    served = sorted(listed(lite, "incidents"), key=lambda each: each["id"])
    assert [set(json.loads(row.pop("place"))) for row in rows] == [set(each["place"]) for each in served]
    assert rows == [{name: "" if each[name] is None else each[name] for name in rows[0]} for each in served]
    pages = [row for row in rows if row["paged"]]
    assert f"would have paged {len(pages)} times" in result.output and len(pages) >= len(planted)
