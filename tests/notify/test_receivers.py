"""What each kind of receiver is sent. Every URL here is a stand-in's on loopback."""

import logging
import re

import jsonschema_rs
import pytest
import standardwebhooks

from linklens.monitor.incidents.events import new_event, trouble
from linklens.notify import transport
from linklens.notify.receivers import Chat, PagerDuty, Webhook
from linklens.notify.transport import DeliveryError
from linklens.notify.wording import inert
from tests.notify.stand_ins import HANG, mail_server, stand_in

SECRET = "whsec_c2l4dGVlbiBieXRlcyBhbmQgbW9yZSE="
ROUTING_KEY = "0123456789abcdef" * 2
CONSOLE = "http://localhost:8000"
MARKUP = (
    "@everyone <!channel> <@U123> <at>all</at> [x](http://a.example) www.b.example <a href='//c'>y</a> "
    "&#64;here\r\nBcc: d@e.example\u2028\u202e =?utf-8?q?=40all?="
)


def _object(required, **properties):
    return {"type": "object", "required": required, "properties": properties, "additionalProperties": False}


# The rules for POST /enqueue in PagerDuty's OpenAPI document (github.com/PagerDuty/api-schema,
# reference/events-v2/openapiv3.json at 8574381), for the fields that are sent. Other fields are refused here.
TEXT = {"type": "string"}
PAGERDUTY_EVENT = _object(
    ["routing_key", "event_action", "dedup_key"],
    routing_key=TEXT,
    event_action={"enum": ["trigger", "acknowledge", "resolve"]},
    dedup_key=TEXT,
    client=TEXT,
    client_url={"type": "string", "format": "uri"},
    payload=_object(
        ["summary", "severity", "source"],
        severity={"enum": ["critical", "warning", "error", "info"]},
        timestamp={"type": "string", "format": "date-time"},
        custom_details={"type": "object"},
        **dict.fromkeys(["summary", "source", "component", "group", "class"], TEXT),
    ),
)


def event(kind="paged", name="r1:et-0/0/0:out", **changed):
    matter = {**trouble("down", f"{name} is down", 1e9), "id": 7, "links": [{"link": name}], **changed}
    return new_event(kind, "core", "linklens/core/1/7", matter, 1e9, "closed" if kind == "resolved" else None)


def chat(url):
    return Chat(kind="apprise", name="chat", url=url)


def test_the_reference_library_accepts_the_signature(hook):
    sent = event(name="Zürich")
    hook.receiver(secret=SECRET).send(sent, None)
    ((headers, body, _),) = hook.requests

    assert standardwebhooks.Webhook(SECRET).verify(body, headers) == sent | {"console": None}
    assert headers["webhook-id"] == sent["id"]
    with pytest.raises(standardwebhooks.WebhookVerificationError):
        standardwebhooks.Webhook(SECRET).verify(body.replace(b"down", b"fine"), headers)


def test_pagerduty_gets_requests_that_fit_its_schema():
    validator = jsonschema_rs.validator_for(PAGERDUTY_EVENT, validate_formats=True)
    events = [
        event(device="r1.example.net", group="backbone", labels={"team": "noc"}),
        event("updated", name="x" * 2000, severity="warning"),
        event("resolved"),
        new_event("paged", "core", "key", trouble("feed_silent", "The feed is silent", 1e9), 1e9),
    ]
    with stand_in(lambda request: 202 if validator.is_valid(request) else 400) as service:
        for each in events:
            PagerDuty(kind="pagerduty", name="p", url=service.url, routing_key=ROUTING_KEY).send(
                each, CONSOLE
            )

    paged, updated, resolved, silent = service.events
    assert [each["event_action"] for each in service.events] == ["trigger", "trigger", "resolve", "trigger"]
    assert paged["dedup_key"] == updated["dedup_key"] == resolved["dedup_key"] != silent["dedup_key"]
    assert (paged["routing_key"], paged["client_url"]) == (
        ROUTING_KEY,
        f"{CONSOLE}/#/networks/core/incidents/7",
    )
    assert [paged["payload"][name] for name in ("summary", "source", "group", "class")] == [
        "core: r1:et-0/0/0:out is down",
        "r1.example.net",
        "backbone",
        "down",
    ]
    assert (len(updated["payload"]["summary"]), updated["payload"]["severity"]) == (1024, "warning")


