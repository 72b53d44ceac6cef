"""The map, the evidence for a cause and the ranking of links, on the ISP of the demo."""

import numpy as np
import pytest

from linklens.evaluate.datasets.isp_network import CABLES, ROUTERS
from tests.isp_story import DARK, LOSS, NOW, OPTIC, tell
from tests.service import HOUR, NET, START, listed, ok, service_client


@pytest.fixture(scope="module")
def isp(tmp_path_factory):
    with service_client(str(tmp_path_factory.mktemp("map") / "linklens.db"), clock=lambda: NOW) as client:
        yield client, tell(client)


def paged(client, kind):
    (incident,) = [each for each in listed(client, "incidents", paged=True) if each["kind"] == kind]
    return incident


def test_the_map_has_the_cables_their_loads_and_the_open_incident(isp):
    client, table = isp
    found, newest = ok(client.get(f"{NET}/map")), dict(zip(table.links, table.values[-1], strict=True))
    trunks = {tuple(each["ends"]): each for each in found["trunks"]}

    assert [each["name"] for each in found["devices"]] == sorted(ROUTERS)
    assert {tuple(cable) for each in found["trunks"] for cable in each["cables"]} <= set(CABLES)
    north = trunks["core1", "north"]
    assert (len(north["cables"]), north["bundles"]) == (3, ["core1:ae1", "north:ae0"])
    assert north["load"] == pytest.approx(newest["core1:ae1:out"], rel=0.02)
    assert north["share"] == pytest.approx(newest["core1:xe-1/0/0:out"] / 1e10, rel=0.02)
    assert trunks["south", "village"]["load"] == 0
    assert [each["devices"] for each in found["marks"] if each["is_page"]] == [[DARK.place]]


def test_a_part_of_the_map_stands_where_it_does_in_the_whole(isp):
    client, _ = isp
    whole = ok(client.get(f"{NET}/map"))["devices"]
    part = ok(client.get(f"{NET}/map", params={"incident": paged(client, "loss")["id"]}))
    around = ok(client.get(f"{NET}/map", params={"around": "village"}))

    assert [each["trunks"] for each in part["marks"]] == [[["core1", "north"]]]
    assert all(each in whole for each in part["devices"])
    assert around["devices"] == [each for each in whole if each["name"] in ("south", "village")]
    assert client.get(f"{NET}/map", params={"around": "nowhere"}).status_code == 404


@pytest.mark.parametrize(
    ("place", "share"), [(f"{LOSS.place}:in", 0.03), ("core1:xe-1/0/1:out", 0.03), ("core2", 0)]
)
def test_the_two_sides_show_a_loss(isp, place, share):
    client, table = isp
    start, end = table.times[[LOSS.rows.start, LOSS.rows.stop]].tolist()
    found = ok(client.get(f"{NET}/charts/passage", params={"place": place, "start": start, "end": end}))

    assert found["in_packets"]
    assert 1 - sum(found["arrived"]) / sum(found["sent"]) == pytest.approx(share, abs=0.002)


def test_both_ends_of_a_lossy_cable_are_in_its_incident(tmp_path):
    with service_client(str(tmp_path / "linklens.db"), clock=lambda: START + 182 * HOUR) as client:
        tell(client, 182 * 6)
        conditions = {x["name"]: x["condition"] for x in listed(client, "links", containing="xe-*/1:")}
        assert ok(client.get(f"{NET}/incidents?open=true"))["incidents"][-1]["evidence"]["counter"] is None
    assert (conditions["north:xe-0/0/1:in"], conditions["core1:xe-1/0/1:out"]) == ("paging", "paging")
    assert conditions["core1:xe-1/0/1:in"] != "paging"


def test_links_are_ranked_by_a_periods_errors_and_shares(isp):
    client, table = isp

    def ranked(sort):
        query = {"sort": sort, "since": table.times.item(0), "limit": 3}
        return ok(client.get(f"{NET}/links", params=query))["links"]

    worst, column = ranked("errors")[0], table.links.index(f"{OPTIC.place}:in")
    assert worst["name"] == table.links[column]
    assert worst["usage"]["errors"] == pytest.approx(600 * np.nansum(table.signals["errors"][:, column]))
    shares = table.values / [table.facts[link].capacity for link in table.links]
    for sort, percentile in (("peak", 100), ("p95", 95)):
        highest = np.sort(np.nanpercentile(shares, percentile, axis=0))[:-4:-1]
        assert [each["usage"][f"{sort}_share"] for each in ranked(sort)] == pytest.approx(highest, rel=0.02)


def test_words_are_found_in_descriptions_in_any_order(isp):
    client, _ = isp
    names = ["south:Gi0/2/3:in", "south:Gi0/2/3:out"]

    assert [each["name"] for each in listed(client, "links", containing="BACKUPS law")] == names
    assert ok(client.get(f"{NET}/charts/heatmap", params={"containing": "backups law"}))["links"] == names
