from contextlib import closing

import pytest
from sqlalchemy import update

from linklens.store import tables
from linklens.store.database import Database
from tests.service import START, create, listed, ok, service_client


def poll(client, minute):
    line = f"net,host=h,interface=eth0 bytes_recv={minute * 7500}i {START + 60 * minute}"
    ok(client.post("/v1/networks/net/influx?precision=s", content=line))


@pytest.mark.parametrize(
    "damaged", [tables.samples.c.received_at.is_(None), tables.samples.c.received_at > 0]
)
def test_damaged_samples_cost_no_more_than_their_window(sqlite_url, damaged):
    now = [START + 86_400.0]

    def feed(minutes):
        with service_client(sqlite_url, clock=lambda: now[0]) as client:
            create(client, window_seconds=600, grace_seconds=5)
            for minute in minutes:
                now[0] += 60
                poll(client, minute)
            return listed(client, "windows")

    assert len(feed(range(25))) == 2
    with closing(Database(sqlite_url)) as database, database.write() as connection:
        assert connection.execute(update(tables.samples).where(damaged).values(data=b"rot")).rowcount

    windows = feed(range(25, 52))

    assert [window["values"] for window in windows] == [[pytest.approx(1000)]] * 5
