"""The stored form of sample batches and assembler state: a JSON header, then raw arrays."""

import struct
import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np
import orjson
from numpy.typing import DTypeLike, NDArray

FORMAT = 1
_PREFIX = struct.Struct("<HII")  # Format number, CRC-32 of all that follows, length of the header.


def pack(header: dict[str, Any], arrays: Sequence[NDArray[Any]]) -> bytes:
    text = orjson.dumps(header | {"lengths": [len(array) for array in arrays]})
    payload = b"".join([text, *(array.tobytes() for array in arrays)])
    return _PREFIX.pack(FORMAT, zlib.crc32(payload), len(text)) + payload


def unpack(data: bytes, dtypes: Sequence[DTypeLike]) -> tuple[dict[str, Any], list[NDArray[Any]]]:
    """The inverse of `pack`. Damaged data and other formats raise ValueError."""
    if len(data) < _PREFIX.size:
        raise ValueError("the stored samples are damaged: they are cut short")
    format_number, checksum, offset = _PREFIX.unpack_from(data)
    if format_number != FORMAT:
        raise ValueError(f"the stored samples have format {format_number}, and this release reads {FORMAT}")
    payload = memoryview(data)[_PREFIX.size :]
    if zlib.crc32(payload) != checksum:
        raise ValueError("the stored samples are damaged: their checksum is wrong")
    header = orjson.loads(payload[:offset])
    arrays = []
    for dtype, length in zip(dtypes, header["lengths"], strict=True):
        arrays.append(np.frombuffer(payload, dtype, length, offset).copy())
        offset += arrays[-1].nbytes
    return header, arrays
