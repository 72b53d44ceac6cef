"""A support vector machine that learns the operator's marks, and the choice of incidents to ask about."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from linklens.detect.arrays import Arrays, Flags, Floats, Integers, SavedArrays
from linklens.detect.triage.patterns import Patterns, products

Choice = Literal["margin", "committee", "random"]

# Patterns of one family come out about 0.8 alike, and unrelated ones 0.14.
_PATTERN_DECAY = 2.0
# One flow's bursts vary twentyfold, so a tenfold size still leaves two incidents half alike.
_SIZE_DECAY = 0.13
# Marks are few and mostly right, so the margin is nearly hard.
_PENALTY = 10.0
_COMMITTEE = 7
# A mark on one of two incidents this alike answers for both.
_NEAR_COPY = 0.8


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
        """None until there are marks of both kinds."""
        if not _has_both(real):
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
    if not _has_both(real):
        return np.full(len(likeness), 1.0 if real.all() else -1.0)
    rows, weights, intercept = _solve(likeness[np.ix_(marked, marked)], real)
    return likeness[:, marked[rows]] @ weights + intercept


def review_order(
    likeness: Floats, marked: Integers, real: Flags, choice: Choice = "margin", seed: int = 0
) -> Integers:
    """The unmarked rows of a square kernel, those first whose marks would teach most."""
    random = np.random.default_rng([seed, len(marked)])
    if choice == "random":
        certainty = random.random(len(likeness))
    elif not len(marked):
        # The most typical incident answers for the most others.
        certainty = -likeness.sum(axis=1)
    elif not _has_both(real):
        # The other kind of mark is likeliest far from those so far.
        certainty = likeness[:, marked].max(axis=1)
    elif choice == "margin":
        certainty = np.abs(decisions(likeness, marked, real))
    else:
        certainty = _agreement(likeness, marked, real, random)
    order = np.argsort(certainty, kind="stable")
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


def _agreement(likeness: Floats, marked: Integers, real: Flags, random: np.random.Generator) -> Floats:
    """Among classifiers that each learn from a resampling of both kinds of marks. Ties break at random."""
    kinds = [np.flatnonzero(real), np.flatnonzero(~real)]
    votes = np.zeros(len(likeness))
    for _ in range(_COMMITTEE):
        drawn = np.concatenate([random.choice(kind, len(kind)) for kind in kinds])
        votes += np.sign(decisions(likeness, marked[drawn], real[drawn]))
    return np.abs(votes) + random.random(len(votes))


def _has_both(real: Flags) -> bool:
    return bool(real.any() and not real.all())


def _solve(likeness: Floats, real: Flags) -> tuple[Integers, Floats, float]:
    from sklearn.svm import SVC

    machine = SVC(C=_PENALTY, kernel="precomputed").fit(likeness, real)
    return machine.support_, machine.dual_coef_[0], float(machine.intercept_[0])
