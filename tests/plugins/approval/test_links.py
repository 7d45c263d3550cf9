"""The links that a request sends, through the engine. The page is tested with the web plugin."""

import contextlib
import threading

import pytest

import whyflow
from tests.plugins.notify.servers import Webhook
from tests.report_types import faults
from tests.waiting import until
from whyflow import reports
from whyflow.testing import Inbox, link_token

CONNECTIONS = """
connections:
  finance: {type: inbox}
  to_ada: {type: inbox, person: ada}
  ada_again: {type: inbox, person: ada}
  to_bob: {type: inbox, person: bob}
"""


class Office:
    def __init__(self, kit):
        self.kit, self.inbox = kit, Inbox()
        kit.use(self.inbox)
        (kit.folder / "home").mkdir(exist_ok=True)
        (kit.folder / "home" / "settings.yaml").write_text("public_url: https://flows.example.com\n")
        kit.restart()
        self.engine = kit.engine

    def write(self, fields, more="", name="pay"):
        step = f"{{id: review, approval: {{title: Pay it, details: {{sum: 4800}}, {fields}}}, {more}}}"
        return self.kit.write(f"name: {name}{CONNECTIONS}steps: [{step}]", f"{name}.yaml")

    def start(self, fields, more="", **how):
        return self.engine.run(self.engine.load(self.write(fields, more)), **how)

    def token(self, connection):
        return [link_token(message) for name, message in self.inbox.messages if name == connection][-1]

    def refusal(self, token, verdict="approved"):
        with pytest.raises(whyflow.Refused) as caught:
            self.engine.decide_by_link(token, verdict)
        return caught.value.code

    def let_pass(self, seconds):
        self.kit.clock.ahead += seconds

    @contextlib.contextmanager
    def serving(self):
        daemon = threading.Thread(target=self.engine.serve, args=(["worker"],))
        daemon.start()
        try:
            yield
        finally:
            self.engine.stop()
            daemon.join()


@pytest.fixture
def office(whyflow_kit):
    return Office(whyflow_kit)


def test_each_recipient_has_a_link_that_decides_once_under_their_name(office):
    run, engine = office.start("notify: [finance, to_ada, finance]"), office.engine
    assert sorted(name for name, _ in office.inbox.messages) == ["finance", "to_ada"]
    shared, own = office.token("finance"), office.token("to_ada")
    assert f"https://flows.example.com/decide/{own}" in dict(office.inbox.messages)["to_ada"].body
    link = engine.link(own)
    assert (link["person"], link["details"], faults(reports.LinkReport, link)) == ("ada", {"sum": 4800}, [])
    engine.decide_by_link(shared, "approved", comment="Go")
    assert [office.refusal(each, "rejected") for each in (own, shared)] == ["already_decided"] * 2
    link = engine.link(own)
    assert (link["status"], link["by"], link["details"]) == ("approved", "finance", None)
    assert engine.resume(run.id).status == "succeeded"
    assert engine.step_report(run.id, "review")["output"]["by"] == "finance"


def test_no_token_is_stored_or_logged_even_while_its_message_waits(office, caplog):
    caplog.set_level("DEBUG")
    run = office.start("notify: [to_ada], remind: 1d")
    token = office.token("to_ada")
    stored = b"".join(each.read_bytes() for each in office.engine.home.rglob("*") if each.is_file())
    assert run.waiting[0]["request"].encode() in stored
    assert token.encode() not in stored and token not in caplog.text


def test_a_link_outside_approvers_decides_nothing(office):
    office.start("notify: [finance, to_ada, to_bob], approvers: [ada]")
    assert [office.refusal(office.token(each)) for each in ("finance", "to_bob")] == ["not_allowed"] * 2
    assert office.engine.link(office.token("to_ada"))["refusal"] is None


def test_with_a_quorum_only_a_persons_link_counts_and_once(office):
    run = office.start("notify: [finance, to_ada, ada_again, to_bob], approvers: [ada, bob], quorum: 2")
    assert office.refusal(office.token("finance")) == "not_allowed"
    office.engine.decide_by_link(office.token("to_ada"), "approved")
    assert office.refusal(office.token("ada_again")) == "already_decided"
    assert office.refusal(office.token("to_ada"), "rejected") == "already_decided"
    office.engine.decide_by_link(office.token("to_bob"), "approved")
    assert office.engine.resume(run.id).status == "succeeded"


