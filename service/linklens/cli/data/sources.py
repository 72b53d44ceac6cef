"""Where a command's traffic comes from: the options that replay, import and backtest share."""

import dataclasses
import functools
import inspect
import re
import time
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal
from zoneinfo import ZoneInfo

import typer

from linklens.arrays import SIGNALS, Signal
from linklens.detect.settings import DAY, DetectorSettings

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from linklens.diagnose.routing import Routing
    from linklens.ingest.files import ReadOptions
    from linklens.ingest.protocols.selection import Selection
    from linklens.ingest.table import Table

DEFAULT_WINDOW_SECONDS = DetectorSettings().window_seconds
# Prometheus keeps 15 days unless told otherwise, and a model wants whole weeks.
DEFAULT_DAYS = 14

RoutingOption = Annotated[
    Path | None,
    typer.Option(
        "--routing", help="CSV of flow, link and share, or a topology of from, to, weight and link."
    ),
]
LabelsOption = Annotated[
    Path | None, typer.Option("--labels", help="CSV of time and label, a WeekNlabel.dat, or their folder.")
]


def _option(panel: str, name: str, text: str, **more: Any) -> Any:
    return typer.Option(name, help=text, rich_help_panel=panel, show_default=False, **more)


_period = functools.partial(_option, "Period")
_links = functools.partial(_option, "Links")
_files = functools.partial(_option, "Files")
_prometheus = functools.partial(_option, "Prometheus")


def _beside(signal: Signal) -> Any:
    return _files(f"--{signal}", f"A table like the traffic's, of the same links' {signal}.", metavar="FILE")


