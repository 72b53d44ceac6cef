"""What the detector says about windows: in columns, one at a time, or as plain dicts."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Generic, Literal, NamedTuple, TypeVar, overload

import numpy as np
from numpy.typing import NDArray

from linklens.arrays import Flags, Floats, Integers
from linklens.detect import layout as at
from linklens.detect.model import Model
from linklens.diagnose.flows import Diagnosis

Status = Literal["warming", "provisional", "scored"]
CALM_LEADER_COUNT = 3
_HEAD = (bool, float, float, float, float, bool, float, float, float, bool, bool, int)
T = TypeVar("T")


class Retrain(NamedTuple):
    """The new model, or why the last one stays. A scheduled retrain with too few windows has neither."""

    model: Model | None
    error: str | None


class Context(NamedTuple):
    """What the windows between two retrains have in common."""

    links: tuple[str, ...]
    status: Status = "warming"
    model_version: int | None = None
    score_limit: float | None = None
    analytic_limit: float | None = None


class LinkShare(NamedTuple):
    link: str
    observed: float
    expected: float
    share: float


@dataclass(frozen=True, eq=False)
class Verdict:
    """One window's verdict. Its numbers are None while warming, and when no link could be scored."""

    time: int
    status: Status
    model_version: int | None
    score_limit: float | None
    analytic_limit: float | None
    alarm: bool
    score: float | None
    p_value: float | None
    q: float | None
    q_limit: float | None
    q_alarm: bool
    t2: float | None
    density: float | None
    density_limit: float | None
    density_alarm: bool
    late: bool
    missing: int
    # Those that contribute most, largest share first.
    links: list[LinkShare]
    flow: Diagnosis | None
    windows_needed: int
    observed: Floats
    expected: Floats
    deviation: Floats

    def to_dict(self) -> dict[str, Any]:
        q = {"statistic": self.q, "limit": self.q_limit, "analytic_limit": self.analytic_limit}
        return {
            "time": datetime.fromtimestamp(self.time, UTC).isoformat().replace("+00:00", "Z"),
            **{name: getattr(self, name) for name in ("status", "alarm", "score", "score_limit", "p_value")},
            "q": q | {"alarm": self.q_alarm},
            "t2": self.t2,
            "kde": {"density": self.density, "limit": self.density_limit, "alarm": self.density_alarm},
            "links": [link._asdict() for link in self.links],
            "flow": self.flow._asdict() if self.flow else None,
            "model_version": self.model_version,
            "late": self.late,
            "missing": self.missing,
        } | ({"windows_needed": self.windows_needed} if self.model_version is None else {})


class _Column(Generic[T]):
    def __init__(self, column: int, convert: Callable[[Floats], T]) -> None:
        self._column, self._convert = column, convert

    def __get__(self, verdicts: "Verdicts", owner: type | None = None) -> T:
        return self._convert(verdicts.rows[:, self._column])


def _flags(column: Floats) -> Flags:
    return column > 0


def _floats(column: Floats) -> Floats:
    return column


class Verdicts:
    """The verdicts of a batch, in columns. A number that is unknown is NaN, and no model is version 0."""

    alarm = _Column(at.ALARM, _flags)
    score = _Column(at.SCORE, _floats)
    p_value = _Column(at.P_VALUE, _floats)
    q = _Column(at.Q, _floats)
    q_limit = _Column(at.Q_LIMIT, _floats)
    q_alarm = _Column(at.Q_ALARM, _flags)
    t2 = _Column(at.T2, _floats)
    density = _Column(at.DENSITY, _floats)
    density_limit = _Column(at.DENSITY_LIMIT, _floats)
    density_alarm = _Column(at.DENSITY_ALARM, _flags)
    late = _Column(at.LATE, _flags)
    missing = _Column(at.MISSING, _floats)

    def __init__(self, links: tuple[str, ...], times: Integers) -> None:
        self.links = links
        self.time = times
        self.rows = np.empty((len(times), row_size(len(links))))
        self.contexts: list[Context] = []
        self.retrains: list[Retrain] = []
        # These two are by row, and hold only the rows that have one.
        self.flows: dict[int, Diagnosis] = {}
        self.windows_needed: dict[int, int] = {}

    @property
    def status(self) -> NDArray[np.str_]:
        return np.array([context.status for context in self.contexts], np.str_)

    @property
    def model_version(self) -> Integers:
        return np.array([context.model_version or 0 for context in self.contexts], np.int64)

    @property
    def score_limit(self) -> Floats:
        return np.array([context.score_limit for context in self.contexts], np.float64)

    @property
    def analytic_limit(self) -> Floats:
        return np.array([context.analytic_limit for context in self.contexts], np.float64)

    @property
    def observed(self) -> Floats:
        return per_link(self.rows, at.OBSERVED)

    @property
    def expected(self) -> Floats:
        return per_link(self.rows, at.EXPECTED)

    @property
    def deviation(self) -> Floats:
        """Observed less expected, in units of the link's usual residual."""
        return per_link(self.rows, at.DEVIATION)

    @property
    def top_link(self) -> list[str | None]:
        return [
            None if column != column else self.links[int(column)]
            for column in self.rows[:, at.LEADERS].tolist()
        ]

    def __len__(self) -> int:
        return len(self.time)

    @overload
    def __getitem__(self, index: int) -> Verdict: ...

    @overload
    def __getitem__(self, index: slice) -> list[Verdict]: ...

    def __getitem__(self, index: int | slice) -> Verdict | list[Verdict]:
        if isinstance(index, slice):
            return [self[row] for row in range(len(self))[index]]
        row = range(len(self))[index]
        cells, (names, *context) = self.rows[row, : at.PER_LINK].tolist(), self.contexts[row]
        head = [None if cell != cell else kind(cell) for kind, cell in zip(_HEAD, cells, strict=False)]
        starts = range(at.LEADERS, at.PER_LINK, at.LEADER_SIZE)[: None if head[0] else CALM_LEADER_COUNT]
        links = [LinkShare(names[int(cells[i])], *cells[i + 1 : i + 4]) for i in starts if cells[i] >= 0]
        extras = links, self.flows.get(row), self.windows_needed.get(row, 0)
        by_link = self.rows[row, at.PER_LINK :].reshape(3, -1).copy()
        fields: list[Any] = [self.time.item(row), *context, *head, *extras, *by_link]
        return Verdict(*fields)

    def __iter__(self) -> Iterator[Verdict]:
        return (self[row] for row in range(len(self)))

    def to_dicts(self) -> list[dict[str, Any]]:
        """The verdicts as the HTTP API sends them."""
        return [verdict.to_dict() for verdict in self]


def row_size(links: int) -> int:
    return at.PER_LINK + 3 * links


def per_link(rows: Floats, block: int) -> Floats:
    width = (rows.shape[-1] - at.PER_LINK) // 3
    return rows[..., at.PER_LINK + block * width : at.PER_LINK + (block + 1) * width]
