"""Puts the sections together. To add one, write a function that returns a Section and list it here."""

from collections.abc import Sequence
from pathlib import Path

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined
from plotly.offline import get_plotlyjs
from pydantic_core import to_json

from linklens.detect.settings import WEEK
from linklens.evaluate.findings import describe_data
from linklens.evaluate.report.answer import answer
from linklens.evaluate.report.calibration import calibration_section
from linklens.evaluate.report.comparison import comparison_section
from linklens.evaluate.report.families import families_section
from linklens.evaluate.report.incidents import incidents_section
from linklens.evaluate.report.model import model_section
from linklens.evaluate.report.reach import reach_section
from linklens.evaluate.report.section import BLUE, GREY, INK, LAYOUT, RED, Section
from linklens.evaluate.report.timeline import timeline_section
from linklens.evaluate.report.wiring import wiring_section
from linklens.evaluate.sensitivity import Sensitivity, measure_sensitivity
from linklens.evaluate.study import Study
from linklens.evaluate.wording import moment

LEAST_CHARTED_WINDOWS = 6
# Methods are compared by some twenty backtests, so only a part of a large input takes part.
MOST_COMPARED_VALUES, FEWEST_COMPARED_LINKS = 200_000, 50
MOST_COMPARED_WINDOWS, FEWEST_COMPARED_WEEKS = 8064, 3
_NAMED_INPUTS = 3


def write_report(study: Study, path: Path, inputs: Sequence[str], routing_file: Path | None = None) -> None:
    """`inputs` and `routing_file` say where the study's data came from."""
    sensitivity = measure_sensitivity(study)
    environment = Environment(
        loader=ChoiceLoader([PackageLoader(__package__), PackageLoader("linklens", "api/console")]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
    )
    environment.filters["kind"] = lambda part: type(part).__name__
    environment.policies["json.dumps_function"] = _json
    environment.filters["moment"] = moment
    more = f" and {len(inputs) - _NAMED_INPUTS:,} more" if len(inputs) > _NAMED_INPUTS else ""
    page = environment.get_template("page.html").render(
        input=", ".join(inputs[:_NAMED_INPUTS]) + more,
        data=describe_data(study),
        answer=answer(study, sensitivity, routing_file),
        sections=_sections(study, sensitivity),
        look={"layout": LAYOUT, "blue": BLUE, "red": RED, "grey": GREY, "ink": INK},
        plotly_js=get_plotlyjs(),
    )
    path.write_text(page, encoding="utf-8")


def _json(value: object, **_: object) -> str:
    return to_json(value, inf_nan_mode="null", fallback=lambda array: array.tolist()).decode()


def _sections(study: Study, sensitivity: Sensitivity | None) -> list[Section]:
    if study.judged.sum() < LEAST_CHARTED_WINDOWS:
        return []
    weeks = FEWEST_COMPARED_WEEKS * WEEK // study.table.window_seconds
    windows = min(max(MOST_COMPARED_WINDOWS, weeks), len(study.table.times))
    compared = study.excerpt(max(MOST_COMPARED_VALUES // windows, FEWEST_COMPARED_LINKS), windows)
    sections = [
        incidents_section(study),
        wiring_section(study),
        reach_section(study, sensitivity) if sensitivity else None,
        timeline_section(study),
        _methods_section(study, compared),
        calibration_section(compared),
        comparison_section(compared),
        families_section(study),
        model_section(study),
    ]
    return [section for section in sections if section]


def _methods_section(study: Study, compared: Study) -> Section:
    settings = study.settings
    summary = (
        "The rest is for comparing detectors, and you need none of it to switch linklens on. This backtest "
        f"used the {settings.method} method, with α = {settings.alpha}, components: {settings.components} "
        f"and {settings.retraining} retraining."
    )
    if compared is not study:
        summary += (
            " The next two sections treat a part of the data as a network of its own, so their figures "
            "differ from those above, and they miss events outside it. It has the busiest links, and the "
            f"newest windows{'' if study.labels is None else ' with labels'}: {describe_data(compared)}"
        )
    return Section("The study of methods", summary)
