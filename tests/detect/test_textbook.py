import numpy as np
import pytest
from scipy import stats
from sklearn.decomposition import PCA

from linklens import Detector, DetectorSettings
from tests.detect.networks import DAY, WEEK, clock, detect, names, traffic
from tests.support import shared


@pytest.fixture(scope="module")
def abilene():
    return np.vstack([np.loadtxt(shared(f"data/abilene-weeks/Week{week}.dat")) for week in (1, 2, 3, 4)])


def gaussian(windows, links=20, seed=0):
    random = np.random.default_rng(seed)
    common = random.normal(size=(windows, 4)) @ random.normal(0, 10, (4, links))
    return 1000 + common + random.normal(size=(windows, links)) * random.uniform(1, 2, links)


def test_abilene_gives_the_reference_figures(abilene):
    verdicts = detect(abilene, method="textbook")
    assert verdicts.q[WEEK] == pytest.approx(9.504029e19, 1e-6)
    assert verdicts.q_limit[[2 * WEEK, 3 * WEEK]] == pytest.approx([3.244176e20, 2.872906e20], 1e-6)
    assert verdicts.alarm.reshape(4, WEEK).sum(axis=1)[2:].tolist() == [3, 13]
    assert (verdicts.alarm[DAY:] == (verdicts.q > verdicts.q_limit)[DAY:]).all()
    assert (verdicts.alarm[DAY:] == (verdicts.p_value < 0.005)[DAY:]).all()


def test_the_limit_of_week_two_is_a_simulated_quantile(abilene):
    verdicts = detect(abilene[: WEEK + 1], method="textbook")
    residual = np.linalg.eigvalsh(np.cov(abilene[:WEEK].T))[:-4]
    draws = np.random.default_rng(0).normal(size=(200_000, 37)) ** 2 @ residual
    assert verdicts.retrains[-1].model.summary()["h0"] == pytest.approx(-0.031, abs=1e-3)
    assert verdicts.q_limit[WEEK] == pytest.approx(np.quantile(draws, 0.995), 0.02)


@pytest.mark.parametrize("alpha", [0.005, 0.05])
def test_gaussian_traffic_alarms_at_the_rate_asked_for(alpha):
    alarms = detect(gaussian(30 * WEEK), method="textbook", alpha=alpha).alarm[4 * WEEK :]
    assert stats.binomtest(int(alarms.sum()), len(alarms), alpha).pvalue > 0.01


def test_q_and_t2_equal_those_of_scikit_learn():
    values = gaussian(WEEK + 50)
    verdicts, new = detect(values, method="textbook"), values[WEEK:]
    pca = PCA(4).fit(values[:WEEK])
    rebuilt = pca.inverse_transform(pca.transform(new))
    np.testing.assert_allclose(verdicts.expected[WEEK:], rebuilt)
    np.testing.assert_allclose(verdicts.q[WEEK:], ((new - rebuilt) ** 2).sum(axis=1))
    np.testing.assert_allclose(
        verdicts.t2[WEEK:], (pca.transform(new) ** 2 / pca.explained_variance_).sum(axis=1)
    )


def test_the_other_limit_is_the_mean_and_deviations_of_q():
    values = gaussian(WEEK + 1)
    pca = PCA(4).fit(values[:WEEK])
    q = ((values - pca.inverse_transform(pca.transform(values)))[:WEEK] ** 2).sum(axis=1)
    limit = detect(values, method="textbook", limit="mean-deviation").q_limit[WEEK]
    assert limit == pytest.approx(q.mean() + stats.norm.isf(0.005) * q.std(ddof=1))


def test_offline_keeps_the_model_of_the_first_week_and_online_adds_each_week():
    values = gaussian(3 * WEEK + 1)
    offline, online = (detect(values, method="textbook", retraining=how) for how in ("offline", "online"))
    assert offline.retrains[-1].model.windows == WEEK
    assert len(set(offline.q_limit[WEEK:])) == 1
    assert [retrain.model.windows for retrain in online.retrains[-3:]] == [WEEK, 2 * WEEK, 3 * WEEK]


def last_summary(values, **settings):
    return detect(values, method="textbook", **settings).retrains[-1].model.summary()


def test_k_by_share_of_variance_equals_that_of_scikit_learn():
    values = traffic(WEEK + 1, 30)
    summary = last_summary(values, components="variance", variance_share=0.99)
    assert summary["components"] == PCA(0.99).fit(values[:WEEK]).n_components_
    assert "99%" in summary["components_reason"]


def test_k_by_three_deviations_stops_at_the_first_bursty_component():
    random = np.random.default_rng(0)
    values = 1000 + random.uniform(-1, 1, (WEEK + 1, 6)) * [90, 70, 1, 1, 1, 1]
    values[::50, 2] += 60
    assert last_summary(values, components="three-sigma")["components"] == 2


def test_k_leaves_room_for_a_residual():
    summary = last_summary(traffic(DAY + 1, 3), components=10)
    assert summary["components"] == 2
    assert "the most that the data allow" in summary["components_reason"]


def test_tennessee_eastman_misses_what_the_published_table_says():
    table = np.loadtxt(shared("data/tennessee-eastman/published_missed.csv"), delimiter=",", skiprows=1)
    with np.load(shared("data/tennessee-eastman/runs.npz")) as runs:
        runs = dict(runs)
    mean, deviation = runs["train"].mean(axis=0), runs["train"].std(axis=0)
    detector = Detector(names(52), DetectorSettings(method="textbook", components=11))
    detector.process(clock(500), (runs["train"] - mean) / deviation)
    detector.pin(detector.retrain().model)

    def statistics(run):
        verdicts = detector.process(
            detector.last_time + 600 * np.arange(1, 961), (runs[run] - mean) / deviation
        )
        return np.c_[verdicts.t2, verdicts.q]

    limits = np.sort(statistics("test00"), axis=0)[-10]
    missed = [(statistics(f"test{fault:02.0f}")[160:] <= limits).mean(axis=0) for fault in table[:, 0]]
    np.testing.assert_allclose(missed, table[:, 1:], atol=0.03)
