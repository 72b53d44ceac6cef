import json
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from linklens import Detector, DetectorSettings
from linklens.api.bodies import SMALL_BYTES
from linklens.api.verdicts import Verdict
from tests.service import (
    HOUR,
    START,
    batch,
    create,
    listed,
    ok,
    post,
    scrape,
    service_client,
    stored_network,
    traffic,
)

WINDOWS = "/v1/networks/net/windows"


def reference(table):
    detector = Detector(table.links, DetectorSettings(window_seconds=table.window_seconds))
    return detector.process(table.times, table.values).to_dicts()


def by_name(table, row):
    return {"time": int(table.times[row]), "values": dict(zip(table.links, table.values[row], strict=True))}


def test_the_first_window_creates_a_warming_network(client):
    verdict = ok(client.post(WINDOWS, json={"time": "2004-07-03T12:27:00+02:00", "values": [1, None, 3.5]}))

    assert (verdict["time"], verdict["status"]) == ("2004-07-03T10:20:00Z", "warming")
    assert (verdict["alarm"], verdict["score"], verdict["windows_needed"]) == (False, None, 143)
    network = ok(client.get("/v1/networks/net"))
    assert network["links"] == ["link-01", "link-02", "link-03"]
    assert network["state"]["missing_links"] == ["link-02"]


def test_batches_and_single_windows_get_the_detectors_verdicts(client):
    table = traffic(16)
    table.values[200, 2] *= 3
    create(client)

    verdicts = post(client, table, slice(160))
    verdicts += [ok(client.post(WINDOWS, json=by_name(table, row))) for row in range(160, 210)]
    verdicts += post(client, table, slice(210, None))

    assert verdicts == reference(table) == listed(client, "verdicts", limit=97)
    assert [verdicts[row]["status"] for row in (23, 24, 167, 168)] == [
        "warming",
        *["provisional"] * 2,
        "scored",
    ]
    assert verdicts[200]["alarm"]
    assert verdicts[200]["links"][0]["link"] == "c"


def test_verdicts_hold_the_documented_fields(lite):
    create(lite)
    verdicts = post(lite, traffic(2))

    for verdict in verdicts[0], verdicts[-1]:
        assert Verdict.model_validate(verdict).model_dump(mode="json", exclude_unset=True) == verdict


def test_a_restart_carries_on_with_the_same_verdicts(database_url):
    table = traffic(16)
    verdicts = []
    for rows in (slice(10), slice(10, 100), slice(100, 180), slice(180, 190), slice(190, None)):
        with service_client(database_url) as client:
            create(client)
            verdicts += post(client, table, rows)

    assert verdicts == reference(table)


def test_links_in_another_order_get_the_same_verdict(lite):
    table = traffic(3)
    create(lite)
    post(lite, table, slice(-1))
    last = by_name(table, -1)
    last["values"] = dict(reversed(last["values"].items()))

    assert ok(lite.post(WINDOWS, json=last)) == reference(table)[-1]


def test_a_link_that_appears_inside_a_batch_is_added_at_its_first_window(client):
    table = traffic(4)
    windows = [by_name(table, row) for row in range(len(table.times))]
    for window in windows[:40]:
        del window["values"]["b"]
    create(client, "whole")
    create(client, "singly")

    whole = ok(client.post("/v1/networks/whole/windows", json={"windows": windows}))["verdicts"]

    assert whole == [ok(client.post("/v1/networks/singly/windows", json=window)) for window in windows]
    assert {verdict["missing"] for verdict in whole} == {0}


def test_a_repeated_window_returns_its_verdict_and_counts_once(client):
    table = traffic(3)
    create(client)
    first = post(client, table, slice(50))

    again = post(client, table, [48, 49, 50, 50, 51])

    assert again == [*first[48:], *[reference(table)[row] for row in (50, 50, 51)]]
    assert ok(client.get("/v1/networks/net"))["state"]["windows"] == 52


