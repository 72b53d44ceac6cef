"""Shell patterns, for links and for other texts."""

import re
from collections.abc import Callable
from fnmatch import translate
from functools import lru_cache

from linklens.naming.links import parse_link, same_name

MAX_PATTERNS = 200

Test = Callable[[str | None], bool]


@lru_cache(maxsize=1024)
def text_matcher(patterns: tuple[str, ...]) -> Test:
    """Whether a text fits any of the patterns. Case matters."""
    plain = {same_name(each) for each in patterns}
    wild = sorted(each for each in plain if set(each) & set("*?["))
    # A name such as "r1:eth[0]" is pasted as it is, so a bracket also stands for itself.
    readings = dict.fromkeys([*wild, *(each.replace("[", "[[]") for each in wild)])
    fits = re.compile("|".join(map(translate, readings)) or "(?!)").match
    return lambda text: text is not None and ((text := same_name(text)) in plain or fits(text) is not None)


@lru_cache(maxsize=1024)
def link_matcher(patterns: tuple[str, ...]) -> Callable[[str], bool]:
    """Whether a pattern fits a link or its port, or is the name of its device."""
    fits, plain = text_matcher(patterns), {same_name(each) for each in patterns}

    def matches(link: str) -> bool:
        if fits(link):
            return True
        device, port, way = parse_link(same_name(link))
        return device in plain or (way is not None and fits(port))

    return matches if patterns else fits


def finder(words: str) -> Test:
    """What a search box finds: a text that holds each of these words or patterns, in any case and order."""
    tests = [text_matcher((f"*{word}*",)) for word in words.casefold().split()]
    return lambda text: all(fits((text or "").casefold()) for fits in tests)
