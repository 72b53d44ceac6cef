"""What a reader can be told about a file, and how it complains."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal
from zoneinfo import available_timezones

from linklens.ingest.choice import LinkChoice
from linklens.ingest.protocols.selection import Selection

# The zone database lists these, but they name no place.
_NOT_ZONES = {"localtime", "Factory"}

DateOrder = Literal["dmy", "mdy", "ymd"]


class InputError(ValueError):
    """A file cannot be read as it is. The message names the file, the line if there is one, and the cause."""

    def __init__(self, path: Path, line: int | None, cause: str) -> None:
        super().__init__(f"{place(path, line)}: {cause}")


class NoTrafficError(InputError):
    """A sound file holds something else, as most of those in a monitoring tool's folder do."""


class DamagedError(InputError):
    """The program that wrote a file cannot read it either."""


def place(path: Path, line: int | None) -> str:
    unit = "row" if path.suffix.lower() == ".parquet" else "line"
    return str(path) if not line else f"{path}, {unit} {line}"


def quoted(cell: object) -> str:
    """A cell as messages show it: escaped, and short enough to read."""
    text = str(cell or "")
    return repr(text if len(text) <= 60 else text[:57] + "...")


@dataclass(frozen=True)
class ReadOptions:
    """Settles what a file leaves open. None, or nothing listed, means that the file decides."""

    window_seconds: int | None = None
    timezone: str | None = None
    counters: bool | None = None
    # The Unix time of the first row of Week1.dat, or of another file without times.
    start: int | None = None
    step_seconds: int | None = None
    date_order: DateOrder | None = None
    decimal: Literal["point", "comma"] | None = None
    columns: tuple[str, ...] = ()
    link_columns: tuple[str, ...] = ()
    name_by_file: bool = False
    links: LinkChoice = field(default_factory=LinkChoice)
    # Names the series of a database's export as a live feed of them is named.
    selection: Selection = field(default_factory=Selection)
    # Without `window_seconds`, coarser history is spread over windows of this length.
    longest_window: int | None = None
    # Given the Unix time at which the data ends, the start and end of what is wanted. More may be returned.
    period: Callable[[int], tuple[int | None, int]] | None = None

    def __post_init__(self) -> None:
        for option, seconds in (("--window", self.window_seconds), ("--step", self.step_seconds)):
            if seconds is not None and seconds < 1:
                raise ValueError(f"{option} is {seconds}, but must be at least 1 second")
        if self.timezone is not None and self.timezone not in available_timezones() - _NOT_ZONES:
            raise ValueError(f"--timezone {self.timezone!r} is unknown; use a name such as Europe/Prague")
