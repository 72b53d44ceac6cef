"""Which links an operator's patterns fit, so that a slip of the keys does not pass in silence."""

from collections.abc import Mapping, Sequence

from pydantic import BaseModel, Field

from linklens.monitor.groups import Group
from linklens.monitor.inventory import stored_facts
from linklens.naming.patterns import link_matcher, text_matcher
from linklens.queries.networks import NetworkView

_EXAMPLES = 8


class Fit(BaseModel):
    count: int = Field(description="Of the active links that fit.")
    examples: list[str] = Field(description="The first of them.")
    warnings: list[str] = Field(description="One for each pattern that fits no link.")


def fit(view: NetworkView, links: tuple[str, ...], descriptions: tuple[str, ...] = ()) -> Fit:
    return _fit(_described(view, bool(descriptions)), links, descriptions)


def group_fits(view: NetworkView, groups: Sequence[Group]) -> dict[str, Fit]:
    described = _described(view, any(group.descriptions for group in groups))
    return {group.name: _fit(described, group.links, group.descriptions) for group in groups}


def _described(view: NetworkView, is_needed: bool) -> dict[str, str | None]:
    active = view.links.active
    facts = stored_facts(view.reader, active) if is_needed else ()
    return dict.fromkeys(active) | {name: each.description for name, each in zip(active, facts, strict=False)}


def _fit(described: Mapping[str, str | None], links: tuple[str, ...], descriptions: tuple[str, ...]) -> Fit:
    is_named, is_described = link_matcher(links), text_matcher(descriptions)
    found = {name: text for name, text in described.items() if is_named(name) or is_described(text)}
    idle = [f"name fits {each!r}" for each in links if not any(map(link_matcher((each,)), found))] + [
        f"description fits {each!r}"
        for each in descriptions
        if not any(map(text_matcher((each,)), found.values()))
    ]
    return Fit(count=len(found), examples=list(found)[:_EXAMPLES], warnings=[f"No link's {x}." for x in idle])
