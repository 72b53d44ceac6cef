"""Sets the demo's alarms beside the truth."""

from collections.abc import Sequence
from typing import Any

import typer

from linklens.cli.output import print_table
from linklens.evaluate.synthetic import Planted
from linklens.monitor.incidents.wording import readable
from linklens.monitor.times import iso, unix_seconds

Incident = dict[str, Any]


def print_results(planted: Sequence[Planted], incidents: list[Incident]) -> None:
    incidents = [incident for incident in incidents if not incident["provisional"]]
    matches = [next((each for each in incidents if _overlap(truth, each)), None) for truth in planted]
    false = [each for each in incidents if not any(_overlap(truth, each) for truth in planted)]
    rows: list[tuple[str, ...]] = [
        (
            _minute(iso(truth.start)),
            truth.kind,
            _change(truth.flow, truth.size),
            _alarm(match) if match else "missed",
        )
        for truth, match in zip(planted, matches, strict=True)
    ]
    rows += [(_minute(each["start"]), "", "nothing", _alarm(each)) for each in false]
    print_table(["Start (UTC)", "Kind", "Planted", "Alarm"], sorted(rows))
    caught = sum(match is not None for match in matches)
    typer.echo(f"Caught {caught} of {len(planted)} planted anomalies, with {len(false)} false incidents.")


def _overlap(truth: Planted, incident: Incident) -> bool:
    return unix_seconds(incident["start"]) < truth.end and unix_seconds(incident["last_alarm"]) >= truth.start


def _alarm(incident: Incident) -> str:
    where = (
        incident["flow"]["flow"]
        if incident["flow"]
        else next((each["link"] for each in incident["links"]), "")
    )
    return _change(where, incident["size"])


def _change(where: str, size: float) -> str:
    return f"{where} {'+' * (size > 0)}{readable(size, 'bit/s')}"


def _minute(time: str) -> str:
    return time[5:16].replace("T", " ")
