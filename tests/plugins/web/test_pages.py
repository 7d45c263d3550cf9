"""Logging in, the lists, comparing, calls and workflows, in a real browser."""

import json
import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

import whyflow
from tests.plugins.web.world import CUSTOMER, LARGE, SMALL
from whyflow_web.tokens import Tokens, login_address, serving_port

MARKUP = "<img src=x onerror=alert(1)><b class=injected>bold</b>"
TABS = ["Input and output", "Artifacts", "Effects", "Calls", "Timeline", "Logs", "Source"]


def test_logging_in_with_a_token_and_out_again(world, page):
    page.context.clear_cookies()
    page.refusals.append(401)
    page.goto("/workflows")
    for token in ("wf_wrong", f" {world.tokens['viewer']} "):
        page.get_by_label("Token").fill(token)
        page.keyboard.press("Enter")
        expect(
            page.get_by_text("unknown" if token == "wf_wrong" else "Last live run", exact=False)
        ).to_be_visible()
    assert page.evaluate("document.cookie") == ""
    page.get_by_label("Account").click()
    page.get_by_role("menuitem", name="Log out").click()
    expect(page.locator("h1")).to_have_text("Log in to whyflow")


def test_logging_in_by_the_printed_address(world, page):
    address = login_address("127.0.0.1", world.port, Tokens(world.engine).new_login())
    for heading in ("Overview", "Log in to whyflow"):
        page.context.clear_cookies()
        page.goto(address)
        expect(page.locator("h1")).to_have_text(heading)
        assert "code" not in page.url
    expect(page.get_by_role("alert")).to_contain_text("has been used")


def test_the_login_address_has_the_port_that_is_served(world):
    with whyflow.Engine(world.engine.home, database=world.database) as engine:
        assert serving_port(engine) == world.port != engine.settings.added["port"]


def test_filtering_scrolling_and_following_runs(world, page):
    world.publish(
        "many", "name: many\ninputs: {bad: {default: false}}\nsteps: [{id: a, if: inputs.bad, fail: Bad}]"
    )
    runs = [world.run("many", bad=number % 20 == 0, test=number == 1) for number in range(60)]
    page.goto("/runs")
    rows = page.locator(".rows .row")
    page.get_by_label("Workflow").select_option(label="many (60)")
    expect(page.get_by_role("button", name="All")).to_have_text("All60")
    expect(rows).to_have_count(50)
    rows.last.scroll_into_view_if_needed()
    expect(rows).to_have_count(60)
    expect(rows.last).to_contain_text(runs[0])
    page.get_by_label("Mode").select_option("test")
    expect(rows).to_have_text([re.compile(runs[1])])
    page.get_by_label("Mode").select_option("")
    page.get_by_role("button", name="Failed").click()
    expect(rows).to_have_text([re.compile(f"{runs[number]}a failed: Bad") for number in (40, 20, 0)])
    page.reload()
    expect(rows).to_have_count(3)
    newest = world.run("many", bad=True)
    expect(rows.first).to_contain_text(newest)
    expect(page.get_by_role("button", name="Failed")).to_have_text("Failed4")
    rows.first.locator(".tag").hover()
    expect(rows.first.locator(".tag")).to_have_attribute("title", re.compile("The first version\nops"))
    later = world.run("many", bad=True)
    expect(page.locator(".held-back")).to_contain_text("until the pointer leaves")
    expect(rows.first).to_contain_text(newest)
    world.engine.delete_run(later)
    for key in ("j", "j", "j", "k", "Enter"):
        page.keyboard.press(key)
    expect(page).to_have_url(f"/runs/{runs[40]}")
    page.go_back()
    expect(rows).to_have_count(4)


def test_comparing_two_runs_of_two_versions(world, page):
    source = (world.folder / "refund.yaml").read_text().replace("name: refund", "name: pair")
    world.publish("pair", source)
    small = world.run("pair", invoice="INV-1")
    world.publish("pair", source.replace("  - id: notify", "  - {id: extra, set: 1}\n  - id: notify"))
    large = world.engine.approve(world.run("pair", invoice="INV-LARGE")).id
    page.goto("/runs?workflow=pair")
    for run in (small, large):
        page.get_by_label(f"Tick {run}").check()
    page.get_by_role("button", name="Compare").click()
    expect(page.locator("h1")).to_have_text("They parted at review")
    expect(page.locator(".condition li")).to_contain_text(
        [f"({SMALL}) is not greater", f"({LARGE}) is greater"]
    )
    expect(page.locator(".node[data-state~=parting]")).to_have_attribute("data-step", "review")
    expect(page.locator(".node[data-state~=absent]")).to_have_attribute("data-step", "extra")
    expect(page.get_by_role("region", name="Input of B").locator("[data-change]")).to_have_text(
        "invoiceINV-LARGE"
    )
    page.get_by_role("link", name="Swap").click()
    expect(page.locator(".contender").first).to_contain_text(large)


