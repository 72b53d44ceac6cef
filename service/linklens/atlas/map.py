"""The devices, the trunks between them and the places of incidents. The console and the report draw it."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel, Field

from linklens.arrays import Floats
from linklens.atlas.placing import Places, place
from linklens.naming.links import parse_link
from linklens.naming.units import readable
from linklens.wiring.relations import Wiring

# Placing them takes time and memory for each pair.
MOST_DEVICES = 1000

Pair = tuple[str, str]


class Device(BaseModel):
    name: str
    x: float = Field(description="In hops, like y. It is kept as the wiring changes.")
    y: float


class Trunk(BaseModel):
    """All cables between two devices."""

    ends: Pair
    cables: list[Pair]
    bundles: list[str] = Field(description="The ports of the bundles that they are members of.")
    link: str = Field(description="The fullest direction of any of its cables.")
    share: float | None = Field(description="Of that link's capacity.")
    load: float | None = Field(description="Of all its cables, in the busier direction.")
    text: str = Field(description="All this in one line.")


class Mark(BaseModel):
    """The place of an incident."""

    incident: int
    summary: str
    is_page: bool
    place: list[str]
    devices: list[str] = Field(default=[], description="Those of its place that are on none of `trunks`.")
    trunks: list[Pair] = []


class Map(BaseModel):
    devices: list[Device]
    trunks: list[Trunk]
    marks: list[Mark]
    left_out: int = Field(description="Devices with no known cable, and the least wired of over 1,000.")

    def around(self, devices: set[str]) -> "Map":
        """These devices and their neighbours, where they stand in the whole."""
        near = devices.union(*(each.ends for each in self.trunks if devices.intersection(each.ends)))
        return Map(
            devices=[each for each in self.devices if each.name in near],
            trunks=[each for each in self.trunks if near.issuperset(each.ends)],
            marks=[each for each in self.marks if near & devices_of(each)],
            left_out=0,
        )


class Loads(NamedTuple):
    """By column, both in `unit`."""

    values: Floats
    capacity: Floats
    unit: str | None


def devices_of(mark: Mark) -> set[str]:
    return {*mark.devices, *(end for ends in mark.trunks for end in ends)}


def trunks_of(names: Sequence[str], wiring: Wiring) -> dict[Pair, list[int]]:
    """For each two devices on the map, the columns of the cables between them."""
    between, is_bundle = defaultdict[Pair, list[int]](list), wiring.is_bundle
    for column in np.flatnonzero((wiring.far >= 0) & ~(is_bundle | is_bundle[wiring.far])).tolist():
        one, other = sorted(str(parse_link(names[each]).device) for each in (column, wiring.far[column]))
        if one != other:
            between[one, other].append(column)
    degrees = Counter(end for ends in sorted(between) for end in ends)
    kept = {name for name, _ in degrees.most_common(MOST_DEVICES)}
    return {ends: between[ends] for ends in sorted(between) if kept >= {*ends}}


def draw_map(
    names: Sequence[str], wiring: Wiring, loads: Loads, marks: Sequence[Mark], before: Places = ()
) -> Map:
    between, parts = trunks_of(names, wiring), map(parse_link, names)
    trunks = [_trunk(ends, columns, names, wiring, loads) for ends, columns in between.items()]
    places = {name: (x, y) for name, x, y in place(frozenset(between), before)}
    on_trunk = {port: x.ends for x in trunks for ports in (x.bundles, *x.cables) for port in ports}
    device_of = {name: x.device for x in parts if x.way and x.device for name in (x.port, x.device)}
    placed = []
    for mark in marks:
        devices = sorted({device_of[x] for x in mark.place if x in device_of and x not in on_trunk})
        crossed = sorted({on_trunk[each] for each in mark.place if each in on_trunk})
        placed.append(mark.model_copy(update={"devices": devices, "trunks": crossed}))
    if places:
        _add_beneath(places, sorted({name for mark in placed for name in mark.devices}.difference(places)))
    return Map(
        devices=[Device(name=name, x=x, y=y) for name, (x, y) in places.items()],
        trunks=trunks,
        marks=placed,
        left_out=len(set(device_of.values()).difference(places)),
    )


def _add_beneath(places: dict[str, tuple[float, float]], names: list[str]) -> None:
    """A device with no known cable is shown while it has an incident."""
    (left, _), (right, bottom) = np.min([*places.values()], axis=0), np.max([*places.values()], axis=0)
    for number, name in enumerate(names):
        row, column = divmod(number, int(right - left) + 1)
        places[name] = left + column, bottom + (1 + row) / 2


def _trunk(ends: Pair, columns: list[int], names: Sequence[str], wiring: Wiring, loads: Loads) -> Trunk:
    cables, carried = set(), dict[tuple[bool, Pair], float]()
    for column in columns:
        own, far = parse_link(names[column]), parse_link(names[wiring.far[column]])
        is_first = own.device == ends[0]
        cables.add(cable := (own.port, far.port) if is_first else (far.port, own.port))
        # Either end may speak for a cable whose other end has no reading.
        carried[is_first == (own.way == "out"), cable] = np.fmax(*loads.values[[column, wiring.far[column]]])
    values, shares = loads.values[columns], loads.values[columns] / loads.capacity[columns]
    fullest = np.lexsort(np.nan_to_num([values, shares], nan=-1))[-1]
    ways = (np.nansum([x for (way, _), x in carried.items() if way == each]) for each in (True, False))
    load = None if np.isnan(values).all() else float(max(ways))
    share = float(shares[fullest]) if np.isfinite(shares[fullest]) else None
    text = f"{ends[0]} – {ends[1]}: {'no reading' if load is None else readable(load, loads.unit)}"
    text += f" on {len(cables)} cables" if len(cables) > 1 else ""
    text += "" if share is None else f", {'the fullest ' * (len(cables) > 1)}at {share:.0%}"
    bundles = sorted({parse_link(names[each]).port for each in wiring.bundle[columns].tolist() if each >= 0})
    link = names[columns[fullest]]
    return Trunk(
        ends=ends, cables=sorted(cables), bundles=bundles, link=link, share=share, load=load, text=text
    )
