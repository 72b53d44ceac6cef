"""One port, as each collector sends it."""

import pytest
from pydantic import TypeAdapter

from linklens.ingest.counters.bulk import samples_to_table
from linklens.ingest.facts import LinkFacts
from linklens.ingest.protocols.advice import advise
from linklens.ingest.protocols.batch import Batch
from linklens.ingest.protocols.selection import DEFAULT_METRICS, MetricRule, Selection
from linklens.ingest.samples import Samples
from tests.ingest.feeds import START, snappy, version_1, version_2

POLLS = range(0, 660, 60)
# What rises by so much a second. Any other value stands still.
IN, OUT, PACKETS, ERRORS, DISCARDS = 5e7, 1e7, 6e4, 2.0, 3.0
FACTS = LinkFacts("to Oslo", 1e10, "up", "down")


def if_mib(form):
    counters = {"ifHCInOctets": IN, "ifHCOutOctets": OUT, "ifHCInUcastPkts": PACKETS - 30}
    counters |= {"ifHCInMulticastPkts": 20.0, "ifHCInBroadcastPkts": 10.0, "ifInErrors": ERRORS}
    counters |= {"ifInDiscards": DISCARDS, "ifInUnknownProtos": 1.0}
    facts = {"ifHighSpeed": 10_000, "ifSpeed": 2**32 - 1, "ifAdminStatus": 1, "ifOperStatus": 2}
    named = {form.format(name): rate for name, rate in counters.items()}
    return named | {form.format(name).removesuffix("_total"): value for name, value in facts.items()}


def named(prefix, names, **others):
    metrics = dict(zip(names.split(), (IN, OUT, PACKETS, ERRORS, DISCARDS), strict=True)) | others
    return {prefix + name: value for name, value in metrics.items()}


def openconfig(prefix, mark="_"):
    counters = "counters/in_octets counters/out_octets counters/in_unicast_pkts counters/in_errors"
    words = {"description": "to Oslo", "admin_status": "UP", "oper_status": "LOWER_LAYER_DOWN"}
    metrics = named(prefix, f"{counters} counters/in_discards", port_speed="oc-eth:SPEED_10GB", **words)
    return {name.replace("_", mark): value for name, value in metrics.items()}


SNMP = {"ifName": "et1", "ifIndex": "7", "ifAlias": "to Oslo"}
GNMIC = {"source": "sw1:57400", "interface_name": "et1", "instance": "gnmic:9804"}
PROMETHEUS = {
    "snmp_exporter": (if_mib("{}"), SNMP | {"instance": "sw1"}),
    "Alloy": (if_mib("{}"), SNMP | {"instance": "alloy", "job": "integrations/snmp/sw1"}),
    "OpenTelemetry": (if_mib("{}_total"), SNMP | {"instance": "sw1", "job": "snmp"}),
    "Telegraf": (
        if_mib("interface_{}"),
        SNMP | {"instance": "poller:9273", "host": "poller", "source": "sw1"},
    ),
    "gnmic": (openconfig("gnmic_oc_interfaces_interface_state_"), GNMIC),
    "junos_exporter": (
        named(
            "junos_interface_",
            "receive_bytes transmit_bytes receive_packets_total receive_errors receive_drops",
            **{"speed": 10**10, "admin_up": 1, "up": 0, "IPv6_receive_bytes_total": 5.0},
        ),
        {"instance": "exporter", "target": "sw1", "name": "et1", "description": "to Oslo"},
    ),
    "mktxp": (
        named(
            "mktxp_interface_",
            "rx_byte_total tx_byte_total rx_packet_total rx_error_total rx_drop_total",
            **{"rate": 10_000, "disabled": 0, "running": 0, "comment_info": {"comment": "to Oslo"}},
        ),
        {"instance": "exporter", "routerboard_name": "sw1", "routerboard_address": "10.0.0.1", "name": "et1"},
    ),
    "node_exporter": (
        named(
            "node_network_",
            "receive_bytes_total transmit_bytes_total "
            "receive_packets_total receive_errs_total receive_drop_total",
            speed_bytes=10**10 // 8,
            info={"ifalias": "to Oslo", "adminstate": "up", "operstate": "down"},
        ),
        {"instance": "sw1", "device": "et1"},
    ),
}
GNMI = {"host": "poller", "source": "sw1", "name": "et1", "path": "/interfaces/interface/state"}
LINES = {
    "snmp": (if_mib("{}"), {"source": "sw1", "ifName": "et1", "ifAlias": r"to\ Oslo"}),
    "gnmi": ({name.split("/")[-1]: value for name, value in openconfig("").items()}, GNMI),
    "gnmi with dashes": (openconfig("state/", "-"), GNMI),
    "gnmic": (openconfig("/interfaces/interface/state/", "-"), GNMIC),
}


