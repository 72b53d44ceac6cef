"""The Abilene backbone as it was in 2004, with its OSPF weights."""

from linklens.diagnose.routing import Edge, Routing

_TRUNKS = (
    ("ATLA-M5", "ATLAng", 1),
    ("ATLAng", "HSTNng", 1176),
    ("ATLAng", "IPLSng", 587),
    ("ATLAng", "WASHng", 846),
    ("CHINng", "IPLSng", 260),
    ("CHINng", "NYCMng", 700),
    ("DNVRng", "KSCYng", 639),
    ("DNVRng", "SNVAng", 1295),
    ("DNVRng", "STTLng", 2095),
    ("HSTNng", "KSCYng", 902),
    ("HSTNng", "LOSAng", 1893),
    ("IPLSng", "KSCYng", 548),
    ("LOSAng", "SNVAng", 366),
    ("NYCMng", "WASHng", 233),
    ("SNVAng", "STTLng", 861),
)

ROUTERS = tuple(sorted({router for trunk in _TRUNKS for router in trunk[:2]}))

_DIRECTED = sorted([*_TRUNKS, *((target, source, weight) for source, target, weight in _TRUNKS)])
_LOCAL = [(router, router, 1) for router in ROUTERS if router != "ATLA-M5"]

# The 30 directed trunks, then the 11 links inside a point of presence.
EDGES = tuple(
    Edge(source, target, weight, f"{source}:{target}") for source, target, weight in _DIRECTED + _LOCAL
)
LINKS = tuple(edge.link for edge in EDGES)


def abilene_routing() -> Routing:
    return Routing.from_topology(EDGES)
