import gzip
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
import pytest

from linklens.ingest.facts import LinkFacts
from linklens.ingest.files import InputError, ReadOptions, read_files
from linklens.ingest.files.cells import text as text_files
from tests.support import shared

START = datetime(2024, 1, 13, 11, 40, tzinfo=UTC)
MOMENTS = [START + timedelta(minutes=10 * row) for row in range(4)]
TIMES = [int(moment.timestamp()) for moment in MOMENTS]
VALUES = [[1234567.5, 20.0], [1100.25, 0.0], [987654.0, 45.5], [1500.0, 3.0]]


def table_text(time=datetime.isoformat, number=repr, separator=",", header=("time", "a", "b")):
    rows = [[time(moment), *map(number, row)] for moment, row in zip(MOMENTS, VALUES, strict=True)]
    return "".join(separator.join(row) + "\n" for row in [header, *rows])


def long_text(header, row):
    cells = [
        (moment.isoformat(), link, value)
        for moment, values in zip(MOMENTS, VALUES, strict=True)
        for link, value in zip("ab", values, strict=True)
    ]
    return "\n".join([header, *(row.format(*each) for each in cells)])


def grouped(thousands, decimal):
    return lambda value: f"{value:,}".translate({ord(","): thousands, ord("."): decimal})


def spelled(form, zone=UTC):
    return table_text(lambda moment: moment.astimezone(zone).strftime(form), separator=";")


CLEAN = table_text()
HEADER, *ROWS = CLEAN.splitlines(keepends=True)
BODY = "".join(ROWS)
PRAGUE = ZoneInfo("Europe/Prague")


@pytest.fixture
def read(tmp_path):
    def read(text, name="traffic.csv", **options):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_files([tmp_path / name], ReadOptions(**options))

    return read


def assert_clean(table, links=("a", "b")):
    assert (table.links, table.window_seconds) == (links, 600)
    assert table.times.tolist() == TIMES
    assert table.values.tolist() == VALUES


SAME = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "utf-16": table_text(separator="\t").encode("utf-16"),
    "utf-16, high byte first": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "excel's separator line": "sep=;\n" + table_text(separator=";"),
    "old mac line ends": CLEAN.replace("\n", "\r"),
    "two exports joined": HEADER + "".join(ROWS[:2]) + HEADER + "".join(ROWS[2:]),
    "drawn negative": table_text(number=lambda value: repr(-value)),
    "serial dates": table_text(lambda moment: f"{moment.timestamp() / 86_400 + 25_569:.10f}"),
    "serial dates as shown": table_text(
        lambda moment: f"{moment.timestamp() / 86_400 + 25_569:.4f}".replace(".", ","),
        separator=";",
        header=("Zeit", "a", "b"),
    ),
    "windows line ends": CLEAN.replace("\n", "\r\n"),
    "numpy's header": "# " + table_text(lambda moment: f"{moment.timestamp():.18e}", separator=" "),
    "tabs": table_text(separator="\t"),
    "blanks": table_text(separator="   "),
    "spaces after commas": table_text(separator=", "),
    "quotes": "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines()),
    "decimal commas": table_text(number=grouped("", ","), separator=";"),
    "thousands points": table_text(number=grouped(".", ","), separator=";"),
    "thousands spaces": table_text(number=grouped("\u202f", ","), separator=";"),
    "thousands apostrophes": table_text(number=grouped("'", "."), separator=";"),
    "thousands commas": table_text(number=lambda value: f'"{value:,}"'),
    "titles": "Traffic report,,\nDate,2024-01-14\n# by the NOC\n,,\n" + CLEAN,
    "units": HEADER + "UTC,bit/s,bit/s\n" + BODY,
    "empty rows": HEADER + "\n" + ROWS[0] + " \n,,\n" + "".join(ROWS[1:]) + "\n\n",
    "German totals": CLEAN + "Summe,1,#DIV/0!\n",
    "numbered rows": "No.," + HEADER + "".join(f"{number},{row}" for number, row in enumerate(ROWS, 1)),
    "totals": CLEAN + "Total,1,2\n",
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "unsorted": HEADER + "".join(ROWS[row] for row in (2, 0, 3, 1)),
    "duplicates": CLEAN + BODY,
    "header case": table_text(header=("TimeStamp (UTC)", "a", "b")),
    "other language": table_text(header=("Zeit", "a", "b")),
    "unnamed times": table_text(header=("", "a", "b")),
    "row numbers": "," + HEADER + "".join(f"{number},{row}" for number, row in enumerate(ROWS)),
    "remarks": "time,a,b,note\n"
    + "".join(f"{row[:-1]},{note}\n" for row, note in zip(ROWS, "xxyy", strict=True)),
    "date and time apart": table_text(lambda at: f"{at:%d.%m.%Y,%H:%M}", header=("Date", "Time", "a", "b")),
    "unix seconds": table_text(lambda moment: f"{moment.timestamp():.0f}"),
    "unix milliseconds": table_text(lambda moment: f"{moment.timestamp():.0f}000"),
    "unix nanoseconds": table_text(lambda moment: f"{moment.timestamp():.0f}000000000"),
    "day first": spelled("%d/%m/%Y %H:%M"),
    "month first": spelled("%m/%d/%Y %I:%M:%S %p"),
    "short year": spelled("%d.%m.%y %H:%M"),
    "month name": spelled("%b %d, %Y %H:%M"),
    "compact": spelled("%Y%m%d%H%M%S"),
    "mail": spelled("%a, %d %b %Y %H:%M:%S %z", PRAGUE),
    "javascript": spelled("%a %b %d %Y %H:%M:%S GMT%z (Central European Standard Time)", PRAGUE),
    "half-hour zone": spelled("%Y-%m-%d %H:%M:%S.000%z", ZoneInfo("America/St_Johns")),
    "blanks, also in the time": table_text(lambda moment: f"{moment:%F %T}", separator=" "),
    "foreign date and time": table_text(lambda at: f"{at:%d.%m.%Y,%H:%M}", header=("Tag", "Zeit", "a", "b")),
    "long, unused column": long_text("time,link,value,note", "{},{},{},"),
    "long": long_text("time,link,value", "{},{},{}"),
    "long, other order": long_text("Value;Interface;Time", "{2};{1};{0}"),
    "long, unknown names": long_text("time,circuit,load,note", "{},{},{},checked"),
}


