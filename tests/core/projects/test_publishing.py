"""The plan of a project's publish, its all or nothing, and the pruning of its files."""

import contextlib
import shutil
import threading

import pytest

import whyflow
from tests.checkouts import SHOP, Checkout
from whyflow.projects import bundle
from whyflow.runtime import records
from whyflow.runtime.held_files import HeldFiles
from whyflow.storage import StoreError
from whyflow.testing import FakeClock

FAILING = "{name: z, steps: [{id: s, set: 1}], output: 1, tests: [{name: sums, expect: {output: 2}}]}"


def changes(report):
    return {each["workflow"]: each["change"] for each in report["workflows"]}


def live(engine):
    return {each["name"]: each["live"] for each in engine.workflows() if each["live"]}


def stored(engine):
    files = engine._host.versions.held_files("shop")
    return [files.read(hash) for hash, _ in records.HELD_CONTENTS.of("shop").items(engine._host.store)]


def refused(code, call, *arguments, **options):
    with pytest.raises(whyflow.Refused) as refusal:
        call(*arguments, **options)
    assert refusal.value.code == code, refusal.value.message
    return refusal.value


def test_a_plan_stores_nothing_and_says_what_a_publish_does(shop, engine):
    shop.scripted("old")
    engine.publish_project(shop.bundle())
    (shop.root / "flows/old.yaml").rename(shop.root / "old.txt")
    shop.scripted("b")
    before = stored(engine), engine.audit(), engine.workflows()
    plan = engine.publish_project(shop.bundle(), plan=True, delete_missing=True)
    assert changes(plan) == {"a": "changed", "b": "new", "old": "deleted"} and not plan["published"]
    assert {each["path"]: each["change"] for each in plan["changed_files"]} == {
        "flows/b.yaml": "added",
        "flows/old.yaml": "removed",
        "old.txt": "added",
    }
    assert (stored(engine), engine.audit(), engine.workflows()) == before
    assert changes(engine.publish_project(shop.bundle()))["old"] == "missing"
    assert live(engine) == {"a": 2, "b": 1, "old": 1}
    done = engine.publish_project(shop.bundle(), delete_missing=True)
    assert changes(done) == {"a": "unchanged", "b": "unchanged", "old": "deleted"}
    assert live(engine) == {"a": 2, "b": 1}


def test_the_same_files_from_anywhere_are_the_same_version_and_are_stored_once(shop, engine, tmp_path):
    shop.write("scripts/twin.sh", (shop.root / "scripts/job.sh").read_text())
    commit = shop.commit()
    engine.publish_project(shop.bundle(), "First")
    engine.run(engine.load(shop.root / "flows/a.yaml"))
    shop.root = shop.root.rename(tmp_path / "elsewhere")
    entries = engine.audit(actions=["publish"])
    assert changes(engine.publish_project(shop.bundle(), "Again")) == {"a": "unchanged"}
    assert engine.audit(actions=["publish"]) == entries and entries[0]["detail"]["commit"] == commit
    assert [engine.version("a")[key] for key in ("version", "commit", "note")] == [1, commit, "First"]
    shop.write("README.md", "New")
    engine.publish_project(shop.bundle())
    assert stored(engine).count(b'echo "one $STAGE"') == 1


def test_diff_shows_an_edited_script_and_a_retry_can_take_it(shop, engine):
    shop.write("scripts/job.sh", "exit 1\n")
    engine.publish_project(shop.bundle())
    run = engine.run("a")
    shop.write("scripts/job.sh", "echo two\n").chmod(0o755)
    (shop.root / "logo.png").write_bytes(b"\0\xff")
    engine.publish_project(shop.bundle())
    logo, script = engine.diff("a", 1, 2)["files"]
    assert logo == {"path": "logo.png", "change": "added", "diff": ""}
    assert "now executable" in script["diff"] and script["diff"].endswith("-exit 1\n+echo two\n")
    assert engine.retry(run.id, version="latest").output == "two"


@pytest.mark.parametrize(
    ("text", "code"),
    [
        (FAILING, "tests_failed"),
        ("{name: z, steps: [{id: s, set: '${{ nope }}'}]}", "invalid"),
        ("{name: z, steps: [{id: s, unheard_of: 1}]}", "invalid"),
        ("{name: a, steps: [{id: s, set: 1}]}", "invalid"),
    ],
)
def test_one_bad_workflow_publishes_and_deletes_nothing(shop, engine, text, code):
    old = shop.scripted("old")
    engine.publish_project(shop.bundle())
    old.unlink()
    shop.write("scripts/job.sh", "echo two")
    shop.write("flows/z.yaml", text)
    refused(code, engine.publish_project, shop.bundle(), delete_missing=True)
    assert live(engine) == {"a": 1, "old": 1} and engine.run("a").output == "one dev"


