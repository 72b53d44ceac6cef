import runpy
import sys

import pytest

from tests.support import ROOT, shared


def tables(monkeypatch, capsys, *arguments):
    monkeypatch.setattr(sys, "argv", ["compare_peers.py", *map(str, arguments)])
    runpy.run_path(str(ROOT / "scripts/compare_peers.py"), run_name="__main__")
    lines = [line.strip("| ").split(" | ") for line in capsys.readouterr().out.splitlines() if line]
    return {line[0]: line[1:] for line in lines}


def test_the_linklens_rows_run_alone(monkeypatch, capsys):
    folders = [shared(f"data/{name}") for name in ("abilene-may", "abilene-july", "geant-april")]
    rows = tables(monkeypatch, capsys, *folders, "--skip-natural", "geant-april", "--only-linklens")
    # An independent implementation of the textbook method gave these figures.
    textbook = dict(zip(rows["Detector"], rows["linklens, textbook, k = 10"], strict=True))
    assert float(textbook["Natural alarmed"]) == pytest.approx(0.40, abs=0.011)
    assert float(textbook["Injected alarmed"]) == pytest.approx(0.98, abs=0.011)
    assert float(textbook["False alarms, worst set"].rstrip("%")) == pytest.approx(30.1, abs=0.1)
    assert "PyOD kNN" not in rows
    assert len(rows["geant-april"]) == len(rows["Set"])


def test_a_folder_without_traffic_gets_a_message(monkeypatch, capsys, tmp_path):
    with pytest.raises(SystemExit, match=r"traffic\.csv"):
        tables(monkeypatch, capsys, tmp_path)
