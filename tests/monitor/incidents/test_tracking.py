"""The tracker, on the verdicts of the real detector."""

import copy

import numpy as np
import pytest

from linklens import Detector, DetectorSettings
from linklens.evaluate.measures import runs
from linklens.monitor.incidents.tracking import MOST_OPEN, IncidentTracker
from linklens.monitor.settings import NetworkSettings
from tests.service import traffic

LINKS = [f"link{number:02}" for number in range(30)]
TABLE = traffic(22, LINKS, window_seconds=600)
TRAINING = 2 * 1008


@pytest.fixture(scope="module")
def trained():
    detector = Detector(LINKS, DetectorSettings(alpha=0.001))
    detector.process(TABLE.times[:TRAINING], TABLE.values[:TRAINING])
    return detector


@pytest.fixture
def follow(trained):
    """Adds events of (first row, end row, links, factor), and returns the verdicts and the incidents."""

    def run(*events, rows=60, order=None, **settings):
        values = TABLE.values[TRAINING : TRAINING + rows].copy()
        for start, end, links, factor in events:
            values[start:end, links] *= factor
        order = np.arange(rows) if order is None else np.array(order)
        verdicts = copy.deepcopy(trained).process(TABLE.times[TRAINING + order], values[order])
        changed = IncidentTracker().observe(verdicts, NetworkSettings(**settings))
        return verdicts, list({incident.id: incident for incident in changed}.values())

    return run


def spans(incidents):
    return [
        tuple((time - int(TABLE.times[TRAINING])) // 600 for time in (each.start, each.last_alarm))
        for each in incidents
    ]


def test_an_event_is_one_incident_that_closes_after_three_calm_windows(follow):
    events = [(10, 22, [3, 4], 2), (15, 16, [3, 4], 1.5)]
    (still_open,), (closed,) = follow(*events, rows=24)[1], follow(*events, rows=25)[1]
    assert (still_open.open, closed.open) == (True, False)
    assert (spans([closed]), closed.alarms) == ([(10, 21)], 12)
    assert closed.peak.time == TABLE.times[TRAINING + 15]
    assert closed.peak.size == pytest.approx(2 * TABLE.values[TRAINING + 15, 4], rel=0.1)


@pytest.mark.parametrize(("pause", "count"), [(2, 1), (3, 2)])
def test_a_short_pause_does_not_end_an_incident(follow, pause, count):
    assert len(follow((10, 12, [3], 2), (12 + pause, 20, [3], 2))[1]) == count


@pytest.mark.parametrize(
    ("events", "expected"),
    [
        pytest.param([(10, 14, [3], 2), (14, 18, [9], 2)], [(10, 13), (14, 17)], id="on other links"),
        pytest.param([(10, 14, [3], 2), (14, 18, [3], 0)], [(10, 13), (14, 17)], id="a drop after a rise"),
        pytest.param([(10, 14, [3], 3), (12, 18, [9], 1.6)], [(10, 13), (14, 17)], id="a small one outlasts"),
        pytest.param(
            [(10, 24, [3], 1.6), (14, 20, [9], 5)], [(10, 23), (14, 19)], id="a large one interrupts"
        ),
    ],
)
def test_separate_events_stay_separate(follow, events, expected):
    assert spans(follow(*events)[1]) == expected


def test_a_change_on_every_link_is_one_incident(follow):
    assert spans(follow((10, 22, slice(None), 0.3))[1]) == [(10, 21)]


def test_few_incidents_are_open_at_once(follow):
    _, incidents = follow(*[(10 + step, 30, [step], 2 * 3**step) for step in range(8)], rows=19)
    assert len(incidents) == 8
    assert sum(incident.open for incident in incidents) <= MOST_OPEN


def test_a_score_that_hovers_at_the_limit_is_one_incident(trained):
    detector, tracker, opened, alarms = copy.deepcopy(trained), IncidentTracker(), set(), []
    for row in range(TRAINING, TRAINING + 24):
        # Find the size that takes this window to the limit, and land just above or below it.
        small, large = 0.0, 1e8
        shift = np.isin(np.arange(len(LINKS)), [3, 4])
        for _ in range(8):
            middle = (small + large) / 2
            alarm = copy.deepcopy(detector).update(TABLE.times[row], TABLE.values[row] + middle * shift).alarm
            small, large = (small, middle) if alarm else (middle, large)
        size = large if row % 5 == TRAINING % 5 else small
        verdicts = detector.process(TABLE.times[[row]], TABLE.values[[row]] + size * shift)
        alarms.append(verdicts.alarm[0])
        opened |= {each.id for each in tracker.observe(verdicts, NetworkSettings())}
    assert len(runs(np.array(alarms))) >= 4
    assert len(opened) == 1


@pytest.mark.parametrize("factor", [0.5, 1.5, 4])
def test_a_lasting_shift_is_one_incident_that_ends(follow, factor):
    _, incidents = follow((10, 1100, [3, 4], factor), rows=1100)
    shift, *later = [each for each in incidents if each.pattern["link"][0] in (3, 4)]
    assert not shift.open
    assert shift.alarms < 2 * 144
    # The links' noise has changed with their level, and a false alarm or two may follow from that.
    assert all(each.start > shift.last_alarm + 12 * 3600 for each in later), spans(incidents)
    assert sum(each.alarms for each in later) <= 3


def test_minimum_size_and_direction_choose_what_opens_an_incident(follow):
    events = [(10, 12, [0], 1.6), (20, 22, [0], 3), (30, 32, [29], 0.1)]
    assert [start for start, _ in spans(follow(*events)[1])] == [10, 20, 30]
    assert [start for start, _ in spans(follow(*events, minimum_size=1e8)[1])] == [20, 30]
    assert [start for start, _ in spans(follow(*events, direction="rise")[1])] == [10, 20]
    assert [start for start, _ in spans(follow(*events, direction="drop")[1])] == [30]


def test_a_size_that_hovers_at_the_minimum_is_one_incident(follow):
    events = [(10, 22, [0], 1.7), (10, 11, [0], 1.5), (21, 22, [0], 1.5)]
    assert spans(follow(*events, minimum_size=1e8)[1]) == [(10, 21)]


def test_a_gap_in_the_data_ends_an_incident_and_a_late_window_opens_none(follow):
    verdicts, incidents = follow((10, 20, [3], 2), order=[*range(12), *range(18, 30), 14])
    assert verdicts.alarm[-1]
    assert spans(incidents) == [(10, 11), (18, 19)]
