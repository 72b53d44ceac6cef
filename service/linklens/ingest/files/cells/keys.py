"""The key columns of a long table, which say what link each row is about."""

import re

import numpy as np
import polars as pl
from numpy.typing import NDArray

from linklens.ingest.files.cells.bystanders import is_id
from linklens.ingest.files.cells.sheet import Sheet, plain
from linklens.ingest.files.options import quoted
from linklens.ingest.limits import MAX_LINKS

# Columns that identify a link, each also with "name" or "id" after it, in the order that link names have.
_KEY_NAMES = (
    "instance", "producer", "agenthost", "host", "device", "router", "switch", "node",
    "from", "src", "source", "to", "dst", "target", "destination",
    "link", "interface", "port", "if", "ifdescr", "ifindex", "item", "key", "series",
    "name", "id", "metric", "field", "direction",
)  # fmt: skip
_JOINT = "\x1f"


def named_like_keys(sheet: Sheet, columns: list[int]) -> list[int]:
    """Those of the columns that have a key's name, in the order that link names have."""
    return in_name_order(sheet, [each for each in columns if key_rank(sheet.names[each]) < len(_KEY_NAMES)])


def key_columns(sheet: Sheet, cells: pl.Series, free: list[int], words: list[int]) -> list[int]:
    """Those of the `free` columns, given the times in `cells`. There are none in a wide table."""
    likely = sorted(named_like_keys(sheet, free))
    keys = [column for column in likely if column in words]
    ids = [column for column in free if is_id(sheet.names[column])]
    doubtful = [column for column in dict.fromkeys(likely + words + ids) if column not in keys]
    for column in doubtful:
        if (sheet.text(column) == "").sum() > len(cells) / 2:
            continue
        before, after = _owners(sheet, keys), _owners(sheet, [*keys, column])
        # An identifier that never changes within a link, like an ifIndex, is no traffic.
        numbering = re.fullmatch("link|.*id|ifindex", plain(sheet.names[column])) and column in likely
        # Nor is one that alone parts the rows, even if its links report at different times.
        is_alone = not keys and after.max() < len(cells) / 4
        if (numbering and (after.max() == before.max() or is_alone)) or _take_turns(cells, before, after):
            keys.append(column)
    return in_name_order(sheet, keys)


def in_name_order(sheet: Sheet, keys: list[int]) -> list[int]:
    return sorted(keys, key=lambda column: (key_rank(sheet.names[column]), column))


def parts_rows(sheet: Sheet, columns: list[int], other: int) -> bool:
    """Whether another column tells rows apart that are the same in these."""
    return bool(_owners(sheet, [*columns, other]).max() > _owners(sheet, columns).max())


def key_rank(name: str) -> int:
    stem = re.sub("(?<=.)(?:name|id)$", "", plain(name))
    return _KEY_NAMES.index(stem) if stem in _KEY_NAMES else len(_KEY_NAMES)


def _take_turns(times: pl.Series, before: NDArray[np.int64], after: NDArray[np.int64]) -> bool:
    """Whether a finer grouping parts rows of the same time, or rows that alternate, as no remark does."""
    # Ranks among the distinct times are enough to see that.
    moments = times.rank("dense").to_numpy().astype(np.int64)
    if after.max() + 1 > len(after) / 2 and moments.max() > 1:
        return False
    return _short_step(moments, after) >= max(1, 2 * _short_step(moments, before))


def _short_step(moments: NDArray[np.int64], owners: NDArray[np.int64]) -> float:
    """The step that a third of the steps reach. Two links polled in random order swap places less often."""
    order = np.lexsort((moments, owners))
    steps = np.diff(moments[order])[np.diff(owners[order]) == 0]
    return float(np.quantile(steps, 1 / 3, method="lower")) if len(steps) else np.inf


def _owners(sheet: Sheet, keys: list[int]) -> NDArray[np.int64]:
    return _numbered(sheet, keys)[1].astype(np.int64)


def _numbered(sheet: Sheet, keys: list[int]) -> tuple[list[str], NDArray[np.integer]]:
    if not keys:
        return [""], np.zeros(len(sheet.lines), np.uint8)
    parts = [_whole(sheet.text(key)) if is_id(sheet.names[key]) else sheet.text(key) for key in keys]
    names = pl.select(pl.concat_str(parts, separator=_JOINT)).to_series()
    distinct = names.unique(maintain_order=True)
    return distinct.to_list(), names.cast(pl.Enum(distinct)).to_physical().to_numpy()


def _whole(ids: pl.Series) -> pl.Series:
    """A spreadsheet or pandas may have written 41001 as 41001.0, as 4.1001E+04 or in full-width digits."""
    plain_ids = ids.str.normalize("NFKC")
    numbers = plain_ids.cast(pl.Float64, strict=False).cast(pl.Int64, strict=False).cast(pl.String)
    is_rewritten = plain_ids.str.contains(r"^[0-9]+(?:\.0|(?:\.[0-9]+)?[eE]\+[0-9]{2})$")
    return numbers.zip_with(is_rewritten, plain_ids.zip_with(numbers.is_not_null(), ids)).fill_null(ids)


class Owners:
    """Numbers the distinct keys of a table, in the order in which its batches bring them."""

    def __init__(self, keys: list[int], most: int) -> None:
        self._keys, self._most = keys, most
        self._numbers: dict[str, int] = {}

    @property
    def keys(self) -> list[list[str]]:
        return [key.split(_JOINT) if self._keys else [] for key in self._numbers]

    def read(self, sheet: Sheet) -> NDArray[np.unsignedinteger]:
        """The number of each row's key."""
        distinct, places = _numbered(sheet, self._keys)
        if self._keys and (empty := _JOINT * (len(self._keys) - 1)) in distinct:
            cause = f"column {quoted(sheet.names[self._keys[0]])} is empty, so this row names no link"
            raise sheet.error((places == distinct.index(empty)).argmax(), cause)
        numbers = [self._numbers.setdefault(key, len(self._numbers)) for key in distinct]
        if len(self._numbers) > self._most:
            cause = f"the rows up to here name {len(self._numbers):,} links, past the limit of {MAX_LINKS:,}"
            raise sheet.error(-1, f"{cause}; see --include and --link-column")
        # Small numbers sort in linear time.
        return np.asarray(np.array(numbers, np.min_scalar_type(len(self._numbers)))[places])
