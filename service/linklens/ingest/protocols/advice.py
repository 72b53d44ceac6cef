"""For series that yield no link: examples of them, and rules that would read them."""

import json
import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from pydantic import TypeAdapter

from linklens.ingest.protocols.batch import Batch
from linklens.ingest.protocols.selection import DEFAULT_METRICS, Meaning, Selection
from linklens.ingest.samples import Drop, key_link, key_part, labelled, read_labels, series_key, write_labels
from linklens.naming.links import WAYS, is_link_name
from linklens.naming.spellings import direction_of

_AMOUNT = re.compile(r"(?i)octet|byte|bits|bps")
_BYTES = re.compile(r"(?i)octet|byte")
_PLACE = re.compile(r"(?i)(?<![a-z])(?:if|net|port|interface|link|eth)")
_RATE = re.compile(r"(?i)rate|bps|per_?sec")
# The labels that usually name a device, and a port.
_NAMING = (
    ("source", "agent_host", "target", "router", "switch", "hostname", "device", "node", "instance", "host"),
    ("ifName", "interface", "interface_name", "ifname", "port", "iface", "name", "ifDescr", "device", "link"),
)
_EXAMPLES = 4


class Advice(NamedTuple):
    """`settings` keep what is selected now. The higher `fit` is, the more the examples look like traffic."""

    fit: int
    examples: list[str]
    settings: dict[str, Any]


@dataclass(frozen=True)
class _Survey(Selection):
    """Takes each series for a gauge that is named by its metric, or else only those that count bytes."""

    takes_all: bool = False

    def wants(self, metric: str) -> bool:
        return self.takes_all or _fit(metric) > 4

    def wants_field(self, name: str) -> bool:
        return self.takes_all or bool(_AMOUNT.search(name))

    def metric_of(self, measurement: str, name: str) -> str:
        return f"{measurement}_{name}"

    def meaning(self, metric: str, labels: Mapping[str, str]) -> Meaning:
        own = write_labels({name: text for name, text in labels.items() if text and name != "__name__"})
        key = labelled(series_key(metric, "gauge"), own)
        return key if is_link_name(metric) and self.wants(metric) else Drop.NOT_SELECTED


def advise(batch: Batch, now: float, takes_all: bool, selection: Selection) -> Advice | None:
    """From the metrics that look most like traffic. With `takes_all`, any is better than none."""
    found = defaultdict(list)
    keys = batch.parse(_Survey(), now).series or (
        takes_all and batch.parse(_Survey(takes_all=True), now).series
    )
    for key, labels in dict.fromkeys((key, getattr(key, "labels", "")) for key in keys or ()):
        found[key_link(key)].append(read_labels(labels))
    if not found:
        return None
    ranked = sorted(found, key=lambda metric: (-_fit(metric), len(metric), metric))
    ways = {direction_of(metric): metric for metric in reversed(ranked) if _fit(metric) == _fit(ranked[0])}
    chosen = [ways[way] for way in WAYS if way in ways] or ranked[:1]
    examples = [_written(metric, found[metric][0]) for metric in dict.fromkeys(chosen + ranked)][:_EXAMPLES]
    kept = TypeAdapter(Selection).dump_python(selection, mode="json", exclude_defaults=True)
    kept["extra_metrics"] = [_rule(metric, found[metric]) for metric in chosen] + kept.get(
        "extra_metrics", []
    )
    return Advice(2 * _fit(ranked[0]) + len(chosen), examples, {"selection": kept})


def passed_over(batch: Batch, now: float, selection: Selection) -> str | None:
    """A link that the collectors would read, on a port of which the selection takes nothing."""
    collectors = replace(selection, metrics=DEFAULT_METRICS, extra_metrics=())
    own, known = (
        {getattr(key, "labels", ""): key for key in batch.parse(each, now).series if not key_part(key)}
        for each in (selection, collectors)
    )
    return next((key_link(key) for labels, key in known.items() if labels not in own), None)


def _written(metric: str, labels: Mapping[str, str]) -> str:
    return metric + "{" + ", ".join(f"{name}={json.dumps(text)}" for name, text in labels.items()) + "}"


def _fit(metric: str) -> int:
    return 4 * bool(_AMOUNT.search(metric)) + 2 * bool(direction_of(metric)) + bool(_PLACE.search(metric))


def _rule(metric: str, series: list[dict[str, str]]) -> dict[str, str]:
    """Its link names tell all of these series apart."""
    shared = [
        name for name in series[0] if re.fullmatch(r"[\w./-]+", name) and all(name in each for each in series)
    ]
    used: list[str] = []

    def distinct(*names: str) -> int:
        return len({tuple(each[name] for name in names) for each in series})

    for names in _NAMING:
        used += [name for name in names if name in shared and name not in used][:1]
    for name in sorted(shared, key=distinct, reverse=True):
        if name not in used and distinct(*used, name) > distinct(*used):
            used.append(name)
    link = ":".join([*(f"{{{name}}}" for name in used), *filter(None, [direction_of(metric)])])
    is_counter = _AMOUNT.search(metric) and not _RATE.search(metric)
    kind = "gauge" if not is_counter else "octets" if _BYTES.search(metric) else "counter"
    return {"metric": metric, "link": link if used and is_link_name(link) else "", "kind": kind}
