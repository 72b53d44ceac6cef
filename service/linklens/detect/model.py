"""One fitted model, as plain data."""

import json
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from linklens.detect import limits
from linklens.detect.arrays import Arrays, Floats, SavedArrays
from linklens.detect.layout import STATISTICS
from linklens.detect.settings import HashFamily, LimitRule, Method

FORMAT = 1
SUMMARY_EIGENVALUES = 50


@dataclass(frozen=True, eq=False)
class Model:
    """What a retrain found. Arrays over links follow `links`, and are in the unit of the input.

    Attributes:
        trained_at: the event time of the retrain. Every training window is earlier.
        reason: why the normal subspace has the size it has.
        days: how much experience the training windows amount to.
        scale: the network's usual residual. Eigenvalues and Q are held in units of its square.
        centre, spread: each link's usual value and usual residual.
        baseline: [slots, links], the usual values through the day, from midnight UTC.
        weekly, weekly_load: [slots of a week] and [links]. Their product is added to the baseline.
        reach, low: how far above its baseline each link may go, and the value below which it is dead.
        usual_terms: each link's usual term of Q, which stands in for it when it is missing.
        axes: [k, links], the normal subspace.
        damping: [k], the share of each projection that is taken out of the residual.
        eigenvalues: of the residuals, largest first.
        residual_variances: the eigenvalues of what is left, whose squared length is Q.
        q_mean, q_deviation: of Q over the training windows.
        width: the narrowest bucket of the density sketch.
        statistics, counts: the calibration and the sketch at the end of training, for a rollback.
    """

    version: int
    trained_at: int
    method: Method
    windows: int
    links: tuple[str, ...]
    reason: str
    alpha: float
    limit_rule: LimitRule
    hash_family: HashFamily
    seed: int
    days: float
    scale: float
    q_mean: float
    q_deviation: float
    width: float
    centre: Floats
    spread: Floats
    baseline: Floats
    weekly: Floats
    weekly_load: Floats
    reach: Floats
    low: Floats
    usual_terms: Floats
    axes: Floats
    damping: Floats
    eigenvalues: Floats
    residual_variances: Floats
    statistics: Floats = field(default_factory=lambda: np.empty((STATISTICS, 0)))
    counts: NDArray[np.uint16] = field(default_factory=lambda: np.empty(0, np.uint16))

    def limit(self, rule: LimitRule, alpha: float) -> limits.Limit:
        """The analytic limit of Q, in units of `scale` squared."""
        if rule == "mean-deviation":
            return limits.mean_deviation(self.q_mean, self.q_deviation, alpha)
        return limits.jackson_mudholkar(self.residual_variances, alpha)

    def summary(self) -> dict[str, Any]:
        """The model in a few numbers and words, ready for JSON. Limits are at the alpha of the retrain."""
        size, total = len(self.axes), float(self.eigenvalues.sum())
        return {
            "version": self.version,
            "trained_at": self.trained_at,
            "method": self.method,
            "windows": self.windows,
            "links": len(self.links),
            "components": size,
            "components_reason": self.reason,
            "variance_explained": float(self.eigenvalues[:size].sum()) / total if total else 0.0,
            "eigenvalues": (self.eigenvalues[:SUMMARY_EIGENVALUES] * self.scale**2).tolist(),
            "total_variance": total * self.scale**2,
            "alpha": self.alpha,
            "h0": limits.skew_exponent(self.residual_variances),
            "analytic_limit": self.limit(self.limit_rule, self.alpha).value * self.scale**2,
        }

    def to_arrays(self) -> Arrays:
        values = {part.name: getattr(self, part.name) for part in fields(self)}
        arrays = {name: value for name, value in values.items() if isinstance(value, np.ndarray)}
        return arrays | write_facts({name: values[name] for name in values if name not in arrays})

    @classmethod
    def from_arrays(cls, arrays: SavedArrays) -> "Model":
        facts = read_facts(arrays)
        facts["links"] = tuple(facts["links"])
        facts |= {part.name: np.array(arrays[part.name]) for part in fields(cls) if part.name not in facts}
        return cls(**facts)


def write_facts(facts: dict[str, Any]) -> Arrays:
    """Names and single numbers go in one JSON text, because each array in a file costs time to load."""
    return {"format": np.array(FORMAT), "facts": np.frombuffer(json.dumps(facts).encode(), np.uint8)}


def read_facts(arrays: SavedArrays) -> dict[str, Any]:
    found = arrays["format"].tolist() if "format" in arrays else None
    if found != FORMAT:
        raise ValueError(f"the saved state has format {found}, but this linklens reads only format {FORMAT}")
    return dict(json.loads(arrays["facts"].tobytes()))
