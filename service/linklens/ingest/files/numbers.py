"""Cells become numbers, however their decimals and thousands are marked."""

from collections.abc import Callable, Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from linklens.ingest.files.options import InputError, ReadOptions, quoted
from linklens.ingest.files.sheet import Sheet
from linklens.ingest.limits import MAX_VALUE
from linklens.ingest.samples import out_of_range

# "U" is RRDtool's word for unknown.
MISSING = ("", "-", "--", "nan", "-nan", "na", "n/a", "#n/a", "null", "none", "u", "undefined", r"\n")

_GAPS = r"\s'’"
_MARKS = {"point": (r"\.", ","), "comma": (",", r"\.")}
_STYLES = {
    style: rf"[-+]?(?:[1-9][0-9]{{0,2}}(?:[{thousands}{_GAPS}][0-9]{{3}})+|[0-9]*)"
    rf"(?:{decimal}[0-9]*)?(?:[eE][-+]?[0-9]+)?"
    for style, (decimal, thousands) in _MARKS.items()
}
# A column of "1.2 Mb/s" is traffic that cannot be read, not a remark to pass over.
_QUANTITY = (
    r"^[-+]?[.,]?\d[\d.,\s'’]*(?:[eE][-+]?\d+)?\s*(?:%|[kKMGT]?i?(?:[bB]|bits?|[bB]ytes?)(?:ps|/s)?)?$"
)
_SAMPLE_ROWS = 20


def is_number(cell: str) -> bool:
    """Whether a cell holds a number or stands for a missing one. For a few cells, not for a column."""
    return cell.lower() in MISSING or (any(map(str.isdigit, cell)) and not cell.strip("0123456789+-.,eE"))


def text_columns(sheet: Sheet, columns: Sequence[int]) -> list[int]:
    """Those of the columns that hold words and no numbers."""
    untyped = [column for column in columns if not sheet.columns[column].dtype.is_numeric()]
    if not untyped:
        return []
    sample = _stacked([sheet.columns[column].head(_SAMPLE_ROWS) for column in untyped])
    numeric = (
        sample.str.strip_chars().str.contains(_QUANTITY).fill_null(False).to_numpy().reshape(len(untyped), -1)
    )
    found = []
    for column in np.array(untyped)[~numeric.any(axis=1)].tolist():
        cells = sheet.text(column).unique()
        if not _is_missing(cells).all() and not cells.str.contains(_QUANTITY).any():
            found.append(column)
    return found


def read_numbers(sheet: Sheet, columns: Sequence[int], options: ReadOptions) -> NDArray[np.float64]:
    """The numbers [columns, rows], with NaN for the missing."""
    chosen = [sheet.columns[column] for column in columns]
    if all(column.dtype.is_numeric() for column in chosen):
        return np.array([column.cast(pl.Float64).to_numpy() for column in chosen])
    cells = _stacked(chosen)

    def error(position: int, cause: str) -> InputError:
        column, row = divmod(position, len(sheet.lines))
        name = quoted(sheet.names[columns[column]])
        return sheet.error(row, f"{quoted(cells[position])} in column {name} {cause}")

    # A frame, unlike a series, is converted on all cores.
    numbers = cells.to_frame().cast(pl.Float64, strict=False).to_series()
    # Where commas or blanks part the cells, a point among plain numbers is a decimal point.
    plain = sheet.separator in ", " and options.decimal != "comma"
    if plain and (not numbers.has_nulls() or _is_missing(cells.filter(numbers.is_null())).all()):
        return numbers.to_numpy(writable=True).reshape(len(columns), -1)
    return _localised(cells.str.strip_chars(), plain, options, error).reshape(len(columns), -1)


def check_loads(sheet: Sheet, columns: Sequence[int], values: NDArray[np.float64]) -> None:
    """Refuse values [columns, rows] that no link can carry."""
    wrong = out_of_range(values)
    if wrong.any():
        row, column = np.argwhere(wrong.T)[0]
        raise sheet.error(
            row,
            f"column {quoted(sheet.names[columns[column]])} holds {values[column, row]:g}, but traffic "
            f"must be from 0 to {MAX_VALUE:g}; leave the cell empty if the value is unknown",
        )


def _stacked(columns: Sequence[pl.Series]) -> pl.Series:
    # One long series costs one call, where thousands of links would cost thousands.
    return pl.concat([column if column.dtype == pl.String else column.cast(pl.String) for column in columns])


def _is_missing(cells: pl.Series) -> pl.Series:
    return cells.fill_null("").str.strip_chars().str.to_lowercase().is_in(MISSING)


def _localised(
    cells: pl.Series, plain: bool, options: ReadOptions, error: Callable[[int, str], InputError]
) -> NDArray[np.float64]:
    marked = cells.str.contains(rf"[.,{_GAPS}]").fill_null(False)
    positions, spelled = np.flatnonzero(marked.to_numpy()), cells.filter(marked)
    fits = {style: spelled.str.contains(f"^{form}$").to_numpy() for style, form in _STYLES.items()}
    style = options.decimal or _decimal_mark(
        spelled, fits, plain, lambda at, why: error(int(positions[at]), why)
    )
    if not fits[style].all():
        raise error(int(positions[fits[style].argmin()]), f"is not a number with a decimal {style}")
    numbers = cells.cast(pl.Float64, strict=False)
    bare = spelled.str.replace_all(f"[{_MARKS[style][1]}{_GAPS}]", "").str.replace(",", ".", literal=True)
    numbers = numbers.scatter(positions, bare.cast(pl.Float64, strict=False))
    unread = numbers.is_null().arg_true()
    wrong = unread.filter(~_is_missing(cells.gather(unread)))
    if len(wrong):
        raise error(wrong[0], "is not a number; correct it, or leave the cell empty if the value is unknown")
    return numbers.to_numpy(writable=True)


def _decimal_mark(
    spelled: pl.Series,
    fits: dict[str, NDArray[np.bool_]],
    plain: bool,
    error: Callable[[int, str], InputError],
) -> str:
    point, comma = fits["point"], fits["comma"]
    if not (point | comma).all():
        raise error(int((point | comma).argmin()), "is not a plain number; remove words and units from it")
    only_point, only_comma = int((point & ~comma).sum()), int((comma & ~point).sum())
    if only_point or only_comma:
        return "point" if only_point >= only_comma else "comma"
    open_to_doubt = spelled.str.contains("," if plain else "[.,]")
    if open_to_doubt.any():
        raise error(
            open_to_doubt.arg_true()[0],
            "may mark decimals or thousands, and no other cell tells which; "
            "give --decimal point or --decimal comma",
        )
    return "point"
