"""Each harm at the made-up ISP gets one page that names its place, and nothing else gets any."""

from dataclasses import replace

import numpy as np
import pytest

from linklens import DetectorSettings
from linklens.evaluate.datasets.isp import TIMEZONE, Event, isp_traffic
from linklens.evaluate.study import Study
from linklens.monitor.maintenance import Maintenance
from linklens.monitor.settings import NetworkSettings
from linklens.paging import portrait
from linklens.paging.rules import Ports

KINDS = dict.fromkeys(("cut", "member", "router", "transit", "customer"), ("down", "reroute")) | {
    "loss": ("loss",),
    "blackhole": ("loss",),
    "optic": ("errors",),
    "full": ("saturation", "flood"),
    "flood": ("flood",),
    "packets": ("flood",),
}
# The weeks end on a Monday, with a clock change in the last but one.
END = 1_775_433_600
# A Tuesday afternoon of two weeks.
AT = 8 * 24 + 13


def study_of(events=None, weeks=2, seed=0, without=(), **settings):
    table, planted = isp_traffic(weeks, seed, END, events)
    table = replace(
        table, signals={name: each for name, each in table.signals.items() if name not in without}
    )
    paging = NetworkSettings(unit="bit/s", **settings)
    return Study(table, DetectorSettings(timezone=TIMEZONE), paging=paging), planted


def assert_one_page_each(study, planted):
    pages = list(study.pages)
    for fault in planted:
        own = [
            page
            for page in pages
            if fault.start <= page.time <= fault.end and set(page.incident.paged_place) <= set(fault.place)
        ]
        assert len(own) == 1, (fault, [page.summary for page in pages])
        assert own[0].incident.kind in KINDS[fault.kind] and own[0].time - fault.start <= (
            5400 if fault.kind == "blackhole" else 1800
        )
        assert fault.kind == "full" or 0 <= own[0].incident.end - fault.end <= 3600
        pages.remove(own[0])
    assert [
        page.summary for page in pages if page.incident.kind != "missing" or page.severity == "critical"
    ] == []


@pytest.mark.parametrize("seed", range(3))
def test_the_demo_pages_once_for_each_harm(seed):
    study, planted = study_of(weeks=4, seed=seed)
    # The match may fill the head-end's port, which is harm too.
    study.pages[:] = [
        x for x in study.pages if x.incident.peak.facts.get("share") or x.incident.kind != "saturation"
    ]
    assert_one_page_each(study, planted)


@pytest.mark.parametrize(
    "events",
    [
        pytest.param(
            [("cut", "core1:xe-1/0/0"), ("customer", "village:ether1")], id="a cut and a dead customer"
        ),
        pytest.param([("flood", "south:Gi0/2/4"), ("flood", "north:ge-0/2/3")], id="two floods"),
        pytest.param(
            [("optic", "south:Te0/0/0"), ("transit", "core1:et-0/1/0")], id="an optic and a transit"
        ),
        pytest.param([("member", "core1:xe-1/0/0"), ("member", "core2:xe-1/0/1")], id="two members"),
        pytest.param([("router", "village"), ("packets", "north:ge-0/2/2")], id="a router and small packets"),
        pytest.param([("customer", "north:ge-0/2/1")], id="a failover between a pair"),
        pytest.param([("member", "core1:xe-1/0/2")], id="the smallest member of an unbalanced bundle"),
        pytest.param([("cut", "village:sfp1")], id="the only cable to a router"),
        pytest.param(
            [("router", "north"), ("customer", "south:Gi0/2/1")], id="a router and a port elsewhere"
        ),
        pytest.param(
            [("router", "core1"), ("customer", "north:ge-0/2/2")], id="a router and a neighbour's port"
        ),
        pytest.param([("router", "south")], id="a router with another behind it"),
    ],
)
def test_events_at_once_and_in_awkward_places(events):
    assert_one_page_each(*study_of([Event(kind, place, AT, 3) for kind, place in events]))


