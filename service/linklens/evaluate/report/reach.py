"""Which of the planted faults would page, link by link."""

import numpy as np

from linklens.amounts import counted
from linklens.evaluate.report.section import Grid, Section
from linklens.evaluate.sensitivity import FAULTS, Sensitivity
from linklens.evaluate.study import Study
from linklens.evaluate.wording import NOT_AVAILABLE, amount, duration, percent


def reach_section(study: Study, sensitivity: Sensitivity) -> Section:
    tried = study.busiest_first[np.isin(study.busiest_first, sensitivity.columns)].tolist()
    total = len(study.table.links)
    which = (
        "every link," if len(tried) == total else f"{len(tried):,} of the {total:,} links, large and small,"
    )
    most = np.bincount(sensitivity.columns).max()
    moments = f"up to {most} moments" if most > 1 else "one moment"
    return Section(
        "Which faults would page",
        f"Faults of {duration(sensitivity.seconds)} were planted in your traffic, one at a time, on "
        f"{which} each at {moments} of the last week. "
        "They met the detector and the budget as they stood then. A link is left out while it is "
        f"idle, has a gap or is in a real incident. {_typical_link(study, sensitivity, tried)}",
        [_by_fault(sensitivity), _by_link(study, sensitivity, tried)],
    )


def _typical_link(study: Study, sensitivity: Sensitivity, tried: list[int]) -> str:
    column = tried[len(tried) // 2]
    paged = sensitivity.paged[sensitivity.columns == column]
    faults = [fault.what for fault, share in zip(FAULTS, paged.mean(axis=0), strict=True) if share > 0.5]
    return (
        f"The middle one by size is {study.table.links[column]}, with a mean of "
        f"{amount(study.loads[column], study.network.unit)}. Going by {counted(len(paged), 'moment')}, it "
        + (f"pages when it {', or '.join(faults)}." if faults else "pages for none of them.")
    )


def _by_fault(sensitivity: Sensitivity) -> Grid:
    rows = []
    for fault, listed, delays in zip(FAULTS, sensitivity.listed.T, sensitivity.delays.T, strict=True):
        paged = ~np.isnan(delays)
        shares = [percent(flags.mean()) for flags in (paged, listed & ~paged, ~listed)]
        delay = duration(float(np.median(delays[paged]))) if paged.any() else NOT_AVAILABLE
        rows.append([f"{fault.name}: a link {fault.what}", *shares, delay])
    return Grid(
        f"{counted(len(sensitivity.columns), 'trial')} of each fault. The delay is the median, to the end "
        "of the window that pages.",
        ["Fault", "Paged", "Only listed", "Missed", "Delay"],
        rows,
    )


def _by_link(study: Study, sensitivity: Sensitivity, tried: list[int]) -> Grid:
    rows = []
    for column in tried:
        paged = sensitivity.paged[sensitivity.columns == column]
        counts = [f"{count}/{len(paged)}" if count else NOT_AVAILABLE for count in paged.sum(axis=0)]
        rows.append(
            [f"{study.table.links[column]} ({amount(study.loads[column], study.network.unit)})", *counts]
        )
    header = ["Link (mean load)", *(fault.name for fault in FAULTS)]
    return Grid("Link by link, busiest first: how many of the trials paged.", header, rows, folded=True)
