"""Decides which incidents are worth waking someone for."""

import math
from dataclasses import asdict, dataclass
from typing import Any

from linklens.detect.adaptive.constants import PAGE_FLOOR, SIZE_WEIGHT
from linklens.detect.settings import WEEK


def claim_of(surprise: float, share: float) -> float:
    """A fault's claim to a page. `share` is its link's load over that of the network's largest."""
    return surprise * math.pow(min(share, 1.0), SIZE_WEIGHT) if surprise >= PAGE_FLOOR else 0.0


@dataclass(slots=True)
class _Account:
    time: int
    # The pages that the budget has not earned back yet.
    spent: float = 0.0
    # The pages of about the last week, those for hard faults included.
    recent: float = 0.0


class Budget:
    """The pages left to the network, and to each group that has its own.

    They are earned at the rate that is set, and a week's worth can be saved up. The more pages there have
    been of late, the stronger a claim must be. Otherwise mild faults would spend them before a grave one.
    """

    def __init__(self, saved: dict[str, Any] | None = None) -> None:
        self._accounts = {name: _Account(**account) for name, account in (saved or {}).items()}

    def to_dict(self) -> dict[str, Any]:
        return {name: asdict(account) for name, account in self._accounts.items()}

    def grant(self, name: str, pages_per_week: float, time: int, claim: float) -> bool:
        """Spends a page if the claim has earned one. A hard fault's claim is infinite, and costs none."""
        before = self._accounts.get(name, _Account(time))
        weeks = max(time - before.time, 0) / WEEK
        spent, recent = max(before.spent - weeks * pages_per_week, 0.0), before.recent * math.exp(-weeks)
        if claim < math.inf:
            is_left = spent + 1 <= max(pages_per_week, 1)
            if not is_left or claim * pages_per_week <= PAGE_FLOOR * recent:
                return False
            spent += 1
        self._accounts[name] = _Account(time, spent, recent + 1)
        return True
