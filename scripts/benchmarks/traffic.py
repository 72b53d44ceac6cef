"""Synthetic traffic for the benchmarks, and request bodies made from it."""

from functools import cache

import numpy as np
import orjson

from benchmarks.polls import link_names
from linklens.evaluate.synthetic import SyntheticTraffic, abilene_traffic
from linklens.ingest.table import Table

WEEK = 1008
DAY = 144
# 2020-01-06, a Monday, long enough ago for years of windows.
START = 1_578_268_800


@cache
def abilene(weeks: int) -> SyntheticTraffic:
    """With planted anomalies and routing, so that diagnosis and incidents have work to do."""
    return abilene_traffic(weeks, seed=1, end=START + weeks * WEEK * 600)


def wide(links: int, windows: int, start: int = START) -> Table:
    """A network of any size, driven by twenty shared factors and a daily cycle."""
    random = np.random.default_rng(1)
    times = start + 600 * np.arange(windows)
    values = random.standard_normal((windows, 20)) @ (0.02 * random.standard_normal((20, links)))
    values += 0.3 * np.sin(2 * np.pi * times / 86_400)[:, None]
    values += 0.03 * random.standard_normal(values.shape)
    np.exp(values, out=values)
    values *= random.lognormal(18, 1, links)
    return Table(link_names(links), times, values, 600)


def window_body(table: Table, row: int) -> bytes:
    values = dict(zip(table.links, table.values[row].round().tolist(), strict=True))
    return orjson.dumps({"time": int(table.times[row]), "values": values})


def batch_body(table: Table, start: int, end: int) -> bytes:
    layers = {"values": table.values[start:end].round()}
    layers |= {name: each[start:end].round(3) for name, each in table.signals.items()}
    windows = [
        {"time": at} | {name: each[row] for name, each in layers.items()}
        for row, at in enumerate(table.times[start:end].tolist())
    ]
    return orjson.dumps({"links": table.links, "windows": windows}, option=orjson.OPT_SERIALIZE_NUMPY)