def test_a_loss_in_a_router_is_sized_by_all_that_it_takes_in():
    (page,) = study_of([Event("blackhole", "south", AT, 3)], minimum_size=1e8)[0].pages
    peak = page.incident.peak

    assert peak.links[0]["expected"] == max(each["expected"] for each in peak.links) > 1e8
    assert -peak.size > peak.facts["share"] * peak.links[0]["observed"]


def test_a_site_of_two_routers_is_one_page():
    study, _ = study_of([Event("router", name, AT, 3) for name in ("north", "south")])
    (page,) = study.pages
    assert page.incident.paged_place == ["north", "south"]
    assert page.summary.startswith("north and south are dark: their 3 neighbours have lost their cables")


@pytest.mark.parametrize("without", [("packets",), ("discards",), ("packets", "errors", "discards")])
def test_no_signal_is_needed_for_what_traffic_shows(without):
    kinds = [("cut", "core1:xe-1/0/0"), ("flood", "south:Gi0/2/1"), ("loss", "north:xe-0/0/1")]
    events = [Event(kind, place, AT + 24 * day, 3, None) for day, (kind, place) in enumerate(kinds)]
    events[1] = events[1]._replace(hour=AT + 14)
    assert_one_page_each(*study_of(events, without=without))


@pytest.mark.parametrize(
    ("event", "words"),
    [
        (Event("transit", "core1:et-0/1/0", AT, 3), "(Transit A) is down, and "),
        (Event("transit", "core1:et-0/1/0", AT, 3), "moved to core2:et-0/1/0 (Transit B), which is at "),
        (Event("loss", "north:xe-0/0/1", AT, 3), "core1:xe-1/0/1 → north:xe-0/0/1"),
        (Event("loss", "north:xe-0/0/1", AT, 3), "of its packets, and counts no errors"),
        (
            Event("router", "village", AT, 3),
            "village is dark: its neighbour has lost its cable to it. 3 edge",
        ),
        (Event("flood", "south:Gi0/2/1", AT - 10, 1), "(Cable head-end) is flooded: at 98"),
        (Event("flood", "south:Gi0/2/1", AT - 10, 1), ". It comes in by core"),
        (Event("customer", "south:Te0/1/1", AT, 3), "(Fibre to homes, south) is down: expected "),
    ],
)
def test_a_page_says_what_happened(event, words):
    (page,) = study_of([event])[0].pages
    assert words in page.summary


@pytest.mark.parametrize(
    "event",
    [
        Event("holiday", "", 9 * 24 - 1, 24),
        Event("match", "", AT + 5, 2),
        Event("download", "north:ge-0/2/1", AT, 3),
        Event("steering", "core1:et-0/1/0", AT, 48),
        Event("upgrade", "core1:xe-1/0/2", AT, 1),
        Event("frozen", "north:xe-0/0/0", AT, 3),
    ],
    ids=lambda event: event.kind,
)
def test_what_harms_nobody_is_only_listed(event):
    study, _ = study_of([event])
    assert [page.summary for page in study.pages] == []
    assert any(each.start >= study.table.times[event.rows.start] and each.excuse for each in study.incidents)


def test_what_is_explained_can_be_had_back():
    event = Event("download", "north:ge-0/2/1", AT, 3)
    study, _ = study_of([event], page_explained=True, pages_per_week=100)
    assert any("north:ge-0/2/1:out" in page.incident.links for page in study.pages)


@pytest.mark.parametrize(
    ("event", "work"),
    [
        (("cut", "core1:xe-1/0/0"), "north:ae0"),
        (("member", "core1:xe-1/0/0"), "north:xe-0/0/0"),
        (("router", "south"), "south"),
        (("router", "village"), "south:Te0/0/4"),
        (("customer", "north:xe-1/0/0"), "north:xe-1/0/0"),
    ],
)
def test_maintenance_covers_what_follows_from_it_and_nothing_else(event, work):
    study, planted = study_of([Event(*event, AT, 3), Event("customer", "core1:xe-2/0/0", AT, 3)])
    period = Maintenance(start=planted[0].start - 600, end=planted[0].end + 600, links=[work])
    links, facts = study.table.links, study.table.facts
    study.rules = study.network.rules(links, Ports.of([facts[link] for link in links]), periods=[period])

    paged = [page.incident.paged_place for page in study.pages]

    assert paged == [["core1:xe-2/0/0"]]


