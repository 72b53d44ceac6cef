"""The kinds of value that settings are made of."""

import fnmatch
import re
from collections.abc import Callable
from functools import lru_cache
from typing import Annotated

from pydantic import Field, StringConstraints

from linklens.ingest.limits import MAX_LINK_NAME
from linklens.ingest.protocols.selection import MAX_RULES

Text = Annotated[str, StringConstraints(max_length=MAX_LINK_NAME, pattern=r"^[^\x00-\x1f\x7f-\x9f]*$")]
Name = Annotated[Text, StringConstraints(min_length=1)]
Whole = Annotated[int, Field(strict=True)]
Number = Annotated[float, Field(strict=True, allow_inf_nan=False)]
Patterns = Annotated[tuple[Name, ...], Field(max_length=MAX_RULES)]


@lru_cache(maxsize=1024)
def matcher(patterns: tuple[str, ...]) -> Callable[[str], object]:
    """Its result is true for a text that fits any of the shell patterns, or that is one of them."""
    # A name such as "r1:eth[0]" is pasted as it is, and would not match itself as a pattern.
    choices = [fnmatch.translate(each) for each in patterns] + [re.escape(each) + r"\Z" for each in patterns]
    return re.compile("|".join(choices) or "(?!)").match
