"""Link loads on a grid of equal time windows: what every source of data becomes."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from linklens.ingest.facts import LinkFacts


@dataclass(eq=False)
class Table:
    """One row per window and one column per link.

    `times` holds the start of each window in Unix seconds: sorted, unique and multiples of
    `window_seconds`. A window without data has no row. A missing value is NaN.
    `facts` holds what the source says about some of the links.
    """

    links: tuple[str, ...]
    times: NDArray[np.int64]
    values: NDArray[np.float64]
    window_seconds: int
    facts: dict[str, LinkFacts] = field(default_factory=dict)


def numbered_links(count: int) -> tuple[str, ...]:
    """Name links that came without names, so that the names sort in column order."""
    width = max(2, len(str(count)))
    return tuple(f"link-{number:0{width}d}" for number in range(1, count + 1))
