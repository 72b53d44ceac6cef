"""Reads a table's batches into arrays for each key and column, so that memory follows the values."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from linklens.ingest.files.cells.dates import Clock, refuse_strays
from linklens.ingest.files.cells.keys import Owners
from linklens.ingest.files.cells.numbers import Numbers, text_columns
from linklens.ingest.files.cells.sheet import Sheet, Sheets
from linklens.ingest.files.options import ReadOptions, quoted
from linklens.ingest.files.series import Series
from linklens.ingest.limits import MAX_CELLS, MAX_SERIES

logger = logging.getLogger(__name__)


class Layout(NamedTuple):
    """`timed` gives the rows of a batch that are readings, and their times as written.

    Of the columns in `notes`, only each key's last filled cell is kept.
    """

    timed: Callable[[Sheet], tuple[Sheet, pl.Series]]
    keys: list[int]
    values: list[int]
    notes: Sequence[int] = ()
    most_keys: int = MAX_SERIES


class Column(NamedTuple):
    """One column of values in the rows of one key. The series is named by the column."""

    key: list[str]
    number: int
    series: Series
    notes: dict[str, str]


def note_words(sheet: Sheet, column: int) -> None:
    logger.warning("%s: column %s holds no numbers and is left out", sheet.path, quoted(sheet.names[column]))


def read_columns(table: Sheets, layout: Layout, options: ReadOptions) -> Iterator[Column]:
    head, rows = table.head, _Rows(table, layout, options)
    for batch in table.batches(() if options.decimal == "comma" else layout.values):
        rows.add(*layout.timed(batch))
    times = np.empty(0, np.int64)
    for owner, (key, (own_times, lines, values)) in enumerate(
        zip(rows.owners.keys, rows.by_key(), strict=False)
    ):
        # The repeated autumn hour is resolved link by link.
        own_times = rows.clock.in_order(own_times, lines)
        # Links with the same times share them, and what is later worked out from them.
        times = times if np.array_equal(times, own_times) else own_times
        for column, readings in zip(layout.values, values, strict=True):
            if column not in rows.words:
                unit = rows.numbers.units.get(column) or None
                series = Series(head.names[column], head.path, times, readings, lines, unit=unit)
                yield Column(key, column, series, rows.notes[owner])


class _Rows:
    """The rows read so far, as numbers."""

    def __init__(self, table: Sheets, layout: Layout, options: ReadOptions) -> None:
        self._path, self._columns = table.head.path, np.array(layout.values)
        self.clock = Clock(self._path, lambda: (layout.timed(each)[1] for each in table.batches()), options)
        self.numbers = Numbers(lambda: (layout.timed(each)[0] for each in table.batches()), options)
        self.owners = Owners(layout.keys, layout.most_keys)
        self.notes: defaultdict[int, dict[str, str]] = defaultdict(dict)
        self._noted = layout.notes
        # A column of remarks may be empty for a long while.
        self.words: set[int] = set()
        self._is_empty = np.full(len(self._columns), not options.columns)
        self._count = 0
        # For each key, the bytes of its times, its lines and each column. These grow in place.
        self._stores: list[list[bytearray]] = []

    def add(self, sheet: Sheet, times: pl.Series) -> None:
        if times.is_empty():
            return
        self._count += len(times) * len(self._columns)
        if self._count > MAX_CELLS:
            raise sheet.error(
                -1, f"the rows up to here are past the limit of {MAX_CELLS:,} values; split them"
            )
        owners = self.owners.read(sheet)
        arrays: list[NDArray[Any]] = [self.clock.read(sheet, times), sheet.lines, *self._read_values(sheet)]
        for column in self._noted:
            cells = pl.DataFrame({"owner": owners, "cell": sheet.text(column)}).filter(pl.col("cell") != "")
            for owner, cell in cells.unique("owner", keep="last").iter_rows():
                self.notes[owner][sheet.names[column]] = cell
        self._store(owners, arrays)

    def _store(self, owners: NDArray[np.unsignedinteger], arrays: list[NDArray[Any]]) -> None:
        counts = np.bincount(owners)
        self._stores += [[bytearray() for _ in arrays] for _ in range(len(self._stores), len(counts))]
        order = np.argsort(owners, kind="stable") if len(counts) > 1 else slice(None)
        present = np.flatnonzero(counts).tolist()
        rows = list(map(slice, [0, *counts[present].cumsum().tolist()], counts[present].cumsum().tolist()))
        for place, array in enumerate(arrays):
            ordered = np.ascontiguousarray(array[order]).data
            for owner, own in zip(present, rows, strict=True):
                self._stores[owner][place] += ordered[own]

    def _read_values(self, sheet: Sheet) -> NDArray[np.float64]:
        for column in text_columns(sheet, sorted(set(self._columns[self._is_empty].tolist()) - self.words)):
            if len(self.words) + 1 < len(self._columns):
                note_words(sheet, column)
                self.words.add(column)
        wanted = ~np.isin(self._columns, list(self.words))
        values = self.numbers.read(sheet, self._columns[wanted].tolist())
        if self.words:
            values, read = np.full((len(wanted), len(sheet.lines)), np.nan), values
            values[wanted] = read
        self._is_empty[self._is_empty] = np.isnan(values[self._is_empty]).all(axis=1)
        return values

    def by_key(self) -> Iterator[tuple[NDArray[np.int64], NDArray[np.uint32], list[NDArray[np.float64]]]]:
        """The times, lines and columns of each key. This empties the rows."""
        times = [np.frombuffer(store[0], np.int64) for store in self._stores]
        lines = [np.frombuffer(store[1], np.uint32) for store in self._stores]
        refuse_strays(self._path, times, lines)
        while self._stores:
            yield times.pop(0), lines.pop(0), [np.frombuffer(column) for column in self._stores.pop(0)[2:]]
