"""The jobs of the components and of the density."""

import numpy as np
import pytest

from tests.detect.networks import DAY, WEEK, detect, detect_set, labelled, normal_rows, traffic

HOMES, OFFICES = slice(30), slice(30, 60)
# Of the third week's Wednesday.
MORNING, EVENING = (slice(2 * WEEK + 2 * DAY + start, 2 * WEEK + 2 * DAY + start + 18) for start in (60, 114))


@pytest.fixture
def values():
    """Homes are busiest at 20:00, and offices from 8:00 to 18:00 on weekdays."""
    rows, loads = np.arange(3 * WEEK), traffic(3 * WEEK, 60, swing=0)
    is_open = (rows % WEEK < 5 * DAY) & (rows % DAY >= 48) & (rows % DAY < 108)
    loads[:, HOMES] *= 1 + 0.5 * np.cos(2 * np.pi * (rows[:, None] - 120) / DAY)
    loads[:, OFFICES] *= np.where(is_open, 1, 0.2)[:, None]
    return loads


def test_a_holiday_is_shared_and_familiar(values):
    values[MORNING, OFFICES] *= 0.2
    verdicts = detect(values)
    assert verdicts.shared[MORNING, OFFICES].min() > 0.7
    assert verdicts.familiar[MORNING].min() > 0.5


def test_a_match_is_shared_and_new(values):
    values[EVENING, HOMES] *= 1.5
    verdicts = detect(values)
    assert np.median(verdicts.shared[EVENING, HOMES]) > 0.8
    assert verdicts.familiar[EVENING].max() < 0.5
    assert np.mean(verdicts.familiar[WEEK:] > 0.5) > 0.95


@pytest.mark.parametrize(("rows", "links", "factor"), [(MORNING, [31, 40, 50], 0.2), (EVENING, [1, 9], 1.5)])
def test_the_same_change_on_few_links_is_their_own(values, rows, links, factor):
    values[rows, links] *= factor
    assert detect(values).shared[rows, links].max() < 0.2


def test_among_bursts_the_density_notices_many_links_that_are_a_little_off():
    """Each link of a real backbone takes a step such as it takes in every tenth window."""
    data, random, found = labelled("abilene-july"), np.random.default_rng(0), []
    steps = np.quantile(np.abs(np.diff(data.table.values, axis=0)), 0.9, axis=0)
    for first in range(0, 250, 50):
        values, rows = data.table.values.copy(), np.flatnonzero(normal_rows(data))[first::300]
        values[rows] += random.choice([-1, 1], values[rows].shape) * steps
        verdicts = detect_set(data, values)
        found += zip(verdicts.density_alarm[rows], verdicts.q_alarm[rows], strict=True)
    by_density, by_q = np.mean(found, axis=0)
    assert by_density >= 0.35 and by_q < 0.02
