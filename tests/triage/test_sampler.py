import itertools
import math
from collections import Counter

import numpy as np
import pytest
from scipy import integrate, stats
from sklearn.metrics import adjusted_rand_score

from linklens.triage import mixture, moves, patterns, sampler
from linklens.triage.sampler import cluster, split_r_hat


def as_patterns(points):
    return patterns.stack(patterns.pattern_of(point) for point in points)


def planted(sizes, links=60, noise=0.04, seed=0):
    """Groups that each raise three links of their own, with sizes that vary twentyfold."""
    random = np.random.default_rng(seed)
    truth = random.permutation(np.repeat(np.arange(len(sizes)), sizes))
    points = noise * random.standard_normal((len(truth), links))
    for place in range(3):
        points[np.arange(len(truth)), 3 * truth + place] += 1
    return as_patterns(points * random.uniform(1, 20, (len(truth), 1))), truth


def run_chain(gram, sweeps, families, proposals, seed=0):
    """The trace and the labels of a chain that starts with one family."""
    terms = mixture.evidence_terms(np.arange(len(gram) + 1))
    return moves.run_chain(gram, terms, np.zeros(len(gram), int), families or 0, sweeps, proposals, seed)


def canonical(labels):
    seen = {}
    return tuple(seen.setdefault(label, len(seen)) for label in labels)


def log_likelihood(points):
    """Of one family, from the joint Gaussian of its members, without the sampler's formula."""
    count, dimensions = points.shape
    covariance = (mixture.SCATTER * np.eye(count) + (1 - mixture.SCATTER)) / dimensions
    return np.sum(stats.multivariate_normal(np.zeros(count), covariance).logpdf(points.T))


def prior(labels, families):
    """By seating one customer after another, integrated over the concentration."""

    def given(concentration):
        chance, tables = stats.expon.pdf(concentration, scale=mixture.MEAN_CONCENTRATION), Counter()
        for seated, label in enumerate(labels):
            share = concentration / families if families else 0
            new = concentration - share * len(tables)
            chance *= (tables[label] + share if label in tables else new) / (seated + concentration)
            tables[label] += 1
        return chance

    return integrate.fixed_quad(given, 0, 200, n=200)[0]


def enumerated_posterior(points, families):
    labellings = itertools.product(range(families or len(points)), repeat=len(points))
    weights = {}
    for labels in {canonical(each) for each in labellings}:
        groups = [points[np.array(labels) == label] for label in set(labels)]
        weights[labels] = prior(labels, families) * math.exp(sum(map(log_likelihood, groups)))
    return {labels: weight / sum(weights.values()) for labels, weight in weights.items()}


@pytest.mark.parametrize(("families", "proposals"), [(None, 0), (None, 4), (3, 0)])
@pytest.mark.parametrize("scatter", [mixture.SCATTER, 0.8])
def test_partition_frequencies_match_the_enumerated_posterior(families, proposals, scatter, monkeypatch):
    # Five points along an arc, spaced so that several partitions are plausible. A wide scatter adds more.
    monkeypatch.setattr(mixture, "SCATTER", scatter)
    angles = np.array([0, 1, 2.1, 3, 4.1]) * 0.8 * math.sqrt(scatter)
    points = np.zeros((5, mixture.DIMENSIONS))
    points[:, 0], points[:, 1] = np.cos(angles), np.sin(angles)
    exact = enumerated_posterior(points, families)
    assert max(exact.values()) < 0.6

    _, visited = run_chain(points @ points.T, 40_000, families, proposals)
    seen = Counter(map(canonical, visited[1000:].tolist()))
    distance = sum(abs(seen[labels] / seen.total() - chance) for labels, chance in exact.items()) / 2
    print(f"total variation over {len(exact)} partitions: {distance:.4f}")
    assert distance < 0.02


@pytest.mark.parametrize("sizes", [[40], [30, 30], [60, 20, 10, 5, 1], [8] * 15])
def test_it_finds_the_number_of_separated_groups(sizes):
    found, truth = planted(sizes)
    result = cluster(found)
    assert result.labels.max() + 1 == len(sizes)
    assert adjusted_rand_score(truth, result.labels) == 1
    assert result.converged


def test_the_concentration_follows_the_data():
    few, many = cluster(planted([30, 30])[0]), cluster(planted([3] * 20)[0])
    assert few.concentration < 2 < 6 < many.concentration


def test_splits_part_overlapping_groups_that_single_moves_leave_together():
    # Two flows that share four of their five links.
    points = 0.02 * np.random.default_rng(0).standard_normal((200, 8))
    points[:100, 0:5] += 1
    points[100:, 1:6] += 1
    found = as_patterns(points)
    gram = patterns.products(found, found)

    def sweeps_stuck(proposals):
        traces = [run_chain(gram, 50, None, proposals, seed)[0] for seed in range(10)]
        return np.mean([(trace[:, moves.FAMILIES] == 1).sum() for trace in traces])

    with_splits, without = sweeps_stuck(sampler.PROPOSALS_PER_SWEEP), sweeps_stuck(0)
    print(f"sweeps of 50 spent in one family: {with_splits} with splits, {without} without")
    assert with_splits < 1 < 25 < without
    assert adjusted_rand_score(np.arange(200) // 100, cluster(found).labels) == 1


def test_a_fixed_number_is_kept():
    found, truth = planted([20, 20, 20, 20])
    assert adjusted_rand_score(truth, cluster(found, families=4).labels) == 1
    assert cluster(found, families=2).family_counts.max() == 2
    with pytest.raises(ValueError, match="from 1 to the number of patterns, 80, got 81"):
        cluster(found, families=81)


def test_a_seed_gives_one_answer_and_unused_links_change_nothing():
    points = np.abs(np.random.default_rng(1).standard_normal((40, 6))) ** 3
    wide = np.hstack([np.zeros((40, 9994)), points])
    one, other = cluster(as_patterns(points)), cluster(as_patterns(wide))
    assert one.labels.tolist() == other.labels.tolist()


def test_r_hat_reveals_chains_that_disagree_or_drift():
    draws = np.random.default_rng(0).standard_normal((4, 200))
    assert split_r_hat(draws) == pytest.approx(1, abs=0.02)
    assert split_r_hat(draws + np.array([[0], [0], [0], [2]])) > sampler.CONVERGED_BELOW
    assert split_r_hat(draws + np.linspace(0, 3, 200)) > sampler.CONVERGED_BELOW
    assert split_r_hat(np.ones((4, 200))) < sampler.CONVERGED_BELOW
    assert split_r_hat(np.repeat([[1.0], [2.0]], 200, axis=1)) > sampler.CONVERGED_BELOW


def test_a_new_pattern_joins_the_family_that_the_sampler_would_give_it():
    found, truth = planted([20, 5, 1])
    centres = patterns.stack(patterns.mean(found[truth == label]) for label in range(3))
    later, expected = planted([3, 3, 3, 3], seed=1)
    joined = [mixture.likeliest_family(each, centres, np.bincount(truth), 5.0) for each in later]
    assert joined == [label if label < 3 else None for label in expected]
