"""Routing files: the links that each flow crosses, or the topology from which they follow."""

import math
from collections import defaultdict
from pathlib import Path

from linklens.ingest.files.cells.delimited import named_sheet
from linklens.ingest.files.cells.numbers import read_numbers
from linklens.ingest.files.cells.sheet import Sheet
from linklens.ingest.files.options import InputError, ReadOptions, quoted

Shares = dict[str, dict[str, float]]
Edges = list[tuple[str, str, float, str]]

_FLOW = ("flow", "flowname")
_LINK = ("link", "linkname", "name")
_SHARE = ("share", "fraction")
_FROM = ("from", "source", "src", "fromrouter")
_TO = ("to", "target", "destination", "dst", "torouter")
_WEIGHT = ("weight", "cost", "metric")


def read_routing(path: Path, options: ReadOptions | None = None) -> Shares | Edges:
    """{flow: {link: share}} from the columns flow, link and share, or a topology's directed edges.

    A topology has the columns from, to, weight and link, and gives (from, to, weight, link).
    """
    options = options or ReadOptions()
    wanted = "a routing has the columns flow and link, a topology from, to and weight"
    sheet = named_sheet(path, wanted, (_FLOW, _LINK), (_FROM, _TO))
    return _edges(sheet, options) if sheet.find(_FLOW) is None else _shares(sheet, options)


def _column(sheet: Sheet, names: tuple[str, ...]) -> int:
    column = sheet.find(names)
    if column is None:
        raise InputError(sheet.path, None, f"the header has no column named {names[0]!r}; add it")
    return column


def _names(sheet: Sheet, names: tuple[str, ...]) -> list[str]:
    cells: list[str] = sheet.text(_column(sheet, names)).to_list()
    if "" in cells:
        raise sheet.error(cells.index(""), f"column {names[0]!r} is empty; fill it in or remove the row")
    return cells


def _shares(sheet: Sheet, options: ReadOptions) -> Shares:
    flows, links, column = _names(sheet, _FLOW), _names(sheet, _LINK), sheet.find(_SHARE)
    given = [1.0] * len(flows) if column is None else read_numbers(sheet, [column], options)[0].tolist()
    if column is not None and (failed := sheet.text(column).str.starts_with("#").arg_true()).len():
        raise sheet.error(
            failed[0], "the share is a spreadsheet's error; correct it, or leave it empty for 1"
        )
    shares: Shares = defaultdict(dict)
    for row, (flow, link, written) in enumerate(zip(flows, links, given, strict=True)):
        share = 1.0 if math.isnan(written) else written
        if not 0 < share <= 1:
            raise sheet.error(row, f"the share is {share:g}, but must be above 0 and at most 1")
        if shares[flow].setdefault(link, share) != share:
            raise sheet.error(row, f"flow {quoted(flow)} already has another share on link {quoted(link)}")
    return dict(shares)


def _edges(sheet: Sheet, options: ReadOptions) -> Edges:
    ends = list(zip(_names(sheet, _FROM), _names(sheet, _TO), strict=True))
    weights = read_numbers(sheet, [_column(sheet, _WEIGHT)], options)[0].tolist()
    column = sheet.find(_LINK)
    links = [""] * len(ends) if column is None else sheet.text(column).to_list()
    listed = set(ends)
    edges: Edges = []
    for row, ((source, target), weight, link) in enumerate(zip(ends, weights, links, strict=True)):
        if not 0 < weight < math.inf:
            raise sheet.error(row, f"the weight is {weight:g}, but must be a finite number above 0")
        edges.append((source, target, weight, link or f"{source}:{target}"))
        # People list a cable once, and traffic takes it both ways.
        if (target, source) not in listed:
            edges.append((target, source, weight, f"{target}:{source}"))
    return edges
