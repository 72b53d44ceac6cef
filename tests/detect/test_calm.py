"""On made-up traffic with no faults, about alpha of the windows alarm: neither far more nor far fewer."""

from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from tests.detect.networks import WEEK, detect

ZONE = "Europe/Amsterdam"
# Monday 11 March 2024. The clocks change at the end of the third week.
START = 1_710_115_200


def calm(kind, links, weeks):
    random = np.random.default_rng(links)
    times = START + 600 * np.arange(weeks * WEEK)
    offsets = [datetime.fromtimestamp(time, ZoneInfo(ZONE)).utcoffset().seconds for time in times.tolist()]
    day, second = np.divmod(times + offsets - START, 86_400)
    hour, noise = second[:, None] / 3600, random.normal(size=(len(times), links))
    sizes = random.uniform(2e8, 1e9, links)
    cycle = 1 - 0.4 * np.cos(2 * np.pi * (hour / 24 + random.uniform(-0.05, 0.05, links)))
    if kind == "gaussian":
        return times, sizes + 1e7 * noise
    if kind == "five decades":
        return times, np.geomspace(1e5, 1e10, links) * cycle * np.exp(
            random.uniform(0.03, 0.15, links) * noise
        )
    if kind == "office hours":
        is_open = (day[:, None] % 7 < 5) & (hour >= 8) & (hour < 18)
        return times, sizes * np.where(is_open, 1, random.uniform(0.1, 0.5, links)) * np.exp(0.05 * noise)
    # Every fourth link has a nightly job of one to two hours, which ends within a window.
    begins = random.integers(0, 4, links)
    ends = begins + random.uniform(1, 2, (day[-1] + 1, links))[day]
    job = np.clip(6 * (ends - hour), 0, 1) * (hour >= begins) * (np.arange(links) % 4 == 0)
    return times, sizes * (cycle + 2 * job) * np.exp(0.05 * noise)


def alarm_rate(kind, links, weeks, alpha):
    times, values = calm(kind, links, weeks)
    return detect(values, times, timezone=ZONE, alpha=alpha).alarm[WEEK:].mean()


@pytest.mark.parametrize("kind", ["gaussian", "office hours", "backups", "five decades"])
@pytest.mark.parametrize("links", [1, 2, 12, 100, 2000])
def test_the_default_alpha_holds_from_both_sides(kind, links):
    assert 0.005 / 4 <= alarm_rate(kind, links, 5 if links > 100 else 10, 0.005) <= 2 * 0.005


@pytest.mark.parametrize("kind", ["gaussian", "office hours"])
@pytest.mark.parametrize("alpha", [0.001, 0.02, 0.05])
def test_so_do_others(kind, alpha):
    assert alpha / 4 <= alarm_rate(kind, 12, 20, alpha) <= 2 * alpha


def test_office_hours_keep_to_local_time_when_the_clocks_change():
    times, values = calm("office hours", 12, 4)
    local, universal = (
        detect(values, times, timezone=zone).alarm[3 * WEEK :].sum() for zone in (ZONE, "UTC")
    )
    assert local <= 10 < universal
