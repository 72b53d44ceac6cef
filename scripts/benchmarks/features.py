"""Every other feature, on a small and a large network, through each interface that it has."""

import logging
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from benchmarks import feature_inputs, feature_peers, traffic
from benchmarks.results import Row, duration, seconds
from benchmarks.servers import LINKLENS, Server, service
from linklens import DetectorSettings
from linklens.evaluate.backtest import backtest
from linklens.ingest.files import read_files
from linklens.ingest.table import Table

Work = Callable[[], object]


@dataclass(frozen=True)
class Case:
    feature: str
    through: str
    work: Work
    peers: dict[str, Work] = field(default_factory=dict)
    # Work that fills a network can be done only once.
    repeats: int = 3

    def measure(self) -> tuple[str, str]:
        """Its time, and how its rate compares with that of the fastest peer."""
        ours = seconds(self.work, self.repeats)
        if not self.peers:
            return duration(ours), ""
        peer, name = min((seconds(work, self.repeats), name) for name, work in self.peers.items())
        return duration(ours), f"{name}, {duration(peer)}: {peer / ours:.2f}×"


def run() -> Iterator[Row]:
    logging.getLogger("linklens.ingest").setLevel(logging.ERROR)
    rows: dict[tuple[str, str], Row] = {}
    for table in traffic.wide(2000, 8 * traffic.WEEK), traffic.abilene(52).table:
        size = f"{len(table.links):,} links, {len(table.times) // traffic.WEEK} weeks"
        for case in cases(table):
            row = rows.setdefault((case.feature, case.through), {"Feature": case.feature})
            row["Through"] = case.through
            row[size], row[f"Peer at {len(table.links):,}, and our rate"] = case.measure()
    yield from rows.values()


def cases(table: Table) -> Iterator[Case]:
    """Later cases read what earlier ones have stored."""
    with tempfile.TemporaryDirectory() as name, service() as server:
        rates = feature_inputs.write_rates(Path(name, "traffic.csv"), table)
        counters = feature_inputs.write_counters(Path(name, "counters.csv"), table)
        for feature, path, peer in (
            ("Read a wide CSV file", rates, feature_peers.read_rates),
            ("Read one of counters", counters, feature_peers.read_counters),
        ):
            yield Case(feature, "Python", partial(read_files, [path]), {"polars": partial(peer, path)})
        yield Case("Backtest", "Python", lambda: backtest(table, DetectorSettings()))
        yield from _commands(rates, server)
        yield from _requests(server)


def _commands(path: Path, server: Server) -> Iterator[Case]:
    def program(*words: object) -> Work:
        return partial(
            subprocess.run, list(map(str, words)), check=True, capture_output=True, cwd=path.parent
        )

    command, url = partial(program, *LINKLENS), ("--url", server.url)
    yield Case("Import", "CLI", command("import", path, *url), repeats=1)
    yield Case("Export verdicts", "CLI", command("export", "--output", "exported.csv", *url))
    yield Case("List incidents", "CLI", command("incidents", "list", *url))


def _requests(server: Server) -> Iterator[Case]:
    for feature, method, path in (
        ("Status", "GET", ""),
        ("List links", "GET", "/links"),
        ("List incidents", "GET", "/incidents?order=desc&limit=50"),
        ("Timeline of all windows", "GET", f"/charts/timeline?start={traffic.START}"),
        ("Heatmap of all windows", "GET", f"/charts/heatmap?start={traffic.START}"),
        ("Learn anew", "POST", "/models/retrain"),
        ("Refit families", "POST", "/families/refit"),
    ):
        yield Case(feature, "HTTP", partial(server.call, method, f"/v1/networks/default{path}"))
    yield Case("`/metrics`", "HTTP", partial(server.call, "GET", "/metrics"))
