"""A backfill runs a schedule's past times once each, and keeps out of the way of today's."""

import threading

import pytest

import whyflow
from tests.waiting import until
from whyflow.engine.backfill import service, turns

NIGHTLY = '{cron: "30 0 * * *", timezone: Europe/Berlin}'
LOAD = '[{id: load, act: "${{ run.date }}"}]'
SPAN = "flow", "2030-03-29", "2030-04-01"
DAYS = ["2030-03-29", "2030-03-30", "2030-03-31", "2030-04-01"]


def publish(rig, steps=LOAD, more="", trigger=NIGHTLY, now="2030-04-10T12:00:00Z"):
    rig.set_clock(now)
    rig.engine.publish(rig.load(f"{more}\ntriggers: [{trigger}]\nsteps: {steps}\n"))


def states(plan):
    return [(each["state"], each["starts"]) for each in plan["times"]]


def test_each_time_runs_once_oldest_first_on_its_own_day(any_rig):
    rig = any_rig
    publish(rig)
    assert (
        rig.engine.backfill_plan(*SPAN)["lines"][1]
        == "To run: 4 times, one at a time: 2030-03-29 to 2030-04-01."
    )
    assert rig.started() == []
    runs = rig.engine.backfill(*SPAN, by="ada")["runs"]
    assert rig.world.acts == DAYS and {each["status"] for each in runs} == {"succeeded"}
    # The clocks go forward on the 31st.
    assert rig.slots() == ["2030-03-28T23:30", "2030-03-29T23:30", "2030-03-30T23:30", "2030-03-31T22:30"]
    assert [(each["date"], each["backfill"]) for each in rig.started()] == [(day, True) for day in DAYS]
    [entry] = rig.engine.audit(actions=["backfill"])
    assert (entry["by"], entry["detail"]["runs"]) == ("ada", 4)

    rig.engine.backfill("flow", "2030-03-27", "2030-03-30", newest_first=True)
    assert rig.world.acts == [*DAYS, "2030-03-28", "2030-03-27"]


def test_times_that_are_still_to_come_or_that_the_trigger_declines_are_left_out(rig):
    trigger = """{cron: "@daily", if: "!contains(event.scheduled_for, '-09')",
                  inputs: {at: "${{ event.scheduled_for }}"}}"""
    publish(rig, '[{id: a, act: "${{ inputs.at }}"}]', "inputs: {at: {type: string}}", trigger)
    span = "flow", "2030-04-08", "2031-01-01"
    assert states(rig.engine.backfill_plan(*span)) == [("new", True), ("declined", False), ("new", True)]
    rig.engine.backfill(*span)
    assert [each[:10] for each in rig.world.acts] == ["2030-04-08", "2030-04-10"]


def test_a_failed_days_writes_are_repeated_only_with_consent(any_rig):
    rig = any_rig
    publish(rig, '[{id: load, act: "${{ run.date }}"}, {id: check, look: {name: check, fails: 1}}]')
    rig.set_clock("2030-04-10T22:30:10Z")
    rig.look()
    rig.finish()
    [night] = rig.started()
    span = "flow", "2030-04-10", "2030-04-11"
    plan = rig.engine.backfill_plan(*span)
    assert states(plan) == [("new", True), ("failed", True)]
    assert plan["reasons"] == [
        f"2030-04-11: load would repeat a write (world) that is done in run {night['id']}."
    ]
    for consent, code in [(False, "needs_consent"), ("stale", "plan_changed")]:
        with pytest.raises(whyflow.Refused) as refused:
            rig.engine.backfill(*span, consent=consent)
        assert refused.value.code == code and len(rig.started()) == 1
    rig.engine.backfill(*span, consent=plan["consent"])
    assert [each["status"] for each in rig.started()] == ["failed", "succeeded", "succeeded"]
    assert rig.started()[-1]["job"] == night["id"]
    # The first run's retry is related to the backfill's run too.
    assert rig.engine.retry_plan(night["id"], "load")["write_count"] == 2


def test_a_business_key_needs_no_consent_and_again_does_without_one(rig):
    publish(rig, '[{id: load, act: "${{ run.date }}", idempotency_key: "day:${{ run.date }}"}]')
    rig.engine.backfill(*SPAN)
    assert len(rig.engine.backfill(*SPAN, again=True)["runs"]) == 4 and rig.world.acts == DAYS
    publish(rig)
    assert rig.engine.backfill_plan(*SPAN, again=True)["needs_consent"]


def test_a_time_that_a_retry_mended_is_left_out_also_after_the_schedule_is_edited(rig):
    publish(rig, "[{id: a, act: {name: a, fails: 1}}]")
    [run] = rig.engine.backfill("flow", DAYS[0], DAYS[0])["runs"]
    rig.engine.resume(rig.engine.retry(run["run"]).id)
    publish(rig, trigger=NIGHTLY.replace("}", ", overlap: allow}"))
    assert states(rig.engine.backfill_plan("flow", *DAYS[:2])) == [("succeeded", False), ("new", True)]


