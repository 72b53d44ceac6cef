import dataclasses
import itertools
import threading

import numpy as np
import pytest

from linklens.evaluate.synthetic import abilene_traffic
from linklens.monitor.incidents import catalogue
from linklens.monitor.incidents import refit as refitting
from linklens.paging.wording import describe_kinship
from linklens.store import reader, tables
from linklens.triage import sampler
from tests.forked_service import ForkedService
from tests.incident_traffic import bursts, change, column, refit, row_of, start, still_client
from tests.service import HOUR, NET, batch, create, invoke, listed, ok, post, scrape, service_client, traffic
from tests.support import wait_for


@pytest.fixture
def client(database_url):
    with still_client(database_url) as opened:
        yield opened


def settled(client):
    wait_for(lambda: not ok(client.get(f"{NET}/families"))["refit_due"])
    return ok(client.get(f"{NET}/families"))


def regroup_as(monkeypatch, labels):
    """Stands in for a sampler that has changed its mind."""
    real = sampler.cluster
    monkeypatch.setattr(
        sampler, "cluster", lambda found: dataclasses.replace(real(found), labels=np.array(labels))
    )


def test_incidents_of_one_batch_join_a_family_or_are_novel_at_once(client):
    start(client, bursts("xyxxzy"))
    assert column(client, "family") == [1, 2, 1, 1, 3, 2]
    assert column(client, "ordinal") == [1, 1, 2, 3, 1, 2]
    assert column(client, "novel") == [True, True, False, False, True, False]
    assert column(client, "priority") == [None] * 6
    assert not any(column(client, "muted"))
    assert [each["id"] for each in listed(client, "incidents", family=1, limit=2)] == [1, 3, 4]
    largest, *others = listed(client, "families", limit=2)
    assert [family["size"] for family in (largest, *others)] == [3, 2, 1]
    assert {link["link"] for link in largest["links"]} == {"a", "b"}
    assert largest["typical_size"] == pytest.approx(2e8, rel=0.2)
    assert client.get(f"{NET}/families/9").status_code == 404


def test_a_muted_family_pages_only_for_its_first_and_its_giants(client):
    start(client, bursts("xxyXxX"))
    change(client, "incidents/2", mark="benign")
    change(client, "families/1", name="<b>Backup</b>", muted=True)
    for _ in range(2):
        assert column(client, "muted_by") == [None, "family", None, None, "family", None]
        assert column(client, "outsized") == [False, False, False, True, False, True]
        refit(client)
    assert (
        column(client, "kinship")[4] == "The 4th of its kind (<b>Backup</b>); its family has 1 marked benign"
    )
    assert {each.labels["incident"] for each in scrape(client, "linklens_incident_open")} == set("1346")
    assert change(client, "families/1", muted=False)["name"] == "<b>Backup</b>"
    assert not any(column(client, "muted"))
    assert client.patch(f"{NET}/families/1", json={"name": ""}).status_code == 422


@pytest.mark.parametrize("again", [False, True])
def test_real_giants_do_not_raise_the_limit_of_a_muted_family(lite, again):
    table = bursts("xxxxxx")
    for number, size in enumerate([1e9, 1.2e9, 2.4e9], 3):
        table.values[row_of(number), :2] += size
    start(lite, table, slice(row_of(3)))
    limit = change(lite, "families/1", muted=True)["mute_limit"]
    post(lite, table, slice(row_of(3), row_of(5)))
    for incident in (4, 5):
        change(lite, f"incidents/{incident}", mark="real")
    if again:
        change(lite, "families/1", muted=False)
        change(lite, "families/1", muted=True)

    post(lite, table, slice(row_of(5), None))

    assert refit(lite)["families"][0]["mute_limit"] == limit
    assert column(lite, "muted") == [False, True, True, False, False, False]


@pytest.mark.parametrize(("links", "family"), [([0, 1], 1), ([3], 2)])
def test_a_muted_incident_pages_once_it_grows_or_turns_into_something_else(lite, links, family):
    table = bursts("xxx", length=2)
    table.values[row_of(2) + 1, links] += 3e9 if family == 1 else 4e8
    start(lite, table, slice(row_of(2) + 1))
    change(lite, "families/1", muted=True)
    assert column(lite, "muted") == [False, True, True]
    post(lite, table, slice(row_of(2) + 1, None))
    last = listed(lite, "incidents")[-1]
    assert (last["family"], last["muted"]) == (family, False)
    assert sum(each["size"] for each in listed(lite, "families")) == last["id"]


def test_an_outage_is_not_muted_with_its_family(lite):
    synthetic = abilene_traffic(weeks=2)
    outage = next(each for each in synthetic.planted if each.kind == "outage")
    table, row = synthetic.table, int(np.searchsorted(synthetic.table.times, outage.start))
    table.values[row + 10] = table.values[row]
    start(lite, table, slice(row + 11), window_seconds=600, routing=synthetic.routing.shares)
    again = listed(lite, "incidents")[-1]
    change(lite, f"families/{again['family']}", muted=True)
    assert (again["flow"]["kind"], again["novel"], again["outsized"]) == ("outage", False, False)
    assert not column(lite, "muted")[-1]


