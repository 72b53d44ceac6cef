import pytest

from tests.browser import PrefixedService, chromium, watched_page


# Playwright's event loop stays in the thread until it is closed, and would disturb other modules' tests.
@pytest.fixture(scope="module")
def browser():
    with chromium() as opened:
        yield opened


@pytest.fixture
def page(browser):
    with watched_page(browser, viewport={"width": 1300, "height": 1200}) as opened:
        yield opened


@pytest.fixture
def phone(browser):
    with watched_page(
        browser, viewport={"width": 375, "height": 700}, has_touch=True, is_mobile=True
    ) as opened:
        yield opened


@pytest.fixture
def service(tmp_path):
    with PrefixedService(tmp_path / "linklens.db") as started:
        yield started
