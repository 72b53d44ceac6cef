"""Names of links: which are allowed, which are the same, and what they say."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache
from typing import Literal, NamedTuple

MAX_LINK_NAME = 200

Way = Literal["in", "out"]
WAYS: tuple[Way, Way] = ("in", "out")

_WAY_NAMED: dict[str, Way] = {way: way for way in WAYS}
_ALLOWED = re.compile(rf"[^\x00-\x1f\x7f-\x9f\ud800-\udfff]{{1,{MAX_LINK_NAME}}}")
_NO_BREAK_SPACES = str.maketrans("\u00a0\u2007\u202f", "   ")
# A device that is polled at HOST:NUMBER keeps its number, and one at an IPv6 address its brackets.
_DEVICE = re.compile(r"((?:\[[^\]]+\]|[^:]+)(?::\d+(?=:.+:))?):")


class LinkName(NamedTuple):
    """The parts of DEVICE:PORT:in. `port` includes the device, and is the whole name if there is no way."""

    device: str | None
    port: str
    way: Way | None


# The wiring, the pager and the patterns all ask about every link, and again whenever one comes or goes.
@lru_cache(maxsize=1 << 16)
def parse_link(name: str) -> LinkName:
    """Any name can be read: FROM:TO has a device and no way, and a plain word has neither."""
    device = _DEVICE.match(name)
    port, colon, end = name.rpartition(":")
    way = _WAY_NAMED.get(end) if colon else None
    return LinkName(device[1] if device else None, port if way else name, way)


def reverses(names: Sequence[str]) -> list[int]:
    """For each link, the place of its port's other direction, or else its own."""
    found, parts = list(range(len(names))), list(map(parse_link, names))
    outputs = {port: place for place, (_, port, way) in enumerate(parts) if way == "out"}
    for place, (_, port, way) in enumerate(parts):
        if way == "in" and (other := outputs.get(port)) is not None:
            found[place], found[other] = other, place
    return found


def links_of(port: str) -> list[str]:
    return [f"{port}:{way}" for way in WAYS]


def is_link_name(name: str) -> bool:
    """Whether the name is short enough, not empty and free of control characters."""
    return _ALLOWED.fullmatch(name) is not None


def same_name(name: str) -> str:
    """The form in which names are compared. Spellings that look alike on a screen are one link."""
    return name if name.isascii() else unicodedata.normalize("NFC", name).translate(_NO_BREAK_SPACES)
