"""Raw readings of counters and gauges, as every feed delivers them, and the reasons for dropping one."""

from __future__ import annotations

import hashlib
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import IntEnum, StrEnum
from functools import partial
from operator import attrgetter
from typing import Literal

import cramjam
import numpy as np
import orjson
from numpy.typing import NDArray

from linklens.arrays import SavedArrays, read_facts
from linklens.ingest.facts import PortSeries, Report, while_one
from linklens.ingest.limits import MAX_LABELS, MAX_LINKS, MAX_SECONDS_AHEAD, MAX_VALUE
from linklens.ingest.table import Part
from linklens.naming.links import MAX_LINK_NAME, same_name

Kind = Literal["octets", "counter", "gauge"]


class Drop(StrEnum):
    """Why a sample, or the interval that it ends, is in no window."""

    NOT_SELECTED = "not_selected"
    BAD_LINE = "bad_line"
    BAD_NAME = "bad_name"
    TOO_MANY_LINKS = "too_many_links"
    OUT_OF_RANGE = "out_of_range"
    FUTURE = "future"
    LATE = "late"
    DUPLICATE = "duplicate"
    SUPERSEDED = "superseded"
    GAP = "gap"
    RESET = "reset"
    GARBLED = "garbled"
    AMBIGUOUS_WRAP = "ambiguous_wrap"
    CAPPED = "capped"
    STALLED = "stalled"
    CLOCK_STEP = "clock_step"
    CONFLICT = "conflict"
    SET_ASIDE = "set_aside"
    PRECISION = "precision"

    @property
    def explanation(self) -> str:
        return _EXPLANATIONS[self]


# Nothing that a link needs is lost.
HARMLESS = (Drop.NOT_SELECTED, Drop.DUPLICATE, Drop.SUPERSEDED)
# A device's faults, which pass. All others go on until somebody mends the sender or the settings.
_PASSING = (Drop.GAP, Drop.RESET, Drop.GARBLED, Drop.STALLED, Drop.CLOCK_STEP)
TO_BE_MENDED = tuple(reason for reason in Drop if reason not in (*HARMLESS, *_PASSING))

_EXPLANATIONS = {
    Drop.NOT_SELECTED: "The series is not a link under the network's selection.",
    Drop.BAD_LINE: "The line is not valid line protocol, or is too long.",
    Drop.BAD_NAME: f"The series lacks a label that its link name needs or has over {MAX_LABELS} labels, "
    f"or the name has control characters or is longer than {MAX_LINK_NAME} characters.",
    Drop.TOO_MANY_LINKS: f"The network already has {MAX_LINKS:,} links, or too many series for them. "
    "Narrow the selection, or split the network.",
    Drop.OUT_OF_RANGE: f"The value is not a number from 0 to {MAX_VALUE:g}, or the time is before 1970.",
    Drop.FUTURE: f"The time is over {MAX_SECONDS_AHEAD} seconds ahead. Check the sender's clock.",
    Drop.LATE: "Its window had closed. Check the sender's clock, or lengthen the grace period.",
    Drop.DUPLICATE: "The reading had already arrived.",
    Drop.SUPERSEDED: "Another counter of the same link is used instead.",
    Drop.GAP: "Too many polls were missed to tell when the traffic flowed.",
    Drop.RESET: "The counter fell, as it does when a device restarts.",
    Drop.GARBLED: "The reading does not fit its neighbours, or implies an impossible rate.",
    Drop.AMBIGUOUS_WRAP: "A 32-bit counter may have wrapped more than once between polls. "
    "Poll the 64-bit counter, or poll more often.",
    Drop.CAPPED: "The counter stands at the largest value that the device or the collector can hold. "
    "Clear it, or set Telegraf's influx_uint_support.",
    Drop.STALLED: "The counter stood still, but not for lack of traffic: the device or the collector "
    "gave an old or empty reading.",
    Drop.CLOCK_STEP: "The sender's clock was set forward or back, so the time between two polls is unknown.",
    Drop.CONFLICT: "Different counters report under one name. Give each sender a label of its own.",
    Drop.SET_ASIDE: "The request could not be taken in, and was left out so that the others go on.",
    Drop.PRECISION: "The time is in another unit than the request says, which by default is nanoseconds. "
    "Add ?precision=s, ms, us or ns to the URL.",
}


class Meter(IntEnum):
    """How a series is read. The numbers are part of the stored format."""

    GAUGE = 0
    COUNTER_64 = 1
    COUNTER_32 = 2
    OCTETS_64 = 3
    OCTETS_32 = 4
    PACKETS_64 = 5
    PACKETS_32 = 6
    # These come in bursts, and stand still on a healthy link.
    EVENTS_64 = 7
    EVENTS_32 = 8


OCTETS = (Meter.OCTETS_64, Meter.OCTETS_32)


_ORIGIN_DIGITS = 12
_METERS_PER_PART = 9
_LONGEST_LABELS = 2000


class LabelledKey(str):
    """A series' key that also holds its labels, as JSON. They are read only when the series is new."""

    __slots__ = ("labels",)
    labels: str


def labelled(key: str, labels: str) -> LabelledKey:
    result = LabelledKey(key)
    result.labels = labels
    return result


