"""Writes verdicts, windows and incidents as CSV files, in which users' text stays text."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
import polars as pl
import polars.selectors as cs

from linklens.detect.verdicts import STATUSES, Verdicts
from linklens.ingest.formulas import guarded
from linklens.monitor.times import iso
from linklens.paging.incident import Incident
from linklens.paging.wording import describe, why_unpaged


class _Column(NamedTuple):
    """Where a verdict on the wire holds a cell, and how a batch of verdicts gives all of them at once."""

    kind: type[pl.DataType]
    keys: Sequence[str]
    of_batch: Callable[[Verdicts], pl.Series]


def _of_window(kind: type[pl.DataType], field: str, *keys: str) -> _Column:
    return _Column(kind, keys or [field], lambda batch: pl.Series(batch.windows[field], nan_to_null=True))


def _of_leader(field: str) -> _Column:
    def cells(batch: Verdicts) -> pl.Series:
        top = batch.leaders[:, 0]
        return pl.Series(np.where(top["column"] >= 0, top[field], np.nan), nan_to_null=True)

    return _Column(pl.Float64, ["top", field], cells)


def _of_flow(kind: type[pl.DataType], field: str) -> _Column:
    def cells(batch: Verdicts) -> pl.Series:
        found = [getattr(flow, field) for flow in batch.flows.values()]
        return pl.Series(dtype=kind).clear(len(batch)).scatter(list(batch.flows), found)

    return _Column(kind, ["flow", field], cells)


VERDICT_COLUMNS = {
    "time": _Column(pl.String, ["time"], lambda x: pl.from_epoch(pl.Series(x.time)).dt.strftime("%FT%TZ")),
    "score": _of_window(pl.Float64, "score"),
    "alarm": _of_window(pl.Boolean, "alarm"),
    "top_link": _Column(
        pl.String, ["top", "link"], lambda x: pl.Series([*x.links, None]).gather(x.leaders["column"][:, 0])
    ),
    "top_flow": _of_flow(pl.String, "flow"),
    "size": _of_flow(pl.Float64, "size"),
    "kind": _of_flow(pl.String, "kind"),
    "status": _Column(pl.String, ["status"], lambda x: pl.Series(STATUSES).gather(x.windows["status"])),
    "score_limit": _of_window(pl.Float64, "score_limit"),
    "p_value": _of_window(pl.Float64, "p_value"),
    "q": _of_window(pl.Float64, "q", "q", "statistic"),
    "q_limit": _of_window(pl.Float64, "q_limit", "q", "limit"),
    "q_analytic_limit": _of_window(pl.Float64, "analytic_limit", "q", "analytic_limit"),
    "q_alarm": _of_window(pl.Boolean, "q_alarm", "q", "alarm"),
    "t2": _of_window(pl.Float64, "t2"),
    "density": _of_window(pl.Float64, "density", "kde", "density"),
    "density_limit": _of_window(pl.Float64, "density_limit", "kde", "limit"),
    "density_alarm": _of_window(pl.Boolean, "density_alarm", "kde", "alarm"),
    "top_link_observed": _of_leader("observed"),
    "top_link_expected": _of_leader("expected"),
    "missing": _of_window(pl.Int64, "missing"),
    "model_version": _Column(
        pl.Int64, ["model_version"], lambda x: pl.Series(x.model_version).replace(0, None)
    ),
}


def verdict_frame(verdicts: Sequence[Mapping[str, Any]]) -> pl.DataFrame:
    """VERDICT_COLUMNS for verdicts in the wire format."""
    wholes = [{**verdict, "top": next(iter(verdict["links"]), None)} for verdict in verdicts]
    columns = []
    for name, column in VERDICT_COLUMNS.items():
        cells: list[Any] = wholes
        for key in column.keys:
            cells = [cell and cell[key] for cell in cells]
        columns.append(pl.Series(name, cells, column.kind))
    return pl.DataFrame(columns)


def write_verdicts(verdicts: Verdicts, path: Path) -> None:
    """A dict for each window, as the wire has, would take longer than scoring them."""
    frame = pl.DataFrame({name: column.of_batch(verdicts) for name, column in VERDICT_COLUMNS.items()})
    with path.open("wb") as file:
        write_frames(file, frame.columns, frame.iter_slices())


def write_incidents(incidents: Sequence[Incident], unit: str | None, path: Path) -> None:
    columns: dict[str, Callable[[Incident], object]] = {
        "id": lambda x: x.id,
        "start": lambda x: iso(x.start),
        "paged": lambda x: None if x.paged is None else iso(x.paged),
        "end": lambda x: None if x.end is None else iso(x.end),
        "kind": lambda x: x.kind,
        "severity": lambda x: x.severity,
        "summary": lambda x: describe(x, unit),
        "paged_links": lambda x: json.dumps(x.paged_links, ensure_ascii=False),
        "closed_as": lambda x: x.closed_as,
        "place": lambda x: json.dumps(x.paged_place or x.peak.place, ensure_ascii=False),
        "unpaged_because": why_unpaged,
    }
    frame = pl.DataFrame({name: list(map(cell, incidents)) for name, cell in columns.items()})
    with path.open("wb") as file:
        write_frames(file, frame.columns, [frame])


def window_frame(windows: Sequence[Mapping[str, Any]], links: int, field: str = "values") -> pl.DataFrame:
    """The time and a field of the first `links` links, for stored windows in the wire format."""
    values = np.array([(window.get(field) or [None] * links)[:links] for window in windows], np.float64)
    times = pl.Series("time", [window["time"] for window in windows], pl.String)
    frame = pl.DataFrame(values.reshape(len(windows), links), orient="row", nan_to_null=True)
    return frame.insert_column(0, times)


def write_frames(file: BinaryIO, header: Sequence[str], frames: Iterable[pl.DataFrame]) -> None:
    """Numbers keep full precision, flags become 0 or 1, and nulls become empty cells.

    Text that could be run as a formula gets an apostrophe in front.
    """
    _write(file, pl.DataFrame([list(map(guarded, header))], orient="row"))
    for frame in frames:
        texts = [_guarded_column(column) for column in frame.select(cs.string())]
        _write(file, frame.with_columns(*texts, cs.boolean().cast(pl.Int8)))


def _guarded_column(column: pl.Series) -> pl.Series:
    texts = column.drop_nulls().unique()
    return column.replace({text: safe for text in texts if (safe := guarded(text)) != text})


def _write(file: BinaryIO, frame: pl.DataFrame) -> None:
    text = frame.write_csv(include_header=False, line_terminator="\r\n")
    # If polars wrote to the file, a closed pipe would not be a BrokenPipeError, which ends a command quietly.
    file.write(text.encode())
