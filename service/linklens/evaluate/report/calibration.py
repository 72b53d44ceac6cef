"""Whether the detector keeps to the false-alarm rate that is asked of it."""

from typing import get_args

from linklens.detect.settings import Method
from linklens.evaluate.measures import share
from linklens.evaluate.report.section import GREY, Chart, Grid, Section, figure, rate_axis
from linklens.evaluate.study import Study
from linklens.evaluate.wording import percent

REQUESTED_RATES = (0.001, 0.002, 0.005, 0.01, 0.02, 0.05)


def calibration_section(study: Study) -> Section:
    requested, labelled = sorted({*REQUESTED_RATES, study.settings.alpha}), study.normal.any()
    chart = figure(
        "Requested (α)", "Measured on normal windows" if labelled else "Share of windows that alarm"
    )
    for method in get_args(Method):
        outcomes = study.variants({"method": method, "alpha": alpha} for alpha in requested)
        rates = [share(outcome.alarm[study.calm]) for outcome in outcomes]
        chart.add_scatter(x=requested, y=rates, name=method.capitalize(), mode="lines+markers")
    chart.add_scatter(
        x=requested, y=requested, name="As asked", mode="lines", line={"color": GREY, "dash": "dash"}
    )
    chart.update_layout(xaxis=rate_axis(), yaxis=rate_axis())

    columns = {"Alarmed": "alarm_share"} | ({"False": "false_alarms"} if labelled else {})
    columns |= {"Caught": "caught"} if study.abnormal.any() else {}
    rows = []
    for alpha, outcome in zip(requested, study.variants({"alpha": each} for each in requested), strict=True):
        tally = study.tally(outcome.alarm)
        shares = [percent(getattr(tally, name)) for name in columns.values()]
        rows.append([percent(alpha), *shares, f"{tally.runs_a_week:.1f}"])
    return Section(
        "False alarms, asked for and measured",
        "α is the share of calm windows that may alarm. Each point is a full backtest at that α. "
        + (
            "A calibrated detector stays on or below the dashed line."
            if labelled
            else "With no normal labels, real anomalies count too, so the false-alarm rate is at most this."
        ),
        [
            Chart("Both axes are logarithmic, so a rate of zero is left out.", chart, half_width=True),
            Grid(
                f"What another α would do with the {study.settings.method} detector, in shares of windows.",
                ["α", *columns, "Runs a week"],
                rows,
                half_width=True,
            ),
        ],
    )
