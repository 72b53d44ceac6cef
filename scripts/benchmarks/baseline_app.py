"""The HTTP baseline: a FastAPI route that only validates a window."""

from datetime import datetime
from typing import Annotated

from fastapi import FastAPI
from pydantic import BaseModel, Field

app = FastAPI()


class Window(BaseModel):
    time: datetime
    values: dict[str, Annotated[float, Field(ge=0, allow_inf_nan=False)] | None]


@app.post("/v1/networks/{name}/windows")
async def post_window(name: str, window: Window) -> dict[str, bool]:
    return {"alarm": False}
