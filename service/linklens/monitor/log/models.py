"""The stored versions of a network's model, and what each changed in an operator's terms."""

from contextlib import suppress

import orjson
from pydantic import BaseModel, Field

from linklens.detect.model import Model
from linklens.detect.saved import Fitting
from linklens.monitor.errors import NotFoundError
from linklens.store import arrays, tables
from linklens.store.reader import NetworkReader
from linklens.store.upsert import Values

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


def to_row(model: Model, earlier: Model | None) -> Values:
    changes = earlier and compare(earlier, model).model_dump()
    return {
        "version": model.version,
        "summary": orjson.dumps(model.summary() | {"changes": changes}),
        "trained_at": model.trained_at,
        "arrays": arrays.pack(model.to_arrays()),
    }


def read(reader: NetworkReader, version: int) -> Model | Fitting:
    """Where its arrays are gone or damaged, a model is known by its period alone."""
    row = reader.row(tables.models, tables.models.c.version == version)
    if row is None:
        raise NotFoundError(f"version: there is no model {version}")
    with suppress(ValueError):
        return Model.from_arrays(arrays.unpack(row.arrays or b""))
    return Fitting(version, row.trained_at)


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
    shares = {shift.link: round(shift.after / shift.before - 1, 2) for shift in shifts if shift.before > 0}
    parts += [f"{link} {share:+.0%}" for link, share in shares.items() if share]
    return ModelChanges(
        summary=", ".join(parts) or "no change in links or levels",
        links_added=added[:_MOST_NAMED],
        links_removed=removed[:_MOST_NAMED],
        level_shifts=shifts,
    )
