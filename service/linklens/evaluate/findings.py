"""What a backtest found, in plain sentences."""

import numpy as np

from linklens.evaluate.measures import runs
from linklens.evaluate.study import Study
from linklens.evaluate.wording import amount, counted, duration, moment, percent
from linklens.monitor.incidents.wording import describe


def describe_data(study: Study) -> str:
    table = study.table
    first, last = int(table.times[0]), int(table.times[-1]) + table.window_seconds
    return (
        f"{counted(len(table.links), 'link')} and {counted(len(table.times), 'window')} of "
        f"{duration(table.window_seconds)}, from {moment(first)} to {moment(last)} UTC."
    )


def findings(study: Study) -> list[str]:
    if not study.judged.any():
        return [_why_unscored(study), *_caveats(study)]
    tally, judged = study.tally(study.verdicts.alarm), counted(int(study.judged.sum()), "window")
    when = (
        "provisionally, as the data ends within the first week"
        if study.provisional
        else "after the first week"
    )
    alarms = (
        f"It alarmed on {tally.alarms:,} ({percent(tally.alarm_share)}), in {counted(tally.runs, 'run')}: "
        f"{tally.runs_a_week:.1f} runs a week."
        if tally.alarms
        else "It raised no alarm."
    )
    sentences = [f"The {study.settings.method} detector scored {judged} {when}. {alarms}"]
    if not study.provisional:
        pages, critical = len(study.pages), sum(each.severity == "critical" for each in study.pages)
        listed = sum(not each.provisional for each in study.incidents)
        sentences.append(
            f"It would have paged {counted(pages, 'time')}, or {pages / study.weeks:.1f} a week, for "
            f"{critical:,} hard faults and {pages - critical:,} others, of {counted(listed, 'incident')}."
        )
    if study.normal.any():
        normal = counted(int(study.normal.sum()), "normal window")
        sentences.append(
            f"False alarms: {percent(tally.false_alarms)} of {normal} ({percent(study.settings.alpha)} "
            f"was asked for), in {tally.false_runs_a_week:.1f} runs a week."
        )
    if study.abnormal.any():
        sentences.append(
            f"Caught: {percent(tally.caught)} of {counted(int(study.abnormal.sum()), 'abnormal window')}. "
            f"Of {counted(tally.events, 'labelled event')}, {tally.events_caught:,} raised an alarm."
        )
    if study.labels is not None and not (study.normal | study.abnormal).any():
        sentences.append("No label falls on a scored window, so the labels are not used.")
    return [*sentences, *_caveats(study)]


def strongest_runs(study: Study, count: int) -> tuple[list[str], list[list[str]]]:
    """The header and the rows of a table of the runs of alarms that score highest, each at its peak."""
    score, stretches = study.verdicts.score, runs(study.verdicts.alarm & study.judged)
    peaks = np.array([start + score[start:end].argmax() for start, end in stretches], dtype=np.int64)
    rows = []
    for run in np.argsort(-score[peaks], kind="stable")[:count]:
        (start, end), verdict = stretches[run], study.verdicts[int(peaks[run])]
        link, flow = verdict.links[0], verdict.flow
        row = [moment(int(study.table.times[start])), duration(int(end - start) * study.table.window_seconds)]
        row += [link.link, amount(link.observed), amount(link.expected)]
        if study.routing:
            row += [flow.flow, amount(flow.size)] if flow else ["", ""]
        rows.append(row)
    header = ["Start (UTC)", "Lasted", "Top link", "Observed", "Expected"]
    return [*header, "Flow", "Size"] if study.routing else header, rows


def page_table(study: Study, count: int) -> tuple[list[str], list[list[str]]]:
    """The header and the rows of a table of the newest pages."""
    rows = [
        [
            moment(each.paged or each.start),
            "still open" if each.end is None else duration(each.end - each.start),
            each.severity,
            describe(each, study.paging.unit),
        ]
        for each in sorted(study.pages, key=lambda each: each.paged or 0)[-count:]
    ]
    return ["Paged (UTC)", "Lasted", "Severity", "What happened"], rows


def _why_unscored(study: Study) -> str:
    if errors := [retrain.error for retrain in study.verdicts.retrains if retrain.error]:
        return f"No window was scored, because no model could be fitted: {errors[-1]}."
    return (
        "No window was scored. The detector learns for a day before its first verdict, "
        "and for a week before its alarms count. Give it two weeks or more."
    )


def _caveats(study: Study) -> list[str]:
    table, sentences = study.table, []
    missing = np.isnan(table.values)
    if missing.any():
        silent = [table.links[column] for column in np.flatnonzero(missing.all(axis=0))]
        never = f"; {counted(len(silent), 'link')} never reported, such as {silent[0]!r}" if silent else ""
        sentences.append(f"{percent(float(missing.mean()))} of the values are missing{never}.")
    if gaps := int(np.ptp(table.times)) // table.window_seconds + 1 - len(table.times):
        sentences.append(f"The period also has {counted(gaps, 'window')} with no data at all.")
    if study.routing and (unrouted := sorted(set(table.links).difference(study.routing.links))):
        sentences.append(
            f"The routing leaves out {counted(len(unrouted), 'link')}, such as {unrouted[0]!r}. "
            "A change there names no flow."
        )
    return sentences
