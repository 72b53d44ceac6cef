"""InfluxDB's CSV, annotated or plain. Its series get the names that Telegraf's live feed gives them."""

import logging
import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import cache, cached_property

import numpy as np
import polars as pl

from linklens.ingest.facts import PortSeries, Report
from linklens.ingest.files.cells.columns import Layout, read_columns
from linklens.ingest.files.cells.delimited import Delimited, Header, find_table
from linklens.ingest.files.cells.keys import key_rank
from linklens.ingest.files.cells.numbers import text_columns
from linklens.ingest.files.cells.sheet import Sheet, plain
from linklens.ingest.files.cells.text import InputFile, Row
from linklens.ingest.files.options import InputError, ReadOptions
from linklens.ingest.files.series import Series, port_value
from linklens.ingest.protocols.collectors import COLLECTORS, Counted, roles
from linklens.ingest.protocols.selection import Meaning, Nameless
from linklens.ingest.samples import LabelledKey, key_link, key_part
from linklens.ingest.table import Part

logger = logging.getLogger(__name__)

_NOT_DATA = ("", "result", "table", "_start", "_stop", "_time", "_measurement", "_field", "tags")
_FLUX_IN_WORDS = {"result", "table", "time", "measurement"}
_SHELL = ["name", "tags", "time"]
_SQL_TIME = re.compile(r"-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}(?:\.[0-9]+)?(?![-+Z.0-9])")
# As the collectors spell them, whatever a spreadsheet has made of that.
_TAGS = {plain(tag): tag for each in COLLECTORS for tag in re.findall(r"\w+", each.port)}
_TAGS |= {"index": "index", "ifalias": "ifAlias", "description": "description"}
_NUMBERED_TAGS = ("ifIndex", "index")
_NUMBER = r"^[-+]?[0-9][0-9.,]*(?:[eE][-+]?[0-9]+)?$"
_TAG_JOINT = "\x1e"
# Every table of the file is brought into this form.
_COLUMNS = ["time", "measurement", "tags", "field", "value"]


def read(file: InputFile, options: ReadOptions) -> list[Series] | None:
    table = find_table(file, lambda rows: _find_header(rows, options))
    if table is None:
        return None
    names = [name.lower() for name in table.header.names]
    # Version 3 writes UTC without saying so. Sorted columns alone may be those of anyone's table.
    if "iox::measurement" in names or (_is_version_3(table.header.names) and _SQL_TIME.search(file.head)):
        options = replace(options, timezone="UTC")
    points = _Points(table, options)
    if _may_be_shell(names) and not any(points.has_traffic for _ in points.batches()):
        return None
    layout = Layout(lambda sheet: (sheet, sheet.text(0)), [1, 2, 3], [4])
    found = [(key, series) for key, _, series, _ in read_columns(points, layout, options)]
    if not points.has_traffic:
        is_several = len({field for (_, _, field), _ in found}) > 1
        return [
            series._replace(link=_own_name(tags, field, is_several)) for (_, tags, field), series in found
        ]
    if points.nameless:
        count, example = len(points.nameless), points.nameless[0]
        logger.warning(
            "%s: %d series cannot be named and are left out, such as %s", file.path, count, example
        )
    reports = defaultdict(list)
    for report in points.reports.values():
        for link in report[0].links:
            reports[link].append(report)
    return [
        series._replace(
            link=(link := key_link(key)), feed_key=key, reports=tuple(reports[link]), part=Part(key_part(key))
        )
        for parts, series in found
        if isinstance(key := points.meaning(*parts), LabelledKey)
    ]


def _find_header(rows: list[Row], options: ReadOptions) -> Header | None:
    for line, cells in rows:
        names = [cell.lower() for cell in cells]
        is_flux = "_time" in names and not {"table", "_value", "_measurement"}.isdisjoint(names)
        is_flux |= _FLUX_IN_WORDS.issubset(names)
        is_shell = names[:3] == _SHELL or (_may_be_shell(names) and any(map(options.selection.wants, cells)))
        if is_flux or is_shell or _is_version_3(cells):
            return Header(cells, line + 1)
    return None


def _may_be_shell(names: list[str]) -> bool:
    """Unless its other columns name ports, it is a long table, whose `name` is no measurement but a link."""
    return names[:3] != _SHELL and (names[:2] == ["name", "time"] or set(_SHELL).issubset(names))


def _is_version_3(cells: list[str]) -> bool:
    """Its InfluxQL names the measurement. Its SQL gives a table's columns in the order of the alphabet."""
    names = [cell.lower() for cell in cells]
    if "time" not in names or {"iox::measurement", "source", "agent_host"}.isdisjoint(names):
        return False
    has_traffic = any(
        isinstance(role, Counted) and not role.part for cell in cells for _, role, _ in roles(cell)
    )
    filled = list(filter(None, cells))
    return "iox::measurement" in names or (has_traffic and filled == sorted(filled))


def _flux_names(names: list[str], is_respelt: bool = False) -> list[str]:
    """The columns that are no data, as version 2 calls them. In version 1, the first is the measurement."""
    others = {"iox::measurement": "_measurement"} | {name: name for name in _NOT_DATA}
    if "_time" not in map(str.lower, names):
        others |= {"time": "_time"} | ({} if _is_version_3(names) else {"name": "_measurement"})
        if _FLUX_IN_WORDS.issubset(map(str.lower, names)):
            others = {name.lstrip("_"): name for name in _NOT_DATA}
    return [others.get(name.lower(), _TAGS.get(plain(name), name) if is_respelt else name) for name in names]


