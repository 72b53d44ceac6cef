"""What the entries of a network's log have set, apart from the model."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import orjson
from numpy.typing import NDArray
from pydantic import BaseModel

from linklens.monitor.settings import Maintenance, NetworkSettings, shares_of


@dataclass(slots=True)
class Links:
    # Every link that the network ever had, in the order of the stored arrays. It only grows.
    columns: list[str] = field(default_factory=list)
    # The links in service, in the order of a posted array.
    active: list[str] = field(default_factory=list)
    # Earlier names, under which a feed may go on reporting.
    aliases: dict[str, str] = field(default_factory=dict)

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        return cls(**orjson.loads(data))

    def positions(self) -> dict[str, int]:
        """The column of each name and earlier name."""
        columns = {name: column for column, name in enumerate(self.columns)}
        return {old: columns[new] for old, new in self.aliases.items()} | columns

    def retired(self) -> list[str]:
        active = set(self.active)
        return [name for name in self.columns if name not in active]

    def activate(self, names: Iterable[str]) -> list[str]:
        """Put links at the end of the active ones. Returns those that are new to the network."""
        known = set(self.columns)
        new = []
        for name in names:
            self.active.append(name)
            self.aliases.pop(name, None)
            if name not in known:
                new.append(name)
        self.columns += new
        return new

    def rename(self, old: str, new: str) -> None:
        self.columns = [new if name == old else name for name in self.columns]
        self.active = [new if name == old else name for name in self.active]
        self.aliases = {alias: new if name == old else name for alias, name in self.aliases.items()}
        self.aliases[old] = new
        self.aliases.pop(new, None)


class Profile(BaseModel):
    settings: NetworkSettings = NetworkSettings()
    # Keyed by the position of the entry that made each.
    maintenance: dict[int, Maintenance] = {}

    def update_settings(self, changed: Mapping[str, Any]) -> None:
        self.settings = NetworkSettings.model_validate(dict(self.settings) | dict(changed))

    def rename_in_routing(self, old: str, new: str) -> None:
        routing = self.settings.routing
        if routing:
            renamed = {
                flow: {new if link == old else link: share for link, share in shares_of(path).items()}
                for flow, path in routing.items()
            }
            self.update_settings({"routing": renamed})

    def learnable(self, times: NDArray[np.int64]) -> NDArray[np.bool_] | None:
        """Which windows touch no period that is excluded from training. None means all."""
        periods = [period for period in self.maintenance.values() if period.exclude]
        if not periods:
            return None
        learnable: NDArray[np.bool_] = ~np.logical_or.reduce([self._touches(each, times) for each in periods])
        return learnable

    def mutes(self, time: int) -> bool:
        return any(period.mute and self._touches(period, time) for period in self.maintenance.values())

    def _touches(self, period: Maintenance, times: Any) -> Any:
        return (times > period.start - self.settings.window_seconds) & (times < period.end)
