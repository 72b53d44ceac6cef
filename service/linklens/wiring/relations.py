"""What is connected to what, and where traffic is being lost."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from linklens.arrays import Flags, Floats, Integers
from linklens.naming.links import parse_link

Cable = tuple[str, str]

_NEGLIGIBLE = 0.001


@dataclass(frozen=True, eq=False)
class Wiring:
    """The relations between a network's links, by column. -1 stands for none.

    A spread is the share by which the two sides of a relation usually differ in one window, or NaN.

    Attributes:
        far: [links], the link at the other end of the cable: r2:b:in for r1:a:out, and the reverse. Two
            bundles that face each other are each other's too.
        bundle: [links], the link of the same way of the bundle of which this one is a member.
        balanced: [links], whether it counts in a balance of its device that holds.
        cable_spread: [links], between it and its far end.
        bundle_spread: [links], between a bundle and the sum of its members.
        balance_spread: [links], between what its device takes in and what it sends or discards.
    """

    far: Integers
    bundle: Integers
    balanced: Flags
    cable_spread: Floats
    bundle_spread: Floats
    balance_spread: Floats

    @classmethod
    def none(cls, width: int) -> "Wiring":
        far, bundle = np.full((2, width), -1)
        return cls(far, bundle, np.zeros(width, np.bool_), *np.full((3, width), np.nan))

    def spread_over(self, columns: Integers, width: int) -> "Wiring":
        """Among so many links, of which its own have these columns."""
        wide, pointed = self.none(width), np.append(columns, -1)
        for name, values in vars(self).items():
            getattr(wide, name)[columns] = pointed[values] if name in ("far", "bundle") else values
        return wide

    @property
    def is_bundle(self) -> Flags:
        return has_members(self.bundle)

    def is_like(self, other: "Wiring") -> bool:
        """Whether it has the same relations, and no spread is under half or over twice the other's."""
        ours, theirs = list(vars(self).values()), list(vars(other).values())
        own, others = (np.log2(np.add(each[3:], _NEGLIGIBLE)) for each in (ours, theirs))
        return all(map(np.array_equal, ours[:3], theirs[:3])) and np.allclose(own, others, 0, 1, True)

    def cables(self, links: Sequence[str]) -> list[Cable]:
        """Pairs of ports, sorted. Two bundles that face each other are not a cable."""
        return sorted(self._cables(links))

    def bundles(self, links: Sequence[str]) -> dict[str, list[str]]:
        """The ports that are members of each bundle's port."""
        members = defaultdict(set)
        for column in np.flatnonzero(self.bundle >= 0).tolist():
            members[_port(links, self.bundle[column])].add(_port(links, column))
        return {port: sorted(members[port]) for port in sorted(members)}

    def parallel(self, links: Sequence[str]) -> list[list[Cable]]:
        """Groups of cables that join the same two devices, and have no bundle above them."""
        groups = defaultdict(list)
        for cable, column in sorted(self._cables(links).items()):
            if self.bundle[column] < 0 and self.bundle[self.far[column]] < 0:
                groups[tuple(parse_link(f"{port}:in").device for port in cable)].append(cable)
        return [group for group in groups.values() if len(group) > 1]

    def describe(self, links: Sequence[str]) -> dict[str, Any]:
        """The topology as plain JSON. `spreads` has an entry for each end of a cable, bundle and device."""
        ends = (self.far >= 0) & ~self.is_bundle
        devices = {
            str(parse_link(links[column]).device): _figure(self.balance_spread[column])
            for column in np.flatnonzero(self.balanced).tolist()
        }
        return {
            "cables": [list(cable) for cable in self.cables(links)],
            "bundles": self.bundles(links),
            "parallel": [[list(cable) for cable in group] for group in self.parallel(links)],
            "balanced": sorted(devices),
            "spreads": {
                "cables": _by_port(links, ends, self.cable_spread),
                "bundles": _by_port(links, self.is_bundle, self.bundle_spread),
                "devices": dict(sorted(devices.items())),
            },
        }

    def _cables(self, links: Sequence[str]) -> dict[Cable, int]:
        """Each with the column of one of its links."""
        is_bundle, cables = self.is_bundle, {}
        for column in np.flatnonzero((self.far >= 0) & ~(is_bundle | is_bundle[self.far])).tolist():
            one, other = sorted((_port(links, column), _port(links, self.far[column])))
            cables[one, other] = column
        return cables


class Losses(NamedTuple):
    """One entry for each window and each cable or device that is losing traffic beyond doubt, by row.

    Attributes:
        link: for a cable the receiving link, and for a device the lowest of its columns.
        share: of the traffic that is lost.
        lasted: seconds from the likely onset to the start of this window.
        in_packets: whether `share` is one of packets, and not of bits.
    """

    row: Integers
    link: Integers
    is_device: Flags
    share: Floats
    lasted: Integers
    in_packets: Flags

    @classmethod
    def none(cls) -> "Losses":
        whole, flags = np.empty(0, np.int64), np.empty(0, np.bool_)
        return cls(whole, whole, flags, np.empty(0), whole, flags)


def has_members(bundle: Integers) -> Flags:
    """For each link or port, given the bundle of each."""
    return np.bincount(bundle[bundle >= 0], minlength=len(bundle)) > 0


def _port(links: Sequence[str], column: int) -> str:
    return parse_link(links[column]).port


def _by_port(links: Sequence[str], chosen: Flags, spreads: Floats) -> dict[str, float | None]:
    """The wider of a port's two ways."""
    widest: dict[str, float] = defaultdict(lambda: np.nan)
    for column in np.flatnonzero(chosen).tolist():
        port = _port(links, column)
        widest[port] = np.fmax(widest[port], spreads[column])
    return {port: _figure(widest[port]) for port in sorted(widest)}


def _figure(spread: float) -> float | None:
    return None if np.isnan(spread) else float(f"{spread:.2g}")
