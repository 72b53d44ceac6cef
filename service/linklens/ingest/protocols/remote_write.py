"""Reads Prometheus remote write 1.0 and 2.0."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from operator import itemgetter
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError

from linklens.arrays import Floats, Integers
from linklens.ingest.facts import PortSeries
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
from linklens.ingest.protocols.label_cache import LabelCache, Meaning, Nameless, meaning_of
from linklens.ingest.protocols.remote_write_messages import MESSAGES
from linklens.ingest.protocols.selection import Selection
from linklens.ingest.samples import Drop, LabelledKey, Samples

_VERSION_1, _VERSION_2 = "prometheus.WriteRequest", "io.prometheus.write.v2.Request"
_CONTENT_TYPE = re.compile(r"\s*application/x-protobuf\s*(;.*)?", re.IGNORECASE)
_PROTO = re.compile(r';\s*proto="?([^;"\s]*)', re.IGNORECASE)
_NAME_LABEL = MESSAGES["Label"](name="__name__").SerializeToString()
_STALE_BITS = 0x7FF0000000000002

_Entries = Iterator[tuple[Meaning, Any]]
_TOO_MANY_LABELS = Nameless(f"a series with over {MAX_LABELS} labels")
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
    label, ports = MESSAGES["Label"], selection.port_metrics
    metrics = [*(rule.metric for rule in selection.metrics), *ports]
    wanted = {label(name="__name__", value=metric).SerializeToString() for metric in metrics}
    for series in timeseries:
        # Labels stay encoded unless they are new. They are sorted, so the name nearly always leads.
        count = len(labels := series.labels)
        if not count or ((leading := labels[0]) not in wanted and leading.startswith(_NAME_LABEL)):
            yield Drop.NOT_SELECTED, series.samples
            continue
        if count > MAX_LABELS:
            yield _TOO_MANY_LABELS, series.samples
            continue
        # One text is looked up much faster than a tuple of them.
        if (key := known.get(joined := b"\xff".join(encoded := labels[:]))) is None:
            decoded = {pair.name: pair.value for pair in map(label.FromString, encoded)}
            key = known[joined] = meaning_of(selection, ports, decoded.get("__name__", ""), decoded)
            _cache.charge(2 * len(joined))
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
    taken = len(samples) + len(samples.reports) + samples.dropped.total()
    samples.reply_headers = {
        "X-Prometheus-Remote-Write-Samples-Written": str(taken),
        "X-Prometheus-Remote-Write-Histograms-Written": str(len(received.histograms)),
        "X-Prometheus-Remote-Write-Exemplars-Written": str(len(received.exemplars)),
    }
    return samples


def _entries_version_2(timeseries: Iterable[Any], symbols: list[str], selection: Selection) -> _Entries:
    known = _cache.table(selection)
    ports = selection.port_metrics
    wanted = {*(rule.metric for rule in selection.metrics), *ports}
    new_characters = 0
    for series in timeseries:
        references = series.labels_refs[: 2 * MAX_LABELS + 2]
        if len(references) % 2:
            raise ValueError("a series has an odd number of label references")
        if not references or (symbols[references[0]] == "__name__" and symbols[references[1]] not in wanted):
            yield Drop.NOT_SELECTED, series.samples
            continue
        if len(references) > 2 * MAX_LABELS:
            yield _TOO_MANY_LABELS, series.samples
            continue
        if (key := known.get(texts := itemgetter(*references)(symbols))) is None:
            # Symbols are compression too: a small request can name one long text many times.
            new_characters += (size := sum(map(len, texts)))
            if new_characters > 4 * MAX_BODY_BYTES:
                raise TooLargeError("the request's labels are too long once expanded: send smaller batches")
            labels = dict(zip(texts[::2], texts[1::2], strict=True))
            key = known[texts] = meaning_of(selection, ports, labels.get("__name__", ""), labels)
            _cache.charge(size + 56 * len(texts))
        yield key, series.samples


def _collect(entries: _Entries) -> Samples:
    keys: list[str] = []
    counts: list[int] = []
    points: list[Any] = []
    port_series: list[PortSeries] = []
    port_points: list[Any] = []
    total = 0
    dropped: Counter[Drop] = Counter()
    examples: dict[Drop, str] = {}
    for key, samples in entries:
        if not (count := len(samples)):
            continue
        if type(key) is Drop:
            dropped[key] += count
            continue
        if (total := total + count) > MAX_REQUEST_SAMPLES:
            check_count(total, MAX_REQUEST_SAMPLES, "samples or more")
        if type(key) is LabelledKey:
            keys.append(key)
            counts.append(count)
            points += samples[:]
        elif type(key) is PortSeries:
            port_series += [key] * count
            port_points += samples[:]
        elif type(key) is Nameless:
            dropped[Drop.BAD_NAME] += count
            examples[Drop.BAD_NAME] = key.example
    index = np.repeat(np.arange(len(keys), dtype=np.int32), counts)
    port_times, port_values = _times_and_values(port_points)
    reports = list(zip(port_series, port_times.tolist(), port_values.tolist(), strict=True))
    return Samples(keys, index, *_times_and_values(points), dropped, reports, examples)


def _times_and_values(points: list[Any]) -> tuple[Integers, Floats]:
    times = np.array([point.timestamp for point in points], np.int64)
    bits = np.array([point.value_bits for point in points], np.uint64)
    # Only one NaN marks a stale series. Any other is a bad value, and is made one that is out of range.
    values = bits.view(np.float64)
    return times, np.where(np.isnan(values), np.where(bits == _STALE_BITS, np.nan, np.inf), values)
