"""Reads request bodies within bounds on the memory that one of them, and all together, can take."""

import asyncio
from itertools import islice
from typing import Any

from fastapi import HTTPException, Request
from pydantic_core import from_json, to_json
from starlette.requests import ClientDisconnect
from starlette.types import Receive, Scope

from linklens.ingest.limits import MAX_BODY_BYTES, MAX_LINKS

# Up to this size a body costs no more than its connection's buffers, and waits for no budget.
SMALL_BYTES = 128 << 10
# Until its verdicts are sent, a body takes up to forty times its size.
BUDGET_BYTES = 2 * MAX_BODY_BYTES
TURN_SECONDS = 20.0
# A sender that stalls must give its part of the budget back.
UPLOAD_SECONDS = 120.0
# The routing of the largest topology has half as many.
MAX_CONTAINERS = 500_000
_BULK_FIELDS = ("windows", "values", "links", "names", "routing", "topology")
_MOST_FIELDS = 100


class BodyBudget:
    """Large bodies wait, unread, until those in hand leave room for them."""

    def __init__(self) -> None:
        self._free = BUDGET_BYTES
        self._freed = asyncio.Event()

    async def take(self, size: int) -> None:
        try:
            async with asyncio.timeout(TURN_SECONDS):
                while size > self._free:
                    self._freed.clear()
                    await self._freed.wait()
        except TimeoutError:
            raise HTTPException(503, "too many large requests are under way; send this one again") from None
        self._free -= size

    def give_back(self, size: int) -> None:
        self._free += size
        self._freed.set()


class BoundedRequest(Request):
    """Afterwards, give `taken` back to the budget."""

    def __init__(self, scope: Scope, receive: Receive, budget: BodyBudget) -> None:
        super().__init__(scope, receive)
        self.taken = 0
        self._budget = budget
        self._content: bytes | None = None

    async def body(self) -> bytes:
        if self._content is None:
            declared = int(self.headers.get("content-length", -1))
            try:
                self._content = await self._read(declared)
            except ClientDisconnect:
                raise HTTPException(400, "body: the connection closed before its end") from None
            except TimeoutError:
                raise HTTPException(408, f"body: must arrive within {UPLOAD_SECONDS:g} seconds") from None
        return self._content

    async def json(self) -> Any:
        body = await self.body()
        is_large = len(body) > SMALL_BYTES
        if is_large and body.count(b"[") + body.count(b"{") > MAX_CONTAINERS:
            raise HTTPException(413, f"body: must hold at most {MAX_CONTAINERS:,} arrays and objects")
        try:
            # It limits nesting, and reads NaN so that validation can name the field that holds it.
            content = from_json(body)
        except ValueError as error:
            raise HTTPException(400, f"body: must be valid JSON: {error}") from None
        if isinstance(content, dict):
            if is_large:
                _check_bulk(content)
            if "topology" in content:
                # However short, it can expand to a routing as large as any body.
                await self._take(MAX_BODY_BYTES)
        return content

    async def _read(self, declared: int) -> bytes:
        """A chunked body declares no size. Once it proves large, it counts as the largest."""
        _check_size(declared)
        chunks, size = [], 0
        async with asyncio.timeout(UPLOAD_SECONDS):
            async for chunk in self.stream():
                _check_size(size := size + len(chunk))
                if size > SMALL_BYTES and not self.taken:
                    await self._take(MAX_BODY_BYTES if declared < 0 else declared)
                chunks.append(chunk)
        return b"".join(chunks)

    async def _take(self, size: int) -> None:
        """Two requests that kept their parts while waiting for more could block each other."""
        self._budget.give_back(self.taken)
        self.taken = 0
        await self._budget.take(size)
        self.taken = size


def _check_size(size: int) -> None:
    if size > MAX_BODY_BYTES:
        raise HTTPException(413, f"body: must be at most {MAX_BODY_BYTES >> 20} MiB; send smaller batches")


def _check_bulk(content: dict[str, Any]) -> None:
    """Validation describes every fault, at a kilobyte each. Only in bulk fields does it stop early."""
    _check_fields("body", content)
    if len(to_json([member for name, member in content.items() if name not in _BULK_FIELDS])) > SMALL_BYTES:
        raise HTTPException(
            413, f"body: apart from {', '.join(_BULK_FIELDS)}, must be at most {SMALL_BYTES >> 10} KiB"
        )
    for name in _BULK_FIELDS:
        if isinstance(member := content.get(name), list):
            for index, item in enumerate(islice(member, MAX_LINKS + 1)):
                _check_fields(f"{name}[{index}]", item)


def _check_fields(field: str, value: object) -> None:
    if isinstance(value, dict) and len(value) > _MOST_FIELDS:
        raise HTTPException(422, f"{field}: has {len(value):,} fields, most of them unknown")
