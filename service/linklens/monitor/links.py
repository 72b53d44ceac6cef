"""What an operator does to a network's links. Their names and retirement are held once, in its `Roster`."""

from collections.abc import Collection, Sequence

from linklens.ingest.limits import MAX_LINKS, TooLargeError
from linklens.monitor.errors import ConflictError, NotFoundError
from linklens.monitor.monitor import Monitor
from linklens.store import tables
from linklens.store.arrays import observed_matrix


def set_links(monitor: Monitor, names: Sequence[str]) -> None:
    """Active links that are left out are retired."""
    if len({*names, *monitor.links.names}) > MAX_LINKS:
        raise TooLargeError(f"links: a network can have at most {MAX_LINKS:,} links, retired ones included")
    if tuple(names) != monitor.links.active:
        monitor.log("set-links", {"links": names})
        retired = set(monitor.links.retired.tolist())
        for incident in monitor.tracker.current:
            if incident.lasting and retired.issuperset(incident.lasting):
                monitor.put_incident(monitor.tracker.close(incident, "retired"))


def retire(monitor: Monitor, names: Collection[str]) -> None:
    set_links(monitor, [name for name in monitor.links.active if name not in names])


def rename(monitor: Monitor, old: str, new: str) -> None:
    """The link keeps its history and its part of the model, and data under the old name still reaches it.

    A feed may have begun to report under the new name already. That young link then makes way.
    """
    if old not in monitor.links.names:
        raise NotFoundError(f"old: there is no link named {old!r}")
    if new in monitor.links.names:
        if old == new or _is_reporting(monitor, old):
            raise ConflictError(f"new: a link named {new!r} exists, and {old!r} is still reporting beside it")
        aside = f"{new[:150]} (replaced at entry {monitor.state.position + 1})"
        monitor.log("rename-link", {"old": new, "new": aside})
        retire(monitor, [aside])
    monitor.log("rename-link", {"old": old, "new": new})


def _is_reporting(monitor: Monitor, link: str) -> bool:
    newest = tables.windows.c.time == monitor.detector.last_time
    row, links = monitor.reader.row(tables.windows, newest, columns=["observed"]), monitor.links
    return row is not None and bool(
        observed_matrix([row.observed], len(links.names))[0, links.column(link)] >= 0
    )
