"""Finds families among patterns: several chains, burn-in, a check of convergence and one partition."""

import math
from dataclasses import dataclass

import numpy as np

from linklens.arrays import Floats, Integers
from linklens.triage import moves
from linklens.triage.mixture import evidence_terms
from linklens.triage.patterns import Patterns, pattern_of, products, stack

# The cost is quadratic, so callers give only this many of the newest.
MOST_PATTERNS = 1000
CHAINS = 4
# Chains that disagree after the first length are run again with the second.
LENGTHS = (100, 400)
BURN_IN_SHARE = 0.25
# The customary limit for Gelman and Rubin's ratio.
CONVERGED_BELOW = 1.1
PROPOSALS_PER_SWEEP = 4


@dataclass(frozen=True)
class Clustering:
    # For each pattern, counted from 0.
    labels: Integers
    concentration: float
    r_hat: float
    # The number of families in each chain and sweep, burn-in included.
    family_counts: Floats
    burn_in: int

    @property
    def converged(self) -> bool:
        return self.r_hat < CONVERGED_BELOW


def cluster(patterns: Patterns, families: int | None = None, seed: int = 0) -> Clustering:
    """The most probable partition that the chains lead to. Time and memory are quadratic in the patterns.

    The number of families comes from the data, unless `families` fixes it.
    """
    if not 1 <= (1 if families is None else families) <= len(patterns):
        raise ValueError(
            f"families must be from 1 to the number of patterns, {len(patterns)}, got {families}"
        )
    gram, random = products(patterns, patterns), np.random.default_rng(seed)
    starts = _k_means(patterns, families, random) if families else _far_apart(len(patterns), random)
    terms, fixed = evidence_terms(np.arange(len(gram) + 1)), families or 0
    for sweeps in LENGTHS:
        chains = [
            moves.run_chain(gram, terms, start, fixed, sweeps, PROPOSALS_PER_SWEEP, each)
            for start, each in zip(starts, random.integers(2**31, size=CHAINS).tolist(), strict=True)
        ]
        traces, burn_in = np.stack([trace for trace, _ in chains]), int(sweeps * BURN_IN_SHARE)
        kept = traces[:, burn_in:]
        r_hat = max(split_r_hat(kept[..., column]) for column in (moves.FAMILIES, moves.LOG_POSTERIOR))
        if r_hat < CONVERGED_BELOW:
            break
    concentration = float(kept[..., moves.CONCENTRATION].mean())
    best_sweeps = burn_in + kept[..., moves.LOG_POSTERIOR].argmax(axis=1)
    candidates = [visited[sweep].copy() for (_, visited), sweep in zip(chains, best_sweeps, strict=True)]
    heights = [moves.climb(gram, terms, each, fixed, concentration) for each in candidates]
    labels = np.unique(candidates[int(np.argmax(heights))], return_inverse=True)[1]
    return Clustering(labels, concentration, r_hat, traces[..., moves.FAMILIES], burn_in)


def split_r_hat(draws: Floats) -> float:
    """Gelman and Rubin's ratio for draws of shape (chains, sweeps). Halving the chains reveals drift."""
    length = draws.shape[1] // 2
    halves = np.concatenate([draws[:, :length], draws[:, -length:]])
    # Chains that never move still differ by rounding.
    within = float(halves.var(axis=1, ddof=1).mean()) + 1e-9
    return math.sqrt((length - 1) / length + float(halves.mean(axis=1).var(ddof=1)) / within)


def warm_up() -> None:
    """Compiles the moves, or loads them from the cache."""
    cluster(stack([pattern_of(np.ones(1))]))


def _far_apart(count: int, random: np.random.Generator) -> list[Integers]:
    """From one family to as many as there are patterns, so that agreement means something."""
    return [random.permutation(count) % round(groups) for groups in np.geomspace(1, count, CHAINS)]


def _k_means(patterns: Patterns, families: int, random: np.random.Generator) -> list[Integers]:
    """Only the first step, which can leave no family empty. The chains do the rest."""
    from scipy.cluster.vq import kmeans2

    links, places = np.unique(patterns["link"], return_inverse=True)
    points = np.zeros((len(patterns), len(links)), np.float32)
    np.put_along_axis(points, places.reshape(patterns.shape), patterns["weight"], axis=1)
    distinct = min(families, len(np.unique(points, axis=0)))
    return [kmeans2(points, distinct, 1, minit="++", rng=random)[1].astype(np.int64) for _ in range(CHAINS)]
