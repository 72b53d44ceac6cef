import numpy as np
import pytest

from linklens.detect.settings import DAY
from linklens.monitor.log import usage
from linklens.queries.link_usage import fullest_ports
from linklens.queries.networks import NetworkView
from linklens.store import tables
from tests.service import NET, START, batch, create, ok, post, service_client, traffic
from tests.support import wait_for

LINKS = [f"r1:ge{port}:{way}" for port in range(4) for way in ("in", "out")]


@pytest.fixture
def client(tmp_path, monkeypatch):
    monkeypatch.setattr(usage, "MOST_UNTALLIED", 500)
    with service_client(str(tmp_path / "linklens.db")) as opened:
        create(opened, window_seconds=600, unit="bit/s")
        ports = [{"name": f"r1:ge{port}", "capacity": 1e9} for port in range(3)]
        ok(opened.patch(f"{NET}/links", json={"links": ports}))
        yield opened


def view_of(client):
    return NetworkView.find(client.app.service.database, "net")


def tallied(client):
    wait_for(lambda: view_of(client).row.chores_at is None)
    return view_of(client).reader.rows(tables.usage)


def test_the_fullest_ports_are_those_of_the_windows_whether_tallied_or_not(client):
    table = traffic(10, LINKS, 600, noise=0.05)
    table.values[table.times % DAY >= 21 * 3600, 3] *= 6
    table.values[700, 0] = 9.9e8
    table.values[:1000, 4:6] = np.nan
    post(client, table, slice(-20))
    assert len(tallied(client)) == 10
    post(client, table, slice(-20, None))
    for start, end in ((START, None), (START + DAY // 2, START + 5 * DAY), (START + 9 * DAY, None)):
        loads = table.values[(table.times >= start) & (table.times < (end or np.inf))]
        found = fullest_ports(view_of(client), start, end, 5)
        peaks = np.fmax.reduce(loads[:, :6], axis=0).reshape(3, 2).max(axis=1)
        assert [each.peak for *_, each in found] == pytest.approx(sorted(peaks[peaks > 0], reverse=True))
        for link, _, each in found:
            low, high = np.nanpercentile(loads[:, LINKS.index(link)], [93.5, 96.5])
            assert low <= each.p95 <= high
            assert each.p95_share == pytest.approx(each.p95 / 1e9)


def test_a_tally_gives_way_to_replaced_windows(client):
    table = traffic(1, LINKS, 600)
    table.values[5, 0] = 9e8
    ok(client.post(f"{NET}/import", json=batch(table)))
    assert tallied(client)
    assert fullest_ports(view_of(client), None, None, 1)[0][0] == LINKS[0]
    table.values[5, :3] = 1e8, 1e8, 5e8
    ok(client.post(f"{NET}/import", params={"replace": True}, json=batch(table, slice(5, 6))))
    ((link, _, fullest),) = fullest_ports(view_of(client), None, None, 1)
    assert (link, fullest.peak_share) == (LINKS[2], 0.5)
