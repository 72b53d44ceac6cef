"""Writes what the two views say of each link into the verdicts."""

import numpy as np

from linklens.arrays import Flags, Floats, Integers
from linklens.compiled import borrowing_entry
from linklens.detect.adaptive.links import LinkVerdicts
from linklens.detect.numerics.leaders import rank_links
from linklens.detect.scorer import Scorer
from linklens.detect.verdicts import Findings, Records


def report(values: Floats, links: LinkVerdicts, measures: Records, scorer: Scorer, out: Findings) -> None:
    _report_loads(values, links, measures, scorer.is_modelled, scorer.in_use, np.empty(values.shape[1]), out)
    out.surprise[:], out.young[:] = links.surprise, links.young
    out.noise[:], out.pause[:], out.peak[:], out.job[:] = links.noise, links.pause, links.peak, links.job
    out.like_sunday[:] = links.like_sunday
    # Memory that is never written to costs nothing.
    if links.fault.any():
        out.fault[:], out.lasted[:], out.hard[:] = links.fault, links.lasted, links.hard


@borrowing_entry
def _report_loads(
    values: Floats,
    links: LinkVerdicts,
    measures: Records,
    is_modelled: Flags,
    order: Integers,
    changes: Floats,
    out: Findings,
) -> None:
    for row in range(len(values)):
        load, own, expected = values[row], links.expected[row], out.expected[row]
        noise, deviation = links.noise[row], out.deviation[row]
        for link in range(len(load)):
            of_link = own[link]
            expected[link] = of_link if is_modelled[link] else np.nan
        for link in range(len(load)):
            deviation[link] = (load[link] - expected[link]) / noise[link]
        for link in range(len(load)):
            changes[link] = load[link] - expected[link]
        if measures[row]["is_scored"]:
            rank_links(changes, order, measures[row]["cause"], load, expected, out.leaders[row])
