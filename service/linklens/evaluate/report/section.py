"""What a section of the report is made of, and the look that its figures share."""

import html
from collections.abc import Sequence
from dataclasses import dataclass

import plotly.graph_objects as go

# From the palette of Okabe and Ito, which colour-blind readers can tell apart.
BLUE, ORANGE, GREEN, RED, PURPLE, SKY = "#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9"
INK, GREY = "#1f2933", "#7b8794"

_LONGEST_TICK = 36
_AXIS = {
    "gridcolor": "#e4e7eb",
    "zeroline": False,
    "automargin": True,
    "exponentformat": "power",
    "ticklabelstandoff": 4,
}
_TEMPLATE = go.layout.Template(
    layout={
        "font": {"family": "system-ui, sans-serif", "size": 13, "color": INK},
        "colorway": [BLUE, ORANGE, GREEN, RED, PURPLE, SKY, GREY],
        "margin": {"l": 60, "r": 20, "t": 40, "b": 50},
        "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom"},
        "xaxis": _AXIS,
        "yaxis": _AXIS,
    }
)


@dataclass(frozen=True)
class Chart:
    """Half-width charts sit side by side. Pass users' text inside `figure` through `plain`."""

    caption: str
    figure: go.Figure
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
class Section:
    """All strings are plain text, which the page escapes."""

    title: str
    summary: str
    parts: Sequence[Chart | Grid] = ()


def figure(x_title: str = "", y_title: str = "", height: int = 360) -> go.Figure:
    return go.Figure(
        layout={"template": _TEMPLATE, "height": height, "xaxis_title": x_title, "yaxis_title": y_title}
    )


def plain(text: str) -> str:
    """Plotly reads tags in labels, links among them. This makes it show the text as it is."""
    return html.escape(text, quote=False)


def link_axis(chart: go.Figure, links: Sequence[str]) -> list[str]:
    """Sets the y axis up with one row for each link, from the top down, and returns the rows' y values."""
    # The tags keep Plotly from taking a name such as "1" for a row number.
    names = [f"<span>{plain(link)}</span>" for link in links]
    half = _LONGEST_TICK // 2
    ticks = [plain(link if len(link) <= _LONGEST_TICK else f"{link[:half]}…{link[-half:]}") for link in links]
    chart.update_yaxes(
        type="category",
        categoryarray=names,
        tickvals=names,
        ticktext=ticks,
        tickfont_size=11,
        range=[len(names) - 0.5, -0.5],
    )
    return names


def rate_axis() -> dict[str, object]:
    """A logarithmic axis of shares, marked in per cent."""
    ticks = [digit * 10.0**power for power in range(-6, 1) for digit in (1, 2, 5)]
    return {"type": "log", "tickvals": ticks, "tickformat": ".2~p"}
