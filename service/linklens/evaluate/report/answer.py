"""The report's first lines: would this work on my network?"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from linklens.evaluate.findings import findings
from linklens.evaluate.sensitivity import RELIABLE, Sensitivity
from linklens.evaluate.study import Study
from linklens.evaluate.wording import amount, counted, percent, proportion

Tone = Literal["good", "mixed", "poor"]

# The report prints these rules of thumb beside its answer.
TOLERATED_EXCESS = 2
WELL_CAUGHT, BARELY_CAUGHT = 0.8, 0.5
REVIEWABLE_RUNS_A_WEEK, REAL_ANOMALY_SHARE = 21, 0.04
LEAST_JUDGED_WINDOWS = 100


@dataclass(frozen=True)
class Answer:
    tone: Tone
    headline: str
    rule: str
    points: list[str]


def answer(study: Study, sensitivity: Sensitivity | None) -> Answer:
    points = findings(study)
    if sensitivity:
        points.append(_what_shows(sensitivity))
    if study.provisional or study.judged.sum() < LEAST_JUDGED_WINDOWS:
        rule = f"An answer needs a week to learn from, then {LEAST_JUDGED_WINDOWS} windows or more to judge."
        return Answer("mixed", "Too early to say. Try again with two weeks of data or more.", rule, points)
    return Answer(*(_by_labels(study) if study.has_both_labels else _by_volume(study, sensitivity)), points)


def _by_labels(study: Study) -> tuple[Tone, str, str]:
    tally, most_false = study.tally(study.verdicts.alarm), TOLERATED_EXCESS * study.settings.alpha
    caught = tally.events_caught / tally.events
    rule = (
        f"“Yes” needs an alarm in {percent(WELL_CAUGHT)} of the labelled events, "
        f"and in at most {percent(most_false)} of the normal windows."
    )
    if tally.false_alarms > TOLERATED_EXCESS * most_false:
        return "poor", "Not with these settings. It alarms far more often than you asked for.", rule
    if caught < BARELY_CAUGHT:
        return "poor", "Not with these settings. It misses most of the labelled events.", rule
    if tally.false_alarms > most_false:
        return (
            "mixed",
            "Partly. It catches most labelled events, but alarms more often than you asked for.",
            rule,
        )
    if caught < WELL_CAUGHT:
        return "mixed", "Partly. It raises few false alarms, but misses many labelled events.", rule
    return "good", "Yes. It catches most labelled events, and raises few false alarms.", rule


def _by_volume(study: Study, sensitivity: Sensitivity | None) -> tuple[Tone, str, str]:
    tally = study.tally(study.verdicts.alarm)
    most_alarms = REAL_ANOMALY_SHARE + TOLERATED_EXCESS * study.settings.alpha
    rule = (
        "Without both normal and abnormal labels, true alarms cannot be told from false ones. "
        f"“Probably” needs at most {REVIEWABLE_RUNS_A_WEEK} runs of alarms a week, alarms in at most "
        f"{percent(min(most_alarms, 1))} of the windows, and that the median link would reveal a doubling."
    )
    if tally.runs_a_week > REVIEWABLE_RUNS_A_WEEK or tally.alarm_share > most_alarms:
        headline = "Look closer. It alarms often here, so check whether those events matter to you."
        return "mixed", headline, rule
    if sensitivity is None:
        return "mixed", "There is no telling. Every link is idle most of the time.", rule
    if np.median(sensitivity.smallest / sensitivity.units) > 1:
        return "mixed", "For large events only. It is quiet, but most links could double unnoticed.", rule
    return "good", "Probably. It is quiet enough to follow up, and it catches planted anomalies.", rule


def _what_shows(sensitivity: Sensitivity) -> str:
    smallest, tried = sensitivity.smallest, counted(len(sensitivity.links), "link")
    falls_caught = (sensitivity.drops_caught >= RELIABLE).sum()
    drops = f"A fall to zero is caught reliably on {falls_caught} of the {tried} tried."
    if not np.isfinite(np.median(smallest)):
        return f"On most links no planted rise is caught reliably. {drops}"
    return (
        f"A typical link would reveal a rise of {amount(float(np.median(smallest)))} in the unit of your "
        f"data, or {proportion(float(np.median(smallest / sensitivity.units)))} its median load. {drops}"
    )
