"""Finds the files of traffic that paths stand for, and hands each to the reader of its format."""

import logging
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path

import numpy as np

from linklens.arrays import Signal
from linklens.ingest.files.cells.text import InputFile, device_label, stem_of
from linklens.ingest.files.formats import cacti, influx, mrtg, parquet, prtg, rrd, timed, untimed, xport
from linklens.ingest.files.options import DamagedError, InputError, NoTrafficError, ReadOptions, quoted
from linklens.ingest.files.series import Series, check_loads, merged
from linklens.ingest.files.steps import with_steps
from linklens.ingest.files.windows import to_table
from linklens.ingest.limits import MAX_CELLS
from linklens.ingest.protocols.collectors import Counted, roles
from linklens.ingest.table import SIGNAL_PARTS, Part, Table

logger = logging.getLogger(__name__)

Reader = Callable[[InputFile, ReadOptions], list[Series] | None]
# The first that knows a file reads it, so the general ones come last.
_READERS: tuple[Reader, ...] = (
    parquet.read,
    rrd.read_database,
    rrd.read_dump,
    xport.read,
    rrd.read_fetch,
    mrtg.read,
    influx.read,
    cacti.read,
    prtg.read,
    timed.read,
    untimed.read,
)
_TABLE_FILE = (
    r"(?i)(?!\.|(?:labels?|routing|topology|names)\.).*\.(?:parquet|(?:csv|tsv|dat|xml|json)(?:\.gz)?)"
)
# Cacti has a folder for a hash, a device and a query, below its own.
_DEEPEST = 4
_DATABASE = r"(?i)[^.].*\.rrd"
# LibreNMS, Observium and Cacti keep a folder for each device, and name the files in it by number.
_NUMBERED_FILE = r"port-(?:id)?[0-9]+|[0-9]+"


def read_files(
    paths: Sequence[Path], options: ReadOptions | None = None, signals: Mapping[Signal, Path] | None = None
) -> Table:
    """Read files and folders of link traffic, and merge them by link name and time.

    `signals` are those that hold the same links' packets, errors or discards.
    """
    options = options or ReadOptions()
    series = _with_parts(_read_series(paths, options))
    links = {one.link for one in series}
    for signal, path in (signals or {}).items():
        found = [one for one in _read_series([path], options) if not one.part]
        if strangers := [one.link for one in found if one.link not in links]:
            cause = f"no traffic is named {quoted(strangers[0])}, as a link of these {signal} is"
            if len(strangers) == len(found):
                raise InputError(path, None, f"{cause}; use names like {quoted(series[0].link)}")
            logger.warning("%s: %s; %d such are left out", path, cause, len(set(strangers)))
        series += [one._replace(part=SIGNAL_PARTS[signal], feed_key="") for one in found]
    return to_table(series, options)


def _read_series(paths: Sequence[Path], options: ReadOptions) -> list[Series]:
    files = {file: path for path in map(Path, paths) for file in _files_in(path)}
    # A shell's Week*.dat also matches the label files.
    traffic = [file for file in files if untimed.week_number(file, "label") is None]
    if not traffic:
        raise ValueError("there is no file of traffic to read; files named WeekNlabel.dat hold only labels")
    series: list[Series] = []
    widths, example, count = Counter[Path](), "", 0
    inputs = [
        InputFile(file, _label(file, files[file]))
        for file in sorted(traffic, key=lambda path: untimed.week_number(path) or 0)
    ]
    for path, found in _read_all(inputs, options):
        widths[path], example = len(found), found[0].link
        kept = with_steps(_cleaned(found, options), options)
        if (count := count + sum(len(one.times) for one in kept if not one.part)) > MAX_CELLS:
            raise InputError(
                path, None, f"the files up to this one are past the limit of {MAX_CELLS:,} values"
            )
        series += kept
    if all(one.part for one in series):
        raise options.links.none_left(example)
    _check_week_widths(widths)
    return series


def _with_parts(series: list[Series]) -> list[Series]:
    """A column such as a port's ifInErrors belongs to the link of its ifHCInOctets, if there is one."""
    named = {}
    for link in {one.link for one in series if not one.feed_key}:
        port, _, metric = link.rpartition(":")
        # The port may also come before the counter's name with no colon, as in eth0_ifInErrors.
        if (match := next(iter(roles(metric)), None)) and isinstance(match.role, Counted):
            named[link] = (port, match.prefix, match.role.way), match.role
    # Of two counters of the same thing, the wider comes last and stays.
    by_width = sorted(named, key=lambda link: (named[link][1].bits, link))
    chosen = {(named[link][0], named[link][1].part): link for link in by_width}
    found = []
    for one in series:
        side, role = named.get(one.link, (None, None))
        if not (side and role and role.part and (owner := chosen.get((side, Part.TRAFFIC)))):
            found.append(one)
        elif chosen[side, role.part] == one.link:
            found.append(one._replace(link=owner, part=role.part))
    return found


