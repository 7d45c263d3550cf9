from concurrent.futures import ThreadPoolExecutor

import pytest

import whyflow
from whyflow_scheduler.schedules import MOST_QUEUED


def hourly(rig, options="", **more):
    rig.set_clock("2026-05-01T00:30")
    rig.publish(f'{{cron: "@hourly"{options}}}', **more)


def look_at(rig, time):
    rig.set_clock(f"2026-05-01T{time}")
    rig.look()


def hours(rig):
    return [int(slot[11:13]) for slot in rig.slots()]


@pytest.mark.parametrize(
    ("line", "day", "slot"),
    [("30 2 * * *", "2026-03-08", "07:00"), ("30 1 * * *", "2026-11-01", "05:30")],
)
def test_a_clock_change_gives_one_run(any_rig, line, day, slot):
    any_rig.set_clock(f"{day}T04:00")
    any_rig.publish(f'{{cron: "{line}", timezone: America/New_York, overlap: allow}}')
    for _ in range(36):
        any_rig.clock.advance("10m")
        any_rig.look()
    assert (any_rig.slots(), any_rig.reasons()) == ([f"{day}T{slot}"], [None])


def test_several_daemons_give_one_run_and_one_record(any_rig):
    hourly(any_rig)
    daemons = [any_rig.open() for _ in range(4)]
    with ThreadPoolExecutor(4) as pool:
        for _ in range(2):
            any_rig.clock.advance("1h")
            list(pool.map(any_rig.look, daemons))
    assert (hours(any_rig), any_rig.reasons()) == ([1], [None, "overlap"])


def test_a_daemon_that_has_not_noticed_a_removal_starts_nothing(any_rig):
    hourly(any_rig)
    [stale] = any_rig.watchers()
    any_rig.publish()
    any_rig.clock.advance("1h")
    stale.look()
    assert (any_rig.slots(), any_rig.reasons()) == ([], ["removed"])


@pytest.mark.parametrize(
    ("catch_up", "expected", "missed"),
    [("latest", [3], "The 2 times"), ("none", [], "The 3 times"), ("all", [1, 2, 3], None)],
)
def test_catching_up(rig, catch_up, expected, missed):
    hourly(rig, f", catch_up: {catch_up}")
    look_at(rig, "03:20")
    while count := rig.finish():
        assert count == 1
        rig.look()
    assert hours(rig) == expected
    assert [each["text"][:11] for each in rig.firings() if each["reason"] == "missed"] == [missed] * bool(
        missed
    )
    look_at(rig, "04:00:02")
    assert hours(rig) == [*expected, 4]


def test_no_slot_is_dropped_while_a_backlog_drains(rig):
    hourly(rig, ", catch_up: all")
    look_at(rig, "02:20")
    # At 3 the first late run is at work, at 4 the last one, and at 5 one that they made late.
    for hour in "345":
        look_at(rig, f"0{hour}:00:01")
        rig.finish()
        rig.look()
    while rig.finish():
        rig.look()
    assert hours(rig) == [1, 2, 3, 4, 5]
    look_at(rig, "06:00:01")
    look_at(rig, "07:00:01")
    assert (hours(rig)[5:], rig.reasons()[-1]) == ([6], "overlap")


def test_a_full_backlog_leaves_room_for_new_slots(rig):
    hourly(rig, ", catch_up: all")
    rig.clock.advance("30d")
    for _ in range(4):
        rig.look()
        rig.clock.advance("1h")
    assert rig.reasons() == ["missed", None, "queued", "queued", "queued"]


@pytest.mark.parametrize("options", ["", ", catch_up: all", ", catch_up: none"])
def test_a_clock_that_was_a_year_ahead_stops_nothing_and_repeats_nothing(rig, options):
    def at(moment):
        rig.set_clock(moment)
        rig.look()
        rig.finish()

    hourly(rig, options)
    at("2026-05-01T01:00:01")
    at("2027-05-01T01:00:01")
    early = rig.started()[-1]
    at("2026-05-01T01:30")
    assert rig.reasons()[-1] == "clock_jumped"
    assert "goes on at 2026-05-01T02:00" in rig.engine.why_not_started("flow")["why"]
    at("2026-05-01T02:00:01")
    assert rig.slots()[2:] == ["2026-05-01T02:00"]
    # Its run no longer stands for the slot, as after a year of pruning.
    rig.engine.delete_run(early["id"])
    at(early["scheduled_for"])
    while "all" in options and rig.reasons()[-1] != "duplicate":
        at(early["scheduled_for"])
    assert rig.reasons()[-1] == "duplicate" and early["scheduled_for"][:16] not in rig.slots()


@pytest.mark.parametrize("wrong", ["2026-05-01T01:30", "1999-01-01T00:00:01"])
def test_a_clock_that_is_set_back_repeats_nothing_and_is_recorded_once(rig, wrong):
    hourly(rig, ", overlap: allow")
    for hour in "123":
        look_at(rig, f"0{hour}:00:01")
    rig.set_clock(wrong)
    for _ in range(2):
        rig.look()
        rig.clock.advance("1h")
    look_at(rig, "04:00:01")
    assert (hours(rig), rig.reasons()) == ([1, 2, 3, 4], [None, None, None, "clock_jumped", None])


