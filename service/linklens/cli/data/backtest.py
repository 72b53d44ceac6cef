"""`linklens backtest`."""

import json
import re
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from linklens.cli.data.sources import LabelsOption, RoutingOption, Source, reads_source
from linklens.cli.output import plain_console
from linklens.detect.settings import DetectorSettings, HashFamily, LimitRule, Method, Retraining

if TYPE_CHECKING:
    from rich.console import Console

    from linklens.evaluate.study import Study

DEFAULTS = DetectorSettings()
LISTED_RUNS, LISTED_PAGES = 5, 10


@reads_source
def backtest(
    source: Source,
    method: Annotated[Method, typer.Option(help="The detector.")] = DEFAULTS.method,
    alpha: Annotated[float, typer.Option(help="The share of calm windows that may alarm.")] = DEFAULTS.alpha,
    components: Annotated[
        str, typer.Option(metavar="K", help="Size of the normal subspace: a number, variance or three-sigma.")
    ] = str(DEFAULTS.components),
    limit: Annotated[LimitRule, typer.Option(help="The analytic limit of Q.")] = DEFAULTS.limit,
    retraining: Annotated[
        Retraining, typer.Option(help="Refit every week, or keep the first week's model.")
    ] = DEFAULTS.retraining,
    hash_family: Annotated[
        HashFamily, typer.Option(help="Hashes of the density sketch.")
    ] = DEFAULTS.hash_family,
    pages_per_week: Annotated[
        float | None, typer.Option(min=0, max=10_000, help="The most pages for unexplained changes.")
    ] = None,
    page_explained: Annotated[
        bool, typer.Option("--page-explained", help="Let changes that are accounted for page too.")
    ] = False,
    routing: RoutingOption = None,
    labels: LabelsOption = None,
    output: Annotated[
        Path | None, typer.Option(metavar="CSV", dir_okay=False, help="Write every window's verdict here.")
    ] = None,
    incidents: Annotated[
        Path | None, typer.Option(metavar="CSV", dir_okay=False, help="Write the incidents here.")
    ] = None,
    topology: Annotated[
        Path | None, typer.Option(metavar="JSON", dir_okay=False, help="Write the learned wiring here.")
    ] = None,
    report: Annotated[
        Path | None, typer.Option(metavar="HTML", dir_okay=False, help="Write an offline report here.")
    ] = None,
) -> None:
    """Score past traffic with no service, and say what would have paged."""
    from linklens.evaluate.spreadsheet import write_incidents, write_verdicts
    from linklens.evaluate.study import Study
    from linklens.monitor.settings import NetworkSettings

    settings = DetectorSettings(
        method=method,
        alpha=alpha,
        components=int(components) if components.isdecimal() else components,  # type: ignore[arg-type]
        limit=limit,
        retraining=retraining,
        hash_family=hash_family,
        timezone=source.timezone or DEFAULTS.timezone,
    )
    outputs = {"--output": output, "--incidents": incidents, "--topology": topology, "--report": report}
    _check_outputs(outputs, [*source.inputs, routing, labels])
    table = source.load()
    paging = NetworkSettings() if pages_per_week is None else NetworkSettings(pages_per_week=pages_per_week)
    study = Study(
        table,
        replace(settings, window_seconds=table.window_seconds),
        source.routing(routing),
        source.labels(labels, table) if labels else None,
        paging.model_copy(update={"unit": table.unit, "page_explained": page_explained}),
        for_report=report is not None,
    )
    # The files come first, because a reader of the summary may close the pipe.
    if output:
        write_verdicts(study.verdicts, output)
    if incidents:
        write_incidents(study.incidents, study.paging.unit, incidents)
    if topology:
        topology.write_text(json.dumps(study.wiring.describe(table.links), indent=1) + "\n")
    if report:
        _write_report(study, report, source, routing)
    console = plain_console()
    _print_summary(console, study)
    written = {"verdicts": output, "incidents": incidents, "wiring": topology, "report": report}
    for what, path in written.items():
        if path:
            console.print(f"Wrote the {what} to {path}", soft_wrap=True)
    if not report:
        console.print(
            "Add --report report.html for charts, the faults that would page, and the settings to use."
        )


def _write_report(study: "Study", path: Path, source: Source, routing: Path | None) -> None:
    from rich.console import Console

    from linklens.evaluate.report.page import write_report
    from linklens.urls import without_secrets

    # A server has answered at its address, so an `@` in the query ends no password.
    inputs = [without_secrets(re.split("[?#]", x)[0]) if "://" in x else x for x in source.paths]
    with Console(stderr=True).status("Making the report"):
        write_report(study, path, inputs, routing)


def _check_outputs(outputs: dict[str, Path | None], inputs: list[Path | None]) -> None:
    """Fails before the work is done, and before a slip of the hand overwrites the data."""
    taken = {path.resolve() for path in inputs if path}
    for option, path in outputs.items():
        if path is None:
            continue
        target = path.resolve()
        if not target.parent.is_dir():
            raise ValueError(f"{option} is {path}, but the folder {path.parent} does not exist; create it")
        if target in taken or (target.exists() and target.parent in taken and target.suffix != ".html"):
            raise ValueError(
                f"{option} is {path}, which this command also reads or writes; choose another name"
            )
        taken.add(target)


def _print_summary(console: "Console", study: "Study") -> None:
    from rich.table import Table

    from linklens.evaluate import findings

    first = findings.describe_data(study), findings.describe_pages(study)
    for sentence in (*first, *findings.describe_alarms(study), *findings.caveats(study)):
        console.print(sentence, soft_wrap=True)
    tables = {
        "The top pages, as they would have read:": findings.page_table(study, LISTED_PAGES),
        "The strongest runs of alarms, each at its peak:": findings.strongest_runs(study, LISTED_RUNS),
    }
    for title, (header, rows) in tables.items():
        if rows:
            table = Table(*header, box=None, pad_edge=False)
            for row in rows:
                table.add_row(*row)
            console.print(f"\n{title}")
            # A name that is cut or folded to fit the terminal cannot be searched for.
            table.width = console.measure(table, options=console.options.update_width(10_000)).maximum
            console.print(table, crop=False)
    console.print()
