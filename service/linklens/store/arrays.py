"""Arrays as stored bytes."""

import io
from collections.abc import Mapping, Sequence
from typing import Any

import cramjam
import numpy as np
from numpy.typing import NDArray

from linklens.arrays import SIGNALS, Floats, Signal

# Pages of about 2 MB keep memory flat, and each holds the interpreter lock only briefly.
VALUES_PER_PAGE = 250_000
_MOST_WINDOWS_PER_PAGE = 10_000
# How a zip archive and a zstd frame begin.
ARCHIVE = b"PK"
_ZSTD = b"\x28\xb5\x2f\xfd"
# From so many values on, the bits of retired links are worth the time that compressing takes.
_WIDE = 500
_OBSERVED = np.dtype("<f8")
_FITTED = np.dtype("<f4")


def pack(arrays: Mapping[str, NDArray[Any]], compressed: bool = False) -> bytes:
    """Named arrays as an .npz archive, whose checksums reveal damage."""
    buffer = io.BytesIO()
    np.savez(buffer, allow_pickle=False, **arrays)
    return bytes(cramjam.zstd.compress(buffer.getvalue(), level=1)) if compressed else buffer.getvalue()


def unpack(data: bytes) -> dict[str, NDArray[Any]]:
    try:
        data = data if data.startswith(ARCHIVE) else bytes(cramjam.zstd.decompress(data))
        with np.load(io.BytesIO(data)) as archive:
            # numpy reads no further than it must, and only a read to the end checks the checksum.
            if name := archive.zip.testzip():
                raise ValueError(f"{name} fails its checksum")
            return dict(archive)
    except Exception as error:
        raise ValueError(f"the stored arrays are damaged: {error!r}") from error


def windows_per_page(links: int) -> int:
    return min(_MOST_WINDOWS_PER_PAGE, VALUES_PER_PAGE // max(1, links))


def observed_blobs(values: NDArray[np.float64]) -> list[bytes]:
    """One blob for each row of `values`, shape (windows, links)."""
    return _blobs(np.asarray(values, _OBSERVED))


def observed_matrix(blobs: Sequence[bytes], width: int) -> NDArray[np.float64]:
    """The inverse, shape (windows, width). Links that were added after a window are missing in it."""
    return _matrix(blobs, width, _OBSERVED)


@np.errstate(over="ignore")
def fitted_blobs(expected: NDArray[np.float64], deviation: NDArray[np.float64]) -> list[bytes]:
    """One blob for each window, holding a pair for each link. They only feed charts: 32 bits suffice."""
    pairs = np.empty((len(expected), 2 * expected.shape[1]), _FITTED)
    pairs[:, 0::2], pairs[:, 1::2] = expected, deviation
    return _blobs(pairs)


def fitted_matrices(blobs: Sequence[bytes], width: int) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """Expected values and deviations, each of shape (windows, width)."""
    pairs = _matrix(blobs, 2 * width, _FITTED)
    return pairs[:, 0::2], pairs[:, 1::2]


def signal_blobs(signals: Mapping[Signal, Floats], count: int) -> list[bytes | None]:
    """One for each of so many windows, or None. Most errors and discards are zero, and shrink to nothing."""
    if not signals:
        return [None] * count
    blank = np.full(next(iter(signals.values())).shape, np.nan, _FITTED)
    rows = np.stack([signals.get(name, blank) for name in SIGNALS], axis=1, dtype=_FITTED)
    return [
        None if np.isnan(row).all() else bytes(cramjam.zstd.compress(row.tobytes(), level=1)) for row in rows
    ]


def signal_matrices(blobs: Sequence[bytes | None], width: int) -> dict[Signal, Floats]:
    """The inverse, without the signals that no window has."""
    if not any(blobs):
        return {}
    found = np.full((len(SIGNALS), len(blobs), width), np.nan)
    for row, blob in enumerate(blobs):
        if blob:
            stored = np.frombuffer(bytes(cramjam.zstd.decompress(blob)), _FITTED).reshape(len(SIGNALS), -1)
            found[:, row, : stored.shape[1]] = stored[:, :width]
    return {name: each for name, each in zip(SIGNALS, found, strict=True) if not np.isnan(each).all()}


def as_stored(signal: Floats) -> Floats:
    """With the seven digits that are kept, so that a replay sees what the first scoring saw."""
    return signal.astype(_FITTED).astype(np.float64)


def _blobs(matrix: NDArray[Any]) -> list[bytes]:
    """A row with many missing values, as retired links leave, holds a bit for each. Its length is odd."""
    blobs, width, known = [], matrix.shape[1], ~np.isnan(matrix)
    for row, is_known, count in zip(matrix, known, np.count_nonzero(known, axis=1).tolist(), strict=True):
        if width - count <= 1 + width // 8:
            blobs.append(row.tobytes())
            continue
        mask = np.packbits(is_known).tobytes().ljust((width + 7) // 8 | 1, b"\0")
        blob = width.to_bytes(4, "little") + mask + row[is_known].tobytes()
        if width >= _WIDE:
            blob = bytes(cramjam.zstd.compress(blob, level=1))
            blob += b"\2\2" if len(blob) % 2 else b"\1"
        blobs.append(blob)
    return blobs


def _dense(blob: bytes, dtype: np.dtype[Any]) -> bytes:
    if len(blob) % 2 == 0:
        return blob
    blob = bytes(cramjam.zstd.decompress(blob[: -blob[-1]])) if blob.startswith(_ZSTD) else blob
    width = int.from_bytes(blob[:4], "little")
    known = np.unpackbits(np.frombuffer(blob, np.uint8, offset=4), count=width).view(np.bool_)
    row = np.full(width, np.nan, dtype)
    row[known] = np.frombuffer(blob, dtype, offset=4 + ((width + 7) // 8 | 1))
    return row.tobytes()


def _matrix(blobs: Sequence[bytes], width: int, dtype: np.dtype[Any]) -> NDArray[Any]:
    size = width * dtype.itemsize
    if set(map(len, blobs)) != {size}:
        padding = np.full(width, np.nan, dtype).tobytes()
        blobs = [(_dense(blob, dtype) + padding)[:size] for blob in blobs]
    joined = bytearray().join(blobs)
    return np.frombuffer(joined, dtype).reshape(len(blobs), width)
