"""Whether a page that has gone out still stands."""

from linklens.paging.incident import Incident


def is_paging(paged: int | None, muted_by: str | None) -> bool:
    """`muted_by` is what the function of that name says."""
    return paged is not None and muted_by is None


def may_join_muted(incident: Incident) -> bool:
    """A page that is out is not taken back because its incident has come to look like a muted family."""
    return not incident.open or incident.paged is None
