"""The map of the wiring, and which kinds of harm the data could have shown."""

import numpy as np

from linklens.amounts import counted
from linklens.arrays import Flags, Signal
from linklens.atlas.map import Loads, Mark, draw_map
from linklens.evaluate.report.section import Grid, Section, WiringMap
from linklens.evaluate.study import Study


def wiring_section(study: Study) -> Section:
    links, wiring = study.table.links, study.wiring
    loads = Loads(np.fmax.reduce(study.table.values), study.rules.capacity, study.network.unit)
    marks = [
        Mark(incident=x.incident.id, summary=x.summary, is_page=True, place=x.incident.paged_place)
        for x in reversed(study.pages)
    ]
    drawn, parts = draw_map(links, wiring, loads, marks), [_evidence(study)]
    if not drawn.trunks:
        summary = (
            "No cable showed in the traffic. That takes both of its ends, named as DEVICE:PORT:in and :out."
        )
        return Section("What it can see", summary, parts)
    summary = (
        f"The traffic showed {counted(len(wiring.cables(links)), 'cable')} and "
        f"{counted(len(wiring.bundles(links)), 'bundle')}. They give each page its place."
    )
    caption = "Each trunk at its peak, and the places that paged. Click one to read its last page."
    return Section("What it can see", summary, [WiringMap(caption, drawn.model_dump()), *parts])


def _evidence(study: Study) -> Grid:
    def having(signal: Signal) -> Flags:
        return np.asarray(np.isfinite(study.table.signals.get(signal, [[np.nan]])).any(axis=0))

    total, wiring = len(study.table.links), study.wiring
    needs = [
        ("Loss on a cable", "Its far end", wiring.far >= 0),
        ("Loss inside a device", "All its ports", wiring.balanced),
        ("A full port", "Capacities (--links)", np.isfinite(study.rules.capacity)),
        ("Congestion", "Discards (--discards)", having("discards")),
        ("A dirty optic", "Errors (--errors)", having("errors")),
        ("A flood of small packets", "Packets (--packets)", having("packets")),
    ]
    return Grid(
        "Dead links and floods show in the traffic alone. Other harm needs more.",
        ["Harm", "Needs", "Links with that"],
        [[harm, need, f"{has.sum():,} of {total:,}"] for harm, need, has in needs],
        text_columns=2,
    )
