"""Traffic for the detector's tests: simple made-up networks, and the labelled public sets."""

from dataclasses import replace
from functools import cache

import numpy as np

from linklens import Detector, DetectorSettings
from linklens.detect.adaptive.constants import NEWS
from linklens.evaluate.measures import Outcome
from tests.labelled import read_labelled
from tests.support import shared

DAY, WEEK = 144, 1008
MONDAY = 1_700_438_400
BACKBONES = ("abilene-may", "abilene-june", "abilene-july", "geant-april")
NUMBERS = ("score", "p_value", "q", "q_limit", "t2", "density", "density_limit", "expected", "deviation")
NUMBERS += ("shared", "familiar")
FLAGS = (
    "fault",
    "hard",
    "young",
    "time",
    "alarm",
    "q_alarm",
    "density_alarm",
    "late",
    "missing",
    "status",
    "model_version",
)


def names(count):
    return [f"link-{number}" for number in range(count)]


def clock(windows, window_seconds=600):
    return window_seconds * (MONDAY // window_seconds + np.arange(windows))


def traffic(windows, links=12, *, seed=0, noise=0.03, swing=0.3, weekend=1.0, window_seconds=600):
    """Links of 0.2 to 1 Gbit/s with a daily cycle, and noise in proportion to the load."""
    random = np.random.default_rng(seed)
    days = (clock(windows, window_seconds) - MONDAY)[:, None] / 86_400
    cycle = 1 - swing * np.cos(2 * np.pi * (days + random.uniform(-0.05, 0.05, links)))
    # Weekends lower the daytime, and leave the nights as they are.
    cycle *= 1 - (1 - weekend) * (days % 7 >= 5) * np.sin(np.pi * days) ** 2
    return random.uniform(2e8, 1e9, links) * cycle * random.lognormal(0, noise, (windows, links))


def detect(values, times=None, links=None, **settings):
    settings = DetectorSettings(**settings)
    times = clock(len(values), settings.window_seconds) if times is None else times
    return Detector(links or names(values.shape[1]), settings).process(times, values)


def trained(values, **settings):
    detector = Detector(names(values.shape[1]), DetectorSettings(**settings))
    detector.process(clock(len(values), detector.settings.window_seconds), values)
    return detector


def runs(alarm):
    """The start and the end of each run of alarms."""
    return np.flatnonzero(np.diff(np.r_[0, alarm.astype(int), 0])).reshape(-1, 2)


def assert_identical(parts, whole):
    for name in NUMBERS + FLAGS:
        joined = np.concatenate([getattr(part, name) for part in parts])
        np.testing.assert_array_equal(joined, getattr(whole, name), err_msg=name)


@cache
def labelled(name):
    return read_labelled(shared(f"data/{name}"))


def detect_set(data, values=None, rows=slice(None), **settings):
    table = data.table
    values = table.values if values is None else values
    return detect(
        values[rows], table.times[rows], table.links, window_seconds=table.window_seconds, **settings
    )


@cache
def verdicts_of(name):
    return detect_set(labelled(name))


def measure(data, verdicts):
    figures = data.measure(Outcome(verdicts.score, verdicts.alarm))
    return figures | {
        "by_labels": figures["false_alarms"],
        "false_alarms": verdicts.alarm[calm_rows(data, verdicts)].mean(),
    }


def calm_rows(data, verdicts):
    """The labels look at large flows only, so they call a window normal in which a small link is dead."""
    return normal_rows(data) & ~(verdicts.hard & (verdicts.lasted < NEWS)).any(axis=1)


def normal_rows(data):
    normal = np.zeros(len(data.table.times), bool)
    normal[data.rows[data.normal]] = True
    return normal


def started_later(data, windows):
    """The same set without its first windows, and again with an unlabelled first week."""
    table = replace(data.table, times=data.table.times[windows:], values=data.table.values[windows:])
    kept = data.rows >= data.rows[0] + windows
    lines = {name: getattr(data, name)[kept] for name in ("normal", "kinds", "flows", "sizes")}
    return replace(data, table=table, rows=data.rows[kept] - windows, **lines)
