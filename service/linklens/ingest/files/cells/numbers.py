"""Cells become numbers, however their decimals, thousands and units are written."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from linklens.ingest.files.cells.sheet import Sheet
from linklens.ingest.files.options import InputError, ReadOptions, quoted
from linklens.naming.units import BARE_PREFIX, SPELLING, parse_unit

# What a spreadsheet shows where a formula has no result.
_ERRORS = ("#n/a", "#div/0!", "#value!", "#num!", "#ref!", "#nv", "#wert!", "#zahl!", "#bezug!")
# "U" is RRDtool's word for unknown.
MISSING = ("", "-", "--", "nan", "-nan", "na", "n/a", "null", "none", "u", "undefined", r"\n", *_ERRORS)

_GAPS = r"\s'’"
_MARKS = {"point": (r"\.", ","), "comma": (",", r"\.")}
_STYLES = {
    style: rf"[-+]?(?:[1-9][0-9]{{0,2}}(?:[{thousands}{_GAPS}][0-9]{{3}})+|[0-9]*)"
    rf"(?:{decimal}[0-9]*)?(?:[eE][-+]?[0-9]+)?"
    for style, (decimal, thousands) in _MARKS.items()
}
_NUMBER = rf"[-+−]?[.,]?\d[\d.,{_GAPS}]*(?:[eE][-+]?\d+)?"
# Without a blank before it, a bare prefix is more often part of a name, as in "10G".
_UNIT = rf"\s*(?:{SPELLING})|\s(?:{BARE_PREFIX})"
_QUANTITY = rf"^{_NUMBER}(?:{_UNIT})?$"
_SAMPLE_ROWS = 20

Complaint = Callable[[int, str], InputError]


def is_number(cell: str) -> bool:
    """Whether a cell holds a number or stands for a missing one. For a few cells, not for a column."""
    return cell.lower() in MISSING or (any(map(str.isdigit, cell)) and not cell.strip("0123456789+-.,eE"))


def text_columns(sheet: Sheet, columns: Sequence[int]) -> list[int]:
    """Those of the columns that hold words and no numbers."""
    types = sheet.cells.dtypes if columns else []
    untyped = [column for column in columns if not types[column].is_numeric()]
    if not untyped:
        return []
    sample = _stacked(sheet.cells.head(_SAMPLE_ROWS)[:, untyped])
    numeric = sample.str.contains(_QUANTITY).fill_null(False).to_numpy().reshape(len(untyped), -1)
    found = []
    for column in np.array(untyped)[~numeric.any(axis=1)].tolist():
        cells = sheet.text(column).unique()
        if not _is_missing(cells).all() and not cells.str.contains(_QUANTITY).any():
            found.append(column)
    return found


def read_numbers(sheet: Sheet, columns: Sequence[int], options: ReadOptions) -> NDArray[np.float64]:
    """The numbers [columns, rows] of a whole table, with NaN for the missing."""
    return Numbers(lambda: [sheet], options).read(sheet, columns)


class Numbers:
    """Reads the numbers of one table. If a batch leaves the decimal mark open, all its `batches` are asked.

    `units` holds, by column, the unit that its cells have named so far, and that its numbers are now in.
    """

    def __init__(self, batches: Callable[[], Iterable[Sheet]], options: ReadOptions) -> None:
        self.units: dict[int, str] = {}
        self._batches, self._options = batches, options
        self._columns: Sequence[int] = ()

    def read(self, sheet: Sheet, columns: Sequence[int]) -> NDArray[np.float64]:
        """The numbers [columns, rows], with NaN for the missing."""
        self._columns, chosen = columns, sheet.columns(columns)
        if all(kind.is_numeric() for kind in chosen.dtypes):
            return np.asarray(chosen.to_numpy(order="fortran").T, np.float64)
        written = _stacked(chosen)

        def error(position: int, cause: str) -> InputError:
            column, row = divmod(position, len(sheet.lines))
            name = quoted(sheet.names[columns[column]])
            return sheet.error(row, f"{quoted(written[position])} in column {name} {cause}")

        # Where commas or blanks part the cells, a point among plain numbers is a decimal point.
        plain = sheet.separator in ", " and self._options.decimal != "comma"
        numbers = written.cast(pl.Float64, strict=False)
        if plain and _is_missing(written.filter(numbers.is_null())).all():
            return numbers.to_numpy().reshape(len(columns), -1)
        cells, units = _apart(written)
        values = self._localised(cells, plain, error)
        if (units != "").any():
            values = values * self._factors(units, values, error)
        return values.reshape(len(columns), -1)

    def _localised(self, cells: pl.Series, plain: bool, error: Complaint) -> NDArray[np.float64]:
        marked = cells.str.contains(rf"[.,{_GAPS}]").fill_null(False)
        positions, spelled = np.flatnonzero(marked.to_numpy()), cells.filter(marked)
        doubtful = spelled.str.contains("," if plain else "[.,]")
        style = self._options.decimal or (self._decimal_mark if doubtful.any() else "point")
        misfits = (~spelled.str.contains(f"^{_STYLES[style or 'point']}$")).arg_true()
        if len(misfits):
            is_numeric = spelled.gather(misfits[:1]).str.contains(f"^{_NUMBER}$")[0]
            kind = f" with a decimal {style}" if style and is_numeric else ""
            raise error(int(positions[misfits[0]]), f"is not a number{kind}; correct it, or leave it empty")
        if style is None:
            raise error(
                int(positions[doubtful.arg_true()[0]]),
                "may mark decimals or thousands, and no other cell tells which; "
                "give --decimal point or --decimal comma",
            )
        numbers = cells.cast(pl.Float64, strict=False)
        bare = spelled.str.replace_all(f"[{_MARKS[style][1]}{_GAPS}]", "").str.replace(",", ".", literal=True)
        numbers = numbers.scatter(positions, bare.cast(pl.Float64, strict=False))
        unread = numbers.is_null().arg_true()
        wrong = unread.filter(~_is_missing(cells.gather(unread)))
        if len(wrong):
            raise error(
                wrong[0], "is not a number; correct it, or leave the cell empty if the value is unknown"
            )
        return numbers.to_numpy()

    @cached_property
    def _decimal_mark(self) -> str | None:
        for sheet in self._batches():
            cells = _stacked(sheet.columns(self._columns))
            marked = _apart(cells.filter(cells.str.contains("[.,]")))[0]
            point, comma = (marked.str.contains(f"^{_STYLES[style]}$") for style in ("point", "comma"))
            only_point, only_comma = (point & ~comma).sum(), (comma & ~point).sum()
            if only_point or only_comma:
                return "point" if only_point >= only_comma else "comma"
        return None

    def _factors(
        self, units: pl.Series, values: NDArray[np.float64], error: Complaint
    ) -> NDArray[np.float64]:
        """What to multiply each cell by. A column must keep to one kind of unit, whatever its prefixes."""
        spellings = units.unique(maintain_order=True)
        parsed = [parse_unit(spelling) or (1.0, "") for spelling in spellings]
        codes: NDArray[np.integer] = units.cast(pl.Enum(spellings)).to_physical().to_numpy()
        bases, kinds = np.unique([base for _, base in parsed], return_inverse=True)
        # Zero is the same in any unit.
        telling = (np.abs(values) > 0).reshape(len(self._columns), -1)
        for place, (column, own) in enumerate(
            zip(self._columns, kinds[codes].reshape(telling.shape), strict=True)
        ):
            if telling[place].any():
                base = self.units.setdefault(column, str(bases[own[telling[place].argmax()]]))
                if (odd := (bases != base)[own] & telling[place]).any():
                    cause = (
                        f"is not in {base} like the cells above"
                        if base
                        else "has a unit, unlike the cells above"
                    )
                    raise error(place * len(own) + int(odd.argmax()), f"{cause}; keep to one kind of unit")
        return np.take(np.array([factor for factor, _ in parsed], np.float64), codes)


def _stacked(columns: pl.DataFrame) -> pl.Series:
    # One long series costs one call, where thousands of links would cost thousands.
    texts = [column if column.dtype == pl.String else column.cast(pl.String) for column in columns]
    return pl.concat(texts, rechunk=True).str.strip_chars()


def _apart(cells: pl.Series) -> tuple[pl.Series, pl.Series]:
    """The cells without their units, and the units, which are empty where there is none."""
    cells = cells.str.replace("−", "-", literal=True)
    having = cells.str.contains(rf"^{_NUMBER}(?:{_UNIT})$").arg_true()
    parts = cells.gather(having).str.extract_groups(r"^(.*\d)\s*(\D+)$").struct.unnest()
    units = pl.repeat("", len(cells), eager=True)
    return cells.scatter(having, parts.to_series(0)), units.scatter(having, parts.to_series(1))


def _is_missing(cells: pl.Series) -> pl.Series:
    return cells.fill_null("").str.to_lowercase().is_in(MISSING)
