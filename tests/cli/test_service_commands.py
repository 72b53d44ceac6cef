"""The commands that talk to a service, against one real process."""

import json
import re
import subprocess
import sys
from http.server import BaseHTTPRequestHandler

import pytest

from linklens.evaluate.spreadsheet import window_frame, write_frames
from linklens.monitor.times import iso
from tests.api.console.steps import open_page
from tests.service import LINKLENS, ServiceProcess, batch, invoke, listed, ok, traffic
from tests.support import ROOT, free_port, http_server, read_csv, shared


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with ServiceProcess(f"sqlite:///{tmp_path_factory.mktemp('service') / 'linklens.db'}") as running:
        yield running


@pytest.fixture
def linklens(service):
    def run(*arguments, status=0, typed=None):
        result = invoke(*arguments, input=typed, env={"LINKLENS_URL": service.url})
        assert result.exit_code == status, result.output
        return result.output

    return run


def test_a_page_is_owned_silenced_and_handed_over(service, linklens):
    open_page(service, "night")
    night, number = ("--network", "night"), listed(service.http, "incidents", "night", open=True)[0]["id"]

    assert "Anna: on it" in linklens(
        "incidents", "acknowledge", number, "--note", "on it", "--by", "Anna", *night
    )
    assert f"It fits 1 link: a\nIt quiets incident {number}." in linklens(
        "silence", "a", "2h", "--by", "Bo", *night
    )
    assert "fits 0 links.\nWarning: No link's name fits 'r9'." in linklens("silence", "r9", *night)
    assert "(Critical. Taken by Anna: on it. Silenced by Bo)" in linklens("digest", "--since", "12h", *night)
    assert "silenced" in linklens("incidents", "list", "--since", "1h", *night)
    assert "fits 6 links" in linklens(
        "maintenance", "add", "sun 02:00", "04:00", "--repeat", "weekly", *night
    )
    assert re.search(
        r"silence +Bo.*T04:00:00Z[^\n]*weekly", linklens("maintenance", "list", *night), re.DOTALL
    )
    assert "Warning: No link's name fits 'z*'" in linklens(
        "networks", "add-to-group", "night", "g", "b", "z*"
    )
    assert "Nothing is silenced yet" in linklens("silence", "r9", *night)
    assert "Taken by Anna" in linklens("incidents", "acknowledge", number, "--by", "Bo", *night)
    assert "LINKLENS_NETWORK" in linklens("links", "--sort", "p95", status=1)
    assert "needs its unit" in linklens("silence", "a", "2", *night, status=1)
    assert "a length such as 2h" in linklens("silence", "1", "soon", *night, status=1)


def test_links_join_a_group_and_the_other_groups_stay(service, linklens):
    groups = [{"name": "all", "links": ["*"], "labels": {"team": "noc"}}, {"name": "lab", "links": ["lab*"]}]
    before = ok(service.http.put("/v1/networks/grouped", json={"groups": groups}))["groups"]

    linklens("networks", "add-to-group", "--action", "list", "--", "grouped", "noisy", "a", "-b")
    linklens("networks", "add-to-group", "grouped", "noisy", "a", "c")

    noisy, *others = ok(service.http.get("/v1/networks/grouped"))["groups"]
    assert (noisy["name"], noisy["links"], noisy["action"], others) == (
        "noisy",
        ["a", "-b", "c"],
        "list",
        before,
    )
    assert "nested too deeply" in linklens("networks", "set", "grouped", "groups=" + "[" * 100_000, status=1)


