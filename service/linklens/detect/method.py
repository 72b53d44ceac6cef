"""The contract between the detector and a method of detection."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

from linklens.arrays import Arrays, Flags, Floats, Integers, SavedArrays
from linklens.detect.faults import Outlook
from linklens.detect.history import Block
from linklens.detect.model import Model
from linklens.detect.scorer import Scorer
from linklens.detect.settings import DetectorSettings
from linklens.detect.verdicts import Findings


class Stretch(NamedTuple):
    """Windows that one model scores. Either all are late, or each is newer than all before it.

    Attributes:
        values: [n, links], with NaN for missing.
        learn: [n, links]. A value marked False is scored, but nothing is learned from it.
        frozen: whether the model is meant to stay, and so is all that takes days to learn.
    """

    times: Integers
    values: Floats
    learn: Flags
    late: bool
    frozen: bool


class Order(NamedTuple):
    """A request for a model.

    Attributes:
        names: of all columns.
        columns: those that may be in the model, in the order of their names.
        read: gives the training windows, with all columns.
    """

    settings: DetectorSettings
    version: int
    time: int
    names: tuple[str, ...]
    columns: Integers
    read: Callable[[], Block]


class Fit(NamedTuple):
    """A new model, and whether it has seen all the days of a week."""

    model: Model
    has_week: bool


class Method(Protocol):
    """A method holds whatever outlives a model. Its arrays have the detector's columns."""

    settings: DetectorSettings

    def process(self, stretch: Stretch, scorer: Scorer | None, findings: Findings) -> Floats:
        """Fill in the findings, if there is a model, and learn. Late windows change nothing.

        Returns [n, links]: the loads from which the flow behind an alarm is to be measured.
        """

    def fit(self, order: Order) -> Fit | None:
        """None if no link has enough values."""

    def serve(self, columns: Integers, width: int) -> None:
        """Of so many columns, these are in service, in ascending order. Any other loses its past."""

    def accept(self, columns: Integers) -> None:
        """Take the present load of these links for normal."""

    def outlook(self, time: int) -> Outlook | None:
        """What to expect of a window that is still open, if the method can tell. It changes nothing."""

    def to_arrays(self) -> Arrays:
        """Its own arrays, which the next window changes."""

    def load(self, arrays: SavedArrays) -> None:
        """They become its own."""