def test_two_schedules_with_one_time_are_kept_apart(rig):
    triggers = ", ".join(f'{{cron: "@daily", inputs: {{to: {each}}}}}' for each in ("eu", "us"))
    steps = """[{id: a, act: {name: "${{ inputs.to }}", fails: "${{ if(inputs.to == 'us', 1, 0) }}"}}]"""
    publish(rig, steps, "inputs: {to: {type: string}}", triggers)
    for _ in range(3):
        rig.engine.backfill("flow", DAYS[0], DAYS[0])
    assert rig.world.acts == ["eu", "us", "us"]


def test_a_pruned_day_asks(any_rig):
    rig = any_rig
    publish(rig)
    rig.engine.backfill("flow", DAYS[1], DAYS[1])
    rig.clock.advance("1h")
    rig.engine.prune(60)
    plan = rig.engine.backfill_plan("flow", *DAYS[:2])
    assert states(plan) == [("new", True), ("pruned", True)]
    assert plan["needs_consent"] and plan["reasons"][0].startswith(
        "2030-03-30: a run for that time has been deleted"
    )
    rig.engine.backfill("flow", *DAYS[:2], consent=plan["consent"])
    assert rig.world.acts == [DAYS[1], *DAYS[:2]]


def test_a_backfill_and_its_retries_never_move_the_last_success(any_rig):
    rig = any_rig
    steps = (
        "[{id: a, look: {name: '${{ run.date }}', fails: '${{ if(run.date == `\"2030-03-30\"`, 1, 0) }}'}}]"
    )
    publish(
        rig,
        steps,
        "output: {day: '${{ run.date }}', before: '${{ not_null(run.last_success.output.day, 0) }}'}",
    )
    first = rig.engine.run("flow")
    runs = rig.engine.backfill(*SPAN)["runs"]
    assert rig.engine.resume(rig.engine.retry(runs[1]["run"]).id).status == "succeeded"
    rig.clock.advance("1h")
    rig.engine.prune(60)
    assert [each["id"] for each in rig.started()] == [first.id]
    rig.engine.backfill("flow", "2030-01-01", "2030-01-01")
    assert rig.engine.run("flow").output["before"] == "2030-04-10"


@pytest.mark.parametrize("concurrency", ["", "concurrency: 1"])
def test_todays_run_is_not_held_up_and_the_limit_holds(any_rig, concurrency):
    rig, today = any_rig, "2030-04-11"
    publish(rig, '[{id: load, act: {name: "${{ run.date }}", hold: true}}]', f"timeout: 1d\n{concurrency}")
    rig.engine.backfill(*SPAN, detach=True)
    rig.set_clock("2030-04-11T21:00:00Z")
    with rig.worker():
        assert rig.world.entered[DAYS[0]].wait(60)
        rig.look()
        if concurrency:
            assert [each["status"] for each in rig.started()] == ["running", *["queued"] * 4]
            rig.world.released[DAYS[0]].set()
        assert rig.world.entered[today].wait(60)
        assert rig.world.acts == [DAYS[0], today]
        for day in (today, *DAYS):
            rig.world.released[day].set()
        until(lambda: {each["status"] for each in rig.started()} == {"succeeded"})
    assert rig.world.acts == [DAYS[0], today, *DAYS[1:]]


def test_each_day_keeps_to_the_limit_of_its_own_key(any_rig):
    rig, keyed = any_rig, "concurrency: {limit: 1, key: run.date}"
    publish(rig, "[{id: ok, if: \"run.trigger != 'backfill'\", approval: Go}]", keyed)
    rig.set_clock(f"{DAYS[1]}T12:00:00Z")
    live = rig.engine.run("flow")
    rig.set_clock("2030-04-10T12:00:00Z")
    report = rig.engine.backfill(*SPAN, parallel=2)
    assert report["parallel"] == 2
    assert [each["status"] for each in report["runs"]] == ["succeeded", *["queued"] * 3]
    rig.engine.cancel(live.id)
    assert [each["status"] for each in rig.engine.backfill(*SPAN)["runs"]] == ["succeeded"] * 3


def test_parallel_runs_so_many_at_a_time(rig):
    publish(rig, '[{id: load, act: {name: "${{ run.date }}", hold: true}}]')
    thread = threading.Thread(target=lambda: rig.engine.backfill(*SPAN, parallel=2))
    thread.start()
    until(lambda: len(rig.world.acts) == 2)
    assert [each["status"] for each in rig.started()][2:] == ["queued"] * 2
    for day in DAYS:
        rig.world.released[day].set()
    thread.join(60)
    assert {each["status"] for each in rig.started()} == {"succeeded"}


def test_a_backfill_that_needs_a_person_goes_on_when_asked_again(rig):
    publish(
        rig, """[{id: ok, if: "run.date == '2030-03-30'", approval: Go}, {id: a, act: "${{ run.date }}"}]"""
    )
    runs = rig.engine.backfill(*SPAN)["runs"]
    assert [each["status"] for each in runs] == ["succeeded", "waiting", "queued", "queued"]
    rig.engine.approve(runs[1]["run"], follow=False)
    again = rig.engine.backfill(*SPAN)["runs"]
    assert [(each["run"], each["new"]) for each in again] == [(each["run"], False) for each in runs[1:]]
    assert rig.world.acts == DAYS


