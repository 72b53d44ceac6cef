"""What the text in a search box finds."""

import fnmatch
import re
from collections.abc import Callable


def finder(text: str) -> Callable[[str | None], bool]:
    """Its result is true for a text that holds this one, in any case, as it stands or as a shell pattern."""
    wanted = text.strip().casefold()
    fits = re.compile(fnmatch.translate(f"*{wanted}*")).match if "*" in wanted else lambda _: None

    def finds(candidate: str | None) -> bool:
        folded = (candidate or "").casefold()
        return wanted in folded or fits(folded) is not None

    return finds
