"""Many networks in one process, and the time to start."""

import subprocess
import sys
from collections.abc import Iterator

from benchmarks import load, traffic
from benchmarks.results import Row, against, duration, megabytes, seconds
from benchmarks.servers import LINKLENS, Server, service
from benchmarks.traffic import DAY, WEEK

NETWORKS = 2000


def run() -> Iterator[Row]:
    yield from starting()
    with service() as server:
        fill_networks(server, NETWORKS)
        scrape = seconds(lambda: server.call("GET", "/metrics"), repeats=5)
        memory = server.peak_memory()
    work = f"{NETWORKS:,} networks of 41 links"
    yield against(f"{work}: peak memory", megabytes(memory), "", "", "under 1 GB", memory < 1e9)
    yield against(f"{work}: `/metrics`", duration(scrape), "", "", "under 1 s", scrape < 1)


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
    for work, taken, target in (
        ("`linklens --help`", seconds(lambda: call(*LINKLENS, "--help"), repeats=9), 1),
        ("First verdict after a restart", restart, 5),
    ):
        ratio = taken / baseline
        yield against(
            work, duration(taken), peer, f"{ratio:.2f}× its time", f"at most {target}×", ratio <= target
        )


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
