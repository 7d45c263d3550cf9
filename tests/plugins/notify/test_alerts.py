"""What alerts say and when, on a clock that jumps."""

import pytest

import whyflow
from whyflow.testing import Inbox

JOB = """
name: job
inputs: {how: {type: string, default: well}, id: {type: integer, default: 0}}
connections: {ops: {type: inbox}}
triggers: [{every: 1h}]
alerts: [ALERT]
steps:
  - {id: break, if: "inputs.how == 'badly'", fail: "Customer ${{ inputs.id }} is private"}
  - {id: stumble, if: "inputs.how == 'partly'", fail: Oops, on_error: continue}
  - {id: review, if: "inputs.how == 'asking'", approval: Pay the private sum?}
"""


class Rig:
    def __init__(self, kit):
        self.kit, self.inbox = kit, Inbox()
        kit.use(self.inbox)

    def publish(self, alert="{connection: ops}", text=JOB):
        self.kit.engine.publish(self.kit.engine.load(self.kit.write(text.replace("ALERT", alert))))

    def run(self, how="well", **inputs):
        return self.kit.engine.run("job", {"how": how, **inputs})

    def told(self, after="0s"):
        """The titles of the new messages."""
        self.kit.clock.advance(after)
        services, known = self.kit.engine._services, len(self.inbox.messages)
        services["Alerts"].raise_alerts()
        services["Courier"].deliver()
        services["Courier"].wait()
        return [message.title for _, message in self.inbox.messages[known:]]

    @property
    def body(self):
        return self.inbox.messages[-1][1].body


@pytest.fixture
def rig(whyflow_kit):
    return Rig(whyflow_kit)


def test_500_alike_send_one_message_then_a_count_then_a_recovery(rig):
    rig.publish()
    rig.kit.engine.announce_address("http://127.0.0.1:1")
    first, *_ = (rig.run("badly", id=number) for number in range(500))
    assert rig.told() == ["job v1 failed at break"]
    assert rig.body.endswith(f"\nhttp://127.0.0.1:1/runs/{first.id}") and "private" not in rig.body
    rig.kit.restart()
    assert rig.told("10m") == []
    assert rig.told("6m") == ["job v1 failed at break (499 more)"]
    assert rig.told("1d") == []
    rig.run()
    assert (rig.told(), rig.told("1d")) == (["job has recovered"], [])


def test_an_alert_that_a_fast_clock_published_goes_on(rig):
    rig.kit.clock.advance("30d")
    rig.publish("{connection: ops, silent_after: 26h}")
    rig.run()
    assert rig.told() == []
    rig.kit.clock.ahead = 0
    assert rig.told() == []
    rig.run("badly")
    assert rig.told() == ["job v1 failed at break"]
    assert (rig.told("25h"), rig.told("2h")) == ([], ["job has not succeeded for 1d2h"])


@pytest.mark.parametrize(("first", "told"), [("{connection: ops}", ["job v1 failed at break"]), ("", [])])
def test_a_publish_before_any_daemon_has_run_loses_nothing_of_an_alert_that_it_keeps(rig, first, told):
    rig.publish(first)
    rig.run("badly")
    rig.kit.clock.advance("1h")
    rig.publish(text=JOB.replace("Oops", "Edited"))
    assert rig.told() == told


def test_a_flaky_workflow_sends_no_flood(rig):
    rig.publish()
    titles = []
    for how in ["badly", "well"] * 10:
        rig.run(how)
        titles += rig.told("1s")
    assert titles == ["job v1 failed at break", "job has recovered"]
    assert rig.told("16m") == ["job was in trouble again, and has recovered"]
    assert "9 runs failed" in rig.body


def test_details_requests_and_handled_failures(rig):
    rig.publish("{connection: ops, status: [failed, handled_failures, needs_person], details: true}")
    rig.kit.engine.run("job", {"how": "badly"}, test=True)
    rig.run("partly")
    assert rig.told() == ["job v1 succeeded with handled failures"]
    assert [each["kind"] for each in rig.kit.engine.troubles("job")] == ["handled_failures"]
    rig.run("asking")
    assert rig.told() == ["job v1 needs a person"] and "private sum" in rig.body
    rig.run("badly", id=7)
    assert rig.told() == ["job v1 failed at break"] and "Customer 7" in rig.body


