import functools
import os
import socket
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import httpx
import pytest

from linklens.api import server
from linklens.detect.adaptive.network import view
from linklens.store.database import Database
from tests.forked_service import FORKS, ForkedService
from tests.service import LINKLENS, create, listed, post, service_client, traffic
from tests.support import wait_for


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "192.0.2.1", "localhost.example"])
def test_without_tokens_any_address_but_loopback_is_refused_before_binding(sqlite_url, monkeypatch, host):
    monkeypatch.setattr(socket, "create_server", lambda *_, **__: pytest.fail("it tried to listen"))

    with closing(Database(sqlite_url)) as database, pytest.raises(ValueError, match="loopback only"):
        server.listen(database, host, 0)


def test_the_default_address_is_loopback(sqlite_url):
    with ForkedService(sqlite_url) as service:
        assert service.url.startswith("http://127.0.0.1:")


def hold_retrains(retraining, may_finish):
    fit = view.fit_model

    def held(*arguments):
        retraining.set()
        may_finish.wait(60)
        return fit(*arguments)

    view.fit_model = held


def refuses_connections(url):
    with suppress(httpx.TransportError):
        return not httpx.get(f"{url}/healthz", verify=False).is_success
    return True


def test_sigterm_finishes_the_work_in_hand_and_leaves_one_file(sqlite_url, tmp_path):
    retraining, may_finish = FORKS.Event(), FORKS.Event()
    prepare = functools.partial(hold_retrains, retraining, may_finish)
    with ForkedService(sqlite_url, prepare=prepare) as service, ThreadPoolExecutor(1) as pool:
        create(service.http)
        in_hand = pool.submit(post, service.http, traffic(3))
        assert retraining.wait(60)
        service.process.terminate()
        wait_for(lambda: refuses_connections(service.url))
        may_finish.set()

        assert service.exit_code() == 0
        assert len(service.log.splitlines()) == 1, service.log
        assert [path.name for path in tmp_path.iterdir()] == ["linklens.db"]
    with service_client(sqlite_url) as client:
        assert listed(client, "verdicts") == in_hand.result()


def test_it_is_not_ready_until_its_code_is_compiled(sqlite_url):
    compiled = threading.Event()
    with service_client(sqlite_url, compile_ahead=lambda: compiled.wait(60)) as client:
        assert (client.get("/healthz").status_code, client.get("/readyz").status_code) == (200, 503)
        compiled.set()
        wait_for(lambda: client.get("/readyz").is_success)


def test_the_port_that_kubernetes_announces_is_not_taken_for_its_own(tmp_path):
    environment = os.environ | {"LINKLENS_PORT": "tcp://10.96.0.17:8000"}
    command = [*LINKLENS, "serve", "--database", "mysql://"]

    result = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)

    # It gets as far as the database, and so takes no real port.
    assert "must be sqlite" in result.stderr
