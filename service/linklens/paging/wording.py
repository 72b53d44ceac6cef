"""Incidents in words."""

from typing import Any

from linklens.amounts import counted
from linklens.naming.links import parse_link
from linklens.naming.units import BITS_PER_SECOND, readable
from linklens.paging.incident import Excuse, Incident, Peak
from linklens.paging.symptoms.full import FULL
from linklens.paging.symptoms.signs import DEAD, Symptom

# Each says why an incident paged nobody, and which setting would change that.
EXCUSES: dict[Excuse, str] = {
    "imported": "It was found in imported history, which never pages.",
    "learning": "Its link has less than a week of data; import history to skip that wait.",
    "maintenance": "Maintenance covers it; it pages if it outlasts the period, or if you delete that.",
    "family": "Its family is muted; unmute the family to be paged for the next.",
    "group": "Its group is only listed; set the group's action to page to change that.",
    "shut": "Its port was shut on purpose; it pages if the port is enabled and stays down.",
    "settings": "It is under minimum_size, or not in the direction that the settings ask for.",
    "tiny": "It is too small for anyone to care; set page_explained to be paged for such changes.",
    "brief": "It was too brief: errors and full ports need 20 minutes, and a group its minimum_seconds.",
    "room": "The port still has room; set page_explained to be paged for such changes.",
    "moved": "The traffic moved to another link, and fits there; set page_explained to be paged for that.",
    "passing": "The link only passes on what it is given; set page_explained to be paged for that.",
    "sunday": "The day looks like this link's weekends; set page_explained to be paged for that.",
    "shared": "Many links changed alike, as on a holiday; set page_explained to be paged for that.",
    "clock": "The port has always filled up at this hour; set page_explained to be paged for that.",
    "job": "The link's load has always jumped around this hour; set page_explained to be paged for that.",
    "again": "The port paged for this a day ago; set page_explained to be paged each time.",
    "visitor": "Ports of this device come and go; set page_explained to be paged for that.",
    "counter": "The far end carries on, as if the counter failed; set page_explained to be paged for that.",
    "rewired": "Its cable was moved to another port; accept the incident, or set page_explained to be paged.",
    "slight": "It is within what this link does by itself, so no setting would make it page.",
    "budget": "It harms nothing that can be seen, and was not unusual enough for pages_per_week; raise that.",
}


def why_unpaged(incident: Incident, mute: Excuse | None = None) -> str | None:
    """`mute` is one that holds now, whatever held at its last window."""
    return None if incident.paged is not None else EXCUSES[mute or incident.excuse or "slight"]


def describe_kinship(ordinal: int, name: str | None, real: int, benign: int, outsized: bool) -> str:
    suffix = "th" if ordinal % 100 in (11, 12, 13) else {1: "st", 2: "nd", 3: "rd"}.get(ordinal % 10, "th")
    text = f"The {'first' if ordinal == 1 else f'{ordinal:,}{suffix}'} of its kind"
    if name is not None:
        text += f" ({name})"
    if outsized:
        text += ", but far larger than those before"
    marks = [f"{count:,} marked {mark}" for mark, count in (("real", real), ("benign", benign)) if count]
    return f"{text}; its family has {' and '.join(marks)}" if marks else text


def describe(incident: Incident, unit: str | None) -> str:
    """One line that says what happened, where, and how much."""
    peak = incident.peak
    if not peak.links:
        return f"Incident {incident.id} cannot be described; see the log"
    if "dark" in peak.facts:
        return _dark(peak, unit)
    if peak.symptom in DEAD:
        return _dead(peak, unit)
    return _WORDINGS.get(peak.symptom, _changed)(peak, unit)


