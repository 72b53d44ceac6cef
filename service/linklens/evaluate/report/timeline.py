"""What happened when: scores and limits over time, the link heatmap and the strongest alarms."""

import math

import numpy as np
import plotly.graph_objects as go
from plotly.subplots import make_subplots

from linklens.arrays import Flags, Floats
from linklens.evaluate.findings import describe_alarms, strongest_runs, top_pages
from linklens.evaluate.report.section import (
    BLUE,
    GREY,
    INK,
    ORANGE,
    RED,
    Chart,
    Grid,
    Heatmap,
    Section,
    date_texts,
    figure,
    packed,
)
from linklens.evaluate.study import Study
from linklens.evaluate.wording import duration

# A browser draws this much at once, and a sheet of paper holds this many links.
MOST_POINTS, MOST_HEATMAP_LINKS = 6000, 30
_MOST_DEVIATIONS = 999
LISTED_RUNS = 10


class _Spans:
    """The scored period in stretches of a few windows, cut so that every event and gap has its true ends."""

    def __init__(self, study: Study) -> None:
        self._rows = slice(int(np.isfinite(study.verdicts.score).argmax()), None)
        times, step = study.table.times[self._rows], study.table.window_seconds
        windows = math.ceil(len(times) / MOST_POINTS)
        events = (time for each in study.incidents for time in (each.start, each.paged, each.end))
        begins = np.isin(study.table.times, [time for time in events if time is not None])
        begins |= study.after_gap | np.diff([study.verdicts.alarm, study.abnormal], prepend=False).any(axis=0)
        begins = begins[self._rows]
        begins[::windows] = True
        self._starts = np.flatnonzero(begins)
        self.edges = np.union1d(times[begins], times[np.roll(begins, -1)] + step)
        self._filled = self.edges.searchsorted(times[begins])
        self.times = np.array(date_texts(self.edges[:-1]))
        self.note = f" Each point is the extreme of up to {duration(windows * step)}." if windows > 1 else ""

    def extreme(self, values: Floats, pick: np.ufunc = np.fmax) -> Floats:
        """A gap is NaN."""
        result = np.full((len(self.times), *values.shape[1:]), np.nan)
        result[self._filled] = pick.reduceat(values[self._rows], self._starts)
        return result

    def any(self, flags: Flags) -> Flags:
        return self.extreme(flags.astype(np.float64)) > 0


def timeline_section(study: Study) -> Section:
    spans, (header, rows) = _Spans(study), strongest_runs(study, LISTED_RUNS)
    return Section(
        "Window by window",
        f"An alarm marks one unusual window, and pages nobody by itself. {' '.join(describe_alarms(study))} "
        "Drag across a chart to zoom, and double-click to go back. On a phone, first tap its magnifier.",
        [
            _scores(study, spans),
            _heatmap(study, spans),
            Grid(
                "The strongest runs of alarms, each at its peak.",
                header,
                rows,
                text_columns=header.index("Observed"),
            ),
        ],
    )


def _scores(study: Study, spans: _Spans) -> Chart:
    verdicts = study.verdicts
    chart = make_subplots(
        4,
        1,
        shared_xaxes=True,
        row_heights=[0.13, 0.37, 0.25, 0.25],
        vertical_spacing=0.04,
        figure=figure(height=680),
    )
    panels = (
        ("Score", verdicts.score, verdicts.score_limit, np.fmax),
        ("Q", verdicts.q, verdicts.q_limit, np.fmax),
        ("Density", verdicts.density, verdicts.density_limit, np.fmin),
    )
    for row, (name, values, limits, pick) in enumerate(panels, 2):
        _add_panel(chart, row, name, spans, spans.extreme(values, pick), spans.extreme(limits))
    chart.update_traces(mode="lines")
    chart.update_yaxes(showline=True, linecolor=GREY, title_standoff=12)
    _add_marks(chart, study, spans)
    chart.update_xaxes(type="date", range=spans.times[[0, -1]])
    chart.update_xaxes(title="Time (UTC)", row=4)
    return Chart(
        "The score decides the alarm. Q is the part of a window that the normal subspace does not explain, "
        "and the density is low when few recent windows look alike. Dotted lines mark new models."
        f"{spans.note}",
        chart,
    )


