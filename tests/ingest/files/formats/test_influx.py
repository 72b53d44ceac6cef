from datetime import UTC, datetime

import numpy as np
import pytest

from linklens.ingest.facts import LinkFacts
from linklens.ingest.files import ReadOptions, read_files
from linklens.ingest.files.cells import text

START = 1_700_000_400
POLLS = range(40)
LINKS = ("r1:xe-0:in", "r1:xe-0:out")


def moment(poll):
    return f"{datetime.fromtimestamp(START + 300 * poll, UTC):%FT%TZ}"


def octets(poll, bits_per_second):
    return 10**12 + poll * 300 * bits_per_second // 8


def flux(kind, tags, field, value, measurement="interface"):
    """One table with its annotations."""
    names = f",result,table,_time,_value,_field,_measurement,{','.join(tags)}"
    lines = [
        "#group,false,false,false,false,true,true" + ",true" * len(tags),
        f"#datatype,string,long,dateTime:RFC3339,{kind},string,string" + ",string" * len(tags),
        "#default,_result,,,,," + "," * len(tags),
        names,
        *(
            f",,0,{moment(poll)},{value(poll)},{field},{measurement},{','.join(tags.values())}"
            for poll in POLLS
        ),
    ]
    return "\r\n".join([*lines, "", ""])


PORT = {"host": "poller", "ifName": "xe-0", "source": "r1"}
EXPORTS = {
    "tables of several shapes": flux("string", PORT, "ifAlias", lambda _: '"to Brno, 2"')
    + flux("long", PORT, "ifInOctets", lambda poll: 7**poll % 2**32)
    + flux("long", PORT, "ifInErrors", lambda poll: poll % 3)
    + flux("long", PORT, "ifHCInOctets", lambda poll: octets(poll, 8 * 10**8))
    + flux("long", PORT | {"site": "a"}, "ifHCOutOctets", lambda poll: octets(poll, 2 * 10**8))
    + flux("long", PORT, "ifHighSpeed", lambda _: 1000),
    "pivoted": ",result,table,_time,_measurement,ifIndex,ifName,source,ifAlias,"
    "ifHCInOctets,ifHCOutOctets,ifHighSpeed\n"
    + "".join(
        f',_result,0,{moment(poll)},interface,7,xe-0,r1,"to Brno, 2",'
        f"{octets(poll, 8 * 10**8)},{octets(poll, 2 * 10**8)},1000\n"
        for poll in POLLS
    ),
    "the SQL of version 3": "ifAlias,ifHCInOctets,ifHCOutOctets,ifHighSpeed,ifName,index,source,time\n"
    + "".join(
        f'"to Brno, 2",{octets(poll, 8 * 10**8)},{octets(poll, 2 * 10**8)},'
        f"1000,xe-0,7,r1,{moment(poll)[:-1]}\n"
        for poll in POLLS
    ),
    "gNMI": "".join(
        flux("long", {"name": "xe-0", "source": "r1"}, field, value, "ifcounters")
        for field, value in {
            "in-octets": lambda poll: octets(poll, 8 * 10**8),
            "out-octets": lambda poll: octets(poll, 2 * 10**8),
            "description": lambda _: '"to Brno, 2"',
            "port-speed": lambda _: "SPEED_1GB",
        }.items()
    ),
    "the shell of version 1": "name,tags,time,ifHCInOctets,ifHCOutOctets,ifHighSpeed\n"
    + "".join(
        f'interface,"ifAlias=to\\ Brno\\,\\ 2,ifName=xe-0,source=r1",{(START + 300 * poll) * 10**9},'
        f"{octets(poll, 8 * 10**8)},{octets(poll, 2 * 10**8)},1000\n"
        for poll in POLLS
    ),
}


_HEADER, _, _ROWS = EXPORTS["the SQL of version 3"].partition("\n")
EXPORTS["in capitals"] = f"{_HEADER.upper()}\n{_ROWS}"
EXPORTS["with a separator after each row"] = EXPORTS["the SQL of version 3"].replace("\n", ",\n")
EXPORTS["the InfluxQL of version 3, with respelt dates"] = f"iox::measurement,{_HEADER}\n" + "".join(
    f"interface,{row.replace('T', ' ')}\n" for row in _ROWS.splitlines()
)
EXPORTS["below a title"] = "sep=,\nTraffic of r1\n" + EXPORTS["the shell of version 1"]


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        (tmp_path / "query.csv").write_text(content, newline="")
        return read_files([tmp_path / "query.csv"], ReadOptions(**options))

    return read


