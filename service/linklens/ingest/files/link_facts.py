"""A table of links with their descriptions, capacities and states, as an operator keeps it."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from linklens.ingest.facts import description
from linklens.ingest.files.cells.delimited import Header, find_sheet
from linklens.ingest.files.cells.sheet import find_column
from linklens.ingest.files.cells.text import InputFile, Row
from linklens.ingest.files.options import InputError, quoted

_COLUMNS = {
    "description": ("description", "ifalias", "alias"),
    "capacity": ("capacity", "speed", "ifspeed", "ifhighspeed", "bandwidth"),
    "admin_status": ("adminstatus", "ifadminstatus"),
    "oper_status": ("operstatus", "ifoperstatus"),
}
_NAME = ("name", "link", "port")
_STATUSES = {"up": "up", "1": "up", "down": "down", "2": "down"}
_UNIT = r"(?P<prefix>(?i:[kmgt]))?(?P<bits>(?i:bits?(?:/s)?|be)|bps|b/s|b)?"
# Three digits after a comma could be thousands or decimals.
_CAPACITY = re.compile(rf"(?P<number>\d+(?:\.\d+|,\d\d?)?(?:[eE]\+?\d+)?)\s*{_UNIT}")
_HEADER_UNIT = re.compile(r"[(\[]\s*([^)\]]*)")
_PREFIXES = {"": 1.0, "k": 1e3, "m": 1e6, "g": 1e9, "t": 1e12}
# A smaller number without a unit is more likely in Mbit/s than in bit/s.
_LEAST_BARE = 1e6


def read_link_facts(path: Path) -> list[dict[str, Any]]:
    """For each row, `name` and the fields that the file has a column for. An empty cell is None."""
    sheet = find_sheet(InputFile(path), _find_header)
    if sheet is None:
        raise InputError(path, None, f"the header must have name, and one of {', '.join(_COLUMNS)}")
    found: list[dict[str, Any]] = [{"name": name} for name in sheet.text(sheet.find(_NAME) or 0)]
    for field, names in _COLUMNS.items():
        if (column := sheet.find(names)) is None:
            continue
        for row, cell in enumerate(sheet.text(column)):
            try:
                found[row][field] = _value(field, cell, sheet.names[column]) if cell else None
            except ValueError as error:
                raise sheet.error(row, f"the {field} {quoted(cell)} {error}") from None
    for row, link in enumerate(found):
        if not link["name"] and any(link.values()):
            raise sheet.error(row, "the name is empty")
    return [link for link in found if link["name"]]


def _find_header(rows: Iterable[Row]) -> Header | None:
    for line, cells in rows:
        columns = [find_column(cells, names) for names in (_NAME, *_COLUMNS.values())]
        if columns[0] is not None and columns.count(None) < len(_COLUMNS):
            return Header(cells, line + 1)
    return None


def _value(field: str, cell: str, heading: str) -> str | float:
    if field == "description":
        return description(cell)
    if field == "capacity":
        return _capacity(cell, heading)
    if cell.lower() not in _STATUSES:
        raise ValueError("must be up or down")
    return _STATUSES[cell.lower()]


def _capacity(cell: str, heading: str) -> float:
    if cell[-1].isdigit() and (unit := _HEADER_UNIT.search(heading)):
        cell += unit[1].strip()
    elif cell[-1].isdigit() and heading.lower() == "ifhighspeed":
        cell += "M"
    found = _CAPACITY.fullmatch(cell)
    number = float(found["number"].replace(",", ".")) if found else 0.0
    if not found or not number or (number < _LEAST_BARE and not found["prefix"] and not found["bits"]):
        raise ValueError("must be a rate with its unit, such as 10G, 2.5 Gbit/s or 100 Mbps")
    return number * _PREFIXES[(found["prefix"] or "").lower()]
