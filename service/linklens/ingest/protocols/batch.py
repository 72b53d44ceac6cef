"""A feed's request as it came, which is also how it is stored until its window closes."""

from typing import Literal, NamedTuple, Self

import numpy as np

from linklens.arrays import Arrays, SavedArrays, read_facts, write_facts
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

    def to_arrays(self) -> Arrays:
        facts = {"protocol": self.protocol, "dialect": self.dialect, "encoding": self.encoding}
        return write_facts(facts) | {"body": np.frombuffer(self.body, np.uint8)}

    @classmethod
    def from_arrays(cls, arrays: SavedArrays) -> Self:
        return cls(**read_facts(arrays), body=arrays["body"].tobytes())
