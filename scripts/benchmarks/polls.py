"""A network polled each minute, as the requests that Prometheus and Telegraf send."""

import struct
from collections.abc import Iterator
from itertools import islice

import cramjam
import numpy as np

from linklens.ingest.table import Table
from tests.ingest.feeds import field, varint

# The senders' defaults.
SAMPLES_PER_REQUEST, LINES_PER_REQUEST = 2000, 1000
_PORTS_PER_ROUTER = 50
_COUNTERS = {"in": "ifHCInOctets", "out": "ifHCOutOctets"}


def link_names(count: int) -> tuple[str, ...]:
    ports = (f"r{port // _PORTS_PER_ROUTER}:xe-0/0/{port % _PORTS_PER_ROUTER}" for port in range(count))
    return tuple(islice((f"{port}:{way}" for port in ports for way in _COUNTERS), count))


def readings(table: Table, first_row: int, polls_per_window: int) -> Iterator[tuple[int, list[float]]]:
    """Each poll's time in milliseconds, and every link's count of octets."""
    step, octets = table.window_seconds // polls_per_window, np.full(len(table.links), 1e12)
    for start, rates in zip(table.times[first_row:].tolist(), table.values[first_row:], strict=True):
        for poll in range(1, polls_per_window + 1):
            octets = octets + np.round(rates * step / 8)
            yield (start + poll * step) * 1000, octets.tolist()


def remote_write(table: Table, first_row: int, unrelated: int = 0) -> Iterator[bytes]:
    """snmp_exporter's series. Batches end in other places at each poll, as those of Prometheus's queue do."""
    labels = [
        _labels(metric, link, number)
        for number, link in enumerate(table.links)
        for metric in _metrics(link.rpartition(":")[2], unrelated)
    ]

    def series() -> Iterator[bytes]:
        for time, octets in readings(table, first_row, table.window_seconds // 60):
            stamp = b"\x10" + varint(time)
            samples = [field(2, b"\x09" + struct.pack("<d", value) + stamp) for value in octets]
            for place, encoded in enumerate(labels):
                yield field(1, encoded + samples[place // (1 + unrelated)])

    stream = series()
    while batch := b"".join(islice(stream, SAMPLES_PER_REQUEST - 1)):
        yield bytes(cramjam.snappy.compress_raw(batch))


def line_protocol(table: Table, first_row: int, polls_per_window: int = 10) -> Iterator[bytes]:
    """Telegraf's snmp plugin, with a line for each link and poll."""
    heads = []
    for link in table.links:
        router, port, way = link.split(":")
        heads.append(f"interface,host=poller,ifName={port},source={router} {_COUNTERS[way]}=")
    lines = (
        f"{head}{value:.0f}i,ifInErrors=0i {time}000000\n"
        for time, octets in readings(table, first_row, polls_per_window)
        for head, value in zip(heads, octets, strict=True)
    )
    while batch := "".join(islice(lines, LINES_PER_REQUEST)):
        yield batch.encode()


def _metrics(way: str, unrelated: int) -> list[str]:
    return [_COUNTERS[way], *(f"if{way.title()}Other{number}Pkts" for number in range(unrelated))]


def _labels(metric: str, link: str, number: int) -> bytes:
    router, port, _ = link.split(":")
    pairs = {"__name__": metric, "ifAlias": f"to customer {number // 2}", "ifDescr": port}
    pairs |= {"ifIndex": str(number // 2), "ifName": port, "instance": router, "job": "snmp"}
    return b"".join(
        field(1, field(1, name.encode()) + field(2, text.encode())) for name, text in pairs.items()
    )
