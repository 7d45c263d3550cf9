"""The pages do what was meant, once, with what was typed, and tell only what is so. In a real browser."""

import json
import re
import threading
import time

import pytest
from playwright.sync_api import expect

from tests.plugins.web.browsing import (
    button,
    intercept,
    node,
    panel,
    refreshed,
    release,
    request_card,
    shown_run,
)
from tests.plugins.web.world import CUSTOMER, HOOK_SECRET, until
from whyflow.times import time_text

PEM = "-----BEGIN KEY-----\nMIIBOgIBAAJBAKj3\n4GkxFhD90vcNLYLI\n-----END KEY-----\n"


def publish(world, name, text):
    world.publish(name, f"name: {name}\n{text}")


def started(world, page):
    page.wait_for_url(re.compile(r"/runs/\w+"))
    return world.ended(shown_run(page))


def lose_an_answer(page, address):
    """The server gets the next such request, and the page no answer."""

    def lose(route):
        route.fetch()
        route.abort()

    page.refusals.append("ERR_FAILED")
    intercept(page, address, lose, times=1)


# Deciding


@pytest.fixture
def three(world):
    publish(world, "pay", "inputs: {sum: {}}\nsteps: [{id: gate, approval: 'Pay ${{ inputs.sum }} EUR?'}]")
    runs = [world.run("pay", sum=amount) for amount in (10, 90_000, 30)]
    yield runs
    for run in runs:
        if world.engine.get(run).status == "waiting":
            world.engine.cancel(run)


def test_a_double_click_approves_one_request_and_moves_no_card(world, page, three):
    page.goto("/inbox")
    first, second = (request_card(page, run) for run in three[:2])
    place = second.bounding_box()
    button(first, "Approve").dblclick(delay=150)
    expect(first).to_contain_text("Approved by admin")
    world.ended(three[0])
    expect(first.locator(".outcome time")).to_be_visible()
    page.mouse.down()
    page.mouse.up()
    assert second.bounding_box() == place
    assert [world.engine.get(run).status for run in three] == ["succeeded", "waiting", "waiting"]


def test_an_approval_whose_answer_was_lost_says_who_decided_and_no_more(world, page, three):
    page.goto("/inbox")
    card = request_card(page, three[0])
    lose_an_answer(page, "/approve$")
    button(card, "Approve").click()
    expect(card).to_contain_text("Approved by admin")
    expect(card.get_by_role("alert")).to_have_count(0)


def test_the_loser_of_a_race_keeps_the_card_the_message_and_the_typing(world, page, three):
    page.refusals.append(409)
    page.goto("/inbox")
    card = request_card(page, three[0])
    card.get_by_label("Comment").fill("Fine by m")
    held = []
    intercept(page, "/pending", lambda route: held.append(route))
    world.engine.reject(three[0], by="kim")
    button(card, "Approve").click()
    expect(card.get_by_role("alert")).to_contain_text("already rejected by kim")
    for route in held:
        route.continue_()
    release(page)
    expect(card.locator(".outcome")).to_contain_text("Rejected by kim")
    expect(card).to_be_focused()
    page.keyboard.type("2")
    expect(page).to_have_url("/inbox")
    expect(card.get_by_role("alert")).to_contain_text("already rejected")
    expect(card.get_by_label("Comment")).to_have_value("Fine by m")
    assert world.engine.get(three[1]).status == "waiting"


def test_an_approver_is_told_who_decided_and_others_get_no_live_buttons(world, page):
    publish(world, "named", "steps: [{id: gate, approval: {title: Go?, approvers: [approver, kim]}}]")
    run = world.run("named")
    page.goto(f"/runs/{run}")
    expect(button(page, "Approve")).to_have_attribute("title", "Only approver or kim may decide this.")
    page.log_in("approver")
    page.goto("/inbox")
    expect(button(page, "Approve")).to_be_enabled()
    [wait] = world.engine.get(run).summary["waiting"]
    world.engine.approve(run, by="kim")
    expect(request_card(page, run)).to_contain_text("Approved by kim")
    path = f"runs/{run}/requests/{wait['request']}"
    strangers = world.token("lee", "approver"), world.token("far", "operator", "data")
    assert [world.ask(who, "GET", path).status_code for who in (*strangers, "viewer")] == [404, 404, 200]


