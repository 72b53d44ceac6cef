"""Each link's packets, errors and discards against its own past."""

from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import numpy as np

from linklens.arrays import Arrays, Flags, Floats, Integers, Run, SavedArrays, Signal
from linklens.detect.adaptive.constants import FLOOD, MEMORY
from linklens.detect.settings import DAY, NEVER, WEEK

# Where packets are not counted, they are taken to have this many bits.
_USUAL_PACKET = 8000
# Errors and discards are harm from these shares of the packets on. TCP feels far fewer errors, which
# strike at random, than discards, which are its signal to slow down.
_LEAST_SHARE: dict[Signal, float] = {"errors": 1e-5, "discards": 1e-3}
# They must also be so many times the highest of a usual day, and so many a second, which is not chance.
_WELL_PAST, _LEAST_RATE = 5, 0.03
# No device is troubled by fewer packets a second.
_LEAST_FLOOD = 2000
_BITS, _PACKETS, _ERRORS, _DISCARDS = range(4)


def packets_or_guess(packets: Any, bits: Any) -> Any:
    guess = np.nan_to_num(bits) / _USUAL_PACKET
    return guess if packets is None else np.where(np.isnan(packets), guess, packets)


class Counters:
    """Keeps each day's highest of every count. What is far above the usual is not learned, however often.

    It holds nothing for a network that counts only traffic.
    """

    def __init__(self, width: int) -> None:
        self._width, self._newest = width, NEVER
        # [days, counts, links], today first.
        self._highs = np.empty((MEMORY // DAY, 4, 0), np.float32)
        # [counts, links]: the peak of bits and packets, and a usual day's highest errors and discards.
        self._usual = np.empty((4, 0), np.float32)

    def process(self, run: Run, learn: Flags, per_bit: float) -> dict[Signal, Flags]:
        """Where each signal is excessive. `per_bit` is one bit/s in the unit of the values."""
        times, values, signals = run
        if not (signals or self._highs.size):
            return {}
        found = {signal: np.zeros(values.shape, np.bool_) for signal in signals}
        if self._highs.shape[-1] < self._width:
            self.select(np.arange(self._width), force=True)
        newest = np.maximum.accumulate(np.r_[self._newest, times])
        rows = np.flatnonzero(times > newest[:-1])
        edges = np.flatnonzero(np.diff(times[rows] // DAY, prepend=-1, append=-1))
        for start, end in pairwise(edges.tolist()):
            part = rows[start:end]
            if times[part[0]] // DAY > self._newest // DAY:
                self._close_day()
            _, load, counts = run.take(part)
            for signal, flags in self._judge(
                load / per_bit, counts, learn[part].reshape(len(part), -1)
            ).items():
                found[signal][part] = flags
            self._newest = int(times[part[-1]])
        return found

    def select(self, columns: Integers, force: bool = False) -> None:
        """Keep these columns, in this order. One that it does not have is a new link."""
        self._width, known = len(columns), self._highs.shape[-1]
        if known or force:
            sources = np.where((columns >= 0) & (columns < known), columns, known)
            self._highs, self._usual = (
                np.concatenate([each, np.full((*each.shape[:-1], 1), np.nan, np.float32)], -1)[..., sources]
                for each in (self._highs, self._usual)
            )

    def to_arrays(self) -> Arrays:
        return {"highs": self._highs, "usual": self._usual, "newest": np.array(self._newest)}

    def load(self, arrays: SavedArrays) -> None:
        self._highs, self._usual = arrays["highs"], arrays["usual"]
        self._newest = int(arrays["newest"])

    def _judge(self, bits: Floats, counts: Mapping[Signal, Floats], learn: Flags) -> dict[Signal, Flags]:
        """Windows of one day."""
        found: dict[Signal, Flags] = {}
        packets = packets_or_guess(counts.get("packets"), bits)
        if "packets" in counts:
            growth, usual = counts["packets"] / FLOOD, self._usual
            # A download raises bits and packets alike.
            is_small = counts["packets"] * usual[_BITS] > 2 * bits * usual[_PACKETS]
            found["packets"] = (growth > usual[_PACKETS]) & is_small & (counts["packets"] > _LEAST_FLOOD)
            self._note(_BITS, bits, learn & ~found["packets"] & ~np.isnan(growth))
            self._note(_PACKETS, counts["packets"], learn & ~found["packets"])
        for count, (signal, least_share) in zip((_ERRORS, _DISCARDS), _LEAST_SHARE.items(), strict=True):
            if (rates := counts.get(signal)) is not None:
                # Until a link's first day is over, its first reading is all that is known of it.
                fresh = np.flatnonzero(np.isnan(self._usual[count]))
                self._usual[count, fresh] = rates[np.isnan(rates[:, fresh]).argmin(axis=0), fresh]
                is_harm = (rates > least_share * packets) & (rates > _LEAST_RATE)
                found[signal] = is_harm & (rates > _WELL_PAST * self._usual[count])
                self._note(count, rates, learn & ~found[signal])
        return found

    def _note(self, count: int, values: Floats, wanted: Flags) -> None:
        highest = np.fmax.reduce(values, axis=0, where=wanted, initial=np.nan)
        np.fmax(self._highs[0, count], highest, out=self._highs[0, count], casting="unsafe")

    def _close_day(self) -> None:
        highs = self._highs
        has_week = (~np.isnan(highs[:, _PACKETS])).sum(axis=0) >= WEEK // DAY
        self._usual[:_ERRORS] = np.where(has_week, np.fmax.reduce(highs[:, :_ERRORS]), np.nan)
        # NaN sorts last.
        ordered, days = np.sort(highs[:, _ERRORS:], axis=0), (~np.isnan(highs[:, _ERRORS:])).sum(axis=0)
        # Harm that never pauses leaves no day to learn from.
        np.copyto(
            self._usual[_ERRORS:], np.take_along_axis(ordered, days[None] // 2, axis=0)[0], where=days > 0
        )
        self._highs = np.roll(highs, 1, axis=0)
        self._highs[0] = np.nan
