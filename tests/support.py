"""Finds what tests need from outside the checkout. What is missing skips a test, but fails it in CI."""

import os
import shutil
import socket
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
SHARED = ROOT.parent / "shared"


def missing(what):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is missing")


def shared(relative):
    """A path in the folder of public data beside the checkout."""
    path = SHARED / relative
    if not path.exists():
        missing(f"../shared/{relative}")
    return path


def program(name, search_path=None):
    return shutil.which(name, path=search_path) or missing(f"the program {name}")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_for(condition, seconds=90):
    """The first true result of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"{condition.__qualname__} stayed false for {seconds} s"
        time.sleep(0.05)
    return result
