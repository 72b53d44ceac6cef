"""What the charts show, most of all on a phone."""

from itertools import pairwise

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.api.console.steps import incidents, press
from tests.service import NET, create, ok, post, traffic

ROUTER_NAMES = [
    f"leaf{box}:HundredGigE0/0/0/{port}:bytes-{way}"
    for box in (7, 8)
    for port in (1, 11)
    for way in ("sent", "received")
]
SNMP_NAMES = [
    f"core-router-{box}.frankfurt.backbone.example.net:161:TenGigabitEthernet0/0/{port}:{way}"
    for box in (1, 2)
    for port in (1, 2)
    for way in ("in", "out")
]
# For each row of the heatmap's picture, whether it is strongly red at each of that row's times.
IS_RED_AT = """async (chart, times) => {
  const [source, { xaxis, yaxis }] = [chart.querySelector('.hm image'), chart._fullLayout];
  const image = Object.assign(new Image(), { src: source.href.baseVal });
  await image.decode();
  const context = new OffscreenCanvas(image.width, image.height).getContext('2d');
  context.drawImage(image, 0, 0);
  return times.map((own, row) => own.map((time) => {
    const [x, y] = [xaxis.l2p(time) - source.x.baseVal.value, yaxis.l2p(row) - source.y.baseVal.value];
    const { data } = context.getImageData(x - 2, y, 5, 1);
    return [0, 4, 8, 12, 16].some((red) => data[red] - data[red + 2] > 140);
  }));
}"""


def spiky_month(service):
    """Ten-minute windows, with twelve lone spikes on each link. Returns the table and their rows."""
    table = traffic(30, window_seconds=600)
    spikes = 1200 + 251 * np.arange(12)[:, None] + 37 * np.arange(6)
    table.values[spikes, np.arange(6)] *= 3
    create(service.http, window_seconds=600, unit="bit/s")
    post(service.http, table)
    return table, spikes.T


def tap(page, chart, time, beside):
    chart.scroll_into_view_if_needed()
    box = chart.locator(".nsewdrag").bounding_box()
    start, end = chart.evaluate("chart => chart.layout.xaxis.range")
    page.touchscreen.tap(
        box["x"] + box["width"] * (time - start) / (end - start) + beside, box["y"] + box["height"] / 2
    )


@pytest.mark.parametrize("names", [ROUTER_NAMES, SNMP_NAMES], ids=["router", "snmp"])
def test_labels_tell_rows_apart_on_a_phone(phone, service, names):
    create(service.http)
    post(service.http, traffic(3, names))
    phone.goto(f"{service.url}#/networks/net")
    labels = phone.get_by_role("img", name="Deviations of 8 links").locator(".ytick text")
    expect(labels).to_have_text(sorted(names))
    boxes = [label.bounding_box() for label in labels.all()]
    assert all(box["x"] >= 0 and box["x"] + box["width"] <= 375 for box in boxes)
    assert all(box["y"] + box["height"] <= below["y"] for box, below in pairwise(boxes))


def test_a_month_on_a_phone_draws_every_spike_and_a_tap_reads_it(phone, service):
    table, spikes = spiky_month(service)
    phone.goto(f"{service.url}#/networks/net?range=30d&link=a")
    heatmap = phone.get_by_role("img", name="Deviations of 6 links")
    expect(heatmap.locator(".hm image")).to_be_visible()
    assert np.all(heatmap.evaluate(IS_RED_AT, table.times[spikes].tolist()))
    assert np.mean(heatmap.evaluate(IS_RED_AT, table.times[spikes + 125].tolist())) < 0.1

    load = phone.get_by_role("img", name="Observed against expected on a")
    expect(load.locator(".nsewdrag")).to_be_visible()
    for row, beside in zip(spikes[0, ::4], (-6, 0, 6), strict=True):
        tap(phone, load, table.times[row], beside)
        expect(load.locator(".hovertext")).to_contain_text(
            f"Observed {table.values[row, 0] / 1e6:.0f} Mbit/s"
        )


def test_an_address_without_a_link_gives_each_viewer_the_one_that_matters(page, phone, service):
    table = traffic(12)
    table.values[200, 2] *= 4
    table.values[280, 4] *= 2
    create(service.http)
    post(service.http, table)
    page.goto(f"{service.url}#/networks/net?range=24h")
    expect(page.get_by_role("img", name="Observed against expected on e")).to_be_visible()
    press(page, "7d")
    phone.goto(page.url)
    for viewer in (page, phone):
        expect(viewer.get_by_role("img", name="Observed against expected on c")).to_be_visible()


def test_a_link_is_shaded_only_for_its_own_maintenance(page, service):
    table = traffic(10, ("r1:a", "r1:b", "r2:c"))
    table.values[200:203, :2] = 0
    create(service.http, alpha=1e-4)
    post(service.http, table)
    work = {"start": table.times.item(195), "end": table.times.item(197), "links": ["*:b"]}
    ok(service.http.post(f"{NET}/maintenance", json=work))
    (incident,) = incidents(service, link="r1:a", start=table.times.item(200))

    def shades(link):
        chart = page.get_by_role("img", name=f"Observed against expected on {link}")
        expect(chart.locator(".scatterlayer .trace").first).to_be_attached()
        return chart.locator(".shapelayer path").count()

    page.goto(f"{service.url}#/networks/net/incidents/{incident['id']}")
    assert (shades("r1:a"), shades("r1:b")) == (1, 2)
    page.goto(f"{service.url}#/networks/net?link=r2:c")
    assert shades("r2:c") == 0
