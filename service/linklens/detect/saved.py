"""The saved form of detectors and models.

It has two parts. What describes the network and its models has a FORMAT, and every later release reads it.
What a method scores with is read only by the DETECTOR that wrote it: any other learns it from the windows.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from linklens.arrays import Arrays, SavedArrays, nest, read_facts, unnest, write_facts
from linklens.detect.roster import Roster
from linklens.detect.settings import NEVER

FORMAT = 2
# Raise it with any change to the schedule, or to the constants or arrays of a method or of the wiring.
DETECTOR = 5

_MODEL_ARRAYS = ("centre", "spread", "eigenvalues", "residual_variances")
_MODEL_FACTS = (
    *("version", "trained_at", "method", "windows", "links", "alpha", "limit_rule"),
    *("components", "reason", "scale", "q_mean", "q_deviation"),
)


class Fitting(NamedTuple):
    """Enough of a model to fit it again."""

    version: int
    trained_at: int


class Outline(NamedTuple):
    """Where a detector stands, in terms that any other can carry on from."""

    roster: Roster
    # The times of the first and the last window, if there is one.
    period: tuple[int, int] | None
    last_version: int
    model: Fitting | None
    pinned: bool
    # Whether any model has seen a week.
    mature: bool


def write_roster(roster: Roster) -> dict[str, Any]:
    return {
        "columns": roster.names,
        "active": roster.active,
        "aliases": {old: roster.names[column] for old, column in roster.aliases.items()},
        "since": [each for each in enumerate(roster.since.tolist()) if each[1] != NEVER],
        "accepted": sorted(roster.accepted.items()),
    }


def read_roster(facts: Mapping[str, Any]) -> Roster:
    names = facts["columns"]
    columns = {name: column for column, name in enumerate(names)} if facts["aliases"] else {}
    aliases = {old: columns[new] for old, new in facts["aliases"].items()}
    return Roster(names, facts["active"], aliases, facts.get("since", ()), facts.get("accepted", ()))


def write_outline(outline: Outline) -> dict[str, Any]:
    return {
        "links": write_roster(outline.roster),
        "period": outline.period,
        "last_version": outline.last_version,
        "model": outline.model and tuple(outline.model),
        "pinned": outline.pinned,
        "mature": outline.mature,
    }


def read_outline(facts: Mapping[str, Any]) -> Outline:
    return Outline(
        read_roster(facts["links"]),
        facts["period"] and tuple(facts["period"]),
        facts["last_version"],
        facts["model"] and Fitting(*facts["model"]),
        facts["pinned"],
        facts["mature"],
    )


def write_detector(outline: Outline, inside: SavedArrays) -> Arrays:
    return _stamped(write_outline(outline), inside)


def read_detector(arrays: SavedArrays) -> tuple[Outline, Arrays]:
    """The outline, and the inside if this detector wrote it."""
    outline = _outline_of_format_1(arrays) if _format(arrays) == 1 else read_outline(read_facts(arrays))
    return outline, _inside(arrays)


def write_model(fields: Mapping[str, Any]) -> Arrays:
    facts = {name: fields[name] for name in _MODEL_FACTS}
    return _stamped(facts, fields["parameters"]) | {name: fields[name] for name in _MODEL_ARRAYS}


def read_model(arrays: SavedArrays) -> dict[str, Any]:
    """The fields of a `Model`."""
    facts: dict[str, Any] = (
        {"components": len(arrays["axes"])} if _format(arrays) == 1 else {}
    ) | read_facts(arrays)
    fields = {name: facts[name] for name in _MODEL_FACTS} | {name: arrays[name] for name in _MODEL_ARRAYS}
    return fields | {"links": tuple(facts["links"]), "parameters": _inside(arrays)}


def _stamped(facts: Mapping[str, Any], inside: SavedArrays) -> Arrays:
    stamps = {"format": np.array(FORMAT), "detector": np.array(DETECTOR)}
    return stamps | write_facts(facts) | nest("inside", inside)


def _format(arrays: SavedArrays) -> int:
    found = arrays["format"].tolist() if "format" in arrays else None
    if found not in range(1, FORMAT + 1):
        raise ValueError(f"the saved state has format {found}, but this linklens reads formats 1 to {FORMAT}")
    return int(arrays["format"])


def _inside(arrays: SavedArrays) -> Arrays:
    return unnest("inside", arrays) if "detector" in arrays and arrays["detector"] == DETECTOR else {}


def _outline_of_format_1(arrays: SavedArrays) -> Outline:
    facts, model = read_facts(arrays), None
    links, schedule = facts["roster"], facts["schedule"]
    retired = set(links["retired"])
    active = [name for column, name in enumerate(links["names"]) if column not in retired]
    if "model.facts" in arrays:
        described = read_facts(unnest("model", arrays))
        model = Fitting(described["version"], described["trained_at"])
    return Outline(
        Roster(links["names"], active, links["aliases"], links["since"]),
        None if schedule["last_time"] == NEVER else (schedule["first_time"], schedule["last_time"]),
        facts["last_version"],
        model,
        facts["pinned"],
        schedule["mature"],
    )
