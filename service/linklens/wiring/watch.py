"""Watches the known cables and balances for traffic that goes missing."""

import numpy as np

from linklens.arrays import Arrays, Flags, Floats, Integers, SavedArrays
from linklens.wiring import accounts, blame
from linklens.wiring.books import (
    BITS,
    BOTH_WAYS,
    COUNTED,
    LEAST_SEEN,
    ONE_WAY,
    PACKETS,
    Layout,
    Records,
    Windows,
    new_books,
    new_scratch,
)
from linklens.wiring.ports import Ports
from linklens.wiring.relations import Losses, Wiring, has_members

# A device is balanced if its input and output usually differ by less.
_BALANCED = 0.01


class Watch:
    """The accounts of one set of links. Each learns how closely its relation holds, and is judged by that."""

    def __init__(self, ports: Ports, window_seconds: int) -> None:
        self._ports, self._width = ports, len(ports.device)
        self._books = new_books(self._width, len(ports.anchors))
        self._scratch = new_scratch(self._width, len(ports.anchors))
        none, nothing = Wiring.none(self._width), np.zeros(len(self._books.runs), np.bool_)
        roles = np.zeros(self._width, np.int64)
        relations = none.far, none.bundle, none.is_bundle, roles, nothing, nothing
        self._layout = Layout(ports.device, ports.is_in, ports.twin, *relations, window_seconds)

    @property
    def is_losing(self) -> Flags:
        """[links], whether its device may be losing traffic."""
        return self._by_link(self._books.runs["windows"][self._width :] > 0) > 0

    def process(self, windows: Windows) -> Losses:
        found, row = [], 0
        while row < len(windows.times):
            row, count = accounts.keep(self._layout, self._books, self._scratch, windows, row)
            if count:
                discards = (
                    windows.discards[row - 1] if len(windows.discards) else np.full(self._width, np.nan)
                )
                found.append(self._blame(self._scratch.entries[:count].copy(), discards))
        if not found:
            return Losses.none()
        entries = np.concatenate(found)
        rows, account, lasted = (entries[name].astype(np.int64) for name in ("row", "account", "lasted"))
        links = np.append(np.arange(self._width), self._ports.anchors)[account]
        shares = -np.expm1(-entries["shortfall"] * entries["portion"])
        return Losses(rows, links, account >= self._width, shares, lasted, entries["in_packets"] > 0)

    def take_strain(self) -> Floats:
        """[links], in how many windows a relation has failed since this was last asked."""
        usual, strain = self._books.usual, self._books.links["strain"].copy()
        usual["worst"], usual["pending"] = np.maximum(usual["worst"], usual["pending"]), 0
        self._books.links["strain"] = 0
        return strain

    def rewire(self, far: Integers, bundle: Integers, roles: Integers, past: Windows | None = None) -> Wiring:
        """Takes these relations. With `past`, those that have changed start over, and learn from it."""
        old = self._layout
        is_bundle = has_members(bundle)
        # A bundle needs watching only for those of its members that have no known far end.
        is_covered = is_bundle & ~has_members(np.where(far < 0, bundle, -1))
        is_cable = old.is_in & (far >= 0) & ~(is_covered & is_covered[far])
        is_device = self._by_device((roles == COUNTED) & old.is_in) > 1
        is_watched = np.append(is_cable, is_device)
        layout = old._replace(far=far, bundle=bundle, is_bundle=is_bundle, role=roles, is_watched=is_watched)
        if past is not None:
            is_new = np.append(far != old.far, self._by_device(roles != old.role) > 0)
            self._start(layout, is_new | (is_watched != old.is_watched), past)
        spreads = self._spreads(BOTH_WAYS)[self._width :]
        is_balanced = is_device & (spreads < _BALANCED)
        self._layout = layout._replace(is_judged=np.append(is_cable, is_balanced))
        self._books.usual[~is_watched], self._books.runs[~self._layout.is_judged] = 0, 0
        balanced = (roles == COUNTED) & (self._by_link(is_balanced) > 0)
        cables = self._spreads(ONE_WAY)[: self._width]
        return Wiring(
            far,
            bundle,
            balanced,
            np.where(far >= 0, np.fmax(cables, cables[far]), np.nan),
            np.where(is_bundle, self._books.links["bundle_spread"], np.nan),
            np.where(balanced, self._by_link(spreads), np.nan),
        )

    def carry_over(self, old: "Watch", kept: Integers, sources: Integers) -> None:
        """These links had those columns. A device that loses a counted link starts over."""
        self._books.links[kept] = old._books.links[sources]
        is_counted = old._layout.role == COUNTED
        counted = is_counted[sources] & (self._ports.device[kept] >= 0)
        devices, before = self._ports.device[kept[counted]], old._ports.device[sources[counted]]
        is_whole = np.bincount(devices)[devices] == old._by_device(is_counted)[before]
        new = np.append(kept, self._width + devices[is_whole])
        source = np.append(sources, old._width + before[is_whole])
        self._books.usual[new], self._books.runs[new] = old._books.usual[source], old._books.runs[source]

    def to_arrays(self) -> Arrays:
        used = np.flatnonzero(self._layout.is_watched)
        links, usual, runs = self._books
        tables = {"links": links, "usual": usual[used], "runs": runs[used]}
        return {name: table.ravel().view(np.float64) for name, table in tables.items()} | {
            "used": used,
            "is_judged": self._layout.is_judged,
        }

    def restore(self, arrays: SavedArrays, wiring: Wiring, roles: Integers) -> None:
        self.rewire(wiring.far, wiring.bundle, roles)
        links, usual, runs = self._books
        links[:] = arrays["links"].view(links.dtype)
        usual[arrays["used"]] = arrays["usual"].view(usual.dtype).reshape(-1, 2, 2)
        runs[arrays["used"]] = arrays["runs"].view(runs.dtype)
        self._layout = self._layout._replace(is_judged=np.array(arrays["is_judged"]))

    def _blame(self, entries: Records, discards: Floats) -> Records:
        for place in np.flatnonzero(np.isnan(entries["portion"])).tolist():
            account, measure = int(entries["account"][place]), int(entries["in_packets"][place])
            portion = blame.portion(self._layout, self._books, self._scratch, discards, account, measure)
            entries["portion"][place] = self._books.runs["portion"][account] = portion
            self._books.usual["pending"][account] = 0
        return entries[entries["portion"] > 0]

    def _start(self, layout: Layout, is_new: Flags, past: Windows) -> None:
        usual, runs = self._books.usual, self._books.runs
        usual[is_new], runs[is_new] = 0, 0
        if (is_new := is_new & layout.is_watched).any():
            only_new = layout._replace(is_watched=is_new, is_judged=np.zeros_like(is_new))
            books = self._books._replace(links=self._books.links.copy())
            accounts.keep(only_new, books, self._scratch, past, 0)
            usual["last"][is_new] = usual["before"][is_new] = np.nan
            self._books.links["bundle_spread"] = books.links["bundle_spread"]

    def _spreads(self, kind: int) -> Floats:
        """[accounts], in packets where they are known, and NaN for an account that has seen too little."""
        usual = self._books.usual[:, kind]
        spreads = np.where(usual["seen"] >= LEAST_SEEN, usual["spread"], np.nan)
        return np.where(np.isnan(spreads[:, PACKETS]), spreads[:, BITS], spreads[:, PACKETS])

    def _by_device(self, flags: Flags) -> Integers:
        device = self._ports.device
        return np.bincount(device[flags & (device >= 0)], minlength=len(self._ports.anchors))

    def _by_link(self, values: Floats | Flags) -> Floats:
        return np.where(self._ports.device >= 0, np.append(values, 0)[self._ports.device], np.nan)
