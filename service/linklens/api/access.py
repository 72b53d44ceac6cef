"""Decides who may make a request."""

import asyncio
import base64
import ipaddress
import time
from collections.abc import Mapping
from contextlib import suppress
from urllib.parse import urlsplit

from fastapi import HTTPException

from linklens.api.errors import outage
from linklens.store import tokens
from linklens.store.database import Database, StoreUnavailableError
from linklens.store.tokens import Grant, Scope

_PROXY_HEADERS = frozenset({"forwarded", "x-forwarded-for", "x-real-ip"})
_LOCAL_OPERATOR = Grant("", "admin")


class Gate:
    """With tokens in the database, every request needs one. Without, only programs on this machine get in."""

    def __init__(self, database: Database, loopback_only: bool) -> None:
        self._database = database
        self._loopback_only = loopback_only
        self._grants: dict[str, Grant] = {}
        self._loaded_at = float("-inf")
        self._loading: asyncio.Task[bool] | None = None

    async def admit(self, headers: Mapping[str, str], scope: Scope, network: str | None) -> Grant:
        if time.monotonic() - self._loaded_at > tokens.FRESH_SECONDS:
            if self._loading is None or self._loading.done():
                self._loading = asyncio.create_task(self._load())
            if not await asyncio.shield(self._loading):
                raise outage()
        if not self._grants and self._loopback_only:
            _require_local(headers)
            return _LOCAL_OPERATOR
        grant = self._grants.get(tokens.digest(_secret(headers.get("authorization", ""))))
        if grant is None:
            raise HTTPException(
                401,
                "a valid token is needed (Authorization: Bearer TOKEN); `linklens token create` makes one",
                {"WWW-Authenticate": "Bearer"},
            )
        if not grant.includes(scope):
            raise HTTPException(403, f"this needs the scope {scope}, but the token has {grant.scope}")
        if network is not None and grant.network not in (None, network):
            raise HTTPException(403, f"the token is only for the network {grant.network!r}")
        return grant

    async def _load(self) -> bool:
        started = time.monotonic()
        try:
            # Not in the routes' threads, where slow pages of history could hold up every request.
            self._grants = await asyncio.to_thread(tokens.grants_by_digest, self._database)
        except StoreUnavailableError:
            return False
        self._loaded_at = started
        return True


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"


def _require_local(headers: Mapping[str, str]) -> None:
    """Any web page can make the operator's browser call loopback, and a proxy can relay anyone."""
    host, origin = headers.get("host", ""), headers.get("origin")
    if not _names_loopback(host) or not _PROXY_HEADERS.isdisjoint(headers):
        raise HTTPException(
            403, "without tokens, the service only answers as localhost; `linklens token create` makes one"
        )
    if origin not in (None, "http://" + host) or headers.get("sec-fetch-site") in ("cross-site", "same-site"):
        raise HTTPException(403, "requests from other web pages are refused")


def _names_loopback(host: str) -> bool:
    """A page can point its own domain at loopback, but the Host header then gives it away."""
    try:
        return is_loopback(urlsplit("//" + host).hostname or "")
    except ValueError:
        return False


def _secret(authorization: str) -> str:
    """Prometheus says Bearer. Telegraf's InfluxDB outputs say Token, or send it as the password."""
    scheme, _, credentials = authorization.strip().partition(" ")
    if scheme.lower() != "basic":
        return credentials.strip() if scheme.lower() in ("bearer", "token") else ""
    try:
        return base64.b64decode(credentials).partition(b":")[2].decode()
    except ValueError:
        return ""
