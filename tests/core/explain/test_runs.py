import json
import re
from pathlib import Path

from tests.core.engine.bench import Nodes
from tests.report_types import faults
from tests.waiting import until
from whyflow import explain, reports
from whyflow.storage import RunQuery

REVIEW = """\
    - id: review
      approval: {title: "Refund 250 EUR?", details: {invoice: INV-1}, approvers: [ann, bob]}
      on_error: %s
    - {id: pay, act: x}
"""


def texts(entries):
    return [re.sub(r"in [0-9.]+m?s|\d{4}-[-\d]+ [:\d]+ UTC", "…", entry["text"]) for entry in entries]


def test_a_waiting_run_has_all_that_a_person_needs(bench):
    run = bench.run(REVIEW % "fail")
    [wait] = run.waiting
    assert run.summary["why"] == wait["text"] == "review waits for approval from ann or bob: Refund 250 EUR?"
    assert (wait["run"], wait["details"], wait["needs_person"]) == (run.id, {"invoice": "INV-1"}, True)
    assert run.summary["commands"] == [f"whyflow approve {run.id} review", f"whyflow reject {run.id} review"]
    assert run.summary["progress"] == {"done": 0, "total": 2}
    assert bench.step(run, "pay")["why"] == "pay starts after review."
    assert [each["request"] for each in bench.engine.pending()] == [wait["request"]]

    bench.engine.approve(run.id, by="ann", comment="fine")
    [decision] = bench.step(run, "review")["decisions"]
    assert (decision["verdict"], decision["by"], decision["comment"]) == ("approved", "ann", "fine")
    assert "review was approved by ann: fine." in texts(bench.engine.timeline(run.id))


def test_a_rejection_explains_the_steps_behind_the_gate(bench):
    run = bench.engine.reject(bench.run(REVIEW % "continue").id, by="bob")
    why = bench.step(run, "pay")["why"]
    assert why.startswith("pay was skipped because it needs the approval of review, which was rejected: ")
    run = bench.engine.reject(bench.run(REVIEW % "fail").id, by="bob")
    assert run.summary["headline"] == "flow v2 was rejected at review"
    assert bench.step(run, "pay")["why"] == "pay did not run because review was rejected."


def test_a_cancelled_run_says_who_did_it(bench):
    run = bench.engine.cancel(bench.run(REVIEW % "fail").id, by="ann")
    assert run.summary["why"] == "It was cancelled by ann."
    assert bench.step(run, "review")["why"] == "review was stopped because the run was cancelled by ann."


def test_an_expired_run_points_at_its_timeout(bench):
    run = bench.run("timeout: 1m\nsteps: [{id: nap, wait: 1h}, {id: b, set: 1}]")
    assert run.summary["why"] == "The run did not end within its timeout of 1m."
    assert (run.failure["field"], run.failure["line"]) == ("timeout", 2)
    assert bench.step(run, "b")["why"] == "b did not run because the run passed its deadline."


def test_a_write_in_doubt_shows_what_was_sent(bench):
    text = "- {id: pay, act: {name: x, value: 5, fails: 1, sent: null}, idempotency_key: 'pay:1'}"
    run = bench.run(text)
    [wait] = run.waiting
    assert wait["text"] == "pay waits for a person to say whether its write to world arrived."
    assert (wait["input"]["value"], wait["cause"], wait["key"]) == (5, "x went wrong.", "pay:1")
    assert wait["commands"] == [
        f"whyflow resolve {run.id} pay --doubt {wait['doubt']} --{each}"
        for each in ("done", "resend", "fail")
    ]

    [behind] = bench.run(text).waiting
    assert behind["text"] == (
        f"pay waits for the write of pay in run {run.id}, which has its business key "
        "and is in doubt until a person settles it."
    )
    assert behind["other_run"] == run.id
    assert wait["commands"][0] in behind["commands"]

    bench.engine.resolve(run.id, choice="done", by="ann")
    [effect] = bench.engine.effects(run.id)
    assert effect["text"] == "The write of pay to world was in doubt, and was marked as done by ann."
    assert (effect["sends"], effect["commands"]) == (1, [])
    [again] = bench.engine.effects(bench.run(text).id)
    assert (again["state"], again["made_by"], again["sends"]) == ("deduplicated", run.id, 0)


def test_a_parent_shows_its_childs_request_and_the_inbox_lists_it_once(bench):
    bench.write("- {id: review, approval: Go?}", "child")
    run = bench.run("- {id: call, workflow: {file: child.yaml}}")
    child = run.summary["children"][0]
    assert run.summary["why"] == f"In its child run {child}, review waits for approval: Go?"
    assert [wait["kind"] for wait in run.waiting] == ["approval", "child"]
    assert run.summary["needs_person"]
    assert [each["run"] for each in bench.engine.pending()] == [child]
    assert bench.engine.why(run.id, "call")["commands"][0] == f"whyflow approve {child} review"


def test_a_queued_run_gives_its_place_and_says_that_no_worker_is_running(bench):
    text = "concurrency: 1\nsteps: [{id: a, set: 1}]"
    first, second = (bench.run(text, detach=True) for _ in range(2))
    assert first.summary["why"] == "It has not been started yet. No worker is running."
    assert second.summary["why"] == (
        "It waits for its turn: flow allows 1 run at once. It is number 1 in the queue. No worker is running."
    )
    assert bench.engine.why(second.id, "a")["headline"] == "a has not started, and nor has the run."


