"""One fitted model, as plain data."""

import json
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from linklens.detect import limits
from linklens.detect.arrays import Arrays, Floats, SavedArrays
from linklens.detect.settings import HashFamily, LimitRule, Method

FORMAT = 1
SUMMARY_EIGENVALUES = 50


@dataclass(frozen=True, eq=False)
class Model:
    """What a retrain found. Arrays over links follow `links`, and are in the unit of the input.

    Attributes:
        trained_at: the event time of the retrain. Every training window is earlier.
        reason: why the normal subspace has the size it has.
        centre, spread: each link's usual value and usual residual.
        scale: what each link's residual is divided by before it is projected.
        axes: [k, links], the normal subspace.
        damping: [k], the share of each projection that is taken out of the residual.
        eigenvalues: of the scaled residuals, largest first.
        residual_variances: the eigenvalues of what is left, whose squared length is Q.
        q_mean, q_deviation: of Q over the training windows.
        width: the narrowest bucket of the density sketch.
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
    q_mean: float
    q_deviation: float
    width: float
    centre: Floats
    spread: Floats
    scale: Floats
    axes: Floats
    damping: Floats
    eigenvalues: Floats
    residual_variances: Floats

    def limit(self, rule: LimitRule, alpha: float) -> limits.Limit:
        """The analytic limit of Q."""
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
            "eigenvalues": self.eigenvalues[:SUMMARY_EIGENVALUES].tolist(),
            "total_variance": total,
            "alpha": self.alpha,
            "h0": limits.skew_exponent(self.residual_variances),
            "analytic_limit": self.limit(self.limit_rule, self.alpha).value,
        }

    def to_arrays(self) -> Arrays:
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        arrays = {name: value for name, value in values.items() if isinstance(value, np.ndarray)}
        return arrays | write_facts({name: values[name] for name in values if name not in arrays})

    @classmethod
    def from_arrays(cls, arrays: SavedArrays) -> "Model":
        facts = read_facts(arrays)
        facts["links"] = tuple(facts["links"])
        return cls(
            **facts, **{field.name: arrays[field.name] for field in fields(cls) if field.name not in facts}
        )


def write_facts(facts: dict[str, Any]) -> Arrays:
    """Names and single numbers go in one JSON text, because each array in a file costs time to load."""
    return {"format": np.array(FORMAT), "facts": np.frombuffer(json.dumps(facts).encode(), np.uint8)}


def read_facts(arrays: SavedArrays) -> dict[str, Any]:
    found = arrays["format"].tolist() if "format" in arrays else None
    if found != FORMAT:
        raise ValueError(f"the saved state has format {found}, but this linklens reads only format {FORMAT}")
    return dict(json.loads(arrays["facts"].tobytes()))