@dataclasses.dataclass(frozen=True)
class Source:
    """Files or a Prometheus server, and how to read them. Each field is an option of the command."""

    paths: Annotated[
        list[str],
        typer.Argument(metavar="PATH", help="Files, folders, or the URL of a Prometheus server."),
    ]
    window: Annotated[
        int | None, _period("--window", "Seconds per window. Default: the files' usual step, or 600.", min=1)
    ] = None
    start: Annotated[
        str | None, _period("--start", "Read from this time on. Files without times begin at it.")
    ] = None
    end: Annotated[str | None, _period("--end", "Read up to this time.")] = None
    days: Annotated[
        float | None,
        _period("--days", f"Read this many days. Default: all of a file, {DEFAULT_DAYS} from Prometheus."),
    ] = None
    timezone: Annotated[
        str | None, _period("--timezone", "The network's zone, and that of dates without one. Default: UTC.")
    ] = None
    names: Annotated[
        Path | None, _links("--names", "CSV of old and new names, to match the live feed's.", metavar="CSV")
    ] = None
    include: Annotated[
        list[str] | None, _links("--include", "Read only links named like this pattern. Repeatable.")
    ] = None
    exclude: Annotated[
        list[str] | None, _links("--exclude", "Leave out links named like this pattern. Repeatable.")
    ] = None
    unit: Annotated[
        str | None, _links("--unit", "The unit of the values, such as Mbit/s. Default: the source's own.")
    ] = None
    links: Annotated[
        Path | None, _links("--links", "CSV of the links' descriptions and capacities.", metavar="CSV")
    ] = None
    packets: Annotated[Path | None, _beside("packets")] = None
    errors: Annotated[Path | None, _beside("errors")] = None
    discards: Annotated[Path | None, _beside("discards")] = None
    counters: Annotated[
        bool | None, _files("--counters/--rates", "What the values are. Default: told from the values.")
    ] = None
    step: Annotated[
        int | None, _files("--step", "Seconds between rows. Default: from their times, or 600.", min=1)
    ] = None
    date_order: Annotated[
        Literal["dmy", "mdy", "ymd"] | None, _files("--date-order", "How to read 01/02/2024.")
    ] = None
    decimal: Annotated[Literal["point", "comma"] | None, _files("--decimal", "The decimal mark.")] = None
    columns: Annotated[list[str] | None, _files("--column", "Read only this column. Repeatable.")] = None
    link_columns: Annotated[
        list[str] | None, _files("--link-column", "A column that names each row's link. Repeatable.")
    ] = None
    name_by_file: Annotated[bool, _files("--name-by-file", "Start link names with their file's name.")] = (
        False
    )
    metrics: Annotated[
        list[str] | None,
        _prometheus("--metric", "A metric to read. Repeatable. Default: the usual traffic counters."),
    ] = None
    kind: Annotated[
        Literal["octets", "counter", "gauge"] | None,
        _prometheus("--kind", "What each --metric is. Default: octets, a byte counter read as bit/s."),
    ] = None
    link_name: Annotated[
        str | None, _prometheus("--link-name", "Names links from labels, as in {instance}:{ifName}.")
    ] = None
    matchers: Annotated[
        list[str] | None, _prometheus("--match", "LABEL=PATTERN that series must match. Repeatable.")
    ] = None
    prometheus_token: Annotated[
        str | None, _prometheus("--prometheus-token", "A bearer token.", envvar="LINKLENS_PROMETHEUS_TOKEN")
    ] = dataclasses.field(default=None, repr=False)

    def load(
        self,
        window_seconds: int | None = None,
        selection: "Selection | None" = None,
        longest_window: int | None = None,
        loads: dict[str, float] | None = None,
    ) -> "Table":
        """The windows. A network's own window length and selection apply where the options are silent."""
        from linklens.ingest.choice import LinkChoice
        from linklens.ingest.files import read_names
        from linklens.ingest.files.link_facts import described
        from linklens.ingest.protocols.selection import Selection

        facts, window = self.link_facts(), self.window or window_seconds
        if self.days is not None and not 0 < self.days < 100_000:
            raise ValueError(f"--days is {self.days:g}, but must be above 0 and below 100000")
        if None not in (self.start, self.end, self.days):
            raise ValueError("--start, --end and --days are all given; any two settle the period")
        names = read_names(self.names) if self.names else {}
        has_period = self.start or self.end or self.days
        options = dataclasses.replace(
            self._read_options(window),
            links=LinkChoice(names, tuple(self.include or ()), tuple(self.exclude or ()), loads or {}),
            selection=selection or Selection(),
            longest_window=longest_window,
            period=self._period if has_period else None,
        )
        if any(re.match("https?://", path, re.IGNORECASE) for path in self.paths):
            table = self._from_prometheus(options)
        elif self.metrics or self.kind or self.link_name or self.matchers:
            raise ValueError("the Prometheus options need a server's URL; choose within files with --include")
        else:
            table = self._clipped(self._from_files(options))
        return described(table.in_unit(self.unit) if self.unit else table, facts)

    def link_facts(self) -> list[dict[str, Any]]:
        from linklens.ingest.files.link_facts import read_link_facts

        return read_link_facts(self.links, self._read_options(None)) if self.links else []

    @property
    def signals(self) -> dict[Signal, Path]:
        return {signal: path for signal in SIGNALS if (path := getattr(self, signal))}

    @property
    def inputs(self) -> list[Path | None]:
        """Every file that it reads."""
        return [*map(Path, self.paths), self.names, self.links, *self.signals.values()]

    def labels(self, path: Path, table: "Table") -> "NDArray[np.int8]":
        """1 (normal), -1 (abnormal) or 0 (unknown) for each window of the table."""
        from linklens.ingest.files import read_labels

        return read_labels(path, table, self._read_options(None))

    def routing(self, path: Path | None) -> "Routing | None":
        if path is None:
            return None
        from linklens.evaluate.datasets.routing_files import load_routing

        return load_routing(path, self._read_options(None))

    def _from_prometheus(self, options: "ReadOptions") -> "Table":
        from linklens.ingest.protocols.query_range import read_prometheus

        if len(self.paths) > 1 or self.signals:
            raise ValueError("a Prometheus URL must be the only PATH; read other sources in another run")
        start, end = self._period(int(time.time()))
        start = end - DEFAULT_DAYS * DAY if start is None else start
        window, chosen = options.window_seconds or DEFAULT_WINDOW_SECONDS, self._selection(options.selection)
        return read_prometheus(
            self.paths[0], start, end, window, chosen, self.prometheus_token, options.links
        )

    def _selection(self, base: "Selection") -> "Selection":
        from linklens.ingest.protocols.selection import MetricRule, Selection

        if not self.metrics and (self.kind or self.link_name):
            raise ValueError("--kind and --link-name describe a --metric; name the metric too")
        match = {}
        for matcher in self.matchers or ():
            if not (parts := re.fullmatch(r'([\w.]+)="?([^~"].*?)?"?', matcher)):
                raise ValueError(f"--match {matcher!r} is not LABEL=PATTERN; write it like job=core-*")
            match[parts[1]] = parts[2] or ""
        rules = [
            rule
            for metric in self.metrics or ()
            for rule in [known for known in base.rules if known.metric == metric] or [MetricRule(metric)]
        ]

        given: dict[str, Any] = {
            name: text for name, text in (("link", self.link_name), ("kind", self.kind)) if text
        }
        metrics, extra = (
            tuple(dataclasses.replace(rule, **given, match=rule.match | match) for rule in each)
            for each in ((rules, ()) if rules else (base.metrics, base.extra_metrics))
        )
        include, exclude = tuple(self.include or base.include), (*base.exclude, *(self.exclude or ()))
        if self.names:
            # The patterns are for the new names, so they cannot spare the server any work.
            include, exclude = ("*",), base.exclude
        return Selection(metrics, include, exclude, extra)

    def _from_files(self, options: "ReadOptions") -> "Table":
        from linklens.evaluate.datasets.zhang import read_zhang, zhang_files
        from linklens.ingest.files import read_files

        paths = [Path(path) for path in self.paths]
        weeks = [zhang_files(path) for path in paths]
        if all(weeks) and not self.signals:
            table = read_zhang([file for files in weeks for file in files], options.window_seconds)
            return options.links.apply(table)
        if any(weeks):
            raise ValueError("Zhang's X01.gz files cannot be mixed with other files; read them on their own")
        return read_files(paths, options, self.signals)

    def _read_options(self, window: int | None) -> "ReadOptions":
        from linklens.ingest.files import ReadOptions

        options = ReadOptions(
            window_seconds=window,
            timezone=self.timezone,
            counters=self.counters,
            step_seconds=self.step,
            date_order=self.date_order,
            decimal=self.decimal,
            columns=tuple(self.columns or ()),
            link_columns=tuple(self.link_columns or ()),
            name_by_file=self.name_by_file,
        )
        # The zone has now been checked, so --start can be read in it.
        return dataclasses.replace(options, start=self._time("--start", self.start))

    def _time(self, option: str, text: str | None) -> int | None:
        if text is None:
            return None
        if re.fullmatch(r"[0-9]{9,10}", text):
            return int(text)
        from linklens.monitor.times import relative_time

        if (relative := relative_time(text, time.time())) is not None:
            return relative
        try:
            moment = datetime.fromisoformat(text)
        except ValueError as error:
            raise ValueError(
                f"{option} {text!r} is not a time; write 2024-01-31, 2024-01-31T12:00:00Z, 7d or Unix seconds"
            ) from error
        zone = moment.tzinfo or (ZoneInfo(self.timezone) if self.timezone else UTC)
        return int(moment.replace(tzinfo=zone).timestamp())

    def _period(self, latest: int) -> tuple[int | None, int]:
        start, end = self._time("--start", self.start), self._time("--end", self.end)
        if start is not None and end is not None and start >= end:
            raise ValueError(f"--start {self.start} is not before --end {self.end}")
        if start is not None and self.days:
            end = start + round(self.days * DAY)
        end = latest if end is None else min(end, latest)
        if start is None and self.days:
            start = end - round(self.days * DAY)
        return start, end

    def _clipped(self, table: "Table") -> "Table":
        start, end = self._period(int(table.times[-1]) + table.window_seconds)
        first = 0 if start is None else int(table.times.searchsorted(start - table.window_seconds, "right"))
        rows = slice(first, int(table.times.searchsorted(end)))
        if not len(table.times[rows]):
            since, until = (datetime.fromtimestamp(moment, UTC) for moment in table.times[[0, -1]].tolist())
            raise ValueError(
                f"the data runs from {since:%F %R} to {until:%F %R} UTC, outside --start, --end and --days"
            )
        return table.rows(rows)


def reads_source(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command, whose first parameter is a Source, the argument and options that make one."""
    shared = inspect.signature(Source).parameters
    own = list(inspect.signature(command, eval_str=True).parameters.values())[1:]
    parameters = [each.replace(kind=each.KEYWORD_ONLY) for each in (*own, *shared.values())]

    @functools.wraps(command)
    def with_source(**values: Any) -> None:
        command(Source(**{name: values.pop(name) for name in shared}), **values)

    # Typer finds a command's options in these two.
    with_source.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    with_source.__annotations__ = {each.name: each.annotation for each in parameters}
    return with_source
