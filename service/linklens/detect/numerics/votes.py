"""Quantiles over the few days that have a vote, for many links at once. NaN abstains."""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

# From so many columns for each ballot on, comparing whole rows is quicker than sorting each column.
_MANY_COLUMNS = 100


class Ballots:
    """Ranked along the first axis. `last` is the place of the largest that is known, or -1."""

    def __init__(self, ballots: NDArray[Any]) -> None:
        self._shape, self._ranked = ballots.shape[1:], ballots.copy().reshape(len(ballots), -1)
        _rank(self._ranked)
        self.last = len(ballots) - 1 - np.isnan(self._ranked).sum(axis=0, dtype=np.int32)

    def at(self, places: NDArray[np.integer]) -> NDArray[Any]:
        width = self._ranked.shape[1]
        chosen: NDArray[Any] = self._ranked.take(places * width + np.arange(width))
        return chosen.reshape(self._shape)

    def quantile(self, share: float) -> NDArray[Any]:
        """Rounded down."""
        return self.at((self.last * share).astype(np.int64))


def vote(ballots: NDArray[Any], share: float = 0.5) -> NDArray[Any]:
    return Ballots(ballots).quantile(share)


def _rank(ballots: NDArray[Any]) -> None:
    """NaN goes last."""
    if ballots.shape[1] < _MANY_COLUMNS * len(ballots):
        ballots.sort(axis=0)
        return
    lesser = np.empty_like(ballots[0])
    for low, high in _exchanges(len(ballots)):
        np.fmin(ballots[low], ballots[high], out=lesser)
        np.maximum(ballots[low], ballots[high], out=ballots[high])
        ballots[low] = lesser


@cache
def _exchanges(count: int) -> list[tuple[int, int]]:
    """The pairs of a Shell sort whose gaps are the products of twos and threes, which need one pass each."""
    gaps = {2**twos * 3**threes for twos in range(count.bit_length()) for threes in range(count.bit_length())}
    return [(low, low + gap) for gap in sorted(gaps, reverse=True) for low in range(count - gap)]
