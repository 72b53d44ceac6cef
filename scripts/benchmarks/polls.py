"""A network whose whole IF-MIB is polled each minute, as the requests that Prometheus and Telegraf send."""

from collections.abc import Iterator
from itertools import islice, pairwise

import cramjam
import numpy as np

from linklens.arrays import Floats
from linklens.ingest.table import Table
from tests.ingest.feeds import field, varint

# The senders' defaults.
_SAMPLES_PER_REQUEST, _LINES_PER_REQUEST = 2000, 1000
_PORTS_PER_ROUTER = 50
# By how much each counter rises for an octet. Errors and discards rise on one link in fifty.
_PACKETS = {"Ucast": 1 / 800, "Multicast": 1 / 80_000, "Broadcast": 1 / 800_000}
_WIDE = {"ifHC{}Octets": 1.0} | {f"ifHC{{}}{kind}Pkts": share for kind, share in _PACKETS.items()}
_NARROW = {name.replace("HC", ""): share for name, share in _WIDE.items()} | {"if{}NUcastPkts": 11 / 800_000}
_EVENTS = {"if{}Errors": 1e-10, "if{}Discards": 1e-9}
_STEADY = {
    "ifAdminStatus": 1, "ifOperStatus": 1, "ifHighSpeed": 100_000, "ifSpeed": 2**32 - 1, "ifMtu": 9192,
    "ifConnectorPresent": 1, "ifCounterDiscontinuityTime": 0, "ifInUnknownProtos": 0, "ifLastChange": 4711,
    "ifLinkUpDownTrapEnable": 1, "ifOutQLen": 0, "ifPhysAddress": 1, "ifPromiscuousMode": 2, "ifSpecific": 1,
    "ifType": 6,
}  # fmt: skip
METRICS = sorted(
    [*(name.format(way) for name in _WIDE | _NARROW | _EVENTS for way in ("In", "Out")), *_STEADY]
)

# The requests of one poll.
Poll = list[bytes]


def link_names(count: int) -> tuple[str, ...]:
    return tuple(f"{':'.join(_port(link // 2))}:{('in', 'out')[link % 2]}" for link in range(count))


def with_signals(table: Table) -> Table:
    """With the packets, errors and discards that its polls would show."""
    octets, is_faulty = table.values / 8, _is_faulty(len(table.links))
    errors, discards = (octets * share * is_faulty for share in _EVENTS.values())
    table.signals = {"packets": octets * sum(_PACKETS.values()), "errors": errors, "discards": discards}
    return table


def remote_write(table: Table, first_row: int) -> Iterator[Poll]:
    """snmp_exporter's series, in the order of its pages."""
    ports, text, places = len(table.links) // 2, None, []
    order = np.argsort(np.tile(np.arange(ports) // _PORTS_PER_ROUTER, len(METRICS)), kind="stable")
    for number, (time, values) in enumerate(_readings(table, first_row)):
        values, stamp = values.ravel()[order], np.frombuffer(varint(time), np.uint8)
        if text is None:
            # Go's encoder leaves out a value of zero, and those stay zero here.
            series = _blank_series(order.tolist(), ports, (values > 0).tolist(), len(stamp))
            text, ends = np.frombuffer(bytearray().join(series), np.uint8), np.cumsum(list(map(len, series)))
            places = (ends - len(stamp))[:, None]
        text[places + np.arange(len(stamp))] = stamp
        text[places[values > 0] + np.arange(-9, -1)] = values[values > 0, None].view(np.uint8)
        # Batches end in other places at each poll, as those of Prometheus's queue do.
        cuts = sorted({0, *ends[number * 37 % _SAMPLES_PER_REQUEST :: _SAMPLES_PER_REQUEST], len(text)})
        yield [bytes(cramjam.snappy.compress_raw(text[start:end].data)) for start, end in pairwise(cuts)]


def line_protocol(table: Table, first_row: int) -> Iterator[Poll]:
    """Telegraf's snmp plugin, with a line for each port and poll."""
    fields = ",".join(f"{metric}=%di" for metric in METRICS)
    heads = [
        "interface,host=poller,ifName={1},source={0}".format(*_port(port))
        for port in range(len(table.links) // 2)
    ]
    for time, values in _readings(table, first_row):
        rows = zip(heads, values.T.astype(int).tolist(), strict=True)
        lines = (f"{head} {fields % tuple(row)} {time}000000\n" for head, row in rows)
        yield list(iter(lambda lines=lines: "".join(islice(lines, _LINES_PER_REQUEST)).encode(), b""))


def _readings(table: Table, first_row: int) -> Iterator[tuple[int, Floats]]:
    """Each poll's time in milliseconds, and the values by metric and port."""
    octets, is_faulty = np.full(len(table.links), 1e12), _is_faulty(len(table.links))
    for start, rates in zip(table.times[first_row:].tolist(), table.values[first_row:], strict=True):
        for second in range(60, table.window_seconds + 1, 60):
            octets = octets + np.round(rates * 60 / 8)
            counts = {name: octets * share for name, share in _WIDE.items()}
            counts |= {name: octets * share % 2**32 + 1 for name, share in _NARROW.items()}
            counts |= {name: octets * share * is_faulty for name, share in _EVENTS.items()}
            found = {name: np.full(len(octets) // 2, value) for name, value in _STEADY.items()}
            for name, count in counts.items():
                found[name.format("In")], found[name.format("Out")] = count[0::2], count[1::2]
            yield (start + second) * 1000, np.floor([found[metric] for metric in METRICS])


def _port(number: int) -> tuple[str, str]:
    return f"r{number // _PORTS_PER_ROUTER}", f"xe-0/0/{number % _PORTS_PER_ROUTER}"


def _is_faulty(links: int) -> np.ndarray:
    return np.arange(links) % 50 == 0


def _blank_series(order: list[int], ports: int, has_value: list[bool], stamp_bytes: int) -> list[bytes]:
    names, labels = [_labels(__name__=metric) for metric in METRICS], []
    for number in range(ports):
        router, port = _port(number)
        own = {"ifAlias": f"to customer {number}", "ifDescr": port, "ifIndex": str(number), "ifName": port}
        labels.append(_labels(**own, instance=router, job="snmp"))
    samples = [field(2, value + b"\x10" + bytes(stamp_bytes)) for value in (b"", b"\x09" + bytes(8))]
    return [
        field(1, names[place // ports] + labels[place % ports] + samples[kind])
        for place, kind in zip(order, has_value, strict=True)
    ]


def _labels(**pairs: str) -> bytes:
    return b"".join(
        field(1, field(1, name.encode()) + field(2, text.encode())) for name, text in pairs.items()
    )
