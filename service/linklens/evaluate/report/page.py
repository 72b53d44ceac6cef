"""Puts the sections together. To add one, write a function that returns a Section and list it here."""

import json
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined
from plotly.offline import get_plotlyjs

from linklens.evaluate.findings import describe_data
from linklens.evaluate.report.answer import answer
from linklens.evaluate.report.calibration import calibration_section
from linklens.evaluate.report.comparison import comparison_section
from linklens.evaluate.report.families import families_section
from linklens.evaluate.report.model import model_section
from linklens.evaluate.report.reach import reach_section
from linklens.evaluate.report.section import Chart, Section
from linklens.evaluate.report.timeline import timeline_section
from linklens.evaluate.sensitivity import Sensitivity, measure_sensitivity
from linklens.evaluate.study import Study

LEAST_CHARTED_WINDOWS = 6


def write_report(study: Study, path: Path) -> None:
    sensitivity = measure_sensitivity(study.table, study.settings, study.calm & ~study.verdicts.alarm)
    environment = Environment(
        loader=PackageLoader(__package__, "."), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    environment.tests["chart"] = lambda part: isinstance(part, Chart)
    environment.filters["plotly"] = lambda chart: json.loads(chart.figure.to_json())
    page = environment.get_template("page.html").render(
        data=describe_data(study),
        settings=study.settings,
        answer=answer(study, sensitivity),
        sections=_sections(study, sensitivity),
        plotly_js=get_plotlyjs(),
    )
    path.write_text(page, encoding="utf-8")


def _sections(study: Study, sensitivity: Sensitivity | None) -> list[Section]:
    if study.judged.sum() < LEAST_CHARTED_WINDOWS:
        return []
    sections = [
        timeline_section(study),
        reach_section(study, sensitivity) if sensitivity else None,
        calibration_section(study),
        comparison_section(study),
        families_section(study),
        model_section(study),
    ]
    return [section for section in sections if section]
