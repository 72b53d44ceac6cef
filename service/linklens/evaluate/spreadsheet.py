"""Writes verdicts, windows and incidents as CSV files, in which users' text stays text."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import polars as pl
import polars.selectors as cs

from linklens.detect.verdicts import STATUSES, WINDOW, Verdicts
from linklens.ingest.formulas import guarded
from linklens.monitor.times import iso
from linklens.paging.incident import Incident
from linklens.paging.wording import describe, why_unpaged

# Each column's type, and where a verdict in the wire format holds it.
VERDICT_COLUMNS: dict[str, tuple[type[pl.DataType], *tuple[str, ...]]] = {
    "time": (pl.String, "time"),
    "score": (pl.Float64, "score"),
    "alarm": (pl.Boolean, "alarm"),
    "top_link": (pl.String, "top_link", "link"),
    "top_flow": (pl.String, "flow", "flow"),
    "size": (pl.Float64, "flow", "size"),
    "kind": (pl.String, "flow", "kind"),
    "status": (pl.String, "status"),
    "score_limit": (pl.Float64, "score_limit"),
    "p_value": (pl.Float64, "p_value"),
    "q": (pl.Float64, "q", "statistic"),
    "q_limit": (pl.Float64, "q", "limit"),
    "q_analytic_limit": (pl.Float64, "q", "analytic_limit"),
    "q_alarm": (pl.Boolean, "q", "alarm"),
    "t2": (pl.Float64, "t2"),
    "density": (pl.Float64, "kde", "density"),
    "density_limit": (pl.Float64, "kde", "limit"),
    "density_alarm": (pl.Boolean, "kde", "alarm"),
    "top_link_observed": (pl.Float64, "top_link", "observed"),
    "top_link_expected": (pl.Float64, "top_link", "expected"),
    "missing": (pl.Int64, "missing"),
    "model_version": (pl.Int64, "model_version"),
}


def verdict_frame(verdicts: Sequence[Mapping[str, Any]]) -> pl.DataFrame:
    """VERDICT_COLUMNS for verdicts in the wire format."""
    wholes = [{**verdict, "top_link": next(iter(verdict["links"]), None)} for verdict in verdicts]
    columns = []
    for name, (dtype, *keys) in VERDICT_COLUMNS.items():
        cells: list[Any] = wholes
        for key in keys:
            cells = [cell and cell[key] for cell in cells]
        columns.append(pl.Series(name, cells, dtype))
    return pl.DataFrame(columns)


def write_verdicts(verdicts: Verdicts, path: Path) -> None:
    """A dict for each window, as the wire has, would take longer than scoring them."""
    windows, top = verdicts.windows, verdicts.leaders[:, 0]
    has_top, flows = top["column"] >= 0, verdicts.flows
    frame = pl.DataFrame(
        {name: windows[name] for name in VERDICT_COLUMNS if name in (WINDOW.names or ())}
        | {f"top_link_{name}": np.where(has_top, top[name], np.nan) for name in ("observed", "expected")}
        | {
            "time": pl.from_epoch(pl.Series(verdicts.time)).dt.strftime("%FT%TZ"),
            "status": pl.Series(STATUSES).gather(windows["status"]),
            "top_link": pl.Series([*verdicts.links, None]).gather(top["column"]),
            "q_analytic_limit": windows["analytic_limit"],
            "model_version": pl.Series(windows["model_version"]).replace(0, None),
        },
        nan_to_null=True,
    )
    for name, field in (("top_flow", "flow"), ("size", "size"), ("kind", "kind")):
        column = pl.Series(name, dtype=VERDICT_COLUMNS[name][0]).clear(len(frame))
        frame = frame.with_columns(column.scatter(list(flows), [getattr(x, field) for x in flows.values()]))
    with path.open("wb") as file:
        write_frames(file, list(VERDICT_COLUMNS), frame.select(*VERDICT_COLUMNS).iter_slices())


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


def window_frame(windows: Sequence[Mapping[str, Any]], links: int) -> pl.DataFrame:
    """The time and the values of the first `links` links, for stored windows in the wire format."""
    values = np.array([window["values"][:links] for window in windows], np.float64)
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
