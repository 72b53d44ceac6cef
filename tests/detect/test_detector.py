"""The contract of the detector, under both methods."""

import copy
import io
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from linklens import Detector, DetectorSettings, Model, Routing
from linklens.detect.history import MemoryHistory
from tests.detect.networks import DAY, MONDAY, WEEK, assert_identical, clock, detect, names, traffic, trained

both_methods = pytest.mark.parametrize("method", ["adaptive", "textbook"])
ROUTING = Routing.from_pairs(
    [(f"A>{flow}", f"link-{link}") for flow in range(5) for link in (flow, flow + 1)]
)


def messy(seed=0):
    """Hourly windows: holes, late ones, maintenance, a new link, a gap, a spike and a new level."""
    random = np.random.default_rng(seed)
    values, times = traffic(800, 6, seed=seed, window_seconds=3600), clock(800, 3600)
    values[random.random(values.shape) < 0.03] = np.nan
    values[:250, 5], values[300], values[500:] = np.nan, np.nan, 5 * values[500:]
    values[400, :2] += 2e9
    times[700:] += 30 * 86_400
    order = np.argsort(np.arange(800) + 40 * (random.random(800) < 0.03) + 40 * (np.arange(800) < 3))
    return times[order], values[order], random.random(800) > 0.03


def saved_and_loaded(arrays):
    file = io.BytesIO()
    np.savez(file, allow_pickle=False, **arrays)
    return dict(np.load(io.BytesIO(file.getvalue())))


@both_methods
@settings(max_examples=10)
@given(seed=st.integers(0, 5), cuts=st.lists(st.integers(0, 800), max_size=4))
def test_any_batches_and_restarts_give_identical_verdicts(method, seed, cuts):
    chosen, stream = DetectorSettings(method, window_seconds=3600), messy(seed)
    whole, detector, parts = Detector(names(6), chosen).process(*stream), Detector(names(6), chosen), []
    for batch in zip(*(np.split(column, sorted(cuts)) for column in stream), strict=True):
        parts.append(detector.process(*batch))
        detector = Detector.from_arrays(saved_and_loaded(detector.to_arrays()), chosen)
    assert_identical(parts, whole)


@both_methods
def test_one_at_a_time_equals_a_batch(method):
    (times, values, _), hourly = messy(), DetectorSettings(method, window_seconds=3600)
    batch, single = (Detector(names(6), hourly, routing=ROUTING) for _ in range(2))
    verdicts = batch.process(times, values).to_dicts()
    assert [single.update(*window).to_dict() for window in zip(times, values, strict=True)] == verdicts
    assert any(verdict["flow"] and verdict["flow"]["flow"] == "A>0" for verdict in verdicts)


@both_methods
def test_a_verdict_and_a_copied_detector_are_untouched_by_later_windows(method):
    times, values = clock(DAY + 9), traffic(DAY + 9)
    detector = trained(values[: DAY + 1], method=method)
    twin, windows = copy.deepcopy(detector), list(zip(times[DAY + 1 :], values[DAY + 1 :], strict=True))
    verdicts = [detector.update(*window) for window in windows]
    assert [verdict.to_dict() for verdict in verdicts] == [
        twin.update(*window).to_dict() for window in windows
    ]
    np.testing.assert_array_equal([verdict.observed for verdict in verdicts], values[DAY + 1 :])


def test_a_history_may_keep_the_arrays_that_it_is_given():
    class Keeper(list):
        def add(self, times, values):
            self.append((times, values))

        def read(self, start, end):
            return tuple(np.concatenate(part) for part in zip(*self, strict=True))

    times, values, history = clock(DAY + 9), traffic(DAY + 9), Keeper()
    detector = Detector(names(12), history=history)
    for window in zip(times, values, strict=True):
        detector.update(*window)
    np.testing.assert_array_equal(history.read(0, times[-1])[0], times)
    np.testing.assert_array_equal(history.read(0, times[-1])[1], values)