def test_a_control_that_comes_under_a_resting_pointer_takes_no_click(world, page):
    page.goto("/runs")
    page.get_by_role("link", name="Calls").hover()
    page.evaluate(
        """async () => {
          const over = new Promise((come) => addEventListener("pointerover", come, { once: true }));
          document.querySelector("nav [href='/calls']").remove();
          await over;
        }"""
    )
    page.mouse.down()
    page.mouse.up()
    expect(page.locator(".toast")).to_contain_text("changed under the pointer")
    expect(page).to_have_url("/runs")


def test_typing_outlasts_a_step_that_polls_and_a_decision_beside_it(world, page):
    publish(
        world,
        "busy",
        """steps:
          - {id: poll, needs: [], set: 1, repeat: {until: 'false', every: 200ms, max: 1000}}
          - {id: name, needs: [], ask: Who?}
          - {id: go, needs: [], approval: Go?}
          - id: each
            needs: [go]
            for_each: [0, 1, 2, 3, 4, 5, 6]
            parallel: 7
            approval: Item ${{ item }}?
        """,
    )
    run = world.engine.run("busy", detach=True).id

    def asked():
        return sum(each["needs_person"] for each in world.engine.get(run).summary["waiting"])

    # The page shows only the first few requests, so the question has to come before the loop's.
    until(lambda: asked() == 2)
    world.engine.approve(run, step="go", detach=True)
    until(lambda: asked() == 8)
    page.goto(f"/runs/{run}")
    cards = [page.get_by_role("region", name=f"Item {number}?") for number in range(4)]
    cards[3].get_by_label("Comment").fill("Ask finance")
    button(cards[0], "Approve").click()
    expect(cards[0].locator(".outcome time")).to_be_visible()
    answer = page.get_by_label("Answer")
    answer.fill("Ada Q")
    answer.evaluate("field => field.setSelectionRange(1, 3)")
    refreshed(page)
    expect(answer).to_be_focused()
    assert answer.evaluate("field => [field.value, field.selectionStart, field.selectionEnd]") == [
        "Ada Q",
        1,
        3,
    ]
    expect(cards[3].get_by_label("Comment")).to_have_value("Ask finance")
    world.engine.cancel(run, detach=True)


# Forms


def test_a_rerun_gives_an_emptied_field_its_default_and_keeps_typing_across_versions(world, page):
    source = "inputs: {size: {type: integer, default: 5}, who: {type: string}%s}\nsteps: [{id: a, set: 1}]"
    publish(world, "again", source % "")
    run = world.run("again", size=9, who="Ada")
    publish(world, "again", source % ", tone: {enum: [calm, loud]}")
    world.engine.publish("again@1")
    page.refusals.append(422)
    page.goto(f"/runs/{run}")
    button(page, "Rerun…").click()
    page.get_by_label("size").fill("")
    page.get_by_label("who").fill("Kim")
    page.get_by_label("Version").select_option("2")
    expect(page.locator(".plan")).to_have_text("The input tone is required.")
    page.get_by_label("tone").select_option("loud")
    button(page, "Start the rerun").click()
    expect(page.locator(".facts")).to_contain_text("with another size, who, tone")
    assert world.ended(shown_run(page)).summary["inputs"] == {"size": 5, "who": "Kim", "tone": "loud"}


