"""Which links of a history are wanted, and under what names."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from linklens.ingest.table import Table
from linklens.naming.links import same_name
from linklens.naming.patterns import link_matcher


@dataclass(frozen=True)
class LinkChoice:
    """`names` renames links, or the part of their names up to a colon. The patterns see the new names.

    `loads` are the bit/s that links of these names are known to carry. A 32-bit counter may hide that.
    """

    names: Mapping[str, str] = field(default_factory=dict, hash=False)
    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    loads: Mapping[str, float] = field(default_factory=dict, hash=False)

    def name(self, link: str) -> str | None:
        """The link's new name, or None if it is not wanted."""
        link = same_name(link)
        start = link if self.names else ""
        while start and start not in self.names:
            start = start.rpartition(":")[0]
        link = self.names[start] + link.removeprefix(start) if start else link
        is_included = not self.include or link_matcher(self.include)(link)
        return link if is_included and not link_matcher(self.exclude)(link) else None

    def load(self, link: str) -> float | None:
        return self.loads.get(self.name(link) or "")

    def none_left(self, example: str) -> ValueError:
        name = LinkChoice(self.names).name(example)
        return ValueError(f"--include and --exclude leave no link; the links are named like {name!r}")

    def apply(self, table: Table) -> Table:
        """Links that get the same name become one, unless they overlap."""
        columns = defaultdict(list)
        for column, link in enumerate(table.links):
            if name := self.name(link):
                columns[name].append(column)
        if not columns:
            raise self.none_left(table.links[0])
        if tuple(columns) == table.links:
            return table
        for name, own in columns.items():
            if (np.isfinite(table.values[:, own]).sum(axis=1) > 1).any():
                first, second = (table.links[column] for column in own[:2])
                raise ValueError(f"--names calls both {first!r} and {second!r} {name!r}, but they overlap")
        table = table.mapped(
            lambda values: np.column_stack([np.fmax.reduce(values[:, own], 1) for own in columns.values()]),
            links=tuple(columns),
            facts={name: each for link, each in table.facts.items() if (name := self.name(link))},
        )
        return table.rows(np.asarray(~np.isnan(table.values).all(axis=1)))
