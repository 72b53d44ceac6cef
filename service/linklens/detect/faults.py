"""What can be wrong with one link."""

from enum import IntEnum
from typing import NamedTuple

from linklens.arrays import Floats


class Fault(IntEnum):
    """From RISE on, a later fault is the graver."""

    NONE = 0
    # For one window: the link's lasting change is normal from now on.
    LEARNED = 1
    # This window is normal again, but the fault may yet return.
    RECOVERING = 2
    RISE = 3
    DROP = 4
    SATURATION = 5
    FLOOD = 6
    MISSING = 7
    DOWN = 8


class Outlook(NamedTuple):
    """By link, for a window that is still open."""

    expected: Floats
    noise: Floats
    # The loads at which the link would be down, and flooded. NaN where it cannot newly be so: it is young,
    # idle at this hour, known to pause, or has a hard fault already.
    dead_below: Floats
    flood_above: Floats