def test_a_name_survives_refits_link_changes_and_a_restart(database_url):
    table = bursts("xyxyx")
    with still_client(database_url) as client:
        start(client, table, slice(row_of(3)))
        change(client, "families/1", name="Backup", muted=True)
        refit(client)
        ok(client.post(f"{NET}/links/rename", json={"old": "a", "new": "zz"}))
    values = np.column_stack([np.full(len(table.times), 5e7), table.values])
    wider = dataclasses.replace(table, links=("0", "zz", *table.links[1:]), values=values)
    with still_client(database_url) as client:
        post(client, wider, slice(row_of(3), None))
        for _ in range(2):
            assert column(client, "family_name") == ["Backup", None] * 2 + ["Backup"]
            assert column(client, "family") == [1, 2, 1, 2, 1]
            assert {link["link"] for link in refit(client)["families"][0]["links"]} == {"zz", "b"}


def test_a_refit_moves_incidents_open_ones_too_and_keeps_the_operators_work(client, monkeypatch):
    table = bursts("xxyxx", length=2)
    start(client, table, slice(row_of(4) + 1))
    change(client, "families/1", muted=True)
    change(client, "incidents/3", acknowledged=True)
    regroup_as(monkeypatch, [0, 0, 0, 0, 1])
    assert [(each["id"], each["size"]) for each in refit(client)["families"]] == [(1, 4), (3, 1)]
    table.values[row_of(4) + 1, :2] -= 1e8
    post(client, table, slice(row_of(4) + 1, None))
    assert column(client, "family") == [1, 1, 1, 1, 3]
    assert column(client, "ordinal") == [1, 2, 3, 4, 1]
    assert column(client, "muted") == [False, True, True, True, False]
    assert column(client, "acknowledged")[2]


def test_incidents_beyond_the_bounds_keep_their_families_and_their_count(lite, monkeypatch):
    monkeypatch.setattr(sampler, "MOST_PATTERNS", 3)
    monkeypatch.setattr(catalogue, "MOST_RECENT", 1)
    table = bursts("zyxxxxzy")
    start(lite, table, slice(row_of(2)))
    change(lite, "families/1", name="Rare")
    post(lite, table, slice(row_of(2), row_of(6)))
    assert refit(lite)["fit"]["incidents"] == 3
    post(lite, table, slice(row_of(6), None))
    assert column(lite, "family") == [1, 2, 3, 3, 3, 3, 1, 4]
    assert column(lite, "ordinal") == [1, 1, 1, 2, 3, 4, 2, 1]


def test_retention_deletes_forgotten_families_but_not_named_ones(client):
    table = traffic(80)
    table.values[[200, 1900], 0] += 3e8
    table.values[220, 3] += 3e8
    start(client, table, slice(300), retention_days=60)
    change(client, "families/1", name="Quarterly")
    post(client, table, slice(300, None))
    wait_for(lambda: column(client, "ordinal") == [2])
    assert [(each["name"], each["size"]) for each in refit(client)["families"]] == [("Quarterly", 2)]


def test_a_rebuild_after_an_import_counts_each_incident_once(client):
    table = bursts("xyxx")
    create(client, minimum_size=1e8)
    ok(client.post(f"{NET}/import", json=batch(table, slice(5, None))))
    change(client, "families/1", name="Backup")
    ok(client.post(f"{NET}/import", json=batch(table, slice(5))))
    ok(client.post(f"{NET}/import/finish"))
    assert [(each["name"], each["size"]) for each in listed(client, "families")] == [("Backup", 3), (None, 1)]
    assert column(client, "ordinal") == [1, 1, 2, 3]
    ok(client.delete(f"{NET}/import"))
    assert [(each["name"], each["size"]) for each in refit(client)["families"]] == [("Backup", 0)]


def test_marks_give_priorities_and_reorder_the_queue_by_themselves(sqlite_url):
    table = bursts("xxyxzxyxz")
    with service_client(sqlite_url) as client:
        start(client, table, slice(row_of(7)))
        assert settled(client)["fit"]["families"] == 3
        first = ok(client.get(f"{NET}/review-queue"))["incidents"][0]
        assert (first["family"], first["in_review_queue"]) == (1, True)
        assert not change(client, f"incidents/{first['id']}", mark="benign")["in_review_queue"]
        assert settled(client)["fit"]["marks"] == 1
        assert [each["family"] for each in ok(client.get(f"{NET}/review-queue?limit=1"))["incidents"]] == [2]
    with service_client(sqlite_url) as client:
        post(client, table, slice(row_of(7), None))
        assert [priority < 0.5 for priority in column(client, "priority")] == [
            kind == "x" for kind in "xxyxzxyxz"
        ]
        assert not any(column(client, "muted"))


