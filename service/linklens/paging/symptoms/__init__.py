"""Reads the evidence for what is wrong with each link. Nothing here remembers anything."""

from collections import defaultdict
from collections.abc import Collection
from itertools import chain
from typing import NamedTuple

from linklens.paging.evidence import Evidence
from linklens.paging.rules import Rules
from linklens.paging.symptoms import changed, erring, flooded, full, lossy, polled, stated
from linklens.paging.symptoms.signs import Cells, Key, Signs


class Findings(NamedTuple):
    """By row: what the whole window shows, and what its polls had shown by each of some times."""

    windows: dict[int, Signs]
    glances: dict[int, dict[float, Signs]]


def find(evidence: Evidence, rules: Rules, followed: Collection[Key], speaker: lossy.Speaker) -> Findings:
    """`followed` are the symptoms that open incidents have."""
    windows: defaultdict[int, Signs] = defaultdict(dict)
    glances: defaultdict[int, defaultdict[float, Signs]] = defaultdict(lambda: defaultdict(dict))
    for row, time, sign in chain(polled.find(evidence, rules), stated.find(evidence, rules, followed)):
        if sign.link not in rules.ignored:
            windows[row][sign.link, sign.symptom] = sign
            if sign.opens and evidence.polls is not None:
                glances[row][time][sign.link, sign.symptom] = sign
    if not evidence.is_open:
        faulty = Cells.where(evidence.verdicts, evidence.verdicts.fault)
        crowded = full.crowded(evidence, rules)
        for row, sign in chain(
            changed.find(evidence, rules, faulty),
            full.find(evidence, rules, crowded),
            flooded.find(evidence, rules, faulty, crowded),
            erring.find(evidence),
            lossy.find(evidence, speaker),
        ):
            if sign.link not in rules.ignored:
                windows[row][sign.link, sign.symptom] = sign
    return Findings(dict(windows), {row: dict(sorted(each.items())) for row, each in glances.items()})