def test_a_start_form_sends_what_was_typed_and_the_schema_reads_it(world, page, tmp_path):
    publish(
        world,
        "typed",
        """
inputs:
  key: {type: string, secret: true}
  zip: {pattern: '^[0-9]{5}$', title: Postcode}
  folder: {format: path}
  note: {type: [string, "null"]}
  huge: {}
  share: {type: number, minimum: 0, maximum: 1}
  day: {type: string, format: date}
  urgent: {type: boolean, default: false}
  scan: {format: file}
  tags: {type: array, items: {type: string}}
  none: {type: array, items: {type: string}}
  to: {type: object, properties: {city: {type: string}, floor: {type: integer}}}
steps:
  - id: keep
    bash: {script: 'printf %s "$KEY" > key.pem', env: {KEY: "${{ inputs.key }}"}}
""",
    )
    (scan := tmp_path / "scan.txt").write_text("A scan")
    page.refusals.append(422)
    page.goto("/workflows/typed")
    texts = {"key": PEM, "Postcode": "8033", "folder": "2027", "note": "hello", "huge": "1e999", "share": "2"}
    for label, text in (texts | {"day": "2027-01-31", "city": "007", "floor": "3"}).items():
        page.get_by_label(label, exact=True).fill(text)
    page.get_by_label("scan").set_input_files(scan)
    for number, tag in enumerate(["1", "wrong", "[b]"], 1):
        button(page, "Add to tags").click()
        page.get_by_label(f"tags {number}", exact=True).fill(tag)
    button(page, "Remove tags 2").click()
    button(page, "Start a live run").click()
    expect(page.get_by_role("alert").locator("p")).to_contain_text(["zip", "share"])
    page.get_by_label("Postcode").fill("80331")
    page.get_by_label("share").fill(".5")
    button(page, "Start a live run").click()
    inputs = started(world, page).summary["inputs"]
    assert (world.folder / "key.pem").read_text() == PEM
    assert inputs | {"scan": inputs["scan"]["name"]} == {
        "key": "***",
        "zip": "80331",
        "folder": str(world.folder / "2027"),
        "note": "hello",
        "huge": "1e999",
        "share": 0.5,
        "day": "2027-01-31",
        "urgent": False,
        "scan": "scan.txt",
        "tags": ["1", "[b]"],
        "none": [],
        "to": {"city": "007", "floor": 3},
    }
    refused = world.ask("admin", "POST", "workflows/typed/runs", {"typed": {"scan": str(scan)}})
    assert "The input scan must be a file" in refused.text


def test_a_free_answer_stays_text(world, page):
    texts = ["1.10", "[urgent] call", "1e999", "12"]
    source = "steps: [{id: q, for_each: [0, 1, 2, 3], parallel: 4, ask: 'Say ${{ item }}'}]"
    publish(world, "free", source + "\noutput: ${{ steps.q.output }}")
    run = world.run("free")
    page.goto(f"/runs/{run}")
    for number, text in enumerate(texts):
        card = page.get_by_role("region", name=f"Say {number}")
        card.get_by_label("Answer").fill(text)
        button(card, "Send the answer").click()
    assert world.ended(run).output == texts


# Sent twice, or from a page that is out of date


def test_a_start_or_rerun_whose_answer_was_lost_gives_one_run(world, page):
    publish(world, "single", "steps: [{id: a, bash: 'true'}]")
    page.goto("/workflows/single")
    lose_an_answer(page, "/single/runs$")
    button(page, "Start a live run").click()
    expect(page.get_by_role("alert")).to_contain_text("it won't be done twice")
    button(page, "Start a live run").click()
    first = started(world, page).id
    assert world.engine.count_runs("workflow")["single"] == 1

    button(page, "Rerun…").click()
    page.get_by_label("I have checked this").check()
    lose_an_answer(page, "/rerun$")
    button(page, "Start the rerun").click()
    expect(page.get_by_role("alert")).to_contain_text("can't be reached")
    assert world.ended("last:single").id != first
    button(page, "Start the rerun").click()
    expect(page.locator(".facts")).to_contain_text("Rerun of")
    assert world.engine.count_runs("workflow")["single"] == 2


def test_triggers_are_disabled_again_after_a_lost_answer(world, page):
    publish(world, "switch", "triggers: [{cron: '0 6 * * *'}]\nsteps: [{id: a, set: 1}]")
    page.goto("/workflows/switch")
    lose_an_answer(page, "/disable$")
    for verb in ("Disable", "Enable", "Disable"):
        button(page, "More actions").click()
        page.get_by_role("menuitem", name=f"{verb} its triggers").click()
        expect(page.get_by_text("triggers disabled")).to_be_visible(visible=verb == "Disable")
    assert not world.get("viewer", "workflows/switch")["enabled"]


def test_a_stale_form_does_not_give_back_what_was_taken_from_an_account(world, page):
    world.engine.create_account("depot", secrets=["DEPOT_*", "PAYROLL"])
    page.refusals.append(409)
    page.goto("/accounts")
    button(page, "Change…").click()
    page.get_by_label("Private addresses").fill("stock.internal:443")
    world.engine.create_account("depot", secrets=["DEPOT_*"], replace=True, by="kim")
    button(page, "Save the grants").click()
    expect(page.get_by_role("alert")).to_contain_text("kim has changed it")
    button(page, "Go back").click()
    expect(page.locator("main")).not_to_contain_text("PAYROLL")
    button(page, "Change…").click()
    page.get_by_label("Private addresses").fill("stock.internal:443")
    button(page, "Save the grants").click()
    expect(page.locator("main")).to_contain_text("stock.internal:443")
    assert world.engine.accounts()[0]["secrets"] == ["DEPOT_*"]