@pytest.mark.parametrize("variant", SAME)
@pytest.mark.parametrize("block", [text_files.BLOCK, 150])
def test_a_variant_gives_the_clean_result(read, monkeypatch, variant, block):
    monkeypatch.setattr(text_files, "BLOCK", block)
    assert_clean(read(SAME[variant]))


REFUSED = {
    "": "traffic.csv: the file is empty",
    HEADER: "line 1: there are no rows",
    "a,b\n1,2\n3,4\n": "line 1: found neither a header with a column named 'time'",
    CLEAN.replace("45.5", "-45.5"): "line 4: link 'b' holds -45.5, but traffic must be from 0",
    CLEAN.replace("45.5", "inf"): "line 4: link 'b' holds inf",
    CLEAN.replace("45.5", "1e200"): r"line 4: link 'b' holds 1e\+200",
    CLEAN.replace("45.5", "see note"): "line 4: 'see note' in column 'b' is not a number",
    CLEAN.replace("45.5", "45.5 furlongs"): "line 4: '45.5 furlongs' in column 'b' is not a number",
    CLEAN.replace(
        "45.5", "45.5 Mb/s"
    ): "line 4: '45.5 Mb/s' in column 'b' has a unit, unlike the cells above",
    CLEAN.replace("20.0", "20 Mb/s"): "line 4: '45.5' in column 'b' is not in bit/s",
    "time,a\n2024-01-13,0\n2024-01-14,-1\n": "line 3: link 'a' holds -1",
    CLEAN.replace("45.5", "45,5"): "line 4: this row has 4 cells, but the table has 3",
    CLEAN[:-7]: "line 5: this row has 2 cells",
    CLEAN.replace("45.5", '"45.5'): "line 4: the quotes",
    CLEAN.replace("a,b", "a,a"): "2 columns are named 'a'",
    CLEAN.replace("a,b", "a,"): "line 2: column 3 has values but no name",
    CLEAN + ROWS[0].replace("20.0", "21"): "line 6: link 'b' already has another value.*line 2",
    CLEAN.replace("2024-01-13T12:00", "2064-01-13T12:00"): "line 4: .* more than 5 years",
    CLEAN.replace("2024-01-13T12:00", "1970-01-01T12:00"): "line 4: .* more than 5 years",
    CLEAN.replace("01-13T12:00", "02-30T12:00"): "line 4: .* is no date",
    CLEAN.replace("T12:00", "T25:00"): "line 4: .* time of day",
    CLEAN.replace(MOMENTS[2].isoformat(), ""): "line 4: the time '' is not a whole date",
    spelled("%b %d %H:%M"): "line 2: the time 'Jan 13 11:40' is not a whole date",
    spelled("01/02/2024 %H:%M"): "line 2: .* two ways; give --date-order",
    spelled("%F %T %Z", PRAGUE): "line 2: .* abbreviates its zone",
    spelled("%d %b %Y %T %Z", PRAGUE): "line 2: the time '13 Jan.* abbreviates its zone",
    "1 x 3\n4 5 6\n": "line 1: 'x' in column 'link-02'",
    "time,a\n1,5\n2,7\n": "line 2: .* is a row number",
    "time;a\n2024-01-13;1.234\n": "line 2: '1.234' .* --decimal",
    'time,a\n2024-01-13,"1,234"\n': "line 2: '1,234' .* --decimal",
    "time;a\n2024-01-13;1,5\n2024-01-14;2,5\n2024-01-15;1.5\n": "line 4: '1.5' .* decimal comma",
    "time,a\n2024-01-13,\n": "every value is missing",
    long_text("time,link,value", "{},{},{}").replace(",b,", ",,", 1): "line 3: column 'link' is empty",
    CLEAN.encode() + b"\x81\xff\n\n": "this is not UTF-8",
}


