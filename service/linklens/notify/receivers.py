"""The kinds of receiver: what the configuration file says of each, and how it is sent an event."""

import base64
import hashlib
import hmac
import re
import time
from abc import abstractmethod
from functools import cached_property
from typing import Annotated, Any, ClassVar, Literal

import orjson
from pydantic import AfterValidator, SecretStr

from linklens.monitor.incidents.events import Subscription
from linklens.notify import transport, wording
from linklens.notify.chat import Session
from linklens.notify.transport import DeliveryError, Progress
from linklens.notify.wording import Event

_SHORTEST_KEY_BYTES = 16
_PAGERDUTY_URL = "https://events.pagerduty.com/v2/enqueue"
_LONGEST_PAGERDUTY_SUMMARY = 1024


def _http_url(url: SecretStr) -> SecretStr:
    transport.check_url(url.get_secret_value())
    return url


def _signing_key(secret: SecretStr) -> bytes:
    text = secret.get_secret_value().removeprefix("whsec_")
    key = base64.b64decode(f"{text}==") if re.fullmatch(r"[A-Za-z0-9+/]+={0,2}", text) else b""
    if len(key) < _SHORTEST_KEY_BYTES:
        raise ValueError(
            f"must be base64 of at least {_SHORTEST_KEY_BYTES} bytes; `openssl rand -base64 32` makes one"
        )
    return key


def _signing_secret(secret: SecretStr) -> SecretStr:
    _signing_key(secret)
    return secret


def _routing_key(key: SecretStr) -> SecretStr:
    if not re.fullmatch(r"\S{32}", key.get_secret_value()):
        raise ValueError("must be the 32 characters of an Events API v2 integration key")
    return key


def _apprise_url(url: SecretStr) -> SecretStr:
    # Apprise takes a while to load.
    from linklens.notify.apprise_process import open_service

    open_service(url.get_secret_value())
    return url


HttpUrl = Annotated[SecretStr, AfterValidator(_http_url)]


class Receiver(Subscription):
    # The fields that can be read from a file or the environment. All but `url` must be.
    SECRETS: ClassVar[tuple[str, ...]] = ("url",)

    kind: str

    @cached_property
    def destination(self) -> str:
        """The same under any name. It is stored, and so is slow to guess a password from."""
        secrets = (getattr(self, name) for name in ("url", "routing_key") if name in self.SECRETS)
        text = " ".join(each.get_secret_value() for each in secrets)
        return hashlib.scrypt(text.encode(), salt=b"linklens", n=1 << 14, r=8, p=1, dklen=16).hex()

    def send(self, event: Event, console_url: str | None, progress: Progress | None = None) -> None:
        """Raises DeliveryError unless all the receiver's addresses have taken the event."""
        progress = progress or Progress()
        # A receiver of one address has taken over the backlog of one with several.
        if progress.allowed is not None and not isinstance(self, Chat):
            raise DeliveryError(transport.HELD_BACK)
        try:
            self._send(wording.with_console(event, console_url), progress)
        except DeliveryError:
            raise
        except Exception as error:
            # Nobody can tell what a library's message quotes.
            raise DeliveryError(f"sending failed with {type(error).__name__}") from None

    @abstractmethod
    def _send(self, event: Event, progress: Progress) -> None: ...


class Webhook(Receiver):
    """Its headers and signature are those of Standard Webhooks."""

    SECRETS = ("url", "secret")

    kind: Literal["webhook"]
    url: HttpUrl
    secret: Annotated[SecretStr, AfterValidator(_signing_secret)] | None = None

    def _send(self, event: Event, _progress: Progress) -> None:
        body, now = orjson.dumps(event), int(time.time())
        headers = {"webhook-id": event["id"], "webhook-timestamp": str(now)}
        if self.secret:
            digest = hmac.digest(_signing_key(self.secret), f"{event['id']}.{now}.".encode() + body, "sha256")
            headers["webhook-signature"] = f"v1,{base64.b64encode(digest).decode()}"
        transport.post(self.url.get_secret_value(), body, headers)


class PagerDuty(Receiver):
    """Events API v2. An update is a trigger with the key of the open alert."""

    SECRETS = ("url", "routing_key")

    kind: Literal["pagerduty"]
    routing_key: Annotated[SecretStr, AfterValidator(_routing_key)]
    url: HttpUrl = SecretStr(_PAGERDUTY_URL)

    def _send(self, event: Event, _progress: Progress) -> None:
        url, request = self.url.get_secret_value(), {"dedup_key": event["key"]}
        if event["event"] == "digest":
            url, request = re.sub(r"/enqueue\b", "/change/enqueue", url), _change(event)
        elif event["reason"]:
            request["event_action"] = "acknowledge" if event["reason"] == "acknowledged" else "resolve"
        else:
            request |= _trigger(wording.speakable(event))
        transport.post(url, orjson.dumps({"routing_key": self.routing_key.get_secret_value(), **request}), {})


def _change(event: Event) -> dict[str, Any]:
    """A change event shows on the service's timeline, and wakes nobody."""
    payload = {
        "summary": wording.headline(event)[:_LONGEST_PAGERDUTY_SUMMARY],
        "source": event["network"],
        "timestamp": event["time"],
        "custom_details": {"digest": wording.details(event)},
    }
    return {
        "payload": payload,
        "links": [{"href": event["console"], "text": "Digest"}] if event["console"] else [],
    }


def _trigger(event: Event) -> dict[str, Any]:
    matter = event["incident"]
    # PagerDuty's rules match on these, so they keep their spelling.
    fields = {
        "source": matter["device"] or event["network"],
        "component": next((each["link"] for each in matter["links"]), None),
        "group": matter["group"],
        "class": matter["kind"],
    }
    payload = {
        "summary": wording.headline(event)[:_LONGEST_PAGERDUTY_SUMMARY],
        "severity": matter["severity"],
        "timestamp": matter["start"],
        "custom_details": {"network": event["network"], "labels": matter["labels"], **wording.facts(event)},
    } | {name: wording.one_line(text) for name, text in fields.items() if text}
    console = {"client_url": event["console"]} if event["console"] else {}
    return {"event_action": "trigger", "payload": payload, "client": "linklens", **console}


class Chat(Receiver):
    """Any service that Apprise knows, mail included."""

    kind: Literal["apprise"]
    url: Annotated[SecretStr, AfterValidator(_apprise_url)]

    @cached_property
    def _session(self) -> Session:
        return Session(self.url.get_secret_value())

    def _send(self, event: Event, progress: Progress) -> None:
        self._session.send(wording.speakable(event), progress)


KINDS: dict[str, type[Receiver]] = {"webhook": Webhook, "pagerduty": PagerDuty, "apprise": Chat}
