import json
import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from linklens.cli.data.sources import Source
from linklens.evaluate.datasets.abilene import EDGES
from linklens.evaluate.measures import Outcome
from linklens.evaluate.synthetic import abilene_traffic
from linklens.ingest.table import Table
from tests.labelled import read_labelled
from tests.service import LINKLENS, invoke, write_traffic
from tests.support import read_csv, shared, write_csv


def run(*arguments):
    result = invoke("backtest", *arguments)
    assert result.exit_code == 0, result.output
    return result.output


@pytest.fixture(scope="module")
def traffic():
    return abilene_traffic(weeks=2)


@pytest.fixture(scope="module")
def traffic_csv(traffic, tmp_path_factory):
    return write_traffic(tmp_path_factory.mktemp("in") / "traffic.csv", traffic.table)


def test_the_judge_reads_the_csv_and_agrees_with_our_measures(tmp_path):
    folder, output = shared("data/abilene-july"), tmp_path / "verdicts.csv"
    options = ["--routing", folder / "routing.csv", "--labels", folder / "labels.csv", "--output", output]
    summary = run(folder / "traffic.csv", *options)
    judged = json.loads(subprocess.check_output([sys.executable, shared("judge.py"), folder, output]))

    rows = read_csv(output)
    scores = np.array([float(row["score"] or "nan") for row in rows])
    labelled = read_labelled(folder)
    ours = labelled.measure(Outcome(scores, np.array([row["alarm"] == "1" for row in rows])))
    ours |= labelled.measure_diagnosis(
        [
            {
                "alarm": row["alarm"] == "1",
                "links": [{"link": row["top_link"]}],
                "flow": {"flow": row["top_flow"], "size": float(row["size"])} if row["size"] else None,
            }
            for row in rows
        ]
    )
    assert judged.pop("unscored") == 0
    del judged["unclear_alarmed"]
    assert len(judged) == 10
    assert {name: ours[name] for name in judged} == pytest.approx(judged, abs=6e-5)
    assert f"False alarms: {ours['false_alarms'] * 100:.2g}% of {labelled.normal.sum():,} normal" in summary


def test_the_textbook_reference_value_survives_the_csv(tmp_path):
    folder = shared("data/abilene-weeks")
    run(folder, "--method", "textbook", "--labels", folder, "--output", tmp_path / "out.csv")
    rows = read_csv(tmp_path / "out.csv")
    assert (rows[0]["status"], rows[0]["score"], rows[0]["alarm"]) == ("warming", "", "0")
    assert float(rows[1008]["q"]) == pytest.approx(9.504029e19, rel=1e-6)
    assert float(rows[2016]["q_limit"]) == pytest.approx(3.244176e20, rel=1e-6)


def test_a_topology_serves_as_routing(traffic, traffic_csv, tmp_path):
    topology = write_csv(tmp_path / "topology.csv", ["from", "to", "weight", "link"], EDGES)
    summary = run(traffic_csv, "--routing", topology, "--output", tmp_path / "out.csv")
    largest = max((each for each in traffic.planted if "*" not in each.flow), key=lambda each: each.size)
    row = read_csv(tmp_path / "out.csv")[traffic.table.times.tolist().index(largest.start)]
    assert (row["top_flow"], row["kind"]) == (largest.flow, "flow")
    assert largest.flow in summary


def test_settings_reach_the_detector(traffic_csv, tmp_path):
    def last_limit(*options):
        run(traffic_csv, "--method", "textbook", "--output", tmp_path / "out.csv", *options)
        return float(read_csv(tmp_path / "out.csv")[-1]["q_limit"])

    usual = last_limit()
    assert last_limit("--alpha", 0.05) < usual < last_limit("--components", 1)
    assert last_limit("--limit", "mean-deviation") != usual != last_limit("--components", "variance")


