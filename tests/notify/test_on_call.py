"""A night on call: silencing a page, owning it, and handing over."""

from contextlib import contextmanager

import pytest

from linklens.detect.settings import DAY
from linklens.evaluate.datasets.isp import isp_traffic
from linklens.monitor.times import iso
from linklens.notify import notifier
from linklens.notify.receivers import Chat, PagerDuty
from linklens.notify.wording import details
from linklens.store import tokens
from tests.incident_traffic import change
from tests.notify.stand_ins import Clock, drain, mail_server, stand_in
from tests.notify.test_receivers import MARKUP, ROUTING_KEY, event
from tests.service import HOUR, NET, START, batch, create, listed, ok, post, scrape, service_client, traffic
from tests.support import wait_for

LINKS = [f"{port}:{way}" for port in ("r1:ge1", "r7:ge3", "r7:ge4") for way in ("in", "out")]
# Noon on the second Wednesday.
DEATH = 9 * 24 + 12


class Night:
    """The port r7:ge3 dies, and stays dead until `table` is changed."""

    def __init__(self, client, clock):
        self.client, self.clock, self.row = client, clock, 0
        self.table = traffic(15, LINKS, noise=0.005)
        self.table.values[DEATH:, 2:4] = 0
        create(client, unit="bit/s", alpha=1e-4, minimum_size=5e7, timezone="Europe/Oslo")

    def run_to(self, row):
        self.clock.now = START + row * HOUR + 60
        post(self.client, self.table, slice(self.row, row))
        self.row = row

    def post(self, path, **body):
        return ok(self.client.post(f"{NET}/{path}", json=body))

    def incident(self):
        return ok(self.client.get(f"{NET}/incidents/1"))

    def digest(self, since):
        return ok(self.client.get(f"{NET}/digest", params={"since": since}))


@contextmanager
def night(url, *receivers, until=DEATH + 2):
    clock = Clock(START)
    with service_client(url, clock=clock, receivers=receivers) as client:
        running = Night(client, clock)
        running.run_to(until)
        yield running
        for each in receivers:
            drain(client, each.name)


def reasons(hook):
    return [(each["event"], each["reason"]) for each in hook.events]


@pytest.mark.parametrize("target", [{"links": ["r7:ge3"]}, {"links": ["r7"]}, {"incident": 1}])
def test_a_silence_ends_a_firing_page_until_it_runs_out(sqlite_url, hook, target):
    with night(sqlite_url, hook.receiver()) as shift:
        shift.post("maintenance", start="now", end="2h", links=["r7"])
        other = shift.post("silences", links=["r1:ge1", "r9"])
        assert not shift.incident()["muted"]
        assert (other["fit"]["count"], other["fit"]["warnings"]) == (2, ["No link's name fits 'r9'."])

        silence = shift.post("silences", **target, end="110m", by="Anna")
        assert silence["silence"] == {"by": "Anna", "incidents": [1]}
        until = iso(shift.clock.now + 6600)
        assert shift.incident()["silenced"] == {"period": silence["id"], "until": until, "by": "Anna"}
        shift.run_to(DEATH + 4)
        assert not scrape(shift.client, "linklens_incident_open")
        shift.run_to(DEATH + 5)
        assert scrape(shift.client, "linklens_incident_open")
    assert reasons(hook) == [("paged", None), ("resolved", "muted"), ("paged", None)]


def test_a_page_that_outlasts_its_silence_is_still_its_owners(sqlite_url, hook):
    with night(sqlite_url, hook.receiver()) as shift:
        change(shift.client, "incidents/1", acknowledged=True)
        shift.post("silences", incident=1, end="10m")
        shift.run_to(DEATH + 4)
    assert reasons(hook)[2:] == [("resolved", "muted"), ("paged", None), ("updated", "acknowledged")]


def test_a_fault_that_ends_under_a_silence_is_heard_of_no_more(database_url, hook):
    with night(database_url, hook.receiver()) as shift:
        shift.post("silences", incident=1, end="10m")
        shift.table.values[:] = traffic(15, LINKS, noise=0.005).values
        shift.table.values[DEATH + 2 :, 0:2] = 0
        shift.run_to(DEATH + 6)
        assert shift.incident()["closed_as"] == "recovered"
        assert shift.client.post(f"{NET}/silences", json={"incident": 1}).status_code == 409
    assert hook.story == [(1, "paged"), (1, "resolved"), (2, "paged")]


def test_a_silence_holds_for_a_window_that_is_still_on_its_way(sqlite_url, hook):
    with night(sqlite_url, hook.receiver(), until=DEATH) as shift:
        shift.clock.now += HOUR
        shift.post("silences", links=["r7:ge3"])
        shift.run_to(DEATH + 1)
        assert shift.incident()["unpaged_because"].startswith("It is silenced")
    assert hook.events == []