def test_similar_incidents_share_links(client):
    table = bursts("xyxzx")
    table.values[row_of(4), 2] += 2.5e8
    start(client, table)
    found = ok(client.get(f"{NET}/incidents/1/similar"))["incidents"]
    assert [(each["id"], each["similarity"]) for each in found] == [(3, 1), (5, pytest.approx(2 / 3))]
    assert ok(client.get(f"{NET}/incidents/2/similar"))["incidents"] == []


def test_scoring_goes_on_during_a_refit_whose_outdated_result_is_dropped(lite, monkeypatch):
    table, began, scored = bursts("xyx"), threading.Event(), threading.Event()
    start(lite, table, slice(row_of(2)))
    real, seen = sampler.cluster, []

    def slowly(found):
        seen.append(len(found))
        began.set()
        assert scored.wait(30)
        return real(found)

    monkeypatch.setattr(sampler, "cluster", slowly)
    refitter = threading.Thread(target=refit, args=[lite])
    refitter.start()
    assert began.wait(30)
    post(lite, table, slice(row_of(2), None))
    scored.set()
    refitter.join()
    assert [count for count in seen if count > 1] == [2, 3]
    assert column(lite, "family") == [1, 2, 1]


def test_of_two_replicas_that_refit_at_once_one_wins(database_url):
    with (
        still_client(database_url) as one,
        still_client(database_url) as other,
    ):
        start(one, bursts("xyx"))
        registries = [each.app.service.registry for each in (one, other)]
        results = [refitting.prepare(registry.database, "net", None) for registry in registries]
        stored = [
            client.portal.call(
                registry.run, "net", lambda monitor, result=result: refitting.store(monitor, result)
            )
            for client, registry, result in zip((one, other), registries, results, strict=True)
        ]
        assert stored == [True, False]
        assert [sample.value for sample in scrape(other, "linklens_family_refits_total")] == [1]


def test_a_failed_refit_is_counted_and_changes_nothing(lite, monkeypatch):
    start(lite, bursts("xyx"))
    with monkeypatch.context() as patch:
        patch.setattr(refitting, "inherit", lambda *_, **__: 1 / 0)
        page = refit(lite)
    assert (page["refit_error"], page["refit_due"]) == ("ZeroDivisionError: division by zero", True)
    assert [sample.value for sample in scrape(lite, "linklens_family_refit_failures_total")] == [1]
    assert column(lite, "family") == [1, 2, 1]
    assert refit(lite)["refit_error"] is None


def test_incidents_page_although_the_stored_classifier_is_damaged(lite):
    start(lite, bursts("xy"))
    change(lite, "incidents/1", mark="benign")
    settled(lite)
    with lite.app.service.database.write() as connection:
        connection.execute(tables.lessons.update().values(classifier=b"damaged"))
    assert column(lite, "priority") == [None, None]
    assert len(scrape(lite, "linklens_incident_open")) == 2
    refit(lite)
    assert [priority > 0.5 for priority in column(lite, "priority")] == [False, True]


def test_a_network_without_incidents_has_no_families(lite):
    create(lite)
    assert (refit(lite)["families"], ok(lite.get(f"{NET}/review-queue"))["incidents"]) == ([], [])


def test_ordinals_and_mixed_marks_read_well():
    words = [describe_kinship(number, None, 0, 0, False).split()[1] for number in (1, 2, 11, 21, 43, 112)]
    assert words == ["first", "2nd", "11th", "21st", "43rd", "112th"]
    assert describe_kinship(5, None, 1, 3, True) == (
        "The 5th of its kind, but far larger than those before; "
        "its family has 1 marked real and 3 marked benign"
    )


def test_the_commands(sqlite_url):
    with ForkedService(sqlite_url) as service:
        start(service.http, bursts("xyx"))

        def run(*arguments):
            result = invoke(*arguments, "--url", service.url, "--network", "net")
            assert result.exit_code == 0, result.output
            return [line.split() for line in result.output.splitlines() if line.strip()]

        run("families", "name", "1", "[red]Backup")
        run("families", "mute", "1")
        assert run("families", "list")[2][:6] == ["1", "[red]Backup", "2", "0", "0", "muted"]
        assert [row[0] for row in run("incidents", "list", "--family", "1")[2:]] == ["3", "1"]
        assert [row[0] for row in run("incidents", "similar", "1")[2:]] == ["3"]
        assert ['"families":', "2,"] in run("families", "refit")
        assert len(run("incidents", "queue")[2:]) == 3
        assert "muted" not in itertools.chain(*run("families", "unmute", "1"))


@pytest.mark.parametrize(("age", "postponed"), [(HOUR, False), (30 * 24 * HOUR, True)])
def test_only_a_replay_postpones_the_refit(sqlite_url, age, postponed):
    table = bursts("x")
    now = [table.times[-1] + age]

    def refit_at():
        return reader.find_network(client.app.service.database, "net").refit_at

    with service_client(sqlite_url, clock=lambda: float(now[0])) as client:
        start(client, table, slice(-1))
        planned = refit_at()
        now[0] += 0.5
        post(client, table, [-1])

        assert refit_at() == planned + 0.5 * postponed
