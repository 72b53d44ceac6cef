"""Timing, and the rows of the result tables."""

import statistics
import time
from collections.abc import Callable, Iterable

Row = dict[str, str]


def seconds(work: Callable[[], object], repeats: int = 1) -> float:
    """The median time of a call."""
    taken = []
    for _ in range(repeats):
        started = time.perf_counter()
        work()
        taken.append(time.perf_counter() - started)
    return statistics.median(taken)


def duration(value: float) -> str:
    unit, scale = ("s", 1) if value >= 1 else ("ms", 1e3) if value >= 1e-3 else ("µs", 1e6)
    return f"{float(f'{value * scale:.3g}'):g} {unit}"


def megabytes(size: float) -> str:
    return f"{size / 1e6:,.0f} MB"


def against(work: str, ours: str, peer: str = "", result: str = "") -> Row:
    return {"Work": work, "linklens": ours, "Peer": peer, "Result": result}


def print_table(rows: Iterable[Row]) -> None:
    for number, row in enumerate(rows):
        if number == 0:
            print(f"| {' | '.join(row)} |\n|{'---|' * len(row)}")
        print(f"| {' | '.join(row.values())} |", flush=True)
