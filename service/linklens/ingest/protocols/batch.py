"""A feed's request as it came."""

from typing import Literal, NamedTuple, Self

import numpy as np

from linklens.arrays import SavedArrays, read_facts
from linklens.ingest.limits import MAX_INTERVAL_WINDOWS, MAX_REQUEST_WINDOWS, SLOWEST_POLL_MS, check_count
from linklens.ingest.protocols import line_protocol, remote_write
from linklens.ingest.protocols.selection import Selection
from linklens.ingest.samples import Samples

Protocol = Literal["remote-write", "influx"]


class Batch(NamedTuple):
    """`dialect` is the content type of remote write, or the precision of line protocol."""

    protocol: Protocol
    dialect: str | None
    encoding: str | None
    body: bytes

    def parse(self, selection: Selection, received_at: float) -> Samples:
        """Raises UnsupportedTypeError, TooLargeError, or ValueError for a body that cannot be read."""
        if self.protocol == "influx":
            return line_protocol.parse(self.body, self.encoding, self.dialect, selection, received_at)
        return remote_write.parse(self.body, self.dialect, self.encoding, selection)

    @classmethod
    def from_arrays(cls, arrays: SavedArrays) -> Self:
        """As format 2 stored it."""
        return cls(**read_facts(arrays), body=arrays["body"].tobytes())


def warm_up() -> None:
    """Compile or load the compiled loops, so that the first request does not wait for them."""
    line_protocol.parse(b"", None, None, Selection(), 0)
    remote_write.parse(b"\0", None, None, Selection())


def check_span(samples: Samples, window_seconds: int) -> None:
    """A few readings far apart can fill many windows, and each of those costs a verdict and a row."""
    window_ms, times = window_seconds * 1000, samples.times
    if len(times) and int(times.max()) - int(times.min()) > MAX_REQUEST_WINDOWS * window_ms:
        steps = np.diff(np.unique(times.clip(min=0) // window_ms))
        longest = np.clip(4 * SLOWEST_POLL_MS // window_ms, 4, MAX_INTERVAL_WINDOWS)
        check_count(int(np.minimum(steps, longest).sum()), MAX_REQUEST_WINDOWS, "windows' worth of time")
