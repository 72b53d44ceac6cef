"""Incidents and amounts in words."""

import math
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from linklens.monitor.incidents.tracking import Peak

_PREFIXES = ("", "k", "M", "G", "T", "P", "E")


def describe_kinship(ordinal: int, name: str | None, real: int, benign: int, outsized: bool) -> str:
    suffix = "th" if ordinal % 100 in (11, 12, 13) else {1: "st", 2: "nd", 3: "rd"}.get(ordinal % 10, "th")
    text = f"The {'first' if ordinal == 1 else f'{ordinal:,}{suffix}'} of its kind"
    if name is not None:
        text += f" ({name})"
    if real and benign:
        text += f", with {real:,} marked real and {benign:,} benign"
    elif real or benign:
        text += f", marked {'real' if real else 'benign'}"
    return f"{text}, but far larger than those before" if outsized else text


def describe(peak: "Peak", unit: str | None) -> str:
    """One line that says where and how much."""
    if not peak.links:
        return "Unusual traffic"
    leading = peak.links[0]
    change = f"{'up' if peak.size >= 0 else 'down'} {readable(abs(peak.size), unit)}"
    load = f"{readable(leading['observed'], unit)}, expected {readable(leading['expected'], unit)}"
    if not peak.flow:
        return f"{leading['link']} {change}: at {load}"
    subject = {
        "flow": f"Flow {peak.flow['flow']}",
        "fan-in": f"Flood towards {peak.flow['router']}, traffic",
        "outage": f"Outage at {peak.flow['router']}, traffic",
    }[peak.flow["kind"]]
    return f"{subject} {change}: {leading['link']} at {load}"


def readable(value: float, unit: str | None) -> str:
    """210 Mbit/s, or 210M without a unit."""
    number, prefix = with_prefix(value)
    return f"{number} {prefix}{unit}" if unit else number + prefix


def with_prefix(value: float) -> tuple[str, str]:
    """Three significant digits of a finite value, and the SI prefix that goes with them, if any."""
    rounded = float(f"{value:.3g}")
    power = int(math.log10(max(abs(rounded), 1))) // 3
    if power >= len(_PREFIXES):
        power = 0
    return f"{rounded / 1000**power:.3g}", _PREFIXES[power]