def test_of_two_publishes_at_once_one_is_live_whole(shop, tmp_path):
    shop.scripted("b")
    bundles, outcomes, both = [shop.bundle(), shop.bundle("prod")], [], threading.Barrier(2)

    def publish(bundle):
        with whyflow.Engine(tmp_path / "home") as engine:
            store = engine._host.store
            real, waited = store.commit, []

            def commit(change):
                # Both have planned, tested and read the heads before either goes live.
                if any(put.kind.startswith("published:") for put in change.puts) and not waited:
                    waited.append(both.wait(60))
                return real(change)

            store.commit = commit
            try:
                outcomes.append(engine.publish_project(bundle)["target"] or "none")
            except whyflow.Refused as refusal:
                outcomes.append(refusal.code)

    threads = [threading.Thread(target=publish, args=(each,)) for each in bundles]
    for each in threads:
        each.start()
    for each in threads:
        each.join()
    assert len(outcomes) == 2 and outcomes.count("target_taken") == 1
    with whyflow.Engine(tmp_path / "home") as engine:
        assert engine.run("a").output == engine.run("b").output


def test_the_plan_says_what_the_server_lacks(shop, engine, monkeypatch):
    monkeypatch.setenv("SHOP_SET", "is-set-here")
    shop.write(".env", "SHOP_LOCAL=stays-in-the-checkout")
    env = {name: f"${{{{ secrets.SHOP_{name} }}}}" for name in ("SET", "LOCAL", "FILED")}
    shop.write(
        "flows/b.yaml", f"{{name: b, runs_on: [gpu], steps: [{{id: s, bash: {{script: env, env: {env}}}}}]}}"
    )
    shop.write("flows/c.yaml", "{name: c, steps: [{id: s, unheard_of: 1}]}")
    (engine.home / "projects/shop").mkdir(parents=True)
    (engine.home / "projects/shop/.env").write_text("SHOP_FILED=on-the-server")
    plan = engine.publish_project(shop.bundle(), plan=True)
    assert plan["lacks"] == {
        "secrets": ["SHOP_LOCAL"],
        "plugins": ["node type unheard_of"],
        "labels": ["gpu"],
    }
    assert changes(plan) == {"a": "new", "b": "new", "flows/c.yaml": "blocked"}


def test_a_server_takes_one_target(shop, engine):
    engine.publish_project(shop.bundle("prod"))
    engine.run(in_place := engine.load(shop.root / "flows/a.yaml"), test=True)
    assert "--target prod" in refused("target_taken", engine.publish_project, shop.bundle(), plan=True).hint
    refused("target_taken", engine.publish, in_place)
    refused("not_held", engine.publish, "a@2")
    engine.delete_workflow("a")
    engine.publish_project(shop.bundle())
    refused("target_taken", engine.publish, "a@1")


def test_a_server_takes_no_live_run_of_a_file_with_another_target(shop, engine):
    file = shop.scripted("b")
    engine.publish_project(whyflow.gather_project([file], "prod"))
    refused("target_taken", engine.run, engine.load(file), detach=True)
    refused("target_taken", engine.run, engine.load(file))
    assert engine.run(engine.load(file), detach=True, test=True).status == "queued"
    assert engine.run(engine.load(file, target="prod"), detach=True).status == "queued"


def test_a_write_for_one_target_never_stands_for_that_of_another(shop, engine):
    file = shop.write("flows/b.yaml", "{name: b, steps: [{id: s, bash: echo sent, idempotency_key: once}]}")
    assert [engine.run(engine.load(file)).status for _ in range(2)] == ["succeeded"] * 2
    engine.publish_project(shop.bundle("prod"))
    run = engine.run("b")
    assert run.failure["code"] == "key_conflict"
    assert "with no target, and this run has the target prod" in run.summary["why"]
    engine.resolve(run.id, step="s", choice="keep")
    assert engine.run("b").status == "succeeded"


def test_a_project_touches_no_other_projects_workflows(shop, engine, tmp_path):
    other = Checkout(tmp_path / "other")
    other.write("whyflow.yaml", SHOP.replace("shop", "other"))
    other.scripted("theirs")
    engine.publish_project(other.bundle())
    engine.publish(engine.load(tmp_path / "lone.yaml", "{name: a, steps: [{id: s, set: 1}]}"))
    refused("forbidden", engine.publish_project, shop.bundle(), projects=["other"])
    refused("name_taken", engine.publish_project, shop.bundle(), projects=["shop"])
    engine.publish_project(shop.bundle(), delete_missing=True)
    assert live(engine) == {"a": 2, "theirs": 1}
    shop.scripted("theirs")
    refused("name_taken", engine.publish_project, shop.bundle())


