"""Looking into one run, and acting on it, in a real browser."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

from playwright.sync_api import expect

import whyflow
from tests.plugins.web.browsing import button, node, panel, shown_run
from tests.plugins.web.world import CUSTOMER, LARGE, SMALL, until


def test_from_the_failure_card_to_the_step_the_source_and_a_retry(world, page):
    source = (world.folder / "refund.yaml").read_text().replace("name: refund", "name: mended")
    world.publish("mended", source)
    run = world.run("mended", invoice="INV-GUEST-1")
    page.goto(f"/runs/{run}")
    card = page.get_by_role("region", name="Failure")
    expect(card).to_contain_text("There is no email.")
    expect(card.locator("mark")).to_have_text("email")
    expect(page.locator(".edge[data-state=failure]:not(.arch)")).to_have_count(4)
    button(card, "Open pay").click()
    expect(panel(page)).to_contain_text("A value that it reads is missing")
    card.get_by_role("button", name="mended.yaml:").click()
    expect(page.locator("[data-mark=failed]")).to_contain_text("customer.email")

    (world.folder / "mended.yaml").write_text(source.replace("customer.email", "customer.phone"))
    button(card, "Retry from pay…").click()
    expect(page.locator(".plan dd").first).to_contain_text("fetch")
    button(page, "Start the retry").click()
    expect(page.locator("h1")).to_have_text("mended v2 succeeded")
    expect(node(page, "fetch")).to_contain_text("reused")
    assert world.engine.get(shown_run(page)).summary["origin"]["run"] == run


def test_a_skipped_steps_condition_is_told_in_words(world, page):
    page.goto(f"/runs/{world.run('refund', invoice='INV-1')}")
    expect(node(page, "review")).to_contain_text("if: no")
    node(page, "review").click()
    expect(panel(page).locator(".condition li")).to_have_text(
        f"nobody.amount of fetch ({SMALL}) is not greater than the input limit (1000)"
    )
    page.keyboard.press("j")
    expect(panel(page).locator("h2")).to_have_text("pay")
    page.keyboard.press("Escape")
    expect(panel(page)).to_be_hidden()


def test_approving(world, page):
    run = world.run("refund", invoice="INV-LARGE-1")
    page.log_in("operator")
    page.goto(f"/runs/{run}")
    card = page.get_by_role("region", name=f"Pay back {LARGE} EUR")
    expect(card.get_by_role("tree")).to_contain_text(CUSTOMER)
    expect(card.locator(".masked")).to_have_text("hidden")
    card.get_by_label("Comment").fill("Looks right")
    with page.expect_response(re.compile("brief=true")):
        pass  # What has been typed must outlast a refresh.
    button(card, "Approve").click()
    expect(page.locator("h1")).to_have_text("refund v1 succeeded")
    [decision] = world.engine.step_report(run, "review")["decisions"]
    assert (decision["by"], decision["comment"]) == ("operator", "Looks right")


def test_answering_in_the_inbox_after_a_wrong_answer(world, page):
    run = world.run("release")
    page.refusals.append(422)
    page.goto("/inbox")
    card = page.locator(f".request[data-key^='{run}']")
    card.get_by_label("region").select_option(label="us-east")
    card.get_by_label("percent").fill("250")
    button(card, "Send the answer").click()
    expect(card.get_by_role("alert")).to_contain_text("100")
    card.get_by_label("percent").fill("25")
    button(card, "Send the answer").click()
    expect(card).to_contain_text("Answered by admin")
    assert world.ended(run).output == {"region": "us-east", "percent": 25}


def test_settling_a_write_in_doubt(world, page):
    run = world.run("refund", invoice="INV-DROP-1")
    page.goto(f"/runs/{run}")
    card = page.get_by_role("region", name="Did the write to billing arrive?")
    expect(card).to_contain_text("INV-DROP-1")
    button(card, "Send it again…").click()
    button(page.get_by_role("dialog"), "Go back").click()
    card.get_by_text("give its result").click()
    card.get_by_label("Output").fill('{"refund": 90071992547409931}')
    button(card, "It arrived").click()
    expect(page.locator("h1")).to_have_text("refund v1 succeeded")
    assert world.billing.refunds.count("INV-DROP-1") == 1
    assert world.engine.step_report(run, "pay")["output"] == {"refund": 90071992547409931}
    page.get_by_role("tab", name="Effects").click()
    page.locator("details.entry summary").first.click()
    expect(page.locator(".view")).to_contain_text("marked as done by admin")


def test_a_withheld_repeat_is_kept_or_sent_again_on_a_persons_word(world, page):
    source = (world.folder / "refund.yaml").read_text().replace("name: refund", "name: twice")
    world.publish("twice", source.partition("  - id: notify")[0])
    first = world.run("twice", invoice="INV-LARGE-TWICE")
    kept, resent = (world.engine.rerun(first, consent=True).id for _ in range(2))
    for run in (first, kept, resent):
        world.engine.approve(run)
    card = page.get_by_role("region", name="Repeat an earlier write to billing?")
    page.log_in("viewer")
    page.goto(f"/runs/{kept}")
    expect(card).to_be_visible()
    expect(card.get_by_role("button")).to_have_count(0)
    page.log_in("operator")
    page.reload()
    expect(card.get_by_role("region", name="What would be sent")).to_contain_text("INV-LARGE-TWICE")
    expect(card.get_by_role("link", name="Open the earlier run")).to_have_attribute("href", f"/runs/{first}")
    button(card, "Keep the earlier write").click()
    expect(page.locator("h1")).to_have_text("twice v1 succeeded")
    assert world.billing.refunds.count("INV-LARGE-TWICE") == 1

    page.goto("/inbox")
    button(page.locator(f".request[data-key^='{resent}']"), "Send it again…").click()
    button(page.get_by_role("dialog"), "Send it again").click()
    assert world.ended(resent).status == "succeeded"
    assert world.billing.refunds.count("INV-LARGE-TWICE") == 2


def test_watching_a_live_run_and_cancelling_it(world, page, tmp_path):
    page.goto("/workflows/release")
    page.get_by_label("gate").fill(str(tmp_path / "open"))
    button(page, "Start a live run").click()
    expect(node(page, "build")).to_contain_text("running")
    node(page, "build").click()
    expect(panel(page).locator(".log")).to_have_text("compiling")
    (tmp_path / "open").touch()
    expect(panel(page).locator(".log")).to_have_text("compiling built")
    expect(page.get_by_role("region", name="Where should this build go?")).to_be_visible()
    expect(page.locator(".caption")).to_contain_text("target waits for an answer")
    button(page, "Cancel…").hover()
    page.mouse.down()
    for _ in range(2):
        with page.expect_response(re.compile("brief=true")):
            pass  # The click must outlast a refresh.
    page.mouse.up()
    button(page, "Cancel the run").click()
    expect(page.locator("h1")).to_have_text("release v1 was cancelled")


def test_killing_a_step_and_deleting_the_run(world, page, tmp_path):
    run = world.engine.run("release", {"gate": str(tmp_path / "never")}, detach=True).id
    page.goto(f"/runs/{run}?step=build")
    expect(panel(page).locator(".log")).to_have_text("compiling")
    button(page, "More actions").click()
    expect(page.get_by_role("menuitem", name="Delete")).to_contain_text("Only a run that has ended")
    page.keyboard.press("Escape")
    button(panel(page), "Kill…").click()
    button(page, "Kill the step").click()
    expect(page.get_by_role("region", name="Failure")).to_contain_text("It was killed")
    # A run isn't deleted while its write is in doubt.
    button(page, "It arrived").click()
    until(lambda: not world.engine.get(run).summary["in_doubt"])
    page.refusals.append(404)  # A refresh may be under way as the run goes.
    button(page, "More actions").click()
    page.get_by_role("menuitem", name="Delete").click()
    button(page, "Delete the run").click()
    expect(page.locator("h1")).to_have_text("Runs")
    assert world.ask("admin", "GET", f"runs/{run}").status_code == 404


def test_playback_and_a_link_that_restores_it(world, page):
    page.emulate_media(reduced_motion="no-preference")
    page.goto(f"/runs/{world.run('refund', invoice='INV-2')}")
    caption, slider = page.locator(".caption .said"), page.get_by_label("Playback position")
    expect(caption).to_have_text("The run succeeded.")
    page.locator(".fall-row[data-key=fetch] .pick").click()
    expect(caption).to_contain_text("fetch succeeded")
    expect(node(page, "pay")).to_contain_text("pending")
    page.evaluate(
        "new MutationObserver(() => window.carried ??= document.querySelector('.parcel')?.textContent)"
        ".observe(document.body, {childList: true, subtree: true})"
    )
    for _ in range(2):
        button(page, "Next event").click()
    assert page.evaluate("window.carried") == f"amount: {SMALL}"
    button(page, "Previous event").click()
    said, place = caption.inner_text(), slider.input_value()
    index = world.engine.timeline(shown_run(page))[int(place)]["index"]
    expect(page).to_have_url(re.compile(rf"at={index}\b"))

    page.reload()
    expect(caption).to_have_text(said)
    expect(slider).to_have_value(place)
    expect(panel(page).locator("h2")).to_have_text("fetch")
    expect(node(page, "pay")).to_contain_text("pending")
    page.get_by_label("Speed").select_option("16")
    button(page, "Play").click()
    expect(caption).to_have_text("The run succeeded.")
    expect(page).not_to_have_url(re.compile("at="))


def test_a_loop_unfolds_and_lists_its_failed_items(world, page):
    page.goto(f"/runs/{world.run('import')}?step=load")
    button(page, "Items of load").click()
    expect(page.locator(".fall-row .nested")).to_have_count(6)
    panel(page).get_by_label("Failed only").check()
    expect(panel(page).locator("button.entry")).to_have_count(1)
    panel(page).locator("button.entry").click()
    expect(page).to_have_url(re.compile("item=2"))
    page.reload()
    expect(panel(page).locator("h2")).to_have_text("load[2]")
    expect(panel(page).get_by_role("region", name="Item")).to_contain_text("east")


def test_values_are_trees_with_keys_structure_copy_and_download(world, page):
    run = world.run("refund", invoice="INV-3")
    page.goto(f"/runs/{run}?step=pay")
    box = panel(page).get_by_role("region", name="Returned")
    expect(box).to_contain_text("9007199254740993123")
    box.get_by_role("treeitem").first.focus()
    for key in ("ArrowDown", "ArrowRight", "ArrowRight"):
        page.keyboard.press(key)
    expect(page.locator(":focus")).to_contain_text("server")
    output = world.engine.step_report(run, "pay")["output"]
    button(box, "Copy").click()
    expect(page.locator(".toast")).to_have_text("Copied")
    assert json.loads(page.evaluate("navigator.clipboard.readText()")) == output
    with page.expect_download() as download:
        button(box, "Download").click()
    assert json.loads(download.value.path().read_text()) == output
    button(box, "Structure").click()
    expect(box.get_by_role("treeitem").first).to_have_text("statusnumber")
    button(box, "Full screen").click()
    expect(page.get_by_role("dialog")).to_contain_text("9007199254740993123")


def test_a_rerun_with_other_input_asks_before_it_writes_again(world, page):
    page.goto(f"/runs/{world.run('refund', invoice='INV-4')}")
    button(page, "Rerun…").click()
    expect(page.locator(".plan")).to_contain_text("pay would repeat a write")
    button(page, "Start the rerun").click()
    expect(page.get_by_role("alert")).to_contain_text("Tick the box")
    assert world.billing.refunds.count("INV-4") == 1
    with page.expect_response(re.compile("rerun-plan")):
        page.get_by_label("limit").fill("2000")
        page.get_by_label("limit").blur()
    page.get_by_label("I have checked this").check()
    button(page, "Start the rerun").click()
    expect(page.locator(".facts")).to_contain_text("Rerun of")
    assert world.ended(shown_run(page)).summary["inputs"] == {"invoice": "INV-4", "limit": 2000}


def test_a_run_whose_worker_was_killed_is_resumed_and_shows_its_restart(world, page):
    path = world.folder / "crash.yaml"
    path.write_text(
        "name: crash\nsteps:\n  - id: work\n    effect: read\n"
        "    bash: 'echo begun; [ $WHYFLOW_ATTEMPT = 2 ] || sleep 600'\n"
    )
    command = [Path(sys.executable).with_name("whyflow"), "run", path]
    variables = {"WHYFLOW_HOME": str(world.engine.home), "WHYFLOW_DATABASE": world.database}
    with subprocess.Popen(command, env=os.environ | variables) as driver:
        try:
            until(
                lambda: world.engine.count_runs("workflow").get("crash") and world.engine.logs("last:crash")
            )
        finally:
            driver.kill()
    page.goto(f"/runs/{world.engine.get('last:crash').id}")
    expect(page.locator("h1")).to_have_text("crash v1 was interrupted")
    button(page, "Resume").click()
    expect(page.locator("h1")).to_have_text("crash v1 succeeded")
    expect(page.locator(".waterfall .restart")).to_have_count(1)


def test_a_run_from_a_terminal_that_can_go_on_is_resumed(world, page):
    gate = "{id: gate, approval: {title: Go?, expires: 1s}, on_error: continue}"
    world.publish("paused", f"name: paused\nsteps: [{gate}]\nfinally: [{{id: work, bash: 'true'}}]")
    run = world.run("paused")
    page.goto(f"/runs/{run}")
    button(page, "Resume").click()
    expect(page.locator("h1")).to_have_text("paused v1 succeeded")


def test_a_held_run_says_why_and_can_be_cancelled_from_the_inbox(world, page, tmp_path):
    (path := world.folder / "locked.yaml").write_text(
        "name: locked\ninputs: {pin: {secret: true}}\nsteps: [{id: only, set: 1}]"
    )
    # Another home has another key.
    database = Path(world.engine.status()["database"])
    (tmp_path / database.name).symlink_to(database)
    with whyflow.Engine(tmp_path) as engine:
        run = engine.run(engine.load(path), {"pin": "4711-4711"}, detach=True).id
    page.goto(f"/runs/{run}")
    expect(page.get_by_role("region", name="This run is held")).to_contain_text("key")
    button(page, "Resume").click()
    expect(page.get_by_role("alert")).to_have_text("It was resumed, and is held again.")
    page.goto("/inbox")
    button(page.locator(f".request[data-key^='{run}']"), "Cancel…").click()
    button(page, "Cancel the run").click()
    assert world.ended(run).status == "cancelled"


DIES_IN_ITS_STEP = """
import os, sys, whyflow

