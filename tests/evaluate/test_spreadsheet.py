import csv
import io

import pytest

from linklens.evaluate.spreadsheet import write_rows


def round_trip(header, row):
    file = io.StringIO(newline="")
    write_rows(file, header, [row])
    return list(csv.reader(io.StringIO(file.getvalue(), newline="")))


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
    row = [-0.1 - 0.2, 9.5e19, True, False, None, float("nan")]
    assert round_trip("abcdef", row)[1] == ["-0.30000000000000004", "9.5e+19", "1", "0", "", ""]
