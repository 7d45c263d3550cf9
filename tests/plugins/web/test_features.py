"""Groups, undo, events, provenance, backfills and accounts, in a real browser."""

import subprocess

from playwright.sync_api import expect

import whyflow
from tests.plugins.web.browsing import button, node, panel, request_card
from tests.plugins.web.world import until

ORDERS = """
name: orders
inputs:
  orders: {type: array, default: [{ref: A, lines: [2, 5]}, {ref: B, lines: [7, 0]}]}
steps:
  - id: each
    for_each: inputs.orders
    steps:
      - {id: open, set: "order ${{ item.ref }}"}
      - id: lines
        for_each: item.lines
        steps:
          - {id: book, set: {amount: "${{ item }}", of: "${{ steps.open.output }}"}}
          - {id: check, if: item == `0`, fail: Nothing to book}
"""
DRAFTS = """
name: drafts
steps:
  - id: polish
    repeat: {until: "steps.draft.output == 'xxx'", max: 5}
    steps:
      - {id: draft, set: "${{ previous.draft || '' }}x"}
"""
STAY = """
name: stay
steps:
  - {id: room, bash: echo booked, undo: {bash: exit 3}}
  - {id: car, bash: echo booked, undo: {bash: echo cancelled}}
"""
SHIP = """
name: ship
steps:
  - id: paid
    receive:
      key: paid:${{ run.id }}
      schema: {type: object, required: [amount], properties: {amount: {type: number}, ref: {type: string}}}
output: ${{ steps.paid.output }}
"""
LOST = """
name: lost
steps:
  - id: refund
    http: {method: POST, url: BILLING_URL/refunds, json: {invoice: INV-DROP}}
    verify: {http: {url: BILLING_URL/invoices/1}, happened: output.body.amount == `0`, look_for: 1h}
"""
DAILY = """
name: daily
inputs: {region: {default: north}}
triggers: [{cron: "0 6 * * *"}]
steps: [{id: day, set: "${{ run.date }}"}]
"""


def started(world, name, text):
    world.publish(name, text)
    return world.engine.run(name, {}, by="ops", detach=True).id


def test_a_click_in_nested_loops_means_that_item(world, page):
    world.publish("orders", ORDERS)
    page.goto(f"/runs/{world.run('orders')}")
    button(page, "Open check[1.1]").click()
    expect(panel(page)).to_contain_text("Nothing to book")
    button(panel(page), "each[1]").click()
    panel(page).locator("[data-key=Steps] .entry", has_text="lines").click()
    panel(page).locator("button.entry[data-key='1.0']").click()
    panel(page).locator("[data-key=Steps] .entry", has_text="book").click()
    expect(panel(page).locator("h2")).to_have_text("book[1.0]")
    expect(panel(page).get_by_label("Returned")).to_contain_text("order B")
    panel(page).get_by_label("Received").locator(".traced", has_text="amount").click()
    last = page.get_by_role("dialog").locator(".hop").last
    expect(last).to_contain_text("inputs.orders[1].lines[0]")


def test_groups_unfold_in_the_graph_and_the_waterfall(world, page):
    world.publish("drafts", DRAFTS)
    page.goto(f"/runs/{world.run('drafts')}")
    expect(node(page, "draft")).to_be_visible()
    button(page.get_by_role("group", name="Graph"), "Steps of polish").click()
    expect(node(page, "draft")).to_be_hidden()
    expect(page.locator(".fall-row[data-key=draft]")).to_have_count(0)
    button(page, "Rounds of polish").click()
    page.locator(".fall-row .pick", has_text="#2").click()
    expect(panel(page).get_by_label("Returned").locator(".tree")).to_have_text("xx")


def test_an_undo_is_planned_and_what_it_leaves_is_settled(world, page):
    world.publish("stay", STAY)
    run = world.run("stay")
    page.log_in("publisher")
    page.goto(f"/runs/{run}")
    button(page, "More actions").click()
    page.get_by_role("menuitem", name="Undo its writes…").click()
    expect(page.get_by_role("dialog")).to_contain_text("It undoes 2 writes")
    button(page, "Undo the writes").click()
    expect(button(request_card(page, run), "Go on…")).to_be_visible()
    button(page.locator("[data-key=Undo]"), "car").click()
    expect(panel(page).locator("h2")).to_have_text("car.undo")
    expect(panel(page)).to_contain_text("cancelled")
    page.log_in("viewer")
    page.reload()
    button(page, "More actions").click()
    assert page.get_by_role("menuitem").all_inner_texts() == [
        "Compare with the previous run",
        "Copy the id",
        "Copy the link",
    ]
    page.log_in("operator")
    page.goto("/inbox")
    expect(request_card(page, run)).to_contain_text("room was not undone")
    expect(request_card(page, run).get_by_role("button")).to_have_count(0)
    page.log_in("publisher")
    page.reload()
    button(request_card(page, run), "Let it stay…").click()
    expect(page.get_by_role("dialog")).to_contain_text("It sends nothing")
    button(page, "Go on with the undo").click()
    undo = until(lambda: (found := world.engine.get(run).summary["undo"])["status"] == "done" and found)
    assert (undo["undone"], undo["left"]) == (1, 1)


