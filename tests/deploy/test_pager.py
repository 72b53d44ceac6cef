from tests.deploy.pager import pager
from tests.deploy.snmp_router import FAULTS, ROUTERS
from tests.support import wait_for

SUMMARIES = {
    "down": ["r1:ge-0/0/3:in", "(school)", " down"],
    "flood": ["r2:ge-0/0/2:in (web shop) is flooded", "% of capacity"],
    "reroute": ["r3:ae0:in", "(to Frankfurt)", " down, and ", "Gbit/s moved to r3:ae1:in"],
    "saturation": ["r1:ge-0/0/1:in (hospital) is saturated", "97% of capacity"],
}


def test_each_fault_of_a_router_gives_one_right_page_and_one_resolution(tmp_path):
    with pager(tmp_path, poll_seconds=0.6) as (hook, relay):
        wait_for(lambda: min(map(relay.minute, ROUTERS)) > FAULTS[-1].end + 55, seconds=400)

    pages = [each["incident"] for each in hook.events if each["event"] == "paged"]
    for each in hook.events:
        print(each["event"], each["incident"]["id"], each["incident"]["summary"])
    assert [page["kind"] for page in pages] == [fault.kind for fault in FAULTS]
    for page in pages:
        assert all(part in page["summary"] for part in SUMMARIES[page["kind"]]), page["summary"]
    ended = [each["incident"] for each in hook.events if each["event"] == "resolved"]
    assert sorted((each["id"], each["closed_as"]) for each in ended) == [
        (page["id"], "recovered") for page in pages
    ]
