"""A table of traffic in each of the forms that users bring."""

from pathlib import Path

import numpy as np
import polars as pl

from linklens.ingest.table import Table


def write_rates(path: Path, table: Table) -> Path:
    times = pl.from_epoch(pl.Series("time", table.times)).dt.replace_time_zone("UTC")
    pl.DataFrame(table.values.round(), schema=list(table.links)).insert_column(0, times).write_csv(path)
    return path


def write_counters(path: Path, table: Table) -> Path:
    """Two polls a window."""
    step = table.window_seconds // 2
    octets = np.cumsum(np.repeat(table.values, 2, axis=0) * step / 8, axis=0).astype(np.int64)
    times = pl.Series("time", table.times[0] + step * np.arange(1, len(octets) + 1))
    pl.DataFrame(octets, schema=list(table.links)).insert_column(0, times).write_csv(path)
    return path