def _tags(written: str) -> dict[str, str]:
    return {
        name: value for name, _, value in (tag.partition("=") for tag in written.split(_TAG_JOINT)) if value
    }


def _own_name(tags: str, field: str, with_field: bool) -> str:
    """For series that the selection does not name."""
    labels = _tags(tags)
    parts = [labels[name] for name in sorted(labels, key=key_rank)]
    return ":".join([*parts, field] if with_field or not parts else parts)


class _Points:
    """The numbers of all the file's tables, each of which may have other columns, as one long table."""

    def __init__(self, table: Delimited, options: ReadOptions) -> None:
        self._file, self._separator, self._options = table.file, table.separator, options
        self._time = table.header.names[_flux_names(table.header.names).index("_time")]
        self.meaning = cache(self._meaning)
        self.has_traffic = False
        self.nameless: list[str] = []
        self.reports: dict[PortSeries, Report] = {}

    @cached_property
    def head(self) -> Sheet:
        if sheet := next(self.batches(), None):
            return sheet
        fields = f" in the field {self._options.columns[0]!r}" if self._options.columns else ""
        raise InputError(self._file.path, None, f"the export holds no numbers{fields}")

    def batches(self, numeric: Collection[int] = ()) -> Iterator[Sheet]:
        for sheet in self._tables():
            if len((points := self._wanted(_as_points(sheet, self._options))).lines):
                yield points

    def _tables(self) -> Iterator[Sheet]:
        part, line, table = re.escape(self._separator), 1, None
        header = re.compile(rf'(?mi)^((?:.*{part})? *"?{self._time}"? *(?:{part}.*)?)$')
        for block in self._file.blocks():
            for number, text in enumerate(header.split(block)):
                if number % 2:
                    names = [name.strip(' "') for name in text.split(self._separator)]
                    table = Delimited(self._file, self._separator, Header(names, line + 1))
                elif table and (sheet := table.split(text, line)[0]):
                    yield sheet.rows(~sheet.text(0).str.starts_with("#"))
                line += text.count("\n")

    def _meaning(self, measurement: str, tags: str, field: str) -> Meaning:
        selection = self._options.selection
        meaning = selection.meaning(selection.metric_of(measurement, field), _tags(tags))
        if isinstance(meaning, Nameless):
            self.nameless.append(meaning.example)
        return meaning

    def _wanted(self, points: Sheet) -> Sheet:
        """Without what tells of ports, which is noted, and without text and other fields beside traffic."""
        key, value = _COLUMNS[1:4], pl.col("value")
        series = points.cells.group_by(key, maintain_order=True).agg(
            value.last(), is_numeric=value.str.contains(_NUMBER).any()
        )
        meanings = [self.meaning(*parts) for parts in series.select(key).iter_rows()]
        self.has_traffic |= any(
            isinstance(each, LabelledKey) and not key_part(each) and self._is_chosen(field)
            for each, field in zip(meanings, series["field"], strict=True)
        )
        wanted = []
        for meaning, (*_, field, last, is_numeric) in zip(meanings, series.iter_rows(), strict=True):
            if isinstance(meaning, PortSeries):
                self.reports[meaning] = (meaning, 0, port_value(field, last))
            is_other = is_numeric and not self.has_traffic and not isinstance(meaning, PortSeries)
            wanted.append(self._is_chosen(field) and (isinstance(meaning, LabelledKey) or is_other))
        flags = series.select(*key, wanted=pl.Series(wanted, dtype=pl.Boolean))
        return points.rows(points.cells.join(flags, on=key, how="left", maintain_order="left")["wanted"])

    def _is_chosen(self, field: str) -> bool:
        return not self._options.columns or field in self._options.columns


def _tells_of_port(name: str) -> bool:
    """Whether a column of words is a field. A description is read as well from a tag."""
    return bool(roles(name)) and not name.lower().endswith(("alias", "description"))


def _as_points(sheet: Sheet, options: ReadOptions) -> Sheet:
    """A row for each value, also where a query has given each field a column."""
    # An operator's own rules have their own spelling.
    names = _flux_names(sheet.names, not options.selection.own_rules)
    free = [column for column, name in enumerate(names) if name not in _NOT_DATA]
    if "_value" in names:
        fields = [names.index("_value")]
    else:
        words = [column for column in text_columns(sheet, free) if not _tells_of_port(names[column])]
        fields = [column for column in free if column not in words and names[column] not in _NUMBERED_TAGS]

    def cells(name: str, default: str = "") -> pl.Expr:
        return pl.lit(sheet.text(names.index(name)) if name in names else default)

    tags = [
        pl.lit(f"{names[column]}=") + pl.lit(sheet.text(column)) for column in free if column not in fields
    ]
    packed = (
        cells("tags").str.replace_all(r"([^\\]),", f"${{1}}{_TAG_JOINT}").str.replace_all(r"\\([ ,=])", "$1")
    )
    shared = pl.select(
        time=cells("_time"),
        measurement=cells("_measurement"),
        tags=pl.concat_str(packed, *tags, separator=_TAG_JOINT),
    )
    frames = [
        shared.with_columns(field=cells("_field", names[at]), value=sheet.text(at)) for at in fields or [0]
    ]
    points = Sheet(
        sheet.path, _COLUMNS, pl.concat(frames), np.tile(sheet.lines, len(frames)), sheet.separator
    )
    return points.rows((points.cells["value"] != "") & bool(fields))
