"""Talks to a running service."""

import os
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import Any, Self
from urllib.parse import parse_qsl, quote, urlsplit

import httpx
import orjson

from linklens.urls import proxy_for, without_secrets

# Long enough for a restart or a failover. Only requests that are safe to repeat are sent again.
_RETRY_SECONDS = 30
_PAGE = 1000
_HINTS = {
    401: " (set LINKLENS_TOKEN)",
    404: " (--network or LINKLENS_NETWORK chooses among `linklens networks list`)",
}


class ServiceError(ValueError):
    def __init__(self, status: int, detail: str) -> None:
        super().__init__(f"the service answered {status}: {detail}{_HINTS.get(status, '')}")
        self.status = status


class Client:
    """Paths are relative to the network, or to the list of networks if none is given."""

    def __init__(self, url: str, network: str | None = None) -> None:
        # These would change the path, so that the service could not explain what is wrong with them.
        if network is not None and ("/" in network or not network.strip(".")):
            raise ValueError(
                f"a network's name must start with a letter or digit and hold no slash, got {network!r}"
            )
        given = (url if "://" in url else f"http://{url}").rstrip("/")
        try:
            parsed = httpx.URL(given)
        except httpx.InvalidURL:
            # The parser's message can quote a part of the password.
            raise ValueError("--url: is malformed; write http://HOST:PORT") from None
        self.url = without_secrets(given)
        self.network = network
        self._base = f"{given}/v1/networks" + ("" if network is None else f"/{quote(network, safe='')}")
        token = os.environ.get("LINKLENS_TOKEN", "").strip()
        if not (token.isascii() and token.isprintable()):
            raise ValueError("LINKLENS_TOKEN: must be a token from `linklens token create`")
        headers = {"Content-Type": "application/json"} | (
            {"Authorization": f"Bearer {token}"} if token else {}
        )
        # Loading the certificates takes a while, and plain HTTP has no use for them.
        route = httpx.HTTPTransport(proxy=proxy_for(parsed), verify=parsed.scheme == "https")
        self._http = httpx.Client(headers=headers, timeout=httpx.Timeout(600, connect=10), transport=route)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._http.close()

    def call(
        self, method: str, path: str = "", body: object = None, *, retry: bool = False, **query: Any
    ) -> Any:
        content = None if body is None else orjson.dumps(body, option=orjson.OPT_SERIALIZE_NUMPY)
        parameters = {name: value for name, value in query.items() if value is not None}
        deadline = time.monotonic() + _RETRY_SECONDS * retry
        while True:
            try:
                return _content(
                    self._http.request(method, self._base + path, content=content, params=parameters)
                )
            except (httpx.TransportError, httpx.InvalidURL) as error:
                if time.monotonic() >= deadline:
                    raise OSError(
                        f"cannot reach the service at {self.url}: {error}. Start it with `linklens serve`, "
                        "or give --url."
                    ) from error
            except ServiceError as error:
                if error.status not in (502, 503, 504) or time.monotonic() >= deadline:
                    raise
            time.sleep(0.5)

    def pages(self, path: str, **query: Any) -> Iterator[dict[str, Any]]:
        """Each page is fetched while the caller works on the one before."""
        query.setdefault("limit", _PAGE)
        page = self.call("GET", path, **query)
        with ThreadPoolExecutor(1) as pool:
            while page["next"]:
                following = pool.submit(self.call, "GET", path, **_query_of(page["next"]))
                yield page
                page = following.result()
        yield page

    def items(self, path: str, key: str, **query: Any) -> Iterator[dict[str, Any]]:
        for page in self.pages(path, **query):
            yield from page[key]

    def first_items(self, count: int, path: str, key: str, **query: Any) -> list[dict[str, Any]]:
        return list(islice(self.items(path, key, limit=min(count, _PAGE), **query), count))

    def network_if_any(self) -> dict[str, Any] | None:
        try:
            network: dict[str, Any] = self.call("GET")
        except ServiceError as error:
            if error.status != 404:
                raise
            return None
        return network


def _query_of(url: str) -> dict[str, Any]:
    return dict(parse_qsl(urlsplit(url).query))


def _content(response: httpx.Response) -> Any:
    try:
        content = orjson.loads(response.content) if response.content else None
    except orjson.JSONDecodeError:
        raise ServiceError(response.status_code, "the reply is not from linklens; check --url") from None
    if not response.is_success:
        detail = content.get("detail") if isinstance(content, dict) else None
        raise ServiceError(response.status_code, detail or response.reason_phrase)
    return content
