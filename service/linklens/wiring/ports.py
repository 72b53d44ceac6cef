"""The ports and devices that the names of links spell out."""

import re
from collections.abc import Sequence

import numpy as np

from linklens.arrays import Flags, Integers
from linklens.naming.links import parse_link, reverses

_UNIT = re.compile(r"(.+)\.(\d+)")
_AGGREGATE = re.compile(
    r"(ae|be|po|trk|lagg?|bond(ing)?|bundle(-ether)?|port-?channel|eth-trunk|\w+-aggregation)[ _-]?\d", re.I
)


class Ports:
    """A port is the pair of links DEVICE:PORT:in and DEVICE:PORT:out. -1 stands for none.

    Attributes:
        device: [links], the number of the device of each link that has a way.
        is_in: [links].
        twin: [links], the other way of the same port.
        anchors: [devices], the lowest column of each.
        numbers: of the ports by name, in the order of the names.
        ends: [2, ports], the columns of each port's `in` and `out`.
        is_unit: [ports], whether it is named as a sub-interface.
        has_parent: [ports], whether the port above such a sub-interface is there too.
        is_aggregate: [ports], whether it is named as vendors name bundles.
    """

    def __init__(self, links: Sequence[str]) -> None:
        parts, devices = list(map(parse_link, links)), dict[str, int]()
        of_links = (
            devices.setdefault(device, len(devices)) if way and device and device != port else -1
            for device, port, way in parts
        )
        self.device, others = np.fromiter(of_links, np.int64), np.array(reverses(links), np.int64)
        self.is_in = (self.device >= 0) & np.array([each.way == "in" for each in parts], np.bool_)
        self.twin = np.where((self.device >= 0) & (others != np.arange(len(links))), others, -1)
        inputs = sorted((parts[x].port, x) for x in np.flatnonzero(self.is_in & (self.twin >= 0)).tolist())
        self.numbers = names = {name: number for number, (name, _) in enumerate(inputs)}
        columns = np.array([column for _, column in inputs], np.int64)
        self.ends = np.column_stack([columns, self.twin[columns]]).T
        numbers, first = np.unique(self.device, return_index=True)
        self.anchors = first[numbers >= 0]
        found = {parts[column].port for column in np.flatnonzero(self.device >= 0).tolist()}
        units = [_UNIT.fullmatch(name) for name in names]
        self.has_parent = np.array([bool(unit and unit[1] in found) for unit in units], np.bool_)
        # Unit 0 stands for its whole port, and some vendors put dots where others put slashes.
        is_vlan = [bool(unit and "/" in unit[1] and unit[2] != "0") for unit in units]
        self.is_unit: Flags = self.has_parent | np.array(is_vlan, np.bool_)
        prefixes = [len(device) + 1 for device in devices]
        starts = [prefixes[device] for device in self.device[self.ends[0]].tolist()]
        self.is_aggregate = np.array(
            [bool(match) for match in map(_AGGREGATE.match, names, starts)], np.bool_
        )

    def by_port(self, pointers: Integers) -> Integers:
        """Turns a column for each link into a port for each port."""
        port = np.full(len(self.device) + 1, -1)
        port[self.ends] = np.arange(self.ends.shape[1])
        found: Integers = port[pointers[self.ends[0]]]
        return found

    def by_link(self, pointers: Integers, *, crossed: bool = False) -> Integers:
        """Turns a port for each port into a column for each link, of the same way or the other."""
        columns = np.full(len(self.device), -1)
        columns[self.ends] = np.where(pointers >= 0, self.ends[:: -1 if crossed else 1, pointers], -1)
        return columns
