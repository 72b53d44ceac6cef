"""`linklens backtest`."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from linklens.cli.output import plain_console
from linklens.cli.sources import LabelsOption, RoutingOption, Source, reads_source
from linklens.detect.settings import DetectorSettings, HashFamily, LimitRule, Method, Retraining

if TYPE_CHECKING:
    from rich.console import Console

    from linklens.evaluate.study import Study

DEFAULTS = DetectorSettings()
LISTED_RUNS = 5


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
    routing: RoutingOption = None,
    labels: LabelsOption = None,
    output: Annotated[
        Path | None, typer.Option(metavar="CSV", dir_okay=False, help="Write every window's verdict here.")
    ] = None,
    report: Annotated[
        Path | None, typer.Option(metavar="HTML", dir_okay=False, help="Write an offline report here.")
    ] = None,
) -> None:
    """Score past traffic with no service, and say how the detector would have done."""
    from linklens.evaluate.study import Study

    settings = DetectorSettings(
        method=method,
        alpha=alpha,
        components=int(components) if components.isdecimal() else components,  # type: ignore[arg-type]
        limit=limit,
        retraining=retraining,
        hash_family=hash_family,
    )
    _check_outputs({"--output": output, "--report": report}, [*map(Path, source.paths), routing, labels])
    table = source.load()
    study = Study(
        table,
        replace(settings, window_seconds=table.window_seconds),
        source.routing(routing),
        source.labels(labels, table) if labels else None,
    )
    console = plain_console()
    _print_summary(console, study)
    _write_outputs(console, study, output, report)


def _write_outputs(console: "Console", study: "Study", output: Path | None, report: Path | None) -> None:
    from linklens.evaluate.backtest import write_csv

    if output:
        write_csv(study.verdicts, output)
        console.print(f"Wrote the verdicts to {output}", soft_wrap=True)
    if report:
        from linklens.evaluate.report.page import write_report

        with console.status("Running the comparisons for the report"):
            write_report(study, report)
        console.print(f"Wrote the report to {report}", soft_wrap=True)
    else:
        console.print("Add --report report.html for charts, comparisons and what each link would reveal.")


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

    from linklens.evaluate.findings import describe_data, findings, strongest_runs

    for sentence in (describe_data(study), *findings(study)):
        console.print(sentence, soft_wrap=True)
    header, rows = strongest_runs(study, LISTED_RUNS)
    if rows:
        table = Table(*header, box=None, pad_edge=False)
        for row in rows:
            table.add_row(*row)
        console.print("\nThe strongest runs of alarms, each at its peak:")
        # A name that is cut or folded to fit the terminal cannot be searched for.
        table.width = console.measure(table, options=console.options.update_width(10_000)).maximum
        console.print(table, "", crop=False)
