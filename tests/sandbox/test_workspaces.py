"""Workspaces, through a node type that leaves a file in one and scripts that run there."""

import contextlib
import itertools
import threading

import pytest

import whyflow
from tests.waiting import until
from whyflow.runtime.workers.heartbeat import live_services
from whyflow.runtime.workspaces import holds, ties


def plant(config, ctx):
    (ctx.new_workspace().folder / "seed").write_text(str(config))


class Planting:
    @whyflow.hookimpl
    def whyflow_node_types(self):
        return [whyflow.NodeType("plant", whyflow.Json, plant, effect="read")]


def flow(*steps, output="read"):
    listed = "".join(f"\n- {each}" for each in steps)
    return f"name: w\nsteps:{listed}\noutput: ${{{{ steps.{output}.output }}}}\n"


PLANT = "{id: make, plant: oak}"
READ = "{id: read, effect: read, bash: {script: cat seed, workspace_of: make}}"


@pytest.fixture
def kit(bench):
    bench.use(Planting())
    return bench


def test_a_script_runs_in_the_workspace_and_in_the_sandbox(kit):
    script = "echo -n tree >> seed; test ! -e ../private; test ! -e ../../../machine"
    grow = f"{{id: grow, bash: {{script: '{script}', workspace_of: make}}}}"
    run = kit.run(flow(PLANT, grow, READ.replace("of: make", "of: grow")))
    assert run.output == "oaktree"
    assert kit.workspace(run, "read") == kit.workspace(run, "make")


def test_each_item_of_a_group_has_its_own(kit):
    inner = f'[{{id: make, plant: "${{{{ item }}}}"}}, {READ}]'
    run = kit.run(flow(f"{{id: each, for_each: [a, b], parallel: 2, steps: {inner}}}", output="each"))
    assert [each["read"] for each in run.output] == ["a", "b"]
    outside = kit.run(flow("{id: make, for_each: [a], plant: x}", READ))
    assert outside.failure["code"] == "workspace_missing"


def test_steps_take_turns_in_one_workspace(kit):
    script = "mkdir busy; sleep 0.2; rmdir busy"
    both = f"{{id: read, for_each: [1, 2], parallel: 2, bash: {{script: {script}, workspace_of: make}}}}"
    assert kit.run(flow(PLANT, both)).status == "succeeded"


@pytest.mark.parametrize(
    ("name", "code"),
    [("mkae", "unknown_step"), ("last", "step_below"), ('"${{ run.id }}"', "template_misplaced")],
)
def test_check_refuses_a_step_that_is_not_above(kit, name, code):
    with pytest.raises(whyflow.Invalid) as raised:
        kit.run(flow(PLANT, READ.replace("of: make", f"of: {name}"), "{id: last, plant: x}"))
    assert [each.code for each in raised.value.problems] == [code]


def test_it_is_kept_for_a_retry_and_goes_with_the_last_run_that_holds_it(kit):
    first = kit.run(flow(PLANT, READ.replace("cat seed", "cat later")))
    folder = kit.workspace(first, "make").folder
    second = kit.engine.retry(first.id)
    rerun = kit.engine.rerun(first.id)
    assert kit.workspace(rerun, "make").folder != folder
    kit.engine.delete_run(first.id)
    (folder / "later").write_text("elm")
    assert kit.engine.retry(second.id).output == "elm"
    kit.clock.advance("60s")
    kit.engine.prune(1)
    assert list((kit.folder / "home/workspaces").iterdir()) == []


def test_a_script_fails_if_the_workspace_is_gone(kit):
    run = kit.run(flow(PLANT, "{id: ask, approval: Go?}", READ))
    kit.lose_workspaces()
    failure = kit.engine.approve(run.id).failure
    assert failure["code"] == "workspace_gone"
    assert kit.engine.retry(run.id, from_step="make").status == "waiting"


@contextlib.contextmanager
def working(home, database, **settings):
    with whyflow.Engine(home, database=database, plugins=[Planting()], settings=settings) as engine:
        thread = threading.Thread(target=engine.serve, args=[["worker"]])
        thread.start()
        try:
            until(lambda: engine.status()["services"])
            yield engine
        finally:
            engine.stop()
            thread.join()


def test_a_run_waits_for_the_machine_that_has_its_workspace_until_that_is_gone(
    kit, tmp_path, monkeypatch, postgres_url
):
    monkeypatch.setenv("WHYFLOW_KEY", "a" * 43 + "=")
    with working(tmp_path / "a", postgres_url) as here:
        workflow = here.load(kit.write(flow(PLANT, "{id: ask, approval: Go?}", READ)))
        first, second = (here.run(workflow, detach=True).id for _ in range(2))
        until(lambda: len(here.pending()) == 2)
    machine = (tmp_path / "a/machine").read_text()
    with working(tmp_path / "b", postgres_url) as there:
        there.approve(first, detach=True)
        assert f"workspace is on the machine {machine}" in there.report(first)["why"]
        with working(tmp_path / "a", postgres_url):
            until(lambda: there.report(first)["status"] == "succeeded")
        there.approve(second, detach=True)
        watch = ties.Ties(there._host)
        watch.loosen()
        assert machine in there.report(second)["why"]
        monkeypatch.setattr(ties, "PATIENCE_SECONDS", 0)
        watch.loosen()
        until(lambda: there.report(second)["status"] == "failed")
        assert there.report(second)["failure"]["code"] == "workspace_gone"


def test_a_worker_that_lacks_the_runs_label_does_not_keep_it_on_its_machine(
    kit, tmp_path, monkeypatch, postgres_url
):
    monkeypatch.setenv("WHYFLOW_KEY", "a" * 43 + "=")
    text = flow(PLANT, "{id: ask, approval: Go?}", output="ask") + "runs_on: [gpu]"
    with working(tmp_path / "a", postgres_url, labels=["gpu"]) as here:
        run = here.run(here.load(kit.write(text)), detach=True).id
        until(here.pending)
    with (
        working(tmp_path / "a", postgres_url),
        working(tmp_path / "b", postgres_url, labels=["gpu"]) as there,
    ):
        until(lambda: len(live_services(there._host)) == 2)
        there.approve(run, detach=True)
        assert "workspace is on the machine" in there.report(run)["why"]
        monkeypatch.setattr(ties, "PATIENCE_SECONDS", 0)
        ties.Ties(there._host).loosen()
        until(lambda: there.report(run)["status"] == "succeeded")


def test_one_that_is_deleted_while_a_step_waits_for_it_is_gone(kit, monkeypatch):
    try_lock, tries = holds.try_lock, itertools.count()

    def busy_and_then_deleted(folder):
        return kit.lose_workspaces() if next(tries) == 1 else try_lock(folder)

    monkeypatch.setattr(holds, "try_lock", busy_and_then_deleted)
    assert kit.run(flow(PLANT, READ)).failure["code"] == "workspace_gone"