@pytest.mark.parametrize("failed_before", [False, True])
def test_of_two_backfills_that_race_one_starts_each_time(any_rig, monkeypatch, failed_before):
    rig = any_rig
    publish(rig, '[{id: a, look: {name: "${{ run.date }}", fails: 1}}]')
    if failed_before:
        rig.engine.backfill(*SPAN)
    meanwhile(monkeypatch, service, "_line_up", lambda: rig.engine.backfill("flow", *DAYS[1:3], detach=True))
    rig.engine.backfill(*SPAN, detach=True)
    assert sorted(each["date"] for each in rig.started() if each["status"] == "queued") == DAYS


def meanwhile(monkeypatch, owner, name, action):
    """Do something once, just before the next call of that function."""
    real = getattr(owner, name)

    def overtaken(*arguments):
        monkeypatch.setattr(owner, name, real)
        action()
        return real(*arguments)

    monkeypatch.setattr(owner, name, overtaken)


def backfill_and_prune(rig, day):
    rig.engine.backfill("flow", day, day)
    rig.clock.advance("1m")
    assert rig.engine.prune(0)["deleted"] == 1


def test_a_day_that_is_run_and_pruned_while_a_backfill_is_planned_asks(any_rig, monkeypatch):
    publish(rig := any_rig)
    meanwhile(monkeypatch, service, "_line_up", lambda: backfill_and_prune(rig, DAYS[0]))
    with pytest.raises(whyflow.Refused) as refused:
        rig.engine.backfill("flow", DAYS[0], DAYS[0])
    assert (refused.value.code, rig.world.acts) == ("needs_consent", DAYS[:1])


def test_of_two_backfills_one_starts_a_pruned_day_whose_trigger_has_a_key(rig, monkeypatch):
    def again():
        rig.engine.backfill("flow", DAYS[0], DAYS[0], consent=True, detach=True)

    publish(rig, trigger='{cron: "@daily", key: "${{ event.scheduled_for }}"}')
    backfill_and_prune(rig, DAYS[0])
    meanwhile(monkeypatch, service, "_line_up", again)
    again()
    assert len(rig.started()) == 1


def test_a_day_that_a_retry_mends_while_a_backfill_is_planned_is_left_out(rig, monkeypatch):
    publish(rig, "[{id: a, look: {name: a, fails: 1}}]")
    [run] = rig.engine.backfill("flow", DAYS[0], DAYS[0])["runs"]
    meanwhile(
        monkeypatch, turns.job_members, "turn", lambda: rig.engine.resume(rig.engine.retry(run["run"]).id)
    )
    assert rig.engine.backfill("flow", DAYS[0], DAYS[0])["runs"] == []


@pytest.mark.parametrize("key", ["", ', key: "${{ event.scheduled_for }}"'])
def test_the_schedule_does_not_start_a_backfilled_time_beside_a_pruned_one(rig, key):
    publish(rig, trigger=f"{{every: 10m{key}}}", now="2030-04-10T00:05:00Z")
    backfill_and_prune(rig, "2030-04-10")
    rig.set_clock("2030-04-10T00:10:05Z")
    rig.engine.backfill("flow", "2030-04-10", "2030-04-10", consent=True)
    rig.look()
    assert rig.reasons() == ["duplicate"]


@pytest.mark.parametrize("pruned", [False, True])
def test_the_schedule_does_not_catch_up_a_time_that_was_backfilled(rig, pruned):
    publish(rig)
    rig.set_clock("2030-04-11T08:00:00Z")
    if pruned:
        backfill_and_prune(rig, "2030-04-11")
    else:
        rig.engine.backfill("flow", "2030-04-11", "2030-04-11")
    rig.look()
    assert (rig.reasons(), rig.world.acts) == (["duplicate"], ["2030-04-11"])


@pytest.mark.parametrize(
    ("trigger", "span", "words"),
    [
        (NIGHTLY, ("yesterday", DAYS[0]), "not a day"),
        (NIGHTLY, (DAYS[1], DAYS[0]), "before it begins"),
        ("{every: 1s}", DAYS[:2], "limit of 10,000"),
        ("{files: '*.csv'}", DAYS[:2], "has no schedule"),
    ],
)
def test_what_cannot_be_backfilled_is_refused(rig, trigger, span, words):
    publish(rig, trigger=trigger)
    with pytest.raises(whyflow.Refused, match=words):
        rig.engine.backfill("flow", *span)
    assert rig.started() == []


def test_a_day_that_was_undone_runs_again_unasked(rig):
    publish(rig, '[{id: load, act: "${{ run.date }}", undo: {act: unload}}]')
    runs = rig.engine.backfill("flow", *DAYS[:2])["runs"]
    rig.engine.resume(rig.engine.undo(runs[0]["run"]).id)
    assert states(rig.engine.backfill_plan("flow", *DAYS[:2])) == [("undone", True), ("succeeded", False)]
    rig.engine.backfill("flow", *DAYS[:2])
    assert rig.world.acts == [*DAYS[:2], "unload", DAYS[0]]
