"""What the judge remembers of a series, and how each reading changes that."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from linklens.compiled import exact_step
from linklens.ingest.counters.readings import AMBIGUOUS, CLOCK_STEP, GAP, KNOWN, NEVER, RESET, STALLED
from linklens.ingest.limits import SLOWEST_POLL_MS

# Times are in ms, and a slope is a rise per ms.
MEMORY = np.dtype(
    [
        ("read_to", "i8"),  # The time of the last reading, believed or not; -1 before the first.
        ("time", "i8"),  # Of the last reading that was believed; NEVER before the first.
        ("value", "f8"),
        ("poll", "f8"),  # The longest recent time between readings; 0 until known.
        ("usual", "f8"),  # The highest recent slope; NaN until known.
        ("peak", "f8"),  # The value before a fall, until the counter counts again; otherwise 0.
        ("doubt", "i8"),  # Readings to go until a 32-bit counter is trusted again.
        ("bits", "i8"),  # 32 once it has wrapped there, 64 once it has counted past that, and else 0.
        ("falls", "f4"),  # A fading count of its falls.
        ("slope", "f8"),  # Of the last interval, believed or not; NaN before the first.
        ("spread", "f4"),  # The usual share by which a slope differs from the last.
        ("spreads", "i1"),  # How many such shares it is the mean of, up to a few.
        ("step", "f4"),  # The length of the last interval.
        ("is_regular", "?"),  # Whether the one before was as long.
        ("moved", "i8"),  # When the value last changed.
        ("pace", "f4"),  # The highest recent slope from one change to the next; NaN until known.
        ("refresh", "f4"),  # How long it has lately stood still and then caught up.
    ]
)
NARROW = 2.0**32
_LEAST_TOLERANCE = 0.01  # Slopes this close are alike, even on the steadiest link.
_FIRST_SPREAD = 0.03  # That of a busy link, until a counter has shown its own.
_SLOWEST_REFRESH_MS = 330_000  # Devices renew their counters at least every five minutes.


def blank_memory(count: int) -> NDArray[np.void]:
    memory = np.zeros(count, MEMORY)
    memory["read_to"], memory["time"] = -1, NEVER
    memory["spread"] = _FIRST_SPREAD
    memory["usual"] = memory["slope"] = memory["pace"] = np.nan
    return memory


@exact_step
def remember(memory: Any, time: int, value: float, window: int, learn_poll: bool) -> None:
    if learn_poll:
        elapsed = time - memory.time
        # One outage must not pass for the polling interval, yet a slower interval is soon learned.
        ceiling = 2.0 * memory.poll if memory.poll else max(SLOWEST_POLL_MS, window)
        memory.poll = max(min(elapsed, ceiling), 0.75 * memory.poll)
        memory.is_regular, memory.step = abs(elapsed - memory.step) <= 0.1 * elapsed, elapsed
    if value != memory.value or memory.time == NEVER:
        memory.moved = time
    memory.time, memory.value = time, value


@exact_step
def note_refresh(memory: Any, time: int) -> None:
    if time - memory.moved <= _SLOWEST_REFRESH_MS:
        memory.refresh = max(memory.refresh, time - memory.moved)


@exact_step
def modulus(memory: Any, value: float) -> float:
    """Where a counter at this value may wrap, whatever its name. snmp_exporter wraps at 2⁵³."""
    return NARROW if value < NARROW and memory.bits != 64 else 2.0**53 if value < 2.0**53 else 2.0**64


@exact_step
def rise_of(memory: Any, before: float, after: float) -> float:
    """The rise if a fall is one wrap. It is infinite if the counter was past any wrap."""
    if after >= before:
        return after - before
    remaining = modulus(memory, before) - before
    return remaining + after if remaining >= 0 else np.inf


@exact_step
def _tolerance(memory: Any) -> float:
    return float(max(_LEAST_TOLERANCE, 5 * memory.spread))


@exact_step
def alike(memory: Any, slope: float, other: float) -> bool:
    return bool(abs(slope - other) <= _tolerance(memory) * max(slope, other) < np.inf)


@exact_step
def _likelier_slope(memory: Any, rise: float, elapsed: int) -> float:
    """With the number of wraps that is most like before. So the doubt lasts while the link stays too fast."""
    usual = memory.usual * elapsed
    lower = rise + max(np.floor((usual - rise) / NARROW), 0) * NARROW
    return float((lower + NARROW * (usual**2 > lower * (lower + NARROW))) / elapsed)


@exact_step
def learn(memory: Any, outcome: int, time: int, value: float, rise: float) -> None:
    slope, fell = rise / (time - memory.time), value < memory.value
    if outcome in (KNOWN, RESET, CLOCK_STEP):
        _learn_spread(memory, slope, outcome == KNOWN)
    if outcome == KNOWN:
        memory.usual = np.fmax(slope, 0.5 * memory.usual)
    elif outcome == AMBIGUOUS:
        wrapped = _likelier_slope(memory, rise, time - memory.time) if memory.doubt else slope
        memory.usual = wrapped if wrapped > slope else np.fmax(slope, 0.9 * memory.usual)
    if outcome in (KNOWN, AMBIGUOUS, STALLED) and rise > 0:
        memory.pace = np.fmax(rise / (time - memory.moved), 0.5 * memory.pace)
        memory.refresh *= 0.9
    memory.slope = slope
    _learn_width(memory, outcome, value)
    if fell and outcome in (RESET, GAP):
        memory.peak = max(memory.peak, memory.value)
    elif slope > 0:
        memory.peak = 0.0


@exact_step
def _learn_spread(memory: Any, slope: float, is_believed: bool) -> None:
    """A doubted slope counts little, or one restart would make the next look like the link's own noise."""
    if 0 < slope < np.inf and 0 < memory.slope < np.inf:
        nearest = memory.usual if abs(slope - memory.usual) < abs(slope - memory.slope) else memory.slope
        change = min(abs(slope - nearest) / max(slope, nearest), 2 * _tolerance(memory), 1.0)
        memory.spreads = min(memory.spreads + is_believed, 7)
        memory.spread += (change - memory.spread) / (memory.spreads + 1 if is_believed else 32)


@exact_step
def _learn_width(memory: Any, outcome: int, value: float) -> None:
    fell = value < memory.value
    memory.falls = 0.9 * memory.falls + fell
    if min(value, memory.value) >= NARROW:
        memory.bits = 64
    elif fell and memory.value < NARROW and outcome in (KNOWN, AMBIGUOUS):
        memory.bits = 32
    elif fell and memory.value < NARROW and memory.bits == 64:
        # Another device may have taken its place.
        memory.bits = 0
