"""Stops an import whose links are strangers to the live feed, and offers the names that they seem to have."""

import csv
import sys
from collections import Counter
from collections.abc import Sequence

import numpy as np

from linklens.arrays import Floats
from linklens.cli.client import Client
from linklens.ingest.formulas import guarded
from linklens.ingest.table import Table
from linklens.monitor.times import unix_seconds

_COMPARED_WINDOWS = 72
_FEWEST_WINDOWS = 6
# Two pollers of one port differ by less than this, as a root mean square of log ratios.
_SAME_PORT = 0.25
# The members of a bundle carry nearly the same traffic, so the next best must be this much further off.
_MARGIN = 2


def check_names(client: Client, table: Table) -> None:
    """The offer goes to standard output, as the CSV that --names reads."""
    found = client.call("POST", "/links/match", {"names": table.links})
    if found["matched"] or not found["live"]:
        return
    by_traffic = _by_traffic(client, table)
    taken = set(by_traffic.values())
    mapping = {old: new for old, new in found["mapping"].items() if new not in taken} | by_traffic
    rows = [(guarded(link), guarded(mapping.get(link, ""))) for link in table.links]
    csv.writer(sys.stdout, lineterminator="\n").writerows([("old", "new"), *rows])
    sys.stdout.flush()
    raise ValueError(
        f"nothing was imported, since none of the {len(table.links):,} links has the name of one of the live "
        f"feed's {found['live']:,}. The mapping above guesses {len(mapping):,} from their names and traffic. "
        "Save it with `> names.csv`, correct it, and give --names names.csv. "
        "If they really are other links, give --new-links."
    )


def _by_traffic(client: Client, table: Table) -> dict[str, str]:
    """Where the history overlaps the live feed, a port shows by its traffic even under a mere number."""
    page = client.call(
        "GET", "/windows", start=int(table.times[-_COMPARED_WINDOWS:][0]), limit=_COMPARED_WINDOWS
    )
    live = {unix_seconds(window["time"]): window["values"] for window in page["windows"]}
    times, rows, _ = np.intersect1d(table.times, list(live), return_indices=True)
    if len(times) < _FEWEST_WINDOWS:
        return {}
    own, own_shapes = _shapes(table.links, table.values[rows])
    theirs, their_shapes = _shapes(
        page["links"], np.array([live[time] for time in times.tolist()], np.float64)
    )
    if not (own and theirs):
        return {}
    from sklearn.neighbors import NearestNeighbors

    search = NearestNeighbors(n_neighbors=min(2, len(theirs)), algorithm="brute").fit(their_shapes)
    distances, nearest = search.kneighbors(own_shapes)
    pairs = {
        name: theirs[found[0]]
        for name, far, found in zip(own, distances / np.sqrt(len(times)), nearest, strict=True)
        if far[0] < _SAME_PORT and (far[1:] > _MARGIN * far[0] + 1e-6).all()
    }
    claims = Counter(pairs.values())
    return {old: new for old, new in pairs.items() if claims[new] == 1}


def _shapes(links: Sequence[str], values: Floats) -> tuple[list[str], Floats]:
    """The links that are mostly busy, and their log loads [links, windows] with the gaps filled."""
    busy = np.flatnonzero((values > 0).mean(axis=0) > 0.75)
    logs = np.log(np.where(values[:, busy] > 0, values[:, busy], np.nan)).T
    return [links[column] for column in busy.tolist()], np.where(
        np.isnan(logs), np.nanmean(logs, axis=1)[:, None], logs
    )
