"""States that this detector did not write. The files are from earlier releases, on the story's traffic."""

import ast
import zlib
from pathlib import Path

import numpy as np
import pytest

from linklens import Detector, DetectorSettings, Model
from linklens.detect import saved
from linklens.detect.adaptive import constants
from tests.store.story import FOLDER, STORED, TRAFFIC

HOURLY = DetectorSettings(window_seconds=3600)
PAST, REST = ((TRAFFIC.times[rows], TRAFFIC.values[rows]) for rows in (slice(STORED), slice(STORED, None)))


def stored(name, format=1):
    with np.load(FOLDER / f"{name}-{format:04}.npz") as arrays:
        return dict(arrays)


def test_a_state_of_the_first_release_scores_on_without_warming():
    detector = Detector.from_arrays(stored("detector"), HOURLY)

    assert (detector.status, detector.last_time, detector.model.version) == ("scored", PAST[0][-1], 9)
    assert (detector.roster.active, detector.roster.aliases) == ((*"abcd", "Zürich"), {"f": 5})
    verdicts = detector.process(*REST)
    assert set(verdicts.status) == {"scored"}
    assert verdicts.alarm[100] and verdicts.alarm.sum() < 10


def test_a_model_of_the_first_release_describes_itself_and_is_fitted_again_for_a_pin():
    model, detector = Model.from_arrays(stored("model")), Detector(TRAFFIC.links, HOURLY)
    detector.process(TRAFFIC.times[:200], TRAFFIC.values[:200])
    assert model.summary()["analytic_limit"] == pytest.approx(93231664856807.75)

    detector.pin(model)

    assert (detector.model.version, detector.model.trained_at) == (7, model.trained_at)
    assert detector.process(TRAFFIC.times[200:251], TRAFFIC.values[200:251]).alarm[-1]


def test_a_state_and_a_model_of_the_second_release_score_on():
    detector = Detector.from_arrays(stored("detector", 2), HOURLY)
    model = Model.from_arrays(stored("model", 2))

    assert (detector.status, detector.last_time) == ("scored", PAST[0][-1])
    assert model.summary()["analytic_limit"] == pytest.approx(29285889040733.457)
    detector.pin(model)
    verdicts = detector.process(*REST)
    assert detector.model.version == 8 and set(verdicts.status) == {"scored"}
    assert verdicts.alarm[100] and verdicts.alarm.sum() < 10


def test_a_pin_to_a_period_whose_windows_are_gone_is_refused():
    detector = Detector(TRAFFIC.links, HOURLY)
    detector.process(*REST)

    with pytest.raises(ValueError, match="model 7 cannot be fitted again"):
        detector.pin(Model.from_arrays(stored("model")))
    assert not detector.pinned


@pytest.mark.parametrize("retraining", ["online", "offline"])
def test_a_model_that_is_meant_to_stay_keeps_its_period_across_a_change_of_detector(monkeypatch, retraining):
    detector = Detector(TRAFFIC.links, DetectorSettings(window_seconds=3600, retraining=retraining))
    first_week = detector.process(TRAFFIC.times[:300], TRAFFIC.values[:300]).retrains[-1].model
    if retraining == "online":
        detector.retrain()
        detector.pin(first_week)
    arrays = detector.to_arrays()
    monkeypatch.setattr(saved, "DETECTOR", 0)

    other = Detector.from_arrays(arrays, detector.settings)

    assert other.outline[1:] == detector.outline[1:]
    assert other.model.centre == pytest.approx(first_week.centre, rel=0.01)
    assert other.next_retrain is None


# If these fail after an intended change, raise DETECTOR and record the new sums under it.
FINGERPRINTS = {5: {"adaptive": 494.134505, "textbook": 526.217618, "constants": 1953922710}}


@pytest.mark.parametrize("method", ["adaptive", "textbook"])
def test_the_scores_change_only_with_the_version_of_the_detector(method):
    detector = Detector(TRAFFIC.links, DetectorSettings(method=method, window_seconds=3600))
    scores = detector.process(TRAFFIC.times, TRAFFIC.values).score
    assert np.nansum(np.abs(scores)) == pytest.approx(FINGERPRINTS[saved.DETECTOR][method], rel=1e-5)


def test_so_do_the_numbers_even_those_that_no_one_story_calls_on():
    detect = Path(saved.__file__).parent
    files = [*detect.glob("adaptive/**/*.py"), *detect.glob("numerics/*.py"), detect / "counters.py"]
    files += detect.parent.glob("wiring/*.py")
    nodes = (node for file in files for node in ast.walk(ast.parse(file.read_text())))
    numbers = [each.value for each in nodes if type(getattr(each, "value", None)) in (int, float)]
    # Indices and counts come and go with any change of wording.
    tuned = sorted(repr(each) for each in numbers if isinstance(each, float) or each > 2)
    tuned = [each for each in tuned if each not in ("0.0", "1.0")]
    named = sorted((name, value) for name, value in vars(constants).items() if name.isupper())
    assert zlib.crc32(repr([named, tuned]).encode()) == FINGERPRINTS[saved.DETECTOR]["constants"]
