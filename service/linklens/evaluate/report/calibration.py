"""Whether the detector keeps to the false-alarm rate that is asked of it."""

from typing import get_args

from linklens.detect.settings import Method
from linklens.evaluate.measures import share
from linklens.evaluate.report.section import GREY, Chart, Grid, Section, axis, line
from linklens.evaluate.study import Study
from linklens.evaluate.wording import percent

REQUESTED_RATES = (0.001, 0.005, 0.02, 0.05)
_TICKS = [digit * 10.0**power for power in range(-6, 1) for digit in (1, 2, 5)]
_RATES = {"type": "log", "tickvals": _TICKS, "tickformat": ".2~p"}


def calibration_section(study: Study) -> Section:
    requested, labelled = sorted({*REQUESTED_RATES, study.settings.alpha}), study.normal.any()
    traces, calm = [], study.normal if labelled else study.judged & ~study.abnormal
    for method in get_args(Method):
        outcomes = study.variants({alpha: {"method": method, "alpha": alpha} for alpha in requested})
        rates = [share(outcome.alarm[calm]) for outcome in outcomes.values()]
        traces.append(line(method.capitalize(), requested, rates, "lines+markers"))
    traces.append(line("As asked", requested, requested, line={"color": GREY, "dash": "dash"}))
    measured = "Measured on normal windows" if labelled else "Share of windows that alarm"
    layout = {"xaxis": axis("Requested (α)", **_RATES), "yaxis": axis(measured, **_RATES)}

    columns = {"Alarmed": "alarm_share"} | ({"False": "false_alarms"} if labelled else {})
    columns |= {"Caught": "caught"} if study.abnormal.any() else {}
    rows = []
    for alpha, outcome in study.variants({each: {"alpha": each} for each in requested}).items():
        tally = study.tally(outcome.alarm)
        shares = [percent(getattr(tally, name)) for name in columns.values()]
        rows.append([percent(alpha), *shares, f"{tally.runs_a_week:.1f}"])
    return Section(
        "False alarms, asked for and measured",
        "α is the share of calm windows that may alarm. Each point is a backtest at that α. "
        + (
            "A calibrated detector stays on or below the dashed line."
            if labelled
            else "With no normal labels, real anomalies count too, so the false-alarm rate is at most this."
        ),
        [
            Chart(
                "Both axes are logarithmic, so a rate of zero is left out.", traces, layout, half_width=True
            ),
            Grid(
                f"What another α would do with the {study.settings.method} detector, in shares of windows.",
                ["α", *columns, "Runs a week"],
                rows,
                half_width=True,
            ),
        ],
    )
