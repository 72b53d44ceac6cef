"""Amounts as people read them."""

import math

_PREFIXES = ("", "k", "M", "G", "T", "P", "E")


def readable(value: float, unit: str | None) -> str:
    """Three significant digits of a finite value: 210 Mbit/s, or 210M without a unit."""
    rounded = float(f"{value:.3g}")
    power = int(math.log10(max(abs(rounded), 1))) // 3
    if power >= len(_PREFIXES):
        power = 0
    number, prefix = f"{rounded / 1000**power:.3g}", _PREFIXES[power]
    return f"{number} {prefix}{unit}" if unit else number + prefix


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
