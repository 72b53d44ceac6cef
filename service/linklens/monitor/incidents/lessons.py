"""What the last refit learned beside the families: a classifier, and the incidents to ask about."""

import logging
from dataclasses import dataclass, field
from typing import Self

import orjson
from pydantic import BaseModel, Field

from linklens.store import arrays
from linklens.store.reader import Record
from linklens.store.upsert import Values
from linklens.triage.priority import Classifier

logger = logging.getLogger(__name__)


class Fit(BaseModel):
    incidents: int = Field(description="The newest incidents, which the sampler last grouped.")
    families: int = Field(description="The groups that it found among them.")
    concentration: float = Field(description="The Dirichlet process's posterior mean.")
    r_hat: float = Field(description="How far the chains disagree. 1 is full agreement.")
    converged: bool
    marks: int = Field(default=0, description="The marks that priorities were learned from.")


@dataclass(frozen=True)
class Lessons:
    fit: Fit | None = None
    classifier: Classifier | None = None
    # Incident ids, the most instructive first.
    queue: list[int] = field(default_factory=list)

    @classmethod
    def from_row(cls, row: Record | None) -> Self:
        if row is None:
            return cls()
        try:
            classifier = Classifier.from_arrays(arrays.unpack(row.classifier)) if row.classifier else None
            return cls(Fit.model_validate_json(row.fit), classifier, orjson.loads(row.queue))
        except ValueError as error:
            # Incidents must page without it, and the next refit writes it anew.
            logger.warning("ignoring the damaged result of a refit: %s", error)
            return cls()

    def to_row(self) -> Values:
        assert self.fit
        return {
            "fit": self.fit.model_dump_json().encode(),
            "queue": orjson.dumps(self.queue),
            "classifier": arrays.pack(self.classifier.to_arrays()) if self.classifier else b"",
        }
