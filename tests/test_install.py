"""The package works away from the checkout."""

import os
import re
import shutil
import subprocess
import sys

import pytest

from tests.support import ROOT, missing, program

PIP = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]
# The dependencies and the build backend come from the test's own environment, so nothing is downloaded.
OFFLINE = ["--no-deps", "--no-build-isolation", "--no-index"]


def wheel(folder):
    subprocess.run([*PIP, "wheel", *OFFLINE, "--wheel-dir", folder, ROOT], check=True)
    return next(folder.glob("linklens-*.whl"))


def git_url(_folder):
    program("git")
    if not (ROOT / ".git").exists():
        missing("the git repository")
    return f"git+{ROOT.as_uri()}"


def lend_compiled_loops(target):
    """Numba takes these only for unchanged sources, and then has nothing to compile."""
    source = ROOT / "service"
    for path in source.rglob("*.nb[ic]"):
        copy = target / path.relative_to(source)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, copy)


def data_files(folder):
    """What no import would miss: the console, the report's templates and the migrations."""
    files = [path for path in (folder / "linklens").rglob("*.*") if "__pycache__" not in path.parts]
    return {
        str(path.relative_to(folder)) for path in files if path.suffix != ".py" or "migrations" in path.parts
    }


@pytest.mark.parametrize("source", [wheel, git_url])
def test_the_installed_demo_catches_its_planted_anomalies(tmp_path, source):
    target = tmp_path / "site"
    subprocess.run([*PIP, "install", *OFFLINE, "--target", target, source(tmp_path)], check=True)
    lend_compiled_loops(target)
    options = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(target)}, "text": True}
    where = subprocess.check_output(
        [sys.executable, "-c", "import linklens; print(linklens.__file__)"], **options
    )

    output = subprocess.check_output([target / "bin/linklens", "demo", "--exit", "--port", "0"], **options)

    assert where.startswith(str(target))
    assert data_files(target) >= data_files(ROOT / "service") > {"linklens/api/console/index.html"}
    assert "synthetic" in output
    caught, planted = map(int, re.search(r"Caught (\d+) of (\d+)", output).groups())
    assert caught >= 0.9 * planted > 0
