"""An edited script is a backtest's finding, for a lone file and for a project."""

import pytest

from tests.checkouts import SHOP

FILES = {
    "job.sh": 'source "$(dirname "$0")/lib/common.sh"; echo x >> log.txt',
    "lib/common.sh": "true",
    "tool": "#!/bin/sh\necho hi",
    "my jobs/b.sh": "true",
    "tasks.py": "from lib import helper\ndef work():\n    return 1",
    "lib/helper.py": "A = 1",
    "child.yaml": "{name: child, steps: [{id: c, bash: bash job.sh}]}",
    "unused.sh": "true",
    "log.txt": "",
}


def findings(report):
    return [(each["kind"], each["step"], each["text"]) for each in report["differences"]]


@pytest.mark.parametrize(
    ("node", "edited"),
    [
        ("bash: bash job.sh", "job.sh"),
        ("bash: bash job.sh", "lib/common.sh"),
        ("bash: ./tool", "tool"),
        ("bash: 'for each in lib/*.sh; do bash $each; done'", "lib/common.sh"),
        ("bash: 'NAME=common; bash lib/${NAME}.sh'", "lib/common.sh"),
        ("""bash: 'bash "my jobs/b.sh"'""", "my jobs/b.sh"),
        ("bash: {script: bash common.sh, cwd: lib}", "lib/common.sh"),
        ("bash: {script: 'bash $S', env: {S: job.sh}}", "job.sh"),
        ("python: {function: 'tasks.py:work'}", "tasks.py"),
        ("python: {function: 'tasks.py:work'}", "lib/helper.py"),
        ("python: {function: 'tasks:work'}", "tasks.py"),
        ("python: import tasks", "lib/helper.py"),
        ("workflow: {file: child.yaml}", "job.sh"),
    ],
)
def test_an_edited_script_of_a_lone_file_is_found(engine, tmp_path, node, edited):
    for name, text in {**FILES, "flow.yaml": f"{{name: flow, steps: [{{id: s, {node}}}]}}"}.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    (tmp_path / "tool").chmod(0o755)
    workflow = engine.load(tmp_path / "flow.yaml")
    assert engine.run(workflow).status == "succeeded"
    for name in ("unused.sh", "log.txt"):
        (tmp_path / name).write_text("other")
    assert engine.backtest(workflow)["same"] == 1
    (tmp_path / edited).write_text(FILES[edited] + "\n# Edited")
    [(kind, _, text)] = findings(engine.backtest(workflow))
    assert kind == "changed" and text.startswith(f"would use the changed file {edited} at s")


def test_a_script_that_the_record_lacks_is_unknown(engine, tmp_path):
    (tmp_path / "flow.yaml").write_text("{name: flow, steps: [{id: s, bash: bash job.sh}]}")
    engine.run(workflow := engine.load(tmp_path / "flow.yaml"))
    (tmp_path / "job.sh").write_text("true")
    assert [each[0] for each in findings(engine.backtest(workflow))] == ["unknown"]


def test_a_plan_finds_the_workflows_that_an_edit_bears_on(shop, engine):
    shop.scripted("b", "other.sh")
    shop.write("scripts/other.sh", "cat ../template.txt")
    shop.write("template.txt", "Dear")
    shop.write("flows/c.yaml", "{name: c, steps: [{id: s, workflow: {file: a.yaml}}]}")
    engine.publish_project(shop.bundle())
    for name in "abc":
        engine.run(name)

    def differing(name, text):
        before = (shop.root / name).read_text()
        shop.write(name, text)
        plan = engine.publish_project(shop.bundle(), plan=True, backtest=True)
        shop.write(name, before)
        return [each["workflow"] for each in plan["workflows"] if each["backtest"]["differences"]]

    assert differing("scripts/job.sh", "echo two") == ["a", "c"]
    assert differing("template.txt", "Hello") == ["b"]
    assert differing("whyflow.yaml", SHOP.replace("dev", "test")) == ["a", "b", "c"]
    assert differing("whyflow.yaml", SHOP + "# A comment") == []
    assert engine.backtest(engine.load(shop.root / "flows/b.yaml"))["same"] == 1
