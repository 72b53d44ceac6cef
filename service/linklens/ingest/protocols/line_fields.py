"""Finds the fields in a text of line protocol, in one compiled pass.

Each step takes the place at which a part should begin, and returns the place after it, or -1.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from linklens.compiled import borrowing_entry, step
from linklens.ingest.limits import MAX_LINE_BYTES, MAX_REQUEST_SAMPLES, check_count
from linklens.ingest.protocols.memo import SALT, Salt, Text, hashed

_NEWLINE, _RETURN, _TAB, _SPACE, _COMMA, _EQUALS, _QUOTE, _BACKSLASH, _HASH = b'\n\r\t ,="\\#'
_PLUS, _MINUS, _POINT, _ZERO, _NINE, _E, _CAPITAL_E, _SIGNED, _UNSIGNED = b"+-.09eEiu"
_BOOLEANS = tuple(map(int.from_bytes, b"t T true True TRUE f F false False FALSE".split()))
_MOST_TIME_DIGITS = 19
# Any whole number of so many digits fits 64 bits without a sign.
_MOST_WHOLE_DIGITS = 19
_FIELD = np.dtype(
    [
        ("head_start", "i4"),  # The line's measurement and tags.
        ("head_end", "i4"),
        ("hash", "i8"),  # Of those and the name.
        ("name_hash", "i8"),
        ("name_start", "i4"),
        ("start", "i4"),  # The value as written, after the name and its equals sign.
        ("end", "i4"),
        ("whole", "f8"),  # NaN unless that is a plain whole number, as nearly all are.
        ("stamp", "i8"),  # Without its sign.
        ("sign", "i1"),  # 0 if the line has no time.
    ],
    align=True,
)
_TOTALS = np.dtype([(name, "i8") for name in ("fields", "bad_lines", "bad_start", "bad_end")])


class Scan(NamedTuple):
    """`fields` are those of all good lines."""

    fields: NDArray[np.void]
    bad_lines: int
    first_bad_line: bytes


def scan(data: bytes) -> Scan:
    fields = np.empty(min(len(data) // 4 + 1, MAX_REQUEST_SAMPLES + 1), _FIELD)
    totals = np.zeros(1, _TOTALS)
    # The last line ends like the others, so no step has to look out for the end of the text.
    _scan(np.frombuffer(data + b"\n", np.uint8), SALT, fields, totals)
    count, bad_lines, start, end = totals.item()
    check_count(count, MAX_REQUEST_SAMPLES, "samples")
    return Scan(fields[:count], bad_lines, data[start:end])


@borrowing_entry
def _scan(text: Text, salt: Salt, fields: Any, all_totals: Any) -> None:
    at, totals = 0, all_totals[0]
    while at < len(text):
        start = at
        while text[at] == _SPACE or text[at] == _TAB:
            at += 1
        if text[at] == _HASH or text[at + (text[at] == _RETURN)] == _NEWLINE:
            at = _line_end(text, at) + 1
            continue
        end, count = _line(text, at, salt, fields, totals.fields)
        if end >= 0 and end - start < MAX_LINE_BYTES:
            totals.fields = count
        else:
            end = end if end >= 0 else _line_end(text, at)
            if not totals.bad_lines:
                totals.bad_start, totals.bad_end = start, end
            totals.bad_lines += 1
        at = end + 1


@step
def _line(text: Text, at: int, salt: Salt, fields: Any, first: int) -> tuple[int, int]:
    """Write its fields from `first` on, as far as there is room. Returns its newline, and their end."""
    head_start, head_end, count = at, _head(text, at), first
    if head_end < 0 or text[head_end] != _SPACE:
        return -1, 0
    at, head = _spaces(text, head_end) - 1, hashed(text, head_start, head_end, salt)
    while count == first or text[at] == _COMMA:
        name, equals = at + 1, _name(text, at + 1, _EQUALS)
        at = _value(text, equals + 1) if equals >= 0 and text[equals] == _EQUALS else -1
        if at < 0:
            return -1, 0
        field, count = fields[min(count, len(fields) - 1)], count + 1
        field.head_start, field.head_end = head_start, head_end
        field.name_start, field.name_hash = name, hashed(text, name, equals, salt)
        field.hash = (head ^ head >> 32) * np.int64(salt[-1]) + field.name_hash
        field.start, field.end, field.whole = equals + 1, at, _whole(text, equals + 1, at)
    at, stamp, sign = _time(text, at)
    for place in range(first, min(count, len(fields))):
        fields[place].stamp, fields[place].sign = stamp, sign
    while text[at] == _SPACE or text[at] == _TAB or text[at] == _RETURN:
        at += 1
    return at if text[at] == _NEWLINE else -1, count


@step
def _head(text: Text, at: int) -> int:
    at = _name(text, at, _COMMA)
    while at >= 0 and text[at] == _COMMA:
        equals = _name(text, at + 1, _EQUALS)
        at = _name(text, equals + 1, _COMMA) if equals >= 0 and text[equals] == _EQUALS else -1
    return at


@step
def _name(text: Text, at: int, stop: int) -> int:
    """Outside a string, a backslash escapes only a separator, and not another backslash."""
    start = at
    while text[at] != _NEWLINE and not _separates(text[at], stop):
        at += 2 if text[at] == _BACKSLASH and _separates(text[at + 1], stop) else 1
    return at if at > start else -1


@step
def _separates(byte: int, stop: int) -> bool:
    return byte in (_SPACE, _COMMA) or byte == stop


@step
def _value(text: Text, at: int) -> int:
    if text[at] == _QUOTE:
        return _string(text, at)
    end, word = at, 0
    while text[end] > _NINE and end - at < 6:
        end, word = end + 1, word << 8 | text[end]
    if end == at:
        return _number(text, at)
    return end if word in _BOOLEANS else -1


@step
def _string(text: Text, at: int) -> int:
    at += 1
    while at < len(text) and text[at] != _QUOTE:
        at += 2 if text[at] == _BACKSLASH else 1
    return at + 1 if at < len(text) else -1


@step
def _number(text: Text, at: int) -> int:
    start = _unsigned(text, at)
    at = _digits(text, start)
    if at > start and (text[at] == _SIGNED or text[at] == _UNSIGNED):
        return at + 1
    has_point = text[at] == _POINT
    at = _digits(text, at + has_point)
    if at - start == has_point:
        return -1
    if text[at] != _E and text[at] != _CAPITAL_E:
        return at
    start = _unsigned(text, at + 1)
    at = _digits(text, start)
    return at if at > start else -1


@step
def _time(text: Text, at: int) -> tuple[int, int, int]:
    """Also returns the time without its sign, and the sign."""
    signed = _spaces(text, at)
    start = signed + (text[signed] == _MINUS)
    end = _digits(text, start)
    if signed == at or not 0 < end - start <= _MOST_TIME_DIGITS:
        return at, 0, 0
    return end, _wrapped(text, start, end), -1 if start > signed else 1


@step
def _whole(text: Text, start: int, end: int) -> float:
    last = _digits(text, start)
    is_plain = 0 < last - start <= _MOST_WHOLE_DIGITS and end - last <= 1
    return float(np.uint64(_wrapped(text, start, last))) if is_plain else np.nan


@step
def _wrapped(text: Text, start: int, end: int) -> int:
    """The digits as a number, which wraps round at 64 bits."""
    number = np.uint64(0)
    for at in range(start, end):
        number = number * np.uint64(10) + np.uint64(text[at] - _ZERO)
    return int(np.int64(number))


@step
def _unsigned(text: Text, at: int) -> int:
    return at + 1 if text[at] == _PLUS or text[at] == _MINUS else at


@step
def _digits(text: Text, at: int) -> int:
    while _ZERO <= text[at] <= _NINE:
        at += 1
    return at


@step
def _spaces(text: Text, at: int) -> int:
    while text[at] == _SPACE:
        at += 1
    return at


@step
def _line_end(text: Text, at: int) -> int:
    while text[at] != _NEWLINE:
        at += 1
    return at