def test_the_next_retrain_is_always_the_one_that_a_restored_detector_works_out():
    (times, values, _), hourly = messy(), DetectorSettings(window_seconds=3600)
    detector = Detector(names(6), hourly)
    for window in zip(times, values, strict=True):
        detector.update(*window)
        assert detector.next_retrain == Detector.from_arrays(detector.to_arrays(), hourly).next_retrain


def test_detectors_in_threads_give_the_verdicts_that_they_give_alone():
    networks = [traffic(2 * WEEK, seed=seed) for seed in range(4)]
    with ThreadPoolExecutor(4) as pool:
        for values, verdicts in zip(networks, pool.map(detect, networks), strict=True):
            assert_identical([verdicts], detect(values))


@both_methods
def test_an_empty_batch_has_no_verdicts(method):
    assert trained(traffic(DAY + 1), method=method).process(clock(0), traffic(0)).to_dicts() == []


@both_methods
def test_the_order_of_links_changes_nothing(method):
    (times, values, _), order = messy(), [4, 2, 5, 0, 3, 1]
    plain = detect(values, times, method=method, window_seconds=3600)
    shuffled = detect(
        values[:, order], times, [names(6)[j] for j in order], method=method, window_seconds=3600
    )
    assert shuffled.alarm.tolist() == plain.alarm.tolist()
    assert shuffled.top_link == plain.top_link
    for name in ("score", "density", "t2"):
        np.testing.assert_allclose(getattr(shuffled, name), getattr(plain, name), rtol=1e-9, atol=1e-9)
    np.testing.assert_allclose(shuffled.deviation, plain.deviation[:, order], rtol=1e-9, atol=1e-9)


@both_methods
def test_a_verdict_uses_no_later_window_and_inputs_stay_as_they_were(method):
    values = traffic(2 * WEEK)
    before, whole = values.copy(), detect(values, method=method)
    assert detect(values[: WEEK + 9], method=method).to_dicts() == whole.to_dicts()[: WEEK + 9]
    np.testing.assert_array_equal(values, before)


@both_methods
def test_a_network_warms_for_a_day_and_is_refitted_daily_for_a_week_then_weekly(method):
    verdicts = detect(traffic(3 * WEEK + 1), method=method)
    assert verdicts.status.tolist() == ["warming"] * DAY + ["provisional"] * 6 * DAY + ["scored"] * (
        2 * WEEK + 1
    )
    assert [verdicts[row].windows_needed for row in (0, 100, DAY)] == [143, 43, 0]
    models = [retrain.model for retrain in verdicts.retrains]
    assert [(model.trained_at - MONDAY) / 86_400 for model in models] == [1, 2, 3, 4, 5, 6, 7, 14, 21]
    assert [model.version for model in models] == list(range(1, 10))
    assert models[-1].windows == 3 * WEEK


@both_methods
def test_very_short_windows_get_a_model_after_300(method):
    verdicts = detect(traffic(1300, window_seconds=2), window_seconds=2, method=method)
    assert [retrain.model.windows for retrain in verdicts.retrains] == [300, 600, 1200]


@both_methods
def test_a_stray_old_window_does_not_make_a_week(method):
    times = np.r_[MONDAY - 30 * 86_400, clock(2 * DAY)]
    assert detect(traffic(len(times)), times, method=method).status[-1] == "provisional"


@both_methods
def test_a_late_window_is_scored_changes_no_running_state_and_joins_the_next_retrain(method):
    values, times, kept = traffic(WEEK + 60), clock(WEEK + 60), np.arange(WEEK + 60) != WEEK + 20
    plain, disturbed = (Detector(names(12), DetectorSettings(method)) for _ in range(2))
    wanted = plain.process(times[kept], values[kept]).score[-20:]
    values[~kept, 4] *= 3
    order = np.argsort(np.arange(WEEK + 60) + 9.5 * ~kept)
    verdicts = disturbed.process(times[order], values[order])
    assert verdicts.late.tolist() == (~kept[order]).tolist()
    assert verdicts.alarm[verdicts.late].all()
    np.testing.assert_array_equal(verdicts.score[-20:], wanted)
    assert disturbed.retrain_if_due(MONDAY + 600 * 2 * WEEK).model.windows == WEEK + 60


