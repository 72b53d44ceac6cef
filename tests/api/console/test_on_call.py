"""Silencing a page, owning it and handing over, and forms that speak of their own fields."""

from playwright.sync_api import expect

from tests.api.console.steps import MARKUP, assert_no_markup_came_alive, incidents, open_page, open_tab, press
from tests.service import NET, create, ok, post, traffic


def test_a_page_is_owned_silenced_and_handed_over(any_page, service):
    page, (table, rest) = any_page, open_page(service)
    (incident,) = incidents(service, open=True)
    page.goto(service.url)
    press(page, "Silence 2 h")
    expect(page.get_by_text(f"Silenced incident {incident['id']} until")).to_be_visible()
    expect(page.get_by_role("table", name="Open pages")).to_have_count(0)
    press(page, "Undo")
    press(page, "Silence 2 h")
    expect(page.get_by_role("table", name="Open pages")).to_have_count(0)

    page.goto(f"{service.url}#/networks/net/incidents/{incident['id']}")
    press(page, "End the silence")
    press(page, "Add a note…")
    page.get_by_label("Note, for").fill(MARKUP)
    page.get_by_label("Your name").fill("<b>Åse</b>")
    page.get_by_role("dialog").get_by_role("button", name="Acknowledge").click()
    expect(page.get_by_role("dialog")).to_have_count(0)
    for tab in ("Overview", "Digest"):
        open_tab(page, tab)
        expect(page.get_by_text("Taken by <b>Åse</b>").first).to_contain_text(MARKUP)
        assert_no_markup_came_alive(page)

    page.get_by_role("link", name=incident["summary"]).click()
    press(page, "Silence…")
    page.get_by_label("Ports or devices").fill("[ab]\nr9")
    expect(page.get_by_role("dialog")).to_contain_text("Fits 2 links: a, bNo link's name fits 'r9'.")
    page.get_by_label("For how long").fill("soon")
    press(page, "Silence")
    expect(page.get_by_role("dialog")).to_contain_text("“For how long, or until when (UTC)” must be")
    page.get_by_label("For how long").fill("4h")
    press(page, "Silence")
    expect(page.get_by_text("Silenced by <b>Åse</b> until").first).to_be_visible()

    press(page, "Accept as normal…")
    table.values[rest, 0] = table.values[rest, 1] * 5 / 6
    post(service.http, table, rest)
    press(page, "Accept")
    expect(page.get_by_text("Nothing was accepted: it has recovered meanwhile.")).to_be_visible()


def test_dialogs_keep_up_with_their_data_and_name_their_limits(any_page, service):
    page = any_page
    create(service.http, groups=[{"name": "lab", "links": list("abcdefg")}], timezone="Europe/Oslo")
    post(service.http, traffic(1))
    page.goto(f"{service.url}#/networks/net/settings")
    for last in "gh":
        press(page, "Change lab")
        expect(page.get_by_role("dialog")).to_contain_text(f"No link's name fits '{last}'.")
        page.get_by_label("Link names").fill("\n".join([*"abcdef", chr(ord(last) + 1)]))
        if last == "h":
            page.get_by_label("Explained changes").select_option(label="Only listed")
        # The table looks the same after the first change, so only the reply shows that it was read again.
        with page.expect_response(lambda reply: reply.url.endswith("/standing")):
            press(page, "Save")
        expect(page.get_by_text("lab fits 6 links")).to_be_visible()
    expect(page.get_by_text("explained changes only listed")).to_be_visible()
    (group,) = ok(service.http.get(NET))["groups"]
    assert (group["links"][-1], group["page_explained"]) == ("i", False)

    press(page, "Change settings…")
    # In Firefox, `fill` adds to a number that is there.
    page.get_by_label("in per cent").press("Control+a")
    page.keyboard.type("60")
    press(page, "Save")
    expect(page.get_by_role("dialog")).to_contain_text("in per cent” must be above 0 and below 50.")
    page.goto(f"{service.url}#/networks/net/link?name=a")
    press(page, "Silence 2 h")
    expect(page.get_by_text("Silenced 1 link until")).to_be_visible()
    press(page, "Describe…")
    page.get_by_label("Capacity (Mbit/s)").fill("0")
    press(page, "Save")
    expect(page.get_by_role("dialog")).to_contain_text("“Capacity (Mbit/s)” must be above 0.")

    page.goto(f"{service.url}#/networks/net/maintenance")
    press(page, "Add a period…")
    page.get_by_label("Start (").fill("sun 02:00")
    page.get_by_label("End (").fill("04:00")
    page.get_by_label("Repeat").select_option("weekly")
    press(page, "Add period")
    expect(page.get_by_role("table", name="Maintenance periods")).to_contain_text("2 hAll linksEvery week")

    press(page, "Add a period…")
    page.get_by_label("Start (UTC)").fill("2024-01-10 02:00")
    page.get_by_label("End (UTC)").fill("04:00")
    press(page, "Add period")
    expect(page.get_by_role("table", name="Maintenance periods")).to_contain_text("02:002024-01-10 04:00")


def test_a_hasty_second_click_does_not_silence_the_page_that_moves_up(page, service):
    for name in ("one", "two"):
        open_page(service, name)
    page.goto(service.url)
    page.get_by_role("button", name="Silence 2 h").first.hover()
    page.clock.install()
    page.clock.pause_at(page.evaluate("Date.now() / 1000") + 1)
    for _ in range(2):
        page.mouse.down()
        page.mouse.up()
        expect(page.get_by_role("button", name="Silence 2 h")).to_have_count(1)
    press(page, "Acknowledge")
    expect(page.get_by_role("button", name="Acknowledge", pressed=True)).to_be_visible()
    assert ok(service.http.get("/v1/attention"))["open_pages"] == 1