def _add_panel(chart: go.Figure, row: int, name: str, spans: _Spans, values: Floats, limits: Floats) -> None:
    place = {"x": spans.times, "row": row, "col": 1}
    chart.add_scatter(y=values, name=name, line={"color": BLUE, "width": 1}, showlegend=False, **place)
    line = {"color": INK, "width": 1.5}
    chart.add_scatter(y=limits, name="Limit", line=line, legendgroup="limit", showlegend=row == 2, **place)
    scale = {"nticks": 4} if name == "Score" else _log_scale(np.append(values, limits))
    chart.update_yaxes(scale, title=name, row=row)


def _log_scale(values: Floats) -> dict[str, object]:
    """With three ticks. Plotly's own overprint each other on a short axis that spans about a decade."""
    shown = values[values > 0]
    ticks = np.geomspace(shown.min(), shown.max(), 7)[1::2].tolist() if len(shown) else []
    return {"type": "log", "tickvals": sorted({float(f"{tick:.2g}") for tick in ticks}), "tickformat": ".2~g"}


def _add_marks(chart: go.Figure, study: Study, spans: _Spans) -> None:
    verdicts = study.verdicts
    marks = {
        "Page": (np.isin(verdicts.time, [page.time for page in study.pages]), INK),
        "Alarm": (verdicts.alarm & study.judged, RED),
        "First-week alarm": (verdicts.alarm & ~study.judged, GREY),
        "Labelled abnormal": (study.abnormal, ORANGE),
    }
    for name, (flags, colour) in marks.items():
        times = spans.times[spans.any(flags)]
        lane = {"Labelled abnormal": "Label", "Page": "Page"}.get(name, "Alarm")
        marker = {"symbol": "line-ns-open", "color": colour, "size": 14}
        chart.add_scatter(
            x=times, y=[lane] * len(times), name=name, mode="markers", marker=marker, row=1, col=1
        )
    chart.update_yaxes(type="category", showgrid=False, fixedrange=True, row=1)
    changes = spans.times[spans.any(np.diff(verdicts.model_version, prepend=0) > 0)]
    line = {"color": GREY, "width": 1, "dash": "dot"}
    chart.update_layout(
        shapes=[
            {"type": "line", "x0": x, "x1": x, "y0": 0, "y1": 1, "yref": "paper", "line": line}
            for x in changes
        ]
    )


def _heatmap(study: Study, spans: _Spans) -> Heatmap:
    links = study.table.links
    incidents = [page.incident for page in top_pages(study)]
    incidents += sorted(study.incidents, key=lambda each: (each.provisional, -each.peak.score))
    ranked = [each.links[0] for each in incidents] + [links[column] for column in study.busiest_first]
    shown = sorted(list(dict.fromkeys(ranked))[:MOST_HEATMAP_LINKS])
    deviation = study.verdicts.deviation[:, [study.columns[link] for link in shown]]
    high, low = (spans.extreme(deviation, pick) for pick in (np.fmax, np.fmin))
    extreme = np.where(high >= -low, high, low).clip(-_MOST_DEVIATIONS, _MOST_DEVIATIONS)
    which = (
        f"{len(shown)} of the {len(links):,} links, those with incidents first,"
        if len(shown) < len(links)
        else "each link"
    )
    return Heatmap(
        f"How far {which} ran above (red) or below (blue) what was expected, in usual deviations. "
        "Each name stands above its strip, dark grey is unknown, and times are in UTC.",
        {"links": shown, "edges": packed(spans.edges, "f8"), "values": packed(extreme.T, "f4")},
    )
