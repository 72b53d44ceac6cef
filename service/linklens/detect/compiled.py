"""How the detector's loops are compiled."""

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

from numba import njit
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

# Reordering sums lets them use vector instructions. NaN keeps its meaning, and results stay repeatable.
_OPTIONS: dict[str, Any] = {"fastmath": {"reassoc", "contract"}, "error_model": "numpy"}
# Numba renews a cached loop only when the loop's own file changes, and these files are compiled into it too.
_SOURCES = (
    "calibration",
    "compiled",
    "envelope",
    "layout",
    "report",
    "residual",
    "scores",
    "settings",
    "sketch",
    "tracking",
)
_CHECKSUM = zlib.crc32(b"".join(Path(__file__).with_name(f"{name}.py").read_bytes() for name in _SOURCES))


def entry(function: Function) -> Function:
    """A loop that Python calls. It is cached on disk and runs without the interpreter's lock."""
    function.__qualname__ += f"_{_CHECKSUM:08x}"
    return cast(Function, njit(nogil=True, cache=True, **_OPTIONS)(function))


def step(function: Function) -> Function:
    """A part of such a loop. Called from Python, it runs as plain Python."""
    return register_jitable(forceinline=True, **_OPTIONS)(function)
