from dataclasses import replace

import numpy as np
import pytest

from linklens.detect.settings import DetectorSettings
from linklens.evaluate.report.answer import answer
from linklens.evaluate.report.page import write_report
from linklens.evaluate.report.timeline import MOST_HEATMAP_LINKS, MOST_POINTS, timeline_section
from linklens.evaluate.study import Study
from linklens.evaluate.synthetic import abilene_traffic
from linklens.ingest.table import Table
from tests.browser import chromium

AWKWARD_NAMES = (
    "<b>bold</b>",
    "</script><script>ran=1</script>",
    '<a href="#x">a&amp;b</a>',
    "2024-01-01",
    "1",
    "žluť",
)


@pytest.fixture(scope="module")
def table():
    whole = abilene_traffic(weeks=2).table
    values = whole.values[:1300, 2:8].copy()
    values[[1100, 1150, 1200], [0, 1, 2]] *= 50
    values[1250:1260, 3] = np.nan
    return Table(AWKWARD_NAMES, whole.times[:1300], values, 600)


def labels_at(rows):
    labels = np.ones(1300, np.int8)
    labels[rows] = -1
    return labels


def test_the_page_draws_every_chart_offline_and_names_stay_text(table, tmp_path):
    path = tmp_path / "report.html"
    write_report(Study(table, DetectorSettings(), labels=labels_at([1100, 1150, 1200])), path)
    requests, errors = [], []
    with chromium() as browser:
        page = browser.new_page(offline=True)
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", lambda error: errors.append(error))
        page.on("console", lambda message: message.type == "error" and errors.append(message.text))
        page.goto(path.as_uri())
        page.wait_for_function(
            "() => [...document.querySelectorAll('.chart')].every(it => it.querySelector('.trace, .hm'))"
        )
        assert page.locator(".chart").count() >= 10
        assert page.evaluate("window.ran") is None
        assert page.locator("section b, section a[href='#x'], svg a").count() == 0
        ticks = page.locator(".ytick text").all_text_contents()
        assert [name for name in AWKWARD_NAMES if ticks.count(name) < 2] == []
        cells = page.locator("td").all_text_contents()
    assert set(AWKWARD_NAMES) <= set(cells)
    assert {"Textbook, μ + σc", "Adaptive, offline", "Density alone", "Per-link z-score"} <= set(cells)
    assert [url for url in requests if not url.startswith(("data:", "blob:"))] == [path.as_uri()]
    assert not errors


def test_without_labels_it_plants_anomalies_and_draws_no_roc(table, tmp_path):
    write_report(Study(table, DetectorSettings()), tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "A typical link would reveal a rise of" in page
    assert "Smallest rise revealed" in page
    assert "ROC area" not in page


def test_the_answer_follows_the_evidence(table):
    settings = DetectorSettings()
    alarms = Study(table, settings).verdicts.alarm
    calm = 1008 + np.flatnonzero(~alarms[1008:])[::20]
    noisy = table.values.copy()
    noisy[1020::10, 0] *= 50

    def headline(table, labels=None):
        return answer(Study(table, settings, labels=labels), None).headline

    assert headline(table, labels_at(alarms)).startswith("Yes")
    assert "misses most" in headline(table, labels_at(calm) * ~alarms)
    assert "far more often" in headline(replace(table, values=noisy), labels_at([1100]))
    assert headline(replace(table, values=noisy)).startswith("Look closer")
    assert headline(replace(table, times=table.times[:500], values=table.values[:500])).startswith(
        "Too early"
    )


def test_long_wide_data_is_thinned_without_losing_its_peak():
    values = np.random.default_rng(0).normal(100, 1, (7001, 70))
    values[6501, 69] = 1000
    links = tuple(f"link {number}" for number in range(70))
    study = Study(Table(links, np.arange(7001) * 600, values, 600), DetectorSettings(retraining="offline"))
    scores, heatmap = (part.figure for part in timeline_section(study).parts[:2])
    assert len(scores.data[0].y) <= MOST_POINTS
    assert np.nanmax(scores.data[0].y) == study.verdicts.score[6501]
    assert len(heatmap.data[0].y) == MOST_HEATMAP_LINKS
    assert "link 69" in heatmap.layout.yaxis.ticktext
