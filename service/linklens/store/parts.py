"""Hundreds of megabytes of arrays as rows of a table, written and read with one copy each way.

Joined, the parts hold a header, an index as JSON, and the bytes of each array.
"""

import math
import zlib
from collections.abc import Iterable, Iterator
from functools import reduce
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray

from linklens.arrays import Arrays, SavedArrays

# Of the header's three numbers: the length of the index, its checksum, and that of the arrays.
_WORD = np.dtype("<u4")


def split(arrays: SavedArrays, size: int) -> list[memoryview]:
    index = orjson.dumps([(name, array.dtype.str, array.shape) for name, array in arrays.items()])
    contents = [_bytes_of(np.ascontiguousarray(array)) for array in arrays.values()]
    header = np.array([len(index), zlib.crc32(index), _checksum(contents)], _WORD)
    data = memoryview(b"".join([header.data, index, *(each.data for each in contents)]))
    return [data[start : start + size] for start in range(0, len(data), size)]


def join(parts: Iterator[bytes]) -> Arrays:
    """The inverse. It holds one part at a time."""
    rest = np.empty(0, np.uint8)

    def filled(array: NDArray[Any]) -> NDArray[Any]:
        nonlocal rest
        room = _bytes_of(array)
        while room.size:
            if not rest.size and not (rest := np.frombuffer(next(parts, b""), np.uint8)).size:
                raise ValueError("the stored arrays are cut short")
            count = min(room.size, rest.size)
            room[:count] = rest[:count]
            room, rest = room[count:], rest[count:]
        return array

    length, of_index, of_arrays = filled(np.empty(3, _WORD)).tolist()
    if zlib.crc32(index := filled(np.empty(length, np.uint8)).data) == of_index:
        arrays = {name: filled(_empty(shape, np.dtype(dtype))) for name, dtype, shape in orjson.loads(index)}
        if _checksum(arrays.values()) == of_arrays:
            return arrays
    raise ValueError("the stored arrays are damaged")


def _empty(shape: list[int], dtype: np.dtype[Any]) -> NDArray[Any]:
    """numpy itself would ask for huge pages, over which a virtual machine takes longer than the reading."""
    return np.ndarray(shape, dtype, bytearray(math.prod(shape) * dtype.itemsize))


def _bytes_of(array: NDArray[Any]) -> NDArray[np.uint8]:
    return array.reshape(-1).view(np.uint8)


def _checksum(arrays: Iterable[NDArray[Any]]) -> int:
    return reduce(lambda so_far, array: zlib.crc32(_bytes_of(array).data, so_far), arrays, 0)