def test_maintenance_recurs_and_a_fault_that_outlasts_it_pages(sqlite_url):
    with night(sqlite_url, until=24) as shift:
        period = shift.post("maintenance", start="wed 13:00", end="15:00", repeat="weekly", links=["r7:*"])
        assert (period["start"], period["fit"]["count"]) == ("2024-01-03T12:00:00Z", 4)
        shift.run_to(DEATH + 2)
        assert shift.incident()["muted_by"] == "maintenance"
        shift.run_to(DEATH + 3)
        assert shift.incident()["paged"] == "2024-01-10T14:00:00Z"
        (stored,) = ok(shift.client.get(f"{NET}/maintenance"))["maintenance"]
        assert [start[5:13] for start, _ in stored["occurrences"]] == ["01-03T12", "01-10T12", "01-17T12"]

        # On the next Sunday, Oslo has no two o'clock.
        shift.clock.now = START + 86 * DAY
        period = shift.post("maintenance", start="sun 02:00", end="04:00", repeat="weekly")
        assert period["occurrences"] == [["2024-04-07T00:00:00Z", "2024-04-07T02:00:00Z"]]
        too_long = shift.client.post(f"{NET}/maintenance", json={"start": 0, "end": "1d", "repeat": "daily"})
        assert too_long.status_code == 422 and "starts again" in too_long.json()["detail"]


def test_an_acknowledgement_reaches_every_receiver_once_and_stays_text(database_url, hook):
    with stand_in(202) as duty, mail_server() as mailbox:
        pager = PagerDuty(kind="pagerduty", name="duty", url=duty.url, routing_key=ROUTING_KEY)
        mail = Chat(kind="apprise", name="mail", url=f"{mailbox.url}&to=noc@example.com")
        with night(database_url, hook.receiver(), pager, mail) as shift:
            taken = change(shift.client, "incidents/1", acknowledged=True, note=MARKUP[:80], by="@Åse")
            shift.run_to(DEATH + 3)
            again = change(shift.client, "incidents/1", acknowledged=True, by="Bo")
            withdrawn = change(shift.client, "incidents/1", acknowledged=False)

    owners = [[x["acknowledged_by"], x["acknowledged_at"], x["note"]] for x in (taken, again, withdrawn)]
    assert owners == [["@Åse", "2024-01-10T14:01:00Z", MARKUP[:80]]] * 2 + [[None] * 3]
    assert reasons(hook) == [("paged", None), ("updated", "acknowledged"), ("updated", None)]
    assert hook.events[1]["incident"]["note"] == MARKUP[:80]
    assert [each["event_action"] for each in duty.events] == ["trigger", "acknowledge", "trigger"]
    assert len({each["dedup_key"] for each in duty.events}) == 1
    assert mailbox.story[1] == ("noc", "ACKNOWLEDGED")
    text = mailbox.mails[1][1].get_body(["plain"]).get_content()
    assert "by (at)Åse" in text and "Place: r7:ge3" in text and "@everyone" not in text and "<!" not in text


@pytest.mark.parametrize(
    ("url", "sent"), [("victorops://r@api", ["ACKNOWLEDGEMENT"]), ("signl4://secret", [])]
)
@pytest.mark.usefixtures("pager")
def test_an_acknowledgement_rings_no_other_pager(hook, url, sent):
    Chat(kind="apprise", name="pager", url=url).send(event("acknowledged"), None)
    assert [each["message_type"] for each in hook.events] == sent


def test_the_digest_has_the_pages_their_owners_and_the_fullest_ports(sqlite_url):
    with night(sqlite_url, until=DEATH) as shift:
        calm = shift.digest("12h")
        assert calm["lines"] == []
        assert (
            calm["headline"] == "Calm: no page, 0 listed changes. (Wed 10 Jan 01:01 to Wed 10 Jan 13:01 CET)"
        )

        create(shift.client, groups=[{"name": "lab", "links": ["r1"], "action": "list"}])
        change(shift.client, "links", links=[{"name": "r7:ge4", "capacity": 4e8, "description": "Oslo"}])
        shift.table.values[DEATH + 2, 0] = 0
        shift.run_to(DEATH + 6)
        change(shift.client, "incidents/1", acknowledged=True, note="optic ordered", by="Anna")
        sections = {each["title"]: each["entries"] for each in shift.digest("08:00")["sections"]}
        shift.clock.now += DAY
        assert "Calm" not in (headline := shift.digest("1h")["headline"]) and "feed has stopped" in headline

    assert [(x["incident"], x["remark"]) for x in sections["Still open"]] == [
        (1, "Critical. Taken by Anna: optic ordered")
    ]
    assert [(x["incident"], x["remark"]) for x in sections["Worth a look"]] == [
        (2, "Its group is only listed")
    ]
    peak = shift.table.values[DEATH - 5 : DEATH + 6, 5].max() / 4e8
    assert [x["text"] for x in sections["Fullest ports"]] == [f"r7:ge4:out (Oslo) reached {peak:.0%}"]


