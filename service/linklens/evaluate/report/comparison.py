"""The same data under other methods and settings, side by side."""

from typing import get_args

from linklens.detect.settings import Method, Retraining
from linklens.evaluate.baseline import link_z_scores
from linklens.evaluate.measures import Outcome, average_precision, caught_at, curves, roc_area
from linklens.evaluate.report.section import Chart, Grid, Section, figure
from linklens.evaluate.study import Study
from linklens.evaluate.wording import percent

SWEEP = (1, 2, 4, 6, 10, 15, 20)
METHODS = get_args(Method)
MOST_CURVE_POINTS = 1000


def comparison_section(study: Study) -> Section:
    verdicts = study.verdicts
    detectors = _outcomes(study, {method.capitalize(): {"method": method} for method in METHODS}) | {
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
            _grid(study, "The analytic limit of Q.", _outcomes(study, limits)),
            _grid(
                study,
                "Online retraining refits every week. Offline keeps the first week's model.",
                _outcomes(study, retraining),
            ),
            *_sweep(study),
        ],
    )


def _outcomes(study: Study, changes: dict[str, dict[str, str]]) -> dict[str, Outcome]:
    return dict(zip(changes, study.variants(changes.values()), strict=True))


def _how_to_read(study: Study) -> str:
    if not study.has_both_labels:
        return "Only the number of alarms can be compared: ROC and precision-recall curves need --labels."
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
    roc = figure("Normal windows that alarm", "Abnormal windows caught", height=440)
    precision = figure("Recall: abnormal windows caught", "Precision: alarms that are true", height=440)
    for name, outcome in outcomes.items():
        points = curves(outcome.score[study.normal], outcome.score[study.abnormal])
        kept = slice(None, None, len(points.recall) // MOST_CURVE_POINTS + 1)
        # The axis is logarithmic, so no false alarm at all is drawn as half of one.
        least = 0.5 / study.normal.sum()
        false_alarms, recall = points.false_alarms[kept].clip(least), points.recall[kept]
        # A window counts as caught only once its false alarms are paid for: across first, then up.
        line = {"name": name, "mode": "lines"}
        roc.add_scatter(x=[least, *false_alarms, 1], y=[0, *recall, 1], line_shape="hv", **line)
        exact = points.precision[kept]
        precision.add_scatter(x=[0, *recall], y=[exact[0], *exact], line_shape="vh", **line)
    whole = {"range": [0, 1.02], "tickformat": ".0%"}
    roc.update_layout(xaxis={"type": "log", "dtick": 1, "tickformat": ".2~p"}, yaxis=whole)
    precision.update_layout(xaxis=whole, yaxis=whole)
    return [
        Chart("ROC curves. The far left, where false alarms are rare, matters most.", roc, half_width=True),
        Chart("Precision-recall curves.", precision, half_width=True),
    ]


def _sweep(study: Study) -> list[Chart]:
    sizes = [size for size in SWEEP if size < len(study.table.links)]
    if len(sizes) < 2:
        return []
    measures = {"false_alarms": "False alarms", "caught": "Abnormal windows caught"}
    charts = []
    for name, title in (measures if study.has_both_labels else {"alarm_share": "Windows that alarm"}).items():
        chart = figure("Components (k)", title, height=320)
        for method in METHODS:
            outcomes = study.variants({"method": method, "components": size} for size in sizes)
            shares = [getattr(study.tally(outcome.alarm), name) for outcome in outcomes]
            chart.add_scatter(
                x=sizes, y=shares, name=method.capitalize(), mode="lines+markers", cliponaxis=False
            )
        chart.update_layout(xaxis_tickvals=sizes, yaxis={"rangemode": "tozero", "tickformat": ".2~p"})
        charts.append(Chart(f"{title}, over a sweep of k.", chart, half_width=study.has_both_labels))
    return charts
