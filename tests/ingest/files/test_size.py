"""Files are read in batches: what a later batch says still counts, and memory follows the values."""

import gzip
import resource
import subprocess
import tracemalloc
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest

from linklens.ingest.files import InputError, read_files
from linklens.ingest.files.cells import text
from tests.service import LINKLENS

START = datetime(2024, 2, 1, tzinfo=UTC)
HOURS = [START + timedelta(hours=hour) for hour in range(14 * 24)]


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.setattr(text, "BLOCK", 1000)
    monkeypatch.setattr(text, "_HEAD", 100)

    def read(header, rows):
        (tmp_path / "traffic.csv").write_text("\n".join([header, *rows]))
        return read_files([tmp_path / "traffic.csv"])

    return read


def test_a_late_row_settles_the_order_of_dates_and_the_decimal_mark(read):
    rows = [f"{hour:%d/%m/%Y %H:%M};1.250" for hour in HOURS]
    table = read("time;a", [*rows[:-1], rows[-1] + ",5"])
    assert table.times.tolist() == [hour.timestamp() for hour in HOURS]
    assert table.values[:, 0].tolist() == [1250] * (len(HOURS) - 1) + [1250.5]


def test_a_key_that_changes_late_is_a_key(read):
    rows = [
        f"{hour:%FT%TZ},{site},eth0,{load}" for site, load in (("brno", 1), ("graz", 2)) for hour in HOURS
    ]
    table = read("time,site,port,bps", rows)
    assert (table.links, table.values.tolist()) == (("eth0:brno", "eth0:graz"), [[1, 2]] * len(HOURS))


def test_a_late_remark_is_no_link_and_a_late_fault_has_its_line(read):
    rows = [f"{hour:%FT%TZ},5," for hour in HOURS]
    rows[300] += '"planned,\nby the NOC"'
    assert read("time,a,note", rows).links == ("a",)
    rows[320] = rows[320].replace(",5,", ",five,")
    with pytest.raises(InputError, match="line 323: 'five' in column 'a'"):
        read("time,a,note", rows)


def test_a_long_table_takes_memory_for_its_values_and_not_its_text(tmp_path, monkeypatch):
    monkeypatch.setattr(text, "BLOCK", 2**19)
    values = np.random.default_rng(0).integers(1, 10**9, (2000, 200))
    frame = pl.DataFrame(
        values, schema=[f"core-{link}.example.net:HundredGigE0/0/0/1" for link in range(200)]
    )
    frame = frame.with_columns(time=1_700_000_400 + 600 * pl.int_range(2000)).unpivot(index="time")
    frame.rename({"variable": "link"}).sort("time", maintain_order=True).write_csv(tmp_path / "long.csv")
    tracemalloc.start()
    table = read_files([tmp_path / "long.csv"])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_array_equal(table.values, values)
    assert peak < 4 * values.nbytes


def packed(head, repeated, gibibytes):
    return gzip.compress(head) + gzip.compress(repeated * (2**24 // len(repeated))) * (64 * gibibytes)


OVERSIZED = {
    "wide.csv": (lambda: b"time" + b",a" * 10**6 + b"\n1700000400" + b",1" * 10**6, "1,000,001 columns"),
    "wider.csv": (lambda: b"time" + b",link-name" * 10**6, "a line is longer than"),
    "links.csv": (
        lambda: (
            b"time" + b"".join(b",l%d" % n for n in range(90_000)) + (b"\n1700000400" + b",1" * 90_000) * 70
        ),
        "90,001 columns",
    ),
    "wide.dat": (lambda: b"1 " * 10**6, "1,000,000 columns"),
    "blank.csv.gz": (lambda: packed(b"", b"\n", 2), "blanks"),
    "headed.csv.gz": (lambda: packed(b"time,a\n1700000400,1\n", b"\n", 2), "expands more than"),
    "rows.csv.gz": (lambda: packed(b"time,a\n", b"1700000400,1\n", 5), "expands more than"),
    "zeros.csv.gz": (lambda: packed(b"", b"\0", 5), "a line is longer than"),
    "export.xml.gz": (lambda: packed(b"<xport>\n", b"<row></row>\n", 5), "expands more than"),
}


@pytest.mark.parametrize("name", OVERSIZED)
def test_an_oversized_file_is_refused_in_one_line_within_a_gigabyte(tmp_path, name):
    content, message = OVERSIZED[name]
    (tmp_path / name).write_bytes(content())
    result = subprocess.run(
        [*LINKLENS, "backtest", tmp_path / name],
        capture_output=True,
        text=True,
        check=False,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (10**9, 10**9)),
    )
    assert (result.returncode, result.stderr.count("\n")) == (1, 1), result.stderr
    assert message in result.stderr
