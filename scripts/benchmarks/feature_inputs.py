"""A table of traffic in each of the forms that users bring."""

from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.traffic import WEEK
from linklens.ingest.table import Table

TEXT = {"content-type": "text/plain"}
# Telegraf's default.
_LINES_PER_REQUEST = 1000


def write_rates(path: Path, table: Table) -> Path:
    times = pl.from_epoch(pl.Series("time", table.times)).dt.replace_time_zone("UTC")
    pl.DataFrame(table.values.round(), schema=list(table.links)).insert_column(0, times).write_csv(path)
    return path


def write_weeks(folder: Path, table: Table) -> Path:
    folder.mkdir()
    for number, values in enumerate(np.split(table.values, len(table.times) // WEEK), 1):
        np.savetxt(folder / f"Week{number}.dat", values, fmt="%.7e")
    return folder


def write_counters(path: Path, table: Table) -> Path:
    _counters(table, polls_per_window=2).write_csv(path)
    return path


def influx_bodies(table: Table) -> list[bytes]:
    """What Telegraf's snmp plugin sends, with a line for each link and poll."""
    readings = _counters(table, polls_per_window=1).unpivot(index="time").sort("time", maintain_order=True)
    form = "interface,host=poller,ifName={},source=abilene ifHCInOctets={}i,ifInErrors=0i {}000000000\n"
    lines = readings.select(pl.format(form, "variable", "value", "time"))
    return ["".join(part.to_series()).encode() for part in lines.iter_slices(_LINES_PER_REQUEST)]


def _counters(table: Table, polls_per_window: int) -> pl.DataFrame:
    step = table.window_seconds // polls_per_window
    octets = np.cumsum(np.repeat(table.values, polls_per_window, axis=0) * step / 8, axis=0).astype(np.int64)
    times = pl.Series("time", table.times[0] + step * np.arange(1, len(octets) + 1))
    return pl.DataFrame(octets, schema=list(table.links)).insert_column(0, times)
