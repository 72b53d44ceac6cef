"""The figures of docs/methods/families.md. `pytest -s` prints them."""

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from linklens.detect.settings import DetectorSettings
from linklens.evaluate.measures import runs
from linklens.evaluate.report.families import families_section
from linklens.evaluate.study import Study
from linklens.evaluate.triage import learning_curve
from linklens.monitor.times import unix_seconds
from linklens.paging.incident import as_examples
from tests.labelled import read_labelled
from tests.service import create, listed, ok, post, service_client
from tests.support import shared


@pytest.fixture(scope="module")
def may():
    return read_labelled(shared("data/abilene-may"))


@pytest.fixture(scope="module")
def may_study(may):
    return Study(may.table, DetectorSettings(), may.routing)


@pytest.fixture(scope="module")
def may_service(may, tmp_path_factory):
    with service_client(str(tmp_path_factory.mktemp("may") / "linklens.db")) as client:
        create(client, window_seconds=600, routing=may.routing.shares)
        post(client, may.table)
        yield client


def labels_at(labelled, times):
    """The kind and the flow at each time, empty where there is no anomaly or no label."""
    kinds, flows = np.full((2, len(labelled.table.times)), "", object)
    kinds[labelled.rows], flows[labelled.rows] = labelled.kinds, labelled.flows
    rows = np.searchsorted(labelled.table.times, [unix_seconds(time) for time in times])
    return kinds[rows], flows[rows]


def test_a_flow_that_is_injected_into_july_for_two_hours_makes_one_incident():
    july = read_labelled(shared("data/abilene-july"))
    times, incidents = july.table.times, Study(july.table, DetectorSettings(), july.routing).incidents
    kinds, flows = labels_at(july, times.tolist())
    found = []
    for start, end in runs(kinds == "sustained"):
        # Links elsewhere have mild faults of their own meanwhile.
        own = [
            each
            for each in incidents
            if times[start] <= each.start <= times[end - 1]
            and each.links[0] in july.routing.shares[flows[start]]
        ]
        if own:
            found.append((len(own), abs(own[0].last_alarm - times.item(end - 1)) // 600))
    print(f"(incidents, windows from the flow's end to the incident's): {found}")
    assert len(found) >= 8
    assert np.mean([count == 1 and delay <= 3 for count, delay in found]) >= 0.8


def test_the_families_of_may_agree_with_its_flows(may, may_service):
    def agreement():
        incidents = listed(may_service, "incidents")
        kinds, flows = labels_at(may, [each["peak_time"] for each in incidents])
        families = np.array([each["family"] for each in incidents])[kinds == "natural"]
        assert len(families) >= 30
        return len(families), adjusted_rand_score(flows[kinds == "natural"], families)

    _, at_once = agreement()
    fit = ok(may_service.post("/v1/networks/net/families/refit"))["fit"]
    count, refitted = agreement()
    print(
        f"adjusted Rand index over {count} incidents: {at_once:.3f} at once, {refitted:.3f} refitted; {fit}"
    )
    assert min(at_once, refitted) >= 0.8


def test_muting_three_families_of_may_spares_the_injected_events(may, may_service):
    for family in ok(may_service.post("/v1/networks/net/families/refit"))["families"][:3]:
        print(family["size"], family["summary"])
        ok(may_service.patch(f"/v1/networks/net/families/{family['id']}", json={"muted": True}))
    pages = [each for each in listed(may_service, "incidents") if not each["provisional"]]
    kinds, _ = labels_at(may, [each["peak_time"] for each in pages])
    muted = np.array([each["muted"] for each in pages])
    natural, injected = muted[kinds == "natural"], muted[(kinds != "") & (kinds != "natural")]
    print(f"muted: {natural.sum()} of {len(natural)} natural, {injected.sum()} of {len(injected)} injected")
    assert natural.mean() >= 0.5
    assert injected.mean() <= 0.05


def test_the_queue_needs_at_most_half_the_marks_of_random_choice(may, may_study):
    incidents = [each for each in may_study.incidents if not each.provisional]
    kinds, flows = labels_at(may, [each.peak.time for each in incidents])
    natural = flows[kinds == "natural"].tolist()
    real = ~((kinds == "natural") & np.array([natural.count(flow) >= 3 for flow in flows]))
    examples = as_examples(incidents)
    random, queue = (
        learning_curve(examples, real, *each, seeds=20) for each in (("random", 40), ("margin", 20))
    )
    for marks in (10, 20, 40):
        needed = np.flatnonzero(queue <= random[marks - 1]) + 1
        print(f"random errs on {random[marks - 1]:.1%} after {marks} marks; the queue needs {needed[:1]}")
        assert queue[marks // 2 - 1] <= random[marks - 1]
    print(f"{real.sum()} real of {len(real)}; the queue's errors: {queue.round(3)}")


def test_the_report_shows_families_traces_and_learning(may_study):
    largest, traces, learning = families_section(may_study).parts
    assert largest.rows[0][0] == "CHINng>LOSAng"
    assert [trace["name"] for trace in traces.traces] == ["Dirichlet process"] * 4 + ["Fixed at 10"] * 4
    assert [trace["name"] for trace in learning.traces] == ["Margin", "Committee", "Random"]
    assert all(trace["y"][-1] < trace["y"][0] for trace in learning.traces)
