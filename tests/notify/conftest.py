import pytest

from linklens.notify import notifier
from tests.notify.stand_ins import stand_in


@pytest.fixture(autouse=True)
def quick_notifier(monkeypatch):
    monkeypatch.setattr(notifier, "POLL_SECONDS", 0.02)


@pytest.fixture
def hook():
    with stand_in() as opened:
        yield opened
