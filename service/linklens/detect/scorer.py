"""A model together with the running state that follows the traffic."""

import math

import numpy as np

from linklens.detect import layout as at
from linklens.detect.arrays import Arrays, Flags, Floats, Integers, SavedArrays
from linklens.detect.limits import upper_point
from linklens.detect.model import Model
from linklens.detect.recurrence import run
from linklens.detect.settings import DetectorSettings
from linklens.detect.sketch import draw_hashes, empty_counts

BEFORE_ALL = -(2**62)


class Scorer:
    def __init__(self, model: Model, settings: DetectorSettings) -> None:
        self.model = model
        self.columns = np.arange(len(model.links))
        seen = np.full(len(model.links), np.inf)
        self.table = np.vstack(
            [model.centre, model.scale, model.spread, model.centre, model.centre, seen, model.axes]
        )
        self.running = np.array([math.log(model.residual_variances.sum()), 0.7, 1.0, 0.5, np.nan, 0, 0])
        width = model.width if model.hash_family == "euclidean" else 0.0
        self.hashes = draw_hashes(model.links, 24, 3, width, model.seed)
        self.counts = empty_counts(7, 3, 24, 64, np.uint16)
        self.configure(settings)

    def configure(self, settings: DetectorSettings) -> None:
        model = self.model
        self.limit = model.limit(settings.limit, settings.alpha)
        pace = min(max(settings.window_seconds / 600, 0.1), 3)
        head = [model.method == "adaptive", upper_point(settings.alpha), pace, *self.limit]
        self.fixed = np.r_[head, model.damping, model.eigenvalues[: len(model.axes)]]

    def score(self, times: Integers, values: Floats, learn: Flags, newest: int, out: Floats) -> None:
        run(
            times,
            values,
            learn,
            newest,
            self.columns,
            self.table,
            self.fixed,
            self.running,
            self.hashes,
            self.counts,
            out,
        )

    def settle(self, times: Integers, values: Floats) -> None:
        out = np.empty((len(times), at.PER_LINK + 3 * values.shape[1]))
        self.score(times, values, np.ones(len(times), np.bool_), BEFORE_ALL, out)

    def take_over(self, other: "Scorer") -> None:
        self.counts = other.counts

    def to_arrays(self) -> Arrays:
        return {"table": self.table.copy(), "running": self.running.copy(), "counts": self.counts.copy()}

    def load(self, arrays: SavedArrays) -> None:
        self.table, self.running, self.counts = (
            np.array(arrays[name]) for name in ("table", "running", "counts")
        )
