"""Writes what the two views say of each link into the verdicts."""

import numpy as np

from linklens.arrays import Flags, Floats, Integers
from linklens.compiled import entry
from linklens.detect.adaptive.links import LinkVerdicts
from linklens.detect.leaders import rank_links
from linklens.detect.verdicts import Findings


@entry
def report_links(
    values: Floats,
    links: LinkVerdicts,
    forecast: Floats,
    causes: Integers,
    is_modelled: Flags,
    order: Integers,
    out: Findings,
) -> None:
    """A link's own forecast is the better one, but follows a change that is large only for the network.

    So in an alarm the network's forecast ranks the links, and is expected of those that have no fault.
    """
    changes = np.empty(len(is_modelled))
    for row in range(len(values)):
        load, held, own, expected = values[row], forecast[row], links.expected[row], out.expected[row]
        alarm, fault, noise, deviation = (
            out.windows[row]["alarm"],
            links.fault[row],
            links.noise[row],
            out.deviation[row],
        )
        for link in range(len(load)):
            of_link, of_network = own[link], held[link]
            is_watched = of_network == of_network
            chosen = of_network if alarm & is_watched & (fault[link] == 0) else of_link
            expected[link] = chosen if is_modelled[link] else np.nan
            changes[link] = load[link] - (of_network if alarm or not is_watched else of_link)
        for link in range(len(load)):
            deviation[link] = (load[link] - expected[link]) / noise[link]
        rank_links(changes, order, causes[row], load, expected, out.leaders[row])
