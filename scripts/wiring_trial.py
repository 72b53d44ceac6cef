#!/usr/bin/env python3
"""Counts the cables, bundles and losses that are found in weeks of the demo's ISP, as a Markdown table."""

import sys
from collections import Counter
from pathlib import Path

import numpy as np

# For the tests' ways to spoil a feed.
sys.path.append(str(Path(__file__).resolve().parents[1]))

from benchmarks.results import Row, print_table

from linklens.evaluate.datasets.isp import Event
from linklens.evaluate.datasets.isp_network import BUNDLES, ROUTERS, router_of
from tests.wiring.support import BUSY_CABLES, Feed

# The tests use seed 0.
SEEDS = range(1, 21)
# What is left out of each input, and the seconds by which its counters are stale.
INPUTS = {
    "All four counters": ((), 0),
    "Counters 15 s stale": ((), 15),
    "One core router unpolled": (("core2",), 0),
    "Bit/s only": (("packets", "errors", "discards"), 0),
}


def week(seed: int, left_out: tuple[str, ...], stale_seconds: int) -> Counter[str]:
    """A random cable loses 2% for six hours on the fifth day, and a random router 3% on the sixth."""
    random = np.random.default_rng(seed)
    cables = [cable for cable in BUSY_CABLES if set(map(router_of, cable)).isdisjoint(left_out)]
    bundles = [(port, *members) for port, members in BUNDLES.items() if router_of(port) not in left_out]
    port, router = random.choice(np.ravel(cables)), random.choice(sorted(set(ROUTERS) - set(left_out)))
    start = 96 + random.integers(18)
    events = Event("loss", port, start, 6, 0.02), Event("blackhole", router, start + 24, 6, 0.03)
    feed = Feed(*events, seed=seed).without(*left_out).stale(stale_seconds)
    surveyor = feed.surveyor()
    losses, wiring = feed.losses(surveyor), surveyor.wiring
    found = {*wiring.cables(feed.links), *((one, *own) for one, own in wiring.bundles(feed.links).items())}
    true = {*cables, *bundles}
    return Counter(
        true=len(true),
        found=len(found & true),
        wrong=len(found - true),
        cables=f"{port}:in" in losses,
        devices=router in losses,
        others=len(set(losses) - {f"{port}:in", router}),
    )


def row(name: str) -> Row:
    total = sum((week(seed, *INPUTS[name]) for seed in SEEDS), Counter[str]())
    return {
        "Input": name,
        "Cables and bundles found": f"{total['found']} of {total['true']}",
        "Wrong": str(total["wrong"]),
        "Lossy cables; devices caught": f"{total['cables']}; {total['devices']} of {len(SEEDS)}",
        "Other losses": str(total["others"]),
    }


if __name__ == "__main__":
    print_table(map(row, INPUTS))
