"""Many networks in one process, and the time to start and to load one."""

import subprocess
import sys
from collections.abc import Iterator
from statistics import median

from benchmarks import load, traffic
from benchmarks.results import Row, against, duration, megabytes, seconds
from benchmarks.servers import LINKLENS, Server, service
from benchmarks.traffic import DAY, WEEK

NETWORKS = 2000


def run() -> Iterator[Row]:
    yield from starting()
    yield from map(loading, (41, 2000, 20_000))
    with service() as server:
        fill_networks(server, NETWORKS)
        scrape = seconds(lambda: server.call("GET", "/metrics"), repeats=5)
        memory = server.peak_memory()
    work = f"{NETWORKS:,} networks of 41 links"
    yield against(f"{work}: peak memory", megabytes(memory))
    yield against(f"{work}: `/metrics`", duration(scrape))


def loading(links: int) -> Row:
    """After a restart, half a week past a retrain. Only a wide network gets a snapshot at the stop."""
    stored, turns = 2 * WEEK + WEEK // 2, 5
    table, times = traffic.wide(links, stored + 6 * turns), []
    bodies = [traffic.window_body(table, row) for row in range(stored, len(table.times))]
    with service() as server:
        server.fill("main", table, stored)
        server.fill("first", traffic.abilene(4).table, 2 * WEEK)
        for turn in range(turns):
            server.stop()
            server.start()
            # What a process does only once is no part of loading.
            first = traffic.window_body(traffic.abilene(4).table, 2 * WEEK + turn)
            server.call("POST", "/v1/networks/first/windows", content=first)
            requests = [load.request("main", "windows", body) for body in bodies[6 * turn :][:6]]
            times.append(load.send(server.port, [requests])[1])
    cold, warm = median(each[0] for each in times), median(taken for each in times for taken in each[1:])
    work, peer = f"A window for {links:,} links that are not in memory", f"In memory, {duration(warm)}"
    return against(work, duration(cold), peer, f"{cold / warm:.0f}× its time")


def fill_networks(server: Server, count: int) -> None:
    """Each gets routing and a trained model, and then one more window."""
    data = traffic.abilene(4)
    names = [f"n{number}" for number in range(count)]
    settings = {"routing": data.routing.shares}
    for name in names:
        server.call("PUT", f"/v1/networks/{name}", json=settings)
    for body in traffic.batch_body(data.table, 0, DAY + 6), traffic.window_body(data.table, DAY + 6):
        load.send(
            server.port,
            [[load.request(name, "windows", body) for name in names[lane::4]] for lane in range(4)],
        )


def starting() -> Iterator[Row]:
    def call(*command: str) -> None:
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)

    baseline = seconds(lambda: call(sys.executable, "-c", "import fastapi, numpy"), repeats=9)
    peer = f"`import fastapi, numpy`, {duration(baseline)}"
    with service() as server:
        restart = first_verdict_after_restart(server, weeks=4)
    for work, taken in (
        ("`linklens --help`", seconds(lambda: call(*LINKLENS, "--help"), repeats=9)),
        ("First verdict after a restart", restart),
    ):
        yield against(work, duration(taken), peer, f"{taken / baseline:.2f}× its time")


def first_verdict_after_restart(server: Server, weeks: int) -> float:
    """From the start of the process, with a network that has this much history."""
    data = traffic.abilene(weeks)
    stored = weeks * WEEK - DAY
    server.fill("restarted", data.table, stored, routing=data.routing.shares)
    taken = []
    for row in range(stored, stored + 5):
        body = traffic.window_body(data.table, row)
        server.stop()
        taken.append(
            seconds(
                lambda body=body: (
                    server.start(),
                    server.call("POST", "/v1/networks/restarted/windows", content=body),
                )
            )
        )
    return sorted(taken)[2]
