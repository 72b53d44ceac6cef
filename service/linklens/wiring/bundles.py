"""Finds the ports of a device that are the sum of others: bundles, and ports that have sub-interfaces."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from linklens.arrays import Flags, Floats, Integers
from linklens.wiring.agreement import compare, logs, quantile

# A regression needs clearly fewer ports than it has rows, of which each window gives two.
_PORTS_AT_ONCE = 48
# The noise that the regression allows each port, as a share of its traffic.
_NOISE = 0.002
_SMALLEST_PART, _APART, _GAP_ROUNDS = 0.01, 0.004, 20
# Members share the same flows, so their tilts stay within this of the bundle's. VLANs go their own ways.
_ALIKE = 0.1


class Sum(NamedTuple):
    whole: int
    parts: tuple[int, ...]
    is_alike: bool


def find_sums(bits: Floats, devices: list[Integers]) -> list[Sum]:
    """From bits [in and out, ports, windows], and the ports of each device. Equal ports come both ways."""
    guesses = {guess for ports in devices if len(ports) > 1 for guess in _guesses(bits, ports)}
    ordered = sorted(guesses, key=lambda guess: (len(guess[1]), guess))
    if not ordered:
        return []
    wholes = logs(bits[:, [whole for whole, _ in ordered]])
    agreement = compare(wholes, logs(np.stack([bits[:, parts].sum(axis=1) for _, parts in ordered], axis=1)))
    holds = agreement.is_close & (abs(agreement.gains) < _APART + agreement.doubt).all(axis=0)
    best: dict[int, int] = {}
    for number in np.flatnonzero(holds).tolist():
        # One more part must earn its place, since noise can hide a small port that does not belong.
        if 2 * agreement.distance[number] < agreement.distance[best.setdefault(ordered[number][0], number)]:
            best[ordered[number][0]] = number
    return [
        Sum(*ordered[each], _are_alike(wholes[:, each], logs(bits[:, ordered[each][1]])))
        for each in best.values()
    ]


def _guesses(bits: Floats, ports: Integers) -> Iterator[tuple[int, tuple[int, ...]]]:
    """Regresses every port on the others. A part weighs about 1, and the largest parts come first."""
    traffic = np.hstack(list(bits[:, ports]))
    traffic = traffic[:, 2 * np.isfinite(traffic).sum(axis=0) > len(ports)]
    shares = traffic / (np.nansum(traffic, axis=0) + 1e-300)
    filled = np.where(np.isnan(shares), np.nan_to_num(quantile(shares))[:, None], shares)
    sizes = np.linalg.norm(filled, axis=1) + 1e-300
    shapes = filled / sizes[:, None]
    for group in _groups(shapes):
        portions = _regress(shapes[group], np.isnan(shares[group]))
        ratios = sizes[group] / sizes[group, None]
        is_part = (portions > _SMALLEST_PART) & (abs(portions / ratios - 1) < 0.5)
        parts = np.argsort(-ratios * is_part, kind="stable")
        sums = np.take_along_axis(ratios * is_part, parts, 1).cumsum(axis=1)
        members = ports[group[parts]].tolist()
        for whole, last in np.argwhere(
            (abs(sums - 1) < 0.2) & np.take_along_axis(is_part, parts, 1)
        ).tolist():
            yield int(ports[group[whole]]), tuple(sorted(members[whole][: last + 1]))


def _regress(shapes: Floats, is_gap: Flags) -> Floats:
    """How much of each row [rows, rows] every other makes up. Gaps move to what the others predict."""
    noise, pace = _NOISE**2 * np.eye(len(shapes)), is_gap / np.maximum(is_gap.sum(axis=0), 1) ** 0.5
    for _ in range(_GAP_ROUNDS if is_gap.any() else 1):
        inverse = np.linalg.inv(shapes @ shapes.T + noise)
        portions: Floats = -inverse / inverse.diagonal()[:, None]
        shapes = shapes + pace * (portions @ shapes)
    return portions


def _groups(shapes: Floats) -> Iterator[Integers]:
    """All the ports of a small device. Of a large one, overlapping groups of those that look most alike."""
    if len(shapes) <= _PORTS_AT_ONCE:
        yield np.arange(len(shapes))
        return
    is_covered = np.zeros(len(shapes), np.bool_)
    for port in range(len(shapes)):
        if not is_covered[port]:
            group = np.argsort(-shapes @ shapes[port], kind="stable")[:_PORTS_AT_ONCE]
            is_covered[group[: _PORTS_AT_ONCE // 4]] = True
            yield group


def _are_alike(whole: Floats, parts: Floats) -> bool:
    apart = parts[1] - parts[0] - (whole[1] - whole[0])
    return not (quantile(abs(apart - quantile(apart)[:, None])) > _ALIKE).any()
