import itertools

import pytest

from linklens.triage.identities import inherit


@pytest.mark.parametrize(
    ("before", "labels", "named", "muted", "after"),
    [
        pytest.param("1122", "1100", "", "", "1122", id="labels are renumbered"),
        pytest.param("11111", "00011", "", "1", "11177", id="the larger part of a split keeps the identity"),
        pytest.param("1222", "0000", "", "", "2222", id="the larger family wins a merger"),
        pytest.param("1222", "0000", "1", "", "1111", id="a name survives a merger"),
        pytest.param("1222", "0000", "1", "1", "1222", id="a mute never spreads to a larger family"),
        pytest.param("1222", "0000", "", "2", "2222", id="a stray joins a muted family"),
        pytest.param("1222", "0000", "12", "", "1222", id="two names stay apart"),
        pytest.param(
            "111222222", "100000000", "", "1", "111222222", id="a stray does not take the mute away"
        ),
    ],
)
def test_identities(before, labels, named, muted, after):
    before, labels, named, muted, after = (
        list(map(int, each)) for each in (before, labels, named, muted, after)
    )
    assert inherit(before, labels, set(named), set(muted), itertools.count(7)) == after
