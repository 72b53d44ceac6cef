"""Reads InfluxDB line protocol, as Telegraf sends it.

Telegraf resends a refused batch for ever, so a bad line is counted, and the rest is kept.
"""

import re
from collections.abc import Iterator

import numpy as np

from linklens.arrays import Floats, Integers
from linklens.ingest.limits import MAX_ENTRIES, MAX_LABELS, MAX_REQUEST_SAMPLES, check_count
from linklens.ingest.protocols.compression import decompress
from linklens.ingest.protocols.label_cache import LabelCache
from linklens.ingest.protocols.line_fields import Scan, scan, words_of
from linklens.ingest.protocols.meanings import Interpreter, Meaning, Nameless, sort_out
from linklens.ingest.protocols.selection import Selection
from linklens.ingest.samples import Drop, Samples

_NANOSECONDS = {"ns": 1, "n": 1, "us": 10**3, "u": 10**3, "ms": 10**6, "s": 10**9, "m": 60 * 10**9}
_NANOSECONDS["h"] = 60 * _NANOSECONDS["m"]
_LATEST_MS = 2**62

_COMMA, _EQUALS = re.compile(r"(?<!\\),"), re.compile(r"(?<!\\)=")
_ESCAPE, _SEPARATOR = re.compile(r"\\([ ,=])"), re.compile(r"[ ,=]")
_STRING_ESCAPE = re.compile(r'\\(["\\])')
# Some collectors send 64-bit counters as text.
_NUMBER = re.compile(r" *+([-+]?+(?:\d++\.?+\d*+|\.\d++)(?:[eE][-+]?+\d++)?+)[iu]?+ *+", re.ASCII)


class _Meanings(dict[tuple[bytes, int], Meaning]):
    """By a line's measurement and tags as written, and a field's place in `fields`.

    A metric is a field's name, or `measurement_field`. `fields` are all the names that can be either.
    """

    def __init__(self, selection: Selection) -> None:
        self._interpreter = Interpreter(selection)
        parts = [metric.split("_") for metric in self._interpreter.metrics]
        self.fields = sorted({"_".join(each[cut:]) for each in parts for cut in range(len(each))})
        self.written = words_of([_SEPARATOR.sub(r"\\\g<0>", name).encode() for name in self.fields])

    def __missing__(self, key: tuple[bytes, int]) -> Meaning:
        _cache.charge(len(key[0]) + 100)
        return self.setdefault(key, self._read(*key))

    def _read(self, head: bytes, field: int) -> Meaning:
        measurement, *tags = _COMMA.split(head.decode(errors="replace"))
        metric = self._interpreter.metric_of(_unescape(measurement), self.fields[field])
        if metric not in self._interpreter.metrics:
            return Drop.NOT_SELECTED
        if len(tags) > MAX_LABELS:
            return Nameless(f"{metric} with over {MAX_LABELS} tags")
        labels = {_unescape(tag): _unescape(text) for tag, text in (_EQUALS.split(tag, 1) for tag in tags)}
        return self._interpreter.meaning(metric, labels)


_cache = LabelCache(_Meanings)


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
    known = _cache.table(selection)
    found = scan(data, known.written)
    check_count(len(fields := found.fields), MAX_REQUEST_SAMPLES, "samples")
    heads = _heads(data, fields["head_start"], fields["head_end"])
    meanings = list(map(known.__getitem__, zip(heads, fields["name"].tolist(), strict=True)))
    times = found.times(unit, int(now * 1000)).clip(-1, _LATEST_MS).astype(np.int64)
    values, texts = _values(data, found)
    samples = sort_out(meanings, np.ones(len(fields), np.int64), (times, values), found.total, texts)
    if found.bad_lines:
        samples.dropped[Drop.BAD_LINE] = found.bad_lines
        samples.examples[Drop.BAD_LINE] = found.first_bad_line[:800].decode(errors="replace")[:200].rstrip()
    return samples


def warm_up() -> None:
    """Compile or load the compiled loop, so that the first request does not wait for it."""
    parse(b"", None, None, Selection(), 0)


def _heads(data: bytes, starts: Integers, ends: Integers) -> Iterator[bytes]:
    """The fields of a line share one copy."""
    head, last = b"", -1
    for start, end in zip(starts.tolist(), ends.tolist(), strict=True):
        if start != last:
            head, last = data[start:end], start
        yield head


def _values(data: bytes, found: Scan) -> tuple[Floats, dict[int, str]]:
    """What is no number, such as a collector's error, is out of range. Also returns all that were text."""
    values, texts = found.fields["whole"].copy(), {}
    places = np.flatnonzero(np.isnan(values))
    spans = found.fields[["start", "end"]][places].tolist()
    for place, (start, end) in zip(places.tolist(), spans, strict=True):
        text = data[start:end].decode(errors="replace")
        if is_quoted := text.startswith('"'):
            text = _STRING_ESCAPE.sub(r"\1", text[1:-1]) if "\\" in text else text[1:-1]
        number = _NUMBER.fullmatch(text)
        values[place] = float(number[1]) if number else np.inf
        if is_quoted or not number:
            texts[place] = text
    return values, texts


def _unescape(text: str) -> str:
    return _ESCAPE.sub(r"\1", text) if "\\" in text else text
