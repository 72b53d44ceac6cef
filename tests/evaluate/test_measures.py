import numpy as np
import pytest
from sklearn.metrics import average_precision_score, roc_auc_score

from linklens.evaluate.measures import average_precision, caught_at, false_runs, roc_area, runs


def test_areas_match_scikit_learn():
    random = np.random.default_rng(0)
    normal, abnormal = random.normal(size=500), random.normal(1, size=60)
    truth, scores = np.r_[np.zeros(500), np.ones(60)], np.r_[normal, abnormal]
    assert roc_area(normal, abnormal) == pytest.approx(roc_auc_score(truth, scores))
    assert average_precision(normal, abnormal) == pytest.approx(average_precision_score(truth, scores))


def test_ties_and_missing_scores_count_against_the_detector():
    assert roc_area(np.ones(5), np.ones(5)) == 0
    assert caught_at(0.1, np.ones(5), np.ones(5)) == 0
    assert roc_area(np.array([0.0, np.nan]), np.array([1.0, np.nan])) == 0.25
    assert caught_at(0.1, np.arange(11.0), np.array([9.0, 9.5])) == 0.5


def test_a_run_is_false_only_if_all_of_it_is_normal():
    alarm = np.array([1, 1, 0, 1, 1, 0, 1], bool)
    assert runs(alarm).tolist() == [[0, 2], [3, 5], [6, 7]]
    assert false_runs(alarm, np.array([1, 1, 1, 1, 0, 1, 1], bool)) == 2
    assert false_runs(alarm & False, alarm) == 0


def test_a_gap_ends_a_run():
    alarm, after_gap = np.array([[1, 1, 1, 0, 1], [0, 0, 1, 1, 1]], bool)
    assert runs(alarm, after_gap).tolist() == [[0, 2], [2, 3], [4, 5]]
