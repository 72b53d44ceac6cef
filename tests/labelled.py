"""Benchmark sets: folders of traffic.csv, labels.csv and perhaps routing.csv (docs/methods/accuracy.md)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from linklens.arrays import Flags, Floats, Integers
from linklens.detect.settings import WEEK
from linklens.diagnose.routing import Routing
from linklens.evaluate.datasets.routing_files import load_routing
from linklens.evaluate.measures import Outcome, average_precision, caught_at, false_runs, share
from linklens.ingest.files import read_files
from linklens.ingest.table import Table

RANKING_RATE = 0.005


@dataclass(frozen=True)
class LabelledSet:
    """`rows` holds the table's row for each line of labels.csv, and the later arrays follow those lines."""

    table: Table
    routing: Routing | None
    rows: Integers
    normal: Flags
    kinds: NDArray[np.str_]
    flows: NDArray[np.str_]
    sizes: Floats

    def measure(self, outcome: Outcome) -> dict[str, float]:
        """How well an outcome for the whole table matches the labels. An unscored window counts as wrong."""
        score = outcome.score[self.rows]
        alarm = np.where(np.isnan(score), self.normal, outcome.alarm[self.rows])
        natural = self.kinds == "natural"
        weeks = np.ptp(self.table.times[self.rows]) / WEEK
        figures = {
            "false_alarms": share(alarm[self.normal]),
            "false_runs_a_week": float(false_runs(outcome.alarm[self.rows], self.normal) / weeks),
        }
        if natural.any():
            figures["average_precision"] = average_precision(score[self.normal], score[natural])
        for name, chosen in {"natural": natural, "injected": (self.kinds != "") & ~natural}.items():
            if chosen.any():
                figures[f"{name}_ranked"] = caught_at(RANKING_RATE, score[self.normal], score[chosen])
                figures[f"{name}_alarmed"] = share(alarm[chosen])
        return figures

    def measure_diagnosis(self, verdicts: Sequence[Mapping[str, Any]]) -> dict[str, float]:
        """How often alarms on injected anomalies name the right link or flow, and their size error."""
        paths = self.routing.shares if self.routing else {}
        results: dict[str, list[float]] = {}
        for row, kind, flow, size in zip(self.rows, self.kinds, self.flows, self.sizes, strict=True):
            verdict = verdicts[row]
            if not verdict["alarm"] or kind in ("", "natural"):
                continue
            named = verdict["flow"] or {"flow": None, "size": 0.0}
            if kind in ("fan-in", "outage"):
                checks = {f"{kind.replace('-', '_')}_right": named["flow"] == flow}
            else:
                checks = {
                    "link_right": verdict["links"][0]["link"] in paths.get(flow, ()),
                    "flow_right": named["flow"] == flow,
                    "size_error": abs(named["size"] / size - 1),
                }
            for name, value in checks.items():
                results.setdefault(name, []).append(value)
        return {
            name: float(np.median(values) if name == "size_error" else np.mean(values))
            for name, values in results.items()
        }


def read_labelled(folder: Path) -> LabelledSet:
    table = read_files([folder / "traffic.csv"])
    path = folder / "labels.csv"
    labels = pl.read_csv(path, infer_schema=False).fill_null("")
    times = labels["time"].str.to_datetime(time_zone="UTC").dt.epoch("s").to_numpy()
    if not np.isin(times, table.times).all():
        raise ValueError(f"{path} has times that traffic.csv lacks; every label needs its window")
    routing = folder / "routing.csv"
    return LabelledSet(
        table,
        load_routing(routing) if routing.exists() else None,
        rows=np.searchsorted(table.times, times),
        normal=(labels["label"] == "1").to_numpy(),
        kinds=labels["kind"].to_numpy().astype(str),
        flows=labels["flow"].to_numpy().astype(str),
        sizes=labels["size_bps"].cast(pl.Float64, strict=False).to_numpy(),
    )
