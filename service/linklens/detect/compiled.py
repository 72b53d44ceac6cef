"""How the detector's loops are compiled."""

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

from numba import njit, types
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
# The interpreter's own calls. Code between the two must not allocate or raise.
release_lock: Any = types.ExternalFunction("PyEval_SaveThread", types.intp())
retake_lock: Any = types.ExternalFunction("PyEval_RestoreThread", types.void(types.intp))


def entry(function: Function) -> Function:
    """A loop that Python calls. It is cached on disk and runs without the interpreter's lock."""
    return _cached(function, nogil=True)


def brief_entry(function: Function) -> Function:
    """An entry that keeps the lock, because getting it back from another thread would outlast the call."""
    return _cached(function, nogil=False)


def step(function: Function) -> Function:
    """A part of such a loop. Called from Python, it runs as plain Python."""
    return register_jitable(forceinline=True, **_OPTIONS)(function)


def _cached(function: Function, nogil: bool) -> Function:
    function.__qualname__ += f"_{_CHECKSUM:08x}"
    return cast(Function, njit(nogil=nogil, cache=True, **_OPTIONS)(function))
