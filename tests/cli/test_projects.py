"""The commands on a whole project."""

import os
import re
from pathlib import Path

from tests.cli.support import call, data, write
from tests.environments import ROOT


def test_a_new_project_is_checked_tested_and_published_from_any_of_its_folders(home, monkeypatch):
    assert "whyflow run shop/flows/hello.yaml" in call("init", "--project", "shop").stdout
    assert "already exists" in call("init", "--project", "shop", code=2).stderr
    monkeypatch.chdir("shop/flows")
    assert call("check").stdout.endswith("hello.yaml has no problems.\n")
    assert [(each["workflow"], each["passed"]) for each in data("test")] == [("hello", True)]
    assert call("run", "hello.yaml").stdout == "Hello from dev, world!\n"
    monkeypatch.setenv("WHYFLOW_TARGET", "prod")
    assert "Nothing was published. The plan: 1 new." in call("publish", "--plan").stdout
    assert "Published: 1 new. 1 test passed." in call("publish").stdout
    assert "nothing to change" in call("publish", "hello.yaml").stdout
    assert call("run", "hello").stdout == "Hello from prod, world!\n"

    write("echo edited", "greet.sh")
    write("{name: b, steps: [{id: s, bash: {script: env, env: {A: '${{ secrets.NOT_SET }}'}}}]}", "b.yaml")
    plan = " ".join(call("publish", "--plan").stdout.split())
    for told in ("changed flows/greet.sh", "would use the changed file greet.sh", "lacks the secret NOT_SET"):
        assert told in plan
    write("{name: hello, steps: [{id: s, set: 1}]}", "b.yaml")
    assert [each["code"] for each in data("check", code=2)] == ["duplicate_name"]
    write("{name: b, steps: [{id: s, unheard_of: 1}]}", "b.yaml")
    assert data("publish", "--plan", code=2)["lacks"]["plugins"] == ["node type unheard_of"]
    write("projekt: shop", "../whyflow.yaml")
    assert {each["file"] for each in data("check", code=2)} == {"../whyflow.yaml"}


def test_several_lone_files_and_folders(home):
    os.mkdir("flows")
    for name, output in (("a", 1), ("b", 2)):
        test = "tests: [{name: t, expect: {output: 1}}]"
        write(f"{{name: {name}, steps: [{{id: s, set: 1}}], output: {output}, {test}}}", f"flows/{name}.yaml")
    assert call("check", "flows").stdout.count("has no problems") == 2
    assert "1 test failed" in call("test", "flows/a.yaml", "flows/b.yaml", code=1).stdout
    Path("flows/b.yaml").write_text("{name: b, steps: [{id: s, set: 1}]}")
    assert [each["workflow"] for each in data("publish", "flows/")] == ["a", "b"]
    assert "whyflow init --project" in call("check", code=2).stderr
    assert "of a project" in call("publish", "flows/a.yaml", "--plan", code=2).stderr
    assert "no target prod" in call("check", "flows/a.yaml", "--target", "prod", code=2).stderr


def test_a_name_stays_a_name_beside_a_folder_like_it(home):
    call("init", "--project")
    call("publish")
    os.mkdir("hello")
    assert "1 test passed" in call("test", "hello").stdout


def test_the_file_and_the_commands_in_the_docs_work(home):
    page = (ROOT / "docs/projects.md").read_text(encoding="utf-8")
    commands, file = (re.search(rf"```{kind}\n(.*?)```", page, re.DOTALL)[1] for kind in ("sh", "yaml"))
    printed = [call(*each.split()[1:]).stdout for each in commands.splitlines()]
    assert printed[-1] == "Hello from prod, world!\n"
    write(file, "whyflow.yaml")
    assert data("check", "--target", "prod") == []
