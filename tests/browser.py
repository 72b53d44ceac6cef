"""Headless Chromium and Firefox, and a service behind a path prefix for them to visit."""

import socket
import threading
import time
from contextlib import ExitStack, closing, contextmanager
from functools import cache

import httpx
import uvicorn
from playwright.sync_api import expect, sync_playwright
from starlette.responses import PlainTextResponse

from linklens.api.app import create_app
from linklens.store.database import Database
from tests.support import program

PREFIX = "/behind/proxy"
PATIENCE_MILLISECONDS = 60_000
_UNWANTED = [
    # Each window would load these pages of Chromium's own, for most of a second.
    "WebUIOmniboxPopup,WebUIOmniboxAimPopup,WebUIOmniboxFullPopup,PreloadTopChromeWebUI,InitialWebUI",
    "WebUIReloadButton,SpareRendererForSitePerProcess",
    # This list replaces Playwright's, which has these.
    "MediaRouter,DialMediaRouteProvider,GlobalMediaControls,Translate,OptimizationHints,LensOverlay",
    "HttpsUpgrades,PaintHolding,DestroyProfileOnBrowserClose,AvoidUnnecessaryBeforeUnloadCheckSync",
    "NetworkTimeServiceQuerying,AimEnabled,AutoDeElevate,ThirdPartyStoragePartitioning",
    "BlockOriginHeaderModificationOnRedirect,AvoidCorsURLLoaderRestartOnRedirect",
]
# Chromium would otherwise call its maker's hosts.
_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    f"--disable-features={','.join(_UNWANTED)}",
    # Each error that Plotly catches while it loads would have its megabytes parsed again, for a stack trace.
    "--js-flags=--no-enable-lazy-source-positions",
]
# Firefox would keep starting spare processes, and load pages of its own into them.
_PREFERENCES = {
    "dom.ipc.processPrelaunch.enabled": False,
    "browser.newtab.preload": False,
    "browser.newtabpage.enabled": False,
    "extensions.webextensions.remote": False,
}


@contextmanager
def browsers():
    """Yields a function that gives "chromium" or "firefox", and starts each when it is first asked for."""

    @cache
    def launch(name):
        if name == "chromium":
            return playwright.chromium.launch(executable_path=program("chromium"), args=_FLAGS)
        # This channel speaks WebDriver BiDi, and so needs no patched Firefox.
        return playwright.firefox.launch(
            channel="moz-firefox", executable_path=program("firefox-esr"), firefox_user_prefs=_PREFERENCES
        )

    expect.set_options(timeout=PATIENCE_MILLISECONDS)
    with sync_playwright() as playwright:
        yield launch


@contextmanager
def watched_page(browser, **options):
    """A page that fails its test on a script error, a breach of the policy, or an alert box."""
    faults = []
    # Far from UTC, so that a time read in the browser's zone shows.
    with browser.new_context(timezone_id="Asia/Kolkata", **options) as context:
        page = context.new_page()
        page.set_default_timeout(PATIENCE_MILLISECONDS)
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("console", lambda each: "Content Security Policy" in each.text and faults.append(each.text))
        yield page
    assert faults == []


class PrefixedService:
    """Answers only beneath `PREFIX`, which it strips as a reverse proxy would."""

    def __init__(self, path, receivers=()):
        self.path, self._receivers = path, receivers
        # The service's clock is this many seconds behind.
        self.clock_lag = 0

    def __enter__(self):
        self._stack = stack = ExitStack()
        self.database = stack.enter_context(closing(Database(str(self.path))))
        self._app = create_app(
            self.database, clock=lambda: time.time() - self.clock_lag, receivers=self._receivers
        )
        listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        self.url = f"http://127.0.0.1:{listener.getsockname()[1]}{PREFIX}/"
        server = uvicorn.Server(uvicorn.Config(self._serve, interface="asgi3", log_config=None, ws="none"))
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        stack.callback(thread.join)
        stack.callback(setattr, server, "should_exit", True)
        self.http = stack.enter_context(httpx.Client(base_url=self.url, timeout=120, verify=False))
        return self

    def __exit__(self, *_):
        self._stack.close()

    async def _serve(self, scope, receive, send):
        if scope["type"] == "lifespan":
            await self._app(scope, receive, send)
        elif scope["path"].startswith(f"{PREFIX}/"):
            await self._app(scope | {"path": scope["path"].removeprefix(PREFIX)}, receive, send)
        else:
            await PlainTextResponse("outside the prefix", 404)(scope, receive, send)
