"""The table of `--names`, which gives links from another tool the names that the live feed has for them."""

from pathlib import Path

from linklens.ingest.files.cells.delimited import named_sheet
from linklens.ingest.files.cells.text import device_label
from linklens.ingest.files.options import quoted
from linklens.ingest.formulas import unguarded
from linklens.naming.links import MAX_LINK_NAME, is_link_name, same_name

_OLD = ("old", "oldname", "from", "file", "imported")
_NEW = ("new", "newname", "to", "link", "name", "live")


def read_names(path: Path) -> dict[str, str]:
    """{old: new}. A row without a new name changes nothing."""
    sheet = named_sheet(path, "add one with the columns old and new", (_OLD, _NEW))
    names: dict[str, str] = {}
    olds, news = (sheet.text(sheet.find(each) or 0) for each in (_OLD, _NEW))
    for row, cells in enumerate(zip(olds, news, strict=True)):
        old, new = (same_name(unguarded(cell)) for cell in cells)
        # A file stands for the links in it.
        old = device_label(Path(old)) if old.endswith(".rrd") else old
        if new and not old:
            raise sheet.error(row, "the old name is empty")
        if new and not is_link_name(new):
            raise sheet.error(
                row, f"the name {quoted(new)} has control characters or is over {MAX_LINK_NAME} long"
            )
        if new and names.setdefault(old, new) != new:
            raise sheet.error(row, f"{quoted(old)} already has the new name {quoted(names[old])}")
    return names
