import pytest

from tests.browser import PrefixedService, browsers, watched_page


# Playwright's event loop stays in the thread until it is closed, and would disturb other packages' tests.
@pytest.fixture(scope="package")
def launch():
    with browsers() as launcher:
        yield launcher


@pytest.fixture
def browser(launch):
    return launch("chromium")


@pytest.fixture(params=["chromium", "firefox"])
def any_page(launch, request):
    """A test that takes this page runs in both browsers."""
    with watched_page(launch(request.param), viewport={"width": 1300, "height": 900}) as opened:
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
