import numpy as np
import pytest
from sklearn.svm import SVC

from linklens.triage import patterns
from linklens.triage.priority import Classifier, Examples, review_order, without_near_copies

# Eight incidents on link 0, four on link 1 and one on link 2.
LINKS = np.repeat([0, 1, 2], [8, 4, 1])


def examples(unit=1.0):
    random = np.random.default_rng(0)
    points = np.eye(5)[LINKS] + 0.05 * random.standard_normal((len(LINKS), 5))
    found = patterns.stack(patterns.pattern_of(point) for point in points)
    return Examples(found, unit * random.uniform(1, 2, len(LINKS)))


def order(marked, real, choice="margin"):
    likeness = examples().likeness(examples())
    return review_order(likeness, np.array(marked, int), np.array(real, bool), choice)


def test_stored_priorities_equal_those_of_scikit_learn_in_any_unit():
    marked, real = np.array([0, 1, 8, 12]), np.array([False, False, True, True])
    likeness = examples().likeness(examples()[marked])
    machine = SVC(C=10, kernel="precomputed").fit(np.pad(likeness[marked], (0, 1)), [*real, True])
    decision = machine.decision_function(np.pad(likeness, ((0, 0), (0, 1))))
    classifier = Classifier.from_arrays(Classifier.fit(examples(1e9)[marked], real).to_arrays())
    priorities = classifier.priorities(examples(1e9))
    assert priorities == pytest.approx(1 / (1 + np.exp(-2 * decision)), abs=1e-3)
    assert (priorities > 0.5).tolist() == (LINKS > 0).tolist()


def test_what_no_mark_speaks_for_counts_as_real():
    assert Classifier.fit(examples()[np.arange(0)], np.zeros(0, bool)) is None
    only_benign = Classifier.fit(examples()[np.arange(3)], np.zeros(3, bool))
    assert (only_benign.priorities(examples()) > 0.5).tolist() == (LINKS > 0).tolist()
    assert only_benign.priorities(examples(1000)).min() > 0.5
    only_real = Classifier.fit(examples()[np.arange(3)], np.ones(3, bool))
    assert Classifier.from_arrays(only_real.to_arrays()).priorities(examples()).min() > 0.5


def test_no_number_of_benign_kinds_makes_an_unfamiliar_one_benign():
    kinds = Examples(patterns.stack(map(patterns.pattern_of, np.eye(41))), np.ones(41))
    *benign, unfamiliar = Classifier.fit(kinds[np.arange(40)], np.zeros(40, bool)).priorities(kinds)
    assert max(benign) < 0.15 and unfamiliar > 0.85


def test_the_queue_asks_about_the_commonest_kind_and_then_about_the_unknown():
    assert LINKS[order([], [])[0]] == 0
    assert LINKS[order([0], [False])[0]] == 1
    assert 12 in order([0, 1, 8, 9], [False, False, True, True])[:2]


@pytest.mark.parametrize("choice", ["margin", "committee", "random"])
def test_every_choice_offers_each_unmarked_incident_once(choice):
    assert sorted(order([0, 1, 8], [False, False, True], choice)) == [2, 3, 4, 5, 6, 7, 9, 10, 11, 12]


def test_near_copies_go_to_the_back_of_the_queue():
    assert without_near_copies(examples().likeness(examples()), np.arange(13), 5) == [0, 8, 12, 1, 2]
