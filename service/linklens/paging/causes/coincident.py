"""Where no wiring answers, symptoms are one event if they began together, or are the same traffic."""

from linklens.detect.adaptive.constants import LONG
from linklens.paging.causes import alarms, traces
from linklens.paging.causes.cause import Cause, Role, is_upward
from linklens.paging.symptoms.signs import DEAD, MILD, UPWARD, Sign, Symptom


def role_of(sign: Sign, cause: Cause) -> Role | None:
    """A guess is no reason to keep harm quiet, whatever its sort."""
    is_mild = sign.symptom in MILD
    if cause.would_hide(sign):
        return None
    if not cause.roots:
        # Harm pages anew, even on a link that has paged for less.
        if cause.incident.members or (not is_mild and cause.incident.paged):
            return None
    elif cause.look.is_quiet(sign.link) and not cause.look.is_quiet(cause.link):
        return None
    elif cause.symptom in DEAD and sign.symptom in UPWARD:
        return Role.FOLLOWER if _is_detour(sign, cause) else None
    elif abs(sign.onset - cause.onset) <= LONG and (
        _is_same_traffic(sign, cause) or _came_together(sign, cause)
    ):
        return Role.ROOT
    elif not is_mild:
        return None
    return Role.ROOT if alarms.fits_pattern(sign.link, cause.incident, cause.look) else None


def _is_detour(sign: Sign, cause: Cause) -> bool:
    """What a dead link carried may spread over several, and be found later where a link is the noisier."""
    is_mild, rise = sign.symptom in MILD, cause.incident.members.get((sign.link, Symptom.RISE))
    is_together = cause.began_with(sign) or rise is not None
    if sign.packets or not (is_together or abs(sign.onset - cause.onset) <= LONG):
        return False
    return any(
        traces.may_have_taken(cause.look, sign.link, link, is_mild and is_together) for link, _ in cause.roots
    )


def _is_same_traffic(sign: Sign, cause: Cause) -> bool:
    """As on an uplink."""
    if sign.symptom in MILD:
        may_match = cause.is_harm or cause.began_with(sign)
    else:
        may_match = cause.began_with(sign) and (cause.is_like(sign) or not cause.is_harm)
    return may_match and traces.is_alike(sign.size, cause.look.excess(cause.link))


def _came_together(sign: Sign, cause: Cause) -> bool:
    if sign.symptom == cause.symptom == Symptom.VANISHED:
        # Series are missed after waits of their own.
        return True
    if not cause.began_with(sign) or is_upward(sign.symptom) != is_upward(cause.symptom):
        return False
    if sign.symptom in MILD:
        return cause.look.is_quiet(sign.link) or not cause.is_quiet
    # Harm that comes after the page would lose its own, so it must be on the same device.
    device = cause.look.layout.device
    is_near = device(cause.link) is not None and device(cause.link) == device(sign.link)
    return cause.is_like(sign) and (is_near or cause.incident.paged is None or sign.onset <= cause.onset)
