import numpy as np
import pytest

from linklens.ingest.counters.assembler import Assembler
from linklens.ingest.counters.bulk import samples_to_table
from tests.ingest.feeds import START, Feed, batch


@pytest.fixture(params=["live", "bulk"])
def links(request):
    """Gives each link's values by window, and the drops. Rows arrive at `arrival(row)`, or else on time."""

    def live(rows, window=60, arrival=lambda row: row[1]):
        feed, by_time = Feed(Assembler(window)), {}
        for row in rows:
            by_time.setdefault(arrival(row), []).append(row)
        for second in sorted(by_time):
            feed.send(by_time[second], max(row[1] for row in by_time[second]) + 1)
        feed.wait()
        return {name: feed.link(name) for name, _ in feed.cells}, feed.assembler.dropped

    def bulk(rows, window=60, arrival=lambda row: row[1]):
        table, dropped = samples_to_table(batch(sorted(rows, key=arrival)), window)
        times = (table.times - START).tolist()
        found = {
            name: {time: value for time, value in zip(times, values, strict=True) if not np.isnan(value)}
            for name, values in zip(table.links, table.values.T.tolist(), strict=True)
        }
        return {name: values for name, values in found.items() if values}, dropped

    return {"live": live, "bulk": bulk}[request.param]
