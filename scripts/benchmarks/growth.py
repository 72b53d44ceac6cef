"""How time and memory grow with ten times the links, the history and the networks, and over a year."""

from collections.abc import Callable, Iterator

from benchmarks import churn, load, scale, traffic
from benchmarks.results import Row, duration, megabytes, seconds
from benchmarks.servers import Server, service
from benchmarks.traffic import DAY, WEEK

Measures = dict[str, float]


def run() -> Iterator[Row]:
    yield from _compare("links", _with_links, 400)
    yield from _compare("weeks of history", _with_history, 13)
    yield from _compare("networks", _with_networks, 50)
    yield from _rows(f"month 2 to 12, {churn.REPLACED} links replaced a day", *churn.year((2, 12)))


def _compare(what: str, measure: Callable[[Server, int], Measures], size: int) -> Iterator[Row]:
    found = []
    for each in size, 10 * size:
        with service() as server:
            found.append(measure(server, each) | {"peak memory": server.peak_memory()})
    yield from _rows(f"{what}, {size:,} to {10 * size:,}", *found)


def _rows(what: str, before: Measures, after: Measures) -> Iterator[Row]:
    for name, small in before.items():
        show = megabytes if "memory" in name else "{:,}".format if "bytes" in name else duration
        yield {
            "What grows": what,
            "Measure": name,
            "Before": show(small),
            "After": show(after[name]),
            "Growth": f"{after[name] / small:.1f}×",
        }


def _one_window(server: Server, network: str, table: traffic.Table, rows: range) -> float:
    requests = [load.request(network, "windows", traffic.window_body(table, row)) for row in rows]
    _, latencies = load.send(server.port, [requests])
    return sorted(latencies)[len(latencies) // 2]


def _with_links(server: Server, links: int) -> Measures:
    table = traffic.wide(links, 2 * WEEK + DAY)
    server.fill("n", table, 2 * WEEK + 1)
    return {
        "one window": _one_window(server, "n", table, range(2 * WEEK + 1, len(table.times))),
        "retrain": seconds(lambda: server.call("POST", "/v1/networks/n/models/retrain"), repeats=3),
    }


def _with_history(server: Server, weeks: int) -> Measures:
    restart = scale.first_verdict_after_restart(server, weeks)
    table = traffic.abilene(weeks).table
    return {
        "first verdict after a restart": restart,
        "one window": _one_window(
            server, "restarted", table, range(len(table.times) - 100, len(table.times))
        ),
        "retrain": seconds(lambda: server.call("POST", "/v1/networks/restarted/models/retrain"), repeats=5),
    }


def _with_networks(server: Server, networks: int) -> Measures:
    scale.fill_networks(server, networks)
    return {
        "one window": _one_window(server, "n0", traffic.abilene(4).table, range(DAY + 7, DAY + 107)),
        "`/metrics`": seconds(lambda: server.call("GET", "/metrics"), repeats=3),
    }