class Rare:
    @whyflow.hookimpl
    def whyflow_node_types(self):
        return [whyflow.NodeType("rare", whyflow.Json, lambda config, ctx: os._exit(9), effect="read")]

home, path = sys.argv[1:]
with whyflow.Engine(home, plugins=[Rare()]) as engine:
    engine.run(engine.load(path), on_start=lambda run: print(run, flush=True))
"""


def test_a_held_run_whose_stop_was_requested_ends_once_a_person_says_that_it_has_stopped(world, page):
    (path := world.folder / "dying.yaml").write_text("name: dying\nsteps: [{id: only, rare: 1}]")
    died = subprocess.run(
        [sys.executable, "-c", DIES_IN_ITS_STEP, world.engine.home, path], capture_output=True, text=True
    )
    assert died.returncode == 9, died.stderr
    run = died.stdout.strip()
    # The server lacks the plugin, so it can neither go on nor end what the step left running.
    world.engine.resume(run)
    page.goto(f"/runs/{run}")
    card = page.get_by_role("region", name="This run is held")
    button(card, "Cancel…").click()
    button(page, "Cancel the run").click()
    expect(card).to_contain_text("Stop requested")
    expect(card).not_to_contain_text("--stopped")
    expect(card.locator("footer button")).to_have_text(["Resume", "It has stopped…"])
    button(card, "It has stopped…").click()
    expect(page.get_by_role("dialog")).to_contain_text("beside whatever is still running")
    assert world.engine.get(run).status == "held"
    button(page, "It has stopped").click()
    expect(page.locator("h1")).to_contain_text("cancelled")
    assert world.ended(run).status == "cancelled"


def test_the_keyboard_keeps_its_place(world, page):
    run = world.run("refund", invoice="INV-LARGE-2")
    page.goto(f"/runs/{run}")
    button(page, "Cancel…").press("Enter")
    with page.expect_response(re.compile("brief=true")):
        pass
    page.keyboard.press("Escape")
    expect(button(page, "Cancel…")).to_be_focused()
    page.set_viewport_size({"width": 375, "height": 700})
    node(page, "fetch").press("Enter")
    expect(panel(page)).to_be_focused()
    page.keyboard.press("Escape")
    expect(node(page, "fetch")).to_be_focused()
    page.keyboard.press("2")
    page.get_by_label(f"Tick {run}").press("Space")
    expect(page.get_by_text("Tick one more")).to_be_visible()
    expect(page.get_by_label(f"Tick {run}")).to_be_focused()
    page.goto("/workflows/refund")
    page.get_by_role("tab", name="Source").press("Enter")
    expect(page.get_by_role("tab", name="Source", selected=True)).to_be_focused()


def test_a_failed_child_leads_to_its_parent_and_a_first_run_has_none_to_compare(world, page):
    parent = world.run("nightly", invoice="INV-GUEST-2")
    page.goto(f"/runs/{world.engine.get(parent).summary['children'][0]}")
    expect(button(page, "Retry this run alone…")).to_be_visible()
    page.get_by_role("link", name="Open the parent run").click()
    expect(page.locator("h1")).to_have_text("nightly v1 failed at settle")
    page.refusals.append(404)
    button(page, "More actions").click()
    page.get_by_role("menuitem", name="Compare").click()
    expect(page.locator(".toast")).to_contain_text("is the first run of nightly")
    assert shown_run(page) == parent


def test_a_handled_failure_is_offered_only_beside_the_line_about_it(world, page):
    source = "name: lenient\nsteps:\n  - {id: soft, fail: No, on_error: continue}\n  - {id: nap, wait: 3h}"
    world.publish("lenient", source)
    page.goto(f"/runs/{world.engine.run('lenient', detach=True).id}")
    expect(page.locator(".standing")).to_have_text(re.compile(r"^nap waits until .*UTC\.$"))
    page.goto(f"/runs/{world.run('lenient', test=True)}")
    expect(button(page.locator(".standing"), "Open soft")).to_be_visible()
