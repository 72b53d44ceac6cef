"""The wiring as the pager asks about it: devices, ports, and what lies between two of them."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Sequence
from functools import cached_property

from linklens.naming.links import LinkName, parse_link
from linklens.wiring.relations import Wiring


class Layout:
    """Links are columns. It works for a network with no known wiring too, from the names alone."""

    def __init__(self, names: Sequence[str], wiring: Wiring) -> None:
        self.names, self.wiring = names, wiring
        self.far: list[int] = wiring.far.tolist()
        self.bundle: list[int] = wiring.bundle.tolist()
        self.bundles = set(wiring.is_bundle.nonzero()[0].tolist())
        self._related: list[int] = ((wiring.far >= 0) | (wiring.bundle >= 0)).nonzero()[0].tolist()

    @cached_property
    def parts(self) -> list[LinkName]:
        return list(map(parse_link, self.names))

    @cached_property
    def on_device(self) -> dict[str | None, list[int]]:
        links = defaultdict(list)
        for link, parts in enumerate(self.parts):
            links[parts.device].append(link)
        return dict(links)

    @cached_property
    def cabled(self) -> dict[str | None, list[int]]:
        """The links of each device whose far end is known. A device that has none is left out."""
        cabled = {device: [x for x in links if self.far[x] >= 0] for device, links in self.on_device.items()}
        return {device: links for device, links in cabled.items() if links}

    @cached_property
    def sites(self) -> list[Hashable]:
        """The same for all ends of all cables between two devices, and for a bundle and its members."""
        sites: list[Hashable] = [parts.port for parts in self.parts]
        for link in self._related:
            sites[link] = self._site(link)
        return sites

    def device(self, link: int) -> str | None:
        return self.parts[link].device

    def facing(self, link: int) -> str | None:
        """The device at the other end."""
        return self.device(self.far[link]) if self.far[link] >= 0 else None

    def is_wired(self, link: int) -> bool:
        return self.device(link) in self.cabled

    def is_edge(self, link: int) -> bool:
        """Whether it leads from a wired device to something that is not polled."""
        return self.is_wired(link) and not isinstance(self.sites[link], frozenset)

    def is_inner(self, link: int) -> bool:
        """Whether it joins two devices, of which its own is seen to pass on all that it gets."""
        links = self.on_device[self.device(link)]
        return self.is_wired(link) and not self.is_edge(link) and bool(self.wiring.balanced[links].any())

    def width(self, link: int) -> int:
        """The number of cables between which its traffic is shared."""
        return 1 if link in self.bundles else self._widths.get(self._lane(link), 1)

    def is_same_cable(self, link: int, other: int) -> bool:
        """For two links of one site. A bundle is one with each of its members."""
        ports = {self.parts[each].port for each in (link, *self.stand_ins(link))}
        return link in self.bundles or self.parts[other].port in ports

    @cached_property
    def _widths(self) -> Counter[Hashable]:
        return Counter(self._lane(link) for link in self._related if link not in self.bundles)

    def _lane(self, link: int) -> Hashable:
        return self.sites[link], self.ends(link), self.parts[link].way

    def _site(self, link: int) -> Hashable:
        for each in (link, self.bundle[link]):
            if each >= 0 and self.far[each] >= 0:
                return frozenset((self.device(each), self.facing(each)))
        return self.parts[self.bundle[link]].port

    def stand_ins(self, link: int) -> list[int]:
        """The links on which work takes this one down too: its far end, and the bundles of both."""
        ends = [each for each in (link, self.far[link]) if each >= 0]
        return [*ends[1:], *(self.bundle[each] for each in ends if self.bundle[each] >= 0)]

    def ends(self, link: int) -> tuple[str | None, str | None]:
        """The devices that its traffic comes from and goes to. None is outside."""
        own, other = self.device(link), self.facing(link)
        return (other, own) if self.parts[link].way == "in" else (own, other)

    def reach(self, devices: Collection[str | None], crosses: Callable[[int], bool]) -> set[str | None]:
        """These devices and those that they lead to, by cabled links that `crosses` allows."""
        found, waiting = set(devices), list(devices)
        while waiting:
            for link in self.cabled.get(waiting.pop(), ()):
                if (neighbour := self.facing(link)) not in found and crosses(link):
                    found.add(neighbour)
                    waiting.append(neighbour)
        return found
