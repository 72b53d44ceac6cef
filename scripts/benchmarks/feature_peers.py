"""What a user would write in place of linklens. It knows each file's layout, and checks nothing.

As a script, it is a backtest: python feature_peers.py DETECTOR TRAFFIC.csv SCORES.csv
"""

import sys
from pathlib import Path

import numpy as np
import polars as pl


def read_rates(path: Path) -> tuple[pl.Series, np.ndarray]:
    frame = pl.read_csv(path, try_parse_dates=True)
    return frame["time"], frame.drop("time").to_numpy()


def read_counters(path: Path) -> np.ndarray:
    time, links = pl.col("time"), pl.exclude("time")
    rates = pl.read_csv(path).select(time.shift() // 600 * 600, links.diff() * 8 / time.diff())
    return rates.group_by("time", maintain_order=True).mean().to_numpy()


def _half_space_trees(values: np.ndarray) -> list[float]:
    from river.anomaly import HalfSpaceTrees

    model, scores = HalfSpaceTrees(seed=0), []
    for row in values.tolist():
        record = dict(enumerate(row))
        scores.append(float(model.score_one(record)))
        model.learn_one(record)
    return scores


def _loda(values: np.ndarray) -> np.ndarray:
    from pysad.models import LODA

    return LODA().fit_score(values)


DETECTORS = {"River half-space trees": _half_space_trees, "PySAD LODA": _loda}

if __name__ == "__main__":
    detector, source, output = sys.argv[1:]
    times, loads = read_rates(Path(source))
    pl.DataFrame({"time": times, "score": DETECTORS[detector](loads / loads.max(axis=0))}).write_csv(output)
