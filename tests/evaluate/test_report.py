"""What the report says. How it looks is in test_report_page.py."""

from dataclasses import replace

import numpy as np
import pytest

from linklens.detect.settings import DetectorSettings
from linklens.evaluate.findings import strongest_runs
from linklens.evaluate.report import incidents, page, timeline
from linklens.evaluate.report.answer import answer
from linklens.evaluate.report.reach import reach_section
from linklens.evaluate.sensitivity import measure_sensitivity
from linklens.evaluate.study import Study
from linklens.evaluate.wording import amount
from linklens.monitor.settings import NetworkSettings
from tests.service import traffic

SETTINGS = DetectorSettings()
LINKS = tuple(f"r{number}:ae0" for number in range(40))


@pytest.fixture(autouse=True)
def few_trials(monkeypatch):
    monkeypatch.setattr("linklens.evaluate.sensitivity._WORK", 0)


def calm(days=14, links=LINKS[:6]):
    return traffic(days, links, window_seconds=600)


def with_outages(count):
    """In the second week, each on a link of its own."""
    table = calm(links=LINKS)
    for number, row in enumerate(np.linspace(1020, 1980, count).astype(int)):
        table.values[row : row + 3, number] = 0
    return table


def answer_for(table, labels=None):
    study = Study(table, SETTINGS, labels=labels)
    return answer(study, measure_sensitivity(study))


def test_the_answer_follows_the_number_of_pages():
    answers = [answer_for(with_outages(count)) for count in (0, 3, 12, 30)]

    assert [each.headline for each in answers] == [
        "No pages.",
        "3.0 pages a week.",
        "12.0 pages a week.",
        "30.0 pages a week.",
    ]
    assert [each.tone for each in answers] == ["good", "good", "mixed", "poor"]
    assert {answer_for(calm(days)).headline for days in (5, 8)} == {"Too early to say."}
    assert "--unit" in answers[0].points[-1]


def test_a_quiet_detector_that_misses_things_is_not_recommended():
    table, labels = calm(), np.ones(2016, np.int8)
    labels[1008 + np.argsort(Study(table, SETTINGS).verdicts.score[1008:])[:5]] = -1
    pausing = table.values * (np.random.default_rng(0).random(table.values.shape) < 0.1)

    assert "labelled events raised no alarm" in answer_for(table, labels).advice
    assert "keep your own alerts" in answer_for(replace(table, values=pausing)).advice


def test_a_link_that_keeps_paging_gets_a_command_whose_effect_is_measured(monkeypatch):
    monkeypatch.setattr("linklens.evaluate.report.answer.BEARABLE", 2)
    table = with_outages(1)
    for row in (1200, 1240, 1280):
        table.values[row : row + 3, 20] = 0

    _, quieter = answer_for(table).commands

    assert quieter.text == "linklens networks add-to-group --action list -- default noisy r20:ae0"
    assert "leaves 1.0 pages a week" in quieter.purpose


def test_a_page_reads_as_it_did_then_and_its_incident_as_it_ended():
    table = calm()
    table.values[1500:1510, 0] = table.values[1501:1510, 1] = 0
    study = Study(table, SETTINGS, paging=NetworkSettings(unit="bit/s"))

    [story] = incidents.incidents_section(study).parts[0].stories

    assert story.summary.startswith("r0:ae0 is down")
    assert "Mbit/s" in story.summary
    assert "At its worst" in story.details
    assert set(story.series) == {"r0:ae0 (bit/s)", "r1:ae0 (bit/s)"}
    assert "Its place: r1:ae0, r0:ae0." in story.details


def test_alarms_on_both_sides_of_a_gap_are_two_events():
    table = calm(17)
    table.values[[1499, 1932], 0] *= 50
    kept = np.r_[:1500, 1932:2448]
    labels = np.where(np.isin(kept, [1499, 1932]), -1, 1).astype(np.int8)
    study = Study(replace(table, times=table.times[kept], values=table.values[kept]), SETTINGS, labels=labels)

    before, after = sorted(strongest_runs(study, 2)[1])
    assert (before[:2], after[0]) == (["2024-01-11 09:50", "10 minutes"], "2024-01-14 10:00")
    assert study.tally(study.verdicts.alarm).events == 2
    assert not [each for each in study.incidents if each.start <= table.times[1700] < (each.end or np.inf)]


def test_the_typical_link_is_one_link():
    table = calm(links=LINKS[:5])
    table.values *= [1e-6, 1e2, 1e-3, 1, 1e-4]
    study = Study(table, SETTINGS)

    summary = reach_section(study, measure_sensitivity(study)).summary

    assert f"The middle one by size is r2:ae0, with a mean of {amount(table.values[:, 2].mean())}." in summary


def test_long_wide_data_is_thinned_without_losing_its_peak(monkeypatch):
    monkeypatch.setattr(timeline, "MOST_POINTS", 100)
    table = calm(links=LINKS)
    table.values[1501, 0] *= 50
    study = Study(table, SETTINGS)

    scores, heatmap, _ = timeline.timeline_section(study).parts

    assert len(scores.traces[0]["y"]) < 300
    assert np.nanmax(scores.traces[0]["y"]) == study.verdicts.score[1501]
    assert len(heatmap.cells["links"]) == timeline.MOST_HEATMAP_LINKS
    assert "r0:ae0" in heatmap.cells["links"]


def test_a_large_input_compares_methods_on_a_part_and_says_so(tmp_path, monkeypatch):
    limits = {"MOST_COMPARED_VALUES": 0, "FEWEST_COMPARED_LINKS": 4, "MOST_COMPARED_WINDOWS": 0}
    for name, value in limits.items():
        monkeypatch.setattr(page, name, value)
    table, settings = traffic(35, LINKS[:6]), DetectorSettings(window_seconds=3600)

    page.write_report(Study(table, settings), tmp_path / "report.html", ["traffic.csv"])

    text = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "4 links and 504 windows of 60 minutes, from 2024-01-15 00:00 to 2024-02-05 00:00" in text
    assert "ROC area" not in text
    part = Study(table, settings, labels=(np.arange(840) < 600).astype(np.int8)).excerpt(4, 504).table
    assert (part.links, part.times[-1]) == (LINKS[2:6], table.times[599])
