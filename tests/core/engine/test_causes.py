"""Failed runs in groups, and retrying a whole group."""

from collections import Counter

import pytest

import whyflow
from tests.core.engine.bench import Nodes
from tests.core.engine.test_retry import refusal
from tests.waiting import until
from whyflow.engine.retry.causes import Causes
from whyflow.explain.causes import outline

ORDER = """
inputs: {n: {type: integer}}
steps:
  - {id: charge, act: "charge ${{ inputs.n }}"}
  - {id: ship, ship: "${{ inputs.n }}"}
"""


class Carrier:
    """Refuses odd parcels while it is `down`, and even ones always."""

    def __init__(self):
        self.down, self.asked, self.before = True, [], lambda: None

    def ship(self, number, ctx):
        self.asked.append(number)
        self.before()
        if number % 2 == 0:
            raise whyflow.Failure("refused", f"Parcel {number} has no address.", sent=False)
        if self.down:
            raise whyflow.Failure("refused", f"No van for parcel {number}, after 0.{number}s.", sent=False)


@pytest.fixture
def carrier(bench):
    carrier = Carrier()
    carrier.plugin = Nodes("write", ship=carrier.ship)
    bench.open(carrier.plugin)
    return carrier


def fail(bench, *numbers, text=ORDER):
    workflow = bench.load(text)
    runs = [bench.engine.run(workflow, {"n": number}).id for number in numbers]
    return runs, bench.engine.runs_by_cause()[0]["id"]


def statuses(outcome):
    return [each["status"] for each in outcome["retries"]]


@pytest.mark.parametrize("bench", ["sqlite"], indirect=True)
def test_300_runs_are_two_groups_and_one_is_mended_with_no_write_twice(bench, carrier):
    odd, even = range(1, 400, 2), range(0, 200, 2)
    runs, cause = fail(bench, *odd, *even)
    groups = bench.engine.runs_by_cause()
    assert [(each["count"], each["step"]) for each in groups] == [(200, "ship"), (100, "ship")]
    assert groups[0]["runs"] == runs[:200]

    carrier.down, carrier.asked = False, []
    assert statuses(bench.engine.retry_cause(cause)) == ["succeeded"] * 200
    assert (carrier.asked, set(Counter(bench.world.acts).values())) == (list(odd), {1})
    assert [each["id"] for each in bench.engine.runs_by_cause()] == [groups[1]["id"]]
    assert refusal(bench.engine.retry_cause, cause).code == "not_found"


def test_a_group_tells_when_and_in_which_version_it_began(bench, carrier):
    fail(bench, 1)
    bench.clock.advance("1h")
    (last,), cause = fail(bench, 3, text="description: Edited" + ORDER)
    bench.engine.run(bench.load(ORDER + "  - {id: x, fail: No}"), {"n": 5}, test=True)
    (group,) = bench.engine.runs_by_cause(since=bench.clock.now() - 60)
    assert (group["count"], group["first_version"], group["last_version"]) == (2, 1, 2)
    assert whyflow.parse_time(group["last_at"]) - whyflow.parse_time(group["first_at"]) == pytest.approx(
        3600, abs=60
    )
    assert group["commands"] == [f"whyflow why {last}", f"whyflow retry --cause {cause} --version latest"]
    assert bench.engine.runs_by_cause(since=bench.clock.now() + 60) == []


def test_a_failed_trial_stops_it_and_stands_for_its_run(bench, carrier):
    runs, cause = fail(bench, 1, 3, 5)
    outcome = bench.engine.retry_cause(cause)
    assert (statuses(outcome), outcome["stopped"], outcome["untried"]) == (
        ["failed"],
        "trial_failed",
        runs[1:],
    )
    assert bench.engine.runs_by_cause()[0]["runs"] == [*runs[1:], outcome["trial"]]


def test_a_retry_that_fails_while_the_groups_are_read_is_in_its_group(bench, carrier, monkeypatch):
    (run,), cause = fail(bench, 1)
    tries, retries = Causes.tries, []

    def after_a_retry(self, of):
        monkeypatch.undo()
        retries.append(bench.engine.retry(run).id)
        return tries(self, of)

    monkeypatch.setattr(Causes, "tries", after_a_retry)
    assert [(each["id"], each["runs"]) for each in bench.engine.runs_by_cause()] == [(cause, retries)]


def test_one_consent_covers_the_writes_that_were_shown_and_no_more(bench, carrier):
    runs, cause = fail(bench, 1, 3)
    plan = bench.engine.retry_cause_plan(cause, "charge")
    assert {(each["run"], each["step"]) for each in plan["writes"]} == {(run, "charge") for run in runs}
    assert refusal(bench.engine.retry_cause, cause, "charge").code == "needs_consent"
    fail(bench, 5)
    assert refusal(bench.engine.retry_cause, cause, "charge", consent=plan["consent"]).code == "plan_changed"
    assert len(bench.world.acts) == 3

    carrier.down, consent = False, bench.engine.retry_cause_plan(cause, "charge")["consent"]
    assert statuses(bench.engine.retry_cause(cause, "charge", consent=consent)) == ["succeeded"] * 3


