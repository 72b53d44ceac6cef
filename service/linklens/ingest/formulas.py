"""The apostrophe that keeps a spreadsheet from running text as a formula, put in and taken out again."""

import re

# Many locales also start a cell after a semicolon or a tab.
_CELL_START = r"(?:^|(?<=[;\t\r\n]))"
_FORMULA_AHEAD = r'(?=[ "]*[-=+@＝＋－＠])'
_UNGUARDED = re.compile(_CELL_START + _FORMULA_AHEAD)
_GUARD = re.compile(f"{_CELL_START}'{_FORMULA_AHEAD}")


def guarded(text: str) -> str:
    return _UNGUARDED.sub("'", text)


def unguarded(text: str) -> str:
    return _GUARD.sub("", text)
