import sys
from pathlib import Path

from tests.deploy.stack import DEPLOY
from tests.support import program, run

UNIT = DEPLOY / "systemd/linklens.service"


def test_systemd_finds_no_fault_in_the_unit(tmp_path):
    # It checks that the program exists.
    text = UNIT.read_text().replace("/opt/linklens/bin", str(Path(sys.executable).parent))
    (tmp_path / UNIT.name).write_text(text)

    assert run("sh", "-c", '"$0" verify "$1" 2>&1', program("systemd-analyze"), tmp_path / UNIT.name) == ""


def test_the_unit_is_hardened():
    rating = run(program("systemd-analyze"), "security", "--offline=true", "--threshold=20", UNIT)

    assert "Overall exposure level" in rating
