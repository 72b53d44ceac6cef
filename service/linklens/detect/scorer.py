"""A model together with the running state that follows the traffic."""

from dataclasses import replace
from functools import partial

import numpy as np

from linklens.arrays import Arrays, Floats, Integers, SavedArrays
from linklens.detect import layout as at
from linklens.detect.calibration import ARRIVED, MEMORY, rings_from
from linklens.detect.limits import upper_point
from linklens.detect.model import Model
from linklens.detect.recurrence import run
from linklens.detect.scores import DENSITY_WEIGHT
from linklens.detect.settings import FOREVER, NEVER, DetectorSettings
from linklens.detect.sketch import TOTAL, draw_hashes, empty_counts
from linklens.detect.tracking import ADRIFT_WINDOWS, pace_of
from linklens.detect.training import SMALLEST_VARIANCE
from linklens.diagnose.flows import Noise

# A young model has met its training windows before, and no weekend, so they flatter it. Its limits are
# wider by up to this share, which falls to nothing over a week of experience.
YOUNG_CAUTION = 0.5
# Where one link makes much of the usual Q, its noise gives the score a long tail. The score's limit widens by
# up to this share, as that link's part of Q exceeds an even one by the first to the second of these.
LOPSIDED_CAUTION, LOPSIDED_LEADS = 0.3, (0.2, 0.45)
# For naming flows: the variance of an idle link, as a share of that of a link with the mean load.
IDLE_NOISE = 0.05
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
        statistics = model.parameters.get("statistics", np.empty((at.STATISTICS, 0)))
        self._table = np.zeros((at.AXES + model.components, len(model.links)))
        self._table[at.SEEN] = np.inf
        self._table[at.USUAL : at.AXES] = (
            model.parameters["usual_terms"],
            model.spread,
            model.parameters["reach"],
            model.parameters["low"],
            model.parameters["weekly_load"],
        )
        self._table[at.AXES :] = model.parameters["axes"]
        self._numbers = np.zeros(at.DAMPING + 2 * model.components)
        self._numbers[[at.RECORDED, at.HEARD, at.GROWTH, at.SLOT]] = statistics.shape[1], np.inf, 1, 1
        self._rings = rings_from(statistics)
        widths = at.SKETCH_WIDTHS if model.parameters["width"] else 1
        self._hashes = draw_hashes(
            model.links, at.SKETCH_HASHES * at.SKETCH_TABLES, widths, int(model.parameters["seed"])
        )
        self._counts = empty_counts(at.SKETCH_DAYS, widths, at.SKETCH_TABLES, at.SKETCH_BUCKETS, np.uint16)
        if "counts" in model.parameters:
            self._counts[TOTAL] = self._counts[1] = model.parameters["counts"]
        # The arrays are bound once, so from here on they change only in place.
        state = self._table, self._numbers, self._rings, self._hashes, self._counts
        self.score = partial(
            run, self.columns, model.parameters["baseline"], model.parameters["weekly"], *state
        )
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
            float(model.parameters["width"]),
            *limit,
            *_cautions(model),
            *model.parameters["damping"],
            *np.maximum(model.eigenvalues[: model.components], SMALLEST_VARIANCE),
        )

    def settle(self, times: Integers, values: Floats) -> None:
        """Replay the newest training windows, which brings forecast, calibration and sketch up to date."""
        start = -int(MEMORY / min(self._numbers[at.PACE], 1))
        self._table[at.SEEN] = times[start:][0]
        learn = np.ones(len(times[start:]), np.bool_)
        self.score(times[start:], values[start:], learn, _NO_RESULTS, NEVER, NEVER, FOREVER, False)
        settled = {"statistics": self._statistics(), "counts": self._counts[TOTAL].copy()}
        self.model = replace(self.model, parameters=self.model.parameters | settled)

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
        lengths = np.sqrt(np.maximum(1 - model.parameters["damping"], 1e-3) ** -2 - 1)
        scales, factors = np.full(width, model.scale), np.zeros((width, model.components))
        scales[self.columns[used]] *= relative[used]
        factors[self.columns[used]] = (model.parameters["axes"].T * lengths / relative[:, None])[used]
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
    young = 1 + YOUNG_CAUTION * max(1 - float(model.parameters["days"]) / 7, 0)
    # In few dimensions the density has a ceiling and a long tail. These factors fit Gaussian traffic.
    few = 1 / len(model.links)
    lead = (
        model.parameters["usual_terms"].max() / max(model.parameters["usual_terms"].sum(), SMALLEST_VARIANCE)
        - few
    )
    lopsided = 1 + float(np.interp(lead, LOPSIDED_LEADS, (0, LOPSIDED_CAUTION)))
    return young, young * (1.2 + few), young * lopsided * (1 + DENSITY_WEIGHT * few)
