"""What is known of a link besides its traffic, and how feeds report it."""

import math
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from linklens.ingest.limits import MAX_LINKS
from linklens.naming.links import MAX_LINK_NAME, same_name

PortStatus = Literal["up", "down"]
# Of each pair, the second counts only without the first. `alias` is a label on the counters themselves.
Fact = Literal["description", "alias", "speed", "rough_speed", "admin", "rough_admin", "oper", "rough_oper"]
Statement = tuple[tuple[Fact, str | float], ...]
# The fact behind each field of `LinkFacts`.
FACTS: dict[str, Fact] = {
    "description": "description",
    "capacity": "speed",
    "admin_status": "admin",
    "oper_status": "oper",
}

# Room for a network's links, and for as many ports that have no counter or have been renamed.
MAX_PORTS = 2 * MAX_LINKS
# Enough for a port that flaps through the two hours that Prometheus sends after an outage.
_MOST_CHANGES = 32
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]+")


@dataclass(frozen=True, slots=True)
class LinkFacts:
    """None is unknown. The capacity is in bit/s. A port that was shut has the `admin_status` down."""

    description: str | None = None
    capacity: float | None = None
    admin_status: PortStatus | None = None
    oper_status: PortStatus | None = None


@dataclass(frozen=True, slots=True, eq=False)
class PortSeries:
    """A series that tells of a port. `read` turns one of its values into what that says about `links`."""

    links: tuple[str, ...]
    labels: str | None
    read: Callable[[float | str], Statement]


# A series, a time in milliseconds, and its value then.
Report = tuple[PortSeries, int, float | str]


class Known(NamedTuple):
    """A fact's value since a time in seconds. `past` has the states or speeds before it, oldest first."""

    value: Any
    since: float
    past: tuple[tuple[Any, float], ...] = ()

    def spans(self) -> list[tuple[Any, float, float]]:
        """Each value with its start and its end, which is infinity for the present one."""
        changes = [*self.past, (self.value, self.since)]
        ends = [*(since for _, since in changes[1:]), math.inf]
        return [(value, since, end) for (value, since), end in zip(changes, ends, strict=True)]


Port = dict[Fact, Known]
_UNKNOWN = Known(None, 0.0)


def description(text: str) -> str:
    """A device's free text as one line of a bounded length."""
    return _CONTROL.sub(" ", same_name(text[:MAX_LINK_NAME])).strip()


def while_one(statement: Statement, value: float | str) -> Statement:
    """Reads a series that says one thing, and is 1 for as long as that holds."""
    return statement if value == 1 else ()


def take_reports(
    ports: dict[str, Port], reports: Iterable[Report], name_of: Callable[[str, str | None], str]
) -> set[str]:
    """Update the ports, which are by link name, and return the names of those that changed."""
    changed = set()
    for series, time, value in reports:
        statement = series.read(value)
        for link in series.links:
            name = name_of(link, series.labels)
            port = ports.get(name)
            for fact, said in statement:
                known = port.get(fact, _UNKNOWN) if port else _UNKNOWN
                # An older report comes from a server that is catching up.
                if known.value == said or time / 1000 < known.since or (known is _UNKNOWN and not said):
                    continue
                if port is None and len(ports) >= MAX_PORTS:
                    break
                port = ports.setdefault(name, {})
                has_past = known is not _UNKNOWN and fact not in ("description", "alias")
                past = (*known.past, (known.value, known.since))[-_MOST_CHANGES:] if has_past else ()
                port[fact] = Known(said, time / 1000, past)
                changed.add(name)
    return changed


def facts_of(port: Mapping[Fact, Known]) -> LinkFacts:
    admin, oper = status_of(port, "admin").value, status_of(port, "oper").value
    return LinkFacts(
        _either(port, "description", "alias").value or None,
        capacity_of(port),
        admin if admin in ("up", "down") else None,
        oper if oper in ("up", "down") else None,
    )


def capacity_of(port: Mapping[Fact, Known]) -> float | None:
    rounded, exact = port.get("speed", _UNKNOWN).value, port.get("rough_speed", _UNKNOWN).value
    return finer_speed(rounded or 0, exact or 0) or None


def finer_speed(rounded: float, exact: float) -> float:
    """ifHighSpeed is in whole Mbit/s. ifSpeed has the rest, unless it has overflowed. 0 is unknown."""
    return exact if exact and (not rounded or abs(exact - rounded) < 1e6) else rounded


def status_of(port: Mapping[Fact, Known], which: Literal["admin", "oper"]) -> Known:
    return _either(port, which, "rough_admin" if which == "admin" else "rough_oper")


def last_down(status: Known) -> tuple[float, float]:
    """The start and end of the latest period in which the status was down. It is empty if there was none."""
    downs = [(start, end) for value, start, end in status.spans() if value == "down"]
    return downs[-1] if downs else (math.inf, 0.0)


def speed_of(port: Mapping[Fact, Known]) -> Known:
    return _either(port, "speed", "rough_speed")


def _either(port: Mapping[Fact, Known], first: Fact, second: Fact) -> Known:
    return port.get(first) or port.get(second, _UNKNOWN)
