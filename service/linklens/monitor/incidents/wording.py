"""Incidents and amounts in words."""

import math

from linklens.monitor.incidents.incident import Incident, Peak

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


def describe(incident: Incident, unit: str | None) -> str:
    """One line that says what happened, where, and how much."""
    peak = incident.peak
    if not peak.links:
        return "Unusual traffic"
    leading = peak.links[0]
    link = f"{leading['link']} ({peak.description})" if peak.description else leading["link"]
    if incident.kind in ("down", "reroute", "missing"):
        return _describe_loss(incident, link, unit)
    load = f"{_load(leading['observed'], peak, unit)}, expected {readable(leading['expected'], unit)}"
    change = f"{'up' if peak.size >= 0 else 'down'} {readable(abs(peak.size), unit)}"
    if incident.kind == "saturation":
        return f"{_with_others(link, peak)} saturated: held at {load}"
    if peak.flow:
        subject = {
            "flow": f"Flow {peak.flow['flow']}",
            "fan-in": f"Flood towards {peak.flow['router']}, traffic",
            "outage": f"Outage at {peak.flow['router']}, traffic",
        }[peak.flow["kind"]]
        return f"{subject} {change}: {link} at {load}"
    if incident.kind == "flood":
        return f"{_with_others(link, peak)} flooded: at {load}"
    moved = f"{'rose' if peak.size >= 0 else 'fell'} by {readable(abs(peak.size), unit)}"
    return f"{link} {moved}: at {load}"


def _describe_loss(incident: Incident, link: str, unit: str | None) -> str:
    peak = incident.peak
    state = "not reporting" if incident.kind == "missing" else "shut down" if incident.is_shut else "down"
    text = f"{_with_others(link, peak)} {state}"
    if peak.detour:
        return f"{text}, and {readable(peak.detour['size'], unit)} moved to {peak.detour['link']}"
    return f"{text}: expected {_load(peak.links[0]['expected'], peak, unit)}"


def _with_others(link: str, peak: Peak) -> str:
    if peak.count < 2:
        return f"{link} is"
    if peak.count == 2:
        return f"{link} and {peak.links[1]['link']} are"
    return f"{link} and {peak.count - 1:,} more links are"


def _load(value: float, peak: Peak, unit: str | None) -> str:
    share = f" ({value / peak.capacity:.0%} of capacity)" if peak.capacity else ""
    return readable(value, unit) + share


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
