"""Cables and devices out of which less comes than went in."""

import numpy as np

from linklens.naming.links import parse_link
from linklens.paging.evidence import Evidence
from linklens.paging.rules import Rules
from linklens.paging.symptoms.signs import Cells, Found, Symptom


def find(evidence: Evidence, rules: Rules) -> Found:
    losses = evidence.losses
    links = losses.link.copy()
    for anchor in set(links[losses.is_device].tolist()):
        links[losses.is_device & (losses.link == anchor)] = _speaker_of_device(anchor, rules)
    for symptom, chosen in ((Symptom.LEAKING, losses.is_device), (Symptom.LOSSY, ~losses.is_device)):
        if chosen.any():
            cells, share = Cells(evidence.verdicts, losses.row[chosen], links[chosen]), losses.share[chosen]
            sent = np.nan_to_num(cells(evidence.verdicts.observed)) / np.fmax(1 - share, 1e-9)
            yield from cells.signs(
                symptom, losses.lasted[chosen], -share * sent, share, losses.in_packets[chosen]
            )


def _speaker_of_device(link: int, rules: Rules) -> int:
    """A link stands for its device, so it must not be one that is kept quiet while others are not."""
    device = parse_link(rules.names[link]).device
    own = [each for each, name in enumerate(rules.names) if parse_link(name).device == device]

    def quietness(each: int) -> tuple[bool, ...]:
        action, is_covered = (
            rules.terms[each].action,
            any(x.covers([rules.names[each]])[0] for x in rules.periods),
        )
        return action == "ignore", action == "list", each in rules.ports.shut, is_covered

    return min(own, key=quietness)
