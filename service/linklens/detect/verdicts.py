"""What the detector says about windows: in columns, one at a time, or as plain dicts."""

import struct
from collections.abc import Callable, Iterator, Sequence
from datetime import date
from functools import lru_cache
from typing import Any, Generic, Literal, NamedTuple, TypeVar, overload

import numpy as np
from numpy.typing import NDArray

from linklens.arrays import Flags, Floats, Integers
from linklens.detect import layout as at
from linklens.detect.model import Model
from linklens.detect.settings import DAY
from linklens.diagnose.flows import Diagnosis

Status = Literal["warming", "provisional", "scored"]
CALM_LEADER_COUNT = 3
# Where each leading link starts in a row.
_ALARM_LEADERS = tuple(range(at.LEADERS, at.PER_LINK, at.LEADER_SIZE))
_CALM_LEADERS = _ALARM_LEADERS[:CALM_LEADER_COUNT]
_EPOCH = date(1970, 1, 1).toordinal()
_CELL, _HEAD = struct.Struct("d"), struct.Struct(f"{at.PER_LINK}d")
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


class _Cell(Generic[T]):
    """A field of a verdict, read from its row only when asked for."""

    def __init__(self, column: int, convert: Callable[[float], T]) -> None:
        self._column, self._convert = column, convert

    def __get__(self, verdict: "Verdict", owner: type | None = None) -> T:
        return self._convert(_CELL.unpack_from(verdict._row, _CELL.size * self._column)[0])


def _number(value: float) -> float | None:
    return value if value == value else None


class Verdict:
    """One window's verdict. Its numbers are None while warming, and when no link could be scored."""

    __slots__ = ("_context", "_row", "alarm", "flow", "time", "windows_needed")

    score = _Cell(at.SCORE, _number)
    p_value = _Cell(at.P_VALUE, _number)
    q = _Cell(at.Q, _number)
    q_limit = _Cell(at.Q_LIMIT, _number)
    q_alarm = _Cell(at.Q_ALARM, bool)
    t2 = _Cell(at.T2, _number)
    density = _Cell(at.DENSITY, _number)
    density_limit = _Cell(at.DENSITY_LIMIT, _number)
    density_alarm = _Cell(at.DENSITY_ALARM, bool)
    late = _Cell(at.LATE, bool)
    missing = _Cell(at.MISSING, int)

    def __init__(
        self,
        time: int,
        alarm: bool,
        row: bytes,
        context: Context,
        flow: Diagnosis | None,
        windows_needed: int,
    ) -> None:
        self.time = time
        self.alarm = alarm
        self._row = row
        self._context = context
        self.flow = flow
        self.windows_needed = windows_needed

    @property
    def status(self) -> Status:
        return self._context.status

    @property
    def model_version(self) -> int | None:
        return self._context.model_version

    @property
    def score_limit(self) -> float | None:
        return self._context.score_limit

    @property
    def analytic_limit(self) -> float | None:
        return self._context.analytic_limit

    @property
    def links(self) -> list[LinkShare]:
        """The links that contribute most, largest share first."""
        return [LinkShare(**link) for link in self.to_dict()["links"]]

    @property
    def observed(self) -> Floats:
        return self._per_link(at.OBSERVED)

    @property
    def expected(self) -> Floats:
        return self._per_link(at.EXPECTED)

    @property
    def deviation(self) -> Floats:
        return self._per_link(at.DEVIATION)

    def to_dict(self) -> dict[str, Any]:
        return _to_dict(
            self.time, _HEAD.unpack_from(self._row), self._context, self.flow, self.windows_needed
        )

    def __repr__(self) -> str:
        return f"Verdict({_iso(self.time)}, {self.status}, alarm={self.alarm}, score={self.score})"

    def _per_link(self, block: int) -> Floats:
        return per_link(np.frombuffer(self._row), block).copy()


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
        flow, needed = self.flows.get(row), self.windows_needed.get(row, 0)
        alarm = self.rows.item(row, at.ALARM) > 0
        return Verdict(self.time.item(row), alarm, self.rows[row].tobytes(), self.contexts[row], flow, needed)

    def __iter__(self) -> Iterator[Verdict]:
        return (self[row] for row in range(len(self)))

    def to_dicts(self) -> list[dict[str, Any]]:
        """The verdicts as the HTTP API sends them."""
        dicts, times, flow, needed = [], self.time.tolist(), self.flows.get, self.windows_needed.get
        for i, row in enumerate(_heads(len(self.links)).iter_unpack(self.rows.data)):
            dicts.append(_to_dict(times[i], row, self.contexts[i], flow(i), needed(i, 0)))
        return dicts


def row_size(links: int) -> int:
    return at.PER_LINK + 3 * links


def per_link(rows: Floats, block: int) -> Floats:
    width = (rows.shape[-1] - at.PER_LINK) // 3
    return rows[..., at.PER_LINK + block * width : at.PER_LINK + (block + 1) * width]


def _to_dict(
    time: int, row: Sequence[Any], context: Context, flow: Diagnosis | None, needed: int
) -> dict[str, Any]:
    names, status, version, score_limit, analytic_limit = context
    alarm, score, p_value, q, q_limit, q_alarm, t2, density, density_limit, density_alarm, late, missing = (
        row[: at.LEADERS]
    )
    if score != score:
        score = p_value = q = q_limit = t2 = density = density_limit = None
    links = []
    for cell in _ALARM_LEADERS if alarm else _CALM_LEADERS:
        if row[cell] >= 0.0:
            name = names[int(row[cell])]
            links.append(
                {"link": name, "observed": row[cell + 1], "expected": row[cell + 2], "share": row[cell + 3]}
            )
    verdict = {
        "time": _iso(time),
        "status": status,
        "alarm": alarm > 0.0,
        "score": score,
        "score_limit": score_limit,
        "p_value": p_value,
        "q": {"statistic": q, "limit": q_limit, "analytic_limit": analytic_limit, "alarm": q_alarm > 0.0},
        "t2": t2,
        "kde": {"density": density, "limit": density_limit, "alarm": density_alarm > 0.0},
        "links": links,
        "flow": flow._asdict() if flow else None,
        "model_version": version,
        "late": late > 0.0,
        "missing": int(missing),
    }
    if version is None:
        verdict["windows_needed"] = needed
    return verdict


@lru_cache(maxsize=64)
def _heads(links: int) -> struct.Struct:
    """Reads a row up to its per-link blocks. One row at a time leaves less garbage than `tolist` does."""
    return struct.Struct(f"{_HEAD.format}{_CELL.size * row_size(links) - _HEAD.size}x")


def _iso(time: int) -> str:
    return _iso_day(time // DAY) + _iso_clock(time % DAY)


@lru_cache(maxsize=64)
def _iso_day(day: int) -> str:
    return date.fromordinal(_EPOCH + day).isoformat()


@lru_cache(maxsize=1440)
def _iso_clock(seconds: int) -> str:
    return f"T{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}Z"
