"""The key columns of a long table, which say what link each row is about."""

import re

import numpy as np
import polars as pl
from numpy.typing import NDArray

from linklens.ingest.files.options import quoted
from linklens.ingest.files.sheet import Sheet, plain

# Columns that identify a link, each also with "name" or "id" after it, in the order that link names have.
_KEY_NAMES = (
    "instance", "producer", "agenthost", "host", "device", "router", "switch", "node",
    "from", "src", "source", "to", "dst", "target", "destination",
    "link", "interface", "port", "if", "ifdescr", "ifindex", "series",
    "name", "id", "metric", "field", "direction",
)  # fmt: skip


def key_columns(sheet: Sheet, cells: pl.Series, free: list[int], words: list[int]) -> list[int]:
    """Those of the `free` columns, given the times in `cells`. There are none in a wide table."""
    likely = [column for column in free if _key_rank(sheet.names[column]) < len(_KEY_NAMES)]
    keys = [column for column in likely if column in words]
    doubtful = [column for column in dict.fromkeys(likely + words) if column not in keys]
    for column in doubtful:
        if (sheet.text(column) == "").sum() > len(cells) / 2:
            continue
        before, after = _owners(sheet, keys), _owners(sheet, [*keys, column])
        # An identifier that never changes within a link, like an ifIndex, is no traffic.
        numbering = re.fullmatch("link|.*id|ifindex", plain(sheet.names[column])) and column in likely
        if (numbering and after.max() == before.max()) or _take_turns(cells, before, after):
            keys.append(column)
    return sorted(keys, key=lambda column: (_key_rank(sheet.names[column]), column))


def _key_rank(name: str) -> int:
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


def _joined(sheet: Sheet, keys: list[int]) -> pl.Series:
    if not keys:
        return pl.repeat("", len(sheet.lines), eager=True)
    parts = [sheet.text(key).replace("", None) for key in keys]
    return pl.select(pl.concat_str(parts, separator=":", ignore_nulls=True)).to_series()


def _owners(sheet: Sheet, keys: list[int]) -> NDArray[np.int64]:
    return _numbered(_joined(sheet, keys))[1]


def _numbered(names: pl.Series) -> tuple[list[str], NDArray[np.int64]]:
    distinct = names.unique(maintain_order=True)
    return distinct.to_list(), names.cast(pl.Enum(distinct)).to_physical().to_numpy().astype(np.int64)


def link_names(sheet: Sheet, keys: list[int]) -> tuple[list[str], NDArray[np.int64]]:
    """The distinct names, and each row's owner: its place among them."""
    names, owners = _numbered(_joined(sheet, keys))
    if keys and "" in names:
        row = (owners == names.index("")).argmax()
        raise sheet.error(row, f"column {quoted(sheet.names[keys[0]])} is empty, so this row names no link")
    return names, owners


def rows_by_owner(owners: NDArray[np.int64]) -> list[NDArray[np.int64] | slice]:
    return [*np.split(np.argsort(owners, kind="stable"), np.cumsum(np.bincount(owners))[:-1])]
