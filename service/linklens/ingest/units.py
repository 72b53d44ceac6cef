"""The units that traffic is written in, and the factors between them."""

import re
from typing import NamedTuple

BITS_PER_SECOND = "bit/s"

_POWERS = {"": 0, "k": 1, "K": 1, "M": 2, "G": 3, "T": 4, "P": 5, "Mil": 2, "Bil": 3, "Tri": 4}
_PREFIX = "[kKMGTPmg]"
_AMOUNT = "[bB]its?|[bB]ytes?|[bB]"
# Without groups, so that polars can search with it too.
SPELLING = rf"(?:{_PREFIX}i?|µ)?(?:{_AMOUNT}|p)(?:/s(?:ec)?|ps)|(?:{_PREFIX}i?)?(?:{_AMOUNT})|%"
# Grafana's "short" format, which names no unit.
BARE_PREFIX = "K|Mil|Bil|Tri|[kMGT]"
_PARTS = re.compile(rf"(?:({_PREFIX}|µ)(i?))?({_AMOUNT}|p)(/s(?:ec)?|ps)?")


class Unit(NamedTuple):
    """So many of `base`, which is empty for a bare number."""

    factor: float
    base: str


def parse_unit(text: str) -> Unit | None:
    """What 'Mb/s', 'KiB/s' or 'kpps' stands for. Bytes a second become bit/s."""
    if re.fullmatch(BARE_PREFIX, text):
        return Unit(1000.0 ** _POWERS[text], "")
    if not re.fullmatch(SPELLING, text):
        return None
    if not (parts := _PARTS.fullmatch(text)):
        return Unit(1, text)
    prefix, binary, counted, per_second = parts.groups("")
    if prefix == "µ" or text in ("mb/s", "mB/s", "mp/s"):
        # Grafana writes a trickle so. People who type "mbps" or "mbit/s" mean millions.
        factor = 1e-6 if prefix == "µ" else 1e-3
    else:
        factor = (1024.0 if binary else 1000.0) ** _POWERS[prefix.upper()]
    if counted == "p":
        return Unit(factor, "packet/s")
    is_bytes = counted == "B" or counted.lower().startswith("byte")
    if per_second:
        return Unit(factor * (8 if is_bytes else 1), BITS_PER_SECOND)
    return Unit(factor, "B" if is_bytes else "bit")


def conversion(given: str | None, wanted: str | None) -> float | None:
    """The factor from one unit to another, or None if they measure different or unknown things."""
    first, second = parse_unit(given or ""), parse_unit(wanted or "")
    return first.factor / second.factor if first and second and first.base == second.base else None
