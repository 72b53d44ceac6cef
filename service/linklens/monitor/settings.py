"""What an operator can set for one network."""

import re
from collections.abc import Container, Sequence
from dataclasses import fields
from typing import Annotated, Literal, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Discriminator,
    Field,
    SkipValidation,
    StringConstraints,
    Tag,
    model_validator,
)

from linklens.detect.settings import (
    DAY,
    ComponentRule,
    DetectorSettings,
    HashFamily,
    LimitRule,
    Method,
    Retraining,
)
from linklens.diagnose.routing import Routing
from linklens.ingest.limits import MAX_LINKS
from linklens.ingest.protocols.selection import Selection
from linklens.monitor.fields import Name, Number, Text, Whole
from linklens.monitor.groups import Groups, PagesPerWeek
from linklens.paging.rules import Period, Ports, Rules, Terms

# The two forms of a collection over links. Choosing by form yields one error, not one for each form.
BY_NAME, IN_ORDER = "<object>", "<array>"
BY_FORM = Discriminator(lambda given: BY_NAME if isinstance(given, dict) else IN_ORDER)
FlowPath = Annotated[
    Annotated[dict[Name, Number], Field(fail_fast=True), Tag(BY_NAME)]
    | Annotated[list[Name], Field(fail_fast=True), Tag(IN_ORDER)],
    BY_FORM,
]

Cables = Annotated[tuple[tuple[Name, Name], ...], Field(max_length=MAX_LINKS, fail_fast=True)]

# Retention must not cut into the weeks that a retrain reads.
SHORTEST_RETENTION_DAYS = 60
NETWORK_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}")
_DETECTOR = DetectorSettings()


class NetworkSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    method: Method = _DETECTOR.method
    alpha: Number = Field(default=_DETECTOR.alpha, description="The share of calm windows that may alarm.")
    window_seconds: Whole = Field(default=_DETECTOR.window_seconds, description="Fixed once there is data.")
    # The detector checks it, and says the rule better than a list of failed alternatives would.
    components: SkipValidation[int | ComponentRule] = Field(
        default=_DETECTOR.components, description="k, or a rule to choose it."
    )
    variance_share: Number = _DETECTOR.variance_share
    limit: LimitRule = _DETECTOR.limit
    retraining: Retraining = _DETECTOR.retraining
    hash_family: HashFamily = _DETECTOR.hash_family
    seed: Whole = _DETECTOR.seed
    timezone: Text = Field(default=_DETECTOR.timezone, description="An IANA name, for the daily cycle.")
    routing: dict[Name, FlowPath] | None = Field(
        default=None,
        fail_fast=True,
        description="For each flow, the links that it crosses, or its share on each of them.",
    )
    unit: Annotated[Text, StringConstraints(max_length=20)] | None = Field(
        default=None, description="The unit of the values, such as bit/s. It changes no score."
    )
    pages_per_week: PagesPerWeek = Field(
        default=3.0, description="The most pages for changes that are neither shown harmful nor explained."
    )
    page_explained: bool = Field(
        default=False, strict=True, description="Whether changes that are accounted for can page too."
    )
    cables: Cables = Field(
        default=(), description="Pairs of ports that are joined, whatever the traffic shows."
    )
    not_cables: Cables = Field(default=(), description="Pairs of ports that are not.")
    groups: Groups = Field(default=(), description="The first that holds a link sets its rules.")
    minimum_size: Number = Field(default=0.0, ge=0, description="Smaller changes make no incident.")
    direction: Literal["both", "rise", "drop"] = Field(
        default="both", description="The changes that make incidents."
    )
    selection: Selection = Field(
        default=Selection(), description="The series of a sample feed that are links."
    )
    grace_seconds: Whole | None = Field(
        default=None, ge=0, le=DAY, description="How long a window waits for samples that are late."
    )
    retention_days: Whole | None = Field(
        default=None,
        ge=SHORTEST_RETENTION_DAYS,
        le=36_500,
        description="Older windows and incidents are deleted.",
    )

    @model_validator(mode="after")
    def _suit_the_detector(self) -> Self:
        self.for_detector()
        return self

    def for_detector(self) -> DetectorSettings:
        return DetectorSettings(
            **{field.name: getattr(self, field.name) for field in fields(DetectorSettings)}
        )

    def ignores(self, link: str, description: str | None) -> bool:
        """Such a link opens no incident, and is not missed."""
        return self.terms_of([link], [description])[0].action == "ignore"

    def terms_of(
        self, links: Sequence[str], descriptions: Sequence[str | None], retired: Container[int] = ()
    ) -> list[Terms]:
        usual = Terms(None, "page", self.minimum_size, 0, "", self.pages_per_week, self.page_explained)
        by_group, ignored = [(x, x.terms(usual)) for x in self.groups], usual._replace(action="ignore")
        return [
            next((terms for group, terms in by_group if group.holds(link, description)), usual)
            if column not in retired and self.selection.selects(link)
            else ignored
            for column, (link, description) in enumerate(zip(links, descriptions, strict=True))
        ]

    def rules(
        self, links: Sequence[str], ports: Ports, periods: Sequence[Period] = (), retired: Container[int] = ()
    ) -> Rules:
        terms = self.terms_of(links, ports.description, retired)
        return Rules(links, terms, ports, self.unit, self.direction, periods, self.routing or {})

    def routing_matrix(self) -> Routing | None:
        if not self.routing:
            return None
        return Routing({flow: shares_of(path) for flow, path in self.routing.items()})


def shares_of(path: dict[str, float] | list[str]) -> dict[str, float]:
    return path if isinstance(path, dict) else dict.fromkeys(path, 1.0)


def network_name(name: str) -> str:
    """Names go into paths, labels and commands, so they are kept plain."""
    if not NETWORK_NAME.fullmatch(name):
        raise ValueError(
            "must be 1 to 64 letters, digits, dots, dashes or underscores, the first a letter or digit"
        )
    return name
