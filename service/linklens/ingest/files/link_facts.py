"""A table of links with their descriptions, capacities and states, as an operator keeps it."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from linklens.arrays import Floats
from linklens.ingest.facts import LinkFacts, description, finer_speed
from linklens.ingest.files.cells.delimited import named_sheet
from linklens.ingest.files.cells.numbers import MISSING, read_numbers
from linklens.ingest.files.cells.sheet import Sheet, plain
from linklens.ingest.files.options import ReadOptions, quoted
from linklens.ingest.protocols.port_values import NO_SPEED, word
from linklens.ingest.table import Table
from linklens.naming.links import parse_link, same_name

_COLUMNS = {
    "description": ("description", "ifalias", "alias"),
    "capacity": ("capacity", "speed", "ifspeed", "ifhighspeed", "bandwidth"),
    "admin_status": ("adminstatus", "ifadminstatus"),
    "oper_status": ("operstatus", "ifoperstatus"),
}
_NAME = ("name", "link", "port")
_UNIT = re.compile(r"(?P<prefix>(?i:[kmgt]))?(?:(?i:bits?(?:/s)?|be)|bps|b/s|b)?")
_HEADER_UNIT = re.compile(r"[(\[]\s*([^)\]]*)")
_PREFIXES = {"": 1.0, "k": 1e3, "m": 1e6, "g": 1e9, "t": 1e12}
# A smaller number without a unit is more likely in Mbit/s than in bit/s.
_LEAST_BARE = 1e6


def read_link_facts(path: Path, options: ReadOptions | None = None) -> list[dict[str, Any]]:
    """For each row, `name` and the fields that the file has a column for. An empty cell is None."""
    wanted = f"the header must have name, and one of {', '.join(_COLUMNS)}"
    sheet = named_sheet(path, wanted, *((_NAME, names) for names in _COLUMNS.values()))
    fields: dict[str, Sequence[Any]] = {"name": sheet.text(sheet.find(_NAME) or 0).to_list()}
    for field, names in _COLUMNS.items():
        if (column := sheet.find(names)) is None:
            continue
        if field == "description":
            fields[field] = [description(cell) or None for cell in sheet.text(column)]
        elif field == "capacity":
            fields[field] = _capacities(sheet, column, options or ReadOptions())
        else:
            fields[field] = _statuses(sheet, column, field)
    found = [dict(zip(fields, cells, strict=True)) for cells in zip(*fields.values(), strict=True)]
    for row, link in enumerate(found):
        if not link["name"] and any(link.values()):
            raise sheet.error(row, "the name is empty")
    return [link for link in found if link["name"]]


def described(table: Table, rows: Iterable[Mapping[str, Any]]) -> Table:
    """With what such rows say of its links. A port's row is for both its directions, unless they have one."""
    given = {same_name(row["name"]): row for row in rows}
    facts = dict(table.facts)
    for link in table.links:
        for row in filter(None, map(given.get, (parse_link(link).port, link))):
            said = {field: value for field, value in row.items() if field != "name" and value is not None}
            facts[link] = replace(facts.get(link, LinkFacts()), **said)
    return replace(table, facts=facts)


def _statuses(sheet: Sheet, column: int, field: str) -> list[str | None]:
    found = []
    for row, cell in enumerate(sheet.text(column)):
        found.append(None if cell.lower() in MISSING else word(cell))
        if found[-1] == "unknown":
            raise sheet.error(row, f"the {field} {quoted(cell)} must be up or down")
    return found


def _capacities(sheet: Sheet, column: int, options: ReadOptions) -> list[float | None]:
    """Units are taken off first, because ports have spellings of their own, such as 10G and 10GbE."""
    both = [at for name in ("ifhighspeed", "ifspeed") if (at := sheet.find([name])) is not None]
    if len(both) == 2 and column in both:
        pairs = np.nan_to_num(_speeds(sheet, both, options)).T.tolist()
        return [finer_speed(megabits * 1e6, bits) or None for megabits, bits in pairs]
    heading, cells = sheet.names[column], sheet.text(column)
    bare = cells.str.replace(r"(\d)\s*[A-Za-z/]+$", "$1")
    numbers = _speeds(replace(sheet, names=[heading], cells=bare.to_frame()), [0], options)[0].tolist()
    found: list[float | None] = []
    for row, (cell, digits, number) in enumerate(zip(cells, bare, numbers, strict=True)):
        if number <= 0:
            raise sheet.error(row, f"the capacity {quoted(cell)} must be above 0, or empty if it is unknown")
        capacity = _in_bits(number, cell.removeprefix(digits).strip() or _unit_in(heading))
        if capacity is None and not math.isnan(number):
            rule = "must be a rate with its unit, such as 10G, 2.5 Gbit/s or 100 Mbps"
            raise sheet.error(row, f"the capacity {quoted(cell)} {rule}")
        found.append(capacity)
    return found


def _speeds(sheet: Sheet, columns: list[int], options: ReadOptions) -> Floats:
    numbers = read_numbers(sheet, columns, options)
    return np.where(numbers == NO_SPEED, np.nan, numbers)


def _unit_in(heading: str) -> str:
    if unit := _HEADER_UNIT.search(heading):
        return unit[1].strip()
    return "M" if plain(heading) == "ifhighspeed" else ""


def _in_bits(number: float, unit: str) -> float | None:
    spelled = _UNIT.fullmatch(unit)
    if not spelled or not math.isfinite(number) or (number < _LEAST_BARE and not unit):
        return None
    return number * _PREFIXES[(spelled["prefix"] or "").lower()]
