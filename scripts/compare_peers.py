#!/usr/bin/env python3
"""Compares linklens with PyOD and River on labelled sets, for the tables of docs/methods/accuracy.md."""

import argparse
import sys
import warnings
from collections.abc import Callable
from functools import partial
from importlib import import_module
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from linklens.arrays import Floats
from linklens.detect.settings import WEEK, DetectorSettings
from linklens.evaluate.backtest import backtest
from linklens.evaluate.baseline import link_z_scores
from linklens.evaluate.measures import Outcome
from linklens.ingest.table import Table
from tests.labelled import RANKING_RATE, LabelledSet, read_labelled

Figures = dict[str, float]

DIAGNOSIS_COLUMNS = {
    "link_right": "Link right",
    "flow_right": "Flow right",
    "size_error": "Size error",
    "fan_in_right": "Fan-in right",
    "outage_right": "Outage right",
}


def linklens_outcomes(table: Table, **settings: Any) -> list[Outcome]:
    verdicts = backtest(table, DetectorSettings(window_seconds=table.window_seconds, **settings))
    return [Outcome(verdicts.score, verdicts.alarm)]


def weeks_of(table: Table) -> list[slice]:
    starts = np.unique((table.times - table.times[0]) // WEEK, return_index=True)[1].tolist()
    return [slice(start, end) for start, end in zip(starts, [*starts[1:], len(table.times)], strict=True)]


def both_scalings(score: Floats, limit: Floats) -> list[Outcome]:
    """Some peers rank better by their raw scores, and others once each week's limit has evened them out."""
    spread = np.abs(limit).clip(np.finfo(float).eps)
    return [Outcome(score, score > limit), Outcome((score - limit) / spread, score > limit)]


def best_figures(labelled: LabelledSet, outcomes: list[Outcome]) -> Figures:
    """The outcomes share their alarms, so they differ only in figures where higher is better."""
    results = [labelled.measure(outcome) for outcome in outcomes]
    return {name: max(figures[name] for figures in results) for name in results[0]}


def pyod_outcomes(table: Table, module: str, name: str, **parameters: int) -> list[Outcome]:
    """Refits each week on the week before, and alarms above the 99.5th percentile of that week's scores."""
    build = getattr(import_module(f"pyod.models.{module}"), name)
    score, limit = np.full((2, len(table.times)), np.nan)
    for past, present in pairwise(weeks_of(table)):
        model = build(**parameters).fit(table.values[past])
        score[present] = model.decision_function(table.values[present])
        limit[present] = np.quantile(model.decision_scores_, 1 - RANKING_RATE)
    return both_scalings(score, limit)


def river_outcomes(table: Table) -> list[Outcome]:
    """Scores each window, then learns it. The trees need features from 0 to 1, hence the scaler."""
    scaler = import_module("river.preprocessing").MinMaxScaler()
    model = scaler | import_module("river.anomaly").HalfSpaceTrees(seed=0)
    score: Floats = np.zeros(len(table.times))
    for row, values in enumerate(table.values.tolist()):
        window = dict(zip(table.links, values, strict=True))
        score[row] = model.score_one(window)
        model.learn_one(window)
    limit = np.full(len(score), np.nan)
    for past, present in pairwise(weeks_of(table)):
        limit[present] = np.quantile(score[past], 1 - RANKING_RATE)
    return both_scalings(score, limit)


OWN: dict[str, Callable[[Table], list[Outcome]]] = {
    "linklens, adaptive (default)": linklens_outcomes,
    "linklens, textbook, k = 4": partial(linklens_outcomes, method="textbook"),
    "linklens, textbook, k = 10": partial(linklens_outcomes, method="textbook", components=10),
}
PEERS: dict[str, Callable[[Table], list[Outcome]]] = {
    "Per-link z-score over 24 h": lambda table: [link_z_scores(table, RANKING_RATE)],
    "PyOD kNN": partial(pyod_outcomes, module="knn", name="KNN"),
    "PyOD PCA": partial(pyod_outcomes, module="pca", name="PCA", random_state=0),
    "PyOD isolation forest": partial(pyod_outcomes, module="iforest", name="IForest", random_state=0),
    "River half-space trees": river_outcomes,
}


def cell(
    results: list[Figures], name: str, combine: Callable[..., float] = np.mean, form: str = ".2f"
) -> str:
    values = [figures[name] for figures in results if name in figures]
    return format(combine(values), form) if values else "–"


def accuracy_row(results: dict[Path, Figures], unreliable: list[str]) -> dict[str, str]:
    """Sets with injected anomalies are backbones. The others give only their average precision."""
    backbones = {folder: figures for folder, figures in results.items() if "injected_ranked" in figures}
    injected = list(backbones.values())
    natural = [figures for folder, figures in backbones.items() if folder.name not in unreliable]
    others = [figures for folder, figures in results.items() if folder not in backbones]
    return {
        "Natural ranked": cell(natural, "natural_ranked"),
        "Injected ranked": cell(injected, "injected_ranked"),
        "Natural alarmed": cell(natural, "natural_alarmed"),
        "Injected alarmed": cell(injected, "injected_alarmed"),
        "False alarms, worst set": cell(injected, "false_alarms", max, ".2%"),
        "False runs a week, worst set": cell(injected, "false_runs_a_week", max, ".1f"),
        "Average precision, other sets": cell(others, "average_precision"),
    }


def diagnosis_row(labelled: LabelledSet) -> dict[str, str]:
    settings = DetectorSettings(window_seconds=labelled.table.window_seconds)
    figures = labelled.measure_diagnosis(backtest(labelled.table, settings, labelled.routing).to_dicts())
    return {title: cell([figures], name, form=".3f") for name, title in DIAGNOSIS_COLUMNS.items()}


def markdown(corner: str, rows: dict[str, dict[str, str]]) -> str:
    header = [corner, *next(iter(rows.values()))]
    lines = [header, ["---"] * len(header), *([name, *row.values()] for name, row in rows.items())]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path, help="each holds traffic.csv and labels.csv")
    parser.add_argument("--only-linklens", action="store_true", help="skip the peers, which take longer")
    parser.add_argument(
        "--skip-natural",
        action="append",
        default=[],
        metavar="NAME",
        help="leave the natural labels of the folder with this name out of the means",
    )
    arguments = parser.parse_args()
    # PyOD says this at every refit of a set with a constant column.
    warnings.filterwarnings("ignore", "Weighted PCA dropped")
    sets = {folder: read_labelled(folder) for folder in arguments.folders}
    rows = {}
    for name, detect in (OWN if arguments.only_linklens else OWN | PEERS).items():
        print(f"running {name}", file=sys.stderr)
        results = {folder: best_figures(each, detect(each.table)) for folder, each in sets.items()}
        rows[name] = accuracy_row(results, arguments.skip_natural)
    print(markdown("Detector", rows))
    if routed := {folder.name: diagnosis_row(each) for folder, each in sets.items() if each.routing}:
        print(f"\n{markdown('Set', routed)}")


if __name__ == "__main__":
    try:
        main()
    except (ValueError, OSError) as error:
        sys.exit(str(error))
    except ModuleNotFoundError as error:
        sys.exit(f"{error}: install requirements/peers.txt, or pass --only-linklens")