def _read_all(files: list[InputFile], options: ReadOptions) -> Iterator[tuple[Path, list[Series]]]:
    """One stray or damaged file among a tool's thousands does not stop the rest. This empties the list."""
    count, left_out = len(files), defaultdict(list)
    while files:
        file = files.pop(0)
        try:
            yield file.path, _read_file(file, options)
        except (NoTrafficError, DamagedError) as error:
            left_out[type(error)].append(error)
    if sum(map(len, left_out.values())) == count:
        raise (left_out[DamagedError] or left_out[NoTrafficError])[0]
    for errors in left_out.values():
        logger.warning("left out%s: %s", f", with {len(errors) - 1} like it" if errors[1:] else "", errors[0])


def _files_in(path: Path) -> list[Path]:
    if not path.exists():
        raise InputError(path, None, "there is no such file or folder")
    if not path.is_dir():
        return [path]
    here, below = (sorted(filter(Path.is_file, path.glob(depth))) for depth in ("*", "*/*"))
    deeper = chain.from_iterable(path.glob("*/" * depth + "*") for depth in range(2, _DEEPEST + 1))
    found = (
        [file for file in here if untimed.week_number(file) is not None]
        # MRTG leaves its logs behind when it moves to RRDtool.
        or sorted(file for file in [*here, *below, *deeper] if re.fullmatch(_DATABASE, file.name))
        or [file for file in here if re.fullmatch(_TABLE_FILE, file.name) or _is_log_or_fetch(file)]
        or [file for file in below if re.fullmatch(_TABLE_FILE, file.name) or _is_log_or_fetch(file)]
    )
    if not found:
        raise InputError(
            path, None, "the folder has no .csv, .tsv, .dat, .parquet, .rrd, .xml, .json or .log files"
        )
    return found


def _label(path: Path, given: Path) -> str:
    stem = stem_of(path)
    is_below = given not in (path, path.parent)
    has_device = is_below or (re.fullmatch(_NUMBERED_FILE, stem) and not re.search(r"\.[ct]sv", path.name))
    return device_label(path.absolute()) if has_device else stem


def _is_log_or_fetch(path: Path) -> bool:
    """Folders also hold notes and other logs under such names."""
    if not re.fullmatch(r"(?i)[^.].*\.(?:log|txt)(?:\.gz)?", path.name):
        return False
    with suppress(InputError):
        file = InputFile(path)
        return mrtg.is_log(file) or rrd.is_fetch(file)
    return False


def _read_file(file: InputFile, options: ReadOptions) -> list[Series]:
    readers = _READERS if untimed.week_number(file.path) is None else (untimed.read,)
    for read in readers:
        if found := read(file, options):
            return [
                one._replace(link=f"{file.label}:{one.link}")
                if options.name_by_file and not one.is_named_by_file
                else one
                for one in found
            ]
    raise InputError(
        file.path, 1, "found neither a header with a column named 'time' nor rows of numbers without a header"
    )


def _cleaned(series: list[Series], options: ReadOptions) -> list[Series]:
    """The wanted links in order of time, without gaps, and with traffic that is drawn downwards turned up.

    This empties the list, so that a series and its copy are not both kept.
    """
    found, turned = [], []
    series.reverse()
    while series:
        one = series.pop()
        if (name := options.links.name(one.link)) is None:
            continue
        one = one._replace(link=name)
        lowest = np.fmin.reduce(one.values, initial=0)
        # A link with nothing below -1 marks its gaps so.
        if lowest < -1 and np.fmax.reduce(one.values) <= 0:
            one = one._replace(values=np.abs(one.values))
            turned.append(one.link)
        check_loads(one.path, one.link, one.values, one.lines)
        found.append(merged([one]))
    if turned:
        names = quoted(turned[0]) + (f" and {len(turned) - 1} more" if turned[1:] else "")
        logger.warning("%s: traffic that is drawn negative is read as positive: %s", found[0].path, names)
    return found


def _check_week_widths(widths: Counter[Path]) -> None:
    """Links known only by position cannot be matched once a column is gone."""
    weeks = [path for path in widths if untimed.week_number(path) is not None]
    for path in weeks:
        if widths[path] != widths[weeks[0]]:
            raise InputError(
                path,
                1,
                f"there are {widths[path]} columns, but {weeks[0].name} has {widths[weeks[0]]}; "
                "use CSV with a header when links come and go",
            )