@pytest.mark.parametrize("block", [text.BLOCK, 1500])
@pytest.mark.parametrize("export", EXPORTS)
def test_counters_get_the_names_and_facts_of_the_live_feed(read, monkeypatch, export, block):
    monkeypatch.setattr(text, "BLOCK", block)
    table = read(EXPORTS[export], timezone="Asia/Tokyo")
    assert (table.links, table.unit, table.times[0]) == (LINKS, "bit/s", START)
    np.testing.assert_allclose(table.values, np.tile([8e8, 2e8], (39, 1)))
    assert table.facts[LINKS[0]] == LinkFacts("to Brno, 2", 1e9)


def test_dates_that_a_spreadsheet_has_respelt_keep_the_live_names(read):
    table = read(EXPORTS["the SQL of version 3"].replace("2023-11-", "2023/11/"))
    assert (table.links, table.times[0]) == (LINKS, START)


@pytest.mark.parametrize("spell", [str, lambda count: f"{count:,}".replace(",", " ")])
@pytest.mark.parametrize("columns", [("name", "time"), ("time", "name", "tags")])
def test_a_long_table_with_the_shells_columns_keeps_its_links_apart(read, columns, spell):
    rows = [
        ({"name": name, "time": moment(poll), "tags": ""}, octets(poll, rate))
        for poll in POLLS
        for name, rate in (("east", 8000), ("west", 16_000))
    ]
    lines = [",".join([*map(cells.get, columns), spell(count)]) for cells, count in rows]
    table = read("\n".join([",".join([*columns, "ifHCInOctets"]), *lines]))
    assert table.links == ("east", "west")
    np.testing.assert_allclose(table.values, np.tile([8000, 16_000], (39, 1)))


def test_two_sites_with_one_name_stay_two_links(read):
    sites = {"a": 9 * 10**8, "b": 10**8}
    tables = (
        flux("long", PORT | {"site": site}, "ifHCInOctets", lambda poll, rate=rate: octets(poll, rate))
        for site, rate in sites.items()
    )
    table = read("".join(tables))
    np.testing.assert_allclose(sorted(np.nanmean(table.values, axis=0)), [1e8, 9e8])


def test_other_fields_are_named_by_their_tags(read):
    tags = {"circuit": "c7", "device": "fw"}
    export = flux("double", tags, "rx", lambda poll: poll % 2) + flux("double", tags, "tx", lambda _: 2.5)
    assert read(export).links == ("fw:c7:rx", "fw:c7:tx")
    table = read(export, columns=("tx",))
    assert (table.links, table.values.tolist()) == (("fw:c7",), [[2.5]] * 40)


def test_packets_and_errors_come_with_their_link(read):
    fields = {"ifInErrors": 2, "ifHCInUcastPkts": 9000, "ifHCInBroadcastPkts": 1, "ifHCInOctets": 10**7}
    table = read(
        "".join(
            flux("long", PORT, name, lambda poll, n=rate: 300 * n * poll) for name, rate in fields.items()
        )
    )
    assert table.links == LINKS[:1]
    np.testing.assert_allclose(
        [table.signals["packets"], table.signals["errors"]], np.tile([[[9001]], [[2]]], (39, 1))
    )


def test_a_flux_header_in_words_gives_the_live_names(tmp_path):
    rows = [f",,0,{moment(poll)},{octets(poll, 8000)},ifHCInOctets,interface,xe-0,r1" for poll in POLLS]
    header = ",result,table,Time,Value,Field,Measurement,If Name,source"
    (tmp_path / "a.csv").write_text("\n".join([header, *rows]))
    table = read_files([tmp_path / "a.csv"])
    assert (table.links, table.values.mean()) == (LINKS[:1], pytest.approx(8000))
