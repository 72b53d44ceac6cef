"""The networks that are in memory, within a bound on their total size."""

from collections import OrderedDict

from linklens.monitor.monitor import Monitor

# About 5 GB if all their counters are polled. What every network needs weighs as much as 40 more links.
_MOST_LINKS = 70_000
_BASE_WEIGHT = 40
_ROUTING_ENTRIES_PER_LINK = 20


class MonitorCache:
    """A monitor leaves it while in use, so that a failure leaves nothing half-changed here."""

    def __init__(self) -> None:
        self._entries: OrderedDict[str, tuple[Monitor, int]] = OrderedDict()
        self._weight = 0

    def peek(self, name: str) -> Monitor | None:
        entry = self._entries.get(name)
        return entry[0] if entry else None

    def widest_first(self) -> list[Monitor]:
        return [monitor for monitor, _ in sorted(self._entries.values(), key=lambda entry: -entry[1])]

    def take(self, name: str) -> Monitor | None:
        monitor, weight = self._entries.pop(name, (None, 0))
        self._weight -= weight
        return monitor

    def keep(self, monitor: Monitor | None) -> None:
        if monitor is None:
            return
        routing = monitor.journal.state.routing_entries // _ROUTING_ENTRIES_PER_LINK
        weight = _BASE_WEIGHT + max(len(monitor.journal.roster.names), routing)
        self._entries[monitor.turn.name] = (monitor, weight)
        self._weight += weight
        while self._weight > _MOST_LINKS and len(self._entries) > 1:
            self.take(self._least_recent().turn.name)

    def forget_unused_since(self, time: float) -> None:
        while self._entries and self._least_recent().turn.now < time:
            self.take(self._least_recent().turn.name)

    def _least_recent(self) -> Monitor:
        return next(iter(self._entries.values()))[0]