def _dark(peak: Peak, unit: str | None) -> str:
    facts, is_one = peak.facts, len(peak.place) == 1
    neighbours = counted(facts["neighbours"], "neighbour").removeprefix("1 ")
    lost = "has lost its cable" if facts["neighbours"] == 1 else "have lost their cables"
    text = f"{_listed(peak.place)} is dark: its" if is_one else f"{_listed(peak.place)} are dark: their"
    effects = [f"{readable(facts['detour']['size'], unit)} is rerouted"] if "detour" in facts else []
    cut_off = [
        counted(facts[key], noun)
        for key, noun in (("behind", "more device"), ("cut_off", "edge port"))
        if facts[key]
    ]
    if cut_off:
        effects.append(
            f"{' and '.join(cut_off)} {'is' if facts['behind'] + facts['cut_off'] == 1 else 'are'} cut off"
        )
    return f"{text} {neighbours} {lost} to {'it' if is_one else 'them'}" + (
        f". {', and '.join(effects)}" if effects else ""
    )


def _dead(peak: Peak, unit: str | None) -> str:
    facts, (subject, is_plural) = peak.facts, _dead_subject(peak)
    be, state = "are" if is_plural else "is", facts.get("state")
    if "spells" in facts:
        return f"{subject} {be} flapping: down {facts['spells']} times"
    text = f"{subject} {be} {'shut down' if state == 'shut' else 'down'}"
    if state == "up":
        text = f"{subject} {'carry' if is_plural else 'carries'} nothing, though the port is up"
    if detour := facts.get("detour"):
        used = f", which is at {detour['used']:.0%}" if detour.get("used") else ""
        taker = parse_link(detour["link"]).port if facts.get("is_both_ways") else detour["link"]
        taker = _with_description(taker, detour.get("description"))
        taker = f"the rest of {taker}" if detour.get("is_own") else taker
        return f"{text}, and {readable(detour['size'], unit)} moved to {taker}{used}"
    if count := facts.get("cut_off"):
        return f"{text}, and {counted(count, 'edge port')} {'is' if count == 1 else 'are'} cut off"
    if peak.flow and peak.flow["kind"] == "outage":
        return f"{_flow(peak.flow, unit)}: {text}"
    return f"{text}: expected {_load(peak.links[0]['expected'], peak, unit)}"


def _dead_subject(peak: Peak) -> tuple[str, bool]:
    facts = peak.facts
    if "cables" in facts:
        dead, of = facts["cables"]
        cable = f"{_with_description(_port(peak), peak.description)} ↔ {facts['far']}"
        others = facts.get("elsewhere", 0)
        if dead > 1:
            ends = " and ".join(str(parse_link(f"{port}:in").device) for port in (_port(peak), facts["far"]))
            some = "All" if dead == of else f"{dead} of the"
            cable = f"{some} {of} cables between {ends} (such as {_port(peak)})"
        elif of > 1:
            cable += f", one of {of} cables,"
        return cable + (f" and {counted(others, 'more port')}" if others else ""), dead > 1 or others > 0
    if facts.get("is_both_ways"):
        port = _with_description(_port(peak), peak.description)
        return _with_others(port, peak.place[1:], facts["ports"], "port"), facts["ports"] > 1
    return _links(peak), peak.count > 1


def _vanished(peak: Peak, unit: str | None) -> str:
    if _port(peak) not in peak.place:
        devices = f"{_listed(peak.place)} {'does' if len(peak.place) == 1 else 'do'} not answer"
        if "forwards" in peak.facts:
            return f"{devices}, though neighbours show that traffic still passes"
        return f"{devices}: {_links_are(peak)} not reporting"
    return f"{_links_are(peak)} not reporting: expected {_load(peak.links[0]['expected'], peak, unit)}"


def _slowed(peak: Peak, unit: str | None) -> str:
    before, after = (readable(speed, BITS_PER_SECOND) for speed in peak.facts.get("speeds", (0, 0)))
    return f"{_with_description(_port(peak), peak.description)} has fallen from {before} to {after}"


def _lossy(peak: Peak, unit: str | None) -> str:
    lost = (
        f"loses {_percent(peak.facts['share'])} of its {'packets' if 'packets' in peak.facts else 'traffic'}"
    )
    if peak.symptom == Symptom.LEAKING:
        return f"{peak.place[0]} {lost}: less leaves it than comes in"
    text = (
        f"{peak.facts.get('far', 'The far end')} → {_with_description(_port(peak), peak.description)} {lost}"
    )
    return text + (", and counts no errors" if "is_clean" in peak.facts else "")


