"""Puts posted values into the columns of a network, without changing the network."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from linklens.arrays import Floats, Integers
from linklens.detect.roster import Roster
from linklens.ingest.limits import MAX_LINKS, TooLargeError
from linklens.ingest.table import numbered_links
from linklens.monitor.errors import RefusedError


class Block(NamedTuple):
    """Consecutive windows with the same links. Without names, they are the network's active links."""

    links: Sequence[str] | None
    times: Sequence[int] | Integers
    values: Floats
    # Where the block starts in the request, for error messages.
    field: str = "values"


@dataclass(slots=True)
class Arrangement:
    times: Integers
    values: Floats
    # The links that are new to the network, by the first row that names them. Their columns come last.
    additions: list[tuple[int, list[str]]]

    def link_names(self, links: Roster) -> list[str]:
        return [*links.names, *(name for _, names in self.additions for name in names)]


def arrange(blocks: Sequence[Block], links: Roster, window_seconds: int, most_values: float) -> Arrangement:
    positions = links.columns
    new: dict[str, int] = {}
    additions = []
    columns_by_block = []
    count = 0
    for block in blocks:
        names = block.links if block.links is not None else _implied_names(block, links.active, list(new))
        if fresh := [name for name in names if name not in positions and name not in new]:
            new.update(zip(fresh, range(len(links.names) + len(new), MAX_LINKS), strict=False))
            if fresh[-1] not in new:
                raise TooLargeError(f"{block.field}: a network can have at most {MAX_LINKS:,} links")
            additions.append((count, fresh))
        count += len(block.times)
        _check_size(count * (len(links.names) + len(new)), most_values)
        columns_by_block.append([positions[name] if name in positions else new[name] for name in names])

    times = np.empty(count, np.int64)
    values = np.full((count, len(links.names) + len(new)), np.nan)
    row = 0
    for block, columns in zip(blocks, columns_by_block, strict=True):
        rows = slice(row, row := row + len(block.times))
        times[rows] = block.times
        values[rows, columns] = block.values
        if links.aliases and block.links:
            _merge_aliases(values[rows], block, columns, links)
    return Arrangement(times - times % window_seconds, values, additions)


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


def _merge_aliases(target: Floats, block: Block, columns: list[int], links: Roster) -> None:
    """Where a link reports under its name and an earlier one, either fills the gaps and its name wins."""
    if block.links and len(set(columns)) < len(columns):
        earlier_names_first = np.argsort([name not in links.aliases for name in block.links], kind="stable")
        for given in earlier_names_first:
            source = block.values[:, given]
            np.copyto(target[:, columns[given]], source, where=~np.isnan(source))