def test_it_goes_on_after_an_interruption_and_retries_no_run_twice(bench, carrier):
    runs, cause = fail(bench, 1, 3, 5, 7, text=ORDER + '  - {id: mail, act: "mail ${{ inputs.n }}"}')
    carrier.down, carrier.asked = False, []
    carrier.before = lambda: len(carrier.asked) == 2 and bench.engine.stop()
    outcome = bench.engine.retry_cause(cause)
    assert (statuses(outcome), outcome["untried"]) == (["succeeded", "interrupted"], runs[2:])

    assert bench.open(carrier.plugin).retry_cause_plan(cause)["retrying"] == [outcome["retries"][1]["run"]]
    assert statuses(bench.engine.retry_cause(cause)) == ["succeeded"] * 3
    assert (carrier.asked, len(bench.world.acts), len(bench.engine.runs())) == ([1, 3, 5, 7], 8, 8)


def test_a_run_that_someone_else_retries_meanwhile_is_left_out(bench, carrier):
    runs, cause = fail(bench, 1, 3)
    carrier.down, carrier.asked = False, []
    outcome = bench.engine.retry_cause(cause, on_retry=lambda _: bench.engine.retry(runs[1], detach=True))
    assert [(each["run"], each["code"]) for each in outcome["left_out"]] == [(runs[1], "plan_changed")]
    assert len(bench.engine.report(runs[1])["retries"]) == 1


def test_the_others_run_the_file_as_it_was_tried(bench, carrier):
    text = ORDER + "  - {id: a, set: {x: 1}}\n  - {id: b, set: '${{ steps.a.output.%s }}'}"
    carrier.down = False
    _, cause = fail(bench, 1, 3, text=text % "y")
    bench.write(text % "x")
    outcome = bench.engine.retry_cause(cause, version="latest", on_retry=lambda _: bench.write(text % "z"))
    assert statuses(outcome) == ["succeeded"] * 2


def test_a_trial_that_waits_further_on_lets_the_others_go(bench, carrier):
    _, cause = fail(bench, 1, 3, text=ORDER + "  - {id: review, approval: Fine}")
    carrier.down = False
    assert statuses(bench.engine.retry_cause(cause)) == ["waiting"] * 2


def test_a_trial_that_waits_before_the_failure_proves_nothing(bench, carrier):
    _, cause = fail(bench, 1, 3)
    bench.write(ORDER.replace("  - {id: ship", "  - {id: review, approval: Fine}\n  - {id: ship"))
    outcome = bench.engine.retry_cause(cause, version="latest")
    assert (statuses(outcome), outcome["stopped"]) == (["waiting"], "trial_unfinished")


def test_parents_are_grouped_by_what_went_wrong_in_their_children(bench, carrier):
    bench.write(ORDER, "child")
    text = ORDER.split("  - ")[0] + "  - {id: a, workflow: {file: child.yaml, inputs: '${{ inputs }}'}}"
    _, cause = fail(bench, 1, 2, 3, text=text)
    assert [(each["workflow"], each["count"]) for each in bench.engine.runs_by_cause()] == [
        ("flow", 2),
        ("flow", 1),
    ]
    carrier.down = False
    assert (statuses(bench.engine.retry_cause(cause)), len(bench.world.acts)) == (["succeeded"] * 2, 3)


def test_without_following_the_trial_is_given_back(bench, carrier):
    runs, cause = fail(bench, 1, 3, 5)
    carrier.down = False

    def again(trial=None):
        return bench.engine.retry_cause(cause, detach=True, follow=False, trial=trial)

    trial = again()["trial"]
    assert (again(trial)["stopped"], len(bench.engine.runs())) == ("trial_unfinished", 4)
    assert "not a retry" in refusal(again, runs[1]).message
    with bench.worker(carrier.plugin):
        until(lambda: bench.engine.get(trial).ended)
        assert [each["origin"] for each in again(trial)["retries"]] == runs[1:]
        until(lambda: not bench.engine.runs_by_cause())


def test_a_refusal_of_every_run_is_the_refusal(bench, carrier):
    _, cause = fail(bench, 1, 3)
    bench.write(ORDER.replace("charge $", "bill $"))
    assert refusal(bench.engine.retry_cause_plan, cause, version="latest").code == "step_changed"


@pytest.mark.parametrize(
    ("one", "other", "alike"),
    [
        ("GET /orders/17/lines took 0.25s", "GET /orders/9041/lines took 1,200.5s", True),
        ("No cus_NffrFeUfNVbHib for a@b.example", "No cus_Ab3dEfGhIjKlMn for c.d@e.example", True),
        ("Rows 1, 2 and 3 at 2030-01-31T09:00:00Z", "Rows 7 at 2031-12-01T10:30:00+01:00", True),
        ("GET /orders/17/lines", "GET /orders/17/notes", False),
        ("KeyError: 'email'", "KeyError: 'name'", False),
        ("There is no customer_identifier.", "There is no customer_reference.", False),
    ],
)
def test_only_ids_and_numbers_are_ignored(one, other, alike):
    assert (outline(one) == outline(other)) == alike
