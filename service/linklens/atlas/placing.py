"""Places the nodes of a graph so that their distances follow the hops between them.

This is stress majorization (Gansner, Koren and North, 2004). It starts from the nodes' names and uses no
chance, so the same graph gets the same picture.
"""

import hashlib
from functools import lru_cache

import numpy as np
from scipy.linalg import orthogonal_procrustes
from scipy.sparse.csgraph import shortest_path
from scipy.spatial.distance import cdist

from linklens.arrays import Flags, Floats

# Each node's name, x and y, in hops.
Places = tuple[tuple[str, float, float], ...]

_SMOOTHINGS = 30
# A round takes time for each pair of nodes, so a large graph gets fewer.
_MOST_ROUNDS, _MOST_PAIRS = 300, 20_000_000
# A familiar picture is worth this much more stress than a fresh one has. Random places have about 0.5 more.
_TOLERATED_STRESS = 0.1


@lru_cache(maxsize=64)
def place(edges: frozenset[tuple[str, str]], before: Places = ()) -> Places:
    """The nodes of `before` stay where they are, unless that would now make a tangle."""
    names = sorted({name for edge in edges for name in edge})
    if not names:
        return ()
    index, is_joined = {name: row for row, name in enumerate(names)}, np.zeros((len(names), len(names)))
    for one, other in edges:
        is_joined[index[one], index[other]] = 1
    hops = shortest_path(is_joined, directed=False, unweighted=True)
    # Parts with no cable between them stand side by side.
    hops[np.isinf(hops)] = hops[np.isfinite(hops)].max() + 1
    seeds = np.array([np.frombuffer(hashlib.sha256(x.encode()).digest(), "<i2", 2) for x in names]) / 2**15
    points = _relaxed(_outline(hops, seeds), hops, np.ones(len(names), np.bool_))
    known = {name: point for name, *point in before}
    if (is_known := np.isin(names, list(known))).any():
        old = np.array([known[name] for name in names if name in known])
        # Stress says nothing of which way is up.
        points -= points[is_known].mean(axis=0)
        points = points @ orthogonal_procrustes(points[is_known], old)[0] + old.mean(axis=0)
        kept = points.copy()
        kept[is_known] = old
        kept = _relaxed(kept, hops, ~is_known)
        points = kept if _stress(kept, hops) < _stress(points, hops) + _TOLERATED_STRESS else points
    return tuple(zip(names, *points.round(3).T.tolist(), strict=True))


def _outline(hops: Floats, seeds: Floats) -> Floats:
    """The graph's two longest axes, as in classical scaling. The seeds part nodes that have the same hops."""
    points = seeds
    for _ in range(_SMOOTHINGS):
        pulled = -(hops**2) @ (points - points.mean(axis=0))
        points = np.linalg.qr(pulled - pulled.mean(axis=0))[0]
    outline: Floats = points * hops.max() / np.ptp(points) + seeds / 10
    return outline


def _relaxed(points: Floats, hops: Floats, is_free: Flags) -> Floats:
    pulls = np.divide(1, hops, out=np.zeros_like(hops), where=hops > 0)
    springs = (np.diag((pulls**2).sum(axis=1)) - pulls**2)[is_free]
    solver, pulls = np.linalg.inv(springs[:, is_free] + 1 / len(hops)), pulls[is_free]
    for _ in range(min(_MOST_ROUNDS, _MOST_PAIRS // hops.size)):
        forces = pulls / np.maximum(cdist(free := points[is_free], points), 1e-9)
        points[is_free] += solver @ (forces.sum(axis=1)[:, None] * free - forces @ points - springs @ points)
    return points


def _stress(points: Floats, hops: Floats) -> float:
    return float(np.mean((cdist(points, points)[hops > 0] / hops[hops > 0] - 1) ** 2))