def at(value, second):
    return 10**9 + int(value * second) if isinstance(value, float) else value


def remote_write(*ports, encode=version_1):
    """Words go into a label, of a series that is 1."""
    series = []
    for metrics, labels in ports:
        for name, value in metrics.items():
            if isinstance(value, str):
                value = {name.rpartition("state_")[2]: value}
            more, value = (value, 1) if isinstance(value, dict) else ({}, value)
            points = [((START + second) * 1000, at(value, second)) for second in POLLS]
            series.append(({"__name__": name.replace("/", "_")} | labels | more, points))
    kind = "application/x-protobuf" + ";proto=io.prometheus.write.v2.Request" * (encode is version_2)
    return Batch("remote-write", kind, None, snappy(encode(series)))


def lines(metrics, tags, measurement="ports"):
    def line(second):
        values = (
            f'"{each}"' if isinstance(each, str) else f"{at(each, second)}u" for each in metrics.values()
        )
        head = ",".join([measurement, *map("=".join, tags.items())])
        return f"{head} {','.join(map('='.join, zip(metrics, values, strict=True)))} {START + second}"

    return Batch("influx", "s", None, "\n".join(map(line, POLLS)).encode())


def read(batch, selection=None):
    """By way of the stored form."""
    samples = batch.parse(selection or Selection(), START)
    return samples_to_table(Samples.from_bytes(samples.to_bytes()), 600)[0]


@pytest.mark.parametrize(
    "batch",
    [
        *(pytest.param(remote_write(port), id=name) for name, port in PROMETHEUS.items()),
        pytest.param(remote_write(PROMETHEUS["gnmic"], encode=version_2), id="version 2"),
        *(pytest.param(lines(*port), id=f"lines of {name}") for name, port in LINES.items()),
    ],
)
def test_a_port_comes_whole_with_no_configuration(batch):
    table = read(batch)
    assert (table.links, table.values.round().tolist()) == (
        ("sw1:et1:in", "sw1:et1:out"),
        [[8 * IN, 8 * OUT]],
    )
    assert [each[0, 0] for each in table.signals.values()] == pytest.approx([PACKETS, ERRORS, DISCARDS])
    assert table.facts == dict.fromkeys(table.links, FACTS)


def test_telegrafs_net_plugin():
    metrics = named("", "bytes_recv bytes_sent packets_recv err_in drop_in", speed=1000)
    table = read(lines(metrics, {"host": "web", "interface": "eth0"}, "net"))
    assert [each[0, 0] for each in table.signals.values()] == pytest.approx([PACKETS, ERRORS, DISCARDS])
    assert table.facts["web:eth0:in"].capacity == 1e9


def test_devices_and_sub_interfaces_stay_apart_and_other_branches_out():
    counter = "interfaces_interface_{}state_counters_in_octets"
    sub = "subinterfaces_subinterface_"
    ports = [
        *(
            ({"ifHCInOctets": IN}, SNMP | {"instance": "alloy", "job": f"integrations/snmp/{name}"})
            for name in "ab"
        ),
        *(({counter.format(""): IN}, GNMIC | {"source": f"lab:{port}"}) for port in (7001, 7002)),
        ({counter.format(sub): IN, counter.format(sub + "ipv6_"): OUT}, GNMIC | {"subinterface_index": "0"}),
        ({"radius_in_octets": IN, "job:ifHCInOctets": IN}, {"instance": "aaa", "name": "x"}),
    ]
    assert read(remote_write(*ports)).links == (
        "a:et1:in", "b:et1:in", "lab:7001:et1:in", "lab:7002:et1:in", "sw1:et1.0:in",
    )  # fmt: skip


