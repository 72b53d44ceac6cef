"""What happened when: scores and limits over time, the link heatmap and the strongest alarms."""

import math
from collections.abc import Iterator

import numpy as np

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
    Plot,
    Section,
    axis,
    date_texts,
    line,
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
    panels = (
        ("Score", verdicts.score, verdicts.score_limit, np.fmax, [0.52, 0.845]),
        ("Q", verdicts.q, verdicts.q_limit, np.fmax, [0.26, 0.48]),
        ("Density", verdicts.density, verdicts.density_limit, np.fmin, [0, 0.22]),
    )
    new_models = spans.times[spans.any(np.diff(verdicts.model_version, prepend=0) > 0)]
    dotted = {
        "type": "line",
        "y0": 0,
        "y1": 1,
        "yref": "paper",
        "line": {"color": GREY, "width": 1, "dash": "dot"},
    }
    frame = {"showline": True, "linecolor": GREY}
    layout = {
        "height": 680,
        "xaxis": axis("Time (UTC)", type="date", range=spans.times[[0, -1]], anchor="y4"),
        "yaxis": frame | {"type": "category", "showgrid": False, "fixedrange": True, "domain": [0.885, 1]},
        "shapes": [dotted | {"x0": time, "x1": time} for time in new_models.tolist()],
    }
    traces = []
    for row, (name, values, limits, pick, domain) in enumerate(panels, 2):
        values, limits = spans.extreme(values, pick), spans.extreme(limits)
        scale = {"nticks": 4} if name == "Score" else _log_scale(np.append(values, limits))
        layout[f"yaxis{row}"] = frame | scale | {"title": {"text": name, "standoff": 12}, "domain": domain}
        limit = {"line": {"color": INK, "width": 1.5}, "legendgroup": "limit", "showlegend": row == 2}
        own = {"line": {"color": BLUE, "width": 1}, "showlegend": False}
        for label, series, look in ((name, values, own), ("Limit", limits, limit)):
            traces.append(line(label, spans.times, series, yaxis=f"y{row}") | look)
    return Chart(
        "The score decides the alarm. Q is the part of a window that the normal subspace does not explain, "
        "and the density is low when few recent windows look alike. Dotted lines mark new models."
        f"{spans.note}",
        [*traces, *_marks(study, spans)],
        layout,
    )


def _log_scale(values: Floats) -> dict[str, object]:
    """With three ticks. Plotly's own overprint each other on a short axis that spans about a decade."""
    shown = values[values > 0]
    ticks = np.geomspace(shown.min(), shown.max(), 7)[1::2].tolist() if len(shown) else []
    return {"type": "log", "tickvals": sorted({float(f"{tick:.2g}") for tick in ticks}), "tickformat": ".2~g"}


def _marks(study: Study, spans: _Spans) -> Iterator[Plot]:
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
        yield line(name, times, [lane] * len(times), "markers", marker=marker)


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
