"""The editor in a browser."""

import re

import pytest
from playwright.sync_api import expect

from tests.plugins.web.browsing import button, intercept, node, release, shown_run
from tests.plugins.web.test_edits import project

TEXT = """name: NAME
description: Tells each customer of an order 📦
inputs:
  guest: {type: boolean, default: true}
steps:
  - id: charge
    bash: echo charged >> NAME.ledger
    effect: write
  - id: customers
    set: [{name: Ada, email: ada@example.com}, {name: Bo, phone: 555-0142}]
  - id: tell
    if: inputs.guest
    for_each: steps.customers.output
    set: 📨 ${{ item.email }}
output: ${{ steps.tell.output || 'nobody' }}
tests:
  - {name: members are not told, inputs: {guest: false}, expect: {steps: {tell: skipped}}}
"""


@pytest.fixture
def name(request):
    return re.sub(r"\W", "", request.node.name)[5:45]


@pytest.fixture
def failed(world, name):
    world.publish(name, TEXT.replace("NAME", name))
    return world.run(name)


def editor(page):
    return page.get_by_role("textbox", name="Workflow")


def from_cursor(page):
    return editor(page).evaluate("(area) => area.value.slice(area.selectionStart).split('\\n')[0]")


def open_editor(page, name, run):
    page.goto(f"/workflows/{name}/edit?run={run}")
    expect(editor(page)).to_be_focused()


def mend(page):
    page.keyboard.press("End")
    for _ in " }}":
        page.keyboard.press("ArrowLeft")
    page.keyboard.type(" || item.phone")


def test_a_failed_run_is_mended_backtested_published_and_retried(page, world, name, failed):
    world.run(name, guest=False)
    page.goto(f"/runs/{failed}")
    page.get_by_label("Failure").get_by_role("link", name="Edit").click()
    value, finish = page.get_by_label("Value", exact=True), page.get_by_label("Finish")
    expect(value.locator(".problem")).to_contain_text("phone")
    assert from_cursor(page).endswith("email }}")
    expect(node(page, "tell")).to_have_attribute("aria-pressed", "true")

    mend(page)
    expect(value.locator(".tree").first).to_have_text("555-0142")
    expect(node(page, "tell")).to_contain_text("changed")
    value.get_by_label("Item").fill("0")
    expect(value.locator(".tree").first).to_have_text("ada@example.com")
    button(finish, "Test").click()
    expect(finish.get_by_label("Tests")).to_contain_text("Passedmembers are not told")
    button(finish, "Backtest").click()
    expect(finish.get_by_label("Backtest")).to_contain_text("no longer fail at tell")
    finish.get_by_label("Note").fill("Guests have a phone")
    button(finish, "Save").click()
    expect(finish).to_contain_text("Saved as v2.")
    assert world.engine.workflows(name=name)[0]["live"] == 1
    button(finish, "Publish…").click()
    button(page, "Make v2 live").click()
    expect(finish).to_contain_text("v2 is live.")
    button(finish, "Retry the run…").click()
    expect(page.locator(".plan")).to_contain_text("charge")
    button(page, "Start the retry").click()
    page.wait_for_url("**/runs/*")

    retry = world.ended(shown_run(page))
    assert (retry.status, retry.output) == ("succeeded", ["📨 ada@example.com", "📨 555-0142"])
    assert (world.folder / f"{name}.ledger").read_text() == "charged\n" * 2
    assert world.engine.version(name)["note"] == "Guests have a phone"
    page.goto(f"/workflows/{name}?view=diff")
    expect(page.get_by_label("Backtest")).to_contain_text("no longer fail at tell")


def test_a_failed_edit_is_retried_with_the_edit_and_a_changed_step_says_how(page, world, name, failed):
    text = TEXT.replace("NAME", name).replace("name: Ada", "name: Kim")
    world.engine.publish(f"{name}@{world.engine.save_edit(f'{name}@1', text, 'Kim took over')}")
    page.goto(f"/runs/{world.run(name)}")
    button(page, "Retry from tell…").click()
    expect(page.locator(".plan")).to_contain_text("Reused")
    expect(page.get_by_role("dialog").get_by_label("Version")).to_have_value("2")

    page.refusals.append(409)
    page.goto(f"/runs/{failed}")
    button(page, "Retry from tell…").click()
    expect(page.locator(".plan")).to_contain_text("choose customers under From")
    page.get_by_role("dialog").get_by_label("From").select_option("customers")
    expect(page.locator(".plan dd").first).to_have_text("charge")