def test_links_are_listed_described_matched_and_retired(service, linklens, tmp_path):
    table = traffic(1, ("r1.example.net ae0 in", "lab:1:in", "lab:2:in"))
    linklens("import", write_exported(tmp_path / "history.csv", table), "--network", "ports")
    live = {"time": int(table.times[-1]) + 3600, "values": {"r1:ae0:in": 5.8e9}}
    ok(service.http.post("/v1/networks/ports/windows", json=live))
    (tmp_path / "links.csv").write_text("name,description,capacity\nr1:ae0,to [bold]Oslo,10G\ntypo,x,\n")

    assert "such as 'typo'" in linklens("links", "ports", "--set", tmp_path / "links.csv")
    assert "--apply" in linklens("networks", "match-links", "ports")
    linklens("networks", "match-links", "ports", "--apply")
    assert "2 links are retired" in linklens("networks", "retire-link", "ports", "lab:*")
    assert "no active link" in linklens("networks", "retire-link", "ports", "lab:*", status=1)

    linklens("networks", "set", "ports", "unit=bit/s")
    row = r"r1:ae0:in +missing +to \[bold]Oslo +10 Gbit/s +[\d.]+ Mbit/s"
    assert re.search(row, linklens("links", "ports", "*Oslo"))
    retired = json.loads(linklens("links", "ports", "lab*", "--state", "retired", "--json"))
    assert [link["name"] for link in retired] == ["lab:1:in", "lab:2:in"]


def test_an_accepted_incident_is_not_listed_like_one_that_recovered(linklens, tmp_path):
    table = traffic(9)
    table.values[-3:, 0] = 0
    linklens("replay", write_exported(tmp_path / "traffic.csv", table), "--network", "dead")
    (line,) = [
        line for line in linklens("incidents", "list", "--network", "dead").splitlines() if "is down" in line
    ]
    assert "accepted, paged" in linklens("incidents", "accept", line.split()[0], "--network", "dead")


@pytest.mark.parametrize("command", ["replay", "import"])
def test_links_are_known_before_their_windows_are_judged(service, linklens, tmp_path, command):
    table = traffic(9, window_seconds=600)
    table.values[-12:-6, 0] = 1.5e8 - 1e5 * table.values[-12:-6, 1] / 1e8
    (tmp_path / "links.csv").write_text("name,description,capacity\na,to Oslo,150M\n")
    path, options = write_exported(tmp_path / "traffic.csv", table), ("--links", tmp_path / "links.csv")
    linklens(command, path, *options, "--network", f"full-{command}", "--unit", "bit/s")

    incidents = listed(service.http, "incidents", f"full-{command}")
    (full,) = (each for each in incidents if each["paged"] or each["kind"] == "saturation")
    assert full["summary"].startswith("a (to Oslo) is saturated")
    assert full["paged"] == (iso(table.times[-11]) if command == "replay" else None)


def write_exported(path, table):
    """As `export` writes it, so that any name survives."""
    with path.open("wb") as file:
        windows = [window | {"time": iso(window["time"])} for window in batch(table)["windows"]]
        write_frames(file, ["time", *table.links], [window_frame(windows, len(table.links))])
    return path


@pytest.mark.parametrize("method", ["adaptive", "textbook"])
def test_replayed_abilene_weeks_get_the_verdicts_of_a_backtest(linklens, tmp_path, method):
    weeks = shared("data/abilene-weeks")
    linklens("networks", "set", method, f"method={method}")

    summary = linklens("replay", weeks, "--network", method)

    linklens("export", "--network", method, "--output", tmp_path / "live.csv")
    linklens("backtest", weeks, "--method", method, "--output", tmp_path / "backtest.csv")
    live = read_csv(tmp_path / "live.csv")
    assert live == read_csv(tmp_path / "backtest.csv")
    assert "3,024 scored" in summary
    weekly = [
        {(row["status"], row["model_version"]) for row in live[start:][:1008]} for start in (1008, 2016, 3024)
    ]
    assert weekly == [{("scored", "7")}, {("scored", "8")}, {("scored", "9")}]


def test_the_abilene_script_adds_the_routing_where_the_links_have_names(service):
    script = [sys.executable, ROOT / "scripts/replay_abilene.py", "--url", service.url]

    subprocess.run([*script, shared("data/abilene-july/traffic.csv")], check=True, capture_output=True)

    incidents = listed(service.http, "incidents", "abilene")
    assert sum("Flow " in each["summary"] and "bit/s" in each["summary"] for each in incidents) > 20


def test_a_paced_replay_and_its_repeat_store_each_window_once(linklens, service, tmp_path):
    path = write_exported(tmp_path / "traffic.csv", traffic(2))

    first = linklens("replay", path, "--network", "paced", "--speed", 1_000_000)
    again = linklens("replay", path, "--network", "paced")

    assert first.splitlines()[-4:] == again.splitlines()[-4:]
    network = ok(service.http.get("/v1/networks/paced"))
    assert (network["window_seconds"], network["state"]["windows"]) == (3600, 48)


