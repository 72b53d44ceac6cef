"""A model together with the running state that follows the traffic."""

from dataclasses import replace
from functools import partial

import numpy as np

from linklens.detect import layout as at
from linklens.detect.arrays import Arrays, Floats, Integers, SavedArrays
from linklens.detect.calibration import ARRIVED, MEMORY, rings_from
from linklens.detect.diagnosis import Noise
from linklens.detect.limits import upper_point
from linklens.detect.model import Model
from linklens.detect.recurrence import run
from linklens.detect.scores import DENSITY_WEIGHT
from linklens.detect.settings import FOREVER, NEVER, DetectorSettings
from linklens.detect.sketch import TOTAL, draw_hashes, empty_counts
from linklens.detect.tracking import ADRIFT_WINDOWS, pace_of
from linklens.detect.training import SMALLEST_VARIANCE

# A young model has met its training windows before, and no weekend, so they flatter it. Its limits are
# wider by up to this share, which falls to nothing over a week of experience.
YOUNG_CAUTION = 0.5
# Where one link makes much of the usual Q, its noise gives the score a long tail. The score's limit widens by
# up to this share, as that link's part of Q exceeds an even one by the first to the second of these.
LOPSIDED_CAUTION, LOPSIDED_LEADS = 0.3, (0.2, 0.45)
# For naming flows: the variance of an idle link, as a share of that of a link with the mean load.
IDLE_NOISE = 0.05
LEARN_ALL = np.empty(0, np.bool_)
_NO_RESULTS = np.empty((0, 0))


class Scorer:
    """Holds the arrays that the compiled loop works on. It starts where the model's training ended.

    Attributes:
        columns: for each link of the model, its column in the caller's arrays, or -1.
        score: `recurrence.run`, given this state.
    """

    def __init__(self, model: Model, settings: DetectorSettings) -> None:
        self.model = model
        self.columns = np.arange(len(model.links))
        self._table = np.zeros((at.AXES + len(model.axes), len(model.links)))
        self._table[at.SEEN] = np.inf
        self._table[at.USUAL : at.AXES] = (
            model.usual_terms,
            model.spread,
            model.reach,
            model.low,
            model.weekly_load,
        )
        self._table[at.AXES :] = model.axes
        self._numbers = np.zeros(at.DAMPING + 2 * len(model.axes))
        self._numbers[[at.RECORDED, at.HEARD, at.GROWTH, at.SLOT]] = model.statistics.shape[1], np.inf, 1, 1
        self._rings = rings_from(model.statistics)
        widths = at.SKETCH_WIDTHS if model.hash_family == "euclidean" else 1
        self._hashes = draw_hashes(model.links, at.SKETCH_HASHES * at.SKETCH_TABLES, widths, model.seed)
        self._counts = empty_counts(at.SKETCH_DAYS, widths, at.SKETCH_TABLES, at.SKETCH_BUCKETS, np.uint16)
        if model.counts.size:
            self._counts[TOTAL] = self._counts[1] = model.counts
        # The arrays are bound once, so from here on they change only in place.
        state = self._table, self._numbers, self._rings, self._hashes, self._counts
        self.score = partial(run, self.columns, model.baseline, model.weekly, *state)
        self.configure(settings)

    def configure(self, settings: DetectorSettings) -> None:
        model = self.model
        limit = model.limit(settings.limit, settings.alpha)
        self.analytic_limit = limit.value * model.scale**2
        self._numbers[at.RUNNING_NUMBERS :] = (
            model.method == "adaptive",
            upper_point(settings.alpha),
            pace_of(settings.window_seconds),
            model.scale,
            model.width if model.hash_family == "euclidean" else 0.0,
            *limit,
            *_cautions(model),
            *model.damping,
            *np.maximum(model.eigenvalues[: len(model.axes)], SMALLEST_VARIANCE),
        )

    def settle(self, times: Integers, values: Floats) -> None:
        """Replay the newest training windows, which brings forecast, calibration and sketch up to date."""
        start = -int(MEMORY / min(self._numbers[at.PACE], 1))
        self._table[at.SEEN] = times[start:][0]
        self.score(times[start:], values[start:], LEARN_ALL, _NO_RESULTS, NEVER, NEVER, FOREVER, False)
        self.model = replace(self.model, statistics=self._statistics(), counts=self._counts[TOTAL].copy())

    def take_restart(self) -> int | None:
        """If the traffic has left the model behind, the time at which it did. It is told only once."""
        if self._numbers.item(at.ADRIFT) < ADRIFT_WINDOWS:
            return None
        self._numbers[at.ADRIFT] = 0
        return int(self._numbers[at.ADRIFT_SINCE])

    def noise_model(self, width: int) -> Noise:
        """How residuals vary, over the caller's columns."""
        model, used = self.model, self.columns >= 0
        # Busy links are noisier. The textbook method knows nothing of that.
        load = np.abs(model.centre) / (np.abs(model.centre).mean() or 1)
        relative = np.sqrt(load + IDLE_NOISE) if model.method == "adaptive" else np.ones(len(load))
        lengths = np.sqrt(np.maximum(1 - model.damping, 1e-3) ** -2 - 1)
        scales, factors = np.full(width, model.scale), np.zeros((width, len(model.axes)))
        scales[self.columns[used]] *= relative[used]
        factors[self.columns[used]] = (model.axes.T * lengths / relative[:, None])[used]
        return Noise(scales, factors)

    def to_arrays(self) -> Arrays:
        return {
            "columns": self.columns.copy(),
            "table": self._table[: at.RUNNING_ROWS].copy(),
            "numbers": self._numbers[: at.RUNNING_NUMBERS].copy(),
            "statistics": self._statistics(),
            "counts": self._counts[TOTAL + 1 :].copy(),
        }

    def load(self, arrays: SavedArrays) -> None:
        self.columns[:] = arrays["columns"]
        self._table[: at.RUNNING_ROWS] = arrays["table"]
        self._numbers[: at.RUNNING_NUMBERS] = arrays["numbers"]
        self._rings[:] = rings_from(arrays["statistics"])
        self._counts[TOTAL + 1 :] = arrays["counts"]
        self._counts[TOTAL] = self._counts[TOTAL + 1 :].sum(axis=0)

    def _statistics(self) -> Floats:
        return self._rings[:, ARRIVED, : int(self._numbers[at.RECORDED])].copy()


def _cautions(model: Model) -> tuple[float, float, float]:
    """The factors by which the limits of Q, the density and the score are wider than their bulk suggests."""
    young = 1 + YOUNG_CAUTION * max(1 - model.days / 7, 0)
    # In few dimensions the density has a ceiling and a long tail. These factors fit Gaussian traffic.
    few = 1 / len(model.links)
    lead = model.usual_terms.max() / max(model.usual_terms.sum(), SMALLEST_VARIANCE) - few
    lopsided = 1 + float(np.interp(lead, LOPSIDED_LEADS, (0, LOPSIDED_CAUTION)))
    return young, young * (1.2 + few), young * lopsided * (1 + DENSITY_WEIGHT * few)
