"""What a section of the report is made of, and the look that its figures share."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from linklens.arrays import Integers

# From the palette of Okabe and Ito, which colour-blind readers can tell apart.
BLUE, ORANGE, GREEN, RED, PURPLE, SKY = "#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9"
INK, GREY = "#1f2933", "#7b8794"

# Plotly's own JSON. Its Python classes take longer to check a figure than the backtest takes to run.
Plot = dict[str, Any]

_AXIS = {
    "gridcolor": "#e4e7eb",
    "zeroline": False,
    "automargin": True,
    "exponentformat": "power",
    "ticklabelstandoff": 4,
}
LAYOUT = {
    "font": {"family": "system-ui, sans-serif", "size": 13, "color": INK},
    "colorway": [BLUE, ORANGE, GREEN, RED, PURPLE, SKY, GREY],
    "margin": {"l": 40, "r": 16, "t": 28, "b": 40},
    "legend": {"orientation": "h", "x": 0, "xref": "container", "y": 0, "yref": "container"},
    "xaxis": _AXIS,
    "yaxis": _AXIS,
}


@dataclass(frozen=True)
class Chart:
    """Half-width charts sit side by side. Plotly reads tags, so its parts hold no text from users."""

    caption: str
    traces: Sequence[Plot]
    layout: Plot
    half_width: bool = False


@dataclass(frozen=True)
class Grid:
    """A table whose first `text_columns` are set left, and the rest, being numbers, right."""

    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    text_columns: int = 1
    folded: bool = False
    half_width: bool = False


@dataclass(frozen=True)
class Heatmap:
    """The page draws it anew for each zoom. `cells` holds its links, times and values."""

    caption: str
    cells: dict[str, Any]


@dataclass(frozen=True)
class WiringMap:
    """The console's own script draws it."""

    caption: str
    map: dict[str, Any]


@dataclass(frozen=True)
class Story:
    """An incident in one line, which opens to a chart of each of `series`."""

    id: int
    when: str
    severity: str
    summary: str
    details: str
    series: dict[str, dict[str, Any]]


@dataclass(frozen=True)
class Stories:
    caption: str
    stories: Sequence[Story]
    folded: bool = False


@dataclass(frozen=True)
class Section:
    """All strings are plain text, which the page escapes."""

    title: str
    summary: str
    parts: Sequence[Chart | Grid | Heatmap | WiringMap | Stories] = ()


def axis(title: str, **options: Any) -> Plot:
    return {"title": {"text": title}, **options}


def line(name: str, x: Any, y: Any, mode: str = "lines", **options: Any) -> Plot:
    return {"name": name, "x": x, "y": y, "mode": mode, **options}


def packed(values: NDArray[Any], dtype: str) -> dict[str, str]:
    """An array in the compact form that Plotly reads."""
    return {"dtype": dtype, "bdata": base64.b64encode(values.astype(f"<{dtype}").tobytes()).decode()}


def date_texts(times: Integers) -> list[str]:
    """Plotly reads a number on a date axis in the reader's own zone, and a text as it is."""
    texts: list[str] = times.astype("datetime64[s]").astype(str).tolist()
    return texts