def test_a_start_form_of_a_version_that_is_no_longer_live_is_refused(world, page):
    for number in (1, 2):
        publish(world, "back", f"inputs: {{who: {{type: string}}}}\nsteps: [{{id: a, set: {number}}}]")
    page.refusals.append(409)
    page.goto("/workflows/back")
    page.get_by_label("who").fill("Ada")

    def go_back_first(route):
        world.engine.publish("back@1", "It charged twice", by="kim")
        route.continue_()

    intercept(page, "/back/runs$", go_back_first, times=1)
    button(page, "Start a live run").click()
    expect(page.get_by_role("alert")).to_contain_text("v1 is live now")
    assert "back" not in world.engine.count_runs("workflow")
    expect(page.get_by_role("heading", name="Start v1")).to_be_visible()
    button(page, "Start a live run").click()
    assert started(world, page).summary["version"] == 1
    page.goto("/workflows/back?view=versions")
    expect(page.locator("tbody")).to_contain_text(re.compile("kim went back to it from v2.*It charged twice"))


def test_a_retry_of_a_run_that_someone_has_retried_meanwhile_is_refused(world, page):
    publish(world, "twice", "steps: [{id: a, fail: No}]")
    run = world.run("twice")
    page.refusals.append(409)
    page.goto(f"/runs/{run}")
    button(page, "Retry from a…").click()
    other = world.engine.retry(run).id
    button(page, "Start the retry").click()
    expect(page.get_by_role("alert")).to_contain_text(f"it has been retried as {other}")


@pytest.mark.parametrize("action", ["runs", "publish", "retry"])
def test_an_expectation_holds_in_the_commit(world, monkeypatch, action):
    name = f"raced-{action}"
    for number in (1, 2, 3):
        publish(world, name, f"steps: [{{id: a, fail: No {number}}}]")
    run, store = world.run(name), world.engine._host.store
    path, body, expected, overtake = {
        "runs": (f"workflows/{name}", {}, {"live": 3}, lambda: world.engine.publish(f"{name}@1")),
        "publish": (
            f"workflows/{name}",
            {"version": 2},
            {"live": 3},
            lambda: world.engine.publish(f"{name}@1"),
        ),
        "retry": (f"runs/{run}", {}, {"retries": []}, lambda: world.engine.retry(run)),
    }[action]
    commit, rivals = store._put, [threading.Thread(target=overtake)]

    def overtaken(change):
        if rivals and any(name in put.key or run in put.key for put in change.puts) | bool(change.create):
            (rival := rivals.pop()).start()
            rival.join()
        commit(change)

    monkeypatch.setattr(store, "_put", overtaken)
    headers = {"Authorization": f"Bearer {world.tokens['admin']}", "Whyflow-Expect": json.dumps(expected)}
    answer = world.client.post(f"/api/v1/{path}/{action}", json=body, headers=headers)
    assert (answer.status_code, answer.json().get("error", {}).get("code")) == (409, "stale")
    after = world.engine.version(name)["version"], world.engine.count_runs("workflow")[name]
    assert after == ((3, 2) if action == "retry" else (1, 1))


@pytest.mark.parametrize("header", ["{", "[]", '{"nonsense": 1}'])
def test_an_expectation_that_cannot_be_read_changes_nothing(world, header):
    headers = {"Authorization": f"Bearer {world.tokens['admin']}", "Whyflow-Expect": header}
    assert world.client.post("/api/v1/workflows/refund/disable", headers=headers).status_code == 400
    assert world.get("viewer", "workflows/refund")["enabled"]


def test_retrying_from_a_step_says_that_the_file_has_changed(world, page):
    publish(world, "edited", "steps: [{id: a, fail: No}]")
    page.goto(f"/runs/{world.run('edited')}?step=a")
    (world.folder / "edited.yaml").write_text("name: edited\nsteps: [{id: a, set: [1}]")
    page.refusals.append(422)
    button(panel(page), "Retry from here…").click()
    expect(page.locator(".plan")).to_contain_text("Its file has changed since v1")
    page.get_by_label("Version").select_option("latest")
    expect(page.locator(".plan")).to_contain_text("edited.yaml:2: ")


