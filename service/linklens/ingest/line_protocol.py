"""Reads InfluxDB line protocol, as Telegraf sends it.

Telegraf resends a refused batch for ever, so a bad line is counted and logged, and the rest is kept.
"""

import logging
import re
from collections import Counter
from collections.abc import Iterator

import numpy as np

from linklens.ingest.compression import decompress
from linklens.ingest.label_cache import LabelCache
from linklens.ingest.limits import MAX_ENTRIES, MAX_LABELS, MAX_LINE_CHARACTERS, check_count
from linklens.ingest.samples import Drop, Samples
from linklens.ingest.selection import Selection

logger = logging.getLogger(__name__)

_NANOSECONDS = {"ns": 1, "n": 1, "us": 10**3, "u": 10**3, "ms": 10**6, "s": 10**9, "m": 60 * 10**9}
_NANOSECONDS["h"] = 60 * _NANOSECONDS["m"]

# Every repetition is possessive, so that no input makes matching backtrack.
# Outside a string, a backslash escapes only a separator, and not another backslash.
_NAME = r"(?:[^\\ ,=\n]++|\\[ ,=]?+)++"
_TAG_VALUE = r"(?:[^\\ ,\n]++|\\[ ,]?+)++"
_NUMBER = r"[-+]?+(?:\d++[iu]|(?:\d++\.?+\d*+|\.\d++)(?:[eE][-+]?+\d++)?+)"
_OTHER_VALUE = r'"(?:[^"\\]++|\\.)*+"|true|True|TRUE|false|False|FALSE|[tTfF]'
_PAIR = rf"{_NAME}=(?:{_NUMBER}|{_OTHER_VALUE})"
_LINE = re.compile(
    rf"[ \t]*+(?:(?:#.*+|\r?+)(?:\n|\Z)"
    rf"|(?P<measurement>{_TAG_VALUE})(?P<tags>(?:,{_NAME}={_TAG_VALUE})*+)"
    rf" ++(?P<fields>{_PAIR}(?:,{_PAIR})*+)"
    r"(?: ++(?P<time>-?+\d{1,19}+))?+[ \t\r]*+(?:\n|\Z)"
    r"|(?P<bad>.++)\n?+)",
    re.ASCII,
)
_TAG = re.compile(rf",({_NAME})=({_TAG_VALUE})")
_FIELD = re.compile(rf"({_NAME})=(?:({_NUMBER})|{_OTHER_VALUE})", re.ASCII)
_ESCAPE = re.compile(r"\\([ ,=])")
_LATEST_MS = 2**62

_cache = LabelCache()


def parse(
    body: bytes, content_encoding: str | None, precision: str | None, selection: Selection, now: float
) -> Samples:
    """The samples of the selected fields in one request. A line without a time is stamped `now`.

    Raises UnsupportedTypeError, TooLargeError, or ValueError for a bad precision or compression.
    """
    if (unit := _NANOSECONDS.get(precision or "ns")) is None:
        raise ValueError(f"precision is {str(precision)[:20]!r}: use ns, us, ms, s, m or h")
    data = decompress(body, content_encoding or "identity", ("identity", "gzip", "zstd"))
    check_count(data.count(b"\n"), MAX_ENTRIES, "lines")
    dropped: Counter[Drop] = Counter()
    fields = _FieldSelector(selection)
    keys, times, values = [], [], []
    for line in _valid_lines(data.decode(errors="replace"), dropped):
        time = int(line["time"]) * unit // 10**6 if line["time"] else int(now * 1000)
        for key, number in fields.of(line, dropped):
            keys.append(key)
            times.append(max(-1, min(time, _LATEST_MS)))
            values.append(float(number.rstrip("iu")))
    index = np.arange(len(keys), dtype=np.int32)
    return Samples(keys, index, np.array(times, np.int64), np.array(values, np.float64), +dropped)


def _valid_lines(text: str, dropped: Counter[Drop]) -> Iterator[re.Match[str]]:
    example = ""
    for line in _LINE.finditer(text):
        if line["bad"] or line.end() - line.start() > MAX_LINE_CHARACTERS:
            dropped[Drop.BAD_LINE] += 1
            example = example or line[0][:200].rstrip()
        elif line["fields"]:
            yield line
    if example:
        logger.warning(
            "skipped %d bad lines of line protocol, the first being %r", dropped[Drop.BAD_LINE], example
        )


class _FieldSelector:
    """Finds the series of each numeric field in the lines of one request."""

    def __init__(self, selection: Selection) -> None:
        self._selection = selection
        self._metrics = {rule.metric for rule in selection.metrics}
        self._bare = {metric: metric for metric in self._metrics}
        self._fields: dict[str, dict[str, str]] = {}
        self._known = _cache.table(selection)

    def of(self, line: re.Match[str], dropped: Counter[Drop]) -> Iterator[tuple[str, str]]:
        """The key and the number of each selected field. The others are counted in `dropped`."""
        measurement, tags = line.group("measurement", "tags")
        wanted = self._wanted_fields(_unescape(measurement))
        pairs = _FIELD.findall(line["fields"])
        # Of a repeated field, the last counts.
        numbers = {name: number for name, number in pairs if number and _unescape(name) in wanted}
        dropped[Drop.NOT_SELECTED] += len(pairs) - len(numbers)
        for name, number in numbers.items():
            if (key := self._known.get((measurement, tags, name))) is None:
                key = self._known[measurement, tags, name] = self._series(wanted[_unescape(name)], tags)
                _cache.charge(len(measurement) + len(tags) + len(name) + 200)
            if isinstance(key, Drop):
                dropped[key] += 1
            else:
                yield key, number

    def _series(self, metric: str, tags: str) -> str | Drop:
        if len(pairs := _TAG.findall(tags)) > MAX_LABELS:
            return Drop.BAD_NAME
        return self._selection.series(metric, {_unescape(tag): _unescape(value) for tag, value in pairs})

    def _wanted_fields(self, measurement: str) -> dict[str, str]:
        """The metric for each field name. `measurement_field` goes before a bare `field`."""
        if measurement not in self._fields:
            prefix = f"{measurement}_"
            qualified = {
                metric.removeprefix(prefix): metric for metric in self._metrics if metric.startswith(prefix)
            }
            self._fields[measurement] = self._bare | qualified if qualified else self._bare
        return self._fields[measurement]


def _unescape(text: str) -> str:
    return _ESCAPE.sub(r"\1", text) if "\\" in text else text
