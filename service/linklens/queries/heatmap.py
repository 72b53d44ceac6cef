"""How far each link was from its expected load over a period, as a grid of bounded size."""

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field

from linklens.arrays import Integers
from linklens.monitor.incidents import records
from linklens.monitor.inventory import stored_facts
from linklens.naming.patterns import finder
from linklens.queries.buckets import Buckets, affordable, pages_at
from linklens.queries.incidents import lasting_until
from linklens.queries.link_search import words_of
from linklens.queries.networks import NetworkView, Span
from linklens.store import tables
from linklens.store.arrays import fitted_matrices

# A cell must be a few pixels wide to be seen, and a row high enough for its name.
_MOST_COLUMNS = 250
_MOST_ROWS = 50


class Heatmap(BaseModel):
    buckets: Buckets
    links: list[str] = Field(description=f"Up to {_MOST_ROWS}, by name: those that paged or deviated most.")
    leading: str | None = Field(description="The one of them that deviated most.")
    matching: int = Field(description="The number of links that they were chosen from.")
    deviations: list[list[float | None]] = Field(
        description="For each link and bucket the largest, signed, in units of the link's usual residual."
    )
    complete: bool = Field(description="False if only the highest-scoring windows of each bucket were read.")


def heatmap(
    view: NetworkView, start: int | None, end: int | None, containing: str = "", most: int | None = None
) -> Heatmap:
    buckets = Buckets.covering(view, start, end, min(most or _MOST_COLUMNS, _MOST_COLUMNS))
    found = affordable(view, buckets)
    peaks = _peaks(view, buckets, found.times)
    sizes = np.fmax.reduce(np.abs(peaks), axis=0, initial=-1)
    names, active, finds = view.links.names, set(view.links.active), finder(containing)
    matching = [column for column, name in enumerate(names) if name in active or sizes[column] >= 0]
    if containing:
        facts, settings = stored_facts(view.reader, names), view.profile.settings
        matching = [x for x in matching if finds(words_of(names[x], facts[x].description, settings))]
    paged = _paged(view, buckets)
    ranked = sorted(matching, key=lambda column: (column not in paged, -sizes[column]))[:_MOST_ROWS]
    shown = sorted(ranked, key=names.__getitem__)
    return Heatmap(
        buckets=buckets,
        links=[names[column] for column in shown],
        leading=names[max(ranked, key=sizes.item)] if ranked else None,
        matching=len(matching),
        deviations=peaks[:, shown].T.astype(np.float64).round(1).tolist(),
        complete=found.is_complete,
    )


def _paged(view: NetworkView, buckets: Buckets) -> set[int | None]:
    """The leading links of the period's newest pages. One that does not report has no deviation."""
    columns, end = tables.incidents.c, buckets.start + buckets.count * buckets.step
    span = Span(start=None, end=end, limit=_MOST_ROWS // 2, newest_first=True)
    rows, _ = view.page(columns.start, span, columns.paged.is_not(None), lasting_until(view, buckets.start))
    return {view.links.columns.get(link) for row in rows for link in records.from_row(row).links[:1]}


def _peaks(view: NetworkView, buckets: Buckets, times: Integers) -> NDArray[np.float32]:
    """The deviation farthest from zero, shape (buckets, links)."""
    width = len(view.links.names)
    peaks = np.full((buckets.count, width), np.nan, np.float32)
    for page_times, rows in pages_at(view, times, ["fitted"]):
        _, deviations = fitted_matrices([fitted for _, fitted in rows], width)
        touched, firsts = np.unique(buckets.of(page_times), return_index=True)
        high = np.fmax(peaks[touched], np.fmax.reduceat(deviations, firsts))
        low = np.fmin(peaks[touched], np.fmin.reduceat(deviations, firsts))
        peaks[touched] = np.where(high >= -low, high, low)
    # A deviation that overflowed its 32 bits must not read as missing.
    return np.nan_to_num(peaks, copy=False, nan=np.nan)
