"""What is known of a link besides its traffic."""

from dataclasses import dataclass
from typing import Literal

PortStatus = Literal["up", "down"]


@dataclass(frozen=True, slots=True)
class LinkFacts:
    """None is unknown. The capacity is in bit/s. A port that was shut has the `admin_status` down."""

    description: str | None = None
    capacity: float | None = None
    admin_status: PortStatus | None = None
    oper_status: PortStatus | None = None