@pytest.mark.parametrize("clash", [10, 20])
def test_other_values_for_a_window_refuse_the_whole_batch(client, clash):
    table = traffic(1)
    create(client)
    post(client, table, slice(20))
    body = batch(table, [20, 21, clash])
    body["windows"][2]["values"][3] = 7

    response = client.post(WINDOWS, json=body)

    assert response.status_code == 409
    assert "'d' was" in response.json()["detail"]
    assert len(listed(client, "verdicts")) == 20


def test_a_late_window_is_scored_and_joins_the_next_retrain(client):
    table = traffic(8)
    rows = [row for row in range(len(table.times)) if row != 150]
    for name in ("without", "late"):
        create(client, name)
        post(client, table, rows[:160], name)

    (late,) = post(client, table, [150], "late")

    assert late["late"]
    assert late["score"] is not None
    without, with_late = (post(client, table, rows[160:], name) for name in ("without", "late"))
    assert without[:7] == with_late[:7]
    assert [listed(client, "models", name)[-1]["windows"] for name in ("without", "late")] == [167, 168]


def test_history_posted_after_the_first_window_ends_the_warm_up(client):
    table = traffic(9)
    create(client)
    post(client, table, [200])

    post(client, table, slice(200))

    assert post(client, table, [201])[0]["status"] == "scored"


def window_text(values="[1, 2, 3]", at=START + 2 * HOUR):
    return f'{{"time": {json.dumps(at)}, "values": {values}}}'


BAD_BODIES = [
    (window_text("[1, 2]"), 422, "values: must hold one value for each of the network's 3 links, got 2"),
    (window_text("[1, -2, 3]"), 422, "values[1]: must be greater than or equal to 0, got -2"),
    (window_text("[1, NaN, 3]"), 422, "values[1]: must be a finite number"),
    (window_text('{"new": 1e999}'), 422, "values.new: must be a finite number"),
    (window_text('{"new": 1, "a": 1e200}'), 422, "values.a: must be at most 1e+30, got 1e+200"),
    (window_text(f"[1, 2, 1{'0' * 400}]"), 422, "values[2]: must be"),
    (window_text('[1, "2", 3]'), 422, "values[1]: must be a valid number"),
    (window_text("[1, true, 3]"), 422, "values[1]: must be a valid number"),
    (window_text("{}"), 422, "values: dictionary must have at least 1 item"),
    (window_text("7"), 422, "values: must be a valid"),
    (window_text('{"a\\u0000": 1}'), 422, "control characters"),
    (window_text(f'{{"{"x" * 201}": 1}}'), 422, "at most 200 characters"),
    (window_text('{"new": 1}', at="2999-01-01T00:00:00Z"), 422, "time: must not be in the future"),
    (window_text(at=START * 1000), 422, "not milliseconds"),
    (window_text(at="2024-01-02T00:00:00"), 422, "time: must name its time zone"),
    (window_text(at="yesterday"), 422, "time: must be ISO 8601"),
    ('{"values": [1, 2, 3]}', 422, "time: is required"),
    (
        f'{{"windows": [{window_text()}, {window_text("[1]", START + 3 * HOUR)}]}}',
        422,
        "windows[1].values: must",
    ),
    (f'{{"windows": [{window_text()}, {window_text("[1, 2, -1]")}]}}', 422, "windows[1].values[2]: must"),
    (f'{{"links": ["a", "a", "b"], "windows": [{window_text()}]}}', 422, "links: must not repeat a name"),
    ('{"time": 1, "values": [1, 2, 3], "colour": 1}', 422, "colour: is not a known field"),
    ('{"time": 1, "values": [1, 2', 400, "body: must be valid JSON"),
    ('{"time": 1, "values": {"\\ud800": 1}}', 400, "body: must be valid JSON"),
    ("[" * 10_000, 400, "recursion limit"),
    ("[]", 422, "body: must be"),
    ("", 422, "body: is required"),
]


