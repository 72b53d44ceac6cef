"""Finds the series and samples in a remote-write request, in one compiled pass.

The protobuf library would make several objects of each, which costs more than judging it.
"""

from typing import Any, NamedTuple

import numpy as np
from google.protobuf.message import DecodeError
from numpy.typing import NDArray

from linklens.compiled import borrowing_entry, step
from linklens.ingest.limits import MAX_ENTRIES, MAX_REQUEST_SAMPLES, check_count
from linklens.ingest.protocols.memo import SALT, Salt, Text, hashed

_NUMBER, _EIGHT_BYTES, _SIZED, _FOUR_BYTES = 0, 1, 2, 5
# A tag is a field's number times eight, plus its kind. These are alike in both versions.
_LABEL, _SAMPLE, _VALUE, _TIME = 8 + _SIZED, 16 + _SIZED, 8 + _EIGHT_BYTES, 16 + _NUMBER
_SERIES = np.dtype(
    [
        ("start", "i4"),  # Of the fields that hold its labels.
        ("end", "i4"),
        ("first_end", "i4"),  # The first label is nearly always the metric's name.
        ("samples", "i4"),
        ("hash", "i8"),
        ("first_hash", "i8"),
    ]
)
# The value's bits, because the stale marker is one particular NaN.
_POINT = np.dtype([("time", "i8"), ("bits", "i8")])


class Scan(NamedTuple):
    series: NDArray[np.void]
    points: NDArray[np.void]


def scan(data: bytes, field: int) -> Scan:
    """`field` is the number of the request's series."""
    series = np.empty(min(len(data) // 2, MAX_ENTRIES) + 1, _SERIES)
    points = np.empty(min(len(data) // 2, MAX_REQUEST_SAMPLES) + 1, _POINT)
    count, samples = _scan(np.frombuffer(data, np.uint8), 8 * field + _SIZED, SALT, series, points)
    if count < 0:
        raise DecodeError("a field is cut off, or of no known kind")
    check_count(count, MAX_ENTRIES, "series")
    check_count(samples, MAX_REQUEST_SAMPLES, "samples")
    return Scan(series[:count], points[:samples])


@borrowing_entry
def _scan(text: Text, series_tag: int, salt: Salt, series: Any, points: Any) -> tuple[int, int]:
    """Writes as far as there is room. Returns the numbers of series and of samples, or -1."""
    at = count = samples = 0
    while at < len(text):
        tag, inner, at = _field(text, at, len(text))
        if tag < 0:
            return -1, 0
        if tag != series_tag:
            continue
        one, count = series[min(count, len(series) - 1)], count + 1
        one.start = one.end = one.first_end = one.samples = 0
        while inner < at:
            start = inner
            tag, content, inner = _field(text, inner, at)
            if tag == _LABEL:
                if not one.end:
                    one.start, one.first_end = start, inner
                one.end = inner
            elif tag == _SAMPLE:
                tag = _sample(text, content, inner, points[min(samples, len(points) - 1)])
                samples, one.samples = samples + 1, one.samples + 1
            if tag < 0:
                return -1, 0
        one.hash = hashed(text, one.start, one.end, salt)
        one.first_hash = hashed(text, one.start, one.first_end, salt)
    return count, samples


@step
def _sample(text: Text, at: int, end: int, point: Any) -> int:
    """Returns its last tag."""
    point.time = point.bits = tag = 0
    while at < end:
        tag, content, at = _field(text, at, end)
        if tag == _TIME:
            point.time = content
        elif tag == _VALUE:
            for place in range(at - 1, content - 1, -1):
                point.bits = point.bits << 8 | text[place]
    return tag


@step
def _field(text: Text, at: int, end: int) -> tuple[int, int, int]:
    """Its tag or -1, its number or else the start of its content, and its end."""
    tag, start = _varint(text, at, end)
    kind, content, stop = tag & 7, start, end + 1
    if kind in (_NUMBER, _SIZED):
        content, stop = _varint(text, start, end)
        if kind == _SIZED:
            content, stop = stop, stop + (content if 0 <= content < end else end)
    elif kind in (_EIGHT_BYTES, _FOUR_BYTES):
        stop = start + (8 if kind == _EIGHT_BYTES else 4)
    return (tag, content, stop) if stop <= end and 8 <= tag < 2**32 else (-1, 0, end)


@step
def _varint(text: Text, at: int, end: int) -> tuple[int, int]:
    """The number and the place after it, which is past the end if it is cut off."""
    number = shift = 0
    while at < end and shift < 64:
        byte, at = np.int64(text[at]), at + 1
        number, shift = number | int(byte & 127) << shift, shift + 7
        if byte < 128:
            return number, at
    return 0, end + 1
