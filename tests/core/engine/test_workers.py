import threading

from tests.waiting import until

QUEUED = "concurrency: 1\nsteps: [{id: ok, approval: Go}, {id: a, act: '${{ run.id }}'}]"


def status(bench, run):
    return bench.engine.get(run.id).status


def test_a_detached_run_waits_for_a_worker(bench):
    run = bench.run("- {id: a, act: a}", detach=True)
    assert bench.engine.follow(run.id).stall.reason == "no_worker"
    with bench.worker():
        assert bench.engine.follow(run.id).status == "succeeded"


def test_without_a_worker_a_decision_is_kept_and_resume_drives_by_hand(bench):
    run = bench.run("- {id: ok, approval: Go}\n- {id: a, act: a}", detach=True)
    assert bench.engine.resume(run.id).status == "waiting"
    assert bench.engine.approve(run.id).stall.reason == "no_worker"
    assert bench.engine.resume(run.id).status == "succeeded"


def test_a_detached_run_can_be_cancelled_without_a_worker(bench):
    assert bench.engine.cancel(bench.run("- {id: a, act: a}", detach=True).id).status == "cancelled"


def test_a_worker_leaves_a_commands_run_alone_until_it_is_handed_over(bench):
    with bench.worker():
        mine = bench.run("- {id: one, approval: Go}\n- {id: two, approval: Go}")
        bench.engine.approve(mine.id, follow=False)
        assert bench.engine.follow(bench.run("- {id: a, set: 1}", name="other", detach=True).id).ended
        assert bench.statuses(mine)["one"] == "waiting"
        bench.engine.resume(mine.id, detach=True)
        assert bench.engine.follow(mine.id).waiting[0]["step"] == "two"
        assert bench.engine.approve(mine.id).status == "succeeded"


def test_waiting_runs_hold_no_thread_and_wake_on_time(bench):
    with bench.worker(settings={"runs_at_once": 2}):
        threads = threading.active_count()
        runs = [bench.run("- {id: nap, wait: 1h}", detach=True) for _ in range(30)]
        until(lambda: bench.engine.count_runs() == {"waiting": 30})
        assert threading.active_count() < threads + 12
        bench.clock.ahead += 3601
        until(lambda: all(status(bench, run) == "succeeded" for run in runs))


def test_a_worker_drives_children(bench):
    bench.write("- {id: ok, approval: Go}\n- {id: a, act: a}", "child")
    with bench.worker(settings={"runs_at_once": 1}):
        run = bench.engine.follow(bench.run("- {id: sub, workflow: child.yaml}", detach=True).id)
        assert run.stall.reason == "needs_person"
        assert bench.engine.approve(run.id).status == "succeeded"


def test_a_command_queued_behind_an_undriven_run_names_it(bench):
    first, second, third = (bench.run(QUEUED) for _ in range(3))
    assert (second.status, second.stall.reason, second.stall.run) == ("queued", "behind", first.id)
    assert bench.engine.get(third.id).summary["queue_position"] == 2
    assert bench.engine.cancel(second.id).status == "cancelled"
    bench.engine.approve(first.id)
    assert bench.engine.resume(third.id).status == "waiting"


def test_queued_runs_take_their_turns_in_order(bench):
    text = "concurrency: 1\nsteps: [{id: a, act: '${{ run.id }}'}, {id: b, act: '${{ run.id }}'}]"
    runs = [bench.run(text, detach=True) for _ in range(5)]
    with bench.worker(), bench.worker():
        assert bench.engine.follow(runs[-1].id).status == "succeeded"
    assert bench.world.acts == [run.id for run in runs for _ in "ab"]


def test_a_command_queued_behind_a_driven_run_waits(bench):
    text = "concurrency: 1\nsteps: [{id: a, act: {name: a, hold: true}}]"
    with bench.background(text), bench.background(text) as second:
        assert bench.world.entered["a"].wait(30)
        assert bench.engine.get(second.id).status == "queued"
        bench.world.released["a"].set()
    assert second.run.status == "succeeded"


def test_a_long_step_keeps_its_lease(bench):
    bench.open(settings={"lease": 1.0})
    with bench.background("- {id: a, act: {name: a, hold: true}}") as started:
        assert bench.world.entered["a"].wait(30)
        other = threading.Thread(target=bench.open().resume, args=(started.id,))
        other.start()
        other.join(1.5)
        bench.world.released["a"].set()
    other.join(30)
    assert (started.run.status, started.run.summary["restarts"]) == ("succeeded", [])
