"""Numbers and times as people read them, for summaries and reports."""

import math
from datetime import UTC, datetime

_PREFIXES = ("", "k", "M", "G", "T", "P", "E")
NOT_AVAILABLE = "–"


def percent(share: float) -> str:
    """Two significant digits for small shares, and never 100% for less than all."""
    if not math.isfinite(share):
        return NOT_AVAILABLE
    if 0.995 <= share < 1:
        return f"{min(share, 0.999):.1%}"
    return f"{share:,.0%}" if share >= 0.0995 else f"{share * 100:.2g}%"


def proportion(ratio: float) -> str:
    """Goes before "its load" and the like: "40% of" or "362 times"."""
    return f"{percent(ratio)} of" if ratio < 2 else f"{float(f'{ratio:.3g}'):,.10g} times"


def amount(value: float) -> str:
    """Three significant digits with an SI prefix. The unit is the input's, whatever that is."""
    if not math.isfinite(value):
        return NOT_AVAILABLE
    rounded = float(f"{value:.3g}")
    power = int(math.log10(abs(rounded)) // 3) if rounded else 0
    if not 0 < power < len(_PREFIXES):
        return f"{rounded:.3g}"
    return f"{rounded / 1000**power:.3g} {_PREFIXES[power]}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def duration(seconds: float) -> str:
    for length, unit, least in ((86_400, "days", 2), (3600, "hours", 2), (60, "minutes", 2)):
        if seconds >= least * length:
            return f"{round(seconds / length, 1):g} {unit}"
    return counted(round(seconds), "second")


def moment(time: int) -> str:
    return f"{datetime.fromtimestamp(time, UTC):%Y-%m-%d %H:%M}"