def test_silence_is_told_once_and_not_while_disabled_or_after_pruning(rig):
    rig.publish("{connection: ops, silent_after: 26h}")
    assert rig.told("25h") == []
    run = rig.run()
    assert rig.told() == []
    rig.kit.engine.delete_run(run.id)
    assert rig.told("25h") == []
    assert (rig.told("2h"), rig.told("5d")) == (["job has not succeeded for 1d2h"], [])
    assert [each["kind"] for each in rig.kit.engine.why_not_started("job")["troubles"]] == ["silent"]
    rig.run()
    assert rig.told() == ["job has recovered"]
    rig.kit.engine.disable("job")
    assert rig.told("5d") == []
    rig.kit.engine.enable("job")
    assert rig.told("1h") == []


def test_an_undelivered_alert_shows_until_it_goes_out_in_order(rig):
    rig.publish()
    rig.inbox.failure = whyflow.Failure("down", "The line is down.", sent=False)
    rig.run("badly")
    assert rig.told() == []
    rig.run()
    assert rig.told("30d") == []
    rig.kit.restart()
    [shown] = rig.kit.engine.status()["undelivered"]
    assert (shown["about"], shown["error"]) == ("job v1 failed at break", "The line is down.")
    assert rig.kit.engine.why_not_started("job")["undelivered"] == [shown]
    assert rig.kit.engine.undelivered(projects=["other"]) == []
    rig.inbox.failure = None
    assert rig.told("1h") + rig.told("1s") == ["job v1 failed at break", "job has recovered"]
    assert rig.kit.engine.undelivered() == []


def test_the_settings_cover_the_workflows_that_they_name(rig):
    alerts = "[{connection: all, workflow: 'j*'}, {connection: all, workflow: other}]"
    rig.kit.write(f"connections: {{all: {{type: inbox}}}}\nalerts: {alerts}", "home/settings.yaml")
    rig.kit.restart()
    rig.publish("")
    run = rig.run("badly")
    assert rig.told() == ["job v1 failed at break"]
    assert rig.body.endswith(f"whyflow why {run.id}")


def test_on_run_fires_for_the_same_news(rig):
    rig.publish("")
    follower = """
        name: follower
        inputs: {what: {type: string, default: ""}}
        triggers: [{on_run: {workflow: job}, inputs: {what: "${{ event.event }} of ${{ event.workflow }}"}}]
        steps: [{id: note, set: x}]
    """
    rig.publish(text=follower)
    engine = rig.kit.engine
    rig.run("partly"), rig.run(), rig.run("asking")
    engine.record_firing(engine.bindings("job")[0], "overlap", "Busy.", engine.now())
    engine.record_firing(engine.bindings("job")[0], "condition_false", "No.", engine.now())
    rig.kit.clock.advance("2h")
    for _ in range(2):
        binding, statuses = engine.bindings("follower")[0], ["handled_failures", "not_run"]
        engine.fire_for_runs(binding, "job".__eq__, statuses, silent_after=3600, late_after=3600)
    started = [each["run"] for each in engine.triggers("follower")[0]["firings"]]
    assert sorted(engine.get(run).summary["inputs"]["what"] for run in started) == [
        f"{event} of job" for event in ("handled_failures", "late", "not_run", "silent")
    ]


@pytest.mark.parametrize(
    ("alert", "code"),
    [
        ("{connection: opz}", "unknown_connection"),
        ("{status: failed}", "key_missing"),
        ("{connection: ops, status: broken}", "config_invalid"),
        ("{connection: ops, status: []}", "config_invalid"),
        ("{connection: '${{ inputs.how }}'}", "template_misplaced"),
    ],
)
def test_a_faulty_alert_is_refused(rig, alert, code):
    with pytest.raises(whyflow.Invalid) as invalid:
        rig.publish(alert)
    assert [each.code for each in invalid.value.problems] == [code]
