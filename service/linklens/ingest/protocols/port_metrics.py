"""The metrics in which exporters give a port's description, speed and state."""

from collections.abc import Callable, Mapping
from functools import lru_cache, partial
from typing import NamedTuple

from linklens.ingest.facts import Fact, Statement, description, while_one
from linklens.ingest.limits import MAX_VALUE

Labels = Mapping[str, str]
Reader = Callable[[float | str], Statement]

# IF-MIB's numbers, then the words of its enumerations and of Linux. A port under test is neither.
_STATUSES = {"1": "up", "up": "up"} | dict.fromkeys(
    ("2", "5", "6", "7", "down", "dormant", "notpresent", "lowerlayerdown"), "down"
)
# A 32-bit field that is full, or -1 read as one, means "faster" or "unknown".
_NO_SPEED = 2**32 - 1


class PortMetric(NamedTuple):
    """`counters` are the metrics whose links it tells of. `reader` makes the reader for one series."""

    counters: tuple[str, ...]
    reader: Callable[[Labels], Reader]


def _number(value: float | str) -> float:
    if isinstance(value, str):
        return float(value) if value.isdecimal() else 0.0
    return value


def _speed(fact: Fact, bits_per_second: float) -> Callable[[Labels], Reader]:
    @lru_cache(maxsize=256)
    def read(value: float | str) -> Statement:
        # A port that is down often says 0 or -1, and then keeps the speed that it had.
        speed = _number(value) * bits_per_second
        if _number(value) == _NO_SPEED or not 0 < speed < MAX_VALUE:
            return ()
        return ((fact, speed),)

    return lambda _: read


def _status(fact: Fact, label: str) -> Callable[[Labels], Reader]:
    @lru_cache(maxsize=256)
    def read(value: float | str) -> Statement:
        if isinstance(value, str):
            # Telegraf's conversions give "up" or "up(1)".
            return ((fact, _STATUSES.get(value.partition("(")[0].lower(), "unknown")),)
        return ((fact, _STATUSES.get(f"{value:g}", "unknown")),) if 1 <= value <= 7 else ()

    # snmp_exporter can put the word in a label instead, on a series that is 1 while it holds.
    return lambda labels: partial(while_one, read(labels[label])) if label in labels else read


def _alias(labels: Labels) -> Reader:
    return partial(_text_or_label, (("description", description(labels.get("ifAlias", ""))),))


def _text_or_label(statement: Statement, value: float | str) -> Statement:
    return (("description", description(value)),) if isinstance(value, str) else while_one(statement, value)


def _node_info(labels: Labels) -> Reader:
    states: dict[Fact, str] = {"admin": "adminstate", "oper": "operstate"}
    said = [(fact, _STATUSES.get(labels[name], "unknown")) for fact, name in states.items() if name in labels]
    return partial(while_one, (("description", description(labels.get("ifalias", ""))), *said))


def _lowest_bit(fact: Fact) -> Callable[[Labels], Reader]:
    def read(value: float | str) -> Statement:
        if isinstance(value, str) or not 0 <= value < 2**32:
            return ()
        return ((fact, "up" if int(value) & 1 else "down"),)

    return lambda _: read


_SNMP = ("ifHCInOctets", "ifHCOutOctets", "ifInOctets", "ifOutOctets")
_NODE = ("node_network_receive_bytes_total", "node_network_transmit_bytes_total")
PORT_METRICS = {
    "ifAlias": PortMetric(_SNMP, _alias),
    "ifHighSpeed": PortMetric(_SNMP, _speed("speed", 1e6)),
    "ifSpeed": PortMetric(_SNMP, _speed("rough_speed", 1.0)),
    "ifAdminStatus": PortMetric(_SNMP, _status("admin", "ifAdminStatus")),
    "ifOperStatus": PortMetric(_SNMP, _status("oper", "ifOperStatus")),
    "node_network_info": PortMetric(_NODE, _node_info),
    "node_network_speed_bytes": PortMetric(_NODE, _speed("speed", 8.0)),
    "node_network_flags": PortMetric(_NODE, _lowest_bit("rough_admin")),
    # It is 0 for a tunnel too, whose state Linux calls unknown.
    "node_network_up": PortMetric(_NODE, _lowest_bit("rough_oper")),
    "net_speed": PortMetric(("net_bytes_recv", "net_bytes_sent"), _speed("speed", 1e6)),
}
