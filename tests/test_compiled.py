import re
import sys

from numba.core import caching

from linklens import compiled
from tests.support import ROOT


def test_a_loop_runs_where_no_folder_can_hold_its_cache(monkeypatch):
    def refuse(_locator):
        raise PermissionError

    def twice(number):
        return 2 * number

    monkeypatch.setattr(caching._CacheLocator, "ensure_cache_path", refuse)
    twice.__module__ = "linklens.detect.example"
    monkeypatch.setitem(sys.modules, twice.__module__, sys.modules[__name__])

    assert compiled.entry(twice)(21) == 42


def test_every_loop_is_compiled_in_one_place():
    sources = (ROOT / "service").rglob("*.py")
    users = [path.name for path in sources if re.search(r"(?m)^ *(from|import) numba\b", path.read_text())]
    assert users == ["compiled.py"]
