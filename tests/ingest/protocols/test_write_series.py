"""The compiled scan beside the protobuf library, on messages that are odd or damaged."""

import os
import random
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from google.protobuf.message import DecodeError

from linklens.ingest.protocols import remote_write
from linklens.ingest.protocols.selection import Selection
from linklens.ingest.protocols.write_series import scan
from linklens.ingest.samples import LabelledKey
from tests.ingest.feeds import V1, V2, field, snappy, snmp, varint
from tests.ingest.fuzzing import ROUNDS, mutations

MESSAGES = remote_write.build_messages(
    {
        "Sample": {1: "fixed64 bits", 2: "int64 time"},
        "Series": {1: "repeated bytes labels", 2: "repeated Sample samples"},
        "Request1": {1: "repeated Series series"},
        "Request5": {5: "repeated Series series"},
    }
)
METRICS = ("ifHCInOctets", "ifHCOutOctets", "ifInErrors", "up")
versions = pytest.mark.parametrize("number", [1, 5], ids=["version 1", "version 2"])


def padded(chance, number):
    """A varint that may be longer than it need be."""
    short = varint(number)
    return short[:-1] + bytes([short[-1] | 128, 0]) if len(short) < 4 and chance.random() < 0.2 else short


def sized(chance, number, *parts):
    payload = b"".join(parts)
    return padded(chance, number << 3 | 2) + padded(chance, len(payload)) + payload


def among_unknown(chance, parts, numbers):
    """In any order, with fields of these numbers and of every kind."""
    contents = {0: varint(chance.getrandbits(64)), 1: bytes(8), 2: b"\x02\x12\x00", 5: b"\xff" * 4}
    kinds = chance.choices(list(contents), k=chance.randrange(3))
    parts = [*parts, *(varint(chance.choice(numbers) << 3 | kind) + contents[kind] for kind in kinds)]
    return chance.sample(parts, len(parts))


def odd_sample(chance):
    """Each of its fields may be left out, or repeated."""
    values = [b"\x09" + np.float64(chance.random()).tobytes() for _ in range(chance.randrange(3))]
    times = [b"\x10" + padded(chance, chance.getrandbits(chance.choice([3, 41, 64]))) for _ in values[:2]]
    return sized(chance, 2, *among_unknown(chance, values + times[chance.randrange(2) :], [3, 2**29 - 1]))


def odd_request(chance, number):
    """With histograms, exemplars and metadata. Also returns each series' labels."""
    symbols, encoded, described = {"": 0}, [], []
    for _ in range(chance.randrange(5)):
        labels = snmp(chance.choice(["a", "b", "c" * 130]), chance.choice(METRICS))
        pairs = chance.sample(list(labels.items()), len(labels))
        if number == 1:
            texts = [(field(1, name.encode()), field(2, text.encode())) for name, text in pairs]
            parts = [sized(chance, 1, *among_unknown(chance, each, [3])) for each in texts]
        else:
            places = [[symbols.setdefault(text, len(symbols)) for text in pair] for pair in pairs]
            parts = [sized(chance, 1, *map(varint, each)) for each in places]
        parts += [odd_sample(chance) for _ in range(chance.randrange(4))]
        encoded.append(sized(chance, number, *among_unknown(chance, parts, [3, 4, 5, 6, 99])))
        encoded += among_unknown(chance, [], [2, 3, 99])
        described.append(labels)
    table = [field(4, symbol.encode()) for symbol in symbols if number == 5]
    return b"".join(table + encoded if chance.random() < 0.5 else encoded + table), described


def by_library(data, number):
    series = MESSAGES[f"Request{number}"].FromString(data).series
    return [(list(one.labels), [(each.time, each.bits) for each in one.samples]) for one in series]


def by_scan(data, number):
    series, points = scan(data, number)
    rest = iter(zip(points["time"].tolist(), points["bits"].view(np.uint64).tolist(), strict=True))
    return [
        (list(MESSAGES["Series"].FromString(data[start:end]).labels), [next(rest) for _ in range(count)])
        for start, end, count in series[["start", "end", "samples"]].tolist()
    ]


@versions
def test_any_legal_message_gives_the_librarys_samples(number):
    chance, selection, total = random.Random(0), Selection(), 0
    for _ in range(ROUNDS // 5):
        data, described = odd_request(chance, number)
        keys = [selection.meaning(labels["__name__"], labels) for labels in described]
        expected = [
            (key, *point)
            for key, (_, points) in zip(keys, by_library(data, number), strict=True)
            for point in points
            if isinstance(key, LabelledKey)
        ]
        samples = remote_write.parse(snappy(data), V1 if number == 1 else V2, None, selection)
        columns = samples.index.tolist(), samples.times.tolist(), samples.values.view(np.uint64).tolist()
        assert [(samples.series[at], *point) for at, *point in zip(*columns, strict=True)] == expected
        total += len(expected)
    assert total > ROUNDS // 5


@versions
def test_a_damaged_message_is_refused_or_read_as_the_library_reads_it(number):
    chance, agreed = random.Random(1), 0
    valid = b"".join(odd_request(chance, number)[0] for _ in range(3))
    for data in [*mutations(valid), *(valid[:end] for end in range(len(valid)))]:
        try:
            found = by_scan(data, number)
        except DecodeError:
            # The library also skips groups, which these messages' syntax cannot hold.
            continue
        assert found == by_library(data, number)
        agreed += 1
    assert agreed > ROUNDS // 20


@pytest.mark.parametrize("length", [3, 2**31, 2**32 + 2, 2**63 - 1, 2**63, 2**64 - 1, 2**64 - 11])
@pytest.mark.parametrize("depth", range(3))
def test_a_length_past_its_message_is_refused(length, depth):
    data = b"\x1a" + varint(length) + b"\x08\x01"
    for number in (2, 1)[2 - depth :]:
        data = field(number, data)
    with pytest.raises(DecodeError):
        scan(data + field(3, bytes(9)) * bool(depth), 1)


def test_no_index_is_out_of_bounds(tmp_path):
    """The damaged messages again, with a scan that is compiled afresh to check every index."""
    program = (
        f"from {__spec__.name} import *\n"
        "for number in (1, 5): test_a_damaged_message_is_refused_or_read_as_the_library_reads_it(number)"
    )
    checking = os.environ | {"NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": str(tmp_path)}
    run = subprocess.run([sys.executable, "-c", program], cwd=Path(__file__).parents[3], env=checking)
    assert run.returncode == 0
