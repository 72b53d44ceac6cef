"""One attempt to post an event. A URL or a reply can hold a secret, so no error repeats either."""

import asyncio
import logging
import os
import socket
import ssl
from collections.abc import Mapping
from dataclasses import dataclass, field

import httpx

from linklens.urls import proxy_for

TIMEOUT_SECONDS = 10.0
# For which the process that runs Apprise outlives its pipe.
LOGOUT_SECONDS = 2.0
HELD_BACK = "an address has yet to take an earlier event"

# It would log each URL.
logging.getLogger("httpx").setLevel(logging.WARNING)


class DeliveryError(Exception):
    """Its message is safe to log and to show."""

    def __init__(self, message: str, retry_after: float = 0) -> None:
        super().__init__(message)
        self.retry_after = retry_after


@dataclass
class Progress:
    """How far an event has come, at a receiver of several addresses. Each is known by a digest."""

    reached: set[str] = field(default_factory=set)
    # While earlier events wait for some of the addresses, the others.
    allowed: set[str] | None = None


def check_url(url: str) -> str:
    try:
        parsed = httpx.URL(url)
    except httpx.InvalidURL:
        raise ValueError("must be a valid URL") from None
    if parsed.scheme not in ("http", "https") or not parsed.host:
        raise ValueError("must start with http:// or https:// and name a host")
    return url


def post(url: str, body: bytes, headers: Mapping[str, str]) -> None:
    try:
        # httpx limits each read, and only a cancellation limits a reply that trickles.
        response = asyncio.run(asyncio.wait_for(_post(httpx.URL(url), body, headers), TIMEOUT_SECONDS))
    except TimeoutError:
        raise DeliveryError(f"no answer within {TIMEOUT_SECONDS:g} seconds") from None
    except httpx.HTTPError as error:
        raise DeliveryError(f"the connection failed: {_cause(error)}") from None
    if not response.is_success:
        wait = response.headers.get("Retry-After", "")
        raise DeliveryError(
            f"the receiver answered {response.status_code}", float(wait) if wait.isdecimal() else 0
        )


async def _post(url: httpx.URL, body: bytes, headers: Mapping[str, str]) -> httpx.Response:
    """The reply's body is left unread, and a redirect is not followed."""
    headers = {"Content-Type": "application/json", "User-Agent": "linklens", **headers}
    # Loading the certificates takes a while, and plain HTTP has no use for them.
    route = httpx.AsyncHTTPTransport(proxy=proxy_for(url), verify=url.scheme == "https")
    async with (
        httpx.AsyncClient(timeout=None, transport=route) as client,
        client.stream("POST", url, content=body, headers=headers) as response,
    ):
        return response


def _cause(error: BaseException) -> str:
    cause: BaseException | None = error
    while cause:
        if isinstance(cause, ssl.SSLError):
            return f"TLS: {cause.reason}"
        if isinstance(cause, socket.gaierror):
            return "the host's name is unknown"
        if isinstance(cause, OSError) and cause.errno:
            return os.strerror(cause.errno)
        cause = cause.__cause__ or cause.__context__
    return type(error).__name__
