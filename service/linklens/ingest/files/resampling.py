"""Turns series into windows by the live feeds' arithmetic, a few links at a time."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np

from linklens.ingest.choice import LinkChoice
from linklens.ingest.facts import LinkFacts
from linklens.ingest.files.series import Series
from linklens.ingest.files.steps import fits_grid
from linklens.ingest.samples import (
    OCTETS,
    Drop,
    Samples,
    counted_as,
    key_link,
    key_meter,
    key_part,
    series_key,
)
from linklens.ingest.table import SIGNAL_PARTS, Part, Table
from linklens.naming.links import parse_link
from linklens.naming.units import BITS_PER_SECOND

# Converting a reading takes about a hundred bytes.
_READINGS_AT_ONCE = 250_000
# More would wait for the interpreter's lock.
_THREADS = 3

# By the key of each series.
Group = dict[str, Series]


class Resampler:
    """Its results are series whose readings are windows. It notes what was dropped, and learned of the links.

    The compiled code is loaded late, since files that are windows already can do without.
    """

    def __init__(self, window_seconds: int, links: LinkChoice) -> None:
        self.dropped = Counter[Drop]()
        # For each part, the first of the files that were read together with a loss.
        self.dropped_from: dict[Part, Path] = {}
        self.facts: dict[str, LinkFacts] = {}
        self._window, self._links = window_seconds, links

    def rates(self, series: list[Series]) -> Iterator[Series]:
        """From rates of one step. Those that are windows already keep their exact values."""
        distinct = {id(one.times): one for one in series}
        if all(fits_grid(one, self._window * 1000) for one in distinct.values()):
            return iter(series)
        keys = (series_key(str(number), "gauge") for number in range(len(series)))
        return self._windows([{key: one} for key, one in zip(keys, series, strict=True)], series[0].step_ms)

    def counters(self, series: list[Series]) -> Iterator[Series]:
        """A link's counters are judged together, and so are those of a feed's device."""
        together: defaultdict[object, Group] = defaultdict(dict)
        counted = {one.link: number for number, one in enumerate(series) if not (one.part or one.feed_key)}
        for number, one in enumerate(series):
            if one.feed_key:
                together[parse_link(one.link).device][one.feed_key] = one
                continue
            # A counter that never nears 2³² has not wrapped there, whatever its width.
            bits = 32 if 2**31 <= one.values.max() < 2**32 else 64
            # Without the link's bytes beside it, it passes for a link.
            link, part = (counted[one.link], one.part) if one.link in counted else (number, Part.TRAFFIC)
            together[link][series_key(str(link), counted_as(one.part), bits, part=part)] = one
        return self._windows(list(together.values()), None)

    def _windows(self, parts: list[Group], step_ms: int | None) -> Iterator[Series]:
        groups, size = list[Group](), _READINGS_AT_ONCE
        for part in parts:
            if size >= _READINGS_AT_ONCE:
                groups.append({})
                size = 0
            groups[-1] |= part
            size += sum(
                len(one.times) * max(1, one.step_ms // (self._window * 1000)) for one in part.values()
            )
        with ThreadPoolExecutor(_THREADS) as pool:
            tables = pool.map(partial(self._table, step_ms), groups)
            for group, (table, dropped) in zip(groups, tables, strict=True):
                yield from self._series(group, table, dropped)

    def _table(self, step_ms: int | None, group: Group) -> tuple[Table, Counter[Drop]]:
        from linklens.ingest.counters.bulk import samples_to_table

        samples = Samples(
            list(group),
            np.repeat(np.arange(len(group), dtype=np.int32), [len(one.times) for one in group.values()]),
            np.concatenate([one.times for one in group.values()]),
            np.concatenate([one.values for one in group.values()]),
            reports=[report for key, one in group.items() if key == one.feed_key for report in one.reports],
        )
        wide = [key for key, one in group.items() if not one.feed_key and one.values.max() >= 2**32]
        loads = {
            key_link(key): self._links.loads.get(one.link) for key, one in group.items() if not key_part(key)
        }
        return samples_to_table(samples, self._window, (), step_ms, wide, loads.get)

    def _series(self, group: Group, table: Table, dropped: Counter[Drop]) -> Iterator[Series]:
        keys = {key_link(key): key for key in group if not key_part(key)}
        self.dropped += dropped
        for one in group.values() if dropped else ():
            self.dropped_from.setdefault(one.part, one.path)
        self.facts |= {name: facts for link, facts in table.facts.items() if (name := self._links.name(link))}
        times = table.times * 1000
        for column, link in enumerate(table.links):
            # Series of one name that disagree have become links of their own.
            one = group[key := keys.get(link) or next(iter(keys.values()))]
            one = one._replace(link=one.link if link in keys else self._links.name(link) or "", times=times)
            unit = BITS_PER_SECOND if key_meter(key) in OCTETS else one.unit
            yield one._replace(values=table.values[:, column], unit=unit)
            for signal, values in table.signals.items():
                yield one._replace(values=values[:, column], part=SIGNAL_PARTS[signal])
