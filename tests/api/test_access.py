import base64
import re
import stat
from contextlib import closing

import pytest

from linklens.store import tokens
from linklens.store.database import Database
from linklens.store.tokens import Grant
from tests.forked_service import ForkedService
from tests.service import invoke, ok, service_client

WINDOW = {"time": 0, "values": [1, 2]}
GRANTS = [
    Grant("read", "read"),
    Grant("write", "write"),
    Grant("admin", "admin"),
    Grant("mine", "admin", "mine"),
]
# They hold no data.
PUBLIC = re.compile(r"/(healthz|readyz|openapi\.json|docs(/.*)?|console/.*|)")


def bearer(name):
    return {"Authorization": f"Bearer secret-of-{name}"}


def calls_of(routes):
    """A method and a path for each route, including those that the OpenAPI document leaves out."""
    for route in routes:
        if hasattr(route, "original_router"):
            yield from calls_of(route.original_router.routes)
        elif not PUBLIC.fullmatch(route.path):
            path = re.sub(r"\{\w+}", "1", route.path.replace("{name}", "theirs"))
            yield from ((method, path) for method in route.methods)


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    location = str(tmp_path_factory.mktemp("guarded") / "db")
    with closing(Database(location)) as database:
        for grant in GRANTS:
            tokens.add(database, grant, f"secret-of-{grant.name}")
    with service_client(location) as client:
        for name in ("mine", "theirs"):
            ok(client.post(f"/v1/networks/{name}/windows", json=WINDOW, headers=bearer("write")))
        yield client


@pytest.fixture(scope="module")
def tokenless(tmp_path_factory):
    with service_client(str(tmp_path_factory.mktemp("tokenless") / "db")) as client:
        yield client


def test_every_route_checks_the_token_its_scope_and_its_network(guarded):
    def statuses(headers, calls):
        return {call: guarded.request(*call, headers=headers).status_code for call in calls}

    calls = list(calls_of(guarded.app.routes))
    changing = [(method, path) for method, path in calls if method != "GET" and "/influx/query" not in path]
    of_a_network = [call for call in calls if "theirs" in call[1]]

    assert len(calls) > 25
    assert statuses({}, calls) == statuses(bearer("nobody"), calls) == dict.fromkeys(calls, 401)
    assert statuses(bearer("read"), changing) == dict.fromkeys(changing, 403)
    assert statuses(bearer("mine"), of_a_network) == dict.fromkeys(of_a_network, 403)
    for call in set(calls) - set(of_a_network):
        assert "theirs" not in guarded.request(*call, headers=bearer("mine")).text


@pytest.mark.parametrize(
    ("method", "path"),
    [
        ("PUT", ""),
        ("DELETE", ""),
        ("DELETE", "/import"),
        ("POST", "/import?replace=true"),
        ("POST", "/links/rename"),
        ("POST", "/models/retrain"),
        ("POST", "/models/1/rollback"),
    ],
)
def test_a_feeds_token_cannot_reconfigure_or_destroy(guarded, method, path):
    def status(token):
        body = {"windows": [WINDOW]}
        return guarded.request(
            method, f"/v1/networks/spare{path}", json=body, headers=bearer(token)
        ).status_code

    assert status("write") == 403 != status("admin")
    guarded.delete("/v1/networks/spare", headers=bearer("admin"))


def test_a_token_for_one_network_sees_only_that_in_lists_and_metrics(guarded):
    def seen(token):
        networks = ok(guarded.get("/v1/networks", headers=bearer(token)))["networks"]
        metrics = guarded.get("/metrics", headers=bearer(token)).text
        scraped = re.findall(r'linklens_windows_total{network="(\w+)"}', metrics)
        return [network["name"] for network in networks], scraped, "process_" in metrics

    assert seen("mine") == (["mine"], ["mine"], False)
    assert seen("read") == (["mine", "theirs"], ["mine", "theirs"], True)


