"""How the detector's loops are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import njit

Function = TypeVar("Function", bound=Callable[..., Any])

# Reordering sums lets them use vector instructions. NaN keeps its meaning, and results stay repeatable.
_OPTIONS: dict[str, Any] = {"fastmath": {"reassoc", "contract"}, "error_model": "numpy"}


def entry(function: Function) -> Function:
    """A loop that Python calls. It is cached on disk and runs without the interpreter's lock."""
    return cast(Function, njit(nogil=True, cache=True, **_OPTIONS)(function))


def step(function: Function) -> Function:
    """A part of such a loop."""
    return cast(Function, njit(forceinline=True, **_OPTIONS)(function))
