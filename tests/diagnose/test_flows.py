from dataclasses import replace

import numpy as np
import pytest

from linklens.detect.settings import DetectorSettings
from linklens.diagnose.flows import Diagnoser, Diagnosis, Noise
from linklens.diagnose.routing import Routing
from linklens.evaluate.backtest import backtest
from linklens.evaluate.datasets.abilene import LINKS, ROUTERS, abilene_routing
from linklens.evaluate.synthetic import abilene_traffic
from tests.labelled import read_labelled
from tests.support import shared

ROUTING = abilene_routing()
PATHS = dict(zip(ROUTING.flows, ROUTING.matrix(LINKS), strict=True))
EXPECTED = 100 * sum(PATHS.values())
SCALE = np.sqrt(EXPECTED) / 20
FACTORS = np.random.default_rng(0).normal(0, 0.5, (41, 4))
BACKBONES = {"abilene-may": 2e8, "abilene-july": 2e8, "geant-april": 5e8}


def noise(rows, seed=1):
    random = np.random.default_rng(seed)
    return SCALE * (random.normal(size=(rows, 41)) + random.normal(size=(rows, 4)) @ FACTORS.T)


def diagnose(changes, routing=ROUTING):
    diagnoser, calm = Diagnoser(routing, LINKS), Noise(SCALE, FACTORS)
    return [diagnoser.diagnose(EXPECTED + change, EXPECTED, calm) for change in np.atleast_2d(changes)]


@pytest.mark.parametrize("size", [80, -80])
def test_every_flow_is_named_with_its_signed_size(size):
    found = diagnose(size * ROUTING.matrix(LINKS) + noise(len(PATHS)))
    assert [each.flow for each in found] == list(PATHS)
    assert {(each.kind, each.router) for each in found} == {("flow", None)}
    np.testing.assert_allclose([each.size for each in found], size, rtol=0.1)


def test_the_size_is_the_generalised_least_squares_one_over_the_known_links():
    path = PATHS["STTLng>NYCMng"]
    change = 60 * path + noise(1)[0]
    change[[0, 7, 20]] = np.nan
    known = np.isfinite(change)
    covariance = (np.eye(41) + FACTORS @ FACTORS.T) * np.outer(SCALE, SCALE)
    weighted = np.linalg.solve(covariance[np.ix_(known, known)], path[known])
    [found] = diagnose(change)
    assert found.flow == "STTLng>NYCMng"
    assert found.size == pytest.approx(weighted @ change[known] / (weighted @ path[known]))


def test_of_flows_that_differ_by_a_missing_link_the_shorter_is_named():
    change = 80 * PATHS["CHINng>ATLAng"] + noise(1)[0]
    change[LINKS.index("ATLAng:ATLA-M5")] = np.nan
    assert diagnose(change)[0].flow == "CHINng>ATLAng"


@pytest.mark.parametrize("router", ROUTERS)
def test_floods_and_outages_name_their_router(router):
    inward = [
        path for flow, path in PATHS.items() if flow.endswith(f">{router}") and flow != f"{router}>{router}"
    ]
    outward = [path for flow, path in PATHS.items() if flow.startswith(f"{router}>")]
    uneven = np.random.default_rng(2).exponential(50, len(inward))
    changes = noise(3) + np.array([30 * sum(inward), uneven @ inward, -100 * sum(outward)])
    even_flood, uneven_flood, outage = diagnose(changes)
    assert even_flood == (f"*>{router}", pytest.approx(30 * len(inward), rel=0.1), "fan-in", router)
    assert uneven_flood == (f"*>{router}", pytest.approx(uneven.sum(), rel=0.1), "fan-in", router)
    assert outage == (f"{router}>*", pytest.approx(-100 * len(outward), rel=0.1), "outage", router)


def test_a_dip_in_what_a_router_sends_is_no_outage():
    [found] = diagnose(-20 * sum(path for flow, path in PATHS.items() if flow.startswith("DNVRng>")))
    assert found is None or found.kind == "flow"


def test_a_router_whose_links_all_die_is_out_although_traffic_moves_round_it():
    own = np.array(["ATLAng" in link for link in LINKS])
    [found] = diagnose(np.where(own, -EXPECTED, 0.5 * EXPECTED))
    sent = EXPECTED[[link.startswith("ATLAng:") for link in LINKS]].sum()
    assert found == ("ATLAng>*", pytest.approx(-sent), "outage", "ATLAng")


def test_nothing_is_named_when_no_flow_explains_the_change():
    assert sum(found is None for found in diagnose(noise(200))) > 185
    assert diagnose([np.zeros(41), np.full(41, np.nan)]) == [None, None]
    assert diagnose(200 * (-1.0) ** np.arange(41) * SCALE / 10) == [None]
    partial = Routing({flow: path for flow, path in ROUTING.shares.items() if flow != "WASHng>WASHng"})
    assert diagnose(500 * PATHS["WASHng>WASHng"] + noise(1), partial) == [None]


def test_flows_need_not_be_named_by_routers_nor_links_be_watched():
    routing = Routing({"backup": {LINKS[3]: 1, LINKS[9]: 0.5, "elsewhere": 1}, "unseen": {"elsewhere": 1}})
    change = noise(1)[0]
    change[[3, 9]] += 100, 50
    assert diagnose(change, routing) == [("backup", pytest.approx(100, rel=0.1), "flow", None)]


