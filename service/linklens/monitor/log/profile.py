"""What the entries of a network's log have set, apart from its links and its model."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from pydantic import BaseModel

from linklens.arrays import Flags, Integers
from linklens.monitor.settings import Maintenance, NetworkSettings, shares_of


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

    def learnable(self, times: Integers) -> Flags:
        """Which windows touch no period that is excluded from training."""
        learnable = np.ones(len(times), np.bool_)
        for period in self.maintenance.values():
            if period.exclude:
                learnable &= ~self._touches(period, times)
        return learnable

    def mutes(self, time: int) -> bool:
        return any(period.mute and self._touches(period, time) for period in self.maintenance.values())

    def _touches(self, period: Maintenance, times: Any) -> Any:
        return (times > period.start - self.settings.window_seconds) & (times < period.end)
