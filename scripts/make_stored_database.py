#!/usr/bin/env python3
"""Makes the database that tests/store/test_stored.py opens. Run it once for each released format."""

import lzma
import sqlite3
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from linklens.store import copying, schema, tokens
from linklens.store.database import Database
from tests.notify.stand_ins import stand_in
from tests.service import service_client
from tests.store import story

_BEHIND = time.time() - story.TRAFFIC.times[story.STORED]


def clock() -> float:
    """It runs from the end of the story, whose pages would otherwise be too old to send."""
    return float(time.time() - _BEHIND)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        served, compact = f"{folder}/served.db", Path(folder) / "compact.db"
        # It refuses every event, which so stays in the outbox.
        with (
            stand_in(503) as hook,
            service_client(served, receivers=[hook.receiver()], clock=clock) as client,
        ):
            story.tell_beginning(client)
        with closing(Database(served)) as database:
            tokens.add(database, tokens.Grant("operator", "admin"), story.SECRET)
        copying.back_up(served, compact)
        with closing(sqlite3.connect(compact)) as connection:
            (version,) = connection.execute(f"SELECT version_num FROM {schema.VERSION_TABLE}").fetchone()
        file = story.FOLDER / f"format-{version}.db.xz"
        file.parent.mkdir(exist_ok=True)
        file.write_bytes(lzma.compress(compact.read_bytes()))
    print(f"wrote {file}, {file.stat().st_size:,} bytes")


if __name__ == "__main__":
    main()
