"""The demo's ISP as a surveyor sees it, with ways to spoil what it is shown."""

from collections import defaultdict
from functools import cache

import numpy as np

from linklens.evaluate.datasets.isp import Event, isp_traffic
from linklens.evaluate.datasets.isp_network import CABLES
from linklens.wiring.surveyor import Surveyor

DAY = 144
STANDBY = ("north:et-0/1/0", "south:Fo0/1/0")
BUSY_CABLES = sorted(set(CABLES) - {STANDBY})
# Events begin on the fifth day, and last for these rows.
START, END = 4 * DAY + 60, 4 * DAY + 96


def event(kind, place, size=None, hours=(END - START) / 6):
    return Event(kind, place, START / 6, hours, size)


@cache
def _table(events, seed):
    return isp_traffic(1, seed, events=events)[0]


class Feed:
    def __init__(self, *events, seed=0):
        table = _table(events, seed)
        self.links, self.times = list(table.links), table.times
        self.counters = {name: each.copy() for name, each in ({"bits": table.values} | table.signals).items()}

    def columns(self, *prefixes):
        return [column for column, link in enumerate(self.links) if link.startswith(prefixes)]

    def without(self, *names):
        """Each name is a counter's, or the start of links' names."""
        kept = np.setdiff1d(np.arange(len(self.links)), self.columns(*names))
        self.links = [self.links[column] for column in kept]
        self.counters = {name: each[:, kept] for name, each in self.counters.items() if name not in names}
        return self

    def scale(self, prefix, rows, factor):
        for values in self.counters.values():
            values[rows, self.columns(prefix)] *= np.reshape(factor, (-1, 1))
        return self

    def add(self, port, like, share=1.0, crossed=False):
        """A new port with a share of another's traffic, or of what it would have as that one's far end."""
        self.links += [f"{port}:in", f"{port}:out"]
        columns = self.columns(f"{like}:")[:: -1 if crossed else 1]
        for name, values in self.counters.items():
            self.counters[name] = np.hstack([values, values[:, columns] * share])
        return self

    def swap(self, one, other, row):
        columns = self.columns(f"{one}:") + self.columns(f"{other}:")
        for values in self.counters.values():
            values[row:, columns] = values[row:, np.roll(columns, 2)]
        return self

    def stale(self, seconds):
        random = np.random.default_rng(0)
        for router in sorted({link.partition(":")[0] for link in self.links}):
            self.scale(
                f"{router}:", slice(None), 1 + np.diff(random.normal(0, seconds, len(self.times) + 1)) / 600
            )
        return self

    def renamed(self):
        """Gives the ports names that say nothing, and returns their old names by the new."""
        ports = sorted({link.rpartition(":")[0] for link in self.links})
        numbers = np.random.default_rng(0).permutation(len(ports))
        new = {
            port: f"{port.partition(':')[0]}:p{number}" for port, number in zip(ports, numbers, strict=True)
        }
        self.links = [f"{new[port]}:{way}" for port, _, way in (link.rpartition(":") for link in self.links)]
        return {name: port for port, name in new.items()}

    def surveyor(self):
        return Surveyor(self.links, 600)

    def losses(self, surveyor=None, rows=slice(0, None), learn=True):
        """For each link, or device by its name alone, the entries as (row, share, lasted, in_packets)."""
        surveyor, found = surveyor or self.surveyor(), defaultdict(list)
        signals = {name: values[rows] for name, values in self.counters.items()}
        times, bits = self.times[rows], signals.pop("bits")
        for stretch, _, losses in surveyor.process(times, bits, signals, np.full(len(times), learn)):
            for row, link, is_device, *rest in zip(*losses, strict=True):
                place = self.links[link].partition(":")[0] if is_device else self.links[link]
                found[place].append((rows.start + stretch.start + row, *rest))
        return dict(found)

    def wiring(self, until=None):
        surveyor = self.surveyor()
        self.losses(surveyor, slice(0, until))
        return surveyor.wiring

    def cables(self, until=None):
        return self.wiring(until).cables(self.links)
