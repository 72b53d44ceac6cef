"""Every other feature, on a month and on a year of the reference network, through each interface it has."""

import logging
import subprocess
import sys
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
from linklens.ingest.protocols import line_protocol
from linklens.ingest.protocols.selection import Selection

WEEKS = (4, 52)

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
        """Its time, and how that compares with the fastest peer."""
        ours = seconds(self.work, self.repeats)
        if not self.peers:
            return duration(ours), ""
        peer, name = min((seconds(work, self.repeats), name) for name, work in self.peers.items())
        return duration(ours), f"{name}, {duration(peer)}: {peer / ours:.2f}×"


def run() -> Iterator[Row]:
    logging.getLogger("linklens.ingest").setLevel(logging.ERROR)
    rows: dict[tuple[str, str], Row] = {}
    for weeks in WEEKS:
        for case in cases(weeks):
            row = rows.setdefault((case.feature, case.through), {"Feature": case.feature})
            row["Through"] = case.through
            row[f"{weeks} weeks"], row[f"Peer on {weeks} weeks, and our speed"] = case.measure()
    yield from rows.values()


def cases(weeks: int) -> Iterator[Case]:
    """Later cases read what earlier ones have stored."""
    table = traffic.abilene(weeks).table
    with tempfile.TemporaryDirectory() as name, service() as server:
        folder = Path(name)
        rates = feature_inputs.write_rates(folder / "traffic.csv", table)
        yield from _reading(
            rates,
            feature_inputs.write_weeks(folder / "weeks", table),
            feature_inputs.write_counters(folder / "counters.csv", table),
        )
        yield Case("Backtest", "Python", lambda: backtest(table, DetectorSettings()))
        yield from _commands(rates, server)
        yield from _requests(server, int(table.times[-1]))
        yield from _influx(server, feature_inputs.influx_bodies(table))


def _reading(rates: Path, weeks: Path, counters: Path) -> Iterator[Case]:
    for feature, path, peer in (
        ("Read a CSV file with ISO times", rates, feature_peers.read_rates),
        ("Read a folder of WeekN.dat", weeks, feature_peers.read_weeks),
        ("Read a CSV file of counters", counters, feature_peers.read_counters),
    ):
        yield Case(feature, "Python", partial(read_files, [path]), {"polars": partial(peer, path)})


def _commands(path: Path, server: Server) -> Iterator[Case]:
    def program(*words: object) -> Work:
        return partial(
            subprocess.run, list(map(str, words)), check=True, capture_output=True, cwd=path.parent
        )

    command, url = partial(program, *LINKLENS), ("--url", server.url)
    # Without -P, http.py beside the script would hide the standard library's package.
    peers = {
        name: program(sys.executable, "-P", feature_peers.__file__, name, path, "scores.csv")
        for name in feature_peers.DETECTORS
    }
    yield Case("Backtest", "CLI", command("backtest", path, "--output", "verdicts.csv"), peers)
    yield Case("Backtest with a report", "CLI", command("backtest", path, "--report", "report.html"))
    yield Case("Replay", "CLI", command("replay", path, *url), repeats=1)
    yield Case("Import", "CLI", command("import", path, "--network", "imported", *url), repeats=1)
    yield Case("Export verdicts", "CLI", command("export", "--output", "exported.csv", *url))
    yield Case("Export windows", "CLI", command("export", "windows", "--output", "windows.csv", *url))
    yield Case("Backfill", "CLI", command("backfill", "--output", "history.txt", *url), repeats=1)
    yield Case("List incidents", "CLI", command("incidents", "list", *url))


def _requests(server: Server, last_time: int) -> Iterator[Case]:
    for feature, method, path in (
        ("Status", "GET", ""),
        ("1,000 verdicts", "GET", "/verdicts?limit=1000&order=desc"),
        ("List incidents", "GET", "/incidents?order=desc&limit=50"),
        ("Timeline of all windows", "GET", f"/charts/timeline?start={traffic.START}"),
        ("Heatmap of all windows", "GET", f"/charts/heatmap?start={traffic.START}"),
        ("Similar windows", "GET", f"/windows/{last_time}/similar"),
        ("Retrain", "POST", "/models/retrain"),
        ("Refit families", "POST", "/families/refit"),
        ("Similar incidents", "GET", "/incidents/1/similar"),
    ):
        yield Case(feature, "HTTP", partial(server.call, method, f"/v1/networks/default{path}"))
    yield Case("`/metrics`", "HTTP", partial(server.call, "GET", "/metrics"))


def _influx(server: Server, bodies: list[bytes]) -> Iterator[Case]:
    def parse() -> None:
        for body in bodies:
            line_protocol.parse(body, None, None, Selection(), 0)

    def post() -> None:
        for body in bodies:
            server.call("POST", "/v1/networks/telegraf/influx", content=body, headers=feature_inputs.TEXT)

    yield Case("Parse line protocol, a poll a window", "Python", parse, repeats=1)
    yield Case("Send line protocol, a poll a window", "HTTP", post, repeats=1)
