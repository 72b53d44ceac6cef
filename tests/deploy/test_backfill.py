import time
from datetime import datetime

import numpy as np
import pytest
from prometheus_client.openmetrics.parser import text_string_to_metric_families

from linklens.api.series import MAX_LINKS_PER_NETWORK
from tests.deploy.stack import DEPLOY
from tests.forked_service import ForkedService
from tests.service import HOUR, batch, create, invoke, listed, ok, post, scrape, traffic
from tests.support import program, run

LINK = 'a"\\n} 1 # 東京'
WINDOW = 1800
SPIKE = 100


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    table = traffic(2.5, links=(LINK, "b", "c"), window_seconds=WINDOW)
    table.values[SPIKE, 0] *= 5
    table.values[3, 1] = np.nan
    with ForkedService(f"sqlite:///{tmp_path_factory.mktemp('backfill') / 'linklens.db'}") as process:
        create(process.http, window_seconds=WINDOW, minimum_size=1e8)
        ok(process.http.post("/v1/networks/net/import", json=batch(table)))
        yield process


def backfill(service, *arguments, network="net"):
    return invoke("backfill", "--url", service.url, "--network", network, *arguments)


def points(result):
    """{name: {labels: {time: value}}}, read by the strict OpenMetrics parser."""
    assert result.exit_code == 0, result.output
    found = {}
    for family in text_string_to_metric_families(result.stdout):
        for name, labels, value, moment, *_ in family.samples:
            key = labels.get("link") or labels.get("incident")
            found.setdefault(name, {}).setdefault(key, {})[int(float(moment))] = value
    return found


def seconds(text):
    return int(datetime.fromisoformat(text).timestamp())


def test_every_stored_value_is_written_every_five_minutes(service):
    found = points(backfill(service, "--no-shift"))
    windows = listed(service.http, "windows")

    def stored(value_of):
        return {
            seconds(window["time"]) + offset: value_of(window)
            for window in windows
            for offset in range(0, WINDOW, 300)
            if value_of(window) is not None
        }

    assert found["linklens_score"][None] == stored(lambda window: window["verdict"]["score"])
    assert found["linklens_link_observed"]["b"] == stored(lambda window: window["values"][1])
    assert found["linklens_link_expected"][LINK] == stored(lambda window: window["expected"][0])
    assert found["linklens_link_deviation"]["c"] == stored(lambda window: window["deviations"][2])
    for name in ("linklens_windows_total", "linklens_alarms_total"):
        assert max(found[name][None].values()) == scrape(service.http, name)[0].value
    start = seconds(windows[SPIKE]["time"])
    assert found["linklens_incident_open"] == {
        "1": {moment: moment < start + WINDOW for moment in range(start, start + 2 * WINDOW, 300)}
    }


def test_old_history_moves_forward_with_its_incidents(service):
    before = time.time()
    found = points(backfill(service))
    times = sorted(found["linklens_alarm"][None])
    assert before - 3 * HOUR - 61 <= times[-1] + 300 <= time.time() - 3 * HOUR
    assert set(found["linklens_incident_start_timestamp_seconds"]["1"].values()) == {
        times[0] + SPIKE * WINDOW
    }


def test_recent_history_keeps_its_times_and_stops_three_hours_ago(service):
    table = traffic(0.25, start=int(time.time()) // HOUR * HOUR - 6 * HOUR)
    create(service.http, "live")
    post(service.http, table, name="live")
    times = sorted(points(backfill(service, network="live"))["linklens_alarm"][None])
    assert times[0] == table.times[0]
    assert table.times[3] - 300 <= times[-1] < time.time() - 3 * HOUR
    refused = backfill(service, "--start", str(table.times[-1]), network="live")
    assert (refused.exit_code, refused.stdout) == (1, "")
    assert "three hours" in refused.stderr


def test_a_wide_network_gives_its_most_deviating_links(service):
    table = traffic(2, links=[f"link-{number}" for number in range(120)], window_seconds=WINDOW)
    table.values[-1, -1] *= 5
    create(service.http, "wide", window_seconds=WINDOW)
    post(service.http, table, name="wide")
    links = points(backfill(service, "--start", str(table.times[-1]), network="wide"))[
        "linklens_link_observed"
    ]
    assert len(links) == MAX_LINKS_PER_NETWORK
    assert "link-119" in links


def test_a_refusal_leaves_the_output_file_alone(service, tmp_path):
    (output := tmp_path / "history").write_text("earlier")
    for network, arguments, message in [("net", ["--end", "1000"], "no windows"), ("other", [], "404")]:
        result = backfill(service, "--output", str(output), *arguments, network=network)
        assert result.exit_code == 1
        assert message in result.stderr
    assert output.read_text() == "earlier"


def test_promtool_loads_it_and_loading_twice_adds_nothing(service, tmp_path):
    program("promtool")
    history = backfill(service).stdout
    run(DEPLOY / "prometheus/load-history.sh", tmp_path, input=history)
    blocks = set(tmp_path.glob("0*"))
    assert blocks
    assert "already loaded" in run(DEPLOY / "prometheus/load-history.sh", tmp_path, input=history)
    assert set(tmp_path.glob("0*")) == blocks
