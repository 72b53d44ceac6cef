"""Which links a model is fitted on, and how near the others are to joining."""

import numpy as np

from linklens.arrays import Flags, Floats, Integers
from linklens.detect.roster import Roster


class Newcomers:
    """The links that the model lacks.

    Attributes:
        reports: by column, how many values each has reported.
    """

    def __init__(self) -> None:
        self.columns = np.zeros(0, np.int64)
        self.reports = np.zeros(0, np.int64)

    @property
    def most_reports(self) -> int:
        """The reports of the one that is nearest to joining."""
        return int(self.reports[self.columns].max()) if self.columns.size else 0

    def follow(self, roster: Roster, modelled: Integers | None) -> None:
        """Take note of a change to the links, or to the columns of the model."""
        width = len(roster.names)
        self.reports = np.pad(self.reports, (0, width - len(self.reports)))
        self.reports[roster.retired] = 0
        if modelled is not None:
            self.columns = np.setdiff1d(np.arange(width), modelled, assume_unique=True)

    def count(self, values: Floats, learn: Flags) -> None:
        self.reports[self.columns] += (~np.isnan(values[:, self.columns]))[learn].sum(axis=0)

    def select(
        self, roster: Roster, times: Integers, values: Floats, fewest: int
    ) -> tuple[tuple[str, ...], Integers, Floats]:
        """What there is to train on: the links with enough values, sorted by name, and their windows."""
        known = ~np.isnan(values)
        known[:, roster.retired] = False
        for column, time in roster.since.items():
            known[: times.searchsorted(time, "right"), column] = False
        counts = known.sum(axis=0)
        self.reports = np.where(counts >= fewest, 0, counts)
        columns = sorted(np.flatnonzero(counts >= fewest).tolist(), key=roster.names.__getitem__)
        links, values = tuple(roster.names[column] for column in columns), values.take(columns, axis=1)
        if known.all():
            return links, times, values
        known = known[:, columns]
        values[~known] = np.nan
        rows = known.any(axis=1)
        return (links, times, values) if rows.all() else (links, times[rows], values[rows])
