import numpy as np
import pytest
from scipy.spatial.distance import pdist

from linklens.atlas.placing import place


def ring(size):
    return frozenset((f"core{number}", f"core{(number + 1) % size}") for number in range(size))


def ring_with_leaves():
    """Three hundred devices."""
    middle = {(f"agg{number}", f"core{number % 12}") for number in range(36)}
    return frozenset(ring(12) | middle | {(f"sw{number}", f"agg{number % 36}") for number in range(252)})


def test_cables_are_short_and_no_two_devices_share_a_spot():
    edges = ring_with_leaves()
    places = {name: point for name, *point in place(edges)}
    distances = pdist(list(places.values()))

    assert distances.min() > 0.05
    assert (
        max(np.hypot(*np.subtract(places[one], places[other])) for one, other in edges) < distances.max() / 4
    )


@pytest.mark.parametrize("edges", [ring_with_leaves(), *map(ring, range(3, 12))], ids=len)
def test_a_new_device_or_a_lost_one_moves_no_other(edges):
    before = place(edges)
    grown = place(edges | {("new", "core1")}, before)
    spots = {name: point for name, *point in grown}

    assert place.__wrapped__(frozenset(sorted(edges, reverse=True))) == before
    assert set(before) < set(grown)
    assert 0.5 < np.hypot(*np.subtract(spots["new"], spots["core1"])) < 1.5
    assert place(edges, grown) == before


def test_a_layout_that_the_wiring_has_outgrown_is_untangled():
    edges = ring(12)
    places = {name: point for name, *point in place(edges, place(frozenset(sorted(edges)[::2])))}

    assert max(np.hypot(*np.subtract(places[one], places[other])) for one, other in edges) < 1.5


def test_parts_with_no_cable_between_them_stand_apart():
    places = place(frozenset({("a", "b"), ("c", "d")}))

    assert pdist([point for _, *point in places]).min() > 0.5
