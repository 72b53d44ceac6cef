"""Which series of a feed are links, and what the links are called."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Literal, NamedTuple

from linklens.ingest.facts import PortSeries
from linklens.ingest.limits import MAX_LINKS
from linklens.ingest.protocols.collectors import FIELDS, Counted, Role, collected, endings, folded, roles
from linklens.ingest.protocols.port_values import port_reader
from linklens.ingest.samples import Drop, Kind, LabelledKey, counted_as, labelled, series_key, write_labels
from linklens.ingest.table import Part
from linklens.naming.links import MAX_LINK_NAME, WAYS, is_link_name, same_name
from linklens.naming.patterns import MAX_PATTERNS, link_matcher, text_matcher

_NO_UNKNOWN_SETTINGS = {"extra": "forbid"}  # A misspelt setting must not pass for a default.
_PLACEHOLDER = re.compile(r"\{([^{}|]+(?:\|[^{}|]+)*)\}")
# The series of a port have the same labels. Python 3.12 would never free them after `sys.intern`.
_kept_once = lru_cache(maxsize=MAX_LINKS)(str)


class Nameless(NamedTuple):
    """A wanted series that cannot be named, as an example for the log."""

    example: str


Meaning = LabelledKey | PortSeries | Nameless | Drop


def _check_texts(setting: str, texts: tuple[str, ...]) -> None:
    if len(texts) > MAX_PATTERNS:
        raise ValueError(f"{setting} has {len(texts)} entries, and the limit is {MAX_PATTERNS}")
    for text in texts:
        if not is_link_name(text):
            raise ValueError(
                f"{setting} holds {text[:60]!r}: use 1 to {MAX_LINK_NAME} characters, "
                "and no control characters"
            )


@dataclass(frozen=True)
class MetricRule:
    """Makes links from the series of one metric.

    metric: a Prometheus metric, or a Telegraf `field` or `measurement_field`.
    link: the link's name, where `{a|b}` stands for label a, or for b if the series has no a.
        Left empty, the name is the metric with all its labels.
    kind: `octets` is a byte counter, read as bit/s. `counter` is any other counter, read per second.
        A `gauge` is taken as it is.
    bits: the counter's width, which says where it wraps.
    match: shell patterns that labels must match, such as {"job": "core-*"}.
    """

    __pydantic_config__ = _NO_UNKNOWN_SETTINGS

    metric: str
    link: str = ""
    kind: Kind = "octets"
    bits: Literal[32, 64] = 64
    match: dict[str, str] = field(default_factory=dict, hash=False)

    def __post_init__(self) -> None:
        _check_texts("metric", (self.metric,))
        _check_texts("link", (self.link,) if self.link else ())
        _check_texts("match", tuple(f"{label}={pattern}" for label, pattern in self.match.items()))
        if set(_PLACEHOLDER.sub("", self.link)) & {"{", "}"}:
            raise ValueError(
                f"link is {self.link!r}: braces must enclose label names, as in {{a}} or {{a|b}}"
            )

    def matches(self, labels: Mapping[str, str]) -> bool:
        return all(text_matcher((pattern,))(labels.get(label, "")) for label, pattern in self.match.items())

    def link_name(self, labels: Mapping[str, str]) -> str | None:
        """The name for a series, or None if it lacks a label."""
        if not self.link:
            pairs = ",".join(f"{label}={value}" for label, value in sorted(labels.items()))
            return f"{self.metric}{{{pairs}}}" if pairs else self.metric
        return _filled(self.link, labels)


def _filled(template: str, labels: Mapping[str, str]) -> str | None:
    if "index" in labels:
        # Telegraf's name for it, in a table that has no such column.
        labels = {"ifIndex": labels["index"], **labels}
    parts = _PLACEHOLDER.split(template)
    for position in range(1, len(parts), 2):
        present = [label for label in parts[position].split("|") if label in labels]
        if not present:
            return None
        # A value past the limit spoils the name anyway, and need not be copied whole.
        parts[position] = labels[present[0]][: MAX_LINK_NAME + 1]
    return "".join(parts)


_SNMP_PORT = "{instance|source|agent_host|hostname|host}:{ifName|ifDescr|ifIndex}"
# Networks have these in their stored settings, where they stand for all the collectors. They must not change.
DEFAULT_METRICS = (
    MetricRule("ifHCInOctets", f"{_SNMP_PORT}:in"),
    MetricRule("ifHCOutOctets", f"{_SNMP_PORT}:out"),
    MetricRule("ifInOctets", f"{_SNMP_PORT}:in", bits=32),
    MetricRule("ifOutOctets", f"{_SNMP_PORT}:out", bits=32),
    MetricRule("node_network_receive_bytes_total", "{instance}:{device}:in"),
    MetricRule("node_network_transmit_bytes_total", "{instance}:{device}:out"),
    MetricRule("net_bytes_recv", "{host|instance}:{interface}:in"),
    MetricRule("net_bytes_sent", "{host|instance}:{interface}:out"),
)
# Loopback traffic crosses no link. A container's device has a random name and dies with the container.
LOCAL_DEVICES = ("*:lo:*", "*:veth*:*", "*:cali*:*", "*:lxc*:*", "*:azv*:*")


@dataclass(frozen=True)
class Selection:
    """The series that are a network's links.

    metrics: the first rule that fits a series names it. The default rules stand for all the collectors
        that are read with no configuration.
    extra_metrics: rules that go before those, and so leave the collectors on.
    include, exclude: shell patterns for link names. A link must match one of `include` and none of
        `exclude`. The default leaves out loopback and container devices.
    """

    __pydantic_config__ = _NO_UNKNOWN_SETTINGS

    metrics: tuple[MetricRule, ...] = DEFAULT_METRICS
    include: tuple[str, ...] = ("*",)
    exclude: tuple[str, ...] = LOCAL_DEVICES
    extra_metrics: tuple[MetricRule, ...] = ()

    def __post_init__(self) -> None:
        _check_texts("metrics", tuple(rule.metric for rule in self.rules))
        _check_texts("include", self.include)
        _check_texts("exclude", self.exclude)

    @property
    def rules(self) -> tuple[MetricRule, ...]:
        return self.extra_metrics + self.metrics

    @cached_property
    def reads_collectors(self) -> bool:
        """Whether it has the default rules, also if all are narrowed by the same `match`."""
        match = self.metrics[0].match if self.metrics else {}
        return self.metrics == tuple(replace(each, match=match) for each in DEFAULT_METRICS)

    @property
    def own_rules(self) -> tuple[MetricRule, ...]:
        return self.extra_metrics if self.reads_collectors else self.rules

    def selects(self, link: str) -> bool:
        return _selects(self.include, self.exclude, link)

    def wants(self, metric: str) -> bool:
        """Whether a series of this name may mean anything."""
        is_collected = self.reads_collectors and bool(roles(metric))
        return is_collected or any(_bears_on(metric, rule) for rule in self.own_rules)

    def wants_field(self, name: str) -> bool:
        """The same for a field of line protocol, whatever its measurement."""
        return (
            folded(name) in FIELDS
            or self.wants(name)
            or any(name in endings(rule.metric) for rule in self.rules)
        )

    def metric_of(self, measurement: str, name: str) -> str:
        """For InfluxDB's data, where a rule for `measurement_field` goes before one for a bare `field`."""
        qualified = f"{measurement}_{name}"
        is_named = any(rule.metric == qualified for rule in self.rules)
        return name if self.wants(name) and not is_named else qualified

    def meaning(self, metric: str, labels: Mapping[str, str]) -> Meaning:
        """A counter's or a gauge's key, a series that tells of a port, or why it is neither."""
        own = {label: value for label, value in labels.items() if value and label != "__name__"}
        role, kind, names = self._find(metric, own)
        written = _kept_once(write_labels(own)) if names else ""
        links = [name for name in names if name and is_link_name(name)]
        if isinstance(role, Counted) and not role.part and names and not links:
            return Nameless(metric + written)
        if not (links := list(filter(self.selects, links))):
            return Drop.NOT_SELECTED
        if not isinstance(role, Counted):
            return PortSeries(tuple(dict.fromkeys(map(same_name, links))), written, port_reader(role, own))
        origin = repr((metric, sorted(own.items())))
        return labelled(
            series_key(links[0], kind or counted_as(role.part), role.bits, origin, role.part), written
        )

    def _find(self, metric: str, labels: Mapping[str, str]) -> tuple[Role, Kind | None, list[str | None]]:
        """What the series is, and the names of the links that it is about. None if it lacks a label."""
        fitting = {rule.metric: rule for rule in reversed(self.own_rules) if rule.matches(labels)}
        if rule := fitting.get(metric):
            return Counted(Part.TRAFFIC, rule.bits), rule.kind, [rule.link_name(labels)]
        # It is about the links that its port's byte counters would be, with these labels.
        names = [rule.link_name(labels) for rule in reversed(fitting.values()) if _bears_on(metric, rule)]
        if self.reads_collectors and self.metrics[0].matches(labels):
            for collector, role, named in collected(metric, labels):
                port, ways = _filled(collector.port, named), [role.way] if isinstance(role, Counted) else WAYS
                return role, None, names + [port and f"{port}:{way}" for way in ways]
        return roles(metric)[0].role if names else (), None, names


@lru_cache(maxsize=2 * MAX_LINKS)
def _selects(include: tuple[str, ...], exclude: tuple[str, ...], link: str) -> bool:
    """A link has a dozen series, and each asks."""
    return link_matcher(include)(link) and not link_matcher(exclude)(link)


def _bears_on(metric: str, rule: MetricRule) -> bool:
    """Whether it is the rule's metric, or its collector's for the same port or direction."""
    if metric == rule.metric or not (roles(metric) and roles(rule.metric)):
        return metric == rule.metric
    (collector, role, _), (other, counted, _) = roles(metric)[0], roles(rule.metric)[0]
    if collector.metrics is not other.metrics or not isinstance(counted, Counted) or counted.part:
        return False
    return not isinstance(role, Counted) or (role.part != Part.TRAFFIC and role.way == counted.way)
