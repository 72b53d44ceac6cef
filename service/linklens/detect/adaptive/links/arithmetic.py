"""What the stages have in common.

Each stage keeps its state in arrays whose last axis is the link, and goes over them in short loops without
jumps. The compiler turns those into vector instructions. NaN is unknown, and fails every comparison.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from linklens.arrays import Floats
from linklens.compiled import step

# 32 bits, for the state that is large.
Table = NDArray[np.float32]
# Keeps 0 / 0 away, and is far below any load.
TINY = 1e-30


@step
def change(load: float, usual: float) -> float:
    """Like the logarithm of their ratio while that is small, but it stays between -2 and 2."""
    return 2 * (load - usual) / (abs(load) + abs(usual) + TINY)


@step
def larger(known: Any, other: Any) -> Any:
    """Ignores an unknown `other`."""
    return other if other > known else known


@step
def smaller(known: Any, other: Any) -> Any:
    """Ignores an unknown `other`."""
    return other if other < known else known


@step
def largest_of(loads: Floats) -> float:
    """0 if none is known."""
    largest = 0.0
    for link in range(len(loads)):
        largest = larger(largest, loads[link])
    return largest


@step
def either(first: Any, fallback: Any) -> Any:
    return first if first == first else fallback
