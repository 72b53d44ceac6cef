"""Arrays as stored bytes."""

import io
import zipfile
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

# Pages of about 2 MB keep memory flat, and each holds the interpreter lock only briefly.
VALUES_PER_PAGE = 250_000
_MOST_WINDOWS_PER_PAGE = 10_000
_OBSERVED = np.dtype("<f8")
_FITTED = np.dtype("<f4")


def pack(arrays: Mapping[str, NDArray[Any]]) -> bytes:
    """Named arrays as an .npz archive, whose checksums reveal damage."""
    buffer = io.BytesIO()
    np.savez(buffer, allow_pickle=False, **arrays)
    return buffer.getvalue()


def unpack(data: bytes) -> dict[str, NDArray[Any]]:
    try:
        # numpy reads no further than it must, and only a read to the end checks the checksum.
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            return {
                name.removesuffix(".npy"): np.lib.format.read_array(io.BytesIO(archive.read(name)))
                for name in archive.namelist()
            }
    except Exception as error:
        raise ValueError(f"the stored arrays are damaged: {error!r}") from error


def windows_per_page(links: int) -> int:
    return min(_MOST_WINDOWS_PER_PAGE, VALUES_PER_PAGE // max(1, links))


def observed_blobs(values: NDArray[np.float64]) -> list[bytes]:
    """One blob for each row of `values`, shape (windows, links)."""
    return [row.tobytes() for row in np.asarray(values, _OBSERVED)]


def observed_matrix(blobs: Sequence[bytes], width: int) -> NDArray[np.float64]:
    """The inverse, shape (windows, width). Links that were added after a window are missing in it."""
    return _matrix(blobs, width, _OBSERVED)


@np.errstate(over="ignore")
def fitted_blobs(expected: NDArray[np.float64], deviation: NDArray[np.float64]) -> list[bytes]:
    """One blob for each window, holding a pair for each link. They only feed charts: 32 bits suffice."""
    pairs = np.empty((len(expected), 2 * expected.shape[1]), _FITTED)
    pairs[:, 0::2], pairs[:, 1::2] = expected, deviation
    return [row.tobytes() for row in pairs]


def fitted_matrices(blobs: Sequence[bytes], width: int) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """Expected values and deviations, each of shape (windows, width)."""
    pairs = _matrix(blobs, 2 * width, _FITTED)
    return pairs[:, 0::2], pairs[:, 1::2]


def _matrix(blobs: Sequence[bytes], width: int, dtype: np.dtype[Any]) -> NDArray[Any]:
    size = width * dtype.itemsize
    if set(map(len, blobs)) != {size}:
        padding = np.full(width, np.nan, dtype).tobytes()
        blobs = [(blob + padding)[:size] for blob in blobs]
    joined = bytearray().join(blobs)
    return np.frombuffer(joined, dtype).reshape(len(blobs), width)
