"""The wiring, the map, the digest and the ranking of links, through each interface and at two sizes."""

import subprocess
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np

from benchmarks import traffic
from benchmarks.results import Row, duration, seconds
from benchmarks.servers import LINKLENS, Server, service
from benchmarks.traffic import DAY
from linklens.arrays import SIGNALS
from linklens.evaluate.datasets.isp import isp_traffic
from linklens.ingest.table import Table
from linklens.wiring.surveyor import Surveyor

SMALL = 2000
NETWORK = "/v1/networks/n"
Times = Iterator[tuple[str, str, float]]


def run() -> Iterator[Row]:
    # The first survey is there to load the compiled loops.
    _survey(_isps(100))
    for measure in _of_the_wiring, _of_a_month:
        found = []
        for links in SMALL, 10 * SMALL:
            with service() as server:
                found.append(list(measure(server, links)))
        for (work, interface, small), (*_, large) in zip(*found, strict=True):
            yield {
                "Work": work,
                "Interface": interface,
                f"{SMALL:,} links": duration(small),
                f"{10 * SMALL:,} links": duration(large),
                "Growth": f"{large / small:.1f}×",
            }


def _of_the_wiring(server: Server, links: int) -> Times:
    table = _isps(links)
    yield "Learn the wiring from a day", "Python", seconds(partial(_survey, table))
    server.fill("n", table, DAY)
    _describe(server, table)
    yield from _asked(server, "Show the wiring", "topology", {}, "topology", "n")
    yield from _asked(server, "Draw the map", "map", {}, "topology", "n", "--map")
    device = server.call("GET", f"{NETWORK}/map").json()["devices"][0]["name"]
    part = {"around": device}
    yield from _asked(server, "Draw a device's part of it", "map", part, "topology", "n", "--around", device)
    period = {"since": traffic.START, "end": table.times.item(-1)}
    yield from _asked(server, "Digest a day", "digest", period, "digest", "--network=n", *_options(period))


def _of_a_month(server: Server, links: int) -> Times:
    stored = 30 * DAY + 100
    table = traffic.wide(links, stored + 5)
    server.fill("n", table, stored)
    _describe(server, table)
    _await_chores(server)
    for days, sort in ((30, "peak"), (30, "p95"), (1, "p95")):
        query = {"sort": sort, "since": table.times.item(stored - days * DAY), "limit": 50}
        work = f"Rank {'a month' if days > 1 else 'a day'} by {sort}"
        yield from _asked(server, work, "links", query, "links", "n", *_options(query))
    with ThreadPoolExecutor(1) as pool:
        patterns = {"match": [f"*a*{number}*[xy]" for number in range(200)]}
        searched = pool.submit(seconds, partial(server.call, "GET", f"{NETWORK}/links", params=patterns))
        post = partial(server.call, "POST", f"{NETWORK}/windows")
        posts = [partial(post, content=traffic.window_body(table, stored + row)) for row in range(5)]
        yield "Score a window beside a search: the slowest of five", "HTTP", max(map(seconds, posts))
        yield "That search, with 200 patterns", "HTTP", searched.result()


def _asked(server: Server, work: str, path: str, query: dict[str, object], *command: str) -> Times:
    ways: dict[str, Callable[[], object]] = {
        "HTTP": partial(server.call, "GET", f"{NETWORK}/{path}", params=query),
        "CLI": partial(
            subprocess.run, [*LINKLENS, *command, "--url", server.url], check=True, capture_output=True
        ),
    }
    for interface, ask in ways.items():
        yield work, interface, seconds(ask, repeats=3)


def _options(query: dict[str, object]) -> list[str]:
    return [f"--{name}={value}" for name, value in query.items()]


def _describe(server: Server, table: Table) -> None:
    facts = [{"name": link, "capacity": 1e11, "description": f"to {link}"} for link in table.links]
    server.call("PATCH", f"{NETWORK}/links", json={"links": facts})


def _await_chores(server: Server) -> None:
    """The last days are tallied in the background."""
    before = -1.0
    while (used := server.cpu_seconds()) > before + 0.2:
        before = used
        time.sleep(2)


def _isps(links: int) -> Table:
    """A day of copies of the demo's ISP that differ only by chance."""
    first = isp_traffic(1, 0, events=())[0]
    copies = [isp_traffic(1, seed, events=())[0] for seed in range(links // len(first.links))]
    names = tuple(f"{number}-{link}" for number in range(len(copies)) for link in first.links)
    signals = {name: np.hstack([each.signals[name][:DAY] for each in copies]) for name in SIGNALS}
    times, bits = traffic.START + 600 * np.arange(DAY), np.hstack([each.values[:DAY] for each in copies])
    return Table(names, times, bits, 600, signals=signals)


def _survey(table: Table) -> None:
    learn = np.ones(len(table.times), np.bool_)
    list(Surveyor(table.links, 600).process(table.times, table.values, table.signals, learn))
