"""Events in words, for channels that would read a link's name as markup."""

import logging
import re
import time
import unicodedata
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlencode

from linklens.monitor.incidents.events import bare, is_trouble

logger = logging.getLogger(__name__)

Event = Mapping[str, Any]

# No escape works in every chat and mail program, so what they act on gives way to something that looks alike.
_DISARMED = (
    (re.compile(r"[@＠]"), "(at)"),
    (re.compile(r"<"), "‹"),
    (re.compile(r"\["), "("),
    (re.compile(r"]"), ")"),
    (re.compile(r"`"), "'"),
    # Bold, struck out, hidden and slanted text.
    (re.compile(r"\*"), "∗"),
    (re.compile(r"~"), "∼"),
    (re.compile(r"\|\|"), "‖"),
    (re.compile(r"(?<!\w)_"), "ˍ"),
    (re.compile(r"//|\\\\"), "∕∕"),
    # A host's name becomes a link even without a scheme.
    (re.compile(r"(?<=\S)[.。](?=[^\W\d_]{2})"), "․"),
    # An HTML entity, and an encoded word in a mail's header.
    (re.compile(r"&(?=#|\w+;)"), "& "),
    (re.compile(r"=\?"), "= ?"),
)
_INVISIBLE = ("Cc", "Cf", "Zl", "Zp")
_REASONS = {
    "closed": "resolved",
    "muted": "muted",
    "deleted": "network deleted",
    "acknowledged": "acknowledged",
}


def one_line(text: str) -> str:
    return "".join(" " if unicodedata.category(each) in _INVISIBLE else each for each in text)


def inert(text: str) -> str:
    """One line that holds no mention, link or tag."""
    text = one_line(text)
    for pattern, replacement in _DISARMED:
        text = pattern.sub(replacement, text)
    return text


def headline(event: Event) -> str:
    return inert(f"{event['network']}: {event['incident']['summary']}")


def state(event: Event) -> str:
    severity: str = event["incident"]["severity"]
    if event["event"] == "digest":
        return "digest"
    if event["event"] == "resolved" and event["incident"].get("silenced"):
        return "silenced"
    if event["reason"]:
        return _REASONS[event["reason"]]
    return severity if event["event"] == "paged" else f"update, {severity}"


def facts(event: Event) -> dict[str, str]:
    matter = event["incident"]
    silenced = matter.get("silenced")
    found = {
        "Acknowledged": _by(matter.get("acknowledged_at"), matter.get("acknowledged_by")),
        "Note": matter.get("note"),
        "Silenced until": silenced and _by(silenced["until"], silenced["by"]),
        "Incident": None if is_trouble(matter) else str(matter["id"]),
        "Since": matter["start"],
        "Until": matter.get("end"),
        "Kind": None if is_trouble(matter) else matter["kind"],
        "Place": ", ".join(matter.get("place", ())),
        "Links": ", ".join(each["link"] for each in matter["links"]),
        "Device": matter["device"],
        "Group": matter["group"],
        "Labels": ", ".join(f"{name}={value}" for name, value in matter["labels"].items()),
        "History": matter.get("kinship"),
    }
    return {name: inert(text) for name, text in found.items() if text}


def _by(when: str | None, who: str | None) -> str | None:
    return f"{when}, by {who}" if who else when


def details(event: Event) -> list[str]:
    """The lines beneath the headline."""
    if digest := event["incident"].get("digest"):
        return list(map(inert, digest["lines"]))
    return [f"{name}: {text}" for name, text in facts(event).items()]


def speakable(event: Event) -> Event:
    """An incident that cannot be put into words still pages, and resolves, by its number."""
    try:
        headline(event), state(event), details(event)
    except Exception:
        logger.exception("cannot word the event %s, which is sent without its details", event["id"])
        return {**event, "incident": bare(event["incident"], time.time())}
    return event


def with_console(event: Event, console_url: str | None) -> Event:
    """Adds the address of the event's page in the console, if the console's own is known."""
    matter = event["incident"]
    page = f"networks/{event['network']}" + ("" if is_trouble(matter) else f"/incidents/{matter['id']}")
    page += (
        "/digest?" + urlencode({"since": matter["start"], "end": matter["end"]}) if "digest" in matter else ""
    )
    return {**event, "console": console_url and f"{console_url.rstrip('/')}/#/{page}"}