def test_a_run_under_way_has_a_live_snapshot(bench):
    text = """\
        - {id: first, set: 1}
        - {id: each, for_each: [a, b, c], act: {name: "${{ item }}", hold: "${{ item == 'b' }}"}}
        - {id: last, set: 1}
    """
    with bench.background(text) as going:
        until(bench.world.entered["b"].is_set)
        snapshot = bench.engine.watch(going.id).progress()
        answer = bench.engine.why(going.id)
        [stored] = bench.engine.runs(whole=False)
        bench.world.released["b"].set()
    assert [step["status"] for step in snapshot["steps"]] == ["succeeded", "running", "pending"]
    assert snapshot["steps"][1]["loop"] == {"total": 3, "done": 1, "failed": 0, "running": 1, "waiting": 0}
    assert (answer["headline"], answer["lines"]) == ("flow v1 is running.", ["Under way: each[1]."])

    lost = explain.amend(stored, explain.Facts(now=0, status="interrupted", driver="command"))
    assert lost["why"] == "The process that drove it is gone. It goes on when it is resumed."
    assert (lost["headline"], lost["commands"]) == ("flow v1 was interrupted", [f"whyflow resume {going.id}"])


def test_a_stored_summary_stays_small(bench):
    run = bench.run(
        """\
        inputs: {list: {}}
        steps:
          - id: each
            for_each: inputs.list
            parallel: 100
            approval: {title: Go?, details: "${{ inputs.list }}"}
        """,
        {"list": ["x" * 100] * 60},
    )
    [stored] = bench.engine.runs(whole=False)
    assert (stored["partial"], stored["inputs"]) == (True, None)
    assert len(json.dumps(stored)) < 12_000
    assert stored["why"] == "each[0] waits for approval: Go? And 59 more wait."
    assert (run.summary["partial"], len(run.waiting), len(run.waiting[0]["details"])) == (False, 60, 60)


def test_the_timeline_tells_what_happened_without_noise(bench):
    run = bench.run(
        """\
        steps:
          - {id: a, if: 'false', set: 1}
          - {id: b, set: "${{ steps.a.output }}"}
          - {id: c, act: {name: x, fails: 1}, retry: 2}
          - {id: d, fail: Enough}
        finally:
          - {id: e, set: 1}
        """,
        by="ann",
    )
    entries = bench.engine.timeline(run.id)
    false = "was skipped because its condition was false: this part is always false."
    assert texts(entries) == [
        "A run of flow v1 was created by ann.",
        "The run started.",
        f"a {false}",
        f"b was skipped because it reads the output of a, which {false}",
        "c started.",
        "Attempt 1 of c failed: x went wrong.",
        "c waits until … to try again.",
        "c began attempt 2.",
        "The write of c was made.",
        "c succeeded ….",
        "d started.",
        "d failed: Enough.",
        "The steps ended as failed, and those under finally begin.",
        "e started.",
        "e succeeded ….",
        "The run failed at d.",
    ]
    played = {entry["step"]: entry["status"] for entry in entries if entry["status"]}
    assert played == bench.statuses(run)


def test_following_a_timeline_gives_each_entry_once(bench):
    run = bench.run(REVIEW % "fail")
    watch = bench.engine.watch(run.id)
    seen = watch.new_timeline()
    bench.engine.approve(run.id, by="ann")
    watch.refresh()
    assert seen + watch.new_timeline() == bench.engine.timeline(run.id)


def test_the_reference_names_every_field(bench):
    bench.open(Nodes(talk=lambda value, ctx: ctx.log("hello\n")))
    failed = bench.run("- {id: a, for_each: [1], talk: 1}\n- {id: b, act: x}\n- {id: c, fail: No}")
    report = bench.engine.report(failed.id)
    waiting = bench.run(REVIEW % "fail")
    loop, write, _ = report["steps"]
    documents = [
        *(report, report["failure"], loop, loop["items"][0], write["attempts"][0], report["effects"][0]),
        *(bench.engine.pending()[0], bench.engine.why(failed.id), bench.engine.timeline(failed.id)[0]),
        *(bench.engine.logs(failed.id)[0], bench.engine.watch(failed.id).progress()["steps"][0]),
        bench.engine.compare(failed.id, waiting.id),
    ]
    page = (Path(__file__).parents[3] / "docs" / "reports.md").read_text()
    named = set(re.findall(r"\w+", " ".join(re.findall(r"`([^`]*)`", page))))
    assert {field for document in documents for field in document} - named == set()


def test_a_row_leaves_out_usual_values_and_is_read_back_whole(bench):
    run = bench.run("- {id: a, look: a}")
    [row] = bench.engine._host.store.runs(RunQuery(ids=[run.id]))
    read = explain.read_summary(row.progress.summary)
    assert faults(reports.StoredSummary, read) == []
    assert len(json.loads(row.progress.summary)) < len(read) / 2
    assert (read["job"], read["date"], read["cost_usd"]) == (run.id, read["created_at"][:10], 0)


def test_a_summary_that_is_asked_for_agrees_with_the_report(bench):
    run = bench.run("- {id: a, fail: Stop}")
    retry = bench.engine.retry(run.id)
    report, listed = bench.engine.report(run.id), bench.engine.runs()[-1]
    assert listed == bench.engine.get(run.id).summary == {key: report[key] for key in listed}
    assert listed["retries"] == [retry.id] and listed["version_author"]
