"""An incident at its worst: its leading links, its place, and the facts that its page tells."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from linklens.detect.adaptive.constants import BRIEF, MARGIN
from linklens.paging.causes import traces
from linklens.paging.incident import Incident, Peak
from linklens.paging.look import Look
from linklens.paging.rules import spell_within
from linklens.paging.symptoms.signs import DEAD, MILD, UPWARD, Sign, Symptom
from linklens.triage.patterns import Pattern, pattern_of

LEADING_LINKS = 5
# A place is for a person to read.
_MOST_PLACES = 32
_COUNTED = (*DEAD, Symptom.VANISHED, Symptom.SLOWED)


def leading_first(signs: list[Sign], look: Look) -> list[Sign]:
    """The gravest symptom first, and then the largest change. But the end of a path leads its uplink."""
    if len(signs) < 2:
        return signs
    names, is_edge = look.rules.names, look.layout.is_edge
    signs.sort(key=lambda x: (-x.symptom if x.symptom > Symptom.DROP else 0, -abs(x.size), names[x.link]))
    if (first := signs[0]).symptom in (*UPWARD, Symptom.DROP):
        path = [x for x in signs if x.symptom == first.symptom and abs(x.size) >= abs(first.size) / MARGIN]
        end = min(path, key=lambda x: (not is_edge(x.link), look.usual(x.link)))
        signs.insert(0, signs.pop(signs.index(end)))
    return signs


def if_worse(
    incident: Incident, signs: Sequence[Sign], others: Sequence[Sign], look: Look, has_alarm: bool
) -> Peak | None:
    """A peak, if the look shows the incident worse than its present one does.

    `signs` are those of the cause, the leading one first, and `others` follow from them.
    """
    old, lead, weight = incident.peak, signs[0], _weight(signs)
    spells = incident.members[lead.link, lead.symptom].spells if lead.symptom in DEAD else 1
    rank, old_rank = (
        (_gravity(lead.symptom, bool(lead.packets)), weight),
        (_gravity(old.symptom, "packets" in old.facts), old.weight),
    )
    has_flapped = spells > old.facts.get("spells", 1)
    # The first windows show more and more of where a dead link's traffic went.
    is_settling = lead.symptom in DEAD and look.time - lead.onset < BRIEF and weight >= old.weight
    # A window's mean must not water down what its polls have shown.
    is_diluted = lead.by_polls and not look.is_glance
    # A link that died in a quiet hour is missed more and more. It is described anew at each doubling.
    is_settling |= (
        lead.symptom in DEAD and rank == old_rank and incident.paged is None and lead.size < 2 * old.size
    )
    is_worse = rank > old_rank or has_flapped or is_settling or _has_new_cause(incident)
    if old.place and (is_diluted or not is_worse):
        return None
    alike = DEAD if lead.symptom in DEAD else (lead.symptom,)
    causes = list(dict.fromkeys(sign.link for sign in signs if sign.symptom in alike))
    links = (
        look.shape.links if lead.by_alarm else list(dict.fromkeys(sign.link for sign in (*signs, *others)))
    )
    if lead.symptom == Symptom.LEAKING:
        # Its link only stands for the device, and may be idle.
        links = look.inputs_beside(lead.link)
        lead = lead._replace(size=-lead.share * sum(look.load(x) or 0.0 for x in links))
    peak = _peak(look, lead, links, has_alarm and lead.symptom != Symptom.VANISHED)
    peak.count, peak.weight = len(causes), weight
    if lead.symptom not in MILD:
        peak.facts = _facts(lead, causes, look) | ({"spells": spells} if spells > 1 else {})
        peak.place = (peak.facts.get("dark") or _place(lead, causes, look))[:_MOST_PLACES]
    is_poorer = any(fact in old.facts and fact not in peak.facts for fact in ("dark", "detour"))
    return None if is_poorer and weight <= old.weight and not has_flapped else peak


def _weight(signs: Sequence[Sign]) -> float:
    """Dead links are counted, and the rest measured."""
    lead = signs[0]
    if lead.symptom in _COUNTED:
        return float(len({sign.link for sign in signs if sign.symptom in _COUNTED}))
    if lead.symptom == Symptom.LEAKING:
        return lead.share
    return lead.packets if lead.symptom == Symptom.FLOODED and lead.packets else abs(lead.size)


def _gravity(symptom: Symptom, in_packets: bool) -> float:
    """A rise is as grave as a drop, and a flood that shows only in packets a little less than one of bits."""
    return max(symptom, Symptom.DROP) - (in_packets and symptom == Symptom.FLOODED) / 2


def _has_new_cause(incident: Incident) -> bool:
    """A flood's victim may be found after its path, and a far end may turn out to be another port's now."""
    peak = incident.peak
    if incident.excuse == "rewired":
        return "far" in peak.facts
    return peak.symptom == Symptom.FLOODED and all(
        each.name != peak.links[0]["link"] for each in incident.roots
    )


def pattern(look: Look, links: Collection[int], foreign: Collection[int] | None) -> Pattern:
    """The change on these links. With `foreign`, that on all but those, which are another event's."""
    if foreign is not None and not foreign:
        return look.shape.pattern
    change = np.zeros(len(look.shape.change)) if foreign is None else look.shape.change.copy()
    change[list(foreign or ())] = 0.0
    own = list(links)
    change[own] = look.shape.change[own] if look.shape.change[own].any() else -1.0
    return pattern_of(change)


