"""Seeing the network, knowing why, and finding the full ports, in both browsers."""

import re
import time

import pytest
from playwright.sync_api import expect

from linklens.detect.settings import DetectorSettings
from linklens.evaluate.report import page as report
from linklens.evaluate.report.incidents import incidents_section
from linklens.evaluate.report.wiring import wiring_section
from linklens.evaluate.study import Study
from tests.api.console.steps import MARKUP, assert_no_markup_came_alive, incidents, open_tab, press
from tests.browser import PrefixedService
from tests.isp_story import NOW, story, tell
from tests.service import NET, create, ok, post, traffic


@pytest.fixture(scope="module")
def isp(tmp_path_factory):
    with PrefixedService(tmp_path_factory.mktemp("map") / "linklens.db") as service:
        service.clock_lag = time.time() - NOW
        tell(service.http)
        yield service


def test_the_map_leads_from_a_dark_router_to_its_page_and_keeps_its_layout(any_page, isp):
    page = any_page
    page.goto(f"{isp.url}#/networks/net/map")
    drawing = page.get_by_role("img", name="Map of 5 devices")
    expect(drawing.locator(".device")).to_have_count(5)
    layout = drawing.inner_html()
    page.reload()
    expect(drawing.locator(".device")).to_have_count(5)
    assert drawing.inner_html() == layout

    drawing.locator("a:has(circle.page) .device").click()
    expect(page.get_by_role("heading", name=re.compile("village is dark"))).to_be_visible()
    expect(page.get_by_role("img", name="Map of 2 devices").locator("line.idle")).to_have_count(1)

    open_tab(page, "Map")
    page.set_viewport_size({"width": 375, "height": 700})
    expect(drawing.locator("text:not(.share)")).to_have_count(5)
    press(page, "Zoom the map in")
    expect(drawing.locator(".device")).not_to_have_count(5)
    drawing.hover()
    box, zoomed = drawing.bounding_box(), drawing.inner_html()
    page.mouse.down()
    page.mouse.move(box["x"] + 20, box["y"] + 20, steps=3)
    page.mouse.up()
    assert drawing.inner_html() != zoomed
    assert page.url.endswith("/map")
    assert page.evaluate("document.documentElement.scrollWidth") <= 375


def test_an_incident_shows_the_evidence_for_its_cause(any_page, isp):
    found = {each["kind"]: each["id"] for each in incidents(isp, paged=True)}
    for kind, name, least in (
        ("loss", "The share lost at", 0.02),
        ("errors", "The errors of south:Te0/0/0", 1),
        ("flood", "The packets of north:ge-0/2/2", 1e5),
    ):
        any_page.goto(f"{isp.url}#/networks/net/incidents/{found[kind]}")
        chart = any_page.get_by_role("img", name=name)
        expect(chart.locator(".scatterlayer .trace").first).to_be_attached()
        assert chart.evaluate("chart => Math.max(...chart.data[0].y)") > least
        first = any_page.locator("figcaption h3").first
        expect(any_page.locator(".headline")).to_contain_text(first.inner_text().rpartition(":")[0])
        expect(any_page.get_by_text("of the change")).to_have_count(0)
    unpaged = incidents(isp, paged=False)[-1]
    any_page.goto(f"{isp.url}#/networks/net/incidents/{unpaged['id']}")
    expect(any_page.get_by_text(unpaged["unpaged_because"])).to_be_visible()


def test_ranked_links_say_whether_they_are_normal(any_page, isp):
    page = any_page
    page.goto(f"{isp.url}#/networks/net/links")
    names = page.get_by_role("table", name="Links").get_by_role("link")
    page.get_by_label("Sort by").select_option("errors")
    expect(names.first).to_have_text("south:Te0/0/0:in")
    page.get_by_role("link", name="Next").click()
    expect(page.get_by_text("51 to 84 of 84 links")).to_be_in_viewport()

    page.get_by_label("Name, description or group").fill("village south:")
    names.filter(has_text="south:Te0/0/4:out").click()
    expect(page.get_by_text("an incident that has paged: village is dark")).to_be_visible()
    expect(page.locator("dt:text-is('Far end') + dd")).to_have_text("village:sfp1:in")
    expect(page.get_by_role("img", name="The packets of south:Te0/0/4:out")).to_be_visible()
    page.goto(f"{page.url}&from=85m")
    expect(page.get_by_text("2024-01-09 22:30 to 2024-01-10 00:00")).to_be_visible()
    isp.clock_lag -= 3 * 3600
    try:
        page.reload()
        expect(page.get_by_text("Nothing is known of it now")).to_be_visible()
    finally:
        isp.clock_lag += 3 * 3600


def test_a_renamed_link_in_megabits_keeps_its_address_and_its_gap(any_page, service):
    table = traffic(30, "abc", window_seconds=600)
    table.values[:] /= 1e5
    table.values[2003:2009, 1] = float("nan")
    create(service.http, window_seconds=600, unit="Mbit/s")
    post(service.http, table)
    ok(service.http.post(f"{NET}/links/rename", json={"old": "b", "new": MARKUP}))
    any_page.goto(f"{service.url}#/networks/net?range=30d&link=b")
    chart = any_page.get_by_role("img", name=f"Observed against expected on {MARKUP}")
    expect(chart.locator(".scatterlayer .trace").nth(2).locator(".js-line")).to_have_count(2)
    any_page.get_by_role("link", name="More on this link").click()
    expect(any_page.locator("dt:text-is('Last value') + dd")).to_have_text(re.compile(r"1\.\d+ Gbit/s"))
    assert_no_markup_came_alive(any_page)


def test_cables_are_overruled_in_the_settings_and_names_on_the_map_stay_text(page, service):
    ports = ["<img src=x onerror=alert(1)>:a", "<b>r2</b>:b"]
    create(service.http)
    post(service.http, traffic(1, [f"{port}:{way}" for port in ports for way in ("in", "out")]))
    page.goto(f"{service.url}#/networks/net/settings")
    press(page, "Change settings…")
    page.get_by_label("Let explained changes page").check()
    page.get_by_label("Cables that the traffic").fill("r1:a")
    press(page, "Save")
    expect(page.get_by_role("dialog")).to_contain_text("Write each cable as two ports")
    page.get_by_label("Cables that the traffic").fill(" = ".join(ports))
    press(page, "Save")
    expect(page.get_by_text("1 added, 0 denied")).to_be_visible()
    assert ok(service.http.get(NET))["page_explained"]
    open_tab(page, "Map")
    expect(page.locator(".map text", has_text="<b>r2</b>")).to_be_visible()
    assert_no_markup_came_alive(page)


def test_the_report_has_the_same_map_and_a_mark_opens_its_evidence(any_page, tmp_path, monkeypatch):
    monkeypatch.setattr(report, "measure_sensitivity", lambda _: None)
    monkeypatch.setattr(report, "_sections", lambda each, _: [incidents_section(each), wiring_section(each)])
    report.write_report(Study(story(), DetectorSettings()), tmp_path / "report.html", ["isp.csv"])
    any_page.goto((tmp_path / "report.html").as_uri())
    drawing = any_page.get_by_role("img", name="Map of 5 devices")
    drawing.locator("a:has(line.page)", has_text="loses 3%").locator(".share").click()
    expect(any_page.get_by_text("north:xe-0/0/1:in: the share that was lost")).to_be_visible()
