import contextlib
import math

import cramjam
import pytest

from linklens.ingest.counters.assembler import Assembler
from linklens.ingest.limits import MAX_BODY_BYTES, MAX_ENTRIES, TooLargeError, UnsupportedTypeError
from linklens.ingest.protocols.remote_write import parse
from linklens.ingest.protocols.selection import Selection
from linklens.ingest.samples import Drop, key_link
from tests.ingest.feeds import STALE, START, V1, V2, field, snappy, snmp, varint, version_1, version_2
from tests.ingest.fuzzing import ROUNDS, check_usable, mutations

T = START * 1000
SERIES = [
    (snmp(), [(T, 0.0), (T + 60_000, 6e6), (T + 120_000, STALE)]),
    ({"__name__": "up", "instance": "r1"}, [(T, 1.0), (T + 60_000, 1.0)]),
    (snmp("Gi0/1 ü", "ifHCOutOctets", Site="capitals sort before the name"), [(T, 2.0**53)]),
    ({"Site": "x", "__name__": "up"}, [(T, 1.0)]),
    ({}, [(T, 1.0)]),
    (snmp("no samples"), []),
]
versions = pytest.mark.parametrize(("encode", "content_type"), [(version_1, V1), (version_2, V2)])


def read(data, content_type=V1):
    return parse(snappy(data), content_type, "snappy", Selection())


@versions
def test_selected_series_are_read_and_others_counted(encode, content_type):
    for _ in ("new labels", "cached labels"):
        samples = read(encode(SERIES), content_type)
        assert [key_link(samples.series[i]) for i in samples.index] == ["r1:xe-0/0/0:in"] * 3 + [
            "r1:Gi0/1 ü:out"
        ]
        assert samples.times.tolist() == [T, T + 60_000, T + 120_000, T]
        assert samples.values.tolist() == pytest.approx([0, 6e6, math.nan, 2**53], nan_ok=True)
        assert samples.dropped == {Drop.NOT_SELECTED: 4}


def test_both_versions_give_the_same_series():
    assert read(version_1(SERIES)).series == read(version_2(SERIES), V2).series


def test_an_ordinary_nan_is_a_bad_value_and_a_stale_marker_is_not():
    assembler = Assembler(60)
    assembler.add(read(version_1([(snmp(), [(T, math.nan), (T + 1, STALE)])])), START)
    assert assembler.dropped == {Drop.OUT_OF_RANGE: 1}


@pytest.mark.parametrize("data", [b"", field(3, b"\x08\x01" + field(2, b"ifHCInOctets"))])
def test_a_request_without_samples_is_normal(data):
    samples = read(data)
    assert (len(samples), samples.dropped, samples.reply_headers) == (0, {}, {})


def test_version_2_is_told_what_was_taken():
    histogram_and_exemplars = field(3, b"\x08\x01") + field(4, b"") * 2
    assert read(version_2(SERIES[:2], histogram_and_exemplars), V2).reply_headers == {
        "X-Prometheus-Remote-Write-Samples-Written": "5",
        "X-Prometheus-Remote-Write-Histograms-Written": "2",
        "X-Prometheus-Remote-Write-Exemplars-Written": "4",
    }


@pytest.mark.parametrize(
    ("content_type", "encode"),
    [
        (None, version_1),
        ("application/x-protobuf;proto=prometheus.WriteRequest", version_1),
        ('Application/X-Protobuf; charset=x; Proto="io.prometheus.write.v2.Request"', version_2),
    ],
)
def test_the_content_type_names_the_version(content_type, encode):
    assert len(read(encode(SERIES), content_type)) == 4


@pytest.mark.parametrize(
    ("content_type", "encoding"),
    [("application/json", "snappy"), (f"{V1};proto=io.prometheus.write.v3.Request", "snappy"), (V1, "br")],
)
def test_other_types_and_encodings_are_unsupported(content_type, encoding):
    with pytest.raises(UnsupportedTypeError, match="use "):
        parse(snappy(b""), content_type, encoding, Selection())


def test_zstd_is_read():
    assert len(parse(bytes(cramjam.zstd.compress(version_1(SERIES))), V1, "zstd", Selection())) == 4


def test_a_large_body_is_refused_by_its_declared_or_real_size():
    bomb = bytes(cramjam.zstd.compress(bytes(2 * MAX_BODY_BYTES)))
    for body, encoding in [(varint(2**32 - 1), "snappy"), (bomb, "zstd")]:
        with pytest.raises(TooLargeError, match="16 MiB"):
            parse(body, V1, encoding, Selection())


@pytest.mark.parametrize(("number", "content_type"), [(1, V1), (5, V2)])
def test_too_many_series_are_refused(number, content_type):
    with pytest.raises(TooLargeError, match="smaller batches"):
        read(field(number, b"") * (MAX_ENTRIES + 1), content_type)


def test_too_many_samples_are_refused():
    labels = version_1([(snmp(), [])])[3:]
    with pytest.raises(TooLargeError, match="1,000,000"):
        read(field(1, labels + field(2, b"") * 1_000_001))


@versions
def test_a_series_with_too_many_labels_is_dropped(encode, content_type):
    labels = snmp(**{f"label{number}": "x" for number in range(128)})
    assert read(encode([(labels, [(T, 1.0)])]), content_type).dropped == {Drop.BAD_NAME: 1}


def test_one_long_symbol_cannot_be_multiplied():
    long = "x" * 2**20
    with pytest.raises(TooLargeError, match="once expanded"):
        read(version_2([(snmp(str(port), ifAlias=long), [(T, 1.0)]) for port in range(100)]), V2)


@pytest.mark.parametrize(
    ("body", "content_type", "message"),
    [
        (b"\x05not snappy", V1, "not valid snappy"),
        (snappy(version_1(SERIES)[:-3]), V1, "not a valid prometheus.WriteRequest"),
        (snappy(field(4, b"") + field(5, field(1, b"\x07\x08"))), V2, "symbol"),
        (snappy(field(4, b"") + field(5, field(1, b"\x00"))), V2, "odd number"),
    ],
)
def test_a_damaged_body_is_refused(body, content_type, message):
    with pytest.raises(ValueError, match=message):
        parse(body, content_type, "snappy", Selection())


@versions
def test_fuzzed_messages_are_read_or_refused(encode, content_type):
    accepted = 0
    for data in mutations(encode(SERIES)):
        try:
            samples = read(data, content_type)
        except ValueError:
            continue
        check_usable(samples)
        accepted += 1
    assert 0 < accepted < ROUNDS


@pytest.mark.parametrize(("encoding", "compress"), [("snappy", snappy), ("zstd", cramjam.zstd.compress)])
def test_fuzzed_compression_is_read_or_refused(encoding, compress):
    for body in mutations(bytes(compress(version_1(SERIES)))):
        samples = None
        with contextlib.suppress(ValueError):
            samples = parse(body, V1, encoding, Selection())
        if samples:
            check_usable(samples)
