"""One survey: what is known of the ports, brought up to date with the latest windows."""

from dataclasses import dataclass

import numpy as np

from linklens.arrays import Flags, Floats, Integers
from linklens.wiring.agreement import logs
from linklens.wiring.bundles import Sum, find_sums
from linklens.wiring.cables import find_cables, have_parted
from linklens.wiring.ports import Ports
from linklens.wiring.relations import has_members

# A bundle has lost a member if those that it had carry this much more than it does.
_SURPLUS = 1.05


@dataclass
class Survey:
    """All by port. What no window contradicts is kept, so a dead or lossy cable is remembered.

    Attributes:
        traffic: [bits and packets, in and out, ports, windows].
        is_busy: whether it has traffic in enough of those windows to be judged.
        original: the port of its device, other than a bundle, that counts its traffic too.
    """

    ports: Ports
    traffic: Floats
    is_busy: Flags
    far: Integers
    bundle: Integers
    original: Integers

    def revise(self, asked: Flags) -> None:
        """Looks again at these ports, and at the bundles of their devices."""
        device = self.ports.device[self.ports.ends[0]]
        is_usable = self.is_busy & ~self.ports.is_unit
        self._revise_bundles(np.flatnonzero(is_usable & np.isin(device, device[asked])), device)
        self._revise_cables(np.flatnonzero(is_usable & ~self._is_ambiguous()), device, asked)

    def _revise_bundles(self, chosen: Integers, device: Integers) -> None:
        chosen = chosen[np.argsort(device[chosen], kind="stable")]
        was_bundle = has_members(self.bundle)
        self._dissolve(chosen[was_bundle[chosen]])
        self.original[chosen] = -1
        sums = find_sums(self.traffic[0], np.split(chosen, np.flatnonzero(np.diff(device[chosen])) + 1))
        for found in sums:
            self._take(found, was_bundle)

    def _dissolve(self, bundles: Integers) -> None:
        for bundle in bundles.tolist():
            members = np.flatnonzero(self.bundle == bundle)
            total = np.nansum(self.traffic[0][:, members], axis=1)
            if np.mean(total > _SURPLUS * self.traffic[0, :, bundle]) > 0.5:
                self.bundle[members] = -1

    def _take(self, found: Sum, was_bundle: Flags) -> None:
        """Traffic cannot tell a bundle from its only member. Its past or its name may."""
        whole, parts = found.whole, list(found.parts)
        is_named = was_bundle | self.ports.is_aggregate
        if is_named[parts].any() and not is_named[whole]:
            return
        if (is_named[whole] and not is_named[parts].any()) or (len(parts) > 1 and found.is_alike):
            self.bundle[(self.bundle == whole) & self.is_busy] = -1
            self.bundle[parts], self.bundle[whole] = whole, -1
        elif len(parts) > 1 or whole < parts[0]:
            self.original[parts] = whole

    def _revise_cables(self, chosen: Integers, device: Integers, asked: Flags) -> None:
        if not asked[chosen].any():
            return
        traffic = np.stack([logs(measure.take(chosen, axis=1)) for measure in self.traffic])
        place = np.full(len(device) + 1, -1)
        place[chosen] = np.arange(len(chosen))
        known = np.flatnonzero(asked[chosen] & (place[self.far[chosen]] >= 0))
        self._unplug(chosen[known[have_parted(traffic, np.array([known, place[self.far[chosen[known]]]]))]])
        self._unplug(np.flatnonzero(self.original >= 0))
        # A bundle and its only member are one end, and the member stands for both.
        members = np.bincount(self.bundle[self.is_busy & (self.bundle >= 0)], minlength=len(device))
        kept = np.flatnonzero(members[chosen] != 1)
        pairs = chosen[kept][
            find_cables(traffic.take(kept, axis=2), device[chosen[kept]], asked[chosen[kept]])
        ]
        is_bundle = self.ports.is_aggregate | has_members(self.bundle)
        pairs = pairs[:, is_bundle[pairs[0]] == is_bundle[pairs[1]]]
        self._unplug(pairs.ravel())
        self.far[pairs] = pairs[::-1]

    def _is_ambiguous(self) -> Flags:
        """Sub-interfaces, and two equal ports of which either may be the real one."""
        copies = np.bincount(self.original[self.original >= 0], minlength=len(self.original))
        ambiguous: Flags = (self.original >= 0) | (copies == 1)
        return ambiguous

    def _unplug(self, ports: Integers) -> None:
        ports = ports[self.far[ports] >= 0]
        self.far[np.append(ports, self.far[ports])] = -1
