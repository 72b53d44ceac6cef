"""Writes CSV files in which users' text stays text. This module imports nothing heavy."""

import csv
import math
import re
from collections.abc import Iterable, Sequence
from typing import TextIO

# Where a spreadsheet would see a formula begin. Many locales also start a cell after a semicolon or a tab.
_FORMULA_START = re.compile(r'(?:^|(?<=[;\t\r\n]))(?=[ "]*[-=+@＝＋－＠])')


def write_rows(file: TextIO, header: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    """Numbers keep full precision, flags become 0 or 1, and None and NaN become empty cells.

    Open `file` with newline="". Text that could be run as a formula gets an apostrophe in front.
    """
    writer = csv.writer(file)
    writer.writerow(map(_cell, header))
    writer.writerows(map(_cell, row) for row in rows)


def _cell(value: object) -> object:
    if isinstance(value, str):
        return _FORMULA_START.sub("'", value)
    if isinstance(value, float) and math.isnan(value):
        return None
    return int(value) if isinstance(value, bool) else value
