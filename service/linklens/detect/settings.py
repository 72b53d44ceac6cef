"""What a user can choose about a detector. This module imports nothing heavy."""

from dataclasses import dataclass
from functools import cache
from typing import Literal, get_args
from zoneinfo import available_timezones

Method = Literal["adaptive", "textbook"]
ComponentRule = Literal["variance", "three-sigma"]
LimitRule = Literal["jackson-mudholkar", "mean-deviation"]
Retraining = Literal["online", "offline"]
HashFamily = Literal["euclidean", "cosine"]

DAY = 86_400
WEEK = 7 * DAY
# Times before and after any real one.
NEVER, FOREVER = -(2**62), 2**62


@dataclass(frozen=True)
class DetectorSettings:
    """The defaults suit any network. Only `window_seconds` has to match the data.

    Attributes:
        method: "adaptive", or "textbook" for the plain subspace method.
        alpha: the share of calm windows that may alarm.
        window_seconds: the length of a window.
        components: the size k of the normal subspace, or the rule that chooses it.
        variance_share: the share of variance that the rule "variance" keeps.
        limit: how the analytic limit of Q is worked out.
        retraining: "online" refits every week, "offline" keeps the model of the first week.
        hash_family: the hash functions of the density sketch.
        seed: for the random projections.
        timezone: the IANA name of the clock that daily and weekly cycles follow.
    """

    method: Method = "adaptive"
    alpha: float = 0.005
    window_seconds: int = 600
    components: int | ComponentRule = 4
    variance_share: float = 0.95
    limit: LimitRule = "jackson-mudholkar"
    retraining: Retraining = "online"
    hash_family: HashFamily = "euclidean"
    seed: int = 0
    timezone: str = "UTC"

    def __post_init__(self) -> None:
        choices = {"method": Method, "limit": LimitRule, "retraining": Retraining, "hash_family": HashFamily}
        for name, kind in choices.items():
            self._require(name, getattr(self, name) in get_args(kind), f"one of {', '.join(get_args(kind))}")
        self._require("alpha", _is_between(self.alpha, 0, 0.5), "above 0 and below 0.5")
        self._require("variance_share", _is_between(self.variance_share, 0, 1), "above 0 and below 1")
        self._require("window_seconds", _is_whole(self.window_seconds, 1, DAY), f"a whole number, 1 to {DAY}")
        self._require("seed", _is_whole(self.seed, 0, 2**63 - 1), "a whole number, 0 to 2**63 - 1")
        self._require("timezone", is_timezone(self.timezone), "an IANA name, such as Europe/Amsterdam or UTC")
        self._require(
            "components",
            self.components in get_args(ComponentRule) or _is_whole(self.components, 1, 1000),
            "a whole number, 1 to 1000, or one of variance, three-sigma",
        )

    def _require(self, name: str, holds: bool, rule: str) -> None:
        if not holds:
            raise ValueError(f"{name} is {getattr(self, name)!r}, but must be {rule}")


def is_timezone(name: object) -> bool:
    # Listing the zones reads hundreds of files, which most programs can be spared.
    return name == "UTC" or (isinstance(name, str) and name in _timezones())


@cache
def _timezones() -> set[str]:
    # "localtime" is whatever the machine is set to, so a replay elsewhere would differ.
    return available_timezones() - {"localtime"}


def _is_between(value: object, low: float, high: float) -> bool:
    return isinstance(value, float) and low < value < high


def _is_whole(value: object, low: int, high: int) -> bool:
    return type(value) is int and low <= value <= high
