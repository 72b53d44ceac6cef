"""What learns from links has a slot for each one in service, so that retired links cost it nothing."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from linklens.arrays import Integers


class Slots(NamedTuple):
    """The column of each slot, ascending, and how many columns there are."""

    columns: Integers
    width: int

    @property
    def are_all(self) -> bool:
        return len(self.columns) == self.width

    def of(self, columns: Integers) -> Integers:
        """-1 for a column that has none."""
        return np.where(np.isin(columns, self.columns), self.columns.searchsorted(columns), -1)

    def narrow(self, by_column: NDArray[Any]) -> NDArray[Any]:
        return by_column if self.are_all else by_column.take(self.columns, axis=-1)

    def widen(self, by_slot: NDArray[Any], retired: float = np.nan) -> NDArray[Any]:
        """As a flag, NaN is true."""
        if self.are_all:
            return by_slot
        by_column = np.full((*by_slot.shape[:-1], self.width), retired, by_slot.dtype)
        by_column[..., self.columns] = by_slot
        return by_column
