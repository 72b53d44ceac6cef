"""What Apprise leaves to its caller. Every server here is a stand-in on loopback."""

import json
import os
import signal
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler

import pytest
from pydantic import ValidationError

from linklens.notify import chat as sessions
from tests.notify.stand_ins import HANG, Clock, drain, mail_server, metric, stand_in
from tests.notify.test_notifier import NOW, write
from tests.notify.test_receivers import chat, event, failure
from tests.service import service_client
from tests.support import http_server, wait_for


@pytest.mark.parametrize(
    ("addresses", "refused"), [("to=a@x.example,b@x.example", "a"), ("to=a@x.example&cc=b@x.example", "b")]
)
def test_a_refused_address_costs_the_other_nothing_and_catches_up(sqlite_url, addresses, refused):
    write(sqlite_url, [1], ["chat"])
    clock, (other,) = Clock(NOW), {"a", "b"} - {refused}
    with mail_server() as mailbox:
        mailbox.refused = {f"{refused}@x.example"}
        for _ in range(2):
            receiver = chat(f"{mailbox.url}&{addresses}")
            with service_client(sqlite_url, clock=clock, receivers=[receiver]) as client:
                wait_for(lambda client=client: metric(client, "notification_failures_total", "chat") == 2)
            clock.now += 1000
        assert mailbox.story == [(other, "CRITICAL"), (other, "RESOLVED")]

        mailbox.refused = set()
        with service_client(sqlite_url, clock=clock, receivers=[receiver]) as client:
            drain(client, "chat")
    assert mailbox.story[2:] == [(refused, "CRITICAL"), (refused, "RESOLVED")]


def test_a_mail_server_that_is_slow_to_confirm_gets_each_mail_once(sqlite_url, prepare):
    prepare("process.TIMEOUT_SECONDS = process.CHAT_SECONDS = 0.5")
    write(sqlite_url, [1], ["chat"])
    with mail_server() as mailbox:
        mailbox.scan_seconds = 0.7
        receiver = chat(f"{mailbox.url}&to=a@x.example")
        with service_client(sqlite_url, clock=Clock(NOW), receivers=[receiver]) as client:
            drain(client, "chat")
    assert mailbox.story == [("a", "CRITICAL"), ("a", "RESOLVED")]


def test_a_slow_chat_server_gets_each_message_once_from_two_replicas(sqlite_url, prepare):
    prepare("process.TIMEOUT_SECONDS = 0.3")
    write(sqlite_url, [1], ["chat"])
    with stand_in(seconds=0.5) as hook:
        url = hook.url.replace("http", "json")
        one, other = (service_client(sqlite_url, clock=Clock(NOW), receivers=[chat(url)]) for _ in range(2))
        with one as client, other:
            drain(client, "chat")
    assert [each["title"].split()[0] for each in hook.events] == ["CRITICAL", "RESOLVED"]


def test_a_channel_that_hangs_costs_the_next_nothing(prepare):
    prepare("process.CHAT_SECONDS = 0.5")
    with stand_in(lambda request: HANG if request["channel"] == "a" else 200) as hook:
        receiver = chat(f"mmost://{hook.url.split('/')[2]}/token?channels=a,b&rto=600")
        assert "to some of its addresses: no answer" in failure(receiver)
    assert [each["channel"] for each in hook.events] == ["b"]


def test_a_sending_process_that_has_died_is_replaced(hook):
    receiver = chat(hook.url.replace("http", "json"))
    pipes = []
    for _ in range(2):
        receiver.send(event(), None)
        pipes.append(receiver._session._pipe)
        receiver._session._process.kill()
        receiver._session._process.wait()
    assert (len(hook.events), [each.closed for each in pipes]) == (2, [True, False])


def test_a_signal_to_the_whole_service_leaves_the_event_in_hand_its_answer():
    def stop(_request):
        os.kill(receiver._session._process.pid, signal.SIGTERM)
        return 200

    with stand_in(stop) as hook:
        receiver = chat(hook.url.replace("http", "json"))
        receiver.send(event(), None)
    assert len(hook.events) == 1


def test_a_mail_server_that_never_confirms_is_given_up(prepare):
    prepare("process.MAIL_SECONDS = 0.5")
    with mail_server() as mailbox:
        mailbox.scan_seconds = 60
        assert "no answer" in failure(chat(f"{mailbox.url}&to=a@x.example"))


def test_a_refused_channel_costs_the_other_nothing(database_url):
    write(database_url, [1], ["chat"])
    clock = Clock(NOW)
    with stand_in(lambda request: 404 if request["channel"] == "gone" else 200) as hook:
        receiver = chat(f"mmost://{hook.url.split('/')[2]}/token?channels=gone,noc")
        with service_client(database_url, clock=clock, receivers=[receiver]) as client:
            for failures in (2, 4):
                wait_for(
                    lambda count=failures: metric(client, "notification_failures_total", "chat") == count
                )
                wait_for(lambda: len(hook.events) == 2)
                clock.now += 30 * (failures == 2)
    assert [(each["channel"], each["text"].split()[0]) for each in hook.events] == [
        ("noc", "CRITICAL"),
        ("noc", "RESOLVED"),
    ]


@pytest.mark.parametrize("form", ["mmost://{}/token", "json://{}/?redirect=yes&optional=yes"])
def test_a_redirect_to_a_login_page_is_a_failure(form):
    with stand_in(headers={"Location": "/login"}) as hook:
        receiver = chat(form.format(hook.url.split("/")[2]))
        for hook.status in (301, 302, 303):
            assert failure(receiver).endswith(f"answered {hook.status}")