def test_a_token_comes_as_prometheus_and_telegraf_send_it(guarded):
    def status(authorization):
        return guarded.get("/metrics", headers={"Authorization": authorization}).status_code

    basic = base64.b64encode(b"anyone:secret-of-read").decode()
    accepted = ["Bearer secret-of-read", "bearer  secret-of-read", "Token secret-of-read", f"Basic {basic}"]
    refused = ["secret-of-read", "Bearer", "Basic !", "Basic //46/w==", b"Basic \xff", b"Bearer \xff"]
    refused.append(f"Bearer {tokens.digest('secret-of-read')}")

    assert list(map(status, accepted)) == [200] * len(accepted)
    assert list(map(status, refused)) == [401] * len(refused)


def test_the_probes_need_no_token(guarded):
    guarded.app.service.compiled.wait(90)
    assert [guarded.get(path).json() for path in ("/healthz", "/readyz")] == [{"status": "ok"}] * 2


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://elsewhere.example"},
        {"Origin": "http://localhost:3000"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
        {"Host": "rebound.example", "Origin": "http://rebound.example"},
        {"Host": "localhost.elsewhere.example"},
        {"Host": "["},
        {"X-Forwarded-For": "192.0.2.1"},
        {"X-Real-IP": "192.0.2.1"},
    ],
    ids=str,
)
def test_without_tokens_other_pages_and_proxies_can_neither_read_nor_write(tokenless, headers):
    calls = list(calls_of(tokenless.app.routes))
    replies = [tokenless.request(*call, headers=headers, json=WINDOW) for call in calls]
    asked = tokenless.options("/v1/networks", headers=headers | {"Access-Control-Request-Method": "GET"})

    assert {reply.status_code for reply in replies} == {403}
    assert not any("access-control-allow-origin" in reply.headers for reply in [*replies, asked])
    assert ok(tokenless.get("/v1/networks"))["networks"] == []


def test_without_tokens_the_console_gets_in_under_each_local_name(sqlite_url):
    with service_client(sqlite_url) as client:
        for host in ("localhost:8000", "127.0.0.1:8000", "[::1]:8000"):
            headers = {"Host": host, "Origin": f"http://{host}", "Sec-Fetch-Site": "same-origin"}
            ok(client.post("/v1/networks/net/windows", json=WINDOW, headers=headers))


def test_a_service_on_another_address_stays_closed_when_its_last_token_goes(sqlite_url):
    with service_client(sqlite_url, loopback_only=False) as client:
        assert client.get("/v1/networks").status_code == 401


def test_tokens_work_from_their_creation_to_their_revocation_and_leave_no_trace(database_url, tmp_path):
    def token(*arguments):
        return invoke("token", *arguments, "--database", database_url)

    with ForkedService(database_url) as service:

        def status(secret):
            return service.http.get("/metrics", headers={"Authorization": f"Bearer {secret}"}).status_code

        assert service.http.get("/metrics").status_code == 200
        secret = token("create", "grafana").output.strip()
        assert (service.http.get("/metrics").status_code, status(secret)) == (401, 200)
        assert "exists" in token("create", "grafana").output
        assert "last token" in token("revoke", "grafana").output
        other = token("create", "feed", "--scope", "write", "--network", "core").output.strip()
        assert re.search(r"feed +write +core\s+grafana +read +all", token("list").output)
        assert token("revoke", "grafana").exit_code == 0
        assert (status(secret), status(other)) == (401, 200)
        invoke("backup", tmp_path / "backup.db", "--database", database_url)

        traces = service.log.encode() + b"".join(path.read_bytes() for path in tmp_path.iterdir())
        assert tokens.digest(other).encode() in traces
        assert secret.encode() not in traces and other.encode() not in traces


def test_a_token_file_is_private_and_never_brings_back_a_revoked_token(sqlite_url, tmp_path):
    def token(*arguments):
        return invoke("token", *arguments, "--database", sqlite_url)

    file = tmp_path / "token"
    assert token("create", "feed", "--file", file).output == ""
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    token("revoke", "feed", "--last")

    refusal = invoke("serve", "--port", 0, "--token-file", file, "--database", sqlite_url)

    assert refusal.exit_code == 1 and "has no tokens" in refusal.output
