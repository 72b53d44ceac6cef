import os
import sys

import pytest

from linklens.notify import notifier
from tests.notify import fence
from tests.notify.stand_ins import stand_in


@pytest.fixture(autouse=True)
def quick_notifier(monkeypatch):
    monkeypatch.setattr(notifier, "POLL_SECONDS", 0.02)


@pytest.fixture
def hook():
    with stand_in() as opened:
        yield opened


@pytest.fixture(autouse=True)
def fenced():
    """Its patches are its own, so that no test's `monkeypatch.undo()` takes them back."""
    with pytest.MonkeyPatch.context() as patch:
        fence.enclose(patch.setattr)
        # A proxy on loopback would lead past the fence.
        for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
            patch.delenv(name)
        yield patch


@pytest.fixture(autouse=True)
def prepare(fenced):
    """Adds a line to what the sending process runs first. It never pauses between messages."""
    lines = [
        f"import runpy; runpy.run_path({fence.__file__!r})['enclose']()",
        "import apprise, requests, linklens.notify.apprise_process as process",
        "apprise.url.URLBase.throttle = lambda *_, **__: None",
    ]

    def add(line):
        lines.append(line)
        command = (sys.executable, "-c", "\n".join([*lines, "process.serve()"]))
        fenced.setattr("linklens.notify.chat._COMMAND", command)

    add("")
    return add


@pytest.fixture
def pager(hook, prepare):
    """Apprise's pagers have fixed addresses, in whose place this stand-in gets the requests."""
    prepare(f"requests.post = lambda _url, post=requests.post, **options: post({hook.url!r}, **options)")
