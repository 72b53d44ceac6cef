"""Compiles every loop that the service runs, or loads it from the cache, before the service is ready."""

from functools import cache

from linklens.detect import detector, neighbours
from linklens.ingest.counters import assembler
from linklens.ingest.protocols import batch
from linklens.triage import sampler
from linklens.wiring import surveyor

# Writes run only the first three, but compiling holds the interpreter's lock, which every write needs.
PARTS = tuple(part.warm_up for part in (detector, assembler, batch, sampler, neighbours, surveyor))


@cache
def warm_up() -> None:
    for part in PARTS:
        part()
