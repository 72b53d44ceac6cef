"""How numerical loops are compiled."""

import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

from numba import njit
from numba.extending import register_jitable

from linklens.arrays import Floats

Function = TypeVar("Function", bound=Callable[..., Any])

# Reordering sums lets them use vector instructions. NaN keeps its meaning, and results stay repeatable.
_OPTIONS: dict[str, Any] = {"fastmath": {"reassoc", "contract"}, "error_model": "numpy"}
# Nothing calls a loop from C, and the wrapper for that takes a while to compile.
_ALWAYS: dict[str, Any] = {"no_cfunc_wrapper": True}


def entry(function: Function) -> Function:
    """A loop that Python calls. It is cached on disk and runs without the interpreter's lock."""
    return _compile(function, **_OPTIONS)


def borrowing_entry(function: Function) -> Function:
    """An entry that makes no arrays, and so need not count references to those that it is given.

    Counting takes most of the time of a loop that hands many small arrays from step to step.
    """
    return _compile(function, _nrt=False, **_OPTIONS)


def step(function: Function) -> Function:
    """A part of such a loop, from the same package. Called from Python, it runs as plain Python."""
    return register_jitable(forceinline=True, **_ALWAYS, **_OPTIONS)(function)


def exact_entry(function: Function) -> Function:
    """An entry whose arithmetic keeps its written order, as the difference of two large counters needs."""
    return _compile(function)


def exact_borrowing_entry(function: Function) -> Function:
    """An exact entry that makes no arrays."""
    return _compile(function, _nrt=False)


def exact_step(function: Function) -> Function:
    """A part of an exact entry."""
    return register_jitable(fastmath=False, **_ALWAYS)(function)


@step
def dot(first: Floats, second: Floats) -> float:
    """It stands here because a change to this file renews the loops of every package."""
    # A loop that also stores would add in another order where arrays lie close together in memory.
    total = 0.0
    for place in range(len(first)):
        total += first[place] * second[place]
    return total


def _compile(function: Function, **options: Any) -> Function:
    # Numba renews a cached loop only when its own file changes, but steps and constants are compiled in too.
    function.__qualname__ += f"_{_checksum(function.__module__.split('.')[1]):08x}"
    loop = njit(nogil=True, **_ALWAYS, **options)(function)
    # A user who can write nowhere compiles at every start. Under NUMBA_DISABLE_JIT the loop is the function.
    if loop is not function:
        with suppress(RuntimeError):
            loop.enable_caching()
    return cast(Function, loop)


@cache
def _checksum(package: str) -> int:
    files = [Path(__file__), *sorted(Path(__file__).with_name(package).rglob("*.py"))]
    return zlib.crc32(b"".join(file.read_bytes() for file in files))
