"""Splits text with separators into sheets."""

import csv
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from linklens.ingest.files.cells.sheet import Sheet, find_column, joined
from linklens.ingest.files.cells.text import MAX_COLUMNS, SEPARATORS, InputFile, Row, single_spaced, too_wide
from linklens.ingest.files.options import InputError

# Joins cells once their quotes are gone.
_UNIT_SEPARATOR = "\x1f"


@dataclass(frozen=True)
class Header:
    names: list[str]
    first_line: int
    # The row between the names and the first line, which may hold units.
    remarks: Sequence[str] = ()


@dataclass(frozen=True)
class Delimited:
    """The table below a header."""

    file: InputFile
    separator: str
    header: Header

    @cached_property
    def head(self) -> Sheet:
        return next(self._sheets(iter([self.file.head]), ()), None) or next(self.batches())

    def batches(self, numeric: Collection[int] = ()) -> Iterator[Sheet]:
        sheet = None
        for sheet in self._sheets(self.file.blocks(len(self.header.names)), numeric):
            yield sheet
        if sheet is None:
            raise InputError(
                self.file.path, self.header.first_line - 1, "there are no rows below this header"
            )

    def _sheets(self, blocks: Iterator[str], numeric: Collection[int]) -> Iterator[Sheet]:
        line = self.header.first_line
        for number, block in enumerate(blocks):
            block = block if number else "".join(block.split("\n", line - 1)[line - 1 :])
            sheet, count = self.split(block, line, numeric)
            line += count
            if sheet:
                yield sheet

    def split(self, text: str, first_line: int, numeric: Collection[int] = ()) -> tuple[Sheet | None, int]:
        """The rows of some whole lines, if there are any, and the number of lines."""
        names, data = self.header.names, text.encode()
        # Where neither commas nor blanks part the cells, a point may part thousands.
        numeric = numeric if self.separator in ", " or "." not in text else ()
        count = _count(data, "\n") + (not text.endswith("\n"))
        lines = np.arange(first_line, first_line + count, dtype=np.uint32)
        is_square = _count(data, self.separator) == count * (len(names) - 1) and '"' not in text
        cells = _typed(data, self.separator, len(names), numeric) if is_square and numeric else None
        if cells is None or cells.height != count or _has_blanks(cells.to_series()):
            rows, lines, joint = self._tidied(text, first_line)
            if rows.is_empty():
                return None, count
            # Polars takes the width from the first row, which may lack the header's trailing separators.
            data = (
                pl.Series([joint.join("0" * len(names))]).append(rows).str.join("\n").cast(pl.Binary).item()
            )
            cells = _typed(data, joint, len(names), numeric, ragged=True) if numeric else None
            cells = (_parsed(data, joint, len(names), (), ragged=True) if cells is None else cells).slice(1)
        return Sheet(self.file.path, names, cells, lines, self.separator), count

    def _tidied(self, text: str, first_line: int) -> tuple[pl.Series, NDArray[np.uint32], str]:
        """The rows without quotes, remarks, blanks and repeated headers, their lines, and their joint."""
        body, names, joint = text.split("\n"), self.header.names, self.separator
        if joint == " ":
            body = [single_spaced(line) for line in body]
        numbers = np.arange(first_line, first_line + len(body), dtype=np.uint32)
        if '"' in text:
            body, numbers = self._unquoted(body, first_line)
            joint = _UNIT_SEPARATOR
        rows = pl.Series(body, dtype=pl.String)
        filled = rows.str.contains(rf"[^\s{joint}]") & (rows != joint.join(names))
        rows, numbers = rows.filter(filled), numbers[filled.to_numpy()]
        widths = rows.str.count_matches(joint, literal=True).to_numpy() + 1
        # A link's name may start with # too, but then its row is as wide as the table.
        wanted = ~(rows.str.contains("^(?:#|```)").to_numpy() & ((widths != len(names)) | (len(names) == 1)))
        rows, numbers = rows.filter(wanted), numbers[wanted]
        self._check_widths(rows, widths[wanted], numbers, joint)
        return rows, numbers, joint

    def _unquoted(self, lines: list[str], first_line: int) -> tuple[list[str], NDArray[np.uint32]]:
        reader = csv.reader(
            (f"{line}\n" for line in lines), delimiter=self.separator, skipinitialspace=True, strict=True
        )
        rows, numbers = [], [first_line]
        try:
            for cells in reader:
                rows.append(_UNIT_SEPARATOR.join(cells).replace("\n", " "))
                numbers.append(first_line + reader.line_num)
        except csv.Error as error:
            cause = f"the quotes in this row do not match ({error})"
            raise InputError(self.file.path, numbers[-1], cause) from error
        return rows, np.array(numbers[:-1], np.uint32)

    def _check_widths(
        self, rows: pl.Series, cells: NDArray[np.integer], numbers: NDArray[np.uint32], joint: str
    ) -> None:
        """Refuse a row with too few or too many cells, since its values may sit under the wrong names."""
        names = self.header.names
        named = max((column for column, name in enumerate(names, 1) if name), default=0)
        for row in np.flatnonzero((cells < named) | (cells > len(names))):
            if cells[row] < named or "".join(rows[int(row)].split(joint)[len(names) :]).strip():
                remedy = "quote cells that hold the separator" if cells[row] > named else "is it cut short?"
                raise InputError(
                    self.file.path,
                    int(numbers[row]),
                    f"this row has {cells[row]} cells, but the table has {named}; {remedy}",
                )


def find_table(file: InputFile, find_header: Callable[[list[Row]], Header | None]) -> Delimited | None:
    """The table under the first separator with which `find_header` recognises the first rows."""
    for separator in SEPARATORS:
        if header := find_header(file.head_rows(separator)):
            if len(header.names) > MAX_COLUMNS:
                raise too_wide(file.path, None, len(header.names))
            return Delimited(file, separator, header)
    return None


def find_sheet(file: InputFile, find_header: Callable[[list[Row]], Header | None]) -> Sheet | None:
    """The whole of a table that is small by its nature."""
    table = find_table(file, find_header)
    return joined(list(table.batches())) if table else None


def named_sheet(path: Path, wanted: str, *headers: Sequence[Collection[str]]) -> Sheet:
    """Below the first row that has all columns of one of the `headers`, each by any of its names."""

    def find_header(rows: list[Row]) -> Header | None:
        for line, cells in rows:
            if any(all(find_column(cells, names) is not None for names in each) for each in headers):
                return Header(cells, line + 1)
        return None

    if not path.is_file():
        raise InputError(path, None, "there is no such file")
    if (sheet := find_sheet(InputFile(path), find_header)) is None:
        raise InputError(path, 1, f"found no header; {wanted}")
    return sheet


def _count(data: bytes, character: str) -> int:
    # Several times quicker than bytes.count.
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord(character)))


def _has_blanks(cells: pl.Series) -> bool:
    return cells.has_nulls() or (cells.dtype == pl.String and bool(cells.str.starts_with(" ").any()))


def _typed(
    data: bytes, separator: str, width: int, numeric: Collection[int], ragged: bool = False
) -> pl.DataFrame | None:
    with suppress(pl.exceptions.PolarsError):
        return _parsed(data, separator, width, numeric, ragged)
    return None


def _parsed(data: bytes, separator: str, width: int, numeric: Collection[int], ragged: bool) -> pl.DataFrame:
    numbers, text, number = set(numeric), pl.String(), pl.Float64()
    return pl.read_csv(
        data,
        has_header=False,
        separator=separator,
        quote_char=None,
        schema={str(column): number if column in numbers else text for column in range(width)},
        truncate_ragged_lines=ragged,
    )
