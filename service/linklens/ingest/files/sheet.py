"""A file as a header and columns of cells, each row with its line number."""

from __future__ import annotations

import csv
import gzip
import re
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from linklens.ingest.files.options import InputError, quoted

# The comma comes late because it is also a decimal mark. A space stands for any run of blanks.
SEPARATORS = ("\t", ";", ",", "|", " ")
# Titles and export details above a table are far shorter than this.
_HEAD_LINES = 60
# Joins cells once their quotes are gone.
_UNIT_SEPARATOR = "\x1f"

Row = tuple[int, list[str]]


@dataclass(frozen=True)
class Header:
    names: list[str]
    first_line: int


@dataclass(frozen=True, eq=False)
class Sheet:
    path: Path
    names: list[str]
    columns: list[pl.Series]
    lines: NDArray[np.int64]
    separator: str = ","

    def find(self, names: Collection[str]) -> int | None:
        return find_column(self.names, names)

    def named(self, names: Sequence[str]) -> list[int]:
        """The columns that an option asks for."""
        known = {name.casefold(): column for column, name in enumerate(self.names)}
        for name in names:
            if name.casefold() not in known:
                listed = ", ".join(map(quoted, self.names[:10]))
                raise InputError(self.path, None, f"there is no column {name!r}; the header starts {listed}")
        return list(dict.fromkeys(known[name.casefold()] for name in names))

    def text(self, column: int) -> pl.Series:
        return self.columns[column].cast(pl.String).fill_null("").str.strip_chars()

    def rows(self, wanted: NDArray[np.bool_]) -> Sheet:
        if wanted.all():
            return self
        mask = pl.Series(wanted)
        columns = [column.filter(mask) for column in self.columns]
        return Sheet(self.path, self.names, columns, self.lines[wanted], self.separator)

    def error(self, row: int | np.integer, cause: str) -> InputError:
        return InputError(self.path, int(self.lines[row]), cause)


def plain(name: str) -> str:
    """A column's name without its case, punctuation and bracketed remark."""
    return re.sub(r"\(.*\)|\[.*\]|[\W_]", "", name.casefold())


def find_column(header: Sequence[str], names: Collection[str]) -> int | None:
    return next((column for column, name in enumerate(header) if plain(name) in names), None)


def read_text(path: Path) -> str:
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding="utf-8-sig") as file:
            text: str = file.read()
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(path, line, "this is not UTF-8 text; save it as CSV in UTF-8") from error
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(path, None, f"this is not a whole gzip file ({error})") from error
    if not text or text.isspace():
        raise InputError(path, None, "the file is empty")
    return text


def read_parquet(path: Path) -> Sheet:
    try:
        with path.open("rb") as file:
            frame = pl.read_parquet(file)
    except pl.exceptions.PolarsError as error:
        raise InputError(path, None, f"this is not a whole Parquet file ({error})") from error
    columns = [
        column
        for column in frame.get_columns()
        if not column.dtype.is_nested() and column.dtype not in (pl.Binary, pl.Duration)
    ]
    if frame.is_empty() or not columns:
        raise InputError(path, None, "the file has no rows")
    return Sheet(path, [column.name for column in columns], columns, np.arange(1, frame.height + 1))


def find_sheet(path: Path, text: str, find_header: Callable[[Iterable[Row]], Header | None]) -> Sheet | None:
    """Split the text with the first separator under which `find_header` recognises the first rows."""
    for separator in SEPARATORS:
        if header := find_header(head_rows(text, separator)):
            return _split(path, text, separator, header)
    return None


def head_rows(text: str, separator: str) -> Iterator[Row]:
    """The first rows that hold anything, with their line numbers."""
    lines = (line[1] for line in re.finditer(r"(.*)\n?", text))
    filled = ((number, line) for number, line in enumerate(lines, 1) if line.strip('"' + "".join(SEPARATORS)))
    for number, line in islice(filled, _HEAD_LINES):
        line = _single_spaced(line) if separator == " " else line
        try:
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
        except csv.Error:
            # Under the wrong separator, a line of thousands of links is one oversized cell.
            cells = [line]
        yield number, [cell.strip() for cell in cells]


def _single_spaced(line: str) -> str:
    return " ".join(line.split())


def _split(path: Path, text: str, separator: str, header: Header) -> Sheet:
    body, names = text.split("\n")[header.first_line - 1 :], header.names
    if separator == " ":
        body = [_single_spaced(line) for line in body]
    numbers, joint = header.first_line + np.arange(len(body)), separator
    if '"' in text and any('"' in line for line in body):
        body, numbers = _unquoted(path, body, separator, header.first_line)
        joint = _UNIT_SEPARATOR
    rows = pl.Series(body, dtype=pl.String)
    widths = rows.str.count_matches(joint, literal=True).to_numpy() + 1
    # A link's name may start with # too, but then its row is as wide as the table.
    remarks = rows.str.contains("^(?:#|```)").to_numpy() & ((widths != len(names)) | (len(names) == 1))
    wanted = rows.str.contains(rf"[^\s{joint}]").to_numpy() & ~remarks
    rows, numbers = rows.filter(wanted), numbers[wanted]
    if rows.is_empty():
        raise InputError(path, header.first_line - 1, "there are no rows below this header")
    _check_widths(path, rows, widths[wanted], numbers, joint, names)
    # Polars takes the width from the first row, which may lack the header's trailing separators.
    ruler = pl.Series([joint.join("-" * len(names))])
    frame = pl.read_csv(
        ruler.append(rows).str.join("\n").cast(pl.Binary).item(),
        has_header=False,
        separator=joint,
        quote_char=None,
        infer_schema=False,
        truncate_ragged_lines=True,
    )
    return Sheet(path, names, frame.slice(1).get_columns(), numbers, separator)


def _unquoted(
    path: Path, lines: list[str], separator: str, first_line: int
) -> tuple[list[str], NDArray[np.int64]]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    rows, numbers = [], [first_line]
    try:
        for cells in reader:
            rows.append(_UNIT_SEPARATOR.join(cells))
            numbers.append(first_line + reader.line_num)
    except csv.Error as error:
        raise InputError(path, numbers[-1], f"the quotes in this row do not match ({error})") from error
    return rows, np.array(numbers[:-1])


def _check_widths(
    path: Path,
    rows: pl.Series,
    cells: NDArray[np.integer],
    numbers: NDArray[np.int64],
    joint: str,
    names: list[str],
) -> None:
    """Refuse a row with too few or too many cells, since its values may sit under the wrong names."""
    named = max((column for column, name in enumerate(names, 1) if name), default=0)
    for row in np.flatnonzero((cells < named) | (cells > len(names))):
        if cells[row] < named or "".join(rows[int(row)].split(joint)[len(names) :]).strip():
            remedy = "quote cells that hold the separator" if cells[row] > named else "is it cut short?"
            raise InputError(
                path,
                int(numbers[row]),
                f"this row has {cells[row]} cells, but the table has {named}; {remedy}",
            )
