"""The report's first screen: should I switch this on, and with which settings?"""

import json
import shlex
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, NamedTuple

from linklens.amounts import counted
from linklens.evaluate.findings import caveats, describe_pages, top_pages
from linklens.evaluate.sensitivity import DOWN, FAULTS, Sensitivity
from linklens.evaluate.study import Page, Study
from linklens.evaluate.wording import percent
from linklens.monitor.groups import Group
from linklens.monitor.settings import NetworkSettings
from linklens.naming.links import parse_link

Tone = Literal["good", "mixed", "poor"]

# A few days say little of a week's pages: the weekend may not be among them.
LEAST_JUDGED_WINDOWS, LEAST_JUDGED_WEEKS = 100, 5 / 7
LISTED_PAGES = 3
# Pages a week: one a day can be lived with, and three a day are soon ignored.
BEARABLE, UNBEARABLE = 7, 21
# Shares of the trials that paged.
USUALLY, SOMETIMES = 0.8, 0.2
# A port that was the place of so many pages, and one a week, has a habit.
_HABIT_PAGES, _MOST_NOISY_LINKS = 3, 10
_ALWAYS_SHOWN = ("pages_per_week", "timezone")


class Reach(NamedTuple):
    tone: Tone
    word: str
    fault: str
    share: str


class Command(NamedTuple):
    purpose: str
    text: str


@dataclass(frozen=True)
class Answer:
    tone: Tone
    headline: str
    advice: str
    points: list[str]
    pages: list[Page]
    reach: list[Reach]
    commands: list[Command]


def answer(study: Study, sensitivity: Sensitivity | None, routing_file: Path | None = None) -> Answer:
    points, pages = [describe_pages(study), *caveats(study)], top_pages(study)[:LISTED_PAGES]
    if study.provisional or study.judged.sum() < LEAST_JUDGED_WINDOWS or study.weeks < LEAST_JUDGED_WEEKS:
        return Answer(
            "mixed", "Too early to say.", "Try again with two weeks of data.", points, pages, [], []
        )
    tone, advice = _advice(study, sensitivity)
    headline = f"{study.pages_a_week:.1f} pages a week." if study.pages else "No pages."
    commands = [_setup(study.network, routing_file), *_quieter(study)]
    return Answer(tone, headline, advice, points, pages, _reach(sensitivity) if sensitivity else [], commands)


def _advice(study: Study, sensitivity: Sensitivity | None) -> tuple[Tone, str]:
    if (shown := round(study.pages_a_week, 1)) > UNBEARABLE:
        return "poor", "Keep it off the pager for now: that is over three a day."
    if shown > BEARABLE:
        return "mixed", "Read them before you switch it on: that is over one a day."
    tally = study.tally(study.verdicts.alarm)
    if tally.events_caught < tally.events / 2:
        return "poor", "It is quiet, but most of your labelled events raised no alarm."
    if sensitivity is None:
        return "mixed", "It is quiet, but no link was busy and calm enough to try a fault on."
    if sensitivity.paged[:, FAULTS.index(DOWN)].mean() < USUALLY:
        return "mixed", "It is quiet, but keep your own alerts too: a dead link would often page nobody."
    return "good", "Switch it on: it is quiet, and a dead link would usually page."


def _reach(sensitivity: Sensitivity) -> list[Reach]:
    found = []
    paged, listed = (each.mean(axis=0).tolist() for each in (sensitivity.paged, sensitivity.listed))
    for fault, share, noticed in zip(FAULTS, paged, listed, strict=True):
        if share < SOMETIMES and noticed > 0.5:
            found.append(Reach("mixed", "Only listed", fault.what, percent(noticed - share)))
            continue
        tone: Tone = "good" if share >= USUALLY else "mixed" if share >= SOMETIMES else "poor"
        word = {"good": "Yes", "mixed": "Partly", "poor": "Rarely" if share else "No"}[tone]
        found.append(Reach(tone, word, fault.what, percent(share)))
    return found


def _setup(network: NetworkSettings, routing_file: Path | None) -> Command:
    # History that is coarser than the live feed must not slow its pages.
    seconds = min(network.window_seconds, NetworkSettings().window_seconds)
    chosen = network.model_copy(update={"window_seconds": seconds}).model_dump(
        mode="json", exclude={"routing"}, exclude_defaults=True
    )
    settings = {name: getattr(network, name) for name in _ALWAYS_SHOWN} | chosen
    words = ["linklens", "networks", "set", "default"] + [
        f"{name}={value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)}"
        for name, value in settings.items()
    ]
    return Command(
        "Set the service up like this backtest. Then give linklens import the same input, and it can page "
        "from the first day.",
        shlex.join([*words, "--routing", str(routing_file)] if routing_file else words),
    )


def _quieter(study: Study) -> list[Command]:
    """No budget holds back harm, so a port that keeps having it has to be named. Only an edge port is."""
    links = study.table.links
    ports = {parse_link(link).port for link in links}.difference(*study.wiring.cables(links))
    places = (port for page in study.pages for port in page.incident.paged_place if port in ports)
    leaders = Counter(places).most_common(_MOST_NOISY_LINKS)
    noisy = tuple(link for link, pages in leaders if pages >= max(_HABIT_PAGES, study.weeks))
    if round(study.pages_a_week, 1) <= BEARABLE or not noisy:
        return []
    group = Group(name="noisy", links=noisy, action="list")
    paging = study.paging.model_copy(update={"groups": (group,)})
    left = replace(study, paging=paging, for_report=False).pages_a_week
    purpose = (
        f"{counted(len(noisy), 'port')} paged again and again. If that needs no repair, list their faults, "
        f"even a death, without paging, which leaves {left:.1f} pages a week."
    )
    words = ["linklens", "networks", "add-to-group", "--action", "list", "--", "default", group.name, *noisy]
    return [Command(purpose, shlex.join(words))]
