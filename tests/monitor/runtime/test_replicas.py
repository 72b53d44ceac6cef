import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from linklens.store import reader
from tests.forked_service import ForkedService
from tests.service import create, listed, ok, post, service_client, traffic
from tests.workload import assert_same, reply, run_uninterrupted, settled, workload

CALLS = workload(24, seed=1)


@pytest.fixture(scope="module")
def alone(tmp_path_factory):
    with service_client(str(tmp_path_factory.mktemp("alone") / "db")) as client:
        return run_uninterrupted(client, CALLS)


@contextmanager
def started_at_once(count, database_url, *arguments):
    with ExitStack() as stack:
        replicas = [
            stack.enter_context(ForkedService(database_url, *arguments).launch()) for _ in range(count)
        ]
        yield [replica.wait_until_listening() for replica in replicas]
        for replica in replicas:
            assert "Traceback" not in replica.log and "rebuilding" not in replica.log, replica.log


def deliver(call, replicas, first):
    """Tries one replica after another, as a load balancer and a retrying client would."""
    for attempt in range(first, first + 2000):
        replica = replicas[attempt % len(replicas)]
        with suppress(httpx.TransportError):
            if replica.process.exitcode is None and (response := call.send(replica.http)).status_code != 503:
                return reply(response)
        time.sleep(0.03)
    raise AssertionError("no replica took the call")


def feed(replicas, name, replies):
    """In turn, and every other call to all replicas at once."""
    with ThreadPoolExecutor(len(replicas)) as pool:
        for number, call in enumerate(CALLS[name]):
            targets = range(len(replicas)) if number % 2 == 0 else [number]
            first, *others = pool.map(lambda target, call=call: deliver(call, replicas, target), targets)
            assert others == [first] * len(others)
            replies[name].append(first)


def feed_all(replicas, troubles=()):
    replies = {name: [] for name in CALLS}
    with ThreadPoolExecutor(len(CALLS)) as pool:
        clients = [pool.submit(feed, replicas, name, replies) for name in CALLS]
        for number, trouble in enumerate(troubles, 1):
            while sum(map(len, replies.values())) < 25 * number and not all(each.done() for each in clients):
                time.sleep(0.005)
            trouble()
        for client in clients:
            client.result()
    return replies


def network_metrics(replica):
    families = text_string_to_metric_families(replica.http.get("/metrics").text)
    return [sample for family in families for sample in family.samples if "network" in sample.labels]


def assert_equal_metrics(replicas):
    # A refit of the families may land between two scrapes.
    for _ in range(5):
        first, *others = map(network_metrics, replicas)
        if others == [first] * len(others):
            break
    assert others == [first] * len(others)
    assert {sample.labels["network"] for sample in first if sample.name == "linklens_score"} == set(CALLS)


def test_three_replicas_act_as_one_through_a_kill_and_a_database_restart(postgres, alone):
    def restart_postgres():
        with postgres.stopped():
            pass

    with started_at_once(3, postgres.new_database()) as replicas:
        replies = feed_all(replicas, [replicas[1].kill, restart_postgres])
        replicas[1].start()

        assert_same((replies, settled(replicas[1].http, CALLS)), alone)
        assert_equal_metrics(replicas)


def test_two_processes_on_one_sqlite_file_act_as_one(sqlite_url, alone):
    with started_at_once(2, sqlite_url) as replicas:
        replies = feed_all(replicas)

        assert_same((replies, settled(replicas[0].http, CALLS)), alone)
        assert_equal_metrics(replicas)


def test_replicas_that_start_at_once_agree_on_their_first_token(postgres, tmp_path):
    with started_at_once(3, postgres.new_database(), "--token-file", tmp_path / "token") as replicas:
        headers = {"Authorization": f"Bearer {(tmp_path / 'token').read_text()}"}

        assert [replica.http.get("/metrics", headers=headers).status_code for replica in replicas] == [
            200
        ] * 3


def test_a_network_that_another_replica_deleted_and_made_anew_starts_afresh(database_url):
    table = traffic(2)
    with service_client(database_url) as first, service_client(database_url) as second:
        create(first)
        expected = post(first, table, slice(30))
        ok(second.delete("/v1/networks/net"))
        create(second)

        assert post(first, table, [0]) + post(first, table, slice(1, 30)) == expected
        assert listed(second, "verdicts") == expected


def test_a_refusal_that_rests_on_an_outdated_cache_is_not_given(database_url):
    with service_client(database_url) as first, service_client(database_url) as second:
        create(first, links=["a"])
        create(second, links=["a", "b"])

        ok(first.post("/v1/networks/net/windows", json={"time": 0, "values": [1, 2]}))


def test_a_commit_in_the_middle_of_a_load_does_not_confuse_it(database_url, monkeypatch, caplog):
    table, find_network = traffic(3), reader.find_network

    def find_before_the_other_commits(*arguments):
        row = find_network(*arguments)
        monkeypatch.undo()
        create(first, links=[*table.links, "new"])
        post(first, table, slice(30, 40))
        return row

    with service_client(database_url) as first, service_client(database_url) as second:
        create(first)
        post(first, table, slice(30))
        monkeypatch.setattr(reader, "find_network", find_before_the_other_commits)

        assert post(second, table) == listed(first, "verdicts")
        assert caplog.messages == []
