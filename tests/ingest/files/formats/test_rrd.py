import numpy as np
import pytest

from linklens.cli.data.sources import Source
from linklens.ingest.files import InputError, ReadOptions, read_files
from tests.support import program, run

START = 1_700_006_400  # A midnight.
POLLS = 4 * 288
# Bytes a second, in and out.
RATES = np.random.default_rng(0).integers(10**7, 10**8, (POLLS, 2))
# Five minutes for a day, half an hour for two, two hours for ten, and days.
ARCHIVES = [
    f"RRA:{kept}:0.5:{shape}" for kept in ("MAX", "AVERAGE") for shape in ("1:288", "6:96", "24:120", "288:9")
]


def rrdtool(*arguments):
    return run(program("rrdtool"), *map(str, arguments))


def database(path, names, kind="DERIVE", start=START):
    """The last two sources run at RATES."""
    path.parent.mkdir(parents=True, exist_ok=True)
    rrdtool(
        "create",
        path,
        "-b",
        start - 300,
        "-s",
        300,
        *(f"DS:{name}:{kind}:600:U:U" for name in names),
        *ARCHIVES,
    )
    counters, others = np.vstack([[0, 0], np.cumsum(RATES * 300, axis=0)]), "5:" * (len(names) - 2)
    rrdtool("update", path, *(f"{start + 300 * row}:{others}{a}:{b}" for row, (a, b) in enumerate(counters)))
    return path


def assert_rates(table, first_column=0):
    def held(rows, polls):
        return np.repeat(RATES[rows].reshape(-1, polls, 2).mean(axis=1), polls, axis=0)

    assert (table.window_seconds, table.unit) == (300, "bit/s")
    assert table.times.tolist() == list(range(START, START + 300 * POLLS, 300))
    expected = np.vstack([held(np.s_[:576], 24), held(np.s_[576:864], 6), RATES[864:]]) * 8
    np.testing.assert_allclose(table.values[:, first_column : first_column + 2], expected, rtol=1e-9)


@pytest.fixture(scope="module")
def librenms(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rrd")
    for port in ("r1/port-id7", "r2/port-id12"):
        database(folder / f"{port}.rrd", ["INERRORS", "INOCTETS", "OUTOCTETS"])
    database(folder / "r1/processor-hr-1.rrd", ["usage", "idle"], "GAUGE")
    (folder / "r2/port-id13.rrd").touch()
    return folder


def test_a_folder_of_devices_gives_each_port_its_finest_history_in_bits(librenms, caplog):
    table = read_files([librenms])
    assert table.links == ("r1:port-id7:in", "r1:port-id7:out", "r2:port-id12:in", "r2:port-id12:out")
    assert_rates(table, 2)
    assert "processor-hr-1.rrd: none of its sources (usage, idle) is known as traffic" in caplog.text
    assert "port-id13.rrd: rrdtool cannot read it" in caplog.text
    assert read_files([librenms / "r1/port-id7.rrd"]).links == table.links[:2]


def test_ports_get_their_live_names(librenms, tmp_path):
    (tmp_path / "names.csv").write_text("file,name\n/opt/librenms/rrd/r1/port-id7.rrd,core:xe-0/0/0\n")
    table = Source([str(librenms)], names=tmp_path / "names.csv", include=["core:*"]).load()
    assert table.links == ("core:xe-0/0/0:in", "core:xe-0/0/0:out")
    assert_rates(table)


@pytest.mark.parametrize("names", [("traffic_in", "traffic_out"), ("ds0", "ds1")], ids=["Cacti", "MRTG"])
def test_a_database_and_its_dump_agree(tmp_path, names):
    path = database(tmp_path / "uplink.rrd", names, "COUNTER")
    rrdtool("dump", path, tmp_path / "uplink.xml")
    for table in (read_files([path]), read_files([tmp_path / "uplink.xml"])):
        assert table.links == ("uplink:in", "uplink:out")
        assert_rates(table)
    (tmp_path / "uplink.xml").write_text((tmp_path / "uplink.xml").read_text()[:-9000])
    with pytest.raises(InputError, match="not the whole output of `rrdtool dump`"):
        read_files([tmp_path / "uplink.xml"])


def test_fetched_text(librenms, tmp_path):
    first = START + 300 * (POLLS - 100)
    text = rrdtool("fetch", librenms / "r1/port-id7.rrd", "AVERAGE", "-s", first, "-e", first + 40_000)
    (tmp_path / "uplink.txt").write_text(text)
    (tmp_path / "notes.txt").write_text("Fetched on Monday.\n")
    table = read_files([tmp_path])
    assert (table.links, table.times[0], table.unit) == (("uplink:in", "uplink:out"), first, "bit/s")
    np.testing.assert_allclose(table.values, RATES[-100:] * 8)


def test_other_sources_are_read_only_if_chosen(tmp_path):
    path = database(tmp_path / "load.rrd", ["ds0", "ds1"], "GAUGE")
    with pytest.raises(InputError, match="is known as traffic; choose with --column"):
        read_files([path])
    path = database(tmp_path / "fw.rrd", ["opened", "closed"])
    table = read_files([path], ReadOptions(columns=("closed",)))
    assert (table.links, table.unit, table.values[-1, 0]) == (("fw:closed",), None, RATES[-1, 1])


def test_a_port_that_went_long_ago_is_read_only_on_request(tmp_path):
    database(tmp_path / "new.rrd", ["ds0", "ds1"])
    database(tmp_path / "old.rrd", ["ds0", "ds1"], start=START - 100 * 86_400)
    table = read_files([tmp_path])
    assert table.links == ("new:in", "new:out")
    assert_rates(table)
    assert Source([str(tmp_path)], days=200).load().times[0] == START - 100 * 86_400


def test_what_keeps_rrdtool_from_reading_is_named(librenms, tmp_path, monkeypatch):
    (tmp_path / "a.rrd").write_bytes(b"RRD\0" + bytes(200))
    with pytest.raises(InputError, match=r"a\.rrd: rrdtool cannot read it \(ERROR.*`rrdtool dump`"):
        read_files([tmp_path])
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(InputError, match="needs the program rrdtool"):
        read_files([librenms])