@pytest.mark.parametrize("projects", [None, ["other"]])
def test_a_childs_file_has_no_name_of_another_project(shop, engine, tmp_path, projects):
    other = Checkout(tmp_path / "other")
    other.write("whyflow.yaml", SHOP.replace("shop", "other"))
    other.write("flows/top.yaml", "{name: top, steps: [{id: s, workflow: ../lib/middle.yaml}]}")
    other.write("lib/middle.yaml", "{name: middle, steps: [{id: s, workflow: low.yaml}]}")
    other.write("lib/low.yaml", "{name: a, steps: [{id: s, set: 1}]}")
    engine.publish_project(shop.bundle())
    refused("name_taken", engine.publish_project, other.bundle(), projects=projects)
    other.write("lib/low.yaml", "{name: low, steps: [{id: s, set: 1}]}")
    engine.publish_project(other.bundle(), projects=projects)
    shop.scripted("low")
    refused("name_taken", engine.publish_project, shop.bundle())


def test_some_files_are_published_without_the_others(shop, engine):
    file = shop.scripted("b")
    commit = shop.commit()
    some = whyflow.gather_project([file])
    refused("refused", engine.publish_project, some, delete_missing=True)
    assert changes(engine.publish_project(some)) == {"b": "new"}
    assert engine.publish(engine.load(shop.root / "flows/a.yaml"))["changed"]
    assert engine.workflow("a").holds_files and engine.version("a")["commit"] == commit


def test_a_text_is_tried_among_the_files_of_a_published_version(shop, engine):
    engine.publish_project(shop.bundle("prod"))
    engine.run("a")
    shutil.rmtree(shop.root)
    text = engine.version("a")["text"]
    assert engine.backtest(engine.load_edit("a", f"{text}\n# Edited"))["same"] == 1
    assert engine.backtest(engine.load_edit("a@1", text.replace("job.sh", "gone.sh")))["same"] == 0


def test_files_go_with_pruning_once_no_version_needs_them(shop, engine):
    def publish(word):
        shop.write("scripts/job.sh", f"echo {word}")
        engine.publish_project(shop.bundle())

    def scripts():
        return sorted(each.decode().removeprefix("echo ") for each in stored(engine) if each[:4] == b"echo")

    publish("first")
    publish("second")
    engine.run("a")
    failing = shop.write("flows/z.yaml", FAILING)
    refused("tests_failed", publish, "never")
    failing.unlink()
    engine.prune(3600)
    assert scripts() == ["first", "never", "second"]
    engine.prune(0)
    assert scripts() == ["first", "second"]
    refused("files_pruned", engine.publish, "a@3")
    refused("files_pruned", engine.run, "a@3")
    engine.publish("a@1")
    waiting = engine.run("a", detach=True)
    engine.delete_workflow("a")
    engine.prune(0)
    assert scripts() == ["first"] and engine.resume(waiting.id).output == "first"
    engine.prune(0)
    assert stored(engine) == [] and list(engine.home.glob("projects/shop/copies/*")) == []
    publish("first")
    assert engine.run("a").output == "first"


def meanwhile(monkeypatch, method, action):
    """Do something once, right after the next call of that method of the held files."""
    real = getattr(HeldFiles, method)

    def overtaken(*arguments):
        monkeypatch.setattr(HeldFiles, method, real)
        result = real(*arguments)
        action()
        return result

    monkeypatch.setattr(HeldFiles, method, overtaken)


@pytest.mark.parametrize("use", ["run", "publish"])
@pytest.mark.parametrize("first", ["prune", "use"])
def test_a_prune_that_races_the_use_of_a_version_never_leaves_it_without_files(
    shop, engine, monkeypatch, use, first
):
    engine.publish_project(shop.bundle())
    shop.write("scripts/job.sh", "echo unpublished")
    shop.write("flows/z.yaml", FAILING)
    refused("tests_failed", engine.publish_project, shop.bundle())
    if first == "prune":
        meanwhile(monkeypatch, "holding", lambda: engine.prune(0))
        refused("files_pruned", getattr(engine, use), "a@2")
        assert live(engine) == {"a": 1} and engine.runs(workflow="a") == []
    else:
        meanwhile(monkeypatch, "hashes", lambda: getattr(engine, use)("a@2"))
        engine.prune(0)
        assert b"echo unpublished" in stored(engine)


def start_by_hand(engine):
    return engine.run("a", detach=True)


def start_by_trigger(engine):
    [binding] = engine.bindings("a")
    return engine.fire(binding, {})


def start_by_backfill(engine):
    return engine.backfill("a", "2020-01-01", "2020-01-01", detach=True)


