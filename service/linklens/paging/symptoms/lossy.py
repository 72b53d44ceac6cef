"""Cables and devices out of which less comes than went in."""

from collections.abc import Callable

import numpy as np

from linklens.paging.evidence import Evidence
from linklens.paging.symptoms.signs import Cells, Found, Symptom

# Given a row and a link, the link that then stands for its device.
Speaker = Callable[[int, int], int]


def find(evidence: Evidence, speaker: Speaker) -> Found:
    losses = evidence.losses
    links = losses.link.copy()
    for entry in np.flatnonzero(losses.is_device).tolist():
        links[entry] = speaker(losses.row.item(entry), links.item(entry))
    for symptom, chosen in ((Symptom.LEAKING, losses.is_device), (Symptom.LOSSY, ~losses.is_device)):
        if chosen.any():
            cells, share = Cells(evidence.verdicts, losses.row[chosen], links[chosen]), losses.share[chosen]
            sent = np.nan_to_num(cells(evidence.verdicts.observed)) / np.fmax(1 - share, 1e-9)
            yield from cells.signs(
                symptom, losses.lasted[chosen], -share * sent, share, losses.in_packets[chosen]
            )
