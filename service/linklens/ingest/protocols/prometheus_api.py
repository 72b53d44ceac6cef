"""Asks the HTTP API of Prometheus, or of a server that speaks it, and bears with one that is busy."""

import logging
import re
import time
from contextlib import suppress
from typing import Any

import httpx
import orjson
import yaml

from linklens.urls import proxy_for

logger = logging.getLogger(__name__)

# Prometheus gives up on a query after two minutes.
_TIMEOUT = httpx.Timeout(130, connect=10)
_BUSY = (429, 500, 502, 503, 504)
# With pauses that double from a second, these outlast a restart of about two minutes.
_ATTEMPTS = 8
_FIRST_PAUSE_SECONDS = 1.0
_LONGEST_PAUSE_SECONDS = 120


class PrometheusError(ValueError):
    """A server could not be asked, refused, or has nothing to read."""


class _BusyError(PrometheusError):
    def __init__(self, message: str, retry_after: str = "") -> None:
        super().__init__(message)
        self.seconds = int(retry_after) if re.fullmatch("[0-9]{1,9}", retry_after) else 0


class Prometheus:
    """A user and password in the URL are sent as basic auth, and never shown."""

    def __init__(self, url: str, token: str | None) -> None:
        try:
            given = httpx.URL(url)
        except httpx.InvalidURL:
            # The parser's message can quote a part of the password.
            raise PrometheusError("the Prometheus URL is malformed; write http://HOST:PORT") from None
        if token and given.userinfo:
            raise PrometheusError("there is a token and also a user in the URL; give one of them")
        token = token and token.strip()
        if token and not re.fullmatch(r"[!-~]+", token):
            raise PrometheusError("the Prometheus token must be printable ASCII without spaces")
        # People paste the address of the console, or of the API.
        path = re.sub(r"/(?:graph|query|vmui|api/v1(?:/\w+)?)?/?$", "", given.path)
        self._http = httpx.Client(
            base_url=given.copy_with(userinfo=b"", path=path, query=None, fragment=None),
            auth=(given.username, given.password) if given.userinfo else None,
            headers={"Authorization": f"Bearer {token}"} if token else {},
            timeout=_TIMEOUT,
            transport=httpx.HTTPTransport(proxy=proxy_for(given)),
        )
        self.url = str(self._http.base_url)
        self._has_answered = False

    def close(self) -> None:
        self._http.close()

    def external_labels(self) -> dict[str, str]:
        """Remote write adds these to every series, and queries do not. Other servers store them as labels."""
        with suppress(PrometheusError, yaml.YAMLError, RecursionError, KeyError, TypeError, ValueError):
            configuration = yaml.load(self.ask("status/config")["yaml"], yaml.BaseLoader)
            return dict(configuration["global"]["external_labels"])
        return {}

    def ask(
        self, endpoint: str, form: dict[str, Any] | None = None, query: dict[str, int] | None = None
    ) -> Any:
        for attempt in range(_ATTEMPTS - 1):
            try:
                return self._ask_once(endpoint, form, query)
            except _BusyError as error:
                pause = min(max(error.seconds, _FIRST_PAUSE_SECONDS * 2**attempt), _LONGEST_PAUSE_SECONDS)
                logger.warning("%s; trying again in %g s", error, pause)
                time.sleep(pause)
        return self._ask_once(endpoint, form, query)

    def _ask_once(self, endpoint: str, form: dict[str, Any] | None, query: dict[str, int] | None) -> Any:
        try:
            response = self._http.request(
                "POST" if form else "GET", f"api/v1/{endpoint}", data=form, params=query
            )
        except httpx.HTTPError as error:
            if self._has_answered:
                raise _BusyError(f"{self.url} stopped answering ({error})") from error
            raise PrometheusError(f"{self.url} did not answer ({error}); check the URL") from error
        self._has_answered = True
        status = f"{self.url} answered {response.status_code} {response.reason_phrase}"
        if response.status_code in (401, 403):
            raise PrometheusError(f"{status}; give --prometheus-token, or USER:PASSWORD@ in the URL")
        if response.status_code in _BUSY or response.status_code > 505:
            raise _BusyError(status, response.headers.get("Retry-After", ""))
        try:
            answer = orjson.loads(response.content)
            if answer["status"] != "success":
                raise PrometheusError(f"{status}: {answer['error']}")
            data = answer["data"]
        except (orjson.JSONDecodeError, KeyError, TypeError) as error:
            raise PrometheusError(
                f"{status}, and not as Prometheus does; give the URL that /api/v1/query_range is under"
            ) from error
        for warning in answer.get("warnings") or ():
            logger.warning("%s: %s", self.url, warning)
        return data
