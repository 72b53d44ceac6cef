"""Reads InfluxDB line protocol, as Telegraf sends it.

Telegraf resends a refused batch for ever, so a bad line is counted, and the rest is kept.
"""

import re

import numpy as np
from numpy.typing import NDArray

from linklens.arrays import Flags, Floats, Integers
from linklens.ingest.limits import MAX_ENTRIES, MAX_LABELS, check_count
from linklens.ingest.protocols.compression import decompress
from linklens.ingest.protocols.line_fields import scan
from linklens.ingest.protocols.meanings import sort_out
from linklens.ingest.protocols.memo import Memo, flagged
from linklens.ingest.protocols.selection import Meaning, Nameless, Selection
from linklens.ingest.samples import Drop, Samples

_NANOSECONDS = {"ns": 1, "n": 1, "us": 10**3, "u": 10**3, "ms": 10**6, "s": 10**9, "m": 60 * 10**9}
_NANOSECONDS |= {"h": 3600 * 10**9, "auto": 0}
# InfluxDB 3 spells them out.
_NANOSECONDS |= {"nanosecond": 1, "microsecond": 10**3, "millisecond": 10**6, "second": 10**9}
# No collector has so many names of fields, and each costs time.
_MOST_NAMES, _LONGEST_NAME = 20_000, 300
_LATEST_MS = 2**62
_NEAR_SECONDS = 5 * 365 * 86_400

_COMMA, _EQUALS = re.compile(r"(?<!\\),"), re.compile(r"(?<!\\)=")
_ESCAPE = re.compile(r"\\([ ,=])")
_STRING_ESCAPE = re.compile(r'\\(["\\])')
# Some collectors send 64-bit counters as text.
_NUMBER = re.compile(r" *+([-+]?+(?:\d++\.?+\d*+|\.\d++)(?:[eE][-+]?+\d++)?+)[iu]?+ *+", re.ASCII)
_names, _meanings = Memo[bool](100_000), Memo[Meaning]()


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
    found = scan(data)

    def may_be_wanted(place: int) -> bool:
        name = _name(data, found.fields[place])
        return len(name) <= _LONGEST_NAME and selection.wants_field(name)

    is_wanted = flagged(_names, selection, found.fields["name_hash"], may_be_wanted, _MOST_NAMES)
    times = _times(found.fields, unit, now)
    is_misdated = is_wanted & _in_other_unit(found.fields, times, now)
    is_wanted &= ~is_misdated
    fields = found.fields.compress(is_wanted)
    meanings = _meanings.recall(
        selection, fields["hash"].tolist(), lambda place: _meaning(data, fields[place], selection)
    )
    values, texts = _values(data, fields)
    points, misdated = (times[is_wanted], values), int(is_misdated.sum())
    samples = sort_out(meanings, np.ones(len(fields), np.int64), points, len(found.fields) - misdated, texts)
    if misdated:
        stamp = found.fields["stamp"][is_misdated.argmax()]
        samples.dropped[Drop.PRECISION] = misdated
        samples.examples[Drop.PRECISION] = f"the time {stamp} with precision={precision or 'ns'}"
    if found.bad_lines:
        samples.dropped[Drop.BAD_LINE] = found.bad_lines
        samples.examples[Drop.BAD_LINE] = found.first_bad_line[:800].decode(errors="replace")[:200].rstrip()
    return samples


def _name(data: bytes, field: np.void) -> str:
    return _unescape(data[field["name_start"] : field["start"] - 1].decode(errors="replace"))


def _meaning(data: bytes, field: np.void, selection: Selection) -> Meaning:
    measurement, *tags = _COMMA.split(data[field["head_start"] : field["head_end"]].decode(errors="replace"))
    if not selection.wants(metric := selection.metric_of(_unescape(measurement), _name(data, field))):
        return Drop.NOT_SELECTED
    if len(tags) > MAX_LABELS:
        return Nameless(f"{metric} with over {MAX_LABELS} tags")
    labels = {_unescape(tag): _unescape(text) for tag, text in (_EQUALS.split(tag, 1) for tag in tags)}
    return selection.meaning(metric, labels)


def _times(fields: NDArray[np.void], unit_ns: int, now: float) -> Integers:
    """In milliseconds. With no unit, each time tells its own by its size, as InfluxDB 3 has it."""
    stamps, signs = fields["stamp"].view(np.uint64), fields["sign"]
    units = np.uint64(unit_ns or 1000 ** (3 - np.searchsorted([5e9, 5e12, 5e15], stamps, "right")))
    # A double holds every time that can be real exactly, and an absurd one too.
    whole = stamps // np.maximum(10**6 // units, 1) * np.maximum(units // 10**6, 1).astype(np.float64)
    return np.where(signs == 0, int(now * 1000), signs * whole).clip(-1, _LATEST_MS).astype(np.int64)


def _in_other_unit(fields: NDArray[np.void], times: Integers, now: float) -> Flags:
    """Which times are far from the present as read, but near it in the unit that their size tells."""
    is_far: Flags = np.abs(times / 1000 - now) > _NEAR_SECONDS
    is_far[is_far] = np.abs(_times(fields[is_far], 0, now) / 1000 - now) <= _NEAR_SECONDS
    return is_far


def _values(data: bytes, fields: NDArray[np.void]) -> tuple[Floats, dict[int, str]]:
    """What is no number, such as a collector's error, is out of range. Also returns all that were text."""
    values, texts = fields["whole"].copy(), {}
    places = np.flatnonzero(np.isnan(values))
    spans = fields[["start", "end"]][places].tolist()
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
