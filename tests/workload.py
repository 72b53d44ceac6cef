"""Requests for several networks that are safe to repeat, and what a service must hold after them."""

import math
from typing import NamedTuple

import numpy as np
import orjson

from tests.ingest.feeds import V1, snappy, snmp, version_1
from tests.service import HOUR, batch, listed, ok, traffic

# 2010-01-04, early enough for the longest run to end in the past.
START = 1_262_563_200
LINKS = tuple("abcdefgh")
# The other fields follow the families, which are fitted when there is time.
_INCIDENT_FIELDS = ("id", "open", "start", "end", "alarms", "peak_time", "peak_score", "size", "links")
_COUNTS = ("windows", "late_windows", "alarms", "incidents", "model_version", "next_retrain")


class Call(NamedTuple):
    method: str
    path: str
    content: bytes
    headers: dict

    def send(self, client):
        return client.request(self.method, self.path, content=self.content, headers=self.headers)


def workload(calls, seed=0):
    """For each network, about that many calls, to be sent in order."""
    random = np.random.default_rng(seed)
    return {
        "singles": _singles("singles", calls, random),
        "batches": _batches("batches", calls, random, method="adaptive"),
        "textbook": _batches("textbook", calls // 2, random, method="textbook"),
        "samples": _samples("samples", calls, random),
    }


def stored(client, name):
    """All that depends on the calls alone."""
    state = ok(client.get(f"/v1/networks/{name}"))["state"]
    incidents = listed(client, "incidents", name)
    return {
        "counts": {count: state[count] for count in _COUNTS},
        "windows": [(window["values"], window["verdict"]) for window in listed(client, "windows", name)],
        "incidents": [{field: incident[field] for field in _INCIDENT_FIELDS} for incident in incidents],
        "models": [(model["version"], model["trained_at"]) for model in listed(client, "models", name)],
    }


def run_uninterrupted(client, calls_by_network):
    """The replies to the calls of each network, and what it holds afterwards."""
    replies = {name: [reply(call.send(client)) for call in calls] for name, calls in calls_by_network.items()}
    return replies, settled(client, calls_by_network)


def settled(client, calls_by_network):
    # A feed closes its windows when a request comes, and pauses briefly after each close.
    for _ in range(3):
        ok(calls_by_network["samples"][-1].send(client))
    return {name: stored(client, name) for name in calls_by_network}


def reply(response):
    """The verdicts in a reply. Those to settings hold wall times."""
    content = ok(response)
    return content if response.request.url.path.endswith("/windows") else None


def assert_same(found, expected, where=""):
    """Equal, with numbers to nine digits."""
    if isinstance(expected, dict) and isinstance(found, dict) and found.keys() == expected.keys():
        for key in expected:
            assert_same(found[key], expected[key], f"{where}.{key}")
    elif isinstance(expected, list | tuple) and isinstance(found, list | tuple):
        assert len(found) == len(expected), f"{where}: {len(found)} items, expected {len(expected)}"
        for index, pair in enumerate(zip(found, expected, strict=True)):
            assert_same(*pair, f"{where}[{index}]")
    elif isinstance(expected, float) and isinstance(found, float):
        assert math.isclose(found, expected, rel_tol=1e-9, abs_tol=1e-9), f"{where}: {found} != {expected}"
    else:
        assert found == expected, f"{where}: {found} != {expected}"


def eventful(windows, random, window_seconds=HOUR):
    """Traffic with a burst in one window of thirty."""
    seed = int(random.integers(2**31))
    table = traffic(windows * window_seconds / 86_400, LINKS, window_seconds, START, seed)
    for row in np.flatnonzero(random.random(windows) < 1 / 30):
        table.values[row : row + random.integers(1, 3), random.integers(len(LINKS))] *= 2.5
    return table


def json_call(method, name, path, body):
    return Call(
        method, f"/v1/networks/{name}{path}", orjson.dumps(body), {"Content-Type": "application/json"}
    )


def remote_write_call(name, series):
    headers = {"Content-Type": V1, "Content-Encoding": "snappy"}
    return Call("POST", f"/v1/networks/{name}/remote-write", snappy(version_1(series)), headers)


def _singles(name, count, random):
    first = 6 * 24 + 12
    table = eventful(first + count, random)
    calls = [
        json_call("PUT", name, "", {"window_seconds": HOUR}),
        json_call("POST", name, "/windows", batch(table, slice(first))),
    ]
    for time, values in zip(table.times[first:].tolist(), table.values[first:].tolist(), strict=True):
        body = {"time": time, "values": dict(zip(LINKS, values, strict=True))}
        calls.append(json_call("POST", name, "/windows", body))
    return calls


def _batches(name, count, random, method):
    """With missing values, late windows, changes of settings and maintenance."""
    ends = random.integers(2, 40, count).cumsum()
    table = eventful(int(ends[-1]), random)
    table.values[random.random(table.values.shape) < 0.002] = np.nan
    calls = [json_call("PUT", name, "", {"window_seconds": HOUR, "method": method, "components": 2})]
    late = []
    for start, end in zip([0, *ends], ends, strict=False):
        rows, late = [*range(start, end), *late], []
        if start and random.random() < 0.2:
            late = [rows.pop(0)]
        calls.append(json_call("POST", name, "/windows", batch(table, rows)))
        if random.random() < 0.04:
            change = {"alpha": float(random.choice([0.002, 0.01])), "seed": int(random.integers(3))}
            calls.append(json_call("PUT", name, "", change))
        if random.random() < 0.04:
            time = int(table.times[end - 1])
            calls.append(json_call("POST", name, "/maintenance", {"start": time, "end": time + 5 * HOUR}))
    return calls


def _samples(name, count, random):
    """Counters from two shards. Each reading lies next to a window's edge, so none can go missing unseen."""
    polls_per_call, poll_seconds = 12, HOUR // 2
    polls = (count // 2 + 1) * polls_per_call
    rates = eventful(polls, random, poll_seconds)
    counters = np.round(1e12 + (rates.values * poll_seconds / 8).cumsum(axis=0))
    milliseconds = (rates.times + 400) * 1000

    def call(rows, columns):
        series = [
            (snmp(LINKS[c]), list(zip(milliseconds[rows], counters[rows, c], strict=True))) for c in columns
        ]
        return remote_write_call(name, series)

    calls = [json_call("PUT", name, "", {"window_seconds": HOUR, "grace_seconds": 0})]
    calls.append(remote_write_call(name, [({"__name__": "up"}, [(milliseconds[0], 1.0)])]))
    calls.append(call(slice(polls_per_call), range(len(LINKS))))
    for first in range(polls_per_call, polls, polls_per_call):
        rows = slice(first, first + polls_per_call)
        calls += [call(rows, range(shard, len(LINKS), 2)) for shard in random.permutation(2)]
    return calls
