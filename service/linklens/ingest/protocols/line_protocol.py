"""Reads InfluxDB line protocol, as Telegraf sends it.

Telegraf resends a refused batch for ever, so a bad line is counted and logged, and the rest is kept.
"""

import logging
import re
from collections import Counter
from collections.abc import Iterator

import numpy as np

from linklens.ingest.limits import MAX_ENTRIES, MAX_LABELS, MAX_LINE_CHARACTERS, check_count
from linklens.ingest.protocols.compression import decompress
from linklens.ingest.protocols.label_cache import LabelCache
from linklens.ingest.protocols.selection import Selection
from linklens.ingest.samples import Drop, Samples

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
    selector, now_ms = _FieldSelector(selection), int(now * 1000)
    keys, times, values = [], [], []
    unselected = 0
    for line in _valid_lines(data.decode(errors="replace"), dropped):
        measurement, tags, written, stamp, _ = line.groups()
        wanted, pairs = selector.wanted(measurement), _FIELD.findall(written)
        unselected += len(pairs)
        # Of a repeated field, the last counts.
        for name, number in dict(pairs).items():
            if not number or _unescape(name) not in wanted:
                continue
            unselected -= 1
            if type(key := selector.series(measurement, tags, name)) is Drop:
                dropped[key] += 1
            else:
                keys.append(key)
                times.append(int(stamp) * unit // 10**6 if stamp else now_ms)
                values.append(float(number.rstrip("iu")))
    dropped[Drop.NOT_SELECTED] += unselected
    index = np.arange(len(keys), dtype=np.int32)
    # A double holds every time that can be real exactly, and an absurd one without overflow.
    times_ms = np.array(times, np.float64).clip(-1, _LATEST_MS).astype(np.int64)
    return Samples(keys, index, times_ms, np.array(values, np.float64), +dropped)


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
    """Finds the series of the fields in one request. Its arguments are as written, with their escapes."""

    def __init__(self, selection: Selection) -> None:
        self._selection = selection
        self._bare = {rule.metric: rule.metric for rule in selection.metrics}
        self._wanted: dict[str, dict[str, str]] = {}
        self._known = _cache.table(selection)

    def wanted(self, measurement: str) -> dict[str, str]:
        """The metric for each field name. `measurement_field` goes before a bare `field`."""
        if measurement not in self._wanted:
            prefix = f"{_unescape(measurement)}_"
            qualified = {
                metric.removeprefix(prefix): metric for metric in self._bare if metric.startswith(prefix)
            }
            self._wanted[measurement] = self._bare | qualified if qualified else self._bare
        return self._wanted[measurement]

    def series(self, measurement: str, tags: str, field: str) -> str | Drop:
        """The key of a wanted field, or the reason why it is no link."""
        if (key := self._known.get((measurement, tags, field))) is None:
            key = self._new_series(self.wanted(measurement)[_unescape(field)], tags)
            self._known[measurement, tags, field] = key
            _cache.charge(len(measurement) + len(tags) + len(field) + 200)
        return key

    def _new_series(self, metric: str, tags: str) -> str | Drop:
        if len(pairs := _TAG.findall(tags)) > MAX_LABELS:
            return Drop.BAD_NAME
        return self._selection.series(metric, {_unescape(tag): _unescape(value) for tag, value in pairs})


def _unescape(text: str) -> str:
    return _ESCAPE.sub(r"\1", text) if "\\" in text else text
