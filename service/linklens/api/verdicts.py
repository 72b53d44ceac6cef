"""The shape of a verdict, for the OpenAPI document. Verdicts are stored as JSON and sent as they are."""

from collections.abc import Iterable

import orjson
from fastapi import Response
from pydantic import BaseModel, Field

from linklens.api.parameters import Page
from linklens.detect.verdicts import Status
from linklens.monitor.incidents.records import FlowChange, LinkChange
from linklens.monitor.times import Time


class Residual(BaseModel):
    statistic: float | None = Field(description="Q, the squared residual of the PCA model.")
    limit: float | None = Field(description="Q_α. Calibrated under `adaptive`, analytic under `textbook`.")
    analytic_limit: float | None
    alarm: bool


class Density(BaseModel):
    density: float | None = Field(description="The LSH kernel density. Low is unusual.")
    limit: float | None
    alarm: bool


class Verdict(BaseModel):
    time: Time
    status: Status
    alarm: bool = Field(description="The one field to act on.")
    score: float | None = Field(description="Rises with unusualness, and is comparable across retrains.")
    score_limit: float | None
    p_value: float | None
    q: Residual | None
    kde: Density | None
    t2: float | None = Field(description="Hotelling's T², the distance inside the normal subspace.")
    links: list[LinkChange] = Field(description="The links that contribute most.")
    flow: FlowChange | None = Field(description="Given routing, what best explains an alarm.")
    model_version: int | None
    late: bool
    missing: int = Field(description="The number of links without a value.")
    windows_needed: int | None = Field(None, description="While warming: until the first score.")


class VerdictList(BaseModel):
    verdicts: list[Verdict]


class VerdictPage(VerdictList, Page):
    pass


def json_response(content: bytes) -> Response:
    return Response(content, media_type="application/json")


def verdict_list(verdicts: Iterable[bytes], **more: object) -> Response:
    return json_response(orjson.dumps({"verdicts": list(map(orjson.Fragment, verdicts)), **more}))
