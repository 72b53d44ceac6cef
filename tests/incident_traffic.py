"""Hourly traffic with a burst every six hours after the first week, for tests of incidents and families."""

from tests.service import NET, create, listed, ok, post, service_client, traffic

FIRST = 8 * 24
EVERY = 6
# The links of each kind of burst.
KINDS = {"x": [0, 1], "y": [3], "z": [4, 5]}


def still_client(url):
    """Of a service whose clock stands still, so that no refit follows an incident unasked."""
    return service_client(url, clock=lambda: 2e9)


def bursts(kinds, length=1):
    """A capital letter is a burst ten times as large."""
    table = traffic(9 + len(kinds) * EVERY / 24)
    for number, kind in enumerate(kinds):
        size = (2e9 if kind.isupper() else 2e8) * (1 + number % 3 / 4)
        table.values[row_of(number) : row_of(number) + length, KINDS[kind.lower()]] += size
    return table


def row_of(number):
    return FIRST + number * EVERY


def start(client, table, rows=slice(None), **settings):
    # The minimum size keeps false alarms from making incidents, and the budget lets every burst page.
    create(client, **{"minimum_size": 1e8, "pages_per_week": 1000, "unit": "bit/s"} | settings)
    return post(client, table, rows)


def column(client, name):
    return [incident[name] for incident in listed(client, "incidents")]


def change(client, path, **fields):
    return ok(client.patch(f"{NET}/{path}", json=fields))


def refit(client):
    return ok(client.post(f"{NET}/families/refit"))
