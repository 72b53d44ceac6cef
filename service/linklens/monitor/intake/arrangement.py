"""Puts posted values into the columns of a network, without changing the network."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from linklens.arrays import SIGNALS, Flags, Floats, Integers, Run, Signal
from linklens.detect.roster import Roster
from linklens.ingest.limits import MAX_LINKS, MAX_LINKS_EVER, TooLargeError
from linklens.ingest.table import numbered_links
from linklens.monitor.errors import RefusedError
from linklens.naming.links import same_name
from linklens.store.arrays import as_stored

TOO_MANY_LINKS = f"a network can have at most {MAX_LINKS:,} links, and {MAX_LINKS_EVER:,} with retired ones"


class Block(NamedTuple):
    """Consecutive windows with the same links. Without names, they are the network's active links."""

    links: Sequence[str] | None
    times: Sequence[int] | Integers
    values: Floats
    # Where the block starts in the request, for error messages.
    field: str = "values"
    signals: Mapping[Signal, Floats] = {}


@dataclass(slots=True)
class Arrangement:
    run: Run
    # The links that are new to the network, by the first row that names them. Their columns come last.
    additions: list[tuple[int, list[str]]]
    # The columns that the last window names. None if the sender counts on the order of the active links.
    named: list[int] | None

    def link_names(self, links: Roster) -> list[str]:
        return [*links.names, *(name for _, names in self.additions for name in names)]


def have_room(links: Roster, columns: Integers) -> Flags:
    """Which of these links may report, first come first served. A new one has the column -1."""
    is_new = columns < 0
    fits = ~is_new | (is_new.cumsum() <= MAX_LINKS_EVER - len(links.names))
    joins = fits & (is_new | np.isin(columns, links.retired))
    return np.asarray(fits & (~joins | (joins.cumsum() <= MAX_LINKS - len(links.active))))


def arrange(blocks: Sequence[Block], links: Roster, window_seconds: int, most_values: float) -> Arrangement:
    positions = links.columns
    new: dict[str, int] = {}
    spellings: dict[str, int] = {}
    additions: list[tuple[int, list[str]]] = []
    columns_by_block = []
    count, width = 0, len(links.names)
    for block in blocks:
        names = (
            block.links
            if block.links is not None
            else _implied_names(block, links.active, [name for _, added in additions for name in added])
        )
        if unknown := [name for name in names if name not in positions and name not in new]:
            spellings, fresh = spellings or by_spelling(links), []
            for name in unknown:
                new[name] = spellings.setdefault(same_name(name), width)
                if new[name] == width:
                    fresh.append(name)
                    width += 1
            if fresh and (width - len(links.retired) > MAX_LINKS or width > MAX_LINKS_EVER):
                raise TooLargeError(f"{block.field}: {TOO_MANY_LINKS}")
            additions += [(count, fresh)] if fresh else []
        count += len(block.times)
        _check_size(count * width, most_values)
        columns_by_block.append([positions[name] if name in positions else new[name] for name in names])

    times = np.empty(count, np.int64)
    values = np.full((count, width), np.nan)
    signals = {name: values.copy() for name in SIGNALS if any(name in block.signals for block in blocks)}
    row = 0
    for block, columns in zip(blocks, columns_by_block, strict=True):
        rows = slice(row, row := row + len(block.times))
        times[rows] = block.times
        counted = ((signals[name], as_stored(each)) for name, each in block.signals.items())
        for target, source in ((values, block.values), *counted):
            target[rows, columns] = source
            if (links.aliases or new) and block.links:
                _merge_aliases(target[rows], source, block.links, columns, links)
    # A retired link that reports is in service again.
    returning = np.count_nonzero(links.returning(values).any(axis=0))
    if returning and width - len(links.retired) + returning > MAX_LINKS:
        raise TooLargeError(f"values: retired links report again, and {TOO_MANY_LINKS}")
    is_named = all(block.links is not None for block in blocks)
    run = Run(times - times % window_seconds, values, signals)
    return Arrangement(run, additions, columns_by_block[-1] if is_named else None)


def by_spelling(links: Roster) -> dict[str, int]:
    """The columns by the form in which names are compared."""
    return {same_name(name): column for name, column in links.columns.items()}


def _check_size(values: int, most: float) -> None:
    if values > most:
        raise TooLargeError(
            f"windows: their number times the network's links must be at most {most:,}; send smaller batches"
        )


def _implied_names(block: Block, active: Sequence[str], new: list[str]) -> Sequence[str]:
    width = block.values.shape[1]
    names = [*active, *new] or numbered_links(width)
    require_one_each(block.field, width, names, "the network's")
    return names


def require_one_each(field: str, width: int, names: Sequence[str], whose: str) -> None:
    if width != len(names):
        raise RefusedError(
            f"{field}: must hold one value for each of {whose} {len(names)} links, got {width}; "
            "use null for a missing value, or an object to give values by name"
        )


def _merge_aliases(
    target: Floats, values: Floats, names: Sequence[str], columns: list[int], links: Roster
) -> None:
    """Where a link reports under two names, either fills the other's gaps, and an earlier name gives way."""
    if len(set(columns)) < len(columns):
        earlier_names_first = np.argsort([name not in links.aliases for name in names], kind="stable")
        for given in earlier_names_first:
            source = values[:, given]
            np.copyto(target[:, columns[given]], source, where=~np.isnan(source))