@pytest.mark.parametrize("text", REFUSED, ids=REFUSED.values())
def test_what_is_wrong_or_ambiguous_is_named(read, text):
    with pytest.raises(InputError, match=REFUSED[text]):
        read(text)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_names_keep_their_letters(read, encoding):
    assert_clean(read(CLEAN.replace("a,b", "Zürich,Besançon €").encode(encoding)), ("Zürich", "Besançon €"))


@pytest.mark.parametrize(
    ("cells", "values", "unit"),
    [
        (["980 Mb/s", "1.02 Gb/s", "0 b/s", "500 mb/s"], [980e6, 1.02e9, 0, 0.5], "bit/s"),
        (["-206 Mb/s", "−1.5 kb/s", "", "0"], [206e6, 1500, 0], "bit/s"),
        (["2 MB/s", "1 KiB/s", "3 Mibit/s", "4mbps"], [16e6, 8192, 3 * 2**20, 4e6], "bit/s"),
        (['"1,5\u00a0Gbit/s"', '"1.200,5 kbit/s"', "3 bps"], [1.5e9, 1_200_500, 3], "bit/s"),
        (["1.5 kp/s", "20 p/s"], [1500, 20], "packet/s"),
        (["1.2 K", "3.5 Mil", "2 Bil", "17"], [1200, 3.5e6, 2e9, 17], None),
    ],
)
def test_units_in_cells(read, cells, values, unit):
    table = read("time,a\n" + "".join(f"{time},{cell}\n" for time, cell in zip(TIMES, cells, strict=False)))
    np.testing.assert_allclose(table.values[:, 0], values)
    assert table.unit == unit


@pytest.mark.parametrize("time", ["time", "Tijdstip"])
def test_a_row_of_units_gives_the_unit(read, time):
    table = read(f"Report\n{time},a,b\n,Mbit/s,[kB/s]\n" + BODY)
    assert (table.links, table.unit) == (("a", "b"), "bit/s")
    np.testing.assert_allclose(table.values, read(CLEAN).values * [1e6, 8e3])
    assert read(CLEAN.replace("a,b", "Mbit/s,kB/s")).unit is None


def test_counters_that_a_spreadsheet_has_rounded_are_refused(read):
    def saved(first, style):
        rows = (f"{1_700_000_400 + 300 * n},{first + 13_987_500_001 * n:{style}}\n" for n in range(60))
        return "time,a\n" + "".join(rows)

    with pytest.raises(ValueError, match=r"line 2: the counter 'a' has lost all but 6 digits \(1.23456E\+15"):
        read(saved(1_234_560_000_000_000, ".5E"))
    for text in (saved(1_234_560_000_000_000, "d"), saved(123_456_000_000, ".5E")):
        np.testing.assert_allclose(read(text).values, 373e6, rtol=1e-3)


def test_a_formula_without_a_result_is_a_missing_value(read):
    np.testing.assert_equal(*(read(CLEAN.replace("45.5", cell)).values for cell in ("#DIV/0!", "")))


def test_a_workbook_is_called_one(tmp_path):
    (tmp_path / "traffic.xlsx").write_bytes(b"PK\x03\x04\x81\x00")
    with pytest.raises(ValueError, match="workbook; save the sheet as CSV"):
        read_files([tmp_path / "traffic.xlsx"])


def test_a_header_may_be_a_query_of_several_lines(read):
    long = "x" * 300
    table = read(CLEAN.replace("a,b", f'"rate(\n  octets{{job=""a"",b=""c""}}[5m]\n)",{long}'))
    assert_clean(table, ('rate( octets{job="a",b="c"}[5m] )', table.links[1]))
    assert table.links[1].startswith(long[:150])


