"""Decides, once for each loss, which way of a cable loses, and whether something else explains it."""

import numpy as np

from linklens.arrays import Floats, Integers
from linklens.wiring.books import (
    BITS,
    BOTH_WAYS,
    LEAST_LOSS,
    ONE_WAY,
    UNCLASSIFIED,
    Books,
    Layout,
    Scratch,
)


def portion(
    layout: Layout, books: Books, scratch: Scratch, discards: Floats, account: int, measure: int
) -> float:
    """How much of the shortfall that has just become a loss this account is to report, from 0 to 1."""
    width = len(layout.far)
    if account >= width:
        device = account - width
        return float(
            not (
                _has_left_unseen(layout, scratch, device)
                or _overflows(layout, books, scratch, discards, device)
            )
        )
    recent = (books.usual["last"][:width, :, measure] + books.usual["before"][:width, :, measure]) / 2
    cables = np.flatnonzero(layout.is_watched[:width])
    back = int(layout.twin[layout.far[account]])
    if _is_swapped(recent, cables, account, back) or _is_a_members(layout, books, scratch, cables, account):
        return 0.0
    if not books.runs["is_loss"][back] or np.isnan(recent[account, BOTH_WAYS]):
        return 1.0
    clocks = _clocks(layout, books, recent, cables)
    lag = clocks[layout.device[account]] - clocks[layout.device[back]]
    own, other = recent[account, ONE_WAY] - lag, recent[back, ONE_WAY] + lag
    if min(own, other) > LEAST_LOSS + 3 * books.usual["spread"][account, ONE_WAY, measure]:
        return float(own / (own + other))
    return float((own, account) > (other, back))


def _has_left_unseen(layout: Layout, scratch: Scratch, device: int) -> bool:
    """Whether an idle port elsewhere has woken with the missing traffic, from a port that is not polled."""
    flow = scratch.flows[device, BITS]
    is_new = (layout.role == UNCLASSIFIED) & (layout.device >= 0) & (layout.device != device)
    loads = np.nan_to_num(scratch.loads[BITS]) * np.where(layout.is_in, 1, -1)
    ports = np.where(layout.twin >= 0, loads + loads[layout.twin], 0)[is_new & (layout.far < 0)]
    return bool(np.isclose(ports, flow["inflow"] - flow["outflow"], rtol=0.25, atol=0).any())


def _overflows(layout: Layout, books: Books, scratch: Scratch, discards: Floats, device: int) -> bool:
    """Whether a port with unknown discards has just jumped to its peak, and so may be the one that drops."""
    flow, loads = scratch.flows[device, BITS], scratch.loads[BITS]
    least = np.maximum(0.3 * books.links["recent"], (flow["inflow"] - flow["outflow"]) / 4)
    has_jumped = (loads - books.links["recent"] > least) & (loads > 0.9 * books.links["bits"])
    return bool((has_jumped & np.isnan(discards) & (layout.device == device) & ~layout.is_in).any())


def _is_swapped(recent: Floats, cables: Integers, link: int, back: int) -> bool:
    """Whether another cable gains just what this one lacks, or both ways lack most of their traffic."""
    is_mirror = np.isclose(recent[cables, BOTH_WAYS], -recent[link, BOTH_WAYS], rtol=0.1, atol=0)
    return bool(is_mirror.any() or (recent[[link, back], ONE_WAY] > np.log(2)).all())


def _is_a_members(layout: Layout, books: Books, scratch: Scratch, cables: Integers, link: int) -> bool:
    """Whether smaller cables beside it lose the same traffic, as those in a partly polled bundle do."""
    device, loads = layout.device, scratch.loads[BITS]
    is_beside = (device[cables] == device[link]) & (device[layout.far[cables]] == device[layout.far[link]])
    smaller = cables[is_beside & (1.2 * loads[cables] < loads[link]) & (books.runs["windows"][cables] > 0)]
    shortfalls = books.runs["shortfall"]
    return bool(loads[smaller] @ shortfalls[smaller] > 0.7 * loads[link] * shortfalls[link])


def _clocks(layout: Layout, books: Books, recent: Floats, cables: Integers) -> Floats:
    """[devices], by what share each has just counted too little, as the cables that lose nothing show."""
    from scipy.sparse import coo_array
    from scipy.sparse.linalg import lsqr

    sound = cables[(books.runs["windows"][cables] == 0) & np.isfinite(recent[cables, ONE_WAY])]
    ends = layout.device[np.append(sound, layout.far[sound])]
    shape = len(sound), len(books.runs) - len(layout.far)
    cabling = coo_array(
        (np.repeat([1.0, -1.0], len(sound)), (np.tile(np.arange(len(sound)), 2), ends)), shape
    )
    clocks: Floats = lsqr(cabling, recent[sound, ONE_WAY])[0]
    return clocks
