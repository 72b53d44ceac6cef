"""Reads Prometheus remote write 1.0 and 2.0."""

import re
from itertools import compress
from operator import itemgetter
from typing import Any

import numpy as np
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import DecodeError

from linklens.arrays import Flags
from linklens.ingest.limits import (
    MAX_BODY_BYTES,
    MAX_ENTRIES,
    MAX_LABELS,
    TooLargeError,
    UnsupportedTypeError,
    check_count,
)
from linklens.ingest.protocols.compression import decompress
from linklens.ingest.protocols.meanings import sort_out
from linklens.ingest.protocols.memo import Memo, flagged
from linklens.ingest.protocols.selection import Meaning, Nameless, Selection
from linklens.ingest.protocols.write_series import Scan, scan
from linklens.ingest.samples import Samples

_VERSION_1, _VERSION_2 = "prometheus.WriteRequest", "io.prometheus.write.v2.Request"
_CONTENT_TYPE = re.compile(r"\s*application/x-protobuf\s*(;.*)?", re.IGNORECASE)
_PROTO = re.compile(r';\s*proto="?([^;"\s]*)', re.IGNORECASE)
_STALE_BITS = 0x7FF0000000000002
_TOO_MANY_LABELS: Meaning = Nameless(f"a series with over {MAX_LABELS} labels")
_names, _meanings = Memo[bool](100_000), Memo[Meaning]()

# The parts of the specifications' messages that are read, with their fields' numbers.
_SCHEMA = {
    "Label": {1: "string name", 2: "string value"},
    "SeriesV1": {1: "repeated bytes labels"},
    "SeriesV2": {1: "repeated uint32 labels_refs"},
    "RequestV2": {4: "repeated string symbols", 5: "repeated SeriesV2 timeseries"},
    # Protobuf merges the occurrences of a singular field, so this one gathers the parts of all series.
    "ExtrasV2": {2: "repeated bytes samples", 3: "repeated bytes histograms", 4: "repeated bytes exemplars"},
    "TotalsV2": {5: "ExtrasV2 timeseries"},
}


def build_messages(schema: dict[str, dict[int, str]]) -> dict[str, Any]:
    """At run time, so that no code is generated."""
    file = descriptor_pb2.FileDescriptorProto(name="remote_write.proto", syntax="proto3")
    for message_name, fields in schema.items():
        message = file.message_type.add(name=message_name)
        for number, declaration in fields.items():
            *repeated, type_name, name = declaration.split()
            field = message.field.add(name=name, number=number)
            field.label = field.LABEL_REPEATED if repeated else field.LABEL_OPTIONAL
            if type_name in schema:
                field.type, field.type_name = field.TYPE_MESSAGE, f".{type_name}"
            else:
                field.type = getattr(field, f"TYPE_{type_name.upper()}")
    return message_factory.GetMessages([file], descriptor_pool.DescriptorPool())


_MESSAGES = build_messages(_SCHEMA)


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
    found = scan(data, 1)

    def labels(start: int, end: int) -> dict[str, str] | None:
        encoded = _MESSAGES["SeriesV1"].FromString(data[start:end]).labels
        pairs = map(_MESSAGES["Label"].FromString, encoded)
        return {each.name: each.value for each in pairs} if len(encoded) <= MAX_LABELS else None

    def may_be_wanted(place: int) -> bool:
        metric = (labels(*found.series[["start", "first_end"]][place].item()) or {}).get("__name__")
        return metric is None or selection.wants(metric)

    is_wanted = flagged(_names, selection, found.series["first_hash"], may_be_wanted)
    hashes, starts, ends = (found.series[name][is_wanted] for name in ("hash", "start", "end"))
    meanings = _meanings.recall(
        selection, hashes.tolist(), lambda place: _meaning(labels(starts[place], ends[place]), selection)
    )
    return _collect(found, is_wanted, meanings)


def _parse_version_2(data: bytes, selection: Selection) -> Samples:
    found, request = scan(data, 5), _MESSAGES["RequestV2"].FromString(data)
    check_count(len(request.symbols), 5 * MAX_ENTRIES, "symbols")
    symbols, new_characters = request.symbols[:], 0

    def texts(series: Any, most: int = 2 * MAX_LABELS + 2) -> tuple[str, ...]:
        if len(own := series.labels_refs[:most]) % 2:
            raise ValueError("a series has an odd number of label references")
        try:
            return tuple(itemgetter(*own)(symbols)) if own else ()
        except IndexError as error:
            raise ValueError("a series refers to a symbol that the request does not hold") from error

    def may_be_wanted(place: int) -> bool:
        first = texts(request.timeseries[place], 2)
        return first[:1] != ("__name__",) or selection.wants(first[1])

    def read(place: int) -> Meaning:
        nonlocal new_characters
        own = texts(wanted[place])
        # Symbols are compression too: a small request can name one long text many times.
        if (new_characters := new_characters + sum(map(len, own))) > 4 * MAX_BODY_BYTES:
            raise TooLargeError("the request's labels are too long once expanded: send smaller batches")
        labels = dict(zip(own[::2], own[1::2], strict=True))
        return _meaning(labels if len(own) <= 2 * MAX_LABELS else None, selection)

    firsts = np.array([hash(texts(each, 2)) for each in request.timeseries], np.int64)
    is_wanted = flagged(_names, selection, firsts, may_be_wanted)
    wanted = list(compress(request.timeseries, is_wanted))
    samples = _collect(
        found, is_wanted, _meanings.recall(selection, [hash(texts(each)) for each in wanted], read)
    )
    # Ignoring a series is how we take it. A sender that is told "none written" logs a failure.
    totals = _MESSAGES["TotalsV2"].FromString(data).timeseries
    samples.reply_headers = {
        f"X-Prometheus-Remote-Write-{part.title()}-Written": str(len(getattr(totals, part)))
        for part in ("samples", "histograms", "exemplars")
    }
    return samples


def _meaning(labels: dict[str, str] | None, selection: Selection) -> Meaning:
    return _TOO_MANY_LABELS if labels is None else selection.meaning(labels.get("__name__", ""), labels)


def _collect(found: Scan, is_wanted: Flags, meanings: list[Meaning]) -> Samples:
    counts = found.series["samples"]
    points = found.points.compress(is_wanted.repeat(counts))
    # Only one NaN marks a stale series. Any other is a bad value, and is made one that is out of range.
    values = points["bits"].view(np.float64)
    values = np.where(np.isnan(values), np.where(points["bits"] == _STALE_BITS, np.nan, np.inf), values)
    return sort_out(meanings, counts[is_wanted], (points["time"], values), len(found.points), {})
