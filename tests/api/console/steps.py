"""Data for the console to show, and what an operator does in it."""

import time

from linklens.store import tokens
from tests.service import HOUR, START, create, listed, post, traffic
from tests.support import wait_for

NAMES = [
    "<img src=x onerror=alert(1)>",
    "<b>\"a\" & 'b'</b> &amp;",
    "%{x} $a^2$ <br> #?/+",
    "東京:大阪",
    "Москва→Київ",
    "plain",
]
MARKUP = "<a href=\"x\">夜間</a> 'backup' <script>alert(1)</script>"
BURST = 200


def fill(service, bursts=(BURST,), days=10):
    """Triples the first three links in some windows. Returns the incident of the first."""
    table = traffic(days, NAMES)
    table.values[list(bursts), :3] *= 3
    create(service.http, unit="bit/s", alpha=1e-4)
    post(service.http, table)
    return incidents(service, start=START + bursts[0] * HOUR)[0]


def incidents(service, **query):
    return listed(service.http, "incidents", **query)


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def open_tab(page, name):
    page.get_by_role("navigation", name="Network").get_by_role("link", name=name).click()


def point_at(page, selector):
    """Plotly lays a sheet for dragging over its marks, so they are pointed at by place."""
    box = page.locator(selector).last.bounding_box()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)


def assert_no_markup_came_alive(page):
    assert page.locator("main :is(img, b, script, a[href='x']), dialog :is(b, a), .plot a").count() == 0


def until_now(days, links=tuple("abcdef")):
    """Hourly traffic up to the present hour. Its last hours have no noise, and so no false alarm."""
    start = int(time.time()) // HOUR * HOUR - round(days * 24) * HOUR
    table = traffic(days, links, start=start)
    table.values[-8:] = traffic(days, links, start=start, noise=0).values[-8:]
    return table


def open_page(service, name="net"):
    """A live network whose first link has been down for an hour. Returns the windows still to come."""
    table = until_now(10)
    table.values[-3:, 0] = 0
    create(service.http, name, unit="bit/s", alpha=1e-4)
    post(service.http, table, slice(-2), name)
    return table, slice(-2, None)


def new_token(service, scope, network=None):
    secret = tokens.new_secret()
    tokens.add(service.database, tokens.Grant(scope, scope, network), secret)
    wait_for(
        lambda: (
            service.http.get("/v1/access", headers={"Authorization": f"Bearer {secret}"}).json().get("name")
        )
    )
    return secret


def sign_in(page, secret):
    page.get_by_label("Token").fill(secret)
    press(page, "Sign in")


def refresh(page):
    """As the timer does every few seconds."""
    page.evaluate("dispatchEvent(new Event('stale'))")
