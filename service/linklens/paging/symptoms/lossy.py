"""Cables and devices out of which less comes than went in."""

import numpy as np

from linklens.naming.links import parse_link
from linklens.paging.evidence import Evidence
from linklens.paging.rules import Rules, spell_within
from linklens.paging.symptoms.signs import Cells, Found, Symptom


def find(evidence: Evidence, rules: Rules) -> Found:
    losses = evidence.losses
    links = losses.link.copy()
    for anchor in set(links[losses.is_device].tolist()):
        device = parse_link(rules.names[anchor]).device or ""
        own = [
            x for x, name in enumerate(rules.names) if device in name and parse_link(name).device == device
        ]
        for entry in np.flatnonzero(losses.is_device & (losses.link == anchor)):
            links[entry] = _speaker(
                own, rules, evidence.verdicts.time.item(losses.row[entry]), evidence.seconds
            )
    for symptom, chosen in ((Symptom.LEAKING, losses.is_device), (Symptom.LOSSY, ~losses.is_device)):
        if chosen.any():
            cells, share = Cells(evidence.verdicts, losses.row[chosen], links[chosen]), losses.share[chosen]
            sent = np.nan_to_num(cells(evidence.verdicts.observed)) / np.fmax(1 - share, 1e-9)
            yield from cells.signs(
                symptom, losses.lasted[chosen], -share * sent, share, losses.in_packets[chosen]
            )


def _speaker(own: list[int], rules: Rules, time: int, seconds: int) -> int:
    """A link stands for its device, so it must not be one that is kept quiet while others are not."""
    periods = [each for each in rules.periods if each.holds(time, time, seconds)]

    def quietness(link: int) -> tuple[bool, ...]:
        action, shut = rules.terms[link].action, spell_within(rules.ports.shut, link, time, time + seconds)
        is_covered = any(each.covers([rules.names[link]])[0] for each in periods)
        return action == "ignore", action == "list", shut is not None, is_covered

    return min(own, key=quietness)
