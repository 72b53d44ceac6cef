"""Rows of a table as columns of cells, each row with its line number."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol

import numpy as np
import polars as pl
from numpy.typing import NDArray

from linklens.ingest.files.options import InputError, quoted

_NOT_PLAIN = re.compile(r"\([^()]*\)|\[[^\[\]]*\]|[\W_]")


@dataclass(frozen=True, eq=False)
class Sheet:
    """Columns are known by their position, since their `names` may be empty or repeated.

    A sheet is also a table of one batch.
    """

    path: Path
    names: list[str]
    cells: pl.DataFrame
    lines: NDArray[np.uint32]
    separator: str = ","

    @property
    def head(self) -> Sheet:
        return self

    def batches(self, numeric: Collection[int] = ()) -> Iterator[Sheet]:
        yield self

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

    def columns(self, columns: Sequence[int]) -> pl.DataFrame:
        names = self.cells.columns
        return self.cells[[names[column] for column in columns]]

    def text(self, column: int) -> pl.Series:
        return self.cells.to_series(column).cast(pl.String).fill_null("").str.strip_chars()

    def rows(self, wanted: pl.Series) -> Sheet:
        if wanted.all():
            return self
        return replace(self, cells=self.cells.filter(wanted), lines=self.lines[wanted.to_numpy()])

    def error(self, row: int | np.integer, cause: str) -> InputError:
        return InputError(self.path, int(self.lines[row]), cause)


class Sheets(Protocol):
    """A table that is read in batches, as often as needed."""

    @property
    def head(self) -> Sheet:
        """The first few rows."""

    def batches(self, numeric: Collection[int] = ()) -> Iterator[Sheet]:
        """All rows. The `numeric` columns come as numbers in batches where they are plain ones."""


def joined(sheets: Sequence[Sheet]) -> Sheet:
    cells = pl.concat([sheet.cells for sheet in sheets], how="vertical_relaxed")
    return replace(sheets[0], cells=cells, lines=np.concatenate([sheet.lines for sheet in sheets]))


def plain(name: str) -> str:
    """A column's name without its case, punctuation and bracketed remark."""
    return _NOT_PLAIN.sub("", name.casefold())


def find_column(header: Sequence[str], names: Collection[str]) -> int | None:
    return next((column for column, name in enumerate(header) if plain(name) in names), None)
