"""Once the service is ready, nothing that it does waits for the compiler."""

import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

from numba.extending import is_jitted

from tests.api.test_early_pages import LIVE, Routers
from tests.api.test_sample_feeds import write
from tests.ingest.feeds import snmp
from tests.notify.stand_ins import Clock
from tests.service import NET, create, ok, post, service_client, traffic
from tests.support import wait_for


def compiled_loops():
    modules = [module for name, module in list(sys.modules.items()) if name.startswith("linklens.")]
    loops = [each for module in modules for each in vars(module).values() if is_jitted(each)]
    return {(f"{loop.__module__}.{loop.__name__}", types) for loop in loops for types in loop.signatures}


def page_early(client, clock):
    routers = Routers(client, clock)
    routers.poll(13)
    routers.poll(2, [0])
    assert routers.pages
    routers.poll(20, [0])
    ok(client.post(f"{NET}/families/refit"))
    ok(client.get(f"{NET}/windows/{LIVE}/similar"))


def write_from_a_pair_of_servers(client, clock):
    for _ in range(12):
        clock.now += 60
        reading = [(clock.now * 1000, clock.now * 1e3)]
        write(client, [(snmp(prometheus_replica=server), reading) for server in "ab"])


def score_and_retrain(client, name, links=6, **settings):
    table = traffic(9, [f"link{number}" for number in range(links)])
    table.values[-3:, 0] *= 9
    table.values[-9, -1] = float("nan")
    create(client, name, routing={"flow": ["link0"]}, **settings)
    post(client, table, slice(-3), name)
    ok(client.post(f"/v1/networks/{name}/models/retrain"))
    assert post(client, table, [-3], name)[0]["alarm"]


def compiled_after_readiness(url):
    with service_client(url, clock=(clock := Clock(LIVE))) as client:
        wait_for(lambda: client.get("/readyz").is_success, 300)
        ready = compiled_loops()
        page_early(client, clock)
        write_from_a_pair_of_servers(client, clock)
        score_and_retrain(client, "narrow", links=1)
        score_and_retrain(client, "wide", links=600)
        score_and_retrain(client, "textbook", method="textbook")
        score_and_retrain(client, "cosine", hash_family="cosine")
    # Loaded from the store, the state's arrays may be laid out otherwise.
    with service_client(url, clock=clock) as client:
        write_from_a_pair_of_servers(client, clock)
        for name in ("wide", "textbook"):
            ok(client.post(f"/v1/networks/{name}/windows", json={"time": LIVE, "values": {"link0": 1}}))
    assert ready
    return sorted(f"{name}{types}" for name, types in compiled_loops() - ready)


def test_no_loop_is_compiled_after_readiness(sqlite_url):
    # This process may have compiled them for other tests.
    with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
        assert fresh.submit(compiled_after_readiness, sqlite_url).result() == []
