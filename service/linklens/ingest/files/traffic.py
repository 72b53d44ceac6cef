"""Finds the files of traffic that paths stand for, and hands each to the reader of its format."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from linklens.ingest.files import rrd, timed, untimed
from linklens.ingest.files.options import InputError, ReadOptions
from linklens.ingest.files.series import Series
from linklens.ingest.files.sheet import find_sheet, read_parquet, read_text
from linklens.ingest.files.windows import to_table
from linklens.ingest.table import Table

_DATA_FILE = r"(?i)(?!\.|(?:labels?|routing|topology)\.).*\.(?:parquet|(?:csv|tsv|dat|xml|json)(?:\.gz)?)"


def read_files(paths: Sequence[Path], options: ReadOptions | None = None) -> Table:
    """Read files and folders of link traffic, and merge them by link name and time."""
    options = options or ReadOptions()
    files = [file for path in map(Path, paths) for file in _files_in(path)]
    # A shell's Week*.dat also matches the label files.
    traffic = [file for file in files if untimed.week_number(file, "label") is None]
    if not traffic:
        raise ValueError("there is no file of traffic to read; files named WeekNlabel.dat hold only labels")
    series: list[Series] = []
    for file in sorted(dict.fromkeys(traffic), key=lambda file: untimed.week_number(file) or 0):
        found = _read_file(file, options)
        if options.name_by_file:
            stem = Path(file.name.removesuffix(".gz")).stem
            found = [replace(one, link=f"{stem}:{one.link}") for one in found]
        series += found
    _check_week_widths(series)
    return to_table(series, options)


def _files_in(path: Path) -> list[Path]:
    if not path.exists():
        raise InputError(path, None, "there is no such file or folder")
    if not path.is_dir():
        return [path]
    files = sorted(file for file in path.iterdir() if file.is_file() and re.fullmatch(_DATA_FILE, file.name))
    if not files:
        raise InputError(path, None, "the folder has no .dat, .csv, .tsv, .xml, .json or .parquet files")
    return [file for file in files if untimed.week_number(file) is not None] or files


def _read_file(path: Path, options: ReadOptions) -> list[Series]:
    if path.suffix.lower() == ".parquet":
        return timed.read_timed(read_parquet(path), options)
    text = read_text(path)
    if rrd.is_xport(text):
        return rrd.read_xport(path, text, options)
    if untimed.week_number(path) is None:
        if series := rrd.read_cacti(path, text, options):
            return series
        if sheet := find_sheet(path, text, timed.find_header):
            return timed.read_timed(sheet, options)
    if sheet := find_sheet(path, text, untimed.find_header):
        return untimed.read_untimed(sheet, options)
    raise InputError(
        path, 1, "found neither a header with a column named 'time' nor rows of numbers without a header"
    )


def _check_week_widths(series: list[Series]) -> None:
    """Links known only by position cannot be matched once a column is gone."""
    widths = Counter(one.path for one in series)
    weeks = [path for path in widths if untimed.week_number(path) is not None]
    for path in weeks:
        if widths[path] != widths[weeks[0]]:
            raise InputError(
                path,
                1,
                f"there are {widths[path]} columns, but {weeks[0].name} has {widths[weeks[0]]}; "
                "use CSV with a header when links come and go",
            )
