"""Each link's usual value at each time of the day and of the week."""

from functools import lru_cache

import numpy as np

from linklens.arrays import Flags, Floats, Integers
from linklens.detect.medians import median, middles
from linklens.detect.settings import DAY, WEEK

MOST_SLOTS = 144
# The smallest divisor in a fit. The largest value divided by it, and squared, stays finite.
SMALLEST_SCALE = 1e-60
# The deviation, in seconds, of the bell that smooths the baseline. Few days are smoothed more.
SMOOTHING, FEW_DAYS_SMOOTHING = 1500, 3600
# A median of fewer days cannot tell a habit from an incident.
FEW_DAYS = 5
# With few days, a slot stays within this many median deviations of the link's centre.
FEW_DAYS_CLIP = 3.0
# The centre weighs as much as this many days.
CENTRE_WEIGHT = 0.25
# A step is where smoothing moves a slot this many times as far as it moves the link's usual slot, and this
# many times the days' median deviation there. Every fifth slot is enough to find the usual one.
STEP_BLUR, STEP_AGREEMENT, BLUR_STRIDE = 16.0, 4.0, 5
# A step spoils the slots in whose bell it has more than this share of the top weight.
STEP_REACH = 0.05
# The week's shape is read from the busiest links: this many, and none below this share of the first.
WEEK_LINKS, WEEK_LINK_SHARE = 24, 0.05
# A running median this many seconds to each side keeps incidents out of it.
WEEK_SMOOTHING = 7200
_NEIGHBOURS = np.linspace(-1, 1, 9)[:, None]
# In units of a link's centre. More than this is no weekend.
LARGEST_SWING = 3.0


def slots_of(times: Integers, period: int, slots: int) -> Integers:
    return times % period * slots // period


def fit_baseline(times: Integers, values: Floats, window_seconds: int) -> tuple[Floats, Floats]:
    """The centre [links] and the baseline [slots, links]: smoothed medians over the days."""
    has_day = times[-1] - times[0] >= 0.9 * DAY
    if not has_day or 2 * window_seconds > DAY:
        centre = median(values)
        return centre, centre[None].copy()
    slots = min(DAY // window_seconds, MOST_SLOTS)
    cells = _fold(times, values, DAY, slots)
    lower, upper, days = middles(cells)
    if not days.all():
        _fill_unseen(lower, upper, days)
    centre = median((lower + upper) / 2)
    # Of two middle values, the one nearer the centre is less likely to be an incident.
    swings = np.minimum(np.maximum(centre, lower), upper) - centre
    few = days.max() < FEW_DAYS
    if few:
        bound = FEW_DAYS_CLIP * median(np.abs(swings))
        swings = swings.clip(-bound, bound)
    swings[days == 0] = 0
    bell = _bell(slots, FEW_DAYS_SMOOTHING if few else SMOOTHING)
    baseline = centre + bell @ (days * swings) / (bell @ days + CENTRE_WEIGHT)
    if not few:
        _keep_steps(baseline, centre + swings, cells, bell)
    return centre, baseline


def _keep_steps(baseline: Floats, medians: Floats, cells: Floats, bell: Floats) -> None:
    """Undo the smoothing around steps that the days agree on, such as those of a nightly job."""
    blur = np.abs(baseline - medians)
    slots, links = np.nonzero(blur > STEP_BLUR * median(blur[::BLUR_STRIDE]))
    if not slots.size:
        return
    _, spread, days = middles(np.abs(cells[:, slots, links] - medians[slots, links]))
    agreed = (days >= FEW_DAYS) & (blur[slots, links] > STEP_AGREEMENT * spread)
    for link in np.unique(links[agreed]):
        near = bell[slots[agreed & (links == link)]].max(axis=0) > STEP_REACH * bell[0, 0]
        baseline[near, link] = medians[near, link]


def _fill_unseen(lower: Floats, upper: Floats, days: Floats) -> None:
    """At times of day when a link has never reported, give it the daily shape of those that have."""
    seen = days.all(axis=0)
    shape = lower[:, seen].sum(axis=1, keepdims=True)
    if (shape > SMALLEST_SCALE).all():
        guesses = median(lower[:, ~seen] / shape) * shape
        for middle in (lower, upper):
            middle[:, ~seen] = np.where(days[:, ~seen] > 0, middle[:, ~seen], guesses)
        days.clip(1, out=days)


def fit_week(
    times: Integers, residuals: Floats, present: Flags, centre: Floats, window_seconds: int
) -> tuple[Floats, Floats]:
    """One weekly shape for the whole network, and each link's load on it.

    Two weeks are too few for a weekly shape of each link. A median over links ignores an incident on some.
    """
    busiest = np.argsort(-centre, kind="stable")[:WEEK_LINKS]
    busiest = busiest[centre[busiest] > WEEK_LINK_SHARE * centre.max() + SMALLEST_SCALE]
    if times[-1] - times[0] < WEEK - DAY or not busiest.size:
        return np.zeros(1), np.zeros(len(centre))
    slots = min(WEEK // window_seconds, 7 * MOST_SLOTS)
    shares = residuals.T[busiest]
    shares /= centre[busiest, None]
    if not present.all():
        shares[~present.T[busiest]] = np.nan
    swings = median(shares).clip(-LARGEST_SWING, LARGEST_SWING)
    weeks = _fold(times, swings[:, None], WEEK, slots)[:, :, 0]
    reach = WEEK_SMOOTHING * slots // WEEK
    around = np.rint(reach * _NEIGHBOURS).astype(np.int64) + np.arange(slots)
    lower, upper, _ = middles(median(weeks.take(around, axis=1, mode="wrap").swapaxes(0, 1)))
    # Only what the weeks agree on counts, so a holiday is not expected again.
    weekly = np.fmax(lower, 0) + np.fmin(upper, 0)
    rows = np.arange(0, len(times), len(times) // 250 | 1)
    shape = weekly[slots_of(times[rows], WEEK, slots)]
    bounded = residuals[rows].clip(-centre, centre)
    # A link that has not seen the whole week is taken to swing like the network.
    return weekly, (shape @ np.where(present[rows], bounded, shape[:, None] * centre)) / (
        shape @ shape + 1e-6
    )


def _fold(times: Integers, values: Floats, period: int, slots: int) -> Floats:
    """[periods, slots, links], with one window for each slot of each period."""
    periods = (times - times[0]) // period
    rows = np.full((periods[-1] + 1, slots), -1)
    rows[periods, slots_of(times, period, slots)] = np.arange(len(times))
    cells = values.take(rows, axis=0)
    cells[rows < 0] = np.nan
    return cells


@lru_cache(maxsize=8)
def _bell(slots: int, seconds: int) -> Floats:
    apart = np.abs(np.subtract.outer(np.arange(slots), np.arange(slots)))
    distance = np.minimum(apart, slots - apart) * (DAY / slots / seconds)
    # The far tail is cut, because numbers close to zero slow down a product.
    weights = np.exp(-0.5 * distance.clip(0, 5) ** 2) * (distance < 5)
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))
