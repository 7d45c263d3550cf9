"""The read-only copy in which a published project runs, and its data folder."""

import os
import shutil
import sqlite3
import sys

import pytest

import whyflow
from tests.checkouts import SHOP
from tests.environments import ROOT
from whyflow.processes import read_only
from whyflow.testing import Inbox

as_root = pytest.mark.skipif(os.geteuid() != 0, reason="Only root overrides permissions.")


def published(shop, engine, steps, more=""):
    shop.write("flows/b.yaml", f"name: b\nsteps: {steps}\noutput: ${{{{ steps.s.output }}}}\n{more}")
    engine.publish_project(shop.bundle())
    shutil.rmtree(shop.root)


@pytest.mark.parametrize("mounts", [True, pytest.param(False, marks=as_root)])
@pytest.mark.parametrize(
    "node",
    [
        "bash: echo x > new.txt",
        "bash: echo x >> ../scripts/job.sh",
        "bash: mkdir out",
        "bash: rm -f a.yaml",
        """python: 'open("new.txt", "w")'""",
    ],
)
def test_a_write_in_the_copy_fails_with_a_card_that_says_where_to_write(
    shop, engine, monkeypatch, node, mounts
):
    if not mounts:
        monkeypatch.setattr(read_only, "_mount_read_only", lambda *_: False)
    published(shop, engine, f"[{{id: s, {node}}}]")
    before = sorted(engine.workflow("b").root.rglob("*"))
    run = engine.run("b")
    fix = engine.report(run.id)["failure"]["fix"]
    assert run.status == "failed" and "$WHYFLOW_ARTIFACTS" in fix and "cwd" in fix
    assert sorted(engine.workflow("b").root.rglob("*")) == before and engine.run("a").output == "one dev"


@as_root
def test_the_engine_keeps_its_own_rights_and_never_runs_a_script_unprotected(shop, engine, monkeypatch):
    published(shop, engine, "[{id: s, bash: echo ran}]")
    if not os.access(engine.workflow("b").root, os.W_OK):
        pytest.skip("This root obeys permissions.")
    assert engine.run("b").output == "ran" and os.access(engine.workflow("b").root, os.W_OK)
    for way in ("_mount_read_only", "_obey_permissions"):
        monkeypatch.setattr(read_only, way, lambda *_: False)
    assert engine.report(engine.run("b").id)["failure"]["code"] == "copy_unprotected"


def test_a_refusal_elsewhere_gets_no_such_advice(shop, engine):
    published(shop, engine, """[{id: s, bash: 'echo "cat: /srv/x: Permission denied" >&2; exit 1'}]""")
    assert "read-only" not in engine.report(engine.run("b").id)["failure"]["fix"]


def test_what_should_last_leads_from_the_data_folder(shop, engine):
    steps = """
      - id: s
        bash:
          script: echo x >> "$OUT"; echo y > "$WHYFLOW_DATA/y"; echo z > "$WHYFLOW_ARTIFACTS/z"; cat "$SEED"
          env: {OUT: "${{ inputs.out }}", SEED: "${{ inputs.seed }}"}
      - {id: t, sql: {connection: db, execute: create table t (a)}}"""
    more = """\
inputs:
  out: {type: string, format: path, default: out.txt}
  seed: {type: string, format: file, default: seed.txt}
connections: {db: {type: sql, url: "sqlite:///shop.db"}}
triggers: [{files: inbox/*.csv}]"""
    shop.write("flows/seed.txt", "held")
    published(shop, engine, steps, more)
    data = engine.home / "projects/shop/data"
    run = engine.run("b", engine.read_inputs(engine.workflow("b"), [("out", "typed.txt")]))
    assert run.output == "held", run.summary
    engine.run("b")
    assert {each.name for each in data.iterdir()} == {"out.txt", "typed.txt", "y", "shop.db"}
    assert sqlite3.connect(data / "shop.db").execute("select count(*) from t").fetchall() == [(0,)]
    assert [each.folder for each in engine.bindings("b")] == [data]