def test_without_self_approval_neither_the_starters_link_nor_a_shared_one_counts(office):
    office.start("notify: [finance, to_ada, to_bob], self_approval: false", by="ada")
    assert [office.refusal(office.token(each)) for each in ("finance", "to_ada")] == ["not_allowed"] * 2
    assert [len(office.engine.pending_for(each)) for each in ("finance", "ada", "bob")] == [0, 0, 1]


@pytest.mark.parametrize("end", ["expired", "withdrawn"])
def test_a_link_dies_with_its_request_and_a_retry_sends_another(office, end):
    run, engine = office.start("notify: [to_ada], expires: 1h"), office.engine
    old = office.token("to_ada")
    if end == "expired":
        office.kit.clock.ahead += 3601
    else:
        engine.cancel(run.id)
    assert (engine.link(old)["status"], office.refusal(old)) == (end, "already_decided")
    engine.retry(engine.resume(run.id).id)
    assert engine.link(office.token("to_ada"))["status"] == "open"
    assert office.refusal(old) == "already_decided"


@pytest.mark.parametrize("parents", [0, 2])
def test_nothing_is_decided_after_a_cancel_that_no_worker_has_taken_in(office, parents):
    path, engine = office.write("notify: [to_ada]"), office.engine
    for name in range(parents):
        text = f"name: parent{name}\nsteps: [{{id: child, workflow: {{file: {path.name}}}}}]"
        path = office.kit.write(text, f"parent{name}.yaml")
    run, token = engine.run(engine.load(path)), office.token("to_ada")
    assert engine.cancel(run.id, follow=False).status != "cancelled"
    assert (engine.link(token)["status"], office.refusal(token)) == ("withdrawn", "already_decided")
    with pytest.raises(whyflow.Refused, match="is being stopped"):
        engine.approve(run.id, by="bob")
    assert engine.resume(run.id).status == "cancelled"
    assert engine.retry(run.id).status == "waiting"


def test_a_link_goes_with_its_run(office):
    run = office.start("notify: [to_ada]")
    office.engine.reject(run.id)
    office.engine.delete_run(run.id)
    assert office.refusal(office.token("to_ada")) == "not_found"


def test_in_a_loop_of_a_child_a_link_decides_its_own_item(office):
    office.write("notify: [to_ada]", "for_each: [1, 2], parallel: 2", "child")
    run = office.kit.run("name: parent\nsteps: [{id: child, workflow: {file: child.yaml}}]")
    first, second = (link_token(message) for _, message in office.inbox.messages)
    office.engine.decide_by_link(first, "approved")
    assert [office.engine.link(each)["status"] for each in (first, second)] == ["approved", "open"]
    office.engine.decide_by_link(second, "approved")
    assert office.engine.resume(run.id).status == "succeeded"


def test_a_test_run_tells_nobody(office):
    assert office.start("notify: [to_ada], approvers: [ada, bob], quorum: 2", test=True).status == "succeeded"
    assert office.inbox.messages == []


def test_only_sending_needs_the_notifiers_secret(office, monkeypatch):
    text = """
        name: pay
        connections: {ops: {type: notify, url: "${{ secrets.OPS_URL }}"}}
        steps: [{id: review, approval: {title: Pay it, notify: [ops]}}]
    """
    assert office.kit.run(text, test=True).status == "succeeded"
    assert office.kit.run(text).failure["code"] == "secret_missing"
    with Webhook() as hook:
        monkeypatch.setenv("OPS_URL", hook.url)
        run = office.kit.run(text)
    monkeypatch.delenv("OPS_URL")
    office.kit.restart()
    assert (hook.titles, office.kit.engine.approve(run.id).status) == (["Pay it"], "succeeded")


def test_reminders_repeat_the_link_to_those_who_have_not_approved(office):
    office.start("notify: [to_ada, to_bob], approvers: [ada, bob], quorum: 2, remind: 1d", detach=True)
    sent = office.inbox.messages
    with office.serving():
        until(lambda: len(sent) == 2)
        office.engine.decide_by_link(office.token("to_ada"), "approved")
        first = office.token("to_bob")
        for count in (3, 4):
            # A message is in the inbox a moment before its next time is set.
            until(lambda count=count: len(sent) >= count or office.let_pass(86400))
    assert {(name, each.title, link_token(each)) for name, each in sent[2:]} == {
        ("to_bob", "Reminder: Pay it", first)
    }