def _peak(look: Look, sign: Sign, links: list[int], has_alarm: bool) -> Peak:
    symptom, size = sign.symptom, sign.size
    lead, names, flow = links[0], look.rules.names, look.flow
    total = sum(abs(look.excess(link)) for link in links) or 1.0
    leading = [
        {
            "link": names[x],
            "observed": look.load(x),
            "expected": look.usual(x),
            "share": abs(look.excess(x)) / total,
        }
        for x in links[:LEADING_LINKS]
    ]
    score = look.verdicts.score.item(look.row)
    peak = Peak(
        look.time,
        score if score == score else 0.0,
        symptom,
        leading,
        None,
        size,
        [look.layout.parts[lead].port],
    )
    peak.description, peak.capacity = look.rules.ports.description[lead], look.capacity(lead)
    # Another event in the same window must not lend the incident its flow, size and family.
    if (
        has_alarm
        and flow
        and (sign.by_alarm or (flow.size * size > 0 and flow.crosses(names[lead], look.rules.paths)))
    ):
        peak.flow, peak.size = flow._asdict(), float(flow.size)
    return peak


def _place(lead: Sign, causes: list[int], look: Look) -> list[str]:
    layout = look.layout
    if lead.symptom == Symptom.LEAKING:
        return [str(layout.device(lead.link))]
    if lead.symptom == Symptom.VANISHED:
        devices = dict.fromkeys(layout.device(link) for link in causes)
        if all(
            each and layout.parts[lead.link].way and not look.answers(each, lead.onset) for each in devices
        ):
            return list(map(str, devices))
    if lead.symptom in UPWARD:
        # Without the wiring, the other links of a flood are as likely its path as its victims.
        causes = [link for link in causes if link == lead.link or layout.is_wired(link)]
    else:
        causes = [each for link in causes for each in (link, layout.far[link]) if each >= 0]
    return list(dict.fromkeys(layout.parts[link].port for link in causes))


def _facts(lead: Sign, causes: list[int], look: Look) -> dict[str, Any]:
    layout, link, ports = look.layout, lead.link, look.rules.ports
    facts: dict[str, Any] = {"ports": len({layout.parts[each].port for each in causes})}
    facts |= {"share": lead.share} if lead.share else {}
    facts |= {"packets": float(lead.packets)} if lead.packets else {}
    if layout.far[link] >= 0:
        facts["far"] = layout.parts[layout.far[link]].port
    if lead.symptom in DEAD:
        facts |= _of_death(lead, causes, look)
    elif lead.symptom == Symptom.VANISHED:
        facts |= {"forwards": True} if traces.forwards(look, layout.device(link)) else {}
    elif lead.symptom == Symptom.SLOWED and (
        spell := spell_within(ports.slowed, link, lead.onset, look.end + 1)
    ):
        facts["speeds"] = [spell.before, spell.after]
    elif lead.symptom == Symptom.LOSSY and "errors" in look.evidence.signals:
        facts |= {"is_clean": True} if look.evidence.signals["errors"][look.row, link] == 0 else {}
    elif lead.symptom == Symptom.FLOODED and (source := traces.source(look, link, lead.size)) is not None:
        facts["source"] = _named(source, look)
    return facts


def _of_death(lead: Sign, causes: list[int], look: Look) -> dict[str, Any]:
    layout, link = look.layout, lead.link
    facts: dict[str, Any] = {"is_both_ways": look.reverse(link) in causes}
    if look.is_shut(link):
        facts["state"] = "shut"
    elif lead.symptom == Symptom.SILENT and look.rules.ports.is_up[link] and not look.is_down(link):
        facts["state"] = "up"
    if layout.far[link] >= 0:
        same = (each for each in causes if layout.sites[each] == layout.sites[link])
        cables = {frozenset((layout.parts[each].port, layout.parts[layout.far[each]].port)) for each in same}
        facts["cables"] = [len(cables), max(layout.width(link), len(cables))]
        facts["elsewhere"] = len(
            {layout.parts[x].port for x in causes if layout.sites[x] != layout.sites[link]}
        )
    lost = sum(look.usual(each) for each in causes if _is_beside(each, link, look))
    devices = {layout.facing(each) for each in causes}
    if dark := set().union(*(traces.dark_devices(look, device, lead.onset) for device in devices)):
        facing = [each for each in causes if layout.facing(each) in dark]
        behind = traces.edges_of(look, dark)
        facts["dark"] = sorted({str(layout.facing(each)) for each in facing})
        facts["neighbours"] = len({layout.device(each) for each in facing})
        facts["behind"] = len(dark) - len(facts["dark"])
        facts["cut_off"] = len({layout.sites[each] for each in behind})
        # What it sent to its neighbours, less what its own ports had brought in, was passing through.
        lost = sum(look.usual(x) for x in facing if layout.parts[x].way == "in")
        lost -= sum(look.usual(x) for x in behind if layout.parts[x].way == "in" and x not in layout.bundles)
    elif layout.far[link] >= 0 and (count := traces.stranded(look, layout.device(link), layout.facing(link))):
        return facts | {"cut_off": count}
    if lost > 0 and (move := traces.counterpart(look, link, -lost)):
        taken = move.link if layout.bundle[move.link] < 0 else layout.bundle[move.link]
        capacity, load = look.capacity(taken), look.load(taken)
        facts["detour"] = _named(taken, look) | {
            "is_own": taken == layout.bundle[link],
            "size": move.size,
            "used": load / capacity if capacity and load else None,
        }
    return facts


def _is_beside(link: int, lead: int, look: Look) -> bool:
    """Whether it carried the same way between the same two ends."""
    layout = look.layout
    return layout.sites[link] == layout.sites[lead] and layout.parts[link][::2] == layout.parts[lead][::2]


def _named(link: int, look: Look) -> dict[str, Any]:
    return {"link": look.rules.names[link], "description": look.rules.ports.description[link]}
