"""Seeded synthetic traffic of a small ISP, with planted faults and their truth."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal, NamedTuple
from zoneinfo import ZoneInfo

import numpy as np

from linklens.arrays import Floats, Integers
from linklens.detect.settings import DAY, WEEK
from linklens.evaluate.synthetic import WINDOW_SECONDS, window_times
from linklens.ingest.table import Table

Habit = Literal["homes", "office", "backup", "servers"]
Kind = Literal["down", "outage", "reroute", "flood", "drop", "surge", "ceiling", "leak"]

TIMEZONE = "Europe/Amsterdam"
_HOUR = 3600 // WINDOW_SECONDS


class Port(NamedTuple):
    name: str
    description: str
    habit: Habit
    # Both in bit/s.
    peak: float
    capacity: float


PORTS = (
    Port("core1:ae0", "transit, first link", "homes", 3.2e9, 1e10),
    Port("core1:ae1", "transit, second link", "homes", 3e9, 1e10),
    Port("core1:ae2", "internet exchange", "homes", 5.5e9, 1e10),
    Port("core1:xe-0/0/4", "video cache", "homes", 2e9, 1e10),
    Port("core1:xe-0/0/5", "data centre", "servers", 9e8, 1e10),
    Port("core1:xe-0/0/6", "off-site backups", "backup", 2.5e9, 1e10),
    Port("north:xe-1/0/0", "fibre to homes, north", "homes", 2.4e9, 1e10),
    Port("north:ge-0/0/1", "hospital", "servers", 3e8, 1e9),
    Port("north:ge-0/0/2", "town hall", "office", 1.2e8, 1e9),
    Port("north:ge-0/0/3", "school", "office", 4e7, 1e9),
    Port("south:xe-1/0/0", "fibre to homes, south", "homes", 1.6e9, 1e10),
    Port("south:ge-0/0/1", "cable head-end", "homes", 8e8, 1e9),
    Port("south:ge-0/0/2", "law firm", "office", 2.5e7, 1e8),
    Port("south:ge-0/0/3", "law firm, backups", "backup", 6e7, 1e8),
    Port("south:ge-0/0/4", "web shop", "servers", 1.5e7, 1e8),
    Port("south:ge-0/0/5", "card terminals", "servers", 2e5, 1e8),
    Port("village:ge-0/0/0", "radio link", "homes", 9e7, 1e9),
    Port("village:ge-0/0/1", "dairy", "servers", 3e6, 1e8),
    Port("village:ge-0/0/2", "camp site", "homes", 1.2e7, 1e8),
)
LINKS = tuple(f"{port.name}:{way}" for port in PORTS for way in ("in", "out"))

# The start of the names of the links that each fault hits, its local hour, and its length in hours.
_FAULTS: dict[Kind, tuple[str, float, float]] = {
    "down": ("south:ge-0/0/5:", 3.5, 5),
    "flood": ("south:ge-0/0/4:out", 14, 0.5),
    "reroute": ("core1:ae0:", 19, 3),
    "drop": ("core1:ae2:in", 20.5, 2.5),
    "outage": ("village:", 11, 1.5),
    "ceiling": ("south:ge-0/0/1:in", 16, 7),
    "surge": ("north:ge-0/0/1:out", 9, 4),
    "leak": ("core1:xe-0/0/5:out", 6, 14),
}


@dataclass(frozen=True)
class PlantedFault:
    """A fault over start <= time < end."""

    kind: Kind
    links: tuple[str, ...]
    start: int
    end: int


def isp_traffic(weeks: int = 4, seed: int = 0, end: int | None = None) -> tuple[Table, list[PlantedFault]]:
    """Link loads in bit/s, as `abilene_traffic` gives them. The first ten days have no fault."""
    times, random = window_times(weeks, end), np.random.default_rng(seed)
    clock = _local(times)
    # An evening of football moves every household at once.
    shared = _drift(len(times), 0.01, random)
    columns = [
        port.peak * share * _load(port, clock, shared, random) for port in PORTS for share in (1.0, 0.3)
    ]
    values, planted = np.column_stack(columns), []
    midnights = np.flatnonzero(clock % DAY < WINDOW_SECONDS)[10:-1:2]
    for midnight, kind in zip(midnights, list(_FAULTS) * weeks, strict=False):
        prefix, hour, hours = _FAULTS[kind]
        rows = slice(midnight + int(hour * _HOUR), midnight + int((hour + hours) * _HOUR))
        hit = [column for column, link in enumerate(LINKS) if link.startswith(prefix)]
        _plant(values[rows], hit, kind, random)
        span = times.item(rows.start), times.item(rows.stop)
        planted.append(PlantedFault(kind, tuple(LINKS[column] for column in hit), *span))
    return Table(LINKS, times, np.rint(values), WINDOW_SECONDS), planted


def _local(times: Integers) -> Integers:
    """Seconds since a Monday's midnight, by the local clock."""
    zone = ZoneInfo(TIMEZONE)
    moments = (datetime.fromtimestamp(time, zone) for time in times.tolist())
    return np.array([each.weekday() * DAY + each.hour * 3600 + each.minute * 60 for each in moments])


def _load(port: Port, clock: Integers, shared: Floats, random: np.random.Generator) -> Floats:
    """As a share of the port's usual peak. A small port has few users, and so more noise."""
    hour, count = clock % DAY / 3600, len(clock)
    if port.habit == "homes":
        shape = (0.15 + 0.85 * np.exp(np.cos(2 * np.pi * (hour - 20.5) / 24) - 1) ** 1.2) * np.exp(shared)
    elif port.habit == "office":
        shape = 0.03 + (clock % WEEK < 5 * DAY) * np.clip(np.minimum(hour - 7.5, 18 - hour), 0, 1)
    elif port.habit == "backup":
        night = np.cumsum(np.diff(hour, prepend=0) < -12)
        shape = 0.002 + ((hour >= 1) & (hour < 1 + random.uniform(1, 3, night[-1] + 1)[night]))
    else:
        shape = 0.75 + 0.25 * np.cos(2 * np.pi * (hour - 14) / 24)
    noise = 0.02 * (1e9 / port.peak) ** 0.2
    load: Floats = shape * np.exp(_drift(count, noise / 4, random) + noise * random.standard_t(6, count))
    return load


def _drift(count: int, step: float, random: np.random.Generator) -> Floats:
    """A wander that forgets within some hours."""
    return np.convolve(random.normal(0, step, count), 0.95 ** np.arange(100))[:count]


def _plant(values: Floats, hit: list[int], kind: Kind, random: np.random.Generator) -> None:
    if kind == "reroute":
        # The next port takes it.
        values[:, np.add(hit, 2)] += values[:, hit]
    if kind == "ceiling":
        values[:, hit] = np.minimum(
            values[:, hit], values[0, hit] * random.normal(1, 0.003, (len(values), 1))
        )
    elif kind == "leak":
        values[:, hit] *= np.linspace(1, 3, len(values))[:, None]
    else:
        values[:, hit] *= {"flood": 20.0, "drop": 0.4, "surge": 2.5}.get(kind, 0.0)
