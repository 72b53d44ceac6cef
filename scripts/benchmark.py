#!/usr/bin/env python3
"""Times linklens beside its peers in one run, and prints Markdown tables. Run it on an idle Linux machine.

It needs prometheus, victoria-metrics, PostgreSQL, and the public data in ../shared.

scripts/setup dev peers && .venv/bin/python scripts/benchmark.py [GROUP...]
"""

import argparse
import os
import sys
from pathlib import Path

# Every contestant gets one thread. These must be set before numpy loads, and child processes inherit them.
os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1", MKL_NUM_THREADS="1")
# For the tests' PostgreSQL server and their encoder of remote write.
sys.path.append(str(Path(__file__).resolve().parents[1]))

from benchmarks import backtests, detector, features, feeds, growth, reading, scale, similar, sizing
from benchmarks.results import print_table

GROUPS = {
    "feeds": feeds.run,
    "backtests": backtests.run,
    "detector": detector.run,
    "similar": similar.run,
    "scale": scale.run,
    "features": features.run,
    "growth": growth.run,
    "sizing": sizing.run,
    "reading": reading.run,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", metavar="GROUP", help=f"of {', '.join(GROUPS)}; default: all")
    chosen = parser.parse_args().groups or list(GROUPS)
    if unknown := set(chosen) - set(GROUPS):
        parser.error(f"there is no group {unknown.pop()!r}")
    for name in chosen:
        print(f"\n### {name}\n")
        print_table(GROUPS[name]())
