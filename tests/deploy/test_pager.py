from tests.deploy.pager import pager
from tests.deploy.snmp_router import FAULTS, ROUTERS
from tests.support import wait_for

# By the fault's kind: that of its page, its place, and parts of its summary.
PAGES = {
    "down": ("down", ["r1:ge-0/0/3"], ["(school) is down"]),
    "errors": ("errors", ["r1:xe-r2", "r2:xe-r1"], ["r1:xe-r2:in (to r2) has errors", "from r2:xe-r1"]),
    "flood": ("flood", ["r2:ge-0/0/2"], ["r2:ge-0/0/2:in (web shop) is flooded", "% of capacity"]),
    "reroute": ("reroute", ["r3:ae0"], ["r3:ae0 (to Frankfurt) is down, and ", "Gbit/s moved to r3:ae1"]),
    "flapping": ("down", ["r2:ge-0/0/3"], ["(school) is flapping"]),
    "saturation": ("saturation", ["r1:ge-0/0/1"], ["(hospital) is saturated", "97% of capacity"]),
    "dark": ("down", ["r3"], ["r3 is dark: its 2 neighbours have lost their cables to it"]),
}


def test_each_fault_of_a_router_gives_one_right_page_and_one_resolution(tmp_path):
    with pager(tmp_path, hurried=True) as (hook, relay):
        wait_for(lambda: min(map(relay.minute, ROUTERS)) > FAULTS[-1].end + 55, seconds=400)
        wait_for(lambda: sum(each["event"] == "resolved" for each in hook.events) >= len(FAULTS), seconds=30)

    pages = [each["incident"] for each in hook.events if each["event"] == "paged"]
    for each in hook.events:
        print(each["event"], each["incident"]["id"], each["incident"]["summary"])
    ended = {each["incident"]["id"]: each["incident"] for each in hook.events if each["event"] == "resolved"}
    assert [page["place"] for page in pages] == [PAGES[fault.kind][1] for fault in FAULTS]
    assert [(number, each["closed_as"]) for number, each in sorted(ended.items())] == [
        (number, "recovered") for number in sorted(page["id"] for page in pages)
    ]
    for fault, page in zip(FAULTS, pages, strict=True):
        (kind, _, parts), last = PAGES[fault.kind], ended[page["id"]]
        assert last["kind"] == kind and all(part in last["summary"] for part in parts), last["summary"]
