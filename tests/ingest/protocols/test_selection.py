import pytest
from pydantic import TypeAdapter, ValidationError

from linklens.cli.data.sources import Source
from linklens.ingest.protocols.memo import Memo
from linklens.ingest.protocols.selection import MetricRule, Nameless, Selection
from linklens.ingest.samples import Drop, key_link
from tests.ingest.feeds import snmp

NODE = "node_network_receive_bytes_total"


def name(metric, labels, selection=None):
    key = (selection or Selection()).meaning(metric, labels)
    return Drop.BAD_NAME if isinstance(key, Nameless) else key if isinstance(key, Drop) else key_link(key)


@pytest.mark.parametrize(
    ("metric", "labels", "expected"),
    [
        ("ifHCInOctets", snmp(), "r1:xe-0/0/0:in"),
        ("ifOutOctets", snmp(), "r1:xe-0/0/0:out"),
        ("ifHCInOctets", snmp(ifIndex="530", ifAlias="edited", replica="b"), "r1:xe-0/0/0:in"),
        ("ifHCInOctets", snmp(ifName=""), "r1:Ethernet xe-0/0/0:in"),
        ("ifHCInOctets", {"agent_host": "10.0.0.1", "host": "poller", "ifIndex": "3"}, "10.0.0.1:3:in"),
        ("ifHCInOctets", {"source": "r1", "index": "3"}, "r1:3:in"),
        ("ifHCInOctets", snmp("Zu\u0308rich\u00a01"), "r1:Z\u00fcrich 1:in"),
        (NODE, {"instance": "web:9100", "device": "eth0"}, "web:9100:eth0:in"),
        (NODE, {"instance": "web:9100", "device": "lo"}, Drop.NOT_SELECTED),
        (NODE, {"instance": "web:9100", "device": "veth12ab34c"}, Drop.NOT_SELECTED),
        ("net_bytes_sent", {"host": "web", "interface": "eth0"}, "web:eth0:out"),
        ("ifInUnknownProtos", snmp(), Drop.NOT_SELECTED),
        ("ifHCInOctets", {"instance": "r1"}, Drop.BAD_NAME),
        ("ifHCInOctets", snmp("a\nb"), Drop.BAD_NAME),
        ("ifHCInOctets", snmp("x" * 194), f"r1:{'x' * 194}:in"),
        ("ifHCInOctets", snmp("x" * 195), Drop.BAD_NAME),
        ("ifHCInOctets", snmp("{instance}"), "r1:{instance}:in"),
    ],
)
def test_default_names(metric, labels, expected):
    assert name(metric, labels) == expected


def test_a_selection_comes_from_json():
    adapter = TypeAdapter(Selection)
    rules = [
        {"metric": "sessions", "link": "{site|region} sessions", "kind": "gauge", "match": {"job": "fw-*"}},
        {"metric": "sessions"},
    ]
    selection = adapter.validate_python({"metrics": rules, "exclude": ["lab *"]})
    assert name("sessions", {"job": "fw-1", "region": "eu"}, selection) == "eu sessions"
    assert name("sessions", {"job": "fw-1", "site": "lab"}, selection) == Drop.NOT_SELECTED
    assert name("sessions", {"job": "vpn", "a": "1"}, selection) == "sessions{a=1,job=vpn}"
    assert name("ifHCInOctets", snmp(), selection) == Drop.NOT_SELECTED
    again = adapter.validate_json(adapter.dump_json(selection))
    assert (again, hash(again)) == (selection, hash(selection))


def test_a_match_on_the_command_line_narrows_extra_rules_and_collectors_alike():
    base = Selection(extra_metrics=(MetricRule("acme", "{instance}"),))
    narrowed = Source(["http://127.0.0.1"], matchers=["instance=r1"])._selection(base)
    found = [
        name(metric, snmp(instance=device), narrowed)
        for device in ("r1", "r2")
        for metric in ("acme", "ifHCInOctets")
    ]
    assert found == ["r1", "r1:xe-0/0/0:in", Drop.NOT_SELECTED, Drop.NOT_SELECTED]


def test_the_default_leaves_out_container_devices_and_no_city():
    assert [Selection().selects(link) for link in ("web:cali12ab:in", "SEA:california")] == [False, True]


def test_include_narrows_the_default_metrics():
    selection = Selection(include=("r1:xe-*",))
    assert name("ifHCInOctets", snmp("xe-1"), selection) == "r1:xe-1:in"
    assert name("ifHCInOctets", snmp("ge-1"), selection) == Drop.NOT_SELECTED


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"metrics": [{"metric": "m", "link": "{a"}]}, "braces"),
        ({"metrics": [{"metric": "m", "link": "{a|}"}]}, "braces"),
        ({"metrics": [{"metric": ""}]}, "1 to 200 characters"),
        ({"metrics": [{"metric": "m", "bits": 16}]}, "32 or 64"),
        ({"metrics": [{"metric": "m", "lnik": "{a}"}]}, "lnik"),
        ({"exclude": ["x"] * 201}, "limit is 200"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(ValidationError, match=message):
        TypeAdapter(Selection).validate_python(settings)


def test_the_memo_is_bounded_and_kept_apart_by_selection():
    memo, other = Memo(most=1000), Selection(include=("a",))
    assert memo.recall(Selection(), [7, 8, 7], str) == ["0", "1", "0"]
    assert memo.recall(other, [8], str) == ["0"]
    assert memo.recall(Selection(), [8], str) == ["1"]
    memo.recall(other, list(range(1000)), str)
    assert memo.recall(Selection(), [8], str) == ["0"]