def test_a_long_table_tells_of_its_ports(read):
    table = read(long_text("time,ifName,bps,ifAlias,ifHighSpeed,ifOperStatus", "{0},{1},{2},to {1},1000,2"))
    assert_clean(table)
    assert table.facts["b"] == LinkFacts("to b", 1e9, None, "down")


def test_options_settle_what_is_ambiguous(read):
    text = "time;a\n01/02/2024;1.234\n"
    european = read(text, date_order="dmy", decimal="comma")
    american = read(text, date_order="mdy", decimal="point")
    assert (european.times[0], european.values[0, 0]) == (datetime(2024, 2, 1, tzinfo=UTC).timestamp(), 1234)
    assert (american.times[0], american.values[0, 0]) == (datetime(2024, 1, 2, tzinfo=UTC).timestamp(), 1.234)


def test_columns_can_be_chosen(read):
    text = long_text("time,id,load,errors", "{},{},{},-1").replace(",a,", ",7,").replace(",b,", ",8,")
    assert_clean(read(text, link_columns=("ID",), columns=("load",)), ("7", "8"))
    with pytest.raises(InputError, match="there is no column 'lod'"):
        read(text, columns=("lod",))


def test_missing_is_not_zero_and_empty_windows_have_no_row(read):
    table = read(CLEAN.replace("45.5", "n/a").replace("1100.25,0.0", ","))
    assert table.times.tolist() == [TIMES[0], *TIMES[2:]]
    np.testing.assert_array_equal(table.values[:, 1], [20, np.nan, 3])


def test_a_link_may_look_like_a_comment(read):
    assert_clean(read(long_text("link,time,value", "#{1},{0},{2}") + "\n# the end"), ("#a", "#b"))


def test_links_polled_in_any_order_are_told_apart_without_a_known_name(read):
    delays = np.random.default_rng(0).random((200, 2))
    rows = [f"{TIMES[0] + 600 * poll + delays[poll, n]},{'ab'[n]},{n}" for poll in range(200) for n in (0, 1)]
    table = read("\n".join(["time,circuit,load", *rows]))
    assert table.links == ("a", "b")
    assert table.values.tolist() == [[0, 1]] * 200


def test_every_column_that_identifies_a_link_is_in_its_name(read):
    assert_clean(read(long_text("time,src,dst,ifIndex,bps", "{},x,{},7,{}")), ("x:a:7", "x:b:7"))
    assert_clean(read(long_text("time,ifName,Device,bps", "{},{},r1,{}")), ("r1:a", "r1:b"))


@pytest.mark.parametrize(
    ("written", "links"), [("'=a,'b", ("=a", "'b")), ("clock,router", ("clock", "router"))]
)
def test_exported_names_come_back_as_they_were(read, written, links):
    assert_clean(read(CLEAN.replace("a,b", written)), links)


def test_gzip(read):
    packed = gzip.compress(CLEAN.encode())
    assert_clean(read(packed, "traffic.csv.gz"))
    with pytest.raises(InputError, match="not a whole gzip file"):
        read(packed[:-12], "traffic.csv.gz")


@pytest.mark.parametrize("long", [False, True])
@pytest.mark.parametrize("times", [MOMENTS, [at.astimezone(PRAGUE) for at in MOMENTS], TIMES])
def test_parquet(tmp_path, times, long):
    frame = pl.DataFrame({"time": times, "a": np.array(VALUES)[:, 0], "b": np.array(VALUES)[:, 1]})
    (frame.unpivot(index="time") if long else frame).write_parquet(tmp_path / "traffic[1].parquet")
    assert_clean(read_files([tmp_path]))


def test_empty_rows_of_a_parquet_file_are_passed_over(tmp_path):
    frame = pl.DataFrame({"time": TIMES, "a": np.array(VALUES)[:, 0], "b": np.array(VALUES)[:, 1]})
    pl.concat([frame.clear(1500), frame, frame.clear(2)]).write_parquet(tmp_path / "traffic.parquet")
    assert_clean(read_files([tmp_path]))
    frame.clear(2).write_parquet(tmp_path / "traffic.parquet")
    with pytest.raises(InputError, match="has no rows"):
        read_files([tmp_path])


def test_values_round_trip_exactly_for_many_links(read):
    values = np.random.default_rng(0).lognormal(10, 8, (4, 3000))
    header = "time," + ",".join(
        f"router-{link}.backbone.example.net:HundredGigE0/0/0/1" for link in range(values.shape[1])
    )
    rows = [",".join(map(repr, [time, *row])) for time, row in zip(TIMES, values.tolist(), strict=True)]
    np.testing.assert_array_equal(read("\n".join([header, *rows])).values, values)