def _erring(peak: Peak, unit: str | None) -> str:
    has, share = "have" if peak.count > 1 else "has", _percent(peak.facts["share"])
    text = f"{_links(peak)} {has} errors on {share} of packets"
    far = f", on the cable from {peak.facts['far']}" if "far" in peak.facts else ""
    return f"{text}, {readable(peak.facts['packets'], None)} a second{far}"


def _full(peak: Peak, unit: str | None) -> str:
    load, share = peak.links[0]["observed"] or 0.0, peak.facts.get("share", 0.0)
    discards = f"{'discard' if peak.count > 1 else 'discards'} {_percent(share)} of packets"
    if share and not (peak.capacity and load >= FULL * peak.capacity):
        return f"{_links(peak)} {discards}, at {_load(load, peak, unit)}"
    held = f"{_links_are(peak)} saturated: held at {_against_expected(peak, unit)}"
    return f"{held}, and {discards}" if share else held


def _flooded(peak: Peak, unit: str | None) -> str:
    facts, text = peak.facts, f"{_links_are(peak)} flooded: at {_against_expected(peak, unit)}"
    if "packets" in facts:
        text = f"{_links_are(peak)} flooded with small packets: {readable(facts['packets'], None)} a second"
    elif peak.flow:
        return _changed(peak, unit)
    if source := facts.get("source"):
        text += (
            f". It comes in by {_with_description(parse_link(source['link']).port, source['description'])}"
        )
    return text


def _changed(peak: Peak, unit: str | None) -> str:
    link = _with_description(peak.links[0]["link"], peak.description)
    if peak.flow:
        return f"{_flow(peak.flow, unit)}: {link} at {_against_expected(peak, unit)}"
    moved = f"{'rose' if peak.size >= 0 else 'fell'} by {readable(abs(peak.size), unit)}"
    return f"{link} {moved}: at {_against_expected(peak, unit)}"


_WORDINGS = {
    Symptom.PLATEAU: _full,
    Symptom.FULL: _full,
    Symptom.LEAKING: _lossy,
    Symptom.LOSSY: _lossy,
    Symptom.ERRING: _erring,
    Symptom.SLOWED: _slowed,
    Symptom.FLOODED: _flooded,
    Symptom.VANISHED: _vanished,
}


def _flow(flow: dict[str, Any], unit: str | None) -> str:
    subject = {
        "flow": f"Flow {flow['flow']}",
        "fan-in": f"Flood towards {flow['router']}, traffic",
        "outage": f"Outage at {flow['router']}, traffic",
    }[flow["kind"]]
    return f"{subject} {'up' if flow['size'] >= 0 else 'down'} {readable(abs(flow['size']), unit)}"


def _port(peak: Peak) -> str:
    return parse_link(peak.links[0]["link"]).port


def _with_description(name: str, description: str | None) -> str:
    return f"{name} ({description})" if description else name


def _with_others(first: str, others: list[str], count: int, noun: str) -> str:
    if count < 2:
        return first
    return f"{first} and {others[0] if count == 2 and others else counted(count - 1, f'more {noun}')}"


def _links(peak: Peak) -> str:
    first, *others = (each["link"] for each in peak.links)
    return _with_others(_with_description(first, peak.description), others, peak.count, "link")


def _links_are(peak: Peak) -> str:
    return f"{_links(peak)} {'are' if peak.count > 1 else 'is'}"


def _listed(devices: list[str]) -> str:
    return _with_others(devices[0], devices[1:], len(devices), "device")


def _against_expected(peak: Peak, unit: str | None) -> str:
    leading = peak.links[0]
    load = _load(leading["observed"] or 0.0, peak, unit)
    # Nothing is expected of a link before the first model.
    return f"{load}, expected {readable(leading['expected'], unit)}" if leading["expected"] else load


def _load(value: float, peak: Peak, unit: str | None) -> str:
    share = f" ({value / peak.capacity:.0%} of capacity)" if peak.capacity else ""
    return readable(value, unit) + share


def _percent(share: float) -> str:
    return f"{float(f'{100 * share:.2g}'):f}".rstrip("0").rstrip(".") + "%"
