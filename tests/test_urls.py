"""Proxies, and URLs in messages. Every proxy and server that is called is a stand-in on loopback."""

import os
from contextlib import closing

import httpx
import pytest

from linklens.ingest.protocols.prometheus_api import Prometheus, PrometheusError
from linklens.notify.receivers import Webhook
from linklens.urls import proxy_for, without_secrets
from tests.notify.stand_ins import stand_in
from tests.notify.test_receivers import chat, event
from tests.service import invoke
from tests.support import free_port

NO_PROXY = "[::1],fd00::/8, [2001:db8::]/32,10.0.0.0/8 .corp.example,*.lab.example,one.example:8443,,é["


@pytest.fixture
def proxy(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    with stand_in() as opened:
        monkeypatch.setenv("all_proxy", opened.url.split("/")[2])
        monkeypatch.setenv("no_proxy", NO_PROXY)
        yield opened


@pytest.mark.usefixtures("proxy")
def test_no_proxy_takes_names_addresses_ranges_and_ports():
    direct = ["[::1]", "[fd12::1]", "[2001:db8::7]:80", "10.1.2.3", "127.0.0.2", "localhost", "corp.example"]
    direct += ["a.CORP.example", "a.lab.example", "one.example:8443"]
    proxied = ["[fe00::1]", "11.0.0.1", "notcorp.example", "one.example:9", "one.example"]

    assert [host for host in direct + proxied if proxy_for(httpx.URL(f"http://{host}/"))] == proxied


def test_a_page_takes_the_proxy_unless_its_receiver_is_exempt(proxy):
    with stand_in() as hook:
        hook.receiver().send(event(), None)
        chat(hook.url.replace("http", "json")).send(event(), None)
    Webhook(kind="webhook", name="far", url="http://tickets.invalid/").send(event(), None)
    chat("json://chat.invalid/").send(event(), None)

    assert (len(hook.events), len(proxy.events)) == (2, 2)


def test_commands_bear_the_same_no_proxy_and_show_no_password(proxy):
    url = f"http://me:hid@den@127.0.0.1:{free_port()}"
    output = invoke("networks", "list", "--url", url).output
    malformed = invoke("networks", "list", "--url", url.replace("hid@", "hid/")).output
    with closing(Prometheus(url, None)) as server, pytest.raises(PrometheusError, match="refused"):
        server.ask("query", {"query": "up"})

    assert "cannot reach the service at http://127.0.0.1" in output and "malformed" in malformed
    assert "hid" not in output + malformed and "den" not in output + malformed
    assert proxy.requests == []


def test_a_token_with_an_at_sign_is_not_taken_for_the_host():
    assert without_secrets("http://host/path?token=a@secret") == "http://…"
