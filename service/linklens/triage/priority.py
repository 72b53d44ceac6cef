"""A support vector machine that learns the operator's marks, and the choice of incidents to ask about."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from linklens.arrays import Arrays, Flags, Floats, Integers, SavedArrays
from linklens.triage.patterns import Patterns, products

Choice = Literal["margin", "committee", "random"]

# A mark speaks for patterns down to a cosine of about 0.9, which is how far a family reaches.
_PATTERN_DECAY = 8.0
# One flow's bursts vary twentyfold, so it speaks for other sizes up to about that ratio.
_SIZE_DECAY = 0.06
# Marks are few and mostly right, so the margin is nearly hard.
_PENALTY = 10.0
_COMMITTEE = 7
# A mark on one of two incidents this alike answers for both.
_NEAR_COPY = 0.5


@dataclass(frozen=True)
class Examples:
    """Incidents as the classifier sees them. Only ratios of sizes matter."""

    patterns: Patterns
    sizes: Floats

    def __getitem__(self, rows: Integers) -> "Examples":
        return Examples(self.patterns[rows], self.sizes[rows])

    def likeness(self, others: "Examples") -> Floats:
        """The Gaussian kernel over pattern and log size, shape (self, others)."""
        own, theirs = (np.log(np.abs(each.sizes) + np.finfo(float).tiny) for each in (self, others))
        distance = _PATTERN_DECAY * (1 - products(self.patterns, others.patterns))
        likeness: Floats = np.exp(-distance - _SIZE_DECAY * np.subtract.outer(own, theirs) ** 2)
        return likeness


@dataclass(frozen=True)
class Classifier:
    """Plain arrays, so that reading a priority needs no scikit-learn."""

    supports: Examples
    weights: Floats
    intercept: float

    @classmethod
    def fit(cls, marked: Examples, real: Flags) -> Self | None:
        """None without marks."""
        if not len(real):
            return None
        rows, weights, intercept = _solve(marked.likeness(marked), real)
        return cls(marked[rows], weights, intercept)

    @classmethod
    def from_arrays(cls, arrays: SavedArrays) -> Self:
        return cls(
            Examples(arrays["patterns"], arrays["sizes"]), arrays["weights"], float(arrays["intercept"])
        )

    def to_arrays(self) -> Arrays:
        return vars(self.supports) | {"weights": self.weights, "intercept": np.array(self.intercept)}

    def priorities(self, incidents: Examples) -> Floats:
        """From 0 (benign) to 1 (real), with 0.5 on the boundary and 0.12 and 0.88 on the margins."""
        decision = incidents.likeness(self.supports) @ self.weights + self.intercept
        priorities: Floats = (1 + np.tanh(decision)) / 2
        return priorities


def decisions(likeness: Floats, marked: Integers, real: Flags) -> Floats:
    """For every row of a square kernel: above 0 for real, as learned from the rows `marked`."""
    rows, weights, intercept = _solve(likeness[np.ix_(marked, marked)], real)
    return likeness[:, marked[rows]] @ weights + intercept


def review_order(
    likeness: Floats, marked: Integers, real: Flags, choice: Choice = "margin", seed: int = 0
) -> Integers:
    """The unmarked rows of a square kernel, those first whose marks would teach most.

    Doubt, by nearness to the margin or by a committee's dissent, is weighted by how typical an incident is.
    """
    random = np.random.default_rng([seed, len(marked)])
    if choice == "random":
        value = random.random(len(likeness))
    elif choice == "margin":
        value = np.exp(-np.abs(decisions(likeness, marked, real))) * _unanswered(likeness, marked)
    else:
        value = _dissent(likeness, marked, real, random) * _unanswered(likeness, marked)
    order = np.argsort(-value, kind="stable")
    return order[~np.isin(order, marked)]


def without_near_copies(likeness: Floats, order: Integers, count: int) -> list[int]:
    """The first `count` rows of `order`, with those put last that nearly copy an earlier one."""
    distinct: list[int] = []
    copies = []
    for row in order.tolist():
        if len(distinct) == count:
            break
        if (likeness[row, distinct] > _NEAR_COPY).any():
            copies.append(row)
        else:
            distinct.append(row)
    return (distinct + copies)[:count]


def _unanswered(likeness: Floats, marked: Integers) -> Floats:
    """How many incidents a mark on each one would speak for, beyond the marks so far.

    By doubt alone, the queue would dwell on odd single incidents and never reach the smaller families.
    """
    answered = likeness[marked].max(axis=0, initial=0.0)
    gain: Floats = np.maximum(likeness - answered, 0.0).sum(axis=1)
    return gain


def _dissent(likeness: Floats, marked: Integers, real: Flags, random: np.random.Generator) -> Floats:
    """The minority's size, plus one, among classifiers that each learn from a resampling of the marks."""
    draws = random.integers(max(1, len(marked)), size=(_COMMITTEE, len(marked)))
    votes = np.sum([decisions(likeness, marked[drawn], real[drawn]) > 0 for drawn in draws], axis=0)
    dissent: Floats = 1.0 + np.minimum(votes, _COMMITTEE - votes)
    return dissent


def _solve(likeness: Floats, real: Flags) -> tuple[Integers, Floats, float]:
    """The rows of the support vectors, their weights, and the intercept."""
    if real.all():
        return np.empty(0, np.int64), np.empty(0), 1.0
    from sklearn import config_context
    from sklearn.svm import SVC

    # One more example, real and like no other, makes an unfamiliar incident count as real.
    # It weighs as much as all the marks, or many benign ones would outvote it.
    kernel, marks = np.pad(likeness, (0, 1)), np.append(real, True)
    weights = np.append(np.ones(len(real)), len(real))
    # Checking a few marks takes far longer than learning from them.
    with config_context(assume_finite=True, skip_parameter_validation=True):
        machine = SVC(C=_PENALTY, kernel="precomputed").fit(kernel, marks, weights)
    given = machine.support_ < len(real)
    return machine.support_[given], machine.dual_coef_[0, given], float(machine.intercept_[0])