@pytest.mark.parametrize("fires_early", [False, True])
@pytest.mark.parametrize("catch_up", ["latest", "all"])
def test_a_schedule_that_was_published_by_a_fast_clock_goes_on(rig, catch_up, fires_early):
    rig.set_clock("2026-05-01T03:30")
    rig.publish(f'{{cron: "@hourly", overlap: allow, catch_up: {catch_up}}}')
    if fires_early:
        look_at(rig, "04:00:01")
    look_at(rig, "00:20")
    assert "goes on at 2026-05-01T01:00" in rig.firings()[-1]["text"]
    for hour in "12345":
        look_at(rig, f"0{hour}:00:01")
    assert sorted(hours(rig)) == [1, 2, 3, 4, 5]
    assert rig.reasons().count("clock_jumped") == 1


def test_a_schedule_that_was_enabled_by_a_fast_clock_goes_on_and_repeats_nothing(rig):
    hourly(rig, ", overlap: allow")
    look_at(rig, "01:00:01")
    rig.engine.disable("flow")
    rig.set_clock("2027-05-01T00:30")
    rig.engine.enable("flow")
    for time in ("00:40", "01:00:01", "02:00:01"):
        look_at(rig, time)
    assert hours(rig) == [1, 2]


def test_a_cursor_that_the_first_release_left_a_year_ahead_goes_on(rig):
    hourly(rig)
    [binding] = rig.engine.bindings()
    stuck = {"through": whyflow.parse_time("2027-05-01T01:00"), "queue": []}
    rig.engine.move_cursor(binding, rig.engine.cursor(binding).to(stuck))
    look_at(rig, "01:00:01")
    assert (hours(rig), rig.reasons()) == ([1], ["clock_jumped", None])


def test_catching_up_on_years_is_bounded(rig):
    rig.publish("{every: 1m, catch_up: all, overlap: allow}")
    rig.clock.advance("3650d")
    rig.look()
    assert len(rig.started()) in (MOST_QUEUED, MOST_QUEUED + 1)
    assert rig.engine._services["Firings"].recorded("flow")[-1]["reason"] == "missed"


def test_a_publish_that_keeps_the_trigger_loses_no_slot(rig):
    hourly(rig)
    rig.set_clock("2026-05-01T01:10")
    rig.publish('{cron: "@hourly"}', steps="[{id: b, act: b}]")
    rig.look()
    assert [(run["version"], run["scheduled_for"][11:16]) for run in rig.started()] == [(2, "01:00")]


def test_nothing_is_caught_up_from_while_it_was_disabled(rig):
    hourly(rig, ", catch_up: all")
    rig.engine.disable("flow")
    look_at(rig, "01:00:01")
    rig.set_clock("2026-05-01T05:30")
    rig.engine.enable("flow")
    rig.look()
    look_at(rig, "06:00:01")
    assert (hours(rig), rig.reasons()) == ([6], ["disabled", None])


@pytest.mark.parametrize(
    ("overlap", "reasons", "at_once", "in_the_end"),
    [
        ("skip", [None, "overlap", "overlap"], [1], [1]),
        ("queue", [None, "queued", "queued"], [1], [1, 2, 3]),
        ("allow", [None, None, None], [1, 2, 3], [1, 2, 3]),
    ],
)
def test_overlap(rig, overlap, reasons, at_once, in_the_end):
    hourly(rig, f", overlap: {overlap}")
    for hour in "123":
        look_at(rig, f"0{hour}:00:01")
    assert (rig.reasons(), hours(rig)) == (reasons, at_once)
    while rig.finish():
        rig.look()
    assert hours(rig) == in_the_end


@pytest.mark.parametrize("step", ["approval: Go?", "workflow: child.yaml"])
def test_a_run_that_needs_a_person_stops_no_schedule(rig, step):
    rig.write("- {id: ask, approval: Go}", "child")
    hourly(rig, steps=f"\n  - id: a\n    {step}")
    look_at(rig, "01:00:01")
    rig.finish()
    look_at(rig, "02:00:01")
    assert hours(rig) == [1, 2]


def test_other_runs_of_the_workflow_are_no_overlap(rig):
    rig.set_clock("2026-05-01T00:30")
    rig.publish('{cron: "0 1 * * *"}', '{cron: "0 2 * * *"}')
    rig.engine.run("flow", detach=True)
    look_at(rig, "01:00:01")
    look_at(rig, "02:00:01")
    assert rig.reasons() == [None, None]


def test_a_run_stands_for_the_day_in_the_zone_of_its_schedule(rig):
    rig.set_clock("2026-05-01T14:00")
    rig.publish('{cron: "@daily", timezone: Asia/Tokyo}')
    look_at(rig, "15:00")
    [run] = rig.engine.runs()
    assert rig.engine.evaluate(run["id"], "run.date")["value"] == "2026-05-02"
