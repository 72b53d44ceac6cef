import io

import numpy as np
import pytest

from linklens.wiring.surveyor import Surveyor
from tests.wiring.support import BUSY_CABLES, DAY, END, STANDBY, START, Feed, event

EVENTS = event("loss", "north:xe-0/0/1"), event("blackhole", "south"), event("upgrade", "core1:et-0/0/1")


def saved(surveyor):
    file = io.BytesIO()
    np.savez(file, **surveyor.to_arrays())
    file.seek(0)
    return dict(np.load(file))


def test_a_batch_gives_what_single_windows_give_through_restarts():
    feed = Feed(*EVENTS).stale(15)
    whole, single, found = feed.surveyor(), feed.surveyor(), {}
    expected = feed.losses(whole)
    for row in range(len(feed.times)):
        for place, entries in feed.losses(single, slice(row, row + 1)).items():
            found.setdefault(place, []).extend(entries)
        if row % 13 == 0:
            single = Surveyor.from_arrays(saved(single))

    assert found == expected and len(expected) == 2
    np.testing.assert_equal(saved(single), saved(whole))


def test_late_windows_and_those_not_to_be_learned_change_nothing():
    feed = Feed(*EVENTS)
    surveyor = feed.surveyor()
    feed.losses(surveyor, slice(0, DAY), learn=False)
    assert not surveyor.survey().cables(feed.links)

    expected = feed.losses(surveyor, slice(DAY, END))
    before = saved(surveyor)
    assert expected and feed.losses(surveyor, slice(START, END)) == {}
    np.testing.assert_equal(saved(surveyor), before)


def test_links_that_are_not_to_be_learned_leave_the_others_to_be():
    feed = Feed()
    surveyor, learn = feed.surveyor(), np.ones((DAY, len(feed.links)), bool)
    learn[:, feed.columns("village")] = False
    list(surveyor.process(feed.times[:DAY], feed.counters["bits"][:DAY], {}, learn))
    assert surveyor.wiring.cables(feed.links) == BUSY_CABLES[:-1]
    assert surveyor.wiring.describe(feed.links)["balanced"] == ["core1", "core2", "north", "south"]


def test_the_wiring_stays_one_object_while_nothing_changes():
    feed = Feed()
    surveyor = feed.surveyor()
    feed.losses(surveyor, slice(0, DAY))
    wiring = surveyor.wiring
    feed.losses(surveyor, slice(DAY, None))
    surveyor.overrule([], [])
    assert surveyor.survey() is wiring


def test_links_may_be_added_and_renamed_during_a_loss():
    feed = Feed(*EVENTS)
    surveyor = feed.surveyor()
    feed.losses(surveyor, slice(0, START + 9))
    feed.links = [link.replace("south", "sud") for link in feed.links]
    feed.add("sud:new", "sud:Gi0/2/5")

    surveyor.set_links(feed.links, np.r_[: len(feed.links) - 2, -1, -1])

    losses = feed.losses(surveyor, slice(START + 9, None))
    assert {place: entries[0][0] for place, entries in losses.items()} == dict.fromkeys(
        ["sud", "north:xe-0/0/1:in"], START + 9
    )
    assert len(surveyor.wiring.cables(feed.links)) == len(BUSY_CABLES)


def test_an_operator_adds_and_denies_cables():
    feed = Feed(event("loss", "village:sfp1"))
    surveyor, wrong = feed.surveyor(), ("south:Te0/0/0", "village:ether2")
    surveyor.overrule([STANDBY[::-1], wrong, ("east:1", "west:1")], [BUSY_CABLES[-1]])
    assert surveyor.wiring.cables(feed.links) == sorted([STANDBY, wrong])

    assert feed.losses(surveyor) == {}
    displaced = {BUSY_CABLES[-1], ("core2:xe-1/0/0", "south:Te0/0/0")}
    assert set(surveyor.wiring.cables(feed.links)) == {*BUSY_CABLES, STANDBY, wrong} - displaced
    surveyor.overrule([], [])
    assert surveyor.wiring.cables(feed.links) == BUSY_CABLES


def test_what_the_operator_said_is_saved():
    feed = Feed()
    surveyor = feed.surveyor()
    surveyor.overrule([STANDBY], [])
    surveyor = Surveyor.from_arrays(saved(surveyor))
    feed.losses(surveyor, slice(0, DAY))
    assert set(surveyor.wiring.cables(feed.links)) == {*BUSY_CABLES, STANDBY}


@pytest.mark.parametrize("links", [[], ["a", "b:c", "d:in", "d:out", "e:1:in"]])
def test_links_without_ports_cost_nothing(links):
    surveyor = Surveyor(links, 600)
    stretches = list(
        surveyor.process(600 * np.arange(500), np.ones((500, len(links))), {}, np.ones(500, bool))
    )
    assert [stretch for stretch, *_ in stretches] == [slice(0, 500)]
    assert Surveyor.from_arrays(saved(surveyor)).survey().describe(links)["cables"] == []
    assert sum(each.nbytes for each in saved(surveyor).values()) < 300