@contextmanager
def endless(opening, piece, pause):
    """A server whose reply never ends. Yields its address, and an event that is set once it is hung up on."""
    hung_up = threading.Event()

    def answer():
        with suppress(OSError), listener.accept()[0] as connection:
            connection.sendall(opening)
            while not hung_up.wait(pause):
                connection.sendall(piece)
        hung_up.set()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=answer, daemon=True).start()
        try:
            yield f"127.0.0.1:{listener.getsockname()[1]}", hung_up
        finally:
            hung_up.set()


@pytest.mark.parametrize(
    ("form", "opening", "piece", "pause"),
    [
        ("json://{}", b"HTTP/1.1 200 OK\r\nServer: ", b"x", 0.02),
        ("json://{}", b"HTTP/1.1 200 OK\r\n\r\n", b"x", 0.02),
        ("json://{}", b"HTTP/1.1 200 OK\r\n\r\n", b"x" * 100_000, 0),
        ("mailto://{}?smtp=127.0.0.1&from=a@x.example", b"", b"220-wait\r\n", 0.02),
    ],
    ids=["headers", "body", "flood", "mail"],
)
def test_a_reply_that_never_ends_is_cut_off(prepare, form, opening, piece, pause):
    prepare(f"process.CHAT_SECONDS = process.MAIL_SECONDS = {0.3 if pause else 600}")
    with endless(opening, piece, pause) as (address, hung_up):
        receiver = chat(form.format(address))
        assert ("no answer that ends" if pause else "no answer") in failure(receiver)
        assert hung_up.wait(30)


def test_the_sending_process_ends_with_a_service_that_is_killed():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(30)
        url, page = f"json://127.0.0.1:{listener.getsockname()[1]}", event() | {"console": ""}
        program = (
            f"from linklens.notify import chat; chat._COMMAND = {sessions._COMMAND!r}\n"
            "from linklens.notify.transport import Progress\n"
            f"chat.Session({url!r}).send({page!r}, Progress())"
        )
        with subprocess.Popen([sys.executable, "-c", program]) as service, listener.accept()[0] as unanswered:
            service.kill()
            # Well before the minute for which it waits for an answer.
            unanswered.settimeout(20)
            while unanswered.recv(4096):
                pass
        assert service.returncode == -signal.SIGKILL


@pytest.mark.parametrize(
    ("url", "key", "action", "words"),
    [
        ("pagerduty://key@api?dedup=mine", "dedup_key", "event_action", ("trigger", "resolve")),
        ("victorops://route@api", "entity_id", "message_type", ("CRITICAL", "RECOVERY")),
        ("splunk://route@api?action=critical", "entity_id", "message_type", ("CRITICAL", "RECOVERY")),
        ("signl4://secret", "X-S4-ExternalID", "X-S4-Status", (None, "resolved")),
        ("pagertree://int_0123456789", "id", "event_type", ("create", "resolve")),
        ("ilert://il1api0123456789abcdef", "alertKey", "eventType", ("ALERT", "RESOLVE")),
    ],
)
@pytest.mark.usefixtures("pager")
def test_a_pager_gets_an_alert_for_each_incident_and_its_end(hook, url, key, action, words):
    hook.status = 202 if url.startswith("ilert") else 200
    receiver = chat(url)
    for kind, name in (("paged", "one"), ("paged", "two"), ("resolved", "one")):
        receiver.send(event(kind) | {"key": name}, None)

    assert [(each[key], each.get(action)) for each in hook.events] == [
        ("one", words[0]),
        ("two", words[0]),
        ("one", words[1]),
    ]


@pytest.mark.parametrize(
    "url", ["opsgenie://key", "jira://key", "betterstack://token/a@x.example", f"spike://{'a' * 32}"]
)
def test_a_pager_whose_alerts_would_stay_open_is_refused(url):
    with pytest.raises(ValidationError, match=r"would stay open.*Alertmanager"):
        chat(url)


@pytest.mark.usefixtures("pager")
def test_a_pager_gets_no_more_text_than_it_takes(hook):
    chat("pagerduty://key@api").send(event(name="x" * 2000), None)
    assert 0 < len(hook.events[0]["payload"]["summary"]) <= 1024


def test_matrix_logs_in_once_and_again_when_the_login_has_expired():
    logins, messages, valid = [], [], set()

    class Homeserver(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            if self.path.endswith("/login"):
                logins.append(f"token{len(logins)}")
                valid.add(f"Bearer {logins[-1]}")
            is_known = self.path.endswith("/login") or self.headers["Authorization"] in valid
            messages.extend([self.path] * (is_known and "/send/" in self.path))
            self.send_response(200 if is_known else 401)
            self.end_headers()
            reply = {"access_token": logins[-1], "home_server": "x", "user_id": "@me:x", "room_id": "!a:x"}
            self.wfile.write(json.dumps(reply if is_known else {"errcode": "M_UNKNOWN_TOKEN"}).encode())

        do_PUT = do_POST  # noqa: N815

    with http_server(Homeserver) as address:
        receiver = chat(f"matrix://me:password@{address}/!a:x?discovery=no&e2ee=no")
        for kind in ("paged", "resolved"):
            receiver.send(event(kind), None)
        assert (len(logins), len(messages)) == (1, 2)

        valid.clear()
        assert failure(receiver).endswith("answered 401")
        receiver.send(event(), None)
        assert (len(logins), len(messages)) == (2, 3)
        # It logs out as it goes.
        del receiver
