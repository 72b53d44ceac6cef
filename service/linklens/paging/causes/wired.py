"""What the wiring says of a new symptom and an open incident."""

from linklens.detect.adaptive.constants import BRIEF, LONG, NEGLIGIBLE
from linklens.paging.causes import traces
from linklens.paging.causes.cause import Cause, Role, is_upward, sort_of
from linklens.paging.symptoms.signs import DEAD, MILD, UPWARD, Key, Sign, Symptom


def at_same_site(sign: Sign, key: Key, cause: Cause) -> Role | None:
    """For a member on the same port, bundle or trunk."""
    (link, symptom), member, layout = key, cause.incident.members[key], cause.look.layout
    apart, pause = abs(sign.onset - member.onset), sign.onset - (member.calm_since or sign.onset)
    if symptom == Symptom.FULL and pause > BRIEF:
        return None
    role = Role.FOLLOWER if member.follows or sign.link in layout.bundles else Role.ROOT
    if symptom in MILD:
        has_turned = apart > 0 and link == sign.link and is_upward(symptom) != is_upward(sign.symptom)
        if apart > LONG or has_turned:
            return None
        if sign.symptom in MILD:
            return role
        if not member.follows:
            return Role.ROOT
        # Harm on a link that only followed is looked at anew, unless it is more of the same.
        return Role.ROOT if cause.roots and cause.is_like(sign) and not layout.is_wired(link) else None
    if sign.symptom in MILD:
        return Role.FOLLOWER
    if member.follows and sort_of(symptom) != sort_of(sign.symptom):
        return None
    if layout.is_same_cable(sign.link, link):
        return role if apart <= LONG or sort_of(sign.symptom) <= sort_of(symptom) else None
    if not cause.are_as_quiet(link, sign.link) or not cause.began_with(sign, member.onset):
        return None
    # The other cables of a trunk fill up with the traffic of a dead one.
    return Role.FOLLOWER if sign.symptom in UPWARD and symptom in DEAD else role


def elsewhere(sign: Sign, cause: Cause) -> Role | None:
    """For a symptom and a cause that are both on wired devices."""
    layout, device = cause.look.layout, cause.look.layout.device(sign.link)
    if cause.symptom in DEAD and sign.symptom in (*DEAD, Symptom.VANISHED) and _is_in_the_dark(sign, cause):
        return Role.ROOT if sign.symptom in DEAD and sign.link not in layout.bundles else Role.FOLLOWER
    if sign.symptom == Symptom.LEAKING and cause.symptom in UPWARD:
        return Role.FOLLOWER if _passes_for_a_leak(device, cause) else None
    if cause.symptom in DEAD and _follows_from_death(sign, cause):
        return Role.FOLLOWER
    if not cause.is_harm or abs(sign.onset - cause.onset) > LONG:
        return None
    if sign.symptom in MILD and not layout.is_edge(sign.link):
        return Role.FOLLOWER
    if (
        cause.symptom == Symptom.FLOODED
        and sign.symptom in UPWARD
        and (role := _on_path_of_flood(sign, cause))
    ):
        return role
    # Ports of one device that fail together share a line card.
    is_near = any(device in (layout.device(link), layout.facing(link)) for link, _ in cause.roots)
    is_as_quiet = cause.are_as_quiet(sign.link, cause.link)
    is_together = is_near and cause.is_like(sign) and cause.began_with(sign) and is_as_quiet
    return Role.ROOT if is_together and not _is_a_dark_device(cause) else None


def _is_a_dark_device(cause: Cause) -> bool:
    return bool(traces.dark_devices(cause.look, cause.look.layout.facing(cause.link), cause.onset))


def _is_in_the_dark(sign: Sign, cause: Cause) -> bool:
    layout = cause.look.layout
    suspect = layout.device(sign.link) if sign.symptom == Symptom.VANISHED else layout.facing(sign.link)
    dark, facing = (
        traces.dark_devices(cause.look, suspect, cause.onset),
        {layout.facing(x) for x, _ in cause.roots},
    )
    # Devices that go dark together share a site, though the cable between them may be idle and unknown.
    is_together = bool(dark) and cause.began_with(sign) and cause.are_as_quiet(sign.link, cause.link)
    return bool(dark & facing) or (is_together and _is_a_dark_device(cause))


def _passes_for_a_leak(device: str | None, cause: Cause) -> bool:
    """A full port drops packets that it may not count, and a flood may leave by a port that is not polled."""
    look = cause.look
    harms = (
        look.signs.get(key) for key in cause.incident.members if key[1] in (Symptom.FULL, Symptom.FLOODED)
    )
    return any(each and not each.share and look.layout.device(each.link) == device for each in harms)


def _follows_from_death(sign: Sign, cause: Cause) -> bool:
    look, link, dead = cause.look, sign.link, [link for link, _ in cause.roots]
    is_edge = look.layout.is_edge(link)
    if sign.symptom in DEAD:
        # A port that says that it is down has a cause of its own, and one that is up may only be idle.
        if look.is_down(link) or not cause.began_with(sign):
            return False
        is_up = bool(look.load(link) or look.rules.ports.is_up[link])
        is_on_path = any(traces.lies_on_path(look, link, each) for each in dead)
        if is_edge:
            return (is_up and is_on_path) or _is_cut_off(link, cause)
        # A cable that has only fallen idle leaves no group of ports silent, unless they were cut off anyway.
        has_victims = traces.stranded(look, look.layout.device(link), look.layout.facing(link)) > 1
        return is_up or (_is_cut_off(link, cause) if has_victims else is_on_path)
    if sign.symptom == Symptom.DROP:
        return cause.began_with(sign) or any(traces.lies_on_path(look, link, each) for each in dead)
    # A detour that fills up only hours later is news.
    is_late = abs(sign.onset - cause.onset) > LONG and (is_edge or sign.symptom != Symptom.FLOODED)
    if sign.symptom not in UPWARD or is_late or (sign.packets and is_edge):
        return False
    # A cable that was idle until now is not known for one.
    in_part = not is_edge or look.usual(link) < NEGLIGIBLE * sign.size
    return any(traces.may_have_taken(look, link, each, in_part) for each in dead)


def _is_cut_off(link: int, cause: Cause) -> bool:
    look, layout = cause.look, cause.look.layout
    ends = {layout.device(link), layout.facing(link)} - {None}
    island = set().union(*(traces.island(look, device) for device in ends))
    cables = (each for each, _ in cause.roots if not layout.is_edge(each))
    return any(layout.device(each) in island or layout.facing(each) in island for each in cables)


def _on_path_of_flood(sign: Sign, cause: Cause) -> Role | None:
    """A flood comes in at one edge and leaves by another. The smaller is its victim, or its source."""
    look, layout = cause.look, cause.look.layout
    is_end, has_end = layout.is_edge(sign.link), layout.is_edge(cause.link)
    if is_end and has_end and layout.parts[sign.link].way == layout.parts[cause.link].way:
        return None
    is_smaller = not has_end or look.usual(sign.link) < look.usual(cause.link)
    return Role.USURPER if sign.symptom == Symptom.FLOODED and is_end and is_smaller else Role.FOLLOWER
