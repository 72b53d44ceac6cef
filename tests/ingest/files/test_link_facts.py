import pytest

from linklens.ingest.files import ReadOptions
from linklens.ingest.files.link_facts import read_link_facts


def read(tmp_path, text, options=None):
    (tmp_path / "links.csv").write_text(text)
    return read_link_facts(tmp_path / "links.csv", options)


def test_a_table_as_a_spreadsheet_saves_it(tmp_path):
    text = "\ufeffName;Owner;Description;Capacity;Admin status\r\n"
    text += '007;x;"to Oslo; new";2,5 Gbit/s;Down\r\nb;;;;\r\n;;;;\r\n'
    assert read(tmp_path, text) == [
        {"name": "007", "description": "to Oslo; new", "capacity": 2.5e9, "admin_status": "down"},
        {"name": "b", "description": None, "capacity": None, "admin_status": None},
    ]


@pytest.mark.parametrize(
    ("heading", "cell"),
    [
        *(("capacity", cell) for cell in ("10G", "10 Gbps", "10GbE", "10000 Mb/s", "1E+10", "10000000000")),
        *(("capacity", cell) for cell in ('"10,000,000,000"', "10 000 000 000", "10 000 Mbps")),
        ("ifHighSpeed", "10000"),
        ("If High Speed", "10000"),
        ("Speed (Gbit/s)", "10"),
    ],
)
def test_capacities(tmp_path, heading, cell):
    assert read(tmp_path, f"name,{heading}\na,{cell}\n") == [{"name": "a", "capacity": 1e10}]


def test_a_table_as_snmp_gives_it(tmp_path):
    rows = read(tmp_path, "name,ifSpeed,ifOperStatus\na,4294967295,lowerLayerDown\nb,1544000,up(1)\n")
    assert [(row["capacity"], row["oper_status"]) for row in rows] == [(None, "down"), (1.544e6, "up")]


def test_a_point_parts_thousands_if_another_cell_or_the_option_says_so(tmp_path):
    rows = read(tmp_path, "name;Speed (Mbit/s)\na;1.000\nb;2,048\nc;1,5\nd;n/a\n")
    assert [row["capacity"] for row in rows] == [1e9, 2.048e6, 1.5e6, None]
    assert read(tmp_path, "name;ifHighSpeed\na;1.000\n", ReadOptions(decimal="comma"))[0]["capacity"] == 1e9


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name,capacity\na,1G\nb,10000\n", "3.*with its unit"),
        ("name,capacity\na,0\n", "above 0"),
        ("name,capacity\na,0 Gbit/s\n", "above 0"),
        ("name,capacity\na,10 GB/s\n", "with its unit"),
        ('name,capacity\na,"1,000M"\n', "decimals or thousands"),
        ("name;ifHighSpeed\na;1.000\n", "decimals or thousands"),
        ("name,oper_status\na,fine\n", "up or down"),
        ("name,capacity\n,1G\n", "name is empty"),
        ("time,a\n1,2\n", "header must have name"),
    ],
)
def test_what_is_in_doubt_is_refused(tmp_path, text, message):
    with pytest.raises(ValueError, match=message):
        read(tmp_path, text)


def test_the_finer_of_two_speeds_counts(tmp_path):
    (tmp_path / "links.csv").write_text(
        "name,ifHighSpeed,ifSpeed\nt1,2,1544000\nxe,10000,4294967295\nds0,0,64000\n"
    )
    assert [row["capacity"] for row in read_link_facts(tmp_path / "links.csv")] == [1.544e6, 1e10, 64_000]