@both_methods
def test_the_next_retrain_leaves_out_what_the_history_has_lost(method):
    history = MemoryHistory()
    detector = Detector(names(12), DetectorSettings(method), history=history)
    detector.process(clock(2 * WEEK), traffic(2 * WEEK))
    history.read = lambda start, end, read=history.read: read(start, min(end, MONDAY + 600 * 10 * DAY))
    detector.note_changed_history()
    assert detector.retrain_if_due(MONDAY + 600 * 2 * WEEK).model.windows == 10 * DAY


@both_methods
def test_an_understudy_with_fewer_links_hands_over_what_it_has_learned(method):
    values, history = traffic(2 * WEEK + 1), MemoryHistory()
    values[-1, 3] *= 3
    times, detector = clock(len(values)), Detector(names(11), DetectorSettings(method), history=history)
    detector.process(times[:-1], values[:-1, :11])
    understudy = detector.understudy(history, times[0], times[0])
    understudy.process(times[:-1], values[:-1, :11])
    detector.add_links(["link-11"])
    detector.take_over(understudy)
    verdict = detector.update(times[-1], values[-1])
    assert (verdict.status, verdict.alarm, verdict.links[0].link) == ("scored", True, "link-3")
    assert verdict.model_version == 9


@both_methods
def test_a_detector_with_no_links_yet_takes_windows(method):
    verdicts = Detector([], DetectorSettings(method)).process(clock(2 * DAY), np.empty((2 * DAY, 0)))
    assert set(verdicts.status) == {"warming"}


@both_methods
@pytest.mark.parametrize("only_that_link", [False, True])
def test_what_is_not_to_be_learned_is_scored_and_leaves_no_trace(method, only_that_link):
    times, period, found = clock(2 * WEEK + DAY), slice(WEEK + 20, WEEK + 2 * DAY), []
    learn = np.ones((len(times), 12), bool)
    learn[period, 4 if only_that_link else slice(None)] = False
    for factor in (5, 50):
        values = traffic(len(times))
        values[period, 4] *= factor
        detector = Detector(names(12), DetectorSettings(method))
        verdicts = detector.process(times, values, learn if only_that_link else learn[:, 0])
        assert verdicts.alarm[period].all()
        assert verdicts.alarm[period.stop :].mean() < 0.03
        found.append((detector.model.centre[4], verdicts.expected[-1, 4]))
    assert found[0] == pytest.approx(found[1], rel=0.01)


@both_methods
def test_a_window_with_no_values_has_no_score(method):
    verdict = trained(traffic(WEEK + 1), method=method).update(MONDAY + 600 * (WEEK + 1), {})
    assert (verdict.status, verdict.score, verdict.alarm, verdict.missing, verdict.links) == (
        "scored",
        None,
        False,
        12,
        [],
    )


def test_update_takes_names_and_datetimes_and_rounds_the_time_down():
    values = traffic(DAY + 2, 3)
    by_order, by_name, time = trained(values[:-1]), trained(values[:-1]), MONDAY + 600 * (DAY + 1)
    wanted = by_order.update(time, [values[-1, 0], None, values[-1, 2]])
    verdict = by_name.update(
        datetime.fromtimestamp(time + 599, UTC), {"link-2": values[-1, 2], "link-0": values[-1, 0]}
    )
    assert verdict.to_dict() == wanted.to_dict()
    assert (verdict.time, verdict.missing) == (time, 1)


