"""The families of the backtest's incidents, the sampler's traces, and what marks would teach."""

from collections import Counter
from typing import get_args

import numpy as np

from linklens.amounts import counted
from linklens.arrays import Flags, Integers
from linklens.evaluate.report.section import BLUE, GREY, ORANGE, Chart, Grid, Section, axis, line
from linklens.evaluate.study import Study
from linklens.evaluate.triage import learning_curve, pool_size
from linklens.evaluate.wording import amount, percent
from linklens.paging.incident import Incident, as_examples
from linklens.triage import patterns
from linklens.triage.priority import Choice, Examples
from linklens.triage.sampler import CONVERGED_BELOW, Clustering, cluster

_LEAST_INCIDENTS = 2
# The sampler would take longer over more than all the rest of the report.
_MOST_INCIDENTS = 150
_LISTED_FAMILIES = 10
_LISTED_LINKS = 3
# What a reader might guess without the Dirichlet process.
_FIXED_FAMILIES = 10
_RECURRING = 4
_LEAST_OF_EACH_MARK = 5
_MOST_MARKS = 20
_SEEDS = 3


def families_section(study: Study) -> Section | None:
    found = study.incidents
    incidents = found[-_MOST_INCIDENTS:]
    if len(incidents) < _LEAST_INCIDENTS:
        return None
    examples = as_examples(incidents)
    fixed_number = min(_FIXED_FAMILIES, len(incidents))
    free, fixed = cluster(examples.patterns), cluster(examples.patterns, fixed_number)
    sizes = np.sort(np.bincount(free.labels))[::-1]
    which = f"The newest {len(incidents):,}" if len(found) > len(incidents) else "They"
    number = "1 family" if len(sizes) == 1 else f"{len(sizes):,} families"
    curves = _learning(study, incidents, examples, free.labels)
    return Section(
        "Families of incidents",
        f"The backtest has {counted(len(found), 'incident')}, those of the first week included. {which} fall "
        f"into {number} by the links that they change. The largest holds {percent(sizes[0] / sizes.sum())} "
        f"of them, and {np.count_nonzero(sizes == 1):,} are alone of their kind.",
        [
            _largest(study, incidents, free.labels),
            _traces(free, fixed, fixed_number, half_width=curves is not None),
            *([curves] if curves else []),
        ],
    )


def _largest(study: Study, incidents: list[Incident], labels: Integers) -> Grid:
    rows = []
    for label, count in Counter(labels.tolist()).most_common(_LISTED_FAMILIES):
        members = [incidents[row] for row in np.flatnonzero(labels == label)]
        centre = patterns.mean(patterns.stack(member.pattern for member in members))
        links = ", ".join(
            f"{'+' if weight > 0 else '−'}{study.table.links[column]}"
            for column, weight in patterns.carrying(centre)[:_LISTED_LINKS].tolist()
        )
        flows = Counter(member.peak.flow["flow"] if member.peak.flow else "" for member in members)
        sizes = np.abs([member.peak.size for member in members])
        where = [flows.most_common(1)[0][0], links] if study.routing else [links]
        figures = [
            f"{count:,}",
            *(amount(size, study.network.unit) for size in (np.median(sizes), sizes.max())),
        ]
        rows.append([*where, *figures])
    where = ["Usual flow", "Leading links"] if study.routing else ["Leading links"]
    header = [*where, "Incidents", "Median size", "Largest"]
    return Grid(
        "The largest families. A sign tells a rise from a drop.", header, rows, text_columns=len(where)
    )


def _traces(free: Clustering, fixed: Clustering, fixed_number: int, half_width: bool) -> Chart:
    sweeps = free.family_counts.shape[1]
    kinds = ("Dirichlet process", free, BLUE), (f"Fixed at {fixed_number}", fixed, ORANGE)
    traces = [
        line(name, None, counts, line={"color": colour, "width": 1}, legendgroup=name, showlegend=not chain)
        for name, found, colour in kinds
        for chain, counts in enumerate(found.family_counts)
    ]
    shade = {"type": "rect", "yref": "paper", "fillcolor": GREY, "opacity": 0.15, "line": {"width": 0}}
    layout = {
        "xaxis": axis("Sweep", range=[0, sweeps]),
        "yaxis": axis("Families in use", rangemode="tozero"),
        "shapes": [shade | {"x0": 0, "x1": free.burn_in, "y0": 0, "y1": 1}],
    }
    return Chart(
        f"The number of families in each chain, with burn-in shaded. R-hat is {free.r_hat:.2f} for the "
        f"Dirichlet process and {fixed.r_hat:.2f} for the fixed number; below {CONVERGED_BELOW} they agree.",
        traces,
        layout,
        half_width,
    )


def _learning(study: Study, incidents: list[Incident], examples: Examples, labels: Integers) -> Chart | None:
    peaks = np.searchsorted(study.table.times, [incident.peak.time for incident in incidents])
    rows = np.flatnonzero((study.normal | study.abnormal)[peaks])
    real: Flags = study.abnormal[peaks[rows]]
    rule = "real if its peak is labelled abnormal, and benign if normal"
    if not _can_teach(real):
        rows, real = np.arange(len(labels)), np.bincount(labels)[labels] < _RECURRING
        rule = f"benign if its family has {_RECURRING} or more members, and real otherwise"
    if not _can_teach(real):
        return None
    marks = min(_MOST_MARKS, pool_size(len(rows)))
    counts, examples = np.arange(1, marks + 1), examples[rows]
    traces = [
        line(choice.capitalize(), counts, learning_curve(examples, real, choice, marks, _SEEDS))
        for choice in get_args(Choice)
    ]
    return Chart(
        f"The classifier's error on held-out incidents, for three ways to choose the next one to mark, over "
        f"{_SEEDS} seeds. The marks are simulated: an incident is {rule}.",
        traces,
        {"xaxis": axis("Marks"), "yaxis": axis("Judged wrongly", rangemode="tozero", tickformat=".0%")},
        half_width=True,
    )


def _can_teach(real: Flags) -> bool:
    return int(np.bincount(real, minlength=2).min()) >= _LEAST_OF_EACH_MARK
