import csv
import io

import numpy as np
import polars as pl
import pytest

from linklens.detect.settings import DetectorSettings
from linklens.evaluate.backtest import backtest
from linklens.evaluate.spreadsheet import (
    VERDICT_COLUMNS,
    verdict_frame,
    window_frame,
    write_frames,
    write_verdicts,
)
from linklens.evaluate.synthetic import abilene_traffic


def round_trip(header, row):
    file = io.BytesIO()
    write_frames(file, header, [pl.DataFrame([row], orient="row")])
    return list(csv.reader(io.StringIO(file.getvalue().decode(), newline="")))


@pytest.mark.parametrize(
    ("text", "written"),
    [
        ("=1+1", "'=1+1"),
        ("  @SUM(A1)", "'  @SUM(A1)"),
        ("-2+3", "'-2+3"),
        ("\t+1", "\t'+1"),
        ("uplink;=1+1", "uplink;'=1+1"),
        ('xe-0/0/0, "core"\r\nx', 'xe-0/0/0, "core"\r\nx'),
        ("*>KSCYng", "*>KSCYng"),
    ],
)
def test_text_stays_text_in_cells_and_headers(text, written):
    assert round_trip([text], [text]) == [[written], [written]]


def test_numbers_keep_their_sign_and_precision():
    row = [-0.1 - 0.2, 9.5e19, True, False, None]
    written = round_trip("abcde", row)[1]
    assert [float(cell) for cell in written[:2]] == row[:2]
    assert written[2:] == ["1", "0", ""]


def test_a_backtest_writes_what_an_export_of_its_verdicts_would(tmp_path):
    traffic = abilene_traffic(weeks=2)
    traffic.table.values[1100] = traffic.table.values[1200, 1:] = np.nan
    verdicts, exported = backtest(traffic.table, DetectorSettings(), traffic.routing), io.BytesIO()
    write_verdicts(verdicts, tmp_path / "out.csv")
    write_frames(exported, list(VERDICT_COLUMNS), [verdict_frame(verdicts.to_dicts())])
    assert verdicts.flows
    assert (tmp_path / "out.csv").read_bytes().splitlines() == exported.getvalue().splitlines()


def test_a_missing_value_is_an_empty_cell_and_a_later_link_is_left_out():
    file = io.BytesIO()
    write_frames(file, ["time", "a", "b"], [window_frame([{"time": "noon", "values": [None, 1.5, 2.5]}], 2)])
    assert file.getvalue() == b"time,a,b\r\nnoon,,1.5\r\n"


def test_a_page_without_rows_writes_only_the_header():
    file = io.BytesIO()
    write_frames(file, ["time"], [verdict_frame([]), window_frame([], 0), window_frame([], 3)])
    assert file.getvalue() == b"time\r\n"