@pytest.mark.parametrize(
    ("high", "low", "capacity"),
    [(2, 1_544_000, 1.544e6), (0, 64_000, 64_000), (10_000, 10**10 % 2**32, 1e10), (1000, 0, 1e9)],
)
def test_the_finer_speed_counts_unless_it_has_overflowed(high, low, capacity):
    metrics = {"ifHCInOctets": 1e3, "ifHighSpeed": high, "ifSpeed": low}
    assert read(remote_write((metrics, SNMP | {"instance": "r1"}))).facts["r1:et1:in"].capacity == capacity


def test_rules_of_ones_own_replace_the_collectors_and_still_bring_the_rest_of_a_port():
    batch = remote_write(PROMETHEUS["snmp_exporter"], PROMETHEUS["mktxp"])
    table = read(batch, Selection((MetricRule("ifHCInOctets", "port {ifIndex}"),)))
    assert (table.links, table.facts, list(table.signals)) == (
        ("port 7",), {"port 7": FACTS}, ["packets", "errors", "discards"],
    )  # fmt: skip
    assert read(remote_write(PROMETHEUS["mktxp"]), Selection(DEFAULT_METRICS[:-1])).links == ()


def test_an_extra_rule_goes_before_the_collectors_and_leaves_them_the_rest():
    selection = Selection(extra_metrics=(MetricRule("ifHCInOctets", "port {ifIndex}"),))
    batch = remote_write(PROMETHEUS["snmp_exporter"])
    table, (_, outbound) = read(batch, selection), read(batch).links
    assert table.facts == {"port 7": FACTS, outbound: FACTS}
    assert table.signals["packets"][0, 0] == read(batch).signals["packets"][0, 0]


ACME = {"box": "fw1", "slot": "2", "instance": "poller", "job": "acme"}


@pytest.mark.parametrize(
    ("batch", "example", "links"),
    [
        (
            remote_write(
                ({"go_memstats_alloc_bytes": 5.0, "up": 1}, {"instance": "poller"}),
                *(
                    ({"acme_port_rx_bytes": IN, "acme_port_tx_bytes": OUT}, ACME | {"slot": slot})
                    for slot in "12"
                ),
            ),
            'acme_port_rx_bytes{box="fw1", instance="poller", job="acme", slot="1"}',
            {
                f"poller:{slot}:{way}": 8 * rate
                for slot in "12"
                for way, rate in {"in": IN, "out": OUT}.items()
            },
        ),
        (
            lines(
                {"bytes_received": IN, "temperature": 40}, {"source": "xr1", "interface_name": "Hu0"}, "stats"
            ),
            'stats_bytes_received{interface_name="Hu0", source="xr1"}',
            {"xr1:Hu0:in": 8 * IN},
        ),
        (lines({"rx_bits": IN}, {"host": "fw"}, "wan"), 'wan_rx_bits{host="fw"}', {"fw:in": IN}),
        (lines({"load": 40}, {"host": "web"}, "system"), 'system_load{host="web"}', {"web": 40}),
    ],
)
def test_the_rule_that_is_offered_for_an_unknown_feed_reads_it(batch, example, links):
    advice = advise(batch, START, True, Selection(exclude=("lab*",)))
    advised = TypeAdapter(Selection).validate_python(advice.settings["selection"])
    table, others = read(batch, advised), remote_write(*PROMETHEUS.values())
    assert read(others, advised).links == read(others).links != ()
    assert advised.exclude == ("lab*",)
    assert read(batch).links == ()
    assert advice.examples[0] == example
    assert dict(zip(table.links, table.values[0].round().tolist(), strict=True)) == links
