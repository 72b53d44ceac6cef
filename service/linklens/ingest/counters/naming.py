"""Names for the links whose series share one name, but are not the same port."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from zlib import crc32

from linklens.ingest.samples import read_labels
from linklens.naming.links import MAX_LINK_NAME, parse_link, same_name

# Stands for the digest of a series, where no label tells it from another.
SERIES_LABEL = "series"
_QUALIFIED = re.compile(r"(.*) \(([^ ()=]+)=.*\)(:in|:out)?")
_UNFIT = re.compile(r"[\x00-\x1f\x7f-\x9f]")
# From the best to the worst to build a name on. Any other label, such as a site, is better still.
_CHANGEABLE = (re.compile("ifName|ifDescr"), re.compile("ifIndex|index"), re.compile(".*replica.*|ifAlias"))


class Naming:
    """A series that is kept apart has a label in its link's name: `r1:eth0 (site=oslo):in`.

    Attributes:
        labels: for each shared name, the labels that tell its series apart.
        names: the names with a label in them that are in use.
        vacated: the shared names that no series with such a label keeps.
    """

    def __init__(
        self,
        labels: Mapping[str, list[str]] | None = None,
        names: Iterable[str] = (),
        vacated: Iterable[str] = (),
    ) -> None:
        self.labels, self.names, self.vacated = dict(labels or {}), set(names), set(vacated)

    def to_facts(self) -> dict[str, object]:
        return {"labels": self.labels, "names": sorted(self.names), "vacated": sorted(self.vacated)}

    def name(self, link: str, labels: str | None, origin: str = "") -> str:
        """The link of a series that its rule names so."""
        if link not in self.labels:
            return link
        values = {SERIES_LABEL: origin} | read_labels(labels)
        for label in self.labels[link]:
            name = qualified(link, label, values.get(label, ""))
            if name in self.names or (link in self.vacated and values.get(label)):
                return self.name(name, labels, origin)
        return link

    def shared_name(self, name: str) -> str | None:
        """The name that a link would have if it were not kept apart."""
        found = _QUALIFIED.fullmatch(name) if name in self.names else None
        return found and found[1] + (found[3] or "")

    def keep_apart(self, link: str, label: str, values: Iterable[str], is_vacated: bool) -> None:
        if label not in self.labels.setdefault(link, []):
            self.labels[link].append(label)
        self.names.update(qualified(link, label, value) for value in values)
        if is_vacated:
            self.vacated.add(link)

    def adopt(self, stored: Collection[str]) -> bool:
        """Go on with the names that an import has chosen. Returns whether any of them is news."""
        news = [name for name in stored if "=" in name and name not in self.names]
        found = [match for match in map(_QUALIFIED.fullmatch, news) if match]
        for match in found:
            link = match[1] + (match[3] or "")
            self.keep_apart(link, match[2], (), link not in stored and link not in self.labels)
            self.names.add(match[0])
        return bool(found)


def qualified(link: str, label: str, value: str) -> str:
    start = parse_link(link).port
    direction = link.removeprefix(start)
    name = same_name(_UNFIT.sub(" ", f"{start} ({label}={value})"))
    if len(name + direction) > MAX_LINK_NAME:
        name = f"{name[: MAX_LINK_NAME - 20]}… {crc32(name.encode()):08x}"
    return name + direction


def telling_label(alike: Sequence[Mapping[str, str]], others: Sequence[Mapping[str, str]]) -> str:
    """The steadiest label in which all of `others` differ from all of `alike`, or else the first from one."""

    def rank(label: str) -> tuple[bool, int, str]:
        shared = {each.get(label) for each in alike} & {each.get(label) for each in others}
        kind = next((place for place, names in enumerate(_CHANGEABLE, 1) if names.fullmatch(label)), 0)
        return bool(shared), kind, label

    def differs(label: str) -> bool:
        return len({qualified("", label, labels.get(label, "")) for labels in (alike[0], others[0])}) > 1

    candidates = filter(differs, {*alike[0], *others[0]} - {SERIES_LABEL})
    return min(candidates, key=rank, default=SERIES_LABEL)