def test_the_data_folder_is_a_setting(shop, tmp_path):
    with whyflow.Engine(tmp_path / "home", settings={"data_folder": str(tmp_path / "shared")}) as engine:
        published(shop, engine, "[{id: s, bash: echo $WHYFLOW_DATA}]")
        assert engine.run("b").output == str(tmp_path / "shared/shop")


def test_functions_children_and_mock_files_need_no_checkout(shop, engine):
    shop.write("lib/tasks.py", "from helper import WORD\ndef greet():\n    return WORD")
    shop.write("lib/helper.py", "WORD = 'hi'")
    shop.write("flows/sample.txt", "sample")
    steps = """
      - {id: child, workflow: {file: a.yaml}}
      - {id: f, python: {function: "../lib/tasks.py:greet"}, mock: {$file: sample.txt}}
      - {id: s, set: "${{ steps.child.output }} ${{ steps.f.output }}"}"""
    published(shop, engine, steps)
    assert engine.run("b").output == "one dev hi" and engine.run("b", test=True).status == "succeeded"
    assert len(engine.versions("a")) == 1


def test_a_damaged_or_lost_copy_is_unpacked_again(shop, engine):
    engine.publish_project(shop.bundle())
    script = engine.workflow("a").root / "scripts/job.sh"
    script.chmod(0o644)
    script.write_text("")
    with whyflow.Engine(engine.home) as next_start:
        assert next_start.run("a").output == "one dev"
    copies = engine.home / "projects/shop/copies"
    copies.rename(copies.with_name("moved"))
    assert engine.run("a").output == "one dev"


def test_a_file_still_runs_in_place(shop, engine):
    shop.write("scripts/job.sh", "echo x > made.txt")
    engine.publish_project(shop.bundle())
    assert engine.run(engine.load(shop.root / "flows/a.yaml")).status == "succeeded"
    assert (shop.root / "flows/made.txt").exists()


def test_a_projects_mcp_server_starts_in_the_copy_and_cannot_write_there(shop, engine):
    server = ROOT / "tests/plugins/agent/mcp_server.py"
    shop.write("server.py", server.read_text())
    notes = {"type": "mcp", "command": sys.executable, "args": ["server.py"]}
    shop.write("whyflow.yaml", f"{SHOP}connections: {{notes: {notes}}}")
    steps = """
      - {id: s, tool: {name: notes.about}}
      - {id: t, tool: {name: notes.append, args: {text: hi}}, on_error: continue}"""
    published(shop, engine, steps)
    run, root = engine.run("b"), engine.workflow("b").root
    assert run.output["cwd"] == str(root) and not (root / "notes.txt").exists()
    assert engine.step_report(run.id, "t")["status"] == "failed"


def test_a_projects_alert_is_delivered_through_its_connection(shop, tmp_path):
    shop.write("whyflow.yaml", SHOP + "connections: {ops: {type: inbox}}\nalerts: [{connection: ops}]")
    with whyflow.Engine(tmp_path / "home", plugins=[inbox := Inbox()]) as engine:
        published(shop, engine, "[{id: s, fail: Oops}]")
        engine._services["Alerts"].raise_alerts()
        engine.run("b")
        engine._services["Alerts"].raise_alerts()
        engine._services["Courier"].deliver()
        engine._services["Courier"].wait()
    assert ["b" in message.title for _, message in inbox.messages] == [True]


def test_a_document_of_a_projects_connection_leads_from_the_projects_folder(shop, engine):
    paths = {"/ping": {"get": {"operationId": "ping", "responses": {"200": {"description": "Fine"}}}}}
    shop.write("api.json", whyflow.json_text({"openapi": "3.0.0", "info": {}, "paths": paths}))
    api = {"type": "http", "base_url": "http://127.0.0.1", "openapi": "api.json"}
    shop.write("whyflow.yaml", f"{SHOP}connections: {{api: {api}}}")
    published(shop, engine, "[{id: s, tool: {name: api.ping}}]")
    assert "api.ping" in str(engine.tools(engine.workflow("b")))
