import numpy as np
import pytest

from linklens.ingest.files import ReadOptions, read_files

CACTI = """\ufeff"Titel","r1 - Traffic - xe-0/0/0"
"Vertikale Beschriftung","{unit}"
"Startdatum","2023-10-29 02:30:00"
"Enddatum","2023-10-29 03:00:00"
"Schritt","1800"
"Zeilen","4"
"Graph-ID","12"
"Host-ID","3"
"Summierung","1.2e9","|sum:auto:current:2:auto|"
""
"Datum","Inbound","Outbound"
"2023-10-29 02:30:00","1.0000000000e+02","7.0000000000e+00"
"2023-10-29 02:00:00","3.0000000000e+02","9.0000000000e+00"
"2023-10-29 02:30:00","2.5000000000e+02","NaN"
"2023-10-29 03:00:00","5.0000000000e+01","4.0000000000e+00"
"""


@pytest.mark.parametrize(
    "text",
    [
        CACTI.format(unit="bits per second"),
        "Report\n\n" + CACTI[1:].format(unit="").replace('"', "").replace("\n", ",\n"),
    ],
    ids=["as exported", "saved by a spreadsheet"],
)
def test_a_translated_cacti_export_across_the_autumn_change(tmp_path, text):
    (tmp_path / "graph.csv").write_text(text, encoding="utf-8")
    table = read_files([tmp_path / "graph.csv"], ReadOptions(timezone="Europe/Berlin"))
    midnight_utc = 1_698_537_600
    assert table.links == ("Inbound", "Outbound")
    assert table.times.tolist() == [midnight_utc + 1800 * row for row in range(4)]
    np.testing.assert_array_equal(table.values, [[100, 7], [300, 9], [250, np.nan], [50, 4]])


def export(tmp_path, first_row, label="bits per second"):
    """Three intervals that end at 12:05, 12:10 and 12:15, with the lines of the stock traffic graph."""
    details = ["r1", label, "2024-01-31 12:05:00", "2024-01-31 12:15:00", 300, 3, 12, 3]
    labels = [
        "Title",
        "Vertical Label",
        "Start Date",
        "End Date",
        "Step",
        "Total Rows",
        "Graph ID",
        "Host ID",
    ]
    lines = [f'"{name}","{value}"' for name, value in zip(labels, details, strict=True)]
    lines += ['""', '"Date","col1-cdefa","Inbound","col3-cdefe","Outbound"']
    lines += [f'"2024-01-31 12:{first_row + 5 * n:02}:00","99","{n + 1}","-99","{-n - 4}"' for n in range(3)]
    (tmp_path / "graph.csv").write_text("\n".join(lines))
    return tmp_path / "graph.csv"


@pytest.mark.parametrize("first_row", [5, 10], ids=["since 1.2.26", "up to 1.2.25"])
def test_maximum_lines_are_no_links_and_late_stamps_are_put_right(tmp_path, first_row):
    table = read_files([export(tmp_path, first_row)])
    noon = 1_706_702_400
    assert (table.links, table.unit) == (("Inbound", "Outbound"), "bit/s")
    assert table.times.tolist() == [noon, noon + 300, noon + 600]
    assert table.values.T.tolist() == [[1, 2, 3], [4, 5, 6]]


def test_a_remark_beside_the_details_changes_nothing(tmp_path):
    path = export(tmp_path, 10)
    path.write_text(path.read_text().replace('"300"', '"300","checked"'))
    table = read_files([path])
    assert (table.links, table.unit, table.times[0]) == (("Inbound", "Outbound"), "bit/s", 1_706_702_400)


def test_a_graph_of_bytes_becomes_bits_and_a_maximum_can_be_asked_for(tmp_path):
    table = read_files([export(tmp_path, 5, "bytes per second")], ReadOptions(columns=("col1-cdefa",)))
    assert (table.unit, table.values.tolist()) == ("bit/s", [[792]] * 3)


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("time,a", "2024-01-31T12:{minute:02}:00Z,{value}"),
        ("time,a", "{unix},{value}"),
        ("time,a,b", "2024-01-31T12:{minute:02}:00Z,{value},1"),
        ("link,value,time", "a,{value},2024-01-31T12:{minute:02}:00Z"),
    ],
)
def test_traffic_that_looks_like_the_dates_of_an_export_is_traffic(tmp_path, header, row):
    values = [45_300 + 7 * (number % 3) for number in range(12)]
    rows = [
        row.format(minute=5 * n, unix=1_706_702_400 + 300 * n, value=each) for n, each in enumerate(values)
    ]
    (tmp_path / "traffic.csv").write_text("\n".join([header, *rows]))

    table = read_files([tmp_path / "traffic.csv"], ReadOptions())

    assert (table.links[0], table.values[:, 0].tolist()) == ("a", values)


def test_the_columns_may_come_in_any_order_and_case_above_a_row_of_units(tmp_path):
    path = export(tmp_path, 5)
    expected, lines = read_files([path]), path.read_text().split("\n")
    table = [",".join(line.split(",")[::-1]) for line in lines[9:]]
    path.write_text("\n".join([*lines[:9], table[0].replace("col", "COL"), "b/s,-,b/s,-,-", *table[1:]]))
    found = read_files([path])
    assert (found.links[::-1], found.times.tolist()) == (expected.links, expected.times.tolist())
    np.testing.assert_array_equal(found.values[:, ::-1], expected.values)