@pytest.mark.parametrize(
    ("time", "values", "message"),
    [
        (MONDAY, [1, 2], "must hold 3"),
        (MONDAY, [1, -2, 3], "'link-1' has the value -2"),
        (MONDAY, [1, 2, 1e200], r"'link-2' has the value 1e\+200"),
        (MONDAY, [np.inf, 2, 3], "'link-0' has the value inf"),
        (MONDAY, {"other": 1}, "no link 'other'"),
        (np.nan, [1, 2, 3], "time is nan"),
        (MONDAY * 1000, [1, 2, 3], "must be Unix seconds"),
        (datetime(2024, 1, 1), [1, 2, 3], "must have a zone"),
    ],
)
def test_a_bad_window_is_refused_and_changes_nothing(time, values, message):
    detector = Detector(names(3))
    with pytest.raises(ValueError, match=message):
        detector.update(time, values)
    assert detector.last_time is None


@pytest.mark.parametrize(
    ("times", "values", "message"),
    [
        (clock(2), np.ones((2, 4)), "must have"),
        (clock(2), np.full((2, 3), 1e200), "at most 1e"),
        (clock(2) + 1, np.ones((2, 3)), "a multiple of 600"),
        (clock(2) * 1000, np.ones((2, 3)), "Unix seconds"),
    ],
)
def test_a_bad_batch_is_refused_whole(times, values, message):
    detector = Detector(names(3))
    with pytest.raises(ValueError, match=message):
        detector.process(times, values)
    assert detector.last_time is None


@pytest.mark.parametrize("links", [["a", "a"], ["a", ""], [1]])
def test_links_need_names_of_their_own(links):
    with pytest.raises(ValueError, match="name"):
        Detector(links)


@pytest.mark.parametrize(
    "setting",
    [
        {"alpha": 0.0},
        {"alpha": np.nan},
        {"method": "pca"},
        {"components": 0},
        {"window_seconds": 1.5},
        {"timezone": "Mars/Olympus"},
        {"timezone": "../UTC"},
        {"timezone": "localtime"},
    ],
)
def test_a_bad_setting_is_named(setting):
    with pytest.raises(ValueError, match=f"{next(iter(setting))} is .* but must be"):
        DetectorSettings(**setting)


@both_methods
@given(
    st.lists(
        st.tuples(
            st.integers(-3, 40),
            st.lists(st.sampled_from([np.nan, 0, 1e-300, 1, 7, 1e30]), min_size=2, max_size=2),
        ),
        min_size=12,
        max_size=60,
    )
)
def test_verdicts_and_models_of_wild_input_are_plain_finite_json(method, windows):
    times = MONDAY + 86_400 * np.cumsum([step for step, _ in windows])
    verdicts = detect(
        np.array([values for _, values in windows], float), times, method=method, window_seconds=86_400
    )
    summaries = [retrain.model.summary() for retrain in verdicts.retrains if retrain.model]
    assert json.loads(json.dumps([verdicts.to_dicts(), summaries], allow_nan=False))[0] == verdicts.to_dicts()
    assert all("failed" not in (retrain.error or "") for retrain in verdicts.retrains)


def test_the_wire_format_agrees_with_the_columns():
    values = traffic(WEEK + 2)
    values[-1, 4] += 1e9
    verdicts = detect(values)
    calm, alarmed = verdicts.to_dicts()[-2:]
    assert (len(calm["links"]), len(alarmed["links"])) == (3, 5)
    assert alarmed["time"] == "2023-11-27T00:10:00Z"
    assert alarmed["score"] == verdicts.score[-1] == verdicts[-1].score > alarmed["score_limit"]
    assert alarmed["q"]["statistic"] > alarmed["q"]["limit"] == verdicts.q_limit[-1]
    assert alarmed["kde"] == {
        "density": verdicts.density[-1],
        "limit": verdicts.density_limit[-1],
        "alarm": verdicts.density_alarm[-1],
    }
    top = {"link": "link-4", "observed": values[-1, 4], "expected": verdicts.expected[-1, 4]}
    assert alarmed["links"][0] == top | {"share": pytest.approx(1, abs=0.02)}


