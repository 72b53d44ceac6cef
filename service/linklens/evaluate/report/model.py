"""The newest model's eigenvalue spectrum, and why it has the k that it has."""

import numpy as np

from linklens.amounts import counted
from linklens.evaluate.report.section import BLUE, GREY, Chart, Grid, Section, axis
from linklens.evaluate.study import Study
from linklens.evaluate.wording import moment, percent

LISTED_MODELS = 6


def model_section(study: Study) -> Section:
    summaries = [retrain.model.summary() for retrain in study.verdicts.retrains if retrain.model]
    newest = summaries[-1]
    size = newest["components"]
    shares = np.array(newest["eigenvalues"]) / (newest["total_variance"] or 1)
    numbers = np.arange(1, len(shares) + 1)
    # Eigenvalues at the level of rounding would stretch the axis over nothing.
    shares[shares < 1e-9] = np.nan
    parts = (f"Normal subspace, k = {size}", slice(size), BLUE), ("Residual", slice(size, None), GREY)
    bars = [
        {"type": "bar", "name": name, "x": numbers[part], "y": shares[part], "marker": {"color": colour}}
        for name, part, colour in parts
    ]
    y_axis = axis("Share of variance", type="log", tickformat=".2~p", dtick=1)
    layout = {"xaxis": axis("Component"), "yaxis": y_axis, "barmode": "overlay"}
    rows = [
        [
            moment(summary["trained_at"]),
            *(f"{summary[name]:,}" for name in ("version", "windows", "components")),
            percent(summary["variance_explained"]),
        ]
        for summary in summaries[-LISTED_MODELS:]
    ]
    return Section(
        "The model",
        f"The newest model has {counted(size, 'component')}, with {percent(newest['variance_explained'])} of "
        f"the variance in {counted(newest['windows'], 'training window')}. Why this k: "
        f"{newest['components_reason']}. A spectrum that falls steeply means that the links move together, "
        "which is what the method relies on.",
        [
            Chart("The leading eigenvalues of the newest model.", bars, layout),
            Grid(
                "The newest models.", ["Trained (UTC)", "Version", "Windows", "k", "Variance explained"], rows
            ),
        ],
    )
