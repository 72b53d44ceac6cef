"""Joins the reader of routing files to the detector's `Routing`, as neither knows the other."""

from pathlib import Path

from linklens.diagnose.routing import Routing
from linklens.ingest.files import InputError, ReadOptions, read_routing


def load_routing(path: Path, options: ReadOptions | None = None) -> Routing:
    """The routing in a file of flows and links, or the shortest paths over a topology."""
    read = read_routing(path, options)
    try:
        return Routing(read) if isinstance(read, dict) else Routing.from_topology(read)
    except ValueError as error:
        raise InputError(path, None, str(error)) from error