@both_methods
def test_a_renamed_link_keeps_its_past(method):
    values = traffic(WEEK + 9)
    plain, renamed = trained(values[:-5], method=method), trained(values[:-5], method=method)
    renamed.rename_link("link-3", "uplink")
    rest = clock(WEEK + 9)[-5:], values[-5:]
    assert_identical([renamed.process(*rest)], plain.process(*rest))
    old = renamed.model
    assert "uplink" in renamed.retrain().model.links
    renamed.pin(old)
    assert np.isfinite(renamed.update(renamed.last_time + 600, values[-1]).expected).all()


@both_methods
def test_a_pinned_model_scores_until_it_is_released(method):
    values, times = traffic(3 * WEEK), clock(3 * WEEK)
    values[2 * WEEK + 50, 2] += 1e9
    detector = trained(values[: WEEK + 1], method=method)
    old = Model.from_arrays(saved_and_loaded(detector.model.to_arrays()))
    detector.retrain()
    detector.pin(old)
    pinned = detector.process(times[WEEK + 1 : -1], values[WEEK + 1 : -1])
    assert (set(pinned.model_version), detector.next_retrain, detector.retrain().model) == ({7}, None, None)
    assert pinned.alarm[WEEK + 49]
    assert pinned.alarm.mean() < (0.01 if method == "adaptive" else 0.02)
    detector.release()
    assert detector.update(times[-1], values[-1]).model_version == 9


def test_a_new_alpha_applies_at_once_and_a_new_method_brings_a_retrain():
    values = traffic(WEEK + 9)
    detector = trained(values[:-2])
    detector.configure(replace(detector.settings, alpha=0.05), None)
    verdict = detector.update(detector.last_time + 600, values[-2])
    assert (verdict.model_version, verdict.score_limit) == (7, pytest.approx(1.644854))
    detector.configure(replace(detector.settings, method="textbook"), None)
    assert detector.update(detector.last_time + 600, values[-1]).model_version == 8
    assert (detector.model.method, detector.next_retrain) == ("textbook", MONDAY + 600 * 2 * WEEK)
    with pytest.raises(ValueError, match="must stay 600"):
        detector.configure(replace(detector.settings, window_seconds=60), None)


@both_methods
def test_a_failed_retrain_keeps_the_last_model_and_is_tried_again_a_day_later(method, monkeypatch):
    detector, due = trained(traffic(2 * WEEK), method=method), MONDAY + 600 * 2 * WEEK
    monkeypatch.setattr(np.linalg, "eigh", lambda _: np.linalg.inv(np.zeros((2, 2))))
    retrain = detector.retrain_if_due(due)
    assert (retrain.model, "Singular matrix" in retrain.error, detector.model.version) == (None, True, 7)
    assert (detector.retrain_if_due(due), detector.next_retrain) == (None, due + 86_400)


def test_an_error_from_the_history_reaches_the_caller_and_the_retrain_stays_due():
    class Unreadable(MemoryHistory):
        def read(self, start, end):
            raise OSError("the disk is gone")

    detector = Detector(names(12), DetectorSettings("textbook"), history=Unreadable())
    with pytest.raises(OSError, match="disk"):
        detector.process(clock(DAY + 1), traffic(DAY + 1))
    assert detector.next_retrain == MONDAY + 86_400


def test_saved_arrays_change_with_neither_detector_and_must_fit_together():
    values = traffic(2 * DAY)
    detector = trained(values[: DAY + 1])
    arrays = detector.to_arrays()
    before = saved_and_loaded(arrays)
    for each in detector, Detector.from_arrays(arrays):
        each.process(clock(2 * DAY)[DAY + 1 :], values[DAY + 1 :])

    np.testing.assert_equal(arrays, before)
    name = max((name for name in arrays if name.startswith("inside.")), key=lambda name: arrays[name].size)
    with pytest.raises(ValueError, match="is damaged"):
        Detector.from_arrays(arrays | {name: arrays[name][..., 1:]})


