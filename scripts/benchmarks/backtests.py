"""Whole commands, from start to exit: backtests beside a user's own scripts, reports, and the first demo."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from statistics import median

import numpy as np

from benchmarks import feature_inputs, feature_peers, traffic
from benchmarks.results import Row, duration, seconds
from benchmarks.servers import LINKLENS
from linklens.ingest.files import read_files
from linklens.ingest.table import Table

DATA = Path(__file__).resolve().parents[3] / "shared" / "data"
_ROUNDS = 3


def run() -> Iterator[Row]:
    june, mixed = (read_files([DATA / name]) for name in ("abilene-june/traffic.csv", "field/mixed.csv"))
    inputs = {
        "`abilene-june`, 4 weeks": june,
        "`abilene-june`, repeated to 4 years": _repeated(june, 208, len(june.links)),
        "2,000 calm links, 8 weeks": traffic.wide(2000, 8 * traffic.WEEK),
        "`mixed`, repeated to 2,000 links and 8 weeks": _repeated(mixed, 8, 2000),
    }
    with tempfile.TemporaryDirectory() as folder:
        yield _demo(Path(folder))
        for name, table in inputs.items():
            yield from _backtest(name, feature_inputs.write_rates(Path(folder, "traffic.csv"), table))


def _repeated(table: Table, weeks: int, links: int) -> Table:
    """Each further copy of a link is a week and a window later, so that they do not fail together."""
    rows, columns = np.ogrid[: weeks * traffic.WEEK, :links]
    copies, sources = np.divmod(columns, len(table.links))
    values = table.values[(rows - copies * (traffic.WEEK + 1)) % len(table.times), sources]
    names = tuple(f"{table.links[each % len(table.links)]}-{each}" for each in range(links))
    return replace(table, links=names, times=table.times[0] + 600 * rows[:, 0], values=values)


def _backtest(name: str, path: Path) -> Iterator[Row]:
    commands = {
        peer: (sys.executable, feature_peers.__file__, peer, path, "scores.csv")
        for peer in feature_peers.DETECTORS
    } | {"ours": (*LINKLENS, "backtest", path, "--output", "verdicts.csv")}
    # All take turns, so that a slow spell of the machine falls on both sides of a ratio.
    rounds = [[_seconds(words, path.parent) for words in commands.values()] for _ in range(_ROUNDS)]
    taken = dict(zip(commands, map(median, zip(*rounds, strict=True)), strict=True))
    ours = taken.pop("ours")
    against = "; ".join(
        f"{peer}, {duration(each)}: {each / ours:.2f}× its rate" for peer, each in taken.items()
    )
    yield {"Work": f"Backtest of {name}", "Time": duration(ours), "Against": against}
    report = _seconds((*LINKLENS, "backtest", path, "--report", "report.html"), path.parent)
    yield {
        "Work": "Its report",
        "Time": duration(report),
        "Against": f"{report / ours:.1f}× the backtest's time",
    }


def _demo(folder: Path) -> Row:
    words, cache = (*LINKLENS, "demo", "--exit", "--port", 0), str(folder / "compiled")
    first, second = (_seconds(words, folder, NUMBA_CACHE_DIR=cache) for _ in range(2))
    against = f"{first / second:.1f}× the second's {duration(second)}"
    return {"Work": "The first demo after an install", "Time": duration(first), "Against": against}


def _seconds(words: tuple[object, ...], folder: Path, **variables: str) -> float:
    command, environment = list(map(str, words)), os.environ | variables
    return seconds(
        lambda: subprocess.run(command, check=True, capture_output=True, cwd=folder, env=environment)
    )