def test_a_run_that_was_undone_through_its_retry_says_so_and_so_does_a_plan(world, page):
    text = "name: tour\nsteps: [{id: car, bash: echo booked, undo: {bash: echo cancelled}}, {id: go, %s}]"
    world.publish("tour", text % "fail: Rain")
    run = world.run("tour")
    world.publish("tour", text % "set: 1")
    world.engine.undo(world.engine.retry(run, version=2).id)
    page.goto(f"/runs/{run}")
    expect(page.locator(".run-title .tag")).to_have_text("1 write undone")
    button(page, "Retry from go…").click()
    expect(page.locator(".plan")).to_contain_text("Undone, and so made anew: car.")


def test_compare_draws_steps_within_their_groups(world, page):
    world.publish("orders", ORDERS)
    good = world.run("orders", orders=[{"ref": "A", "lines": [2]}])
    page.goto(f"/compare/{good}/{world.run('orders')}")
    expect(node(page, "check")).to_be_visible()
    button(page, "Steps of lines").click()
    expect(node(page, "check")).to_be_hidden()


def test_an_event_is_sent_from_the_run_that_waits(world, page):
    run = started(world, "ship", SHIP)
    page.log_in("operator")
    page.goto(f"/runs/{run}")
    for label, text in (("amount", "040"), ("ref", "007")):
        request_card(page, run).get_by_label(label).fill(text)
    button(page, "Send the event").click()
    assert world.ended(run).summary["output"] == {"amount": 40, "ref": "007"}


def test_the_event_of_an_item_is_sent_from_its_panel(world, page):
    text = 'name: parcels\nsteps: [{id: came, for_each: [a, b], parallel: 2, receive: "came:${{ item }}"}]'
    run = started(world, "parcels", text)
    page.goto(f"/runs/{run}?step=came")
    panel(page).locator("button.entry[data-key='1']").click()
    panel(page).get_by_label("Data").fill("[1]")
    button(panel(page), "Send the event").click()
    expect(panel(page).get_by_label("Returned")).to_be_visible()
    came = world.engine.step_report(run, "came")["items"]
    assert [(each["status"], each["output"]) for each in came] == [("waiting", None), ("succeeded", [1])]


def test_a_write_that_is_looked_for_shows_its_looks(world, page):
    run = started(world, "lost", LOST)
    page.goto(f"/runs/{run}?step=refund")
    expect(request_card(page, run)).to_contain_text("still looking")
    expect(panel(page).locator("[data-key='Looks for its write']")).to_contain_text("did not find it")
    button(page, "It arrived").click()
    assert world.ended(run).status == "succeeded"


def test_a_backfill_is_planned_and_its_runs_are_found(world, page):
    world.publish("daily", DAILY)
    other = world.run("daily", region="south")
    page.goto("/workflows/daily")
    button(page, "Backfill…").click()
    page.get_by_label("First day").fill("2020-02-28")
    page.get_by_label("Last day").fill("2020-03-01")
    expect(page.get_by_role("dialog")).to_contain_text("It starts 3 live runs")
    button(page, "Start the backfill").click()
    rows = page.locator(".rows .row")
    expect(rows).to_have_count(4)
    expect(rows.filter(has_text="2020-02-29")).to_have_count(1)
    page.get_by_label("Input: name=value").fill("region=south")
    page.keyboard.press("Enter")
    expect(rows).to_have_count(1)
    expect(rows).to_contain_text(other)


def test_a_projects_version_says_where_it_came_from(world, page, tmp_path):
    (tmp_path / "whyflow.yaml").write_text("project: shop\ntargets: {prod: {}}\n")
    (tmp_path / "till.yaml").write_text("name: till\nsteps: [{id: a, set: 1}]\n")
    git = ["git", "-C", tmp_path, "-c", "user.name=ops", "-c", "user.email=ops@example.com"]
    for words in (["init"], ["add", "."], ["commit", "-m", "Begin"], ["rev-parse", "HEAD"]):
        said = subprocess.run([*git, *words], check=True, capture_output=True, text=True).stdout
    world.engine.publish_project(whyflow.gather_project([tmp_path], "prod"))
    for address in ("/workflows/till", f"/runs/{world.run('till')}"):
        page.goto(address)
        expect(page.locator(".origin")).to_have_text(f"{said[:10]}target prod")


def test_an_account_is_created_and_disabled(world, page):
    page.goto("/accounts")
    button(page, "New account…").click()
    page.get_by_role("textbox", name="Project").fill("lab")
    page.get_by_label("Secrets").fill("LAB_*\nSHARED")
    button(page, "Create the account").click()
    button(page, "Disable…").click()
    button(page, "Disable the account").click()
    expect(button(page, "Enable…")).to_be_visible()
    [account] = world.engine.accounts()
    assert (account["secrets"], account["enabled"], account["by"]) == (["LAB_*", "SHARED"], False, "admin")
    world.tokens["own"] = world.token("own", "admin", "lab")
    page.log_in("own")
    page.reload()
    expect(page.locator("main")).to_contain_text("LAB_*")
    expect(page.locator("main").get_by_role("button")).to_have_count(0)
