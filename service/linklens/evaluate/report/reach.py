"""The smallest planted anomaly that each link would reveal."""

import numpy as np

from linklens.evaluate.report.section import BLUE, GREY, Chart, Grid, Section, figure, link_axis
from linklens.evaluate.sensitivity import RELATIVE_SIZES, RELIABLE, Sensitivity
from linklens.evaluate.study import Study
from linklens.evaluate.wording import amount, counted, percent


def reach_section(study: Study, sensitivity: Sensitivity) -> Section:
    tried, total = len(sensitivity.links), len(study.table.links)
    which = (
        "each link in turn" if tried == total else f"{tried} of the {total:,} links in turn, large and small"
    )
    rows = [
        [
            link,
            amount(load),
            amount(smallest) if np.isfinite(smallest) else "none",
            percent(smallest / load) if load else "idle",
            percent(drops),
        ]
        for link, load, smallest, drops in zip(
            sensitivity.links, sensitivity.loads, sensitivity.smallest, sensitivity.drops_caught, strict=True
        )
    ]
    return Section(
        "What each link would reveal",
        f"At {counted(sensitivity.moments, 'quiet moment')}, rises of growing size were planted on {which}, "
        f"for one window. A size counts as revealed when it and all larger ones alarm {percent(RELIABLE)} of "
        "the time. A flow that crosses several links changes them all, so its threshold differs.",
        [
            _by_size(sensitivity),
            _by_link(sensitivity),
            Grid(
                "The same in numbers, and how often a fall to zero was caught.",
                ["Link", "Median load", "Smallest rise revealed", "Of median load", "Fall to zero caught"],
                rows,
                folded=True,
            ),
        ],
    )


def _by_size(sensitivity: Sensitivity) -> Chart:
    chart = figure("Rise, as a multiple of the link's median load", "Caught", height=300)
    caught = sensitivity.rises_caught.mean(axis=0)
    # The curve is flat from its highest point on.
    shown = slice(int(caught.argmax()) + 4)
    chart.add_scatter(x=RELATIVE_SIZES[shown], y=caught[shown], mode="lines+markers")
    chart.update_layout(
        xaxis={"type": "log", "dtick": 1, "tickformat": ",~r", "ticksuffix": "×"},
        yaxis={"range": [-0.03, 1.03], "tickformat": ".0%"},
        margin_t=10,
    )
    return Chart("The share of planted rises that alarmed, over all links.", chart)


def _by_link(sensitivity: Sensitivity) -> Chart:
    chart = figure("Traffic, in the unit of your data", height=max(130 + 15 * len(sensitivity.links), 220))
    names = link_axis(chart, sensitivity.links)
    for name, sizes, marker in (
        ("Median load", sensitivity.loads, {"color": GREY, "symbol": "circle-open", "size": 8}),
        ("Smallest rise revealed", sensitivity.smallest, {"color": BLUE, "size": 8}),
    ):
        chart.add_scatter(x=sizes, y=names, name=name, mode="markers", marker=marker)
    chart.update_xaxes(type="log", exponentformat="SI", minorloglabels="complete", dtick="D2")
    return Chart("Busiest link first. A link with no blue dot revealed none of the sizes tried.", chart)
