"""The page behind an approval link, and the inbox of the role approver, in a browser."""

import json

import pytest

import whyflow
from tests.plugins.web.world import until
from whyflow.testing import link_token
from whyflow_web.links import form

ODD = '<b>&"\u202e0084'
SCHEMA = {
    "type": "object",
    "required": ["amount", "reason", "urgent"],
    "$defs": {"place": {"type": "object", "required": ["city"], "properties": {"city": {"type": "string"}}}},
    "properties": {
        "amount": {"type": "number", "minimum": 0, "maximum": 5000, "description": "In euros."},
        "reason": {"enum": ["damaged", "late", 7]},
        "urgent": {"type": "boolean"},
        "due_date": {"type": "string", "format": "date"},
        "tell": {"type": "array", "items": {"enum": ["customer", "sales"]}},
        "orders": {"type": "array", "items": {"type": "integer"}},
        "note": {"type": "string", "default": "None needed"},
        "ship_to": {"$ref": "#/$defs/place"},
    },
}
DETAILS = {
    "supplier": "Nordlicht GmbH",
    "amount_due": 4800.5,
    "firstOrder": False,
    "iban": "DE02120300000000202051",
    "remark": ODD,
    "lines": [{"item": "Desk", "count": 4, "price": 950}, {"item": "Lamp", "count": 10, "price": 100.05}],
    "contact": {"name": "Kim Berg", "phones": ["555-0142", "555-0177"]},
}


def start(world, step):
    """The run, and the address of each link by its connection."""
    people = {name: {"type": "inbox", "person": name} for name in ("ada", "bob")}
    steps = [
        {"id": "before", "set": "of-another-step"},
        {"id": "review", "mask": {"fields": ["iban"]}, **step},
    ]
    world.publish(
        "pay", json.dumps({"name": "pay", "project": "shop", "connections": people, "steps": steps})
    )
    world.inbox.messages.clear()
    run = world.run("pay")
    until(lambda: len(world.inbox.messages) == len(next(iter(step.values())).get("notify", ())))
    return run, {name: f"/decide/{link_token(message)}" for name, message in world.inbox.messages}


def approval(**more):
    return {
        "approval": {"title": "Pay 4800.50 EUR to Nordlicht?", "details": DETAILS, "notify": ["ada"], **more}
    }


@pytest.fixture(scope="module")
def phone(browser, world):
    """It has no session, and runs no script."""
    context = browser.new_context(
        base_url=world.url, viewport={"width": 360, "height": 740}, java_script_enabled=False
    )
    yield context.new_page()
    context.close()


def test_the_page_sets_out_the_details_and_approves(world, phone):
    run, links = start(world, approval(notify=["ada", "bob"], approvers=["ada", "bob"], quorum=2))
    source = phone.goto(links["ada"]).text()
    assert [each for each in ("DE0212", "of-another-step", run, "<script", "<b>") if each in source] == []
    shown = " ".join(phone.inner_text("main").split())
    for words in ("Amount due 4800.5", "First order No", "Iban ***", '<b>&"[U+202E]0084', "Lamp 10 100.05"):
        assert words in shown
    box = phone.get_by_role("button", name="Reject").bounding_box()
    assert box["height"] >= 44 and box["x"] + box["width"] <= 360
    phone.get_by_label("Comment").fill("Checked\ntwice")
    phone.get_by_role("button", name="Approve").click()
    assert "Your approval is recorded" in phone.get_by_role("status").inner_text()
    phone.goto(links["bob"])
    assert "1 of 2 approvals\nada approved" in phone.inner_text("main")
    phone.get_by_role("button", name="Approve").click()
    assert "Approved by ada and bob" in phone.get_by_role("status").inner_text()
    assert world.ended(run).status == "succeeded"
    assert world.engine.step_report(run, "review")["output"]["votes"][0]["comment"] == "Checked\ntwice"


def test_a_questions_form_follows_its_schema_and_keeps_what_was_typed(world, phone):
    run, links = start(world, {"ask": {"title": "What do we refund?", "schema": SCHEMA, "notify": ["ada"]}})
    phone.goto(links["ada"])
    phone.get_by_label("Amount").fill("5000.01")
    for option in ("7", "No", "sales"):
        phone.get_by_label(option, exact=True).check()
    phone.get_by_label("Orders").fill("17\n9007199254740993123\n")
    phone.get_by_role("button", name="Send answer").click()
    assert phone.get_by_role("alert").inner_text().startswith("Amount must")
    phone.get_by_label("Amount").fill(".5")
    phone.get_by_role("button", name="Send answer").click()
    assert "Answered by ada" in phone.get_by_role("status").inner_text()
    world.ended(run)
    assert world.engine.step_report(run, "review")["output"] == {
        "amount": 0.5,
        "reason": 7,
        "urgent": False,
        "tell": ["sales"],
        "orders": [17, 9007199254740993123],
        "note": "None needed",
    }


