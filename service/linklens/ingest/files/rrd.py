"""Exports of RRDtool and of Cacti, which is built on it. Their times mark the end of each interval."""

import re
from collections.abc import Iterable
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from linklens.ingest.files.dates import is_date, read_times
from linklens.ingest.files.numbers import check_loads, read_numbers
from linklens.ingest.files.options import InputError, ReadOptions
from linklens.ingest.files.series import Series, legend_names
from linklens.ingest.files.sheet import Header, Row, Sheet, find_sheet, head_rows

# Patterns, not parsers: rrdtool escapes nothing in a legend, so its XML and JSON are often malformed.
_XML = {
    "legends": r"<legend>(.*)</legend>",
    "legend": r"<entry>(.*?)</entry>|<entry\s*/>",
    "data": r"<data>(.*)</data>",
    "row": r"<row>(.*?)</row>",
    "cell": r"<(?:t|v[0-9]*)>\s*(.*?)\s*</",
}
_JSON = {
    "legends": r"""legend["']?\s*:\s*\[(.*?["'])\s*\]\s*[,}]""",
    "legend": r"""["'](.*?)["']\s*(?:,\s*(?=["'])|$)""",
    "data": r"""\bdata["']?\s*:\s*\[(.*\])\s*\]""",
    "row": r"\[(.*?)\]",
    "cell": r"""[^\s,"']+""",
}


def is_xport(text: str) -> bool:
    return bool(re.match(r"\s*[<{]", text))


def read_xport(path: Path, text: str, options: ReadOptions) -> list[Series]:
    patterns = _XML if text.lstrip().startswith("<") else _JSON
    start, step = (
        re.search(rf"""\b{key}(?:>|["']?\s*:)\s*([1-9][0-9]{{0,9}})\b""", text) for key in ("start", "step")
    )
    legends, data = (re.search(patterns[part], text, re.DOTALL) for part in ("legends", "data"))
    if not (start and step and legends and data):
        raise InputError(
            path,
            None,
            "XML and JSON must be the whole output of `rrdtool xport`: start, step, legend and data",
        )
    names = legend_names(re.findall(patterns["legend"], legends[1], re.DOTALL))
    rows, lines = _xport_rows(path, text, data, patterns, len(names))
    columns = [pl.Series(cells) for cells in zip(*rows, strict=True)]
    sheet = Sheet(path, ["time", *names], [columns[0], *columns[-len(names) :]], np.array(lines))
    if len(columns) > len(names):
        ends = read_times(sheet, sheet.text(0), options)
    else:
        ends = (int(start[1]) + np.arange(len(rows)) * int(step[1])) * 1000
    return _rates(sheet, ends, int(step[1]) * 1000, replace(options, decimal="point"))


def _xport_rows(
    path: Path, text: str, data: re.Match[str], patterns: dict[str, str], width: int
) -> tuple[list[list[str]], list[int]]:
    rows: list[list[str]] = []
    lines, line, position = [], 1, 0
    for row in re.compile(patterns["row"], re.DOTALL).finditer(text, *data.span(1)):
        line += text.count("\n", position, row.start())
        position = row.start()
        rows.append(re.findall(patterns["cell"], row[1], re.DOTALL))
        lines.append(line)
        if len(rows[-1]) != len(rows[0]) or len(rows[0]) - width not in (0, 1):
            raise InputError(path, line, f"this row has {len(rows[-1])} cells for {width} legends")
    if not rows or not width:
        raise InputError(path, None, "the export has no rows or no legends")
    return rows, lines


def read_cacti(path: Path, text: str, options: ReadOptions) -> list[Series] | None:
    """The series of a graph's CSV export, or None if the text is something else."""
    sheet = find_sheet(path, text, _find_cacti_header)
    if sheet is None:
        return None
    rows = list(head_rows(text, sheet.separator))
    step = int(rows[_cacti_details(rows)[0] + 2][1][1])
    return _rates(sheet, read_times(sheet, sheet.text(0), options), step * 1000, options)


def _cacti_details(rows: list[Row]) -> list[int]:
    """Where start, end, step, row count, graph and host follow each other. Their labels are translated."""
    values = [cells[1] if len(cells) > 1 else "" for _, cells in rows]
    return [
        index
        for index in range(len(values))
        if re.fullmatch(r"[1-9][0-9]{0,8}(?: [0-9]*){3}", " ".join(values[index + 2 : index + 6]))
        and all(map(is_date, values[index : index + 2]))
    ]


def _find_cacti_header(head: Iterable[Row]) -> Header | None:
    rows = list(head)
    for index in _cacti_details(rows)[:1]:
        for (_, legends), (line, cells) in pairwise(rows[index + 6 :]):
            if is_date(cells[0]):
                # A legend may be empty, but a column with neither legend nor value is a stray separator.
                while len(legends) > 2 and not legends[-1] and not any(cells[len(legends) - 1 :]):
                    legends = legends[:-1]
                return Header(["time", *legend_names(legends[1:])], line)
    return None


def _rates(sheet: Sheet, ends: NDArray[np.int64], step: int, options: ReadOptions) -> list[Series]:
    columns = sheet.named(options.columns) or range(1, len(sheet.names))
    values = read_numbers(sheet, columns, options)
    check_loads(sheet, columns, values)
    starts = ends - step
    return [
        Series(sheet.names[column], sheet.path, starts, readings, sheet.lines, step, known_rates=True)
        for column, readings in zip(columns, values, strict=True)
    ]
