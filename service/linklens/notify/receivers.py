"""The kinds of receiver: what the configuration file says of each, and how it is sent an event."""

import base64
import hmac
import logging
import re
import time
from abc import abstractmethod
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal

import orjson
from pydantic import AfterValidator, SecretStr

from linklens.monitor.incidents.events import Subscription
from linklens.notify import transport, wording
from linklens.notify.transport import DeliveryError
from linklens.notify.wording import Event

if TYPE_CHECKING:
    from apprise import Apprise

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


def _apprise(url: SecretStr) -> "Apprise":
    from apprise import Apprise, AppriseAsset

    # Its warnings can quote the URL and the service's reply.
    logging.getLogger("apprise").propagate = False
    # Its own time limit would leave a call running in a pool that all receivers share and the exit waits for.
    in_this_thread = AppriseAsset(async_mode=False, service_timeout=0)
    service = Apprise.instantiate(url.get_secret_value(), in_this_thread)
    if service is None:
        raise ValueError("must be one URL that Apprise knows, such as slack://… or mailtos://…")
    service.socket_connect_timeout = service.socket_read_timeout = transport.TIMEOUT_SECONDS
    return Apprise(service)


def _apprise_url(url: SecretStr) -> SecretStr:
    _apprise(url)
    return url


HttpUrl = Annotated[SecretStr, AfterValidator(_http_url)]


class Receiver(Subscription):
    # The fields that can be read from a file or the environment. All but `url` must be.
    SECRETS: ClassVar[tuple[str, ...]] = ("url",)

    kind: str

    def send(self, event: Event, console_url: str | None) -> None:
        """Raises DeliveryError unless the receiver has taken the event."""
        try:
            self._send(wording.with_console(event, console_url))
        except DeliveryError:
            raise
        except Exception as error:
            # Nobody can tell what a library's message quotes.
            raise DeliveryError(f"sending failed with {type(error).__name__}") from None

    @abstractmethod
    def _send(self, event: Event) -> None: ...


class Webhook(Receiver):
    """Its headers and signature are those of Standard Webhooks."""

    SECRETS = ("url", "secret")

    kind: Literal["webhook"]
    url: HttpUrl
    secret: Annotated[SecretStr, AfterValidator(_signing_secret)] | None = None

    def _send(self, event: Event) -> None:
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

    def _send(self, event: Event) -> None:
        request = {"routing_key": self.routing_key.get_secret_value(), "dedup_key": event["key"]}
        request |= {"event_action": "resolve"} if event["event"] == "resolved" else _trigger(event)
        transport.post(self.url.get_secret_value(), orjson.dumps(request), {})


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

    def _send(self, event: Event) -> None:
        headline, severity = wording.headline(event), event["incident"]["severity"]
        # Some services cut a title short, so the body says it again.
        lines = [
            headline,
            *(f"{name}: {text}" for name, text in wording.facts(event).items()),
            event["console"],
        ]
        tone = "success" if event["event"] == "resolved" else severity.replace("critical", "failure")
        with _apprise(self.url).notify(
            title=f"{wording.state(event).upper()} {headline}",
            body="\n".join(filter(None, lines)),
            notify_type=tone,
            body_format="text",
        ) as result:
            if not result:
                status = re.search(r"error=(\d{3})\b", " ".join(each.message for each in result.logs()))
                cause = f"the receiver answered {status[1]}" if status else "no answer, or a refusal"
                raise DeliveryError(f"Apprise could not send it: {cause}")


KINDS: dict[str, type[Receiver]] = {"webhook": Webhook, "pagerduty": PagerDuty, "apprise": Chat}
