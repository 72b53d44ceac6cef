"""The opening page, the first commands, signing in and the API page."""

import os
import re
import shlex
import signal
import subprocess

from playwright.sync_api import expect

from tests.api.console.steps import new_token, open_page, press, sign_in, until_now
from tests.forked_service import ForkedService
from tests.service import create, invoke, listed, post, write_traffic
from tests.support import program


def command(page, title):
    return page.get_by_role("region", name=title).inner_text()


def test_it_opens_on_what_needs_attention(page, service):
    for number in range(60):
        if number in (27, 56):
            open_page(service, f"net{number:02}")
        else:
            create(service.http, f"net{number:02}")
    (incident,) = listed(service.http, "incidents", "net27", open=True)
    page.goto(service.url)
    expect(page.get_by_role("heading", level=1)).to_have_text("2 of 60 networks need attention")
    expect(page.get_by_role("table", name="Open pages").get_by_text(incident["summary"])).to_have_count(2)
    rows = page.get_by_role("table", name="Networks").locator("tbody tr")
    expect(rows).to_contain_text(["net27Paging", "net56Paging", "net00Empty"])
    expect(page.locator("main .good")).to_have_count(0)

    page.get_by_label("Find a network").press_sequentially("T5")
    expect(rows).to_contain_text(["net56", "net50"])
    expect(rows).to_have_count(10)
    page.get_by_role("button", name="Acknowledge").first.click()
    expect(page.get_by_role("button", name="Acknowledge", pressed=True)).to_have_count(1)


def test_the_first_commands_work_in_turn_with_the_recommended_token(page, service, tmp_path, monkeypatch):
    new_token(service, "read")
    page.goto(service.url)
    secret = new_token(service, page.get_by_text("linklens token create").last.inner_text().split()[-1])
    sign_in(page, secret)
    monkeypatch.setenv("LINKLENS_TOKEN", secret)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("linklens.cli.server.demo._WEEKS", 2)
    write_traffic(tmp_path / "traffic.csv", until_now(9))
    program("curl")

    subprocess.run(["sh", "-c", command(page, "Post a window")], capture_output=True, check=True)
    expect(page.get_by_role("row", name="example")).to_contain_text(re.compile(r"Warming.*after \d+ more"))
    for title in ("Replay a file", "Or try synthetic traffic"):
        result = invoke(*shlex.split(command(page, title))[1:])
        assert result.exit_code == 0, result.output
    expect(page.get_by_role("row", name="replayed")).to_contain_text("Normal")
    expect(page.get_by_role("table", name="Networks").get_by_role("link", name="isp-demo")).to_be_visible()


def test_an_empty_networks_trial_leaves_it_empty_for_the_import(page, service, tmp_path, monkeypatch):
    create(service.http)
    monkeypatch.chdir(tmp_path)
    table = until_now(2)
    write_traffic(tmp_path / "traffic.csv", table)
    program("curl")
    page.goto(f"{service.url}#/networks/net")
    trial, importing = command(page, "Post a window"), command(page, "Import a file")

    reply = subprocess.run(["sh", "-c", trial], capture_output=True, check=True)
    result = invoke(*shlex.split(importing)[1:])

    assert b'"warming"' in reply.stdout and result.exit_code == 0, result.output
    assert service.http.get("/v1/networks/net").json()["links"] == list(table.links)


def test_a_read_only_token_sees_no_enabled_action(any_page, service):
    page = any_page
    open_page(service)
    create(service.http, groups=[{"name": name, "links": [name]} for name in "ef"])
    service.http.post("/v1/networks/net/maintenance", json={"start": 0, "end": 1})
    service.http.post("/v1/networks/net/models/retrain")
    (incident,) = listed(service.http, "incidents", open=True)
    secret = new_token(service, "read")
    page.goto(service.url)
    sign_in(page, secret)
    # These only choose what is shown.
    enabled = page.locator("main button:enabled:not([role=group] *, [title])").filter(has_not_text="Skip")
    for path, action in {
        "": "Acknowledge",
        f"networks/net/incidents/{incident['id']}": "Accept as normal",
        "networks/net/link?name=a": "Describe",
        "networks/net/review": "Yes, it is real",
        "networks/net/families": "Mute",
        "networks/net/maintenance": "Delete",
        "networks/net/models": "Roll back",
        "networks/net/settings": "Move up",
    }.items():
        page.goto(f"{service.url}#/{path}")
        expect(page.get_by_role("button", name=action).first).to_be_disabled()
        assert enabled.all_inner_texts() == [], path


def test_a_service_that_hangs_brings_the_red_bar(page, sqlite_url):
    with ForkedService(sqlite_url) as service:
        create(service.http)
        post(service.http, until_now(9))
        page.clock.install()
        page.goto(service.url)
        expect(page.get_by_text("1 normal")).to_be_visible()
        os.kill(service.process.pid, signal.SIGSTOP)
        page.clock.run_for(15_000)
        expect(page.get_by_role("alert")).to_contain_text("The service is not answering.")
        expect(page.get_by_role("main")).to_have_css("filter", "grayscale(1)")
        os.kill(service.process.pid, signal.SIGCONT)
        expect(page.locator("#outage")).to_be_empty()


def test_the_api_page_needs_no_other_host_and_its_example_runs(page, service):
    strangers = []
    page.route(
        lambda url: not url.startswith(service.url),
        lambda route: (strangers.append(route.request.url), route.abort()),
    )
    page.goto(service.url)
    page.get_by_role("link", name="API").click()
    operation = page.locator(".opblock-post").first
    operation.get_by_text("Post Windows").click()
    press(page, "Execute")
    expect(operation.locator(".live-responses-table tbody .response-col_status")).to_have_text("200")
    assert len(listed(service.http, "verdicts", "example")) == 1
    assert strangers == []
