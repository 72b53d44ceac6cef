"""Ports that count errors well past their own usual few."""

import numpy as np

from linklens.paging.evidence import Evidence
from linklens.paging.symptoms.full import packets_of
from linklens.paging.symptoms.signs import Cells, Found, Symptom


def find(evidence: Evidence) -> Found:
    if "errors" in evidence.excessive:
        cells = Cells.where(evidence.verdicts, evidence.excessive["errors"])
        # Errors are no share of a traffic that is unknown.
        cells = cells.among(~np.isnan(cells(evidence.verdicts.observed)) | (packets_of(evidence, cells) > 0))
        errors = cells(evidence.signals["errors"])
        share = errors / (errors + packets_of(evidence, cells))
        size = -share * np.nan_to_num(cells(evidence.verdicts.observed))
        yield from cells.signs(Symptom.ERRING, 0, size, share, errors)