def start_as_child(engine):
    (path := engine.home.parent / "lone.yaml").write_text(
        "{name: lone, steps: [{id: s, workflow: {name: a}}]}"
    )
    return engine.run(engine.load(path))


@pytest.mark.parametrize("start", [start_by_hand, start_by_trigger, start_by_backfill, start_as_child])
@pytest.mark.parametrize("first", ["prune", "start"])
def test_a_start_that_races_a_deletion_and_a_prune_keeps_its_files_or_makes_no_run(
    shop, engine, monkeypatch, start, first
):
    def retire():
        engine.delete_workflow("a")
        engine.prune(0)

    flow = shop.root / "flows/a.yaml"
    flow.write_text(flow.read_text() + "triggers: [{cron: '0 3 * * *'}]")
    engine.publish_project(shop.bundle())
    meanwhile(monkeypatch, "holding" if first == "prune" else "pin", retire)
    with contextlib.suppress(whyflow.Refused):
        start(engine)
    if first == "start" and start is not start_as_child:
        retire()
    assert live(engine) == {}
    assert len(engine.runs(workflow="a")) == bool(stored(engine)) == (first == "start")


def test_a_start_does_not_stop_a_prune_of_other_files(shop, engine, monkeypatch):
    engine.publish_project(shop.bundle())
    shop.write("flows/z.yaml", FAILING)
    refused("tests_failed", engine.publish_project, shop.bundle())
    meanwhile(monkeypatch, "hashes", lambda: start_by_hand(engine))
    engine.prune(0)
    assert FAILING.encode() not in stored(engine)


@pytest.mark.parametrize("account", [False, True])
def test_a_step_whose_files_cannot_be_unpacked_says_so(shop, engine, account):
    engine.publish_project(shop.bundle())
    if account:
        engine.create_account("shop")
    run = start_by_hand(engine)
    bundle.remove(copies := engine.home / "projects/shop/copies")
    copies.parent.mkdir(parents=True, exist_ok=True)
    copies.write_text("in the way")
    assert engine.resume(run.id).failure["code"] == "folder_missing"


def test_a_fault_of_the_database_while_unpacking_does_not_fail_the_step(shop, engine, monkeypatch):
    def damaged():
        raise StoreError("The database is damaged.")

    engine.publish_project(shop.bundle())
    run = engine.run("a", detach=True)
    meanwhile(monkeypatch, "tree", damaged)
    refused("store_error", engine.resume, run.id)
    assert engine.resume(run.id).output == "one dev"


def test_a_deleted_workflow_keeps_its_files_for_the_age_given(shop):
    with whyflow.Engine(shop.root.parent / "elsewhere", clock=(clock := FakeClock())) as engine:
        engine.publish_project(whyflow.gather_project([shop.scripted("only")]))
        clock.advance("2h")
        for each in engine.workflows():
            engine.delete_workflow(each["name"])
        engine.prune(3600)
        assert stored(engine) != []
        clock.advance("2h")
        engine.prune(3600)
        assert stored(engine) == []


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("scripts/pay.sh", "#!/bin/sh\nAPI_TOKEN=q8Zr2Lx9Zm4TtW1vB7 ./pay"),
        ("client.json", '{\n"client_secret": "q8Zr2Lx9Zm4TtW1vB7"}'),
        ("pay.py", "import os\nos.environ['API_TOKEN'] = 'q8Zr2Lx9Zm4TtW1vB7'"),
        ("client.key", "Ours:\n-----BEGIN PRIVATE KEY-----\n" + "q8Zr2Lx9Zm4TtW1vB7" * 3),
        ("prod.env", "\ufeffSTAGE=prod\r\nexport DB_PASSWORD='q8zr-2lx9'\r\n"),
    ],
)
def test_a_credential_in_any_file_is_not_stored(shop, engine, path, text):
    shop.write(path, text)
    with pytest.raises(whyflow.Invalid) as invalid:
        engine.publish_project(shop.bundle())
    [problem] = invalid.value.problems
    assert (problem.code, problem.file, problem.line) == ("credential_in_file", path, 2)
    assert "q8" not in repr(problem) and stored(engine) == []
    shop.write(".gitignore", path)
    shop.write("plain.env", "STAGE=prod\nAPI_TOKEN=$FROM_OUTSIDE\nDB_PASSWORD=op://prod/db/password")
    shop.write("test.py", "api_token = 'q8Zr2Lx9Zm4TtW1vB7'  # pragma: allowlist secret")
    shop.write("flows/b.yaml", "{name: b, steps: [{id: a, bash: x, mock: {token: q8Zr2Lx9Zm4TtW1vB7}}]}")
    assert engine.publish_project(shop.bundle())["published"]
