"""The backup and restore commands of the manual, as they are written there."""

import contextlib
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import whyflow
from tests.core.engine.bench import Bench
from tests.plugins.scheduler.rig import Rig
from tests.postgres_server import find_binaries

MANUAL = (Path(__file__).parents[1] / "docs/operating.md").read_text()


@pytest.mark.parametrize(("save", "restore"), [("sqlite3", "install"), ("pg_dump", "pg_restore")])
def test_a_backup_of_a_database_in_use_is_restored(request, tmp_path, save, restore):
    database = request.getfixturevalue("postgres_url") if save == "pg_dump" else None
    path = os.pathsep.join([*([str(find_binaries())] if database else []), os.environ["PATH"]])
    path = os.pathsep.join([str(Path(sys.executable).parent), path])
    if not shutil.which(save, path=path):
        pytest.skip(f"{save} is not installed")
    backups = tmp_path / "backups"
    backups.mkdir()

    def type_block(program):
        [block] = [
            each for each in re.findall(r"```sh\n(.*?)```", MANUAL, re.S) if f"\n{program} " in f"\n{each}"
        ]
        env = {"PATH": path, "WHYFLOW_HOME": str(tmp_path / "home"), "WHYFLOW_DATABASE": database or ""}
        subprocess.run(["sh", "-ec", block.replace("/backups/", f"{backups}/")], env=env, check=True)

    with contextlib.closing(Bench(tmp_path, database)) as bench:
        waiting = bench.run("steps: [{id: a, act: a}, {id: ok, approval: Go on}, {id: b, act: b}]")
        made = bench.run("""- {id: a, bash: 'echo kept > "$WHYFLOW_ARTIFACTS/a"'}""", name="files")
        type_block(save)
        bench.engine.delete_run(made.id)
        bench.run("- {id: a, act: a}", name="later")
    assert {each.stat().st_mode & 0o077 for each in backups.rglob("*")} == {0}
    type_block(restore)
    with contextlib.closing(Bench(tmp_path, database)) as bench:
        assert [run["id"] for run in bench.engine.runs()] == [made.id, waiting.id]
        assert bench.engine.open_artifact(made.id, "a", "a").open().read() == b"kept\n"
        assert [(each["run"], each["kind"]) for each in bench.engine.pending()] == [(waiting.id, "held")]
        assert bench.engine.resume(waiting.id).status == "waiting"
        assert bench.engine.approve(waiting.id).status == "succeeded"
        assert bench.world.acts == ["b"]
        assert bench.run("- {id: a, act: a}", name="next").status == "succeeded"


def test_a_restored_run_waits_for_a_person_and_is_cancelled_as_it_stands(tmp_path):
    flow = """
    concurrency: 1
    undo_on_failure: true
    steps: [{id: a, act: a, undo: {act: undone}}, {id: b, workflow: {file: child.yaml}}]
    finally: [{id: z, act: z}]
    """
    with contextlib.closing(Bench(tmp_path, None)) as bench:
        engine = bench.engine
        bench.write("steps: [{id: ok, approval: Go on}]", "child")
        first, queued = bench.run(flow), bench.run(flow, detach=True)
        held = engine.restored()
        assert [engine.get(each).status for each in held] == ["held"] * 3
        engine.cancel(first.id)
        assert sorted(engine.get(each).status for each in held) == ["cancelled", "cancelled", "held"]
        assert bench.world.acts == ["a"]
        for again in (engine.retry, engine.rerun):
            with pytest.raises(whyflow.Refused, match="restored from a backup, so what it wrote since"):
                again(first.id)
        assert (engine.resume(queued.id).status, bench.world.acts) == ("waiting", ["a", "a"])
        engine.cancel(queued.id)
        assert (engine.resume(queued.id).status, bench.world.acts[2:]) == ("cancelled", ["undone", "z"])


@pytest.mark.parametrize(
    "step", ["approval: {title: Go, quorum: 2, approvers: [ann, bo]}", "workflow: child.yaml"]
)
def test_a_restored_run_says_what_became_of_a_decision(tmp_path, step):
    with contextlib.closing(Bench(tmp_path, None)) as bench:
        engine = bench.engine
        bench.write("- {id: ok, approval: {title: Go, quorum: 2, approvers: [ann, bo]}}", "child")
        run = bench.run(f"- {{id: ok, {step}}}\n- {{id: b, act: b}}")
        held = engine.restored()
        for person, kind, asks in (("ann", "vote", True), ("bo", "decision", False)):
            found = engine.approve(run.id, by=person)
            assert found.summary["why"].endswith(f"to take effect when the hold ends: the {kind} on ok.")
            assert ("waits for 2 approvals" in str(engine.why(run.id)["lines"])) == asks
        assert (found.status, bench.world.acts) == ("held", [])
        assert [engine.resume(each).status for each in held][-1] == "succeeded"


def test_a_restored_schedule_does_not_catch_up(tmp_path):
    with contextlib.closing(Rig(tmp_path, None)) as rig:
        rig.set_clock("2027-05-01T00:30")
        rig.publish('{cron: "@hourly", catch_up: all, overlap: allow}')
        rig.look()
        rig.set_clock("2027-05-01T05:30")
        rig.engine.restored()
        rig.set_clock("2027-05-01T06:00:01")
        rig.look()
        assert [run["scheduled_for"][:16] for run in rig.started()] == ["2027-05-01T06:00"]
