"""Times as users give and get them."""

import time
from datetime import datetime
from typing import Annotated

from pydantic import PlainSerializer, PlainValidator, WithJsonSchema

# The start of the year 3000. Today's time in milliseconds is far beyond it.
_LAST_SECOND = 32_503_680_000


def iso(seconds: float) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))


def unix_seconds(given: object) -> int:
    """Read ISO 8601 with a zone, or Unix seconds."""
    seconds = _parse(given) if isinstance(given, str) else given
    if isinstance(seconds, bool) or not isinstance(seconds, int | float):
        raise ValueError("must be ISO 8601 text or Unix seconds")
    if not 0 <= seconds < _LAST_SECOND:
        raise ValueError("must lie between 1970 and 3000 (Unix time is in seconds, not milliseconds)")
    return int(seconds)


def _parse(text: str) -> float:
    # Digits alone could also be read as a date, such as 20040703, which would lack a zone anyway.
    if text.replace(".", "", 1).isdecimal():
        return float(text)
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise ValueError("must be ISO 8601, such as 2004-07-03T10:20:00Z, or Unix seconds") from None
    if moment.tzinfo is None:
        raise ValueError("must name its time zone, such as Z or +02:00")
    return moment.timestamp()


Time = Annotated[
    int,
    PlainValidator(unix_seconds),
    PlainSerializer(iso, when_used="json"),
    WithJsonSchema({"anyOf": [{"type": "string", "format": "date-time"}, {"type": "number", "minimum": 0}]}),
    WithJsonSchema({"type": "string", "format": "date-time"}, mode="serialization"),
]
