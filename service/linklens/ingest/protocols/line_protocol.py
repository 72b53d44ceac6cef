"""Reads InfluxDB line protocol, as Telegraf sends it.

Telegraf resends a refused batch for ever, so a bad line is counted, and the rest is kept.
"""

import re
from collections import Counter
from collections.abc import Iterator

import numpy as np

from linklens.ingest.facts import PortSeries, Report
from linklens.ingest.limits import MAX_ENTRIES, MAX_LABELS, MAX_LINE_CHARACTERS, check_count
from linklens.ingest.protocols.compression import decompress
from linklens.ingest.protocols.label_cache import LabelCache, Meaning, Nameless, meaning_of
from linklens.ingest.protocols.selection import Selection
from linklens.ingest.samples import Drop, LabelledKey, Samples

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
_FIELD = re.compile(rf"({_NAME})=(?:({_NUMBER})|({_OTHER_VALUE}))", re.ASCII)
_QUOTED_NUMBER = re.compile(rf'" *({_NUMBER}) *"', re.ASCII)
_STRING_ESCAPE = re.compile(r'\\(["\\])')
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
    examples: dict[Drop, str] = {}
    selector, now_ms = _FieldSelector(selection), int(now * 1000)
    keys: list[str] = []
    reports: list[Report] = []
    times, values = [], []
    for line in _valid_lines(data.decode(errors="replace"), dropped, examples):
        measurement, tags, written, stamp, _ = line.groups()
        time = int(stamp) * unit // 10**6 if stamp else now_ms
        for meaning, number, other in selector.fields(measurement, tags, written):
            if type(meaning) is LabelledKey:
                keys.append(meaning)
                times.append(time)
                values.append(float(number.rstrip("iu")) if number else _quoted_number(other))
            elif type(meaning) is PortSeries:
                reports.append((meaning, time, float(number.rstrip("iu")) if number else _text(other)))
            elif type(meaning) is Nameless:
                dropped[Drop.BAD_NAME] += 1
                examples[Drop.BAD_NAME] = meaning.example
            else:
                selector.unselected += 1
    dropped[Drop.NOT_SELECTED] += selector.unselected
    index = np.arange(len(keys), dtype=np.int32)
    # A double holds every time that can be real exactly, and an absurd one without overflow.
    times_ms = np.array(times, np.float64).clip(-1, _LATEST_MS).astype(np.int64)
    return Samples(keys, index, times_ms, np.array(values, np.float64), +dropped, reports, examples)


def _valid_lines(text: str, dropped: Counter[Drop], examples: dict[Drop, str]) -> Iterator[re.Match[str]]:
    for line in _LINE.finditer(text):
        if line["bad"] or line.end() - line.start() > MAX_LINE_CHARACTERS:
            dropped[Drop.BAD_LINE] += 1
            examples.setdefault(Drop.BAD_LINE, line[0][:200].rstrip())
        elif line["fields"]:
            yield line


def _quoted_number(written: str) -> float:
    """Some collectors send 64-bit counters as text. Anything else, such as an error, is out of range."""
    found = _QUOTED_NUMBER.fullmatch(written)
    return float(found[1].rstrip("iu")) if found else np.inf


def _text(written: str) -> str:
    return _STRING_ESCAPE.sub(r"\1", written[1:-1]) if written.startswith('"') else written


class _FieldSelector:
    """Finds the series of the fields in one request. Its arguments are as written, with their escapes."""

    def __init__(self, selection: Selection) -> None:
        self.unselected = 0
        self._selection = selection
        self._ports = selection.port_metrics
        self._bare = {name: name for name in (*(rule.metric for rule in selection.metrics), *self._ports)}
        self._wanted: dict[str, dict[str, str]] = {}
        self._known = _cache.table(selection)

    def fields(self, measurement: str, tags: str, written: str) -> Iterator[tuple[Meaning, str, str]]:
        """What each wanted field of a line is, with its value as a number or else as written."""
        wanted, found = self._metrics(measurement), _FIELD.findall(written)
        # Of a repeated field, the last counts.
        chosen = {field[0]: field for field in found if _unescape(field[0]) in wanted}
        self.unselected += len(found) - len(chosen)
        for name, number, other in chosen.values():
            if (meaning := self._known.get((measurement, tags, name))) is None:
                meaning = self._known[measurement, tags, name] = self._meaning(wanted[_unescape(name)], tags)
                _cache.charge(len(measurement) + len(tags) + len(name) + 200)
            yield meaning, number, other

    def _metrics(self, measurement: str) -> dict[str, str]:
        """The metric for each field name. `measurement_field` goes before a bare `field`."""
        if measurement not in self._wanted:
            prefix = f"{_unescape(measurement)}_"
            qualified = {
                metric.removeprefix(prefix): metric for metric in self._bare if metric.startswith(prefix)
            }
            self._wanted[measurement] = self._bare | qualified if qualified else self._bare
        return self._wanted[measurement]

    def _meaning(self, metric: str, tags: str) -> Meaning:
        if len(pairs := _TAG.findall(tags)) > MAX_LABELS:
            return Nameless(f"{metric} with over {MAX_LABELS} tags")
        labels = {_unescape(tag): _unescape(value) for tag, value in pairs}
        return meaning_of(self._selection, self._ports, metric, labels)


def _unescape(text: str) -> str:
    return _ESCAPE.sub(r"\1", text) if "\\" in text else text