def test_problems_come_as_one_types_and_the_edit_outlasts_a_reload_and_an_outage(page, name, failed):
    page.refusals.append("ERR_FAILED")
    open_editor(page, name, failed)
    intercept(page, "/check", lambda route: route.abort())
    page.keyboard.press("End")
    page.keyboard.type(" ${{ steps.custmers.output }}")
    expect(page.get_by_label("Problems")).to_contain_text("can't be reached")
    release(page)
    expect(page.get_by_label("Problems")).to_contain_text("Did you mean customers?")
    expect(page.locator(".editor-fault u")).to_have_text("custmers")
    page.get_by_label("Note").fill("Half done")
    page.reload()
    page.get_by_label("Problems").get_by_role("button").click()
    assert from_cursor(page) == "custmers.output }}"
    expect(page.get_by_label("Note")).to_have_value("Half done")
    button(page, "Start again").click()
    expect(editor(page)).to_have_value(TEXT.replace("NAME", name))
    page.keyboard.press("Control+z")
    expect(editor(page)).to_have_value(re.compile("custmers"))


def test_keys_indent_and_the_colours_keep_to_the_text(page, name, failed):
    open_editor(page, name, failed)
    page.keyboard.press("Control+a")
    page.keyboard.type(f"steps:\n- id: a\nset: {'a long line ' * 30}\nb")
    for key in ("Shift+Tab", "Shift+ArrowUp", "Tab"):
        page.keyboard.press(key)
    lines = ["steps:", "  - id: a", f"      set: {'a long line ' * 30}", "    b"]
    assert editor(page).input_value().split("\n") == lines
    assert page.locator(".editor-lines > div > span:first-child").all_text_contents() == lines
    expect(page.locator(".editor .yaml-key")).to_have_text(["steps", "id", "set"])
    for key in ("Escape", "Tab"):
        page.keyboard.press(key)
    expect(editor(page)).not_to_be_focused()


def test_it_starts_from_the_live_version_and_overwrites_no_later_one(page, world, name, failed):
    second = TEXT.replace("NAME", name).replace("steps:\n", "steps:\n  - id: early\n    set: 1\n", 1)
    world.publish(name, second)
    open_editor(page, name, failed)
    expect(page.get_by_text("The run had v1, and this edit starts from v2.")).to_be_visible()
    assert from_cursor(page).endswith("email }}")
    mend(page)
    button(page, "Save").click()
    button(page, "Publish…").click()
    world.publish(name, f"{second}# By a colleague\n")
    expect(page.get_by_text("v4 has gone live since this edit began.")).to_be_visible()
    page.refusals.append(409)
    button(page, "Make v3 live").click()
    expect(page.locator("dialog .problem")).to_contain_text("v4 is live now")
    button(page, "Go back").click()
    button(page, "keep this text in its place").click()
    expect(page.locator("[data-mark=removed]").last).to_contain_text("By a colleague")


def test_a_project_gives_a_patch(page, world, name):
    world.engine.publish_project(
        project(world, name, TEXT.replace("NAME.ledger", "/dev/null").replace("NAME", name))[0]
    )
    open_editor(page, name, world.run(name))
    mend(page)
    expect(page.locator("[data-mark=added]")).to_contain_text("item.phone")
    expect(button(page, "Save")).to_have_count(0)
    with page.expect_download() as download:
        button(page, "Download the patch").click()
    assert download.value.path().read_text().startswith("--- a/flows/a.yaml\n")
    assert "+    set: 📨 ${{ item.email || item.phone }}\n" in download.value.path().read_text()


def test_only_an_admin_is_offered_the_editor(page, name, failed):
    page.log_in("publisher")
    page.goto(f"/runs/{failed}")
    expect(button(page, "Retry from tell…")).to_be_visible()
    expect(page.get_by_role("link", name="Edit", exact=True)).to_have_count(0)
    page.goto(f"/workflows/{name}/edit")
    expect(page.locator(".empty")).to_contain_text("Takes the role admin")
