"""Reads Prometheus remote write 1.0 and 2.0."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from operator import itemgetter
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError

from linklens.ingest.limits import (
    MAX_BODY_BYTES,
    MAX_ENTRIES,
    MAX_LABELS,
    MAX_REQUEST_SAMPLES,
    TooLargeError,
    UnsupportedTypeError,
    check_count,
)
from linklens.ingest.protocols.compression import decompress
from linklens.ingest.protocols.label_cache import LabelCache
from linklens.ingest.protocols.remote_write_messages import MESSAGES
from linklens.ingest.protocols.selection import Selection
from linklens.ingest.samples import Drop, Samples

_VERSION_1, _VERSION_2 = "prometheus.WriteRequest", "io.prometheus.write.v2.Request"
_CONTENT_TYPE = re.compile(r"\s*application/x-protobuf\s*(;.*)?", re.IGNORECASE)
_PROTO = re.compile(r';\s*proto="?([^;"\s]*)', re.IGNORECASE)
_NAME_LABEL = MESSAGES["Label"](name="__name__").SerializeToString()
_STALE_BITS = 0x7FF0000000000002

_Entries = Iterator[tuple[str | Drop, Any]]
_cache = LabelCache()


def parse(
    body: bytes, content_type: str | None, content_encoding: str | None, selection: Selection
) -> Samples:
    """The samples of the selected series in one request.

    Raises UnsupportedTypeError, TooLargeError, or ValueError for a body that cannot be read.
    """
    version = _version(content_type)
    data = decompress(body, content_encoding or "snappy", ("snappy", "zstd"))
    try:
        return (
            _parse_version_1(data, selection) if version == _VERSION_1 else _parse_version_2(data, selection)
        )
    except DecodeError as error:
        raise ValueError(f"the body is not a valid {version} message: {error}") from error


def _version(content_type: str | None) -> str:
    """The header must decide, because a 2.0 body also decodes as an empty 1.0 request."""
    if not content_type:
        return _VERSION_1
    version = named[1] if (named := _PROTO.search(content_type)) else _VERSION_1
    if not _CONTENT_TYPE.fullmatch(content_type) or version not in (_VERSION_1, _VERSION_2):
        raise UnsupportedTypeError(
            f"Content-Type is {content_type[:100]!r}: use application/x-protobuf, "
            f"with proto={_VERSION_1} or proto={_VERSION_2}"
        )
    return version


def _parse_version_1(data: bytes, selection: Selection) -> Samples:
    timeseries = MESSAGES["RequestV1"].FromString(data).timeseries
    check_count(len(timeseries), MAX_ENTRIES, "series")
    return _collect(_entries_version_1(timeseries, selection))


def _entries_version_1(timeseries: Iterable[Any], selection: Selection) -> _Entries:
    known = _cache.table(selection)
    label = MESSAGES["Label"]
    wanted = {label(name="__name__", value=rule.metric).SerializeToString() for rule in selection.metrics}
    for series in timeseries:
        # Labels stay encoded unless they are new. They are sorted, so the name nearly always leads.
        labels = series.labels
        if not labels or ((leading := labels[0]) not in wanted and leading.startswith(_NAME_LABEL)):
            yield Drop.NOT_SELECTED, series.samples
            continue
        if len(labels) > MAX_LABELS:
            yield Drop.BAD_NAME, series.samples
            continue
        if (key := known.get(encoded := tuple(labels[:]))) is None:
            decoded = {pair.name: pair.value for pair in map(label.FromString, encoded)}
            key = known[encoded] = selection.series(decoded.get("__name__", ""), decoded)
            _cache.charge(sum(map(len, encoded)) + 48 * len(encoded))
        yield key, series.samples


def _parse_version_2(data: bytes, selection: Selection) -> Samples:
    request = MESSAGES["RequestV2"].FromString(data)
    check_count(len(request.timeseries), MAX_ENTRIES, "series")
    check_count(len(request.symbols), 5 * MAX_ENTRIES, "symbols")
    try:
        samples = _collect(_entries_version_2(request.timeseries, request.symbols[:], selection))
    except IndexError as error:
        raise ValueError("a series refers to a symbol that the request does not hold") from error
    # Ignoring a series is how we take it. A sender that is told "none written" logs a failure.
    received = MESSAGES["TotalsV2"].FromString(data).timeseries
    samples.reply_headers = {
        "X-Prometheus-Remote-Write-Samples-Written": str(len(samples) + samples.dropped.total()),
        "X-Prometheus-Remote-Write-Histograms-Written": str(len(received.histograms)),
        "X-Prometheus-Remote-Write-Exemplars-Written": str(len(received.exemplars)),
    }
    return samples


def _entries_version_2(timeseries: Iterable[Any], symbols: list[str], selection: Selection) -> _Entries:
    known = _cache.table(selection)
    wanted = {rule.metric for rule in selection.metrics}
    new_characters = 0
    for series in timeseries:
        references = series.labels_refs[: 2 * MAX_LABELS + 2]
        if len(references) % 2:
            raise ValueError("a series has an odd number of label references")
        if not references or (symbols[references[0]] == "__name__" and symbols[references[1]] not in wanted):
            yield Drop.NOT_SELECTED, series.samples
            continue
        if len(references) > 2 * MAX_LABELS:
            yield Drop.BAD_NAME, series.samples
            continue
        if (key := known.get(texts := itemgetter(*references)(symbols))) is None:
            # Symbols are compression too: a small request can name one long text many times.
            new_characters += (size := sum(map(len, texts)))
            if new_characters > 4 * MAX_BODY_BYTES:
                raise TooLargeError("the request's labels are too long once expanded: send smaller batches")
            labels = dict(zip(texts[::2], texts[1::2], strict=True))
            key = known[texts] = selection.series(labels.get("__name__", ""), labels)
            _cache.charge(size + 56 * len(texts))
        yield key, series.samples


def _collect(entries: _Entries) -> Samples:
    keys: list[str] = []
    counts: list[int] = []
    points: list[Any] = []
    dropped: Counter[Drop] = Counter()
    for key, samples in entries:
        if not (count := len(samples)):
            continue
        if type(key) is Drop:
            dropped[key] += count
        else:
            check_count(len(points) + count, MAX_REQUEST_SAMPLES, "samples or more")
            keys.append(key)
            counts.append(count)
            points += samples[:]
    index = np.repeat(np.arange(len(keys), dtype=np.int32), counts)
    times = np.array([point.timestamp for point in points], np.int64)
    bits = np.array([point.value_bits for point in points], np.uint64)
    # Only one NaN marks a stale series. Any other is a bad value, and is made one that is out of range.
    values = bits.view(np.float64)
    values = np.where(np.isnan(values), np.where(bits == _STALE_BITS, np.nan, np.inf), values)
    return Samples(keys, index, times, values, dropped)