def test_logging_out_while_the_server_is_away_says_so(page):
    page.refusals.append("ERR_FAILED")
    page.goto("/inbox")
    page.get_by_label("Account").click()
    intercept(page, "/session", lambda route: route.abort())
    page.get_by_role("menuitem", name="Log out").click()
    expect(page.get_by_role("dialog", name="You are still logged in")).to_contain_text("can't be reached")


# What is withheld


def test_an_operator_does_not_see_an_agents_arguments_in_an_address(world, page):
    run = world.run("triage", invoice="INV-4711")
    for role, shown in (("admin", True), ("operator", False)):
        page.log_in(role)
        for address in (f"/calls?run={run[2:8]}&tool=getinv", f"/calls/{run}-2"):
            page.goto(address)
            expect(page.locator("main")).to_contain_text(
                re.compile("GET.*Not sent|Not sent.*GET|GET.*Why it")
            )
            assert ("/invoices/INV-4711" in page.locator("main").inner_text()) == shown


def test_a_projects_token_reads_no_other_projects_values_in_firings(world, page):
    source = """project: %s
steps: [{id: a, set: 1}]
triggers:
  - {webhook: {secret: '${{ secrets.HOOK_SECRET }}'}, if: "event.body.who == 'nobody'"}
  - {on_run: {status: [failed]}, if: "contains(event.failure.cause, 'stock')"}
"""
    for project, who in (("shop", CUSTOMER), ("data", "a visitor")):
        publish(world, "mover", source % project)
        world.ask(HOOK_SECRET, "POST", "/hooks/mover", {"who": who})
    publish(world, "hr", "project: hr\nsteps: [{id: a, fail: a private reason}]")
    world.run("hr")
    world.engine.fire_for_runs(world.engine.bindings("mover", ["on_run"])[0], "hr".__eq__, ["failed"])
    world.tokens["data"] = world.token("data", "operator", "data")
    for role, shown in (("admin", True), ("data", False)):
        page.log_in(role)
        page.goto("/workflows/mover")
        expect(page.locator("main")).to_contain_text("a visitor")
        text = page.locator("main").inner_text()
        assert (CUSTOMER in text, "a private reason" in text) == (shown, shown)
    assert "No scheduler is running" in text


def test_a_projects_token_reads_its_own_child_runs(world, page):
    (world.folder / "part.yaml").write_text("name: part\nsteps: [{id: a, set: a piece}]")
    publish(world, "whole", "project: data\nsteps: [{id: a, workflow: {file: part.yaml}}]")
    [child] = world.engine.get(world.run("whole")).summary["children"]
    world.tokens["owner"] = world.token("owner", "admin", "data")
    page.log_in("owner")
    page.goto(f"/runs/{child}?view=source")
    expect(page.locator(".code")).to_contain_text("a piece")
    button(page, "Rerun…").click()
    expect(page.locator(".plan dd")).to_have_text("a")
    page.goto("/runs?workflow=part")
    expect(page.locator(".rows")).to_contain_text(child)


# What lists say


def test_the_last_run_is_the_last_live_one(world, page):
    source = "inputs: {bad: {default: false}}\nsteps: [{id: a, if: inputs.bad, fail: Bad}]\n"
    publish(world, "latest", source)
    world.run("latest", bad=True)
    world.run("latest", test=True)
    publish(world, "tested", source + "tests: [{name: bad, inputs: {bad: true}, expect: {status: failed}}]")
    page.goto("/workflows")
    expect(page.locator(".row[data-key=latest] .last")).to_contain_text("Failed")
    expect(page.locator(".row[data-key=tested] .last")).to_be_empty()


def test_a_run_that_began_earlier_is_listed_by_when_it_failed(world, page):
    publish(world, "slow", "steps: [{id: gate, approval: Go?}, {id: a, fail: Late}]")
    old, slow = world.engine.approve(world.run("slow")).id, world.run("slow")
    time.sleep(0.01)
    since = time_text(time.time())
    time.sleep(0.01)
    world.engine.approve(slow)
    page.goto(f"/runs?workflow=slow&status=bogus&since={since}")
    expect(page.locator(".rows .row")).to_have_text([re.compile(slow)])
    expect(page.locator(".rows")).not_to_contain_text(old)


