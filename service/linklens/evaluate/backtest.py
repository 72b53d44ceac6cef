"""Scores past traffic with the detector that the service runs, and writes the verdicts as CSV."""

from pathlib import Path

import numpy as np
import polars as pl

from linklens.detect import layout as at
from linklens.detect.detector import Detector
from linklens.detect.settings import DetectorSettings
from linklens.detect.verdicts import Verdicts
from linklens.diagnose.routing import Routing
from linklens.evaluate.measures import Outcome
from linklens.evaluate.spreadsheet import VERDICT_COLUMNS, write_frames
from linklens.ingest.table import Table

_WINDOWS_AT_ONCE = 2048


def backtest(table: Table, settings: DetectorSettings, routing: Routing | None = None) -> Verdicts:
    """The verdicts that a new network with these settings gives for the table's windows."""
    if settings.window_seconds != table.window_seconds:
        raise ValueError(
            f"window_seconds is {settings.window_seconds}, but the data's windows last {table.window_seconds}"
        )
    if routing and set(routing.links).isdisjoint(table.links):
        raise ValueError(
            f"the routing has links like {routing.links[0]!r}, the traffic like {table.links[0]!r}; "
            "none is in both, so name them alike"
        )
    return Detector(table.links, settings, routing=routing).process(table.times, table.values)


def backtest_outcome(table: Table, settings: DetectorSettings) -> Outcome:
    """Only the scores and alarms of a backtest, without the memory that every link's results would take."""
    detector, count = Detector(table.links, settings), len(table.times)
    score, alarm = np.empty(count), np.empty(count, np.bool_)
    for start in range(0, count, _WINDOWS_AT_ONCE):
        rows = slice(start, start + _WINDOWS_AT_ONCE)
        verdicts = detector.process(table.times[rows], table.values[rows])
        score[rows], alarm[rows] = verdicts.score, verdicts.alarm
    return Outcome(score, alarm)


def write_csv(verdicts: Verdicts, path: Path) -> None:
    with path.open("wb") as file:
        write_frames(file, list(VERDICT_COLUMNS), [_frame(verdicts)])


def _frame(verdicts: Verdicts) -> pl.DataFrame:
    """What `verdict_frame` makes of `to_dicts()`, without a dictionary for each window."""
    column, observed, expected, _ = verdicts.rows[:, at.LEADERS :][:, : at.LEADER_SIZE].T
    leaders = pl.Series(column).cast(pl.UInt32, strict=False)
    flows = [verdicts.flows.get(row) for row in range(len(verdicts))]
    special = {
        "time": pl.from_epoch(pl.Series(verdicts.time)),
        "top_link": pl.Series(verdicts.links).gather(leaders),
        "top_link_observed": observed,
        "top_link_expected": expected,
        "top_flow": pl.Series([flow and flow.flow for flow in flows], dtype=pl.String),
        "size": pl.Series([flow and flow.size for flow in flows], dtype=pl.Float64),
        "kind": pl.Series([flow and flow.kind for flow in flows], dtype=pl.String),
        "q_analytic_limit": verdicts.analytic_limit,
        "missing": pl.Series(verdicts.missing).cast(pl.Int64),
        "model_version": pl.Series(verdicts.model_version).replace(0, None),
    }
    return pl.DataFrame(
        {name: special[name] if name in special else getattr(verdicts, name) for name in VERDICT_COLUMNS}
    ).fill_nan(None)