def test_the_state_is_small_and_an_unknown_format_is_refused():
    detector = Detector(names(41), history=MemoryHistory())
    detector.process(clock(2 * WEEK + 1), traffic(2 * WEEK + 1, 41))
    arrays = detector.to_arrays()
    assert sum(array.nbytes for array in arrays.values()) < 110_000 + 41 * 14_000
    with pytest.raises(ValueError, match="format 99"):
        Detector.from_arrays(arrays | {"format": np.array(99)})


def test_importing_is_lazy_and_a_restart_needs_no_heavy_library(tmp_path):
    np.savez(tmp_path / "state.npz", **trained(traffic(DAY + 1)).to_arrays())
    program = f"""
import sys, linklens
assert "numpy" not in sys.modules
import numpy
detector = linklens.Detector.from_arrays(numpy.load({str(tmp_path / "state.npz")!r}))
print(detector.update(detector.last_time + 600, [5e8] * 12).status)
print([name for name in ("sklearn", "scipy.stats", "scipy.special", "polars") if name in sys.modules])
"""
    output = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)
    assert output.stdout.split() == ["provisional", "[]"]


def test_without_the_compiler_it_gives_the_same_alarms(tmp_path):
    values = traffic(60, 3, window_seconds=21_600)
    values[-1, 1] *= 9
    np.save(tmp_path / "values.npy", values)
    program = """
import sys, numpy, linklens
detector = linklens.Detector(["link-0", "link-1", "link-2"], linklens.DetectorSettings(window_seconds=21_600))
print(detector.process(int(sys.argv[1]) + 21_600 * numpy.arange(60), numpy.load(sys.argv[2])).alarm.tolist())
"""
    command = [sys.executable, "-c", program, str(MONDAY), tmp_path / "values.npy"]
    output = subprocess.check_output(command, text=True, env=os.environ | {"NUMBA_DISABLE_JIT": "1"})
    alarms = detect(values, window_seconds=21_600).alarm.tolist()
    assert alarms[-1] and output.strip() == str(alarms)


def test_retired_links_take_no_state_and_change_no_verdict():
    values, times = traffic(2 * WEEK), clock(2 * WEEK)
    values[-1, 3] *= 3
    plain, crowded = (Detector(names(count), history=MemoryHistory()) for count in (12, 500))
    in_service = np.arange(12) * 40
    crowded.set_links([crowded.links[column] for column in in_service])
    wide = np.full((len(times), 500), np.nan)
    wide[:, in_service] = values
    wanted, verdicts = plain.process(times, values), crowded.process(times, wide)
    np.testing.assert_allclose(verdicts.q, wanted.q, rtol=1e-9)
    np.testing.assert_array_equal(verdicts.expected[:, in_service], wanted.expected)
    np.testing.assert_array_equal(crowded.outlook(times[-1]).peak[in_service], plain.outlook(times[-1]).peak)
    assert (verdicts.top_link[-1], verdicts.missing.max()) == ("link-120", 0)
    small, large = (sum(array.nbytes for array in each.to_arrays().values()) for each in (plain, crowded))
    assert large < small + 500 * 60


CHANGES = {
    "add": lambda detector, old: detector.add_links([f"new-{len(detector.links)}"]),
    "rename": lambda detector, old: detector.rename_link(detector.links[0], detector.links[0] + "'"),
    "retire": lambda detector, old: detector.retire_link(detector.links[1]),
    "retrain": lambda detector, old: detector.retrain(),
    "pin": lambda detector, old: old and detector.pin(old),
    "accept": lambda detector, old: detector.accept(detector.links[:3]),
    "timezone": lambda detector, old: detector.configure(
        replace(detector.settings, timezone="Asia/Kolkata"), None
    ),
    "release": lambda detector, old: detector.release(),
    "textbook": lambda detector, old: detector.configure(replace(detector.settings, method="textbook"), None),
    "cosine": lambda detector, old: detector.configure(
        replace(detector.settings, hash_family="cosine"), ROUTING
    ),
    "offline": lambda detector, old: detector.configure(
        replace(detector.settings, retraining="offline"), None
    ),
}


