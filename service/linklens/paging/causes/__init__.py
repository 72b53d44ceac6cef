"""Which incident a new symptom belongs to, and whether it is the cause or only follows from it."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator

from linklens.detect.adaptive.constants import MARGIN
from linklens.paging.causes import coincident, traces, wired
from linklens.paging.causes.cause import Cause, Quiet, Role
from linklens.paging.incident import Incident, Member
from linklens.paging.look import Look
from linklens.paging.symptoms.signs import DEAD, MILD, Key, Sign, Symptom

# Traffic that is missing further on is a true consequence of work, so the wiring may quiet it with that.
_ABSENCES = (*DEAD, Symptom.VANISHED, Symptom.LEAKING, Symptom.LOSSY)


def in_order(signs: list[Sign], look: Look) -> list[Sign]:
    """Likely causes first, so that what follows from them can join them."""
    if len(signs) < 2:
        return signs
    layout = look.layout

    def rank(sign: Sign) -> tuple[object, ...]:
        link, size = sign.link, abs(sign.size) * layout.width(sign.link)
        is_dark = sign.symptom in DEAD and bool(traces.dark_devices(look, layout.facing(link), sign.onset))
        if sign.symptom in DEAD and layout.is_edge(link):
            # A cable that only carried what came in by one dead port loses just as much. But ports that
            # fall silent together have lost their cable.
            size *= MARGIN if traces.stranded(look, layout.device(link)) < 2 else 0.0
        if sign.symptom == Symptom.FLOODED:
            # The victim is the smallest link on the flood's path.
            is_end = layout.is_edge(link) or not layout.is_wired(link)
            size = size / (look.usual(link) or 1.0) if is_end else 0.0
        return not is_dark, -sign.symptom, link in layout.bundles, -size, layout.names[link]

    return sorted(signs, key=rank)


class Causes:
    """The open incidents of one moment."""

    def __init__(
        self, incidents: Iterable[Incident], ended: Collection[Key], look: Look, quiet: Quiet
    ) -> None:
        """`ended` are the members that this moment has superseded, which still say where a fault began."""
        self._look, self._quiet = look, quiet
        self._at_site: defaultdict[Hashable, list[tuple[Cause, Key]]] = defaultdict(list)
        self._causes = {incident.id: Cause(incident, look, quiet) for incident in incidents}
        for cause in self._causes.values():
            for key, member in cause.incident.members.items():
                if not member.over or key in ended:
                    self._at_site[self._site(*key)].append((cause, key))
                    if not member.follows:
                        cause.note_root(key)

    def find(self, sign: Sign) -> tuple[Incident, Role] | None:
        """Harm joins other harm before it joins the mild change that began it."""
        for cause, role in self._candidates(sign):
            if not role:
                continue
            # Only the symptoms of an incident's cause are judged for a page.
            if sign.symptom in _ABSENCES or not (cause.would_follow(sign, role) and cause.would_hide(sign)):
                return cause.incident, role
        return None

    def admit(self, sign: Sign, incident: Incident, role: Role, member: Member) -> None:
        cause = self._causes.setdefault(incident.id, Cause(incident, self._look, self._quiet))
        cause.admit(sign, role, member)
        self._at_site[self._site(sign.link, sign.symptom)].append((cause, (sign.link, sign.symptom)))

    def _site(self, link: int, symptom: Symptom) -> Hashable:
        layout = self._look.layout
        return (symptom, layout.device(link)) if symptom == Symptom.LEAKING else layout.sites[link]

    def _candidates(self, sign: Sign) -> Iterator[tuple[Cause, Role | None]]:
        near = self._at_site.get(self._site(sign.link, sign.symptom), ())
        for is_harm in (True, False):
            yield from ((x, wired.at_same_site(sign, key, x)) for x, key in near if x.is_harm == is_harm)
            yield from ((x, self._role(sign, x)) for x in self._causes.values() if x.is_harm == is_harm)

    def _role(self, sign: Sign, cause: Cause) -> Role | None:
        """The wiring has the last word on harm. It says little of changes, or of a poller's faults."""
        layout = self._look.layout
        if cause.roots and layout.is_wired(sign.link) and layout.is_wired(cause.link):
            role = wired.elsewhere(sign, cause)
            if role or sign.symptom not in (*MILD, Symptom.VANISHED):
                return role
        return coincident.role_of(sign, cause)
