"""What a series of a request is to a network, and the request's values sorted by that."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from linklens.arrays import Floats, Integers
from linklens.ingest.facts import PortSeries
from linklens.ingest.protocols.selection import Selection
from linklens.ingest.samples import Drop, LabelledKey, Samples, write_labels


class Nameless(NamedTuple):
    """A wanted series that cannot be named, as an example for the log."""

    example: str


Meaning = str | PortSeries | Nameless | Drop

_LINK, _PORT, _NAMELESS, _UNWANTED = range(4)
_KINDS = {LabelledKey: _LINK, PortSeries: _PORT, Nameless: _NAMELESS, Drop: _UNWANTED}


class Interpreter:
    """Says what series mean under one selection. Only those of `metrics` can be wanted."""

    def __init__(self, selection: Selection) -> None:
        self._selection, self._ports = selection, selection.port_metrics
        self.metrics = {*(rule.metric for rule in selection.metrics), *self._ports}

    def metric_of(self, measurement: str, field: str) -> str:
        """For InfluxDB's data, where `measurement_field` goes before a bare `field`."""
        return qualified if (qualified := f"{measurement}_{field}") in self.metrics else field

    def meaning(self, metric: str, labels: Mapping[str, str]) -> Meaning:
        read = self._selection.port_series if metric in self._ports else self._selection.series
        if (found := read(metric, labels)) is not Drop.BAD_NAME:
            return found
        return Nameless(
            metric + write_labels({name: text for name, text in labels.items() if name != "__name__"})
        )


def sort_out(
    meanings: Sequence[Any],
    counts: Integers,
    points: tuple[Integers, Floats],
    total: int,
    texts: Mapping[int, str],
) -> Samples:
    """Each series has `counts` of the times and values, in order. The rest of `total` were not wanted.

    `texts` has the values that were no numbers, by their place. Only a port can make use of them.
    """
    times, values = points
    kinds = np.frombuffer(bytes(map(_KINDS.__getitem__, map(type, meanings))), np.uint8)
    series = np.repeat(np.arange(len(kinds)), counts)
    is_link, point_kinds = (kinds == _LINK) & (counts > 0), kinds[series]
    keys, rows = list(compress(meanings, is_link.tolist())), point_kinds == _LINK
    samples = Samples(keys, (np.cumsum(is_link, dtype=np.int32) - 1)[series[rows]], times[rows], values[rows])
    rows = np.flatnonzero(point_kinds == _PORT)
    said = map(texts.get, rows.tolist(), values[rows].tolist())
    ports = map(meanings.__getitem__, series[rows].tolist())
    samples.reports = list(zip(ports, times[rows].tolist(), said, strict=True))
    if len(nameless := series[point_kinds == _NAMELESS]):
        samples.examples[Drop.BAD_NAME] = meanings[nameless[-1]].example
    unwanted = total - len(samples) - len(samples.reports) - len(nameless)
    samples.dropped = +Counter({Drop.NOT_SELECTED: unwanted, Drop.BAD_NAME: len(nameless)})
    return samples