def test_files_merge_by_link_and_time(tmp_path):
    (tmp_path / "late.csv").write_text(HEADER + "".join(ROWS[1:]))
    (tmp_path / "more.csv").write_text(f"time,b,a\n{TIMES[0]},20,1234567.5\n{TIMES[1]},0,\n")
    (tmp_path / "labels.csv").write_text(f"time,label\n{TIMES[0]},-1\n")
    assert_clean(read_files([tmp_path]))


def test_files_of_one_interface_each_are_named_by_file(tmp_path):
    for column, name in enumerate("ab"):
        rows = [f"{time},{row[column]}\n" for time, row in zip(TIMES, VALUES, strict=True)]
        (tmp_path / f"{name}.csv").write_text("time,in\n" + "".join(rows))
    with pytest.raises(InputError, match=r"b\.csv, line 2: .*a\.csv, line 2.*--name-by-file"):
        read_files([tmp_path])
    assert_clean(read_files([tmp_path], ReadOptions(name_by_file=True)), ("a:in", "b:in"))


@pytest.mark.parametrize("layout", ["wide", "newest first", "long"])
@pytest.mark.parametrize("step", [600, 3600])
def test_the_repeated_autumn_hour_keeps_both_passes(read, step, layout):
    times = int(datetime(2023, 10, 28, 22, tzinfo=UTC).timestamp()) + np.arange(0, 6 * 3600, step)
    loads = np.random.default_rng(1).integers(1, 999, len(times))
    links = "ab" if layout == "long" else "a"
    rows = [
        f"{datetime.fromtimestamp(time, PRAGUE):%F %T},{link},{load}"
        for time, load in zip(times.tolist(), loads, strict=True)
        for link in links
    ]
    text = "\n".join(["time,link,load", *(rows[::-1] if layout == "newest first" else rows)])
    table = read(text, timezone="Europe/Prague")
    assert table.times.tolist() == times.tolist()
    assert table.values.T.tolist() == [loads.tolist()] * len(links)
    with pytest.raises(InputError, match="--timezone if the clocks went back"):
        read(text)


def test_local_times_that_cannot_be_placed_are_refused(read):
    with pytest.raises(InputError, match=r"line 2: .* does not exist in Europe/Prague"):
        read("time,a\n2024-03-31 02:30,1\n", timezone="Europe/Prague")
    shuffled = "".join(f"2023-10-29 {clock},1\n" for clock in ("02:10", "03:00", "01:50", "02:20"))
    with pytest.raises(InputError, match=r"line 2: .* occurs twice"):
        read("time,a\n" + shuffled, timezone="Europe/Prague")
    with pytest.raises(ValueError, match="--timezone 'Prague' is unknown"):
        ReadOptions(timezone="Prague")


def test_weeks_are_placed_by_their_number(tmp_path):
    for week in (1, 2, 10):
        np.savetxt(tmp_path / f"Week{week}.dat", np.array(VALUES) * week)
        np.savetxt(tmp_path / f"Week{week}label.dat", [1, 1, -1, 1])
    monday = int(datetime(2001, 1, 1, tzinfo=UTC).timestamp())
    for paths in ([tmp_path], sorted(tmp_path.iterdir())):
        table = read_files(paths)
        assert table.times[::4].tolist() == [monday, monday + 604_800, monday + 9 * 604_800]
        assert table.values[::4, 1].tolist() == [20, 40, 200]
    assert read_files([tmp_path / "Week2.dat"]).times[0] == monday + 604_800
    assert_clean(read_files([tmp_path / "Week1.dat"], ReadOptions(start=TIMES[0])), ("link-01", "link-02"))


def test_weeks_that_do_not_fit_are_refused(tmp_path):
    np.savetxt(tmp_path / "Week1.dat", np.ones((2016, 2)))
    np.savetxt(tmp_path / "Week2.dat", np.ones((2016, 3)))
    with pytest.raises(InputError, match=r"line 1009: .* more than a week; .* --step"):
        read_files([tmp_path])
    with pytest.raises(InputError, match=r"3 columns, but Week1\.dat has 2"):
        read_files([tmp_path], ReadOptions(step_seconds=300))
    assert read_files([tmp_path / "Week1.dat"], ReadOptions(step_seconds=300)).window_seconds == 300


def test_real_weeks_equal_numpys_reading():
    folder = shared("data/abilene-weeks")
    expected = np.vstack([np.loadtxt(folder / f"Week{week}.dat") for week in range(1, 5)])
    table = read_files([folder])
    np.testing.assert_array_equal(table.values, expected)
    assert set(np.diff(table.times)) == {600}
