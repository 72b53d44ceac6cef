"""Follows traffic through the wiring: which devices are dark, and where a load went or came from."""

import math
from collections import defaultdict
from collections.abc import Collection, Hashable

import numpy as np

from linklens.detect.adaptive.constants import COLLAPSE
from linklens.detect.faults import Fault
from linklens.paging.look import Look, Move
from linklens.paging.symptoms.signs import Symptom

# A change stands out at this many times its link's noise.
_CLEAR = 4
# Two changes are the same traffic if their sizes are within this factor.
_ALIKE = 1.3
# Framing and stale counters keep the two ends of a cable no further apart than this in one window.
_SAME = 0.05
# No more than this share of a small site's traffic stays within it.
_LOCAL = 0.25
# Traffic is seldom spread over more than three paths, so the largest has this share of it at least.
_MAIN_PART = 1 / 3


def dark_devices(look: Look, device: str | None, since: float) -> set[str | None]:
    """The device and those behind it, if none answers and no neighbour gets anything from it."""
    layout = look.layout

    def is_dark(each: str | None) -> bool:
        return each in layout.cabled and not look.answers(each, since) and not forwards(look, each)

    return layout.reach({device}, lambda link: is_dark(layout.facing(link))) if is_dark(device) else set()


def forwards(look: Look, device: str | None) -> bool:
    """Whether a neighbour is seen to get traffic from the device."""
    layout = look.layout
    sent = (link for link in layout.cabled.get(device, ()) if layout.parts[link].way == "out")
    return any(look.carries(layout.far[link]) for link in sent)


def island(look: Look, device: str | None) -> set[str | None]:
    """The device and those that it still reaches, if they have lost most others, and their traffic."""
    layout = look.layout
    if device not in look.islands:
        reached = layout.reach({device}, look.carries)
        is_few = 2 * len(reached) <= len(layout.reach({device}, lambda _: True))
        # A cable that was idle until now is not known for one, so the traffic has the last word.
        read = [each for each in edges_of(look, reached) if look.load(each) is not None]
        has_starved = look.observed[read].sum() < _LOCAL * look.expected[read].sum()
        look.islands[device] = reached if is_few and has_starved else set()
    return look.islands[device]


def stranded(look: Look, *devices: str | None) -> int:
    """How many edge ports have fallen silent where these devices are cut off."""
    islands = set().union(*(island(look, device) for device in devices))
    return len({look.layout.sites[each] for each in edges_of(look, islands) if look.is_silent(each)})


def edges_of(look: Look, devices: Collection[str | None]) -> list[int]:
    """Their links to the outside that should be carrying traffic."""
    layout = look.layout
    return [x for device in devices for x in layout.on_device[device] if layout.is_edge(x) and look.usual(x)]


def lies_on_path(look: Look, link: int, root: int) -> bool:
    """Whether what a link has lost used to pass `root`: a path of links that lost as much joins the two."""
    layout, lost = look.layout, -look.excess(link)

    def has_fallen(each: int) -> bool:
        return layout.parts[each].way == "out" and -look.excess(each) * layout.width(each) >= lost / 2

    (sender, receiver), (root_sender, root_receiver) = layout.ends(link), layout.ends(root)
    pairs = ((root_receiver, sender), (receiver, root_sender))
    return any(
        None not in (start, goal) and goal in layout.reach({start}, has_fallen) for start, goal in pairs
    )


def counts_on(look: Look, link: int) -> bool:
    """Whether a link that shows nothing is seen to carry on, so that only its counter has failed."""
    layout, far, reverse = look.layout, look.layout.far[link], look.reverse(link)
    if far < 0:
        device = layout.device(link)
        return forwards(look, device) and not any(map(look.carries, layout.on_device[device]))
    if look.is_down(link) or not look.carries(far):
        return False
    if layout.parts[link].way == "out" or look.load(link) is None:
        return True
    if reverse is not None and not look.carries(reverse) and look.carries(layout.far[reverse]):
        return True
    # What the far end sends may be lost on the way, unless the device passes it on.
    counted = [each for each in layout.on_device[layout.device(link)] if layout.wiring.balanced[each]]
    surplus = sum((look.load(x) or 0.0) * (1 if layout.parts[x].way == "out" else -1) for x in counted)
    return surplus > (look.load(far) or 0.0) / 2