@settings(max_examples=15)
@given(st.lists(st.sampled_from(sorted(CHANGES)), min_size=8, max_size=8))
def test_a_restart_after_any_change_gives_identical_verdicts(changes):
    times, values, _ = messy()
    values = np.hstack([values, traffic(800, 8, window_seconds=3600)])
    steady, restarted = (Detector(names(6), DetectorSettings(window_seconds=3600)) for _ in range(2))
    first_model = None
    for change, rows in zip(changes, np.split(np.arange(800), 8), strict=True):
        for detector in (steady, restarted):
            CHANGES[change](detector, first_model)
        restarted = Detector.from_arrays(saved_and_loaded(restarted.to_arrays()), steady.settings)
        batch = times[rows], values[rows, : len(steady.links)]
        singly = [restarted.process(*(column[[row]] for column in batch)) for row in range(len(rows))]
        assert_identical(singly, steady.process(*batch))
        first_model = first_model or steady.model


def with_all_links_replaced(change):
    values = np.tile(traffic(change + 2 * DAY), 2)
    values[:change, 12:] = values[change:, :12] = np.nan
    return values


@pytest.mark.parametrize("change", [3 * DAY + 10, WEEK + 60, 2 * WEEK - 30, 2 * WEEK + 84])
@both_methods
def test_windows_with_no_value_on_a_link_of_the_model_count_down_as_warming(method, change):
    values = with_all_links_replaced(change)
    verdicts = detect(values, method=method)
    blind = int(np.isnan(verdicts.score[change:]).sum())
    assert 72 <= blind < 72 + DAY
    assert (verdicts.status[change:] == "warming").tolist() == [row < blind for row in range(2 * DAY)]
    needed = [verdict["windows_needed"] for verdict in verdicts.to_dicts()[change : change + blind]]
    assert needed == list(range(blind))[::-1]


@both_methods
def test_replaced_links_warm_alike_in_a_batch_one_at_a_time_and_across_restarts(method):
    change = WEEK + 60
    values, times = with_all_links_replaced(change), clock(change + 2 * DAY)
    values[change + 5], times[change + 9] = np.nan, times[change - 9]
    detector = trained(values[:change], method=method)
    for row, expected in enumerate(detect(values, times, method=method)[change:], change):
        assert detector.update(times[row], values[row]).to_dict() == expected.to_dict()
        if row % 20 == 0:
            detector = Detector.from_arrays(detector.to_arrays(), detector.settings)
        assert (detector.status, detector.windows_needed) == (expected.status, expected.windows_needed)


@both_methods
def test_warming_ends_as_soon_as_a_link_of_the_model_reports_again(method):
    values = with_all_links_replaced(WEEK + 60)[: WEEK + 70]
    values[-1] = values[WEEK + 59]
    assert detect(values, method=method).status[-2:].tolist() == ["warming", "scored"]
    assert trained(values, method=method).status == "scored"


@both_methods
def test_a_retrain_after_a_long_gap_uses_the_weeks_before_it(method):
    detector, times = trained(traffic(2 * WEEK), method=method), clock(7 * WEEK + 3)[-3:]
    verdicts = detector.process(times, traffic(3))
    assert verdicts.retrains[0].model.windows > 12 * DAY
    assert set(verdicts.status) == {"scored"}


def test_a_slice_of_verdicts_is_a_list_of_them():
    verdicts = detect(traffic(DAY + 5))
    assert [verdict.to_dict() for verdict in verdicts[-3:]] == verdicts.to_dicts()[-3:]


@pytest.mark.parametrize("time", ["2024-01-01T00:00:00Z", None])
def test_a_time_of_another_type_is_refused_with_the_remedy(time):
    with pytest.raises(ValueError, match="must be Unix seconds or a datetime"):
        Detector(["a"]).update(time, [1.0])