def test_link_names_stay_text_in_the_csv_and_the_terminal(traffic, tmp_path):
    name, values = "=1+[/red]:smile:", traffic.table.values[:1100, :6].copy()
    values[1050, 2] *= 100
    table = Table(("a", "b", name, "d", "e", "f"), traffic.table.times[:1100], values, 600)
    path = write_traffic(tmp_path / "in.csv", table)
    assert name in run(path, "--output", tmp_path / "out.csv")
    assert read_csv(tmp_path / "out.csv")[1050]["top_link"] == f"'{name}"


def test_the_summary_leads_with_the_pages_of_the_incidents_file(traffic_csv, tmp_path):
    lines = run(traffic_csv, "--incidents", tmp_path / "incidents.csv").splitlines()
    pages = [row for row in read_csv(tmp_path / "incidents.csv") if row["paged"]]
    assert len(pages) > 1
    assert f"paged {len(pages)} times, or {len(pages):.1f} a week" in lines[1]
    assert any(line.startswith(pages[0]["paged"][:16].replace("T", " ")) for line in lines)


def test_the_files_are_written_though_nobody_reads_the_summary(traffic, traffic_csv, tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    files = ["--output", tmp_path / "out.csv", "--incidents", tmp_path / "incidents.csv"]
    command = [*LINKLENS, "backtest", traffic_csv, *files]
    result = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, check=False)
    os.close(writer)
    assert result.stderr == b""
    assert len(read_csv(tmp_path / "out.csv")) == len(traffic.table.times)
    assert read_csv(tmp_path / "incidents.csv")


def test_the_report_names_a_server_without_its_secrets(traffic, tmp_path, monkeypatch):
    table = replace(traffic.table, times=traffic.table.times[:20], values=traffic.table.values[:20])
    monkeypatch.setattr(Source, "load", lambda _: table)
    run("http://me:secret@127.0.0.1:9090/prom?token=secret@2", "--report", tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "<h1>linklens on http://127.0.0.1:9090/prom</h1>" in page
    assert "secret" not in page


def test_incidents_have_the_descriptions_and_the_unit_of_the_history(tmp_path):
    loads = np.random.default_rng(0).uniform(480, 520, (1400, 3))
    loads[1300:1320, 1] = 0
    rows = [
        (1_704_067_200 + 600 * row, f"xe-{port}", f"{load:.1f} Mb/s", f"to town {port}")
        for (row, port), load in np.ndenumerate(loads)
    ]
    path = write_csv(tmp_path / "traffic.csv", ["time", "ifName", "load", "ifAlias"], rows)

    run(path, "--incidents", tmp_path / "incidents.csv")

    (summary,) = [row["summary"] for row in read_csv(tmp_path / "incidents.csv") if row["kind"] == "down"]
    assert "xe-1 (to town 1)" in summary
    assert "Mbit/s" in summary


def test_too_little_data_is_explained(traffic, tmp_path):
    table = traffic.table
    path = write_traffic(
        tmp_path / "in.csv", replace(table, times=table.times[:20], values=table.values[:20])
    )
    assert "No window was scored" in run(path, "--report", tmp_path / "report.html")
    assert "Too early to say" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_mistakes_are_refused_and_the_input_survives(traffic_csv, tmp_path):
    before = traffic_csv.read_bytes()
    strangers = write_csv(tmp_path / "routing.csv", ["flow", "link"], [["a>b", "a:b"]])
    for arguments, message in [
        ([traffic_csv, "--output", traffic_csv], "also reads"),
        ([traffic_csv.parent, "--output", traffic_csv], "also reads"),
        ([traffic_csv, "--output", tmp_path / "same", "--report", tmp_path / "same"], "also reads or writes"),
        ([traffic_csv, "--report", tmp_path / "absent" / "report.html"], "does not exist"),
        ([traffic_csv, "--alpha", 2], "alpha is 2"),
        ([traffic_csv, "--components", "many"], "components is 'many'"),
        ([traffic_csv, "--routing", strangers], "name them alike"),
    ]:
        refusal = invoke("backtest", *arguments)
        assert refusal.exit_code == 1
        assert message in refusal.stderr
    assert traffic_csv.read_bytes() == before
