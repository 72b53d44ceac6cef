"""`linklens import` beside a live feed, against one real process."""

import numpy as np
import orjson
import pytest

from linklens.cli.client import Client
from linklens.cli.data import upload
from linklens.ingest.table import Table
from tests.forked_service import ForkedService
from tests.service import batch, invoke, listed, ok
from tests.support import write_csv

START = 1_700_006_400
LIVE = ("r1:xe-0/0/0:in", "r1:xe-0/0/1:in", "r1:Gi0/2:in")


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with ForkedService(f"sqlite:///{tmp_path_factory.mktemp('service') / 'linklens.db'}") as running:
        yield running


def run_import(service, network, path, *options, status=0):
    result = invoke("import", path, "--network", network, *options, env={"LINKLENS_URL": service.url})
    assert result.exit_code == status, result.output
    return result


def test_coarse_history_leaves_a_new_network_its_usual_window_and_tells_its_unit(service, tmp_path):
    rows = [(START + 1800 * row, f"{100 + row % 7} Mb/s") for row in range(48)]
    run_import(
        service, "coarse", write_csv(tmp_path / "a.csv", ["time", "a"], rows), "--timezone", "Asia/Tokyo"
    )
    network = ok(service.http.get("/v1/networks/coarse"))
    assert (network["window_seconds"], network["unit"], network["state"]["windows"]) == (600, "bit/s", 144)
    assert network["timezone"] == "Asia/Tokyo"

    later = write_csv(tmp_path / "b.csv", ["time", "a"], [(START + 86_400, 12.5)])
    run_import(service, "coarse", later, "--unit", "MB/s")
    assert ok(service.http.get("/v1/networks/coarse"))["unit"] == "bit/s"
    assert listed(service.http, "windows", "coarse")[-1]["values"] == [1e8]


@pytest.mark.parametrize(("windows", "words"), [(143, "with 1 window to go"), (144, "with the next window")])
def test_a_short_import_says_when_scoring_starts(service, tmp_path, windows, words):
    rows = [(START + 600 * row, 100 + row % 7) for row in range(windows)]
    path = write_csv(tmp_path / "a.csv", ["time", "a"], rows)
    assert words in run_import(service, f"short-{windows}", path).stdout


def test_a_32_bit_counter_is_a_gap_where_the_links_stored_load_is_too_much_for_it(service, tmp_path):
    rates = {"fast": 300e6, "slow": 20e6}
    stored = [(START + 600 * row, *(rate / 1e6 for rate in rates.values())) for row in range(3)]
    run_import(service, "wraps", write_csv(tmp_path / "a.csv", ["time", *rates], stored), "--unit", "Mbit/s")
    times = range(START + 1800, START + 30_000, 300)
    rows = [(time, *(int(time * rate / 8) % 2**32 for rate in rates.values())) for time in times]
    run_import(service, "wraps", write_csv(tmp_path / "b.csv", ["time", *rates], rows), "--counters")

    values = [each["values"] for each in listed(service.http, "windows", "wraps")]
    assert values[3:] == [[None, pytest.approx(20)]] * 47


def test_a_port_is_renamed_in_both_directions_and_a_new_network_is_called_new(service):
    def networks(*words):
        return invoke("networks", *words, "--url", service.url).output

    assert "There was no network 'ports'" in networks("set", "ports", 'links=["r1:a:in","r1:a:out","b"]')
    assert networks("set", "ports", "alpha=0.01") == "The network 'ports' is changed.\n"
    networks("rename-link", "ports", "r1:a", "r2:c")
    assert ok(service.http.get("/v1/networks/ports"))["links"] == ["r2:c:in", "r2:c:out", "b"]


def test_descriptions_and_speeds_come_with_the_history(service, tmp_path):
    rows = [(START + 600 * row, "xe-0", 5 + row % 2, "to Brno", 1000) for row in range(4)]
    header = ["time", "ifName", "bps", "ifAlias", "ifHighSpeed"]
    run_import(service, "described", write_csv(tmp_path / "a.csv", header, rows))
    (link,) = ok(service.http.get("/v1/networks/described/links"))["links"]
    assert (link["name"], link["description"], link["capacity"]) == ("xe-0", "to Brno", 1e9)


def test_strange_names_stop_the_import_with_a_mapping_that_then_works(service, tmp_path):
    random, times = np.random.default_rng(0), START + 600 * np.arange(100)
    loads = random.uniform(0.7, 1.3, (100, 3)) * [1e8, 1e8, 0]
    ok(service.http.post("/v1/networks/live/windows", json=batch(Table(LIVE, times[80:], loads[80:], 600))))
    header = ["time", "r1:port-id9:in", "r1:port-id4:in", "r1 GigabitEthernet0/2 In", "=other"]
    polled = np.c_[loads * random.uniform(0.98, 1.02, (100, 3)), np.full(100, 5)]
    path = write_csv(tmp_path / "a.csv", header, np.c_[times, polled].tolist())

    refusal = run_import(service, "live", path, status=1)
    assert "nothing was imported" in refusal.stderr
    assert refusal.stdout.splitlines() == ["old,new", *map("{},{}".format, header[1:], LIVE), "'=other,"]

    (tmp_path / "names.csv").write_text(refusal.stdout)
    assert "80 windows stored" in run_import(service, "live", path, "--names", tmp_path / "names.csv").stdout
    assert sorted(ok(service.http.get("/v1/networks/live"))["links"]) == sorted([*LIVE, "=other"])
    other = write_csv(tmp_path / "b.csv", ["time", "new"], [(START - 600, 1)])
    assert "1 windows stored" in run_import(service, "live", other, "--new-links").stdout


def test_packets_errors_and_discards_are_sent_beside_the_values_where_they_are_known():
    table = Table(("a", "b"), np.array([0, 600]), np.ones((2, 2)), 600)
    table.signals = {
        "packets": np.array([[5.0, np.nan], [np.nan] * 2], order="F"),
        "errors": np.zeros((2, 2)),
    }
    windows = [window for body in upload.batches(None, table, ()) for window in body["windows"]]
    assert orjson.loads(orjson.dumps(windows, option=orjson.OPT_SERIALIZE_NUMPY)) == [
        {"time": 0, "values": [1, 1], "packets": [5, None], "errors": [0, 0]},
        {"time": 600, "values": [1, 1], "errors": [0, 0]},
    ]


def test_they_are_exported_as_tables_like_the_traffics(monkeypatch):
    windows = [{"time": "T1", "values": [1, 1], "errors": [0.5, None]}, {"time": "T2", "values": [1, 1]}]
    monkeypatch.setattr(Client, "pages", lambda *_, **__: iter([{"links": ["a", "b"], "windows": windows}]))
    assert invoke("export", "errors").stdout.split() == ["time,a,b", "T1,0.5,", "T2,,"]


def test_a_table_of_links_goes_before_what_the_feed_says(service, tmp_path):
    (tmp_path / "links.csv").write_text("name,description,capacity\nr1:a,to Oslo,300M\n")
    path = write_csv(
        tmp_path / "a.csv", ["time", "r1:a:in"], [(START + 600 * row, row % 3) for row in range(5)]
    )
    run_import(service, "given", path, "--links", tmp_path / "links.csv")
    ok(service.http.post("/v1/networks/given/influx", content="i,source=r1,ifName=a ifHighSpeed=1000i"))
    (link,) = listed(service.http, "links", "given")
    assert (link["description"], link["capacity"]) == ("to Oslo", 3e8)
