"""Decompresses request bodies without ever holding more than the size limit."""

from collections.abc import Collection

import cramjam
import numpy as np

from linklens.ingest.limits import MAX_BODY_BYTES, TooLargeError, UnsupportedTypeError


def decompress(body: bytes, encoding: str, allowed: Collection[str]) -> bytes:
    """Undo a Content-Encoding: snappy (block format), zstd, gzip or identity."""
    encoding = encoding.strip().lower()
    if encoding not in allowed:
        raise UnsupportedTypeError(f"Content-Encoding is {encoding[:40]!r}: use {' or '.join(allowed)}")
    _check_size(len(body))
    if encoding == "identity":
        return body
    try:
        if encoding == "snappy":
            _check_size(cramjam.snappy.decompress_raw_len(body))
            return bytes(cramjam.snappy.decompress_raw(body))
        return _decompress_stream(body, encoding)
    except cramjam.DecompressionError as error:
        raise ValueError(f"the body is not valid {encoding}: {error}") from error


def _decompress_stream(body: bytes, encoding: str) -> bytes:
    """Streams need not declare their size, so they get a fixed buffer. Untouched pages cost nothing."""
    buffer = np.empty(MAX_BODY_BYTES + 1, np.uint8)
    decompress_into = cramjam.zstd.decompress_into if encoding == "zstd" else cramjam.gzip.decompress_into
    try:
        size = decompress_into(body, buffer.data)
    except cramjam.DecompressionError as error:
        # The library has one exception for a full buffer and for damaged input.
        if "failed to write whole buffer" not in str(error):
            raise
        size = len(buffer)
    _check_size(size)
    return buffer[:size].tobytes()


def _check_size(size: int) -> None:
    if size > MAX_BODY_BYTES:
        raise TooLargeError(
            f"the body is over the limit of {MAX_BODY_BYTES >> 20} MiB after decompression: "
            "send smaller batches"
        )
