"""The plain per-link alarm that most monitoring systems can already give, for comparison."""

from statistics import NormalDist

import numpy as np
import polars as pl

from linklens.detect.settings import DAY
from linklens.evaluate.measures import Outcome
from linklens.ingest.table import Table

LEAST_WINDOWS = 12


def link_z_scores(table: Table, alpha: float) -> Outcome:
    """Each window's largest |z| over the links, against each link's mean and deviation of the day before.

    It alarms where independent Gaussian links would pass together at most `alpha` of the time.
    """
    span = f"{max(DAY, LEAST_WINDOWS * table.window_seconds)}i"
    links, times = pl.all(), pl.Series(table.times)
    mean = links.rolling_mean_by(times, span, min_samples=LEAST_WINDOWS, closed="left")
    deviation = links.rolling_std_by(times, span, min_samples=LEAST_WINDOWS, closed="left")
    frame = pl.DataFrame(table.values, orient="row").fill_nan(None)
    z = frame.select(pl.when(deviation > 0).then((links - mean).abs() / deviation)).to_numpy()
    score = np.fmax.reduce(z, axis=1)
    return Outcome(score, score > -NormalDist().inv_cdf(alpha / 2 / len(table.links)))