def compared(page, a, b):
    page.goto(f"/compare/{a}/{b}")
    return expect(page.locator("h1"))


def test_compare_parts_at_the_step_that_failed_with_its_error(world, page):
    publish(
        world,
        "ci",
        """inputs: {code: {default: 0}}
steps:
  - {id: build, needs: [], bash: {script: 'sleep 0.$CODE', env: {CODE: "${{ inputs.code }}"}}}
  - {id: package, needs: [build], set: 1}
  - id: lint
    needs: []
    bash: {script: 'echo unused import >&2; exit $CODE', env: {CODE: "${{ inputs.code }}"}}
""",
    )
    good, bad = world.run("ci"), world.run("ci", code=5)
    compared(page, good, bad).to_have_text("They parted at lint")
    expect(page.locator(".contender .failed")).to_have_text("unused import. The script exited with code 5.")
    page.goto("/runs?workflow=ci")
    expect(page.locator(".row .why").first).to_have_text(re.compile("^lint failed: unused import"))


@pytest.mark.parametrize(
    ("first", "second", "step", "told"),
    [
        ("[{id: a, set: 1}]\noutput: ${{ inputs.x.deep }}", None, "output", "the output failed"),
        ("[{id: a, fail: 'No ${{ to_string(inputs.x) }}'}]", None, "a", "No 2"),
        (
            "[{id: a, for_each: '[{deep: 1}, inputs.x]', on_item_error: continue, set: '${{ item.deep }}'}]",
            None,
            "a",
            "a[1] failed",
        ),
        ("[{id: a, set: 1}]", "[{id: hello, set: 1}, {id: a, fail: Broken}]", "a", "a failed: Broken"),
    ],
)
def test_compare_shows_the_failures_and_their_causes(world, page, first, second, step, told):
    runs = []
    for steps, x in ((first, {"deep": 1}), (second or first, 2)):
        publish(world, "duo", f"inputs: {{x: {{}}}}\nsteps: {steps}")
        runs.append(world.run("duo", x=x))
    compared(page, *runs).to_have_text(f"They parted at {step}")
    expect(page.locator(".note")).to_contain_text(told)


def test_compare_does_not_judge_hidden_values_or_what_is_to_come(world, page):
    publish(world, "pin", "inputs: {pin: {type: string, secret: true}}\nsteps: [{id: gate, approval: Go?}]")
    done, waiting = (
        world.engine.approve(world.run("pin", pin="4711-4711")).id,
        world.run("pin", pin="0815-0815"),
    )
    compared(page, done, waiting).to_contain_text("not yet known")
    expect(page.locator(".sentences")).to_contain_text("What is hidden in pin was not compared.")
    world.engine.cancel(waiting)


# Live pages, and outages


def test_a_live_log_follows_its_end_until_it_is_scrolled_and_says_when_it_is_full(world, page):
    gate = "until [ -e %s ]; do sleep 0.05; done"
    script = f"seq 100; {gate % 'one'}; seq 101 200; {gate % 'two'}; seq 201 300; {gate % 'three'}; "
    script += "seq 200000; sleep 60"
    publish(world, "loud", f"steps: [{{id: first, set: 1}}, {{id: say, effect: read, bash: '{script}'}}]")
    run = world.engine.run("loud", detach=True).id
    page.goto(f"/runs/{run}")
    expect(node(page, "say")).to_contain_text("running")
    page.locator(".fall-row[data-key=first] .pick").click()
    expect(page.locator(".caption .tag")).to_have_text("live")
    node(page, "say").click()
    log = panel(page).locator(".log")
    (world.folder / "one").touch()
    expect(log).to_contain_text("200")
    until(lambda: log.evaluate("log => log.scrollHeight - log.scrollTop - log.clientHeight < 2"))
    log.evaluate(
        "log => { log.scrollTop = 40; getSelection().selectAllChildren(log.querySelector('[data-stream]')) }"
    )
    selected = page.evaluate("String(getSelection())")
    (world.folder / "two").touch()
    expect(log).to_contain_text("300")
    assert (log.evaluate("log => log.scrollTop"), page.evaluate("String(getSelection())")) == (40, selected)
    page.goto("about:blank")
    (world.folder / "three").touch()
    until(lambda: "shown once" in world.engine.logs(run)[-1]["text"])
    world.engine.kill(run)
    assert not any("shown once" in each["text"] for each in world.engine.logs(run))


