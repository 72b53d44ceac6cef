#!/usr/bin/env python3
"""Attacks random flows of labelled backbones, and says how many of the next five days' alarms are kept.

.venv/bin/python scripts/attack_trial.py SET_FOLDER...
"""

import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

sys.path.append(str(Path(__file__).resolve().parents[1]))

from linklens import DetectorSettings
from linklens.detect.settings import DAY
from linklens.evaluate.backtest import backtest
from tests.labelled import read_labelled

ATTACKS = 48


def kept_shares(folder: Path) -> Iterator[float]:
    data, random = read_labelled(folder), np.random.default_rng(0)
    table, settings = data.table, DetectorSettings(window_seconds=data.table.window_seconds)
    paths, day = data.routing.matrix(table.links), DAY // table.window_seconds
    anomalies = data.rows[data.kinds != ""]
    anomalies = anomalies[backtest(table, settings).alarm[anomalies]]
    for number in range(ATTACKS):
        path, start = random.choice(paths), random.integers(7 * day, 20 * day)
        rows = np.arange(random.integers(day // 4, 3 * day + 1))
        steady, noisy, ramp, hourly = (
            1,
            random.uniform(0.5, 1, len(rows)),
            rows / len(rows),
            rows * 24 // day % 2,
        )
        size = 2 * 25 ** random.random() * np.median(table.values[:, path > 0], axis=0).max()
        values, end = table.values.copy(), start + len(rows)
        values[start:end] += np.outer(size * (steady, noisy, ramp, hourly)[number % 4], path)
        alarm = backtest(replace(table, values=values), settings).alarm
        yield alarm[anomalies[(anomalies >= end) & (anomalies < end + 5 * day)]].mean()


if __name__ == "__main__":
    for name in sys.argv[1:]:
        shares = np.array(list(kept_shares(Path(name))))
        print(f"{name}: mean {shares.mean():.3f}, worst {shares.min():.2f}, {sum(shares < 0.95)} under 0.95")