@pytest.mark.parametrize(
    ("schema", "typed", "answer"),
    [
        (None, {"a": ["007"]}, "007"),
        ({"type": "integer"}, {"a": ["007"]}, 7),
        ({"type": ["string", "null"]}, {}, None),
        ({"anyOf": [{"type": "number"}, {"type": "null"}]}, {"a": ["1.5"]}, 1.5),
        ({"oneOf": [{"const": 1, "title": "One"}, {"const": True}]}, {"a": ["1"]}, True),
        ({"type": "array", "items": {"type": "object"}}, {"a": ['[{"k": 1}]']}, [{"k": 1}]),
        ({"type": "array", "items": {"enum": [1]}}, {}, []),
        ({"properties": {"a.b": {"type": "string"}, "any": True}}, {"a.0": ["x"]}, {"a.b": "x"}),
        ({"$defs": {"n": {"properties": {"n": {"$ref": "#/$defs/n"}}}}, "$ref": "#/$defs/n"}, {}, {}),
    ],
)
def test_what_is_typed_becomes_a_value(schema, typed, answer):
    field = form.form_of(schema)
    assert form.draw(field, typed)
    assert whyflow.json_text(form.read(field, typed)) == whyflow.json_text(answer)


def test_a_missing_answer_is_named():
    with pytest.raises(form.Unreadable, match="Your answer"):
        form.read(form.form_of({"type": "number"}), {"a": [""]})


@pytest.mark.parametrize("text", ["NaN", "1,5", "1e999999"])
def test_a_number_that_is_none_stays_text_for_the_schema_to_refuse(text):
    assert form.read(form.form_of({"type": "number"}), {"a": [text]}) == text


@pytest.mark.parametrize("world", ["sqlite", "postgres"], indirect=True)
def test_a_link_that_is_opened_altered_used_or_expired_decides_nothing(world):
    run, links = start(world, approval())
    link, client, yes = links["ada"], world.client, {"verdict": "approved"}
    opened = [client.request(method, link, params=yes) for method in ("GET", "HEAD")]
    altered = [
        link[:-1] + ("1" if link[-1] == "0" else "0"),
        link[:-1],
        f"{link}/",
        "/decide/",
        "/decide/%00",
    ]
    refused = [client.post(each, data=yes) for each in altered]
    refused += [client.post(link, data=each) for each in ({}, {"verdict": "answered"})]
    assert [each.status_code for each in opened + refused] == [200] * 2 + [404] * 5 + [422] * 2
    assert world.engine.link(link.rpartition("/")[2])["status"] == "open"
    decided = client.post(link, data={"verdict": "rejected", "comment": "Too dear"})
    used = client.post(link, data=yes)
    assert (decided.status_code, used.status_code, world.ended(run).status) == (303, 409, "rejected")
    assert "Rejected by ada" in used.text and "Kim Berg" not in used.text
    for headers in (each.headers for each in (*opened, *refused, decided, used)):
        assert (headers["referrer-policy"], headers["cache-control"]) == ("no-referrer", "no-store")
        assert "frame-ancestors 'none'" in headers["content-security-policy"] and "set-cookie" not in headers

    run, links = start(world, approval(expires="3s"))
    until(lambda: "This request has expired" in client.get(links["ada"]).text)
    assert client.post(links["ada"], data=yes).status_code == 409
    world.engine.resume(run, detach=True)
    assert world.ended(run).failure["code"] == "approval_expired"


def test_an_approver_sees_and_decides_only_what_is_addressed_to_it(world):
    di, elsewhere = world.token("di", "approver"), world.token("ed", "approver", "data")
    own, _ = start(world, approval(notify=[], approvers=["di", "ed"]))
    others = [start(world, approval(notify=[], **more))[0] for more in ({"approvers": ["ada"]}, {})]
    [request] = world.get(di, "pending")
    assert (request["run"], request["details"]["iban"], request["run_status"]) == (own, "***", None)
    assert world.get(elsewhere, "pending") == []
    for who, run in ((di, others[0]), (di, others[1]), (elsewhere, own)):
        assert world.ask(who, "POST", f"runs/{run}/approve", {}).status_code == 404
    answer = world.ask(di, "POST", f"runs/{own}/approve", {}).json()
    assert {name: value for name, value in answer.items() if value} == {"id": own}
    assert world.ended(own).status == "succeeded"


def test_an_approvers_inspector_is_its_inbox(world, page):
    from playwright.sync_api import expect

    run, _ = start(world, approval(notify=[], approvers=["approver", "bob"], quorum=2))
    page.log_in("approver")
    page.goto("/")
    expect(page.get_by_role("navigation").get_by_role("link")).to_have_text(["Inbox1"])
    expect(page.locator(".request")).to_contain_text("[U+202E]0084")
    page.get_by_role("button", name="Approve", exact=True).click()
    expect(page.locator(".request")).to_contain_text("1 of 2 approvals")
    expect(page.get_by_role("button", name="Approve", exact=True)).to_be_disabled()
    page.get_by_role("button", name="Reject").click()
    assert world.ended(run).status == "rejected"
