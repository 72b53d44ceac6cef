"""What happened when: scores and limits over time, the link heatmap and the strongest alarms."""

import math

import numpy as np
import plotly.graph_objects as go
from plotly.subplots import make_subplots

from linklens.arrays import Flags, Floats
from linklens.evaluate.findings import strongest_runs
from linklens.evaluate.report.section import (
    BLUE,
    GREY,
    INK,
    ORANGE,
    RED,
    Chart,
    Grid,
    Section,
    figure,
    link_axis,
)
from linklens.evaluate.study import Study
from linklens.evaluate.wording import duration

# A browser draws this much at once, and a screen shows no more.
MOST_POINTS, MOST_HEATMAP_COLUMNS, MOST_HEATMAP_LINKS = 6000, 500, 60
HEATMAP_RANGE = 10
LISTED_RUNS = 10


class _Buckets:
    """Equal spans of time over the scored period. A span with no window is NaN, which draws as a gap."""

    def __init__(self, study: Study, most: int) -> None:
        times, step = study.table.times, study.table.window_seconds
        self._rows = slice(int(np.isfinite(study.verdicts.score).argmax()), None)
        times = times[self._rows]
        self.seconds = step * math.ceil((np.ptp(times) / step + 1) / most)
        self._filled, self._starts = np.unique((times - times[0]) // self.seconds, return_index=True)
        # Plotly reads a number on a date axis in the reader's own zone, and a text as it is.
        self.times = (
            (times[0] + self.seconds * np.arange(self._filled[-1] + 1)).astype("datetime64[s]").astype(str)
        )
        self.note = "" if self.seconds == step else f" Each point is the extreme of {duration(self.seconds)}."

    def extreme(self, values: Floats, pick: np.ufunc = np.fmax) -> Floats:
        result = np.full((len(self.times), *values.shape[1:]), np.nan)
        result[self._filled] = pick.reduceat(values[self._rows], self._starts)
        return result

    def any(self, flags: Flags) -> Flags:
        return self.extreme(flags.astype(np.float64)) > 0


def timeline_section(study: Study) -> Section:
    header, rows = strongest_runs(study, LISTED_RUNS)
    return Section(
        "What it would have said",
        "The score decides the alarm. Q is the part of a window that the normal subspace does not explain, "
        "and the density is low when few recent windows look alike. Drag across a chart to zoom, "
        "and double-click to go back.",
        [
            _scores(study),
            _heatmap(study),
            Grid("The strongest runs of alarms, each at its peak.", header, rows, text_columns=3),
        ],
    )


def _scores(study: Study) -> Chart:
    verdicts, buckets = study.verdicts, _Buckets(study, MOST_POINTS)
    chart = make_subplots(
        4,
        1,
        shared_xaxes=True,
        row_heights=[0.1, 0.4, 0.25, 0.25],
        vertical_spacing=0.04,
        figure=figure(height=680),
    )
    panels = (
        ("Score", verdicts.score, verdicts.score_limit, np.fmax),
        ("Q", verdicts.q, verdicts.q_limit, np.fmax),
        ("Density", verdicts.density, verdicts.density_limit, np.fmin),
    )
    for row, (name, values, limits, pick) in enumerate(panels, 2):
        _add_panel(chart, row, name, buckets, buckets.extreme(values, pick), buckets.extreme(limits))
    chart.update_traces(mode="lines")
    chart.update_yaxes(showline=True, linecolor=GREY, title_standoff=12)
    _add_marks(chart, study, buckets)
    chart.update_xaxes(type="date", range=buckets.times[[0, -1]])
    chart.update_xaxes(title="Time (UTC)", row=4)
    return Chart(f"Scores and limits. Dotted lines mark new models.{buckets.note}", chart)


def _add_panel(
    chart: go.Figure, row: int, name: str, buckets: _Buckets, values: Floats, limits: Floats
) -> None:
    place = {"x": buckets.times, "row": row, "col": 1}
    chart.add_scatter(y=values, name=name, line={"color": BLUE, "width": 1}, showlegend=False, **place)
    line = {"color": INK, "width": 1.5}
    chart.add_scatter(y=limits, name="Limit", line=line, legendgroup="limit", showlegend=row == 2, **place)
    scale = "linear" if name == "Score" else "log"
    chart.update_yaxes(title=name, type=scale, minorloglabels="complete", nticks=4, row=row)


def _add_marks(chart: go.Figure, study: Study, buckets: _Buckets) -> None:
    verdicts = study.verdicts
    marks = {
        "Alarm": (verdicts.alarm & study.judged, RED),
        "First-week alarm": (verdicts.alarm & ~study.judged, GREY),
        "Labelled abnormal": (study.abnormal, ORANGE),
    }
    for name, (flags, colour) in marks.items():
        times = buckets.times[buckets.any(flags)]
        lane = "Label" if name.startswith("Labelled") else "Alarm"
        marker = {"symbol": "line-ns-open", "color": colour, "size": 14}
        chart.add_scatter(
            x=times, y=[lane] * len(times), name=name, mode="markers", marker=marker, row=1, col=1
        )
    chart.update_yaxes(type="category", showgrid=False, fixedrange=True, row=1)
    changes = buckets.times[buckets.any(np.diff(verdicts.model_version, prepend=0) > 0)]
    line = {"color": GREY, "width": 1, "dash": "dot"}
    chart.update_layout(
        shapes=[
            {"type": "line", "x0": x, "x1": x, "y0": 0, "y1": 1, "yref": "paper", "line": line}
            for x in changes
        ]
    )


def _heatmap(study: Study) -> Chart:
    buckets, links = _Buckets(study, MOST_HEATMAP_COLUMNS), study.table.links
    high, low = (buckets.extreme(study.verdicts.deviation, pick) for pick in (np.fmax, np.fmin))
    extreme = np.where(high >= -low, high, low)
    # The high power makes one real event outweigh weeks of ordinary noise.
    unrest = np.nansum(np.minimum(np.abs(extreme), HEATMAP_RANGE) ** 8, axis=0)
    shown = sorted(np.argsort(-unrest)[:MOST_HEATMAP_LINKS].tolist(), key=links.__getitem__)
    chart = figure("Time (UTC)", height=max(130 + 15 * len(shown), 260))
    chart.add_heatmap(
        x=buckets.times,
        y=link_axis(chart, [links[column] for column in shown]),
        z=np.clip(extreme[:, shown].T, -1e9, 1e9).astype(np.float32),
        zmin=-HEATMAP_RANGE,
        zmax=HEATMAP_RANGE,
        # Ordinary noise stays pale, so that events stand out.
        colorscale=[[0, BLUE], [0.38, "#f3f8fb"], [0.5, "#fbfbfb"], [0.62, "#fdf6f1"], [1, RED]],
        colorbar={"thickness": 12, "outlinewidth": 0},
        hoverongaps=False,
        hovertemplate="%{y}<br>%{x}<br>%{z:+.1f} usual deviations<extra></extra>",
    )
    chart.update_layout(plot_bgcolor="#d9dde2", xaxis_showgrid=False, yaxis_showgrid=False, margin_t=10)
    which = (
        f"the {len(shown)} most restless of {len(links):,} links" if len(shown) < len(links) else "each link"
    )
    return Chart(
        f"How far {which} ran above (red) or below (blue) what was expected, in usual deviations. "
        f"Grey is unknown.{buckets.note}",
        chart,
    )