def test_link_order_and_unit_change_nothing():
    random = np.random.default_rng(3)
    observed = EXPECTED + 30 * ROUTING.matrix(LINKS)[:60] + noise(60)
    observed[random.random(observed.shape) < 0.03] = np.nan
    together, order = diagnose(observed - EXPECTED), random.permutation(41)
    other = Diagnoser(ROUTING, [LINKS[column] for column in order])
    for row, found in zip(observed, together, strict=True):
        alone = other.diagnose(8 * row[order], 8 * EXPECTED[order], Noise(8 * SCALE[order], FACTORS[order]))
        assert alone == (found and found._replace(size=pytest.approx(8 * found.size, rel=1e-9)))


def test_a_flow_split_over_equal_paths_of_a_wide_network():
    pairs = [(a, (a + step) % 120) for a in range(120) for step in (1, -1, 11, -11)]
    routing = Routing.from_topology([(f"r{a}", f"r{b}", 1, f"{a}:{b}") for a, b in pairs])
    path = routing.shares["r0>r35"]
    observed = np.random.default_rng(0).normal(1000, 1, 480) + [
        100 * path.get(link, 0) for link in routing.links
    ]
    found = Diagnoser(routing, routing.links).diagnose(
        observed, np.full(480, 1000.0), Noise(np.ones(480), np.empty((480, 0)))
    )
    assert min(path.values()) < 0.5
    assert found == ("r0>r35", pytest.approx(100, rel=0.05), "flow", None)


def measured(labelled):
    settings = DetectorSettings(window_seconds=labelled.table.window_seconds)
    return labelled.measure_diagnosis(backtest(labelled.table, settings, labelled.routing).to_dicts())


def with_fresh_anomalies(labelled, size):
    """Spikes, hour-long rises and uneven floods, on random flows in the normal stretches."""
    random = np.random.default_rng(0)
    names, paths = np.array(labelled.routing.flows), labelled.routing.matrix(labelled.table.links)
    values, (kinds, flows) = labelled.table.values.copy(), np.full((2, len(labelled.rows)), "", "U32")
    for line in range(6, len(kinds) - 9, 20):
        if labelled.normal[line - 6 : line + 9].all():
            kind, length = [("spike", 1), ("spike", 1), ("sustained", 6), ("fan-in", 3)][random.integers(4)]
            flow = random.choice(names)
            sizes = size * (names == flow)
            if kind == "fan-in":
                router = flow.split(">")[1]
                inward = np.char.endswith(names, f">{router}") & (names != f"{router}>{router}")
                sizes = random.exponential(size=len(names)) * inward
                flow, sizes = f"*>{router}", 2 * size * sizes / sizes.sum()
            values[labelled.rows[line : line + length]] += sizes @ paths
            kinds[line : line + length], flows[line : line + length] = kind, flow
    table = replace(labelled.table, values=values)
    return replace(labelled, table=table, kinds=kinds, flows=flows, sizes=np.full(len(kinds), size))


@pytest.mark.parametrize("fresh", [False, True])
@pytest.mark.parametrize("name", BACKBONES)
def test_the_detector_names_flows_on_real_backbones(name, fresh):
    labelled = read_labelled(shared(f"data/{name}"))
    figures = measured(with_fresh_anomalies(labelled, BACKBONES[name]) if fresh else labelled)
    # In May, one long event lifts a link from a dip to its usual load, and is taken for a shorter flow.
    assert figures["flow_right"] >= (0.85 if name == "abilene-may" and not fresh else 0.97)
    assert figures["size_error"] <= 0.06
    assert figures["fan_in_right"] >= (0.75 if name == "abilene-may" and not fresh else 0.8)
    assert fresh or figures["outage_right"] >= 0.8


def test_the_detector_names_what_the_demo_plants():
    traffic = abilene_traffic()
    verdicts = backtest(traffic.table, DetectorSettings(), traffic.routing)
    first = [verdicts[int(verdicts.time.searchsorted(planted.start))] for planted in traffic.planted]
    caught = [
        (verdict.flow, planted)
        for verdict, planted in zip(first, traffic.planted, strict=True)
        if verdict.alarm
    ]
    assert len(caught) >= 0.8 * len(first)
    assert [found.flow for found, _ in caught] == [planted.flow for _, planted in caught]
    assert np.median([abs(found.size / planted.size - 1) for found, planted in caught]) <= 0.05


@pytest.mark.parametrize(
    ("diagnosis", "links"),
    [
        (Diagnosis("a>c", 1, "flow", None), ["a:b", "b:c"]),
        (Diagnosis("*>a", 1, "fan-in", "a"), ["b:a"]),
        (Diagnosis("a>*", -1, "outage", "a"), ["a:b", "b:c", "b:a"]),
    ],
)
def test_a_diagnosis_knows_its_links(diagnosis, links):
    paths = {"a>c": ["a:b", "b:c"], "b>a": ["b:a"], "c>b": ["c:b"], "unnamed": ["c:b"]}
    assert [link for link in ("a:b", "b:c", "b:a", "c:b") if diagnosis.crosses(link, paths)] == links
