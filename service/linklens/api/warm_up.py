"""Compiles every loop that the service runs, or loads it from the cache, before the service is ready."""

from linklens.detect import detector, neighbours
from linklens.ingest.counters import assembler
from linklens.ingest.protocols import batch
from linklens.triage import sampler
from linklens.wiring import surveyor


def warm_up() -> None:
    detector.warm_up()
    assembler.warm_up()
    batch.warm_up()
    # No write runs these, but compiling holds the interpreter's lock, which every write needs.
    sampler.warm_up()
    neighbours.warm_up()
    surveyor.warm_up()