def test_a_cable_that_is_moved_without_a_loss_never_pages():
    study, _ = study_of([])
    table, moved = study.table, slice(AT * 6, None)
    old = [table.links.index(f"core1:xe-1/0/1:{way}") for way in ("in", "out")]

    def replugged(values):
        values = np.c_[values, np.zeros((len(values), 2))]
        values[moved, -2:], values[moved, old] = values[moved, old], 0
        return values

    links = (*table.links, "core1:xe-9/0/0:in", "core1:xe-9/0/0:out")
    signals = {name: replugged(each) for name, each in table.signals.items()}
    facts = table.facts | {new: table.facts[links[each]] for new, each in zip(links[-2:], old, strict=True)}
    table = replace(table, links=links, values=replugged(table.values), signals=signals, facts=facts)
    study = replace(study, table=table)

    assert [page.summary for page in study.pages] == []
    (left,) = (each for each in study.incidents if each.open and each.kind in ("down", "reroute"))
    assert (left.excuse, left.peak.place) == ("rewired", ["core1:xe-1/0/1"])


@pytest.mark.parametrize("action", ["ignore", "list"])
def test_one_quiet_port_hides_no_loss_in_its_router(action):
    events = [Event("blackhole", "south", AT, 3)]
    first = next(link for link in study_of(events)[0].table.links if link.startswith("south:"))
    assert_one_page_each(*study_of(events, groups=[{"name": "spare", "links": [first], "action": action}]))


def with_first(study, prefix):
    """A router's loss is first put down to its lowest column."""
    table = study.table
    order = np.argsort([not link.startswith(prefix) for link in table.links], kind="stable")
    links = tuple(table.links[each] for each in order)
    return replace(study, table=table.mapped(lambda values: values.take(order, 1), links=links))


@pytest.mark.parametrize("end", [0, 1])
def test_nor_does_work_on_either_end_of_one_cable_whatever_other_work_is_planned(end):
    study, planted = study_of([Event("blackhole", "south", AT, 3)])
    cables = study.wiring.describe(study.table.links)["cables"]
    cable = next(each[::way] for each in cables for way in (1, -1) if each[::way][0].startswith("south:"))
    study, (loss,) = with_first(study, f"{cable[0]}:"), planted
    links, facts = study.table.links, study.table.facts
    periods = [
        Maintenance(start=loss.start - 600, end=loss.end + 600, links=[f"{cable[end]}:*"]),
        Maintenance(start=END, end=END + 600),
    ]
    study.rules = study.network.rules(links, Ports.of([facts[link] for link in links]), periods=periods)
    assert_one_page_each(study, planted)


def test_nor_does_a_dead_port():
    study, planted = study_of(
        [Event("customer", "south:Gi0/2/1", AT - 20, 60), Event("blackhole", "south", AT, 3)]
    )
    assert_one_page_each(with_first(study, "south:Gi0/2/1:"), planted)


def test_errors_in_a_gap_of_the_traffic_are_not_taken_for_all_of_it():
    study, (optic,) = study_of([Event("optic", "south:Te0/0/0", AT, 3)])
    table, link = study.table, study.table.links.index("south:Te0/0/0:in")
    gap = (table.times >= optic.start) & (table.times < optic.start + 1800)
    table.values[gap, link] = table.signals["packets"][gap, link] = np.nan
    (page,) = study.pages
    assert "errors on 0.05% of packets" in page.summary


def test_the_ports_of_a_large_outage_are_counted_beyond_those_that_its_place_holds(monkeypatch):
    monkeypatch.setattr(portrait, "_MOST_PLACES", 2)
    events = [
        Event("cut", "south:Te0/0/0", AT, 3),
        *(Event("customer", f"south:Gi0/2/{port}", AT, 3) for port in (1, 2, 3)),
    ]
    (page,) = study_of(events)[0].pages
    assert "and 3 more ports are down" in page.summary