def test_bad_input_names_the_field_and_the_rule_and_changes_nothing(client):
    create(client)
    post(client, traffic(2 / 24, links="abc"))
    before = stored_network(client)

    for body, status, message in BAD_BODIES:
        response = client.post(WINDOWS, content=body, headers={"content-type": "application/json"})
        assert (response.status_code, message in response.json()["detail"]) == (status, True), response.text

    assert stored_network(client) == before
    assert scrape(client, "linklens_refusals_total", network="net")[0].value == len(BAD_BODIES)


def test_a_refused_first_window_creates_no_network(client):
    response = client.post(WINDOWS, json={"time": time.time() + HOUR, "values": [1]})

    assert response.status_code == 422
    assert ok(client.get("/v1/networks"))["networks"] == []


def test_a_form_body_is_told_to_be_json(lite):
    response = lite.post(WINDOWS, content=window_text(), headers={"content-type": "text/plain"})

    assert (response.status_code, response.json()) == (
        422,
        dict.fromkeys(("detail", "message"), "Content-Type: must be application/json"),
    )


def test_concurrent_duplicates_on_many_networks_count_once(client):
    table = traffic(2)
    names = [f"net{number}" for number in range(4)]
    for name in names:
        create(client, name)

    def feed(name):
        return [post(client, table, [row], name)[0] for row in range(len(table.times))]

    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(feed, names * 2))

    assert results == [reference(table)] * 8
    assert [each["state"]["windows"] for each in ok(client.get("/v1/networks"))["networks"]] == [48] * 4


def test_pages_filter_and_order(client):
    table = traffic(9)
    table.values[[180, 190, 200], 1] *= 4
    create(client)
    verdicts = post(client, table)

    assert listed(client, "verdicts", order="desc", limit=50) == verdicts[::-1]
    assert (
        listed(client, "verdicts", start=START + HOUR, end="2024-01-01T05:00:00Z", limit=3) == verdicts[1:5]
    )
    assert listed(client, "verdicts", alarm=True, limit=1) == [each for each in verdicts if each["alarm"]]
    assert client.get("/v1/networks/net/verdicts?limit=1001").status_code == 422
    stored = listed(client, "windows", limit=100)
    assert np.array_equal([window["values"] for window in stored], table.values)
    assert stored[190]["expected"][1] == pytest.approx(verdicts[190]["links"][0]["expected"], rel=1e-6)


def test_the_most_similar_past_window_is_the_earlier_burst(client):
    table = traffic(9)
    table.values[[100, 200], 1] *= 4
    create(client)
    verdicts = post(client, table)

    found = ok(client.get(f"{WINDOWS}/{verdicts[200]['time']}/similar"))

    assert found["windows"][0]["time"] == verdicts[100]["time"]
    assert found["compared"] == 200
    assert ok(client.get(f"{WINDOWS}/{START}/similar"))["density"] is None
    assert client.get(f"{WINDOWS}/{START - HOUR}/similar").status_code == 404


@pytest.mark.parametrize("last", [1, None, -1, True, "1", [1], 1e31, float("nan"), 10**20], ids=repr)
@pytest.mark.parametrize("by_name", [False, True])
def test_a_large_batch_is_read_like_a_small_one(sqlite_url, last, by_name):
    body = batch(traffic(2))
    body["windows"][-1]["values"][-1] = last
    if by_name:
        for window in body["windows"]:
            window["values"] = dict(zip(body["links"], window["values"], strict=True))

    def send(name, padding):
        create(client, name)
        content, headers = json.dumps(body).ljust(padding), {"Content-Type": "application/json"}
        reply = client.post(f"/v1/networks/{name}/windows", content=content, headers=headers)
        return reply.status_code, reply.json(), listed(client, "windows", name)

    with service_client(sqlite_url) as client:
        small, large = send("small", 0), send("large", SMALL_BYTES + 1)

    assert small == large
    assert small[0] == (200 if last is None or (type(last) is int and last > 0) else 422)