def counterpart(look: Look, link: int, size: float) -> Move | None:
    """The link that has made up for a change of this size, if one clearly has.

    Traffic from a cable may spread over several others. From elsewhere it must be found whole.
    """
    layout, own = look.layout, look.layout.parts[link]
    is_cable = layout.is_wired(link) and not layout.is_edge(link)
    sort = -math.copysign(1, size), own.way, layout.is_wired(link), is_cable
    if sort not in look.moves:
        look.moves[sort] = _moves(look, *sort)
    moves = [move for move in look.moves[sort] if move.link != link]
    if is_cable:
        # Of the hops of a detour, the first says most.
        large = [Move(x, min(taken, abs(size))) for x, taken in moves if taken > _MAIN_PART * abs(size)]
        return max(large, key=lambda x: (layout.device(x.link) == own.device, x.size), default=None)
    alike = [move for move in moves if is_alike(move.size, size) and _is_mirrored(look, link, move.link)]
    return min(alike, key=lambda move: abs(move.size - abs(size)), default=None)


def _moves(look: Look, direction: float, way: str | None, is_wired: bool, is_cable: bool) -> list[Move]:
    """The clear changes in this direction that could make up for one on a link of this sort."""
    layout, clear = look.layout, (look.deviation * direction > _CLEAR).nonzero()[0].tolist()
    if is_wired:
        like = [x for x in clear if layout.parts[x].way == way and _leads_outside(look, x, clear) != is_cable]
    else:
        # Among links that are not known to be related, a burst must also be new for its link.
        faults, recovering = look.verdicts.fault[look.row], Fault.RECOVERING.value
        like = [x for x in clear if look.is_glance or faults.item(x) > recovering]
    sites: defaultdict[Hashable, list[int]] = defaultdict(list)
    for other in like:
        if other not in layout.bundles:
            sites[layout.sites[other], layout.device(other), layout.parts[other].way].append(other)
    return [Move(links[0], abs(sum(map(look.excess, links)))) for links in sites.values()]


def _leads_outside(look: Look, link: int, changed: list[int]) -> bool:
    """A cable that was idle until now is not known for one, but its far end wakes with it."""
    layout, own = look.layout, look.layout.parts[link]
    if not layout.is_edge(link) or look.usual(link) > COLLAPSE * look.excess(link):
        return layout.is_edge(link)
    ends = (x for x in changed if layout.parts[x].way != own.way and layout.device(x) != own.device)
    return not any(
        layout.is_edge(x) and math.isclose(look.observed[x], look.observed[link], rel_tol=_SAME) for x in ends
    )


def may_have_taken(look: Look, link: int, dead: int, in_part: bool) -> bool:
    """Whether a link has gained what a dead one has lost, as far as that is known, or else a part of it."""
    width = look.layout.width
    gained, lost = look.excess(link) * width(link), look.usual(dead) * width(dead)
    doubt = (_ALIKE - 1) * lost + _CLEAR * float(np.fmax(look.verdicts.noise[look.row, dead], 0))
    return (0 if in_part else max(lost - doubt, _MAIN_PART * lost)) < gained < lost + doubt


def source(look: Look, victim: int, size: float) -> int | None:
    """The port at the network's edge by which most of a flood comes in, unless another's blurs that."""
    layout = look.layout
    if not layout.is_edge(victim) or layout.parts[victim].way != "out":
        return None
    risen = np.flatnonzero(
        (look.deviation > _CLEAR) & (look.observed - look.expected > _MAIN_PART * size)
    ).tolist()
    entries = [link for link in risen if layout.parts[link].way == "in" and layout.is_edge(link)]
    floods = (link for link, symptom in look.signs if symptom == Symptom.FLOODED and layout.is_edge(link))
    has_rival = any(layout.parts[x].way == "out" and layout.sites[x] != layout.sites[victim] for x in floods)
    return None if has_rival and entries[1:] else max(entries, key=look.excess, default=None)


def is_alike(size: float, other: float) -> bool:
    return abs(size) < _ALIKE * abs(other) and abs(other) < _ALIKE * abs(size)


def _is_mirrored(look: Look, link: int, other: int) -> bool:
    """Some port of many bursts by the right amount by chance, but not in both directions."""
    back, other_back = look.reverse(link), look.reverse(other)
    if back is None or other_back is None or look.carries(back) or not look.usual(back):
        return True
    return look.excess(other_back) > _MAIN_PART * look.usual(back)