def wiring_news(client, clock, since="1h"):
    clock.now += 60
    sections = ok(client.get(f"{NET}/digest", params={"since": since}))["sections"]
    clock.now += 2 * HOUR
    return next((x for x in sections if x["title"] == "Wiring"), None)


def test_the_digest_tells_of_the_wiring_whatever_changed_it_and_the_map_keeps_its_layout(database_url):
    table, _ = isp_traffic(1, 0, START, [])
    clock, day = Clock(START + 2 * DAY), DAY // table.window_seconds
    with service_client(database_url, clock=clock) as client:
        create(client, window_seconds=table.window_seconds, unit="bit/s")
        assert ok(client.get(f"{NET}/digest"))["gist"] == "No page, 0 listed changes. There is no window yet."
        ok(client.post(f"{NET}/import", json=batch(table, slice(2 * day))))
        ok(client.post(f"{NET}/import/finish"))
        topology, wiring = ok(client.get(f"{NET}/topology")), wiring_news(client, clock, "10d")
        members = sum(map(len, topology["bundles"].values()))
        assert len(wiring["entries"]) + wiring["more"] == len(topology["cables"]) + members > 3

        whole = ok(client.get(f"{NET}/map"))["devices"]
        (cable,) = [each for each in topology["cables"] if "village:sfp1" in each]
        create(client, window_seconds=table.window_seconds, not_cables=[cable])
        assert [x["text"] for x in wiring_news(client, clock)["entries"]] == [
            f"Gone: the cable {' – '.join(cable)}"
        ]

    with service_client(database_url, clock=clock) as client:
        assert ok(client.get(f"{NET}/map"))["devices"] == [x for x in whole if x["name"] != "village"]
        post(client, table, slice(2 * day, 2 * day + 1))
        assert wiring_news(client, clock) is None


def test_the_digest_tells_of_a_cable_that_moved_in_imported_history(sqlite_url):
    table = traffic(
        4, [f"r{number}:a:{way}" for number in (1, 2, 3) for way in ("in", "out")], 600, noise=0.2
    )
    table.values[:288, 2:4], table.values[288:, 4:] = table.values[:288, 1::-1], table.values[288:, 1::-1]
    clock = Clock(START + 4 * DAY)
    with service_client(sqlite_url, clock=clock) as client:
        create(client, window_seconds=600, unit="bit/s")
        ok(client.post(f"{NET}/import", json=batch(table)))
        told = [each["text"] for each in wiring_news(client, clock, "49h")["entries"]]
    assert told == ["Gone: the cable r1:a – r2:a", "Found: the cable r1:a – r3:a"]


def test_the_digest_leads_with_the_newest_of_the_gravest_pages(sqlite_url):
    with night(sqlite_url, until=DEATH) as shift:
        shift.table.values[DEATH + 3 :, 0:2] = 0
        shift.run_to(DEATH + 5)
        shift.clock.now += 600
        assert [each["incident"] for each in shift.digest("1d")["sections"][0]["entries"]] == [2, 1]
        change(shift.client, "incidents/2", acknowledged=True)
        assert [each["incident"] for each in shift.digest("1d")["sections"][0]["entries"]] == [1, 2]
        assert shift.digest("1m")["gist"] == "No page, 0 listed changes, 2 still open."
        assert ok(shift.client.get(f"{NET}/windows/2024-01-10T12:30Z/similar"))
        assert "there is no window at" in shift.client.get(f"{NET}/windows/2h ago/similar").text


def test_a_page_from_the_last_window_of_a_period_is_in_the_next_digest(sqlite_url):
    with night(sqlite_url, until=DEATH + 1) as shift:
        assert shift.incident()["paged_at"] == "2024-01-10T13:01:00Z"
        shift.table.values[:] = traffic(15, LINKS, noise=0.005).values
        shift.run_to(DEATH + 4)
        assert shift.digest("2024-01-10T13:00Z")["gist"].startswith("1 page")


