import pytest

from linklens.wiring.ports import Ports


@pytest.mark.parametrize(
    ("names", "is_bundle"),
    [
        (
            ["ae0", "BE10", "Po1", "Port-channel5", "Bundle-Ether2", "Eth-Trunk1", "lag-3", "bond0", "Trk1"],
            True,
        ),
        (["port1", "Port 1", "pon0/1", "POS0/0", "berlin1", "xe-0/0/0"], False),
    ],
)
def test_only_the_names_that_vendors_give_bundles_are_taken_for_one(names, is_bundle):
    ports = Ports([f"r1:{name}:{way}" for name in names for way in ("in", "out")])
    assert ports.is_aggregate.tolist() == [is_bundle] * len(names)