def test_a_call_with_an_attempt_that_was_not_sent(world, page):
    run = world.run("triage", invoice="INV-77")
    page.goto("/calls")
    page.get_by_label("Tool or connection").fill("billing.getInvoice")
    page.get_by_label("Failed only").check()
    expect(page.locator(".rows .row:not(:has-text('Not sent'))")).to_have_count(0)
    page.locator(f".row[data-key='{run}-1'] .name a").click()
    first, second = page.locator(".attempt").nth(0), page.locator(".attempt").nth(1)
    expect(first).to_contain_text("Why it was not sent")
    expect(first.locator("td")).to_have_text(["number", re.compile("INV-"), "77"])
    expect(second.get_by_role("region", name="Response")).to_contain_text(CUSTOMER)
    page.get_by_role("link", name="look_up").click()
    expect(page.locator(".message").last).to_contain_text("It is paid")


def test_a_workflows_triggers_versions_and_diff(world, page):
    source = "name: timed\nsteps: [{id: a, set: 1}]\ntriggers: [{cron: '0 9 1 1 *'}]\n"
    for text in (source, source.replace("set: 1", "set: 2")):
        world.publish("timed", text)
    page.log_in("publisher")
    page.goto("/workflows/timed")
    expect(page.locator(".firings li")).to_have_count(3)
    page.get_by_role("tab", name="Changes").click()
    expect(page.locator("[data-mark=added]")).to_contain_text("set: 2")
    page.get_by_role("tab", name="Versions").click()
    page.get_by_role("button", name="Make live…").click()
    page.get_by_role("button", name="Make v1 live").click()
    expect(page.locator("tbody tr").last).to_contain_text("v1 live")


def test_markup_is_shown_as_text(world, page):
    script = {"script": 'echo "$X"; echo "$X" >&2', "env": {"X": "${{ item }}"}}
    workflow = {
        "name": "marked",
        "description": MARKUP,
        "inputs": {"text": {"type": "string", "default": MARKUP, "description": MARKUP}},
        "steps": [
            {"id": "say", "name": MARKUP, "for_each": "[inputs.text]", "bash": script},
            {"id": "gate", "approval": {"title": MARKUP, "details": {MARKUP: MARKUP}}},
            {"id": "stop", "if": "inputs.text != ''", "fail": "${{ inputs.text }}"},
        ],
    }
    world.publish("marked", json.dumps(workflow), note=MARKUP)
    waiting = world.run("marked")
    failed = world.engine.approve(world.run("marked"), by=MARKUP, comment=MARKUP).id

    def check(where):
        expect(page.locator(where).first).to_contain_text(MARKUP)
        expect(page.locator(".injected, img[src=x]")).to_have_count(0)

    for address, where in [
        ("/runs?workflow=marked", ".rows"),
        ("/inbox", f".request[data-key^='{waiting}'] h2"),
        ("/workflows", ".rows"),
        ("/workflows/marked", ".field"),
        ("/workflows/marked?view=versions", "tbody"),
        (f"/compare/{waiting}/{failed}", ".value"),
        (f"/runs/{failed}?step=gate", ".panel blockquote"),
        (f"/runs/{failed}?step=say&item=0", ".panel [aria-label=Returned]"),
    ]:
        page.goto(address)
        check(where)
    for where in (".failure", ".panel > header", ".panel .log"):
        check(where)
    for tab in ("Input and output", "Effects", "Timeline", "Logs", "Source"):
        page.get_by_role("tab", name=tab).click()
        check(".view")


@pytest.mark.parametrize("role", ["viewer", "admin"])
def test_every_page_opens_and_fits_a_phone(world, page, role):
    failed, agent = world.run("refund", invoice="INV-GUEST"), world.run("triage")
    doubt, loop = world.run("refund", invoice="INV-DROP"), world.run("import")
    page.log_in(role)
    page.set_viewport_size({"width": 375, "height": 700})
    addresses = ["/", "/runs", "/inbox", "/calls", f"/calls/{agent}-1", "/workflows", f"/compare/{doubt}"]
    addresses += ["/audit", "/accounts", f"/workflows/refund/edit?run={failed}"] if role == "admin" else []
    addresses += [f"/workflows/refund?view={view}" for view in ("overview", "versions", "source", "diff")]
    addresses += [f"/runs/{run}" for run in (failed, agent, loop, doubt)]
    page.goto("/")
    tour = page.evaluate(Path(__file__).with_name("tour.js").read_text(), addresses)
    assert [stop for stop in tour if stop["faults"] or stop["width"] > 375] == []
    steps = [step["id"] for run in (failed, agent, loop, doubt) for step in world.engine.report(run)["steps"]]
    assert [stop["step"] for stop in tour if stop["step"]] == steps
    assert [stop["tab"] for stop in tour[-len(TABS) :]] == TABS


def test_an_unknown_run_is_not_found(page):
    page.refusals.append(404)
    page.goto("/runs/0123456789")
    expect(page.locator(".empty")).to_contain_text("There is no run 0123456789.")


def test_the_theme_follows_the_system_until_one_is_chosen(page):
    def is_dark():
        return (
            int(re.search(r"\d+", page.evaluate("getComputedStyle(document.body).backgroundColor"))[0]) < 50
        )

    page.emulate_media(color_scheme="dark")
    page.goto("/inbox")
    assert is_dark()
    page.get_by_label("Switch between light and dark").click()
    page.reload()
    assert not is_dark()