def test_deleting_a_period_that_repeats_keeps_its_past_until_it_is_deleted_again(sqlite_url):
    with night(sqlite_url, until=24) as shift:
        period = shift.post("maintenance", start="13:00", end="15:00", repeat="daily", links=["r7"])
        shift.table.values[DEATH + 1 : DEATH + 24] = traffic(15, LINKS).values[DEATH + 1 : DEATH + 24]
        shift.run_to(DEATH + 5)
        ok(shift.client.delete(f"{NET}/maintenance/{period['id']}"))
    with service_client(sqlite_url, clock=shift.clock) as shift.client:
        shift.run_to(DEATH + 25)
        first, second = listed(shift.client, "incidents")
        assert (first["muted_by"], second["paged"]) == ("maintenance", "2024-01-11T12:00:00Z")
        (stored,) = ok(shift.client.get(f"{NET}/maintenance"))["maintenance"]
        assert stored["occurrences"][-1][1] == "2024-01-10T14:00:00Z" < stored["stopped"]
        ok(shift.client.delete(f"{NET}/maintenance/{period['id']}"))
        assert not shift.incident()["muted"]


def test_a_digest_stays_text_in_chat_and_mail(sqlite_url):
    with night(sqlite_url) as shift:
        change(shift.client, "incidents/1", acknowledged=True, note="@all **a** _b_ ~c~ [d](e) <f> g_h")
        lines = details({"incident": {"digest": shift.digest("1d")}})
    assert lines[1].endswith("(at)all ∗∗a∗∗ ˍb_ ∼c∼ (d)(e) ‹f> g_h)")


def test_replicas_send_each_digest_once(database_url, hook, monkeypatch):
    monkeypatch.setattr(notifier, "WATCH_SECONDS", 0.02)
    with stand_in(202) as duty:
        options = {"url": f"{duty.url}/v2/enqueue", "routing_key": ROUTING_KEY, "severities": []}
        daily = hook.receiver(digest="08:00", severities=[])
        receivers = [daily, PagerDuty(kind="pagerduty", name="duty", digest="thu 08:00", **options)]
        with night(database_url) as shift:
            pass
        with (
            service_client(database_url, clock=shift.clock, receivers=receivers) as one,
            service_client(database_url, clock=shift.clock, receivers=receivers),
        ):
            wait_for(lambda: hook.events and duty.events)
            shift.clock.now += DAY
            wait_for(lambda: hook.events[1:] and duty.events[1:])
            shift.clock.now += 3 * DAY
            wait_for(lambda: hook.events[2:])
            drain(one)
            assert len(listed(one, "incidents")) == 1

    periods = [(x["event"], x["incident"]["start"][8:16], x["incident"]["end"][8:16]) for x in hook.events]
    assert periods == [("digest", f"{x}T07:00", f"{y}T07:00") for x, y in (("09", 10), (10, 11), (11, 14))]
    _, week = duty.events
    assert "event_action" not in week and "04 Jan 08:00 to Thu 11 Jan 08:00" in week["payload"]["summary"]
    assert "Nobody took it" in week["payload"]["custom_details"]["digest"][1]


def test_a_token_names_the_owner_and_one_that_only_reads_changes_nothing(sqlite_url):
    with night(sqlite_url) as shift:
        client, secrets = shift.client, {scope: tokens.new_secret() for scope in ("read", "write")}
        for scope, secret in secrets.items():
            tokens.add(client.app.service.database, tokens.Grant(f"{scope[:4]}er", scope), secret)
        client.headers["Authorization"] = f"Bearer {secrets['write']}"
        wait_for(lambda: client.get("/v1/access").json().get("name"))
        assert change(client, "incidents/1", acknowledged=True, by="Bo")["acknowledged_by"] == "Bo (writer)"
        silence = shift.post("silences", incident=1)
        assert silence["silence"]["by"] == "writer"

        client.headers["Authorization"] = f"Bearer {secrets['read']}"
        refused = [
            client.post(f"{NET}/silences", json={"links": ["r1"]}),
            client.post(f"{NET}/maintenance", json={"start": "now", "end": "1h"}),
            client.delete(f"{NET}/maintenance/{silence['id']}"),
            client.patch(f"{NET}/incidents/1", json={"acknowledged": True, "note": "mine"}),
        ]
        assert {each.status_code for each in refused} == {403}
        assert ok(client.get(NET))["state"]["refusals"] is None
        assert "Taken by Bo (writer). Silenced by writer" in shift.digest("1d")["lines"][1]


def test_accepting_a_port_that_is_back_leaves_it_watched(sqlite_url):
    table = traffic(9, LINKS, window_seconds=600, noise=0.005)
    table.values[-12:-8, 2] = table.values[-3:, 2] = 0
    with service_client(sqlite_url) as client:
        create(client, window_seconds=600, unit="bit/s", alpha=1e-4, minimum_size=5e7)
        post(client, table, slice(-7))
        incident = ok(client.get(f"{NET}/incidents/1"))
        assert (incident["open"], incident["calm_since"]) == (True, iso(table.times[-8]))
        assert ok(client.post(f"{NET}/incidents/1/accept"))["closed_as"] == "recovered"
        post(client, table, slice(-7, None))
        assert len(listed(client, "incidents", paged=True)) == 2