def write_labels(labels: Mapping[str, str]) -> str:
    """As JSON of a bounded size. Long values are cut, and if there are too many, the longest are left out."""
    kept, size = {}, 0
    for name, value in sorted(labels.items(), key=lambda pair: len(pair[0]) + len(pair[1])):
        if (size := size + len(name) + len(value := value[:MAX_LINK_NAME])) <= _LONGEST_LABELS:
            kept[name] = value
    return orjson.dumps(kept, option=orjson.OPT_SORT_KEYS).decode()


def read_labels(labels: str | None) -> dict[str, str]:
    return dict(orjson.loads(labels)) if labels else {}


def counted_as(part: Part) -> Literal["octets", "packets", "events"]:
    return "octets" if part == Part.TRAFFIC else "packets" if part <= Part.UNICAST else "events"


def series_key(
    link: str, kind: Kind | Literal["packets", "events"], bits: int = 64, origin: str = "", part: int = 0
) -> str:
    """Identify a series by one short string: a character for its meter and part, its origin, then its link.

    `origin` tells apart the series of one link, such as those from the two servers of a pair.
    """
    meter = Meter.GAUGE if kind == "gauge" else Meter[f"{kind.upper()}_{bits}"]
    digest = hashlib.blake2b(origin.encode(), digest_size=_ORIGIN_DIGITS // 2).hexdigest()
    return f"{ord('0') + meter + _METERS_PER_PART * part:c}{digest}{link}"


def key_link(key: str) -> str:
    return same_name(key[1 + _ORIGIN_DIGITS :])


def key_origin(key: str) -> str:
    return key[1 : 1 + _ORIGIN_DIGITS]


def key_meter(key: str) -> int:
    return (ord(key[0]) - ord("0")) % _METERS_PER_PART


def key_part(key: str) -> int:
    return (ord(key[0]) - ord("0")) // _METERS_PER_PART


def drop_counts(counts: Mapping[str, int]) -> Counter[Drop]:
    """Counts by reason, without the zeros."""
    return Counter({Drop(reason): int(count) for reason, count in counts.items() if count})


@dataclass(eq=False)
class Samples:
    """A batch of readings: sample i belongs to `series[index[i]]`.

    Times are Unix milliseconds. A NaN value says that the series has stopped for now.
    `examples` are of what the parser dropped, and `reports` are on the ports.
    The sender expects `reply_headers` with its acknowledgement.
    """

    series: list[str]
    index: NDArray[np.int32]
    times: NDArray[np.int64]
    values: NDArray[np.float64]
    dropped: Counter[Drop] = field(default_factory=Counter)
    reports: list[Report] = field(default_factory=list)
    examples: dict[Drop, str] = field(default_factory=dict)
    reply_headers: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        # For the fields of one stored array, the loops would be compiled a second time.
        self.index = np.asarray(self.index, np.int32)
        self.times = np.ascontiguousarray(self.times, np.int64)
        self.values = np.ascontiguousarray(self.values, np.float64)

    def __len__(self) -> int:
        return len(self.times)

    @property
    def is_blank(self) -> bool:
        return not (len(self) or self.dropped or self.reports)

    def to_bytes(self) -> bytes:
        """Compressed, since the series of a port repeat its labels. A report is kept as what it says."""
        reports = [(port.links, port.labels, time, port.read(value)) for port, time, value in self.reports]
        facts = orjson.dumps(
            [len(self.series), self.dropped, self.examples, reports], option=orjson.OPT_NON_STR_KEYS
        )
        # Each is one line, and joining them is quicker than escaping them.
        lines = "\n".join(["", *self.series, *map(attrgetter("labels"), self.series), ""]).encode()
        points = np.concatenate([self.index, self.times, self.values.view(np.int64)], dtype="<i8")
        return bytes(cramjam.snappy.compress(b"".join([facts, lines, points.data])))

    @classmethod
    def from_bytes(cls, data: bytes) -> Samples:
        try:
            facts, _, rest = bytes(cramjam.snappy.decompress(data)).partition(b"\n")
        except cramjam.DecompressionError as error:
            raise ValueError(f"the stored samples are damaged: {error}") from error
        count, dropped, examples, reports = orjson.loads(facts)
        *lines, points = rest.split(b"\n", 2 * count)
        index, times, bits = np.frombuffer(points, "<i8").astype(np.int64).reshape(3, -1)
        texts = list(map(bytes.decode, lines))
        keys: list[str] = list(map(labelled, texts[:count], texts[count:]))
        samples = cls(keys, index.astype(np.int32), times, bits.view(np.float64))
        samples.dropped = drop_counts(dropped)
        samples.examples = {Drop(reason): text for reason, text in examples.items()}
        samples.reports = [
            (PortSeries(tuple(links), own, partial(while_one, tuple(map(tuple, said)))), time, 1)
            for links, own, time, said in reports
        ]
        return samples

    @classmethod
    def from_arrays(cls, arrays: SavedArrays) -> Samples:
        """A batch as format 1 stored it."""
        facts = read_facts(arrays)
        columns = arrays["index"], arrays["times"], arrays["values"]
        return cls(facts["series"], *columns, drop_counts(facts["dropped"]))


def out_of_range(values: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Which values no link can have. NaN is not among them."""
    return (values < 0) | (values > MAX_VALUE)
