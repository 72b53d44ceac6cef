"""Why an operation on a network is refused or fails. Neither changes anything."""

from linklens.ingest.limits import TooLargeError, UnsupportedTypeError


class RefusedError(ValueError):
    """The input breaks a rule."""


class NotFoundError(RefusedError):
    """The network, or a part of it, does not exist."""


class ConflictError(RefusedError):
    """The input contradicts what is stored."""


class MalformedError(RefusedError):
    """The input is not in the format that it claims."""


class FailedError(Exception):
    """An operation on one network went wrong inside the service. Nothing of it is stored."""


REFUSALS = (RefusedError, TooLargeError, UnsupportedTypeError)


def unknown_family(family_id: int) -> NotFoundError:
    return NotFoundError(f"there is no family {family_id}; a refit may have merged it into another")


def unknown_incident(incident_id: int) -> NotFoundError:
    return NotFoundError(f"there is no incident {incident_id}")


def unknown_network(name: str) -> NotFoundError:
    return NotFoundError(f"there is no network named {name!r}; post a window or put settings to create it")