@pytest.mark.parametrize(
    "name", ["r1:et-0/0/0.100:out (to Zürich), 5.8 Gbit/s", "A>B at 10.0.0.1", "AT&T #2"]
)
def test_ordinary_names_keep_their_spelling(name):
    assert inert(name) == name


@pytest.mark.parametrize("form", ["json://{}/", "json://{}/?format=html", "mmost://{}/token"])
def test_markup_in_a_name_reaches_chat_as_text(hook, form):
    chat(form.format(hook.url.split("/")[2])).send(event(name=MARKUP), None)
    (sent,) = hook.events
    text = " ".join(str(sent.get(name, "")) for name in ("title", "message", "text")).replace("<br/>", " ")

    assert "everyone" in text and "channel" in text
    assert not re.search(r"[@<\u2028\u202e]|\]\\?\(|//|\w\\?\.example|&#64|\nBcc", text)


def test_mail_gets_no_header_from_a_name():
    with mail_server() as mailbox:
        chat(f"{mailbox.url}&to=noc@example.com").send(event(name=MARKUP), CONSOLE)
    ((recipient, message),) = mailbox.mails

    assert recipient == "noc@example.com" and "Bcc" not in message
    assert message["Subject"].startswith("CRITICAL core: (at)everyone") and "@" not in message["Subject"]
    assert f"{CONSOLE}/#/networks/core/incidents/7" in message.get_body().get_content()
    assert "<a " not in message.get_body().get_content()


@pytest.mark.parametrize("damage", [{"summary": 7, "links": None}, {"labels": []}, {"device": 1}])
def test_an_incident_that_cannot_be_worded_still_pages_and_resolves(hook, damage):
    pager = PagerDuty(kind="pagerduty", name="p", url=hook.url, routing_key=ROUTING_KEY)
    for receiver in (pager, chat(hook.url.replace("http", "json"))):
        for kind in ("paged", "resolved"):
            receiver.send(event(kind, **damage), None)

    trigger, resolve, *said = hook.events
    summary = "core: Incident 7 cannot be described; see the console"
    assert (trigger["payload"]["summary"], trigger["dedup_key"]) == (summary, resolve["dedup_key"])
    assert [each["title"] for each in said] == [f"CRITICAL {summary}", f"RESOLVED {summary}"]


def failure(receiver):
    with pytest.raises(DeliveryError) as raised:
        receiver.send(event(), None)
    return str(raised.value)


def test_a_failure_names_its_cause_and_no_secret(hook, monkeypatch, caplog):
    caplog.set_level(logging.INFO)
    monkeypatch.setattr(transport, "TIMEOUT_SECONDS", 0.5)
    with stand_in(HANG) as hangs:
        assert failure(hangs.receiver()) == "no answer within 0.5 seconds"
    monkeypatch.undo()
    assert failure(hangs.receiver()) == "the connection failed: Connection refused"
    secure = Webhook(kind="webhook", name="s", url=hook.url.replace("http", "https"))
    assert failure(secure).startswith("the connection failed: TLS: ")

    hook.status, hook.headers = 307, {"Location": hook.url}
    assert failure(hook.receiver()) == "the receiver answered 307" and len(hook.requests) == 1
    hook.status, hook.headers = 403, {}
    assert failure(chat(hook.url.replace("http", "json"))).endswith("the receiver answered 403")
    assert "hidden-path" not in caplog.text + repr(secure)


def test_these_tests_reach_no_host_but_that_of_the_stand_ins(hook, monkeypatch):
    monkeypatch.undo()
    hook.url = hook.url.replace("127.0.0.1", "localhost")
    for receiver in (hook.receiver(), chat(hook.url.replace("http", "json"))):
        failure(receiver)
    assert not hook.requests
