"""The same data under other methods and settings, side by side."""

from typing import get_args

from linklens.detect.settings import Method, Retraining
from linklens.evaluate.baseline import link_z_scores
from linklens.evaluate.measures import Outcome, average_precision, caught_at, curves, roc_area
from linklens.evaluate.report.section import Chart, Grid, Section, axis, line
from linklens.evaluate.study import Study
from linklens.evaluate.wording import percent

SWEEP = (1, 2, 4, 10, 20)
METHODS = get_args(Method)
MOST_CURVE_POINTS = 1000


def comparison_section(study: Study) -> Section:
    verdicts = study.verdicts
    detectors = study.variants({method.capitalize(): {"method": method} for method in METHODS}) | {
        "Q alone": Outcome(verdicts.q / verdicts.q_limit, verdicts.q_alarm),
        "Density alone": Outcome(-verdicts.density, verdicts.density_alarm),
        "Per-link z-score": link_z_scores(study.table, study.settings.alpha),
    }
    limits = {
        "Textbook, Q_α (Jackson–Mudholkar)": {"method": "textbook", "limit": "jackson-mudholkar"},
        "Textbook, μ + σc": {"method": "textbook", "limit": "mean-deviation"},
    }
    retraining = {
        f"{method.capitalize()}, {mode}": {"method": method, "retraining": mode}
        for method in METHODS
        for mode in get_args(Retraining)
    }
    return Section(
        "Side by side",
        f"Each row is the same data with one thing changed. {_how_to_read(study)}",
        [
            _grid(
                study,
                f"Detectors. Q and the density are the {study.settings.method} method's. "
                "The z-score compares each link with its own last day.",
                detectors,
            ),
            *(_curves(study, detectors) if study.has_both_labels else ()),
            _grid(study, "The analytic limit of Q.", study.variants(limits)),
            _grid(
                study,
                "Online retraining refits every week. Offline keeps the first week's model.",
                study.variants(retraining),
            ),
            *_sweep(study),
        ],
    )


def _how_to_read(study: Study) -> str:
    if not study.has_both_labels:
        return "Only alarms can be counted: ROC and precision-recall curves need --labels of both kinds."
    return (
        "Caught is the share of abnormal windows that alarmed. Ranked is the share that a threshold, set "
        f"with hindsight for {percent(study.settings.alpha)} false alarms, would catch."
    )


def _grid(study: Study, caption: str, outcomes: dict[str, Outcome]) -> Grid:
    rows = {name: _figures(study, outcome) for name, outcome in outcomes.items()}
    header = ["", *next(iter(rows.values()))]
    return Grid(caption, header, [[name, *figures.values()] for name, figures in rows.items()])


def _figures(study: Study, outcome: Outcome) -> dict[str, str]:
    tally = study.tally(outcome.alarm)
    figures = {"Alarmed": percent(tally.alarm_share), "Runs a week": f"{tally.runs_a_week:.1f}"}
    if not study.has_both_labels:
        return figures
    scores = outcome.score[study.normal], outcome.score[study.abnormal]
    return figures | {
        "False alarms": percent(tally.false_alarms),
        "Caught": percent(tally.caught),
        "Ranked": percent(caught_at(study.settings.alpha, *scores)),
        "ROC area": f"{roc_area(*scores):.3f}",
        "Average precision": f"{average_precision(*scores):.3f}",
    }


def _curves(study: Study, outcomes: dict[str, Outcome]) -> list[Chart]:
    roc, precision = [], []
    for name, outcome in outcomes.items():
        points = curves(outcome.score[study.normal], outcome.score[study.abnormal])
        kept = slice(None, None, len(points.recall) // MOST_CURVE_POINTS + 1)
        # The axis is logarithmic, so no false alarm at all is drawn as half of one.
        least = 0.5 / study.normal.sum()
        false_alarms, recall = points.false_alarms[kept].clip(least), points.recall[kept]
        # A window counts as caught only once its false alarms are paid for: across first, then up.
        roc.append(line(name, [least, *false_alarms, 1], [0, *recall, 1], line={"shape": "hv"}))
        exact = points.precision[kept]
        precision.append(line(name, [0, *recall], [exact[0], *exact], line={"shape": "vh"}))
    whole = {"range": [0, 1.02], "tickformat": ".0%"}
    roc_layout = {
        "height": 440,
        "xaxis": axis("Normal windows that alarm", type="log", dtick=1, tickformat=".2~p"),
        "yaxis": axis("Abnormal windows caught", **whole),
    }
    layout = roc_layout | {
        "xaxis": axis("Recall: abnormal windows caught", **whole),
        "yaxis": axis("Precision: alarms that are true", **whole),
    }
    caption = "ROC curves. The far left, where false alarms are rare, matters most."
    return [
        Chart(caption, roc, roc_layout, half_width=True),
        Chart("Precision-recall curves.", precision, layout, half_width=True),
    ]


def _sweep(study: Study) -> list[Chart]:
    sizes = [size for size in SWEEP if size < len(study.table.links)]
    if len(sizes) < 2:
        return []
    measures = {"false_alarms": "False alarms", "caught": "Abnormal windows caught"}
    charts = []
    for name, title in (measures if study.has_both_labels else {"alarm_share": "Windows that alarm"}).items():
        traces = []
        for method in METHODS:
            outcomes = study.variants({size: {"method": method, "components": size} for size in sizes})
            shares = [getattr(study.tally(outcome.alarm), name) for outcome in outcomes.values()]
            traces.append(line(method.capitalize(), sizes, shares, "lines+markers", cliponaxis=False))
        layout = {
            "xaxis": axis("Components (k)", tickvals=sizes),
            "yaxis": axis(title, rangemode="tozero", tickformat=".2~p"),
        }
        charts.append(Chart(f"{title}, over a sweep of k.", traces, layout, study.has_both_labels))
    return charts
