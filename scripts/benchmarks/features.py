"""Every other feature, on a month and on a year of the reference network, through each interface it has."""

import subprocess
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import polars

from benchmarks import traffic
from benchmarks.results import Row, duration, seconds
from benchmarks.servers import LINKLENS, Server, service
from linklens import DetectorSettings
from linklens.evaluate.backtest import backtest
from linklens.ingest.files import read_files

Work = dict[tuple[str, str], Callable[[], object]]


def run() -> Iterator[Row]:
    month, year = _time_all(4), _time_all(52)
    for key in month:
        yield {
            "Feature": key[0],
            "Through": key[1],
            "4 weeks": duration(month[key]),
            "52 weeks": duration(year[key]),
        }


def _time_all(weeks: int) -> dict[tuple[str, str], float]:
    with tempfile.TemporaryDirectory() as folder, service() as server:
        path = Path(folder) / "traffic.csv"
        table = traffic.abilene(weeks).table
        frame = polars.DataFrame(table.values.round(), schema=list(table.links))
        times = polars.from_epoch(polars.Series("time", table.times)).dt.replace_time_zone("UTC")
        frame.insert_column(0, times).write_csv(path)
        taken = {key: seconds(work, repeats=3) for key, work in _in_python(path).items()}
        taken |= {key: seconds(work) for key, work in _commands(path, server).items()}
        return taken | {
            key: seconds(work, repeats=3) for key, work in _requests(server, int(table.times[-1])).items()
        }


def _in_python(path: Path) -> Work:
    table = read_files([path])
    return {
        ("Read a CSV file", "Python"): lambda: read_files([path]),
        ("Backtest", "Python"): lambda: backtest(table, DetectorSettings()),
    }


def _commands(path: Path, server: Server) -> Work:
    def command(*words: object) -> Callable[[], object]:
        line = [*LINKLENS, *map(str, words)]
        return lambda: subprocess.run(line, check=True, capture_output=True, cwd=path.parent)

    url = ("--url", server.url)
    return {
        ("Backtest", "CLI"): command("backtest", path, "--output", "verdicts.csv"),
        ("Backtest with a report", "CLI"): command("backtest", path, "--report", "report.html"),
        ("Replay", "CLI"): command("replay", path, *url),
        ("Import", "CLI"): command("import", path, "--network", "imported", *url),
        ("Export verdicts", "CLI"): command("export", "--output", "exported.csv", *url),
        ("Export windows", "CLI"): command("export", "windows", "--output", "windows.csv", *url),
        ("List incidents", "CLI"): command("incidents", "list", *url),
    }


def _requests(server: Server, last_time: int) -> Work:
    def call(method: str, path: str) -> Callable[[], object]:
        return lambda: server.call(method, f"/v1/networks/default{path}")

    return {
        ("Status", "HTTP"): call("GET", ""),
        ("1,000 verdicts", "HTTP"): call("GET", "/verdicts?limit=1000&order=desc"),
        ("List incidents", "HTTP"): call("GET", "/incidents?order=desc&limit=50"),
        ("Timeline of all windows", "HTTP"): call("GET", f"/charts/timeline?start={traffic.START}"),
        ("Heatmap of all windows", "HTTP"): call("GET", f"/charts/heatmap?start={traffic.START}"),
        ("Similar windows", "HTTP"): call("GET", f"/windows/{last_time}/similar"),
        ("Retrain", "HTTP"): call("POST", "/models/retrain"),
        ("Refit families", "HTTP"): call("POST", "/families/refit"),
        ("Similar incidents", "HTTP"): call("GET", "/incidents/1/similar"),
    }
