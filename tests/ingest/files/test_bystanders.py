"""Tables that hold more than traffic."""

import numpy as np
import pytest

from linklens.ingest.files import ReadOptions, read_files

START = 1_700_000_400
LOADS = np.random.default_rng(0).integers(10**8, 10**9, (2, 40))


@pytest.fixture
def read(tmp_path):
    def read(header, row, links=2, **options):
        """`row` is a template for one link at one time."""
        lines = [
            row.format(
                link=link + 1, time=START + 300 * poll, n=40 * link + poll, load=load, other=LOADS[1, poll]
            )
            for link in range(links)
            for poll, load in enumerate(LOADS[link])
        ]
        (tmp_path / "export.csv").write_text("\n".join([header, *lines]))
        return read_files([tmp_path / "export.csv"], ReadOptions(**options))

    return read


@pytest.mark.parametrize(
    ("header", "row", "links"),
    [
        ("itemid,clock,value,ns", "4100{link},{time},{load},{other}", ("41001", "41002")),
        ("ns,Value,Clock,ItemID", "{other},{load},{time},4100{link}", ("41001", "41002")),
        ("itemid,clock,num,value_min,value_avg,value_max", "{link},{time},5,{n},{load},{load}0", ("1", "2")),
        ("itemid,clock,value", "4.100{link}E+04,{time},{load}", ("41001", "41002")),
        ("id,time,link,bps", "{n},{time},p{link},{load}", ("p1", "p2")),
        ("time,sensor_id,bps", "{time},{link},{load}", ("1", "2")),
        ("time,link,bps,polled_at", "{time},p{link},{load},{time}123", ("p1", "p2")),
        ("time,link,bps,sysUpTime,hour", "{time},p{link},{load},{n}00,{n}", ("p1", "p2")),
        ("time,link,index,vlan,rack,bps", "{time},p{link},{link},10{link},7,{load}", ("p1", "p2")),
    ],
)
def test_ids_clocks_and_tags_of_a_long_table_are_no_traffic(read, header, row, links):
    table = read(header, row)
    assert (table.links, table.window_seconds, table.values.tolist()) == (links, 300, LOADS.T.tolist())


def test_an_id_in_full_width_digits_is_the_same_id(read):
    assert read("itemid,clock,value", "４１００{link},{time},{load}").links == ("41001", "41002")


def test_nor_are_those_of_a_wide_one_unless_they_are_chosen(read, caplog):
    header, row = "id,time,Madrid,ns,idle,saved,mtu", "{n},{time},{load},{other},0,{time}.5,1500"
    assert read(header, row, links=1).links == ("Madrid", "ns", "idle")
    assert "column 'saved' is a clock and is left out; --column reads it" in caplog.text
    assert read(header, row, links=1, columns=("mtu",)).links == ("mtu",)


def test_a_ports_other_counters_belong_to_its_link(read):
    header = "time,device,ifName,ifHCInOctets,ifInUcastPkts,ifHCInUcastPkts,ifInErrors,ifOutErrors"
    table = read(header, "{time},r1,p{link},{n}000000,1,{n}000,7,{n}", counters=True)
    assert table.links[:2] == ("r1:p1:ifHCInOctets", "r1:p1:ifOutErrors")
    assert table.signals["packets"][:, 0] == pytest.approx(1000 / 300)
    assert table.signals["errors"][:, 0].tolist() == [0] * 39


def test_they_go_to_no_other_ports_link(read):
    header = "time,eth0_ifHCInOctets,eth1_ifHCInOctets,eth0_ifInErrors"
    table = read(header, "{time},{load},{other},3", links=1)
    assert table.links == ("eth0_ifHCInOctets", "eth1_ifHCInOctets")
    assert table.signals["errors"][0] == pytest.approx([3, float("nan")], nan_ok=True)


def test_grafanas_trickle_of_bits_is_no_flood(tmp_path):
    cells = ["400 mb", "2 kb", "3 Mb", "500 µb"]
    rows = (f"{START + 300 * row},{cell}" for row, cell in enumerate(cells))
    (tmp_path / "panel.csv").write_text("\n".join(["Time,a", *rows]))
    assert read_files([tmp_path / "panel.csv"]).values.ravel() == pytest.approx([0.4, 2e3, 3e6, 5e-4])
