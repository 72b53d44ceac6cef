"""What a retrain changed, in an operator's terms."""

from pydantic import BaseModel, Field

from linklens.detect.model import Model

_MOST_NAMED = 20
_MOST_SHIFTS = 3


class LevelShift(BaseModel):
    link: str
    before: float
    after: float


class ModelChanges(BaseModel):
    summary: str
    links_added: list[str] = Field(description=f"The first {_MOST_NAMED}.")
    links_removed: list[str] = Field(description=f"The first {_MOST_NAMED}.")
    level_shifts: list[LevelShift] = Field(
        description="The links whose usual load moved most for its spread."
    )


def compare(old: Model, new: Model) -> ModelChanges:
    before = dict(zip(old.links, old.centre.tolist(), strict=True))
    after = dict(zip(new.links, new.centre.tolist(), strict=True))
    added, removed = sorted(after.keys() - before.keys()), sorted(before.keys() - after.keys())
    moves = {
        link: abs(after[link] - before[link]) / spread
        for link, spread in zip(new.links, new.spread.tolist(), strict=True)
        if link in before and spread > 0 and after[link] != before[link]
    }
    shifts = [
        LevelShift(link=link, before=before[link], after=after[link])
        for link in sorted(moves, key=moves.__getitem__, reverse=True)[:_MOST_SHIFTS]
    ]
    counts = {
        "method": (old.method, new.method),
        "windows": (old.windows, new.windows),
        "links": (len(old.links), len(new.links)),
        "components": (old.components, new.components),
    }
    parts = [f"{what} {was} → {now}" for what, (was, now) in counts.items() if was != now]
    parts += [f"{shift.link} {shift.after / shift.before - 1:+.0%}" for shift in shifts if shift.before > 0]
    return ModelChanges(
        summary=", ".join(parts) or "no change in links or levels",
        links_added=added[:_MOST_NAMED],
        links_removed=removed[:_MOST_NAMED],
        level_shifts=shifts,
    )