def test_exported_windows_import_into_an_equal_network(linklens, service, tmp_path):
    table = traffic(9, links=["=SUM(A1)", "a,b", 'say "hi"', "链路", "-x"])
    table.values[30, 1] = float("nan")
    path = write_exported(tmp_path / "traffic.csv", table)
    assert "216 windows stored" in linklens("import", path, "--network", "source", "--window", "3600")
    assert "216 skipped" in linklens("import", path, "--network", "source")

    linklens("export", "windows", "--network", "source", "--output", tmp_path / "windows.csv")
    linklens("import", tmp_path / "windows.csv", "--network", "copy", "--window", "3600")

    assert "'=SUM(A1)" in read_csv(tmp_path / "windows.csv")[0]
    assert sorted(ok(service.http.get("/v1/networks/copy"))["links"]) == sorted(table.links)
    assert listed(service.http, "windows", "copy") == listed(service.http, "windows", "source")
    assert "216 windows deleted" in linklens("networks", "undo-import", "copy", "--yes")


def test_an_operators_day(linklens, tmp_path):
    table = traffic(9, links=["a", "[bold]b", "c", "d"])
    table.values[200, 1] *= 3
    linklens("replay", write_exported(tmp_path / "traffic.csv", table), "--network", "day", "--unit", "bit/s")
    day = ("--network", "day")

    (line,) = [line for line in linklens("incidents", "list", *day).splitlines() if "2024-01-09T08" in line]
    assert "[bold]b is flooded" in line
    incident = line.split()[0]
    assert "acknowledged" in linklens("incidents", "acknowledge", incident, *day)
    assert "benign" in linklens("incidents", "mark", incident, "benign", *day)
    linklens("maintenance", "add", "2024-01-09T07:00Z", "2024-01-09T10:00Z", "--note", "reboot", *day)
    assert json.loads(linklens("incidents", "show", incident, *day))["muted"]
    period = next(line for line in linklens("maintenance", "list", *day).splitlines() if "reboot" in line)
    assert "Model 8 is in use" in linklens("models", "retrain", *day)
    linklens("maintenance", "delete", period.split()[0], *day)
    linklens("models", "rollback", 7, *day)
    assert "pinned" in linklens("models", "list", *day)
    linklens("models", "release", *day)
    linklens("networks", "rename-link", "day", "a", "uplink")
    linklens("networks", "retire-link", "day", "d")
    assert json.loads(linklens("networks", "show", "day"))["links"] == ["uplink", "[bold]b", "c"]
    linklens("networks", "delete", "day", typed="n\n", status=1)
    assert " day " in linklens("networks", "list")
    linklens("networks", "delete", "day", "--yes")
    assert " day " not in linklens("networks", "list")


def test_a_proxy_never_sees_requests_for_this_machine(linklens, monkeypatch):
    class Proxy(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_error(403)

    with http_server(Proxy) as address:
        monkeypatch.setenv("http_proxy", f"http://{address}")
        monkeypatch.setenv("no_proxy", "")
        assert "Network" in linklens("networks", "list")


def test_an_export_into_a_pipe_that_closes_ends_quietly(linklens, service, tmp_path):
    linklens("import", write_exported(tmp_path / "traffic.csv", traffic(60)), "--network", "piped")
    command = [*LINKLENS, "export", "--network", "piped", "--url", service.url]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline().startswith(b"time,score")
        process.stdout.close()
        assert process.stderr.read() == b""


def test_failures_get_one_clear_line(linklens, tmp_path):
    assert "no network named 'absent'" in linklens("export", "--network", "absent", status=1)
    assert "alpha" in linklens("networks", "set", "bad", "alpha=7.0", status=1)
    assert "absent.csv" in linklens("replay", tmp_path / "absent.csv", status=1)
    closed = f"http://127.0.0.1:{free_port()}"
    assert "Start it with `linklens serve`" in linklens("networks", "list", "--url", closed, status=1)
