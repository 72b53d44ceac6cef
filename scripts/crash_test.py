#!/usr/bin/env python3
"""Kills the service again and again, on SQLite and PostgreSQL, and compares it with an uninterrupted run."""

import argparse
import sys
import tempfile
from pathlib import Path

# The short version in the test suite shares its code with this one.
sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from tests.crashes import survive_kills
from tests.postgres_server import Postgres


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=200, help="on each database")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    if not 1 <= options.kills <= 1000:
        parser.error(f"--kills: must be from 1 to 1000, got {options.kills}; run again with another --seed")
    with tempfile.TemporaryDirectory() as folder, Postgres(fsync=True) as postgres:
        urls = {"SQLite": f"sqlite:///{folder}/killed.db", "PostgreSQL": postgres.new_database()}
        for name, counts in zip(urls, survive_kills(urls.values(), options.kills, options.seed), strict=True):
            print(f"{name}: every reply, window, verdict, incident and event equals the uninterrupted run")
            print("".join(f"  {count:>8,} {what}\n" for what, count in counts.items()), end="", flush=True)


if __name__ == "__main__":
    main()
