"""A model's arrays, in parts. A wide model takes megabytes, and one commit of it would stall other networks.

Full parts are written ahead of their operation, each in a commit of its own. They carry the revision that
the operation will make, and count only once the model's row names that revision.
"""

from collections.abc import Iterator

from sqlalchemy import select

from linklens.store.changes import UNSTORED, Changes
from linklens.store.reader import Condition, NetworkReader
from linklens.store.tables import model_parts, models
from linklens.store.upsert import Values

# SQLite commits this much in about two milliseconds.
PART_BYTES = 512 << 10
_PARTS = model_parts.c


def split(version: int, revision: int, data: bytes) -> Iterator[Values]:
    for part, start in enumerate(range(0, len(data), PART_BYTES)):
        yield {
            "version": version,
            "revision": revision,
            "part": part,
            "data": data[start : start + PART_BYTES],
        }


def abandoned(version: int, revision: int) -> tuple[Condition, ...]:
    """What an attempt at this version has left behind, if it crashed or lost to another replica."""
    return _PARTS.version == version, _PARTS.revision != revision


def read(reader: NetworkReader, version: int) -> bytes | None:
    its_model = models.c.network_id == reader.network_id, models.c.version == version
    revision = select(models.c.revision).where(*its_model).scalar_subquery()
    its_own = _PARTS.version == version, _PARTS.revision == revision
    parts = reader.rows(model_parts, *its_own, columns=["data"], order=_PARTS.part)
    return b"".join(part.data for part in parts) if parts else None


def take_full(changes: Changes) -> list[Changes]:
    """Remove the full parts from `changes`, which may then be written only after all that are returned."""
    parts = changes.rows.get(model_parts, [])
    full = [part for part in parts if len(part[-1]) == PART_BYTES]
    if not full or changes.based_on == UNSTORED:
        return []
    parts[:] = [part for part in parts if len(part[-1]) < PART_BYTES]
    return [
        Changes(changes.network_id, changes.name, changes.based_on, rows={model_parts: [part]})
        for part in full
    ]
