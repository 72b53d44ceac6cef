import asyncio

import pytest
from fastapi import HTTPException

from linklens.api import bodies
from linklens.api.bodies import BUDGET_BYTES, SMALL_BYTES, BodyBudget, BoundedRequest


def test_a_large_body_waits_for_room_and_then_gives_up(monkeypatch):
    async def scenario():
        budget = BodyBudget()
        await budget.take(BUDGET_BYTES - 10)
        waiting = asyncio.create_task(budget.take(BUDGET_BYTES))
        await budget.take(10)
        budget.give_back(10)
        await asyncio.sleep(0.01)
        assert not waiting.done()
        budget.give_back(BUDGET_BYTES - 10)
        await waiting
        monkeypatch.setattr(bodies, "TURN_SECONDS", 0.01)
        await budget.take(1)

    with pytest.raises(HTTPException, match="503: too many large requests"):
        asyncio.run(scenario())


def test_a_sender_that_stalls_is_cut_off(monkeypatch):
    monkeypatch.setattr(bodies, "UPLOAD_SECONDS", 0.01)
    messages = asyncio.Queue()
    messages.put_nowait({"type": "http.request", "body": b" " * (SMALL_BYTES + 1), "more_body": True})
    request = BoundedRequest({"type": "http", "headers": []}, messages.get, BodyBudget())

    with pytest.raises(HTTPException, match="408"):
        asyncio.run(request.body())