def test_a_page_a_panel_and_a_dialog_recover_from_an_outage(world, page):
    run = world.run("refund", invoice="INV-GUEST")
    page.refusals.append("ERR_FAILED")
    intercept(page, f"/api/v1/runs/{run}", lambda route: route.abort())
    page.goto(f"/runs/{run}")
    expect(page.locator(".empty")).to_contain_text("can't be reached")
    release(page)
    expect(node(page, "pay")).to_be_visible()
    intercept(page, "/api/", lambda route: route.abort())
    node(page, "pay").click()
    button(page, "Retry from pay…").click()
    expect(page.locator(".problem")).to_have_count(2)
    release(page)
    expect(page.locator(".plan dd").first).to_contain_text("fetch")
    expect(page.locator(".problem")).to_have_count(0)
    intercept(page, "/retry-plan", lambda route: None)
    button(page, "Start the retry").click()
    expect(button(page, "Start the retry")).to_have_attribute("aria-busy", "true")


def test_back_restores_the_list_and_closes_the_panel_on_a_phone(world, page):
    publish(world, "lots", "steps: [{id: a, set: 1}]")
    runs = [world.run("lots") for _ in range(30)]
    page.set_viewport_size({"width": 375, "height": 700})
    page.goto("/runs/?workflow=lots")
    page.get_by_label(f"Tick {runs[3]}").focus()
    page.keyboard.press("x")
    link = page.locator(f".row[data-key='{runs[3]}'] .name a").first
    place = link.bounding_box()
    link.click()
    node(page, "a").click()
    expect(panel(page)).to_be_visible()
    page.go_back()
    expect(panel(page)).to_be_hidden()
    expect(page).to_have_url(f"/runs/{runs[3]}")
    page.go_back()
    expect(page.get_by_label(f"Tick {runs[3]}")).to_be_checked()
    assert link.bounding_box() == place


def test_rounds_unfold_and_can_be_linked(world, page):
    publish(
        world,
        "thrice",
        "steps: [{id: a, set: 1, repeat: {until: 'false', every: 10ms, max: 3, on_max: continue}}]",
    )
    page.goto(f"/runs/{world.run('thrice')}")
    expect(node(page, "(end)")).to_contain_text("Succeeded")
    button(page, "Rounds of a").click()
    button(page, "Round 2").click()
    page.reload()
    expect(panel(page).locator("details[open]")).to_contain_text("Round 2")


def test_an_unknown_address_is_a_page(page):
    page.refusals.append(404)
    page.goto("/no/such/page")
    expect(page.locator(".empty")).to_contain_text("There is no page at this address.")


# The overview and the audit record


def test_the_overview_retries_all_the_runs_of_a_cause_and_the_audit_page_tells_of_it(world, page):
    publish(world, "sync", "steps: [{id: a, effect: read, bash: 'cat feed.csv'}]")
    for _ in range(3):
        world.run("sync")
    waiting = world.run("refund", invoice="INV-LARGE")
    page.goto("/")
    expect(page.locator(f".concern a[href='/runs/{waiting}']")).to_contain_text("Pay back")
    activity = page.locator(".activity[data-key=sync]")
    expect(activity).to_contain_text("0 of 3 succeeded")
    expect(page.locator("main")).to_contain_text("No scheduler is running")
    (world.folder / "feed.csv").touch()
    cause = page.locator(".concern", has_text="sync › a")
    expect(cause.get_by_role("link")).to_have_text(re.compile("^cat: feed.csv: No such file"))
    button(cause, "Retry all 3…").click()
    button(page, "Start the retries").click()
    expect(page.get_by_role("dialog")).to_contain_text("2 more retries have started")
    until(lambda: world.engine.count_runs(workflow="sync") == {"failed": 3, "succeeded": 3})
    page.goto("/audit?workflow=sync")
    expect(page.locator(".rows .row").last).to_contain_text("Published sync v1")
    page.get_by_label("Person or token").fill("nobody")
    page.keyboard.press("Enter")
    expect(page.locator(".empty")).to_contain_text("No entries")
