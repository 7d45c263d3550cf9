"""Edits over the API: what is checked and saved, what a project's admin can't do, and what keeps an edit."""

import subprocess

import pytest

import whyflow

TEXT = """name: NAME
project: shop
steps:
  - id: first
    set: {rows: [{n: 1}, {n: 2, odd: true}]}
  - id: each
    for_each: steps.first.output.rows
    if: item.n > `0`
    set: "${{ item.n }} and ${{ {a: {b: item.odd}} }} and ${{ 'it''s' }}"
output: 1
"""
TESTED = "tests:\n  - {name: gives one, expect: {output: 1}}\n"
SIMPLE = "name: NAME\nproject: shop\nsteps:\n  - id: a\n    set: 1\n  - id: b\n    set: 2\n\noutput: 1\n"


@pytest.fixture
def name(request):
    return "".join(each for each in request.node.name.lower() if each.isalnum())[-50:].lstrip("0123456789")


@pytest.fixture
def text(world, name):
    world.publish(name, text := SIMPLE.replace("NAME", name))
    return text


@pytest.fixture(scope="module")
def shop(world):
    return world.token("shopkeeper", "admin", "shop")


def send(world, name, route, text, who="admin", **more):
    return world.ask(who, "POST", f"workflows/{name}/{route}", {"text": text, **more})


def go_live(world, name, text, note="Mended"):
    number = send(world, name, "versions", text, note=note).json()["version"]
    assert world.ask("admin", "POST", f"workflows/{name}/publish", {"version": number}).is_success


def test_a_check_gives_problems_or_changes_and_stores_nothing(world, name, text):
    [problem] = send(world, name, "check", text.replace("set: 2", "set: ${{ steps.c }}")).json()["problems"]
    assert (problem["file"], problem["line"], problem["column"]) == (None, 7, 20)
    checked = send(world, name, "check", text.replace("set: 2", "set: 3")).json()
    assert checked["changes"]["changed"][0]["id"] == "b" and checked["unsavable"] is None
    assert [each["id"] for each in checked["definition"]["steps"]] == ["a", "b"]
    assert len(world.engine.versions(name)) == 1


def test_testing_and_saving_make_one_version_that_is_not_live(world, name, text):
    assert send(world, name, "test", f"{text}# No tests\n").json() == []
    assert [each["passed"] for each in send(world, name, "test", text + TESTED).json()] == [True]
    saved = send(world, name, "versions", text + TESTED, note="With a test").json()
    told = [saved[key] for key in ("version", "edit_of", "live", "note", "author")]
    assert told == [2, 1, False, "With a test", "admin"]
    assert (world.folder / f"{name}.yaml").read_text() == text
    entry = world.engine.audit(workflow=name, actions=["save_edit"])[0]
    assert (entry["by"], entry["detail"]) == ("admin", {"version": 2, "edit_of": 1, "note": "With a test"})


@pytest.mark.parametrize(
    ("change", "keeps"),
    [
        (lambda file, edit: file, False),
        (lambda file, edit: file.replace("output: 1", "output: 2"), False),
        (lambda file, edit: edit.replace("set: 5", "set: 6"), False),
        (lambda file, edit: edit.replace("set: 5\n", "set: 5\n  - id: b\n    set: 2\n"), False),
        (lambda file, edit: edit.replace("\n\n", "\n"), True),
        (lambda file, edit: edit.replace("output: 1", "output: 2") + "description: More\n", True),
    ],
    ids=["old", "elsewhere", "overwritten", "restored", "respaced", "copied"],
)
def test_a_file_is_published_only_with_the_edits(world, name, text, change, keeps):
    go_live(world, name, first := text.replace("set: 1", "set: 5"))
    go_live(world, name, second := first.replace("  - id: b\n    set: 2\n", ""), "No b")
    if not keeps:
        with pytest.raises(whyflow.Refused, match=r"v3 is live with an edit by admin \(No b\)") as refused:
            world.publish(name, change(text, second))
        assert refused.value.code == "edits_dropped" and f"whyflow diff {name} 1 3" in refused.value.hint
        assert len(world.engine.versions(name)) == 3
    (file := world.folder / f"{name}.yaml").write_text(change(text, second))
    assert world.engine.publish(world.engine.load(file), drop_edits=not keeps)["version"] == 4


def test_a_file_that_has_had_the_edit_is_the_source_again(world, name, text):
    go_live(world, name, edit := text.replace("set: 1", "set: 5"))
    assert world.publish(name, edit, note="")["changed"] is False
    assert world.publish(name, text)["version"] == 3


def test_a_run_of_an_edit_is_not_told_that_its_file_has_changed(world, name, text):
    go_live(world, name, text.replace("set: 2", "fail: No"))
    run = world.run(name)
    assert not world.engine.retry_plan(run)["file_changed"]
    (world.folder / f"{name}.yaml").write_text(text.replace("set: 2", "set: 3"))
    assert world.engine.retry_plan(run)["file_changed"]


def project(world, name, text):
    (root := world.folder / f"{name}-repo" / "flows").mkdir(parents=True)
    (root.parent / "whyflow.yaml").write_text("project: shop\n")
    (root / "a.yaml").write_text(text)
    subprocess.run(["git", "init", "-q"], cwd=root.parent, check=True)
    return whyflow.gather_project([root / "a.yaml"]), root / "a.yaml"


def test_a_project_that_takes_a_workflow_over_keeps_its_edits_too(world, name, text):
    go_live(world, name, text.replace("set: 1", "set: 5"))
    bundle, _ = project(world, name, text)
    assert "would drop" in world.engine.publish_project(bundle, plan=True)["workflows"][0]["sentences"][-1]
    with pytest.raises(whyflow.Refused, match="would drop"):
        world.engine.publish_project(bundle)
    assert world.engine.publish_project(bundle, drop_edits=True)["published"]
    refused = send(world, name, "versions", f"{text}# From the lone one\n", version=1)
    assert refused.json()["error"]["code"] == "edit_in_project"


def test_a_project_gets_a_patch_and_nothing_is_saved(world, name, shop):
    bundle, file = project(world, name, text := SIMPLE.replace("NAME", name).rstrip())
    world.engine.publish_project(bundle)
    edit = f"{text}\n{TESTED}"
    checked = send(world, name, "check", edit, shop).json()
    subprocess.run(["git", "apply"], input=checked["patch"], text=True, cwd=file.parent.parent, check=True)
    assert file.read_text() == edit and "repository" in checked["unsavable"]
    for route in ("test", "versions"):
        assert send(world, name, route, edit, shop).json()["error"]["code"] == "edit_in_project"
    assert send(world, name, "backtest", edit, shop).is_success
    assert len(world.engine.versions(name)) == 1
    outside = text.replace("set: 2", f"workflow: {{file: {world.folder / 'import.yaml'}}}")
    assert [each["code"] for each in send(world, name, "check", outside).json()["problems"]] == [
        "file_unreadable"
    ]


@pytest.mark.parametrize("route", ["check", "test", "versions", "backtest"])
def test_a_projects_admin_names_no_file_but_those_of_the_version(world, name, shop, route):
    (world.folder / "own.yaml").write_text("name: own\nsteps: [{id: a, set: 1}]\n")
    (world.folder / "notes.yaml").write_text("the-other-team: 1\n")
    text = SIMPLE.replace("NAME", name).replace("set: 2", "workflow: {file: own.yaml}")
    world.publish(name, text)
    assert "may not name" not in send(world, name, route, f"{text}# Edited\n", shop).text
    prying = text.replace("own.yaml", "notes.yaml")
    told = send(world, name, route, prying, shop).text
    assert "may not name notes.yaml" in told and "the-other-team" not in told
    assert "the-other-team" in send(world, name, route, prying).text


@pytest.mark.parametrize(("old", "new"), [("name: ", "name: x"), ("shop", "data"), ("project: shop\n", "")])
def test_an_edit_keeps_its_name_and_project(world, name, text, shop, old, new):
    edit = text.replace(old, new)
    assert "can't change" in send(world, name, "check", edit, shop).json()["problems"][0]["message"]
    assert [send(world, name, "versions", edit, who).is_success for who in (shop, "admin")] == [False, False]
    assert len(world.engine.versions(name)) == 1 and not world.engine.workflows(name=f"x{name}")


def test_a_child_that_has_changed_takes_no_name_of_another_project(world, name, shop):
    (child := world.folder / "renamed.yaml").write_text("name: renamed\nsteps: [{id: a, set: 1}]\n")
    world.publish(
        name, text := SIMPLE.replace("NAME", name).replace("set: 2", "workflow: {file: renamed.yaml}")
    )
    child.write_text("name: import\nproject: shop\nsteps: [{id: a, set: 1}]\n")
    assert "taken outside your projects" in send(world, name, "versions", text, shop).text


def test_under_an_account_a_projects_admin_saves_nothing_and_follows_no_link(world, name, tmp_path):
    (child := world.folder / "linked.yaml").write_text("name: linked\nsteps: [{id: a, set: 1}]\n")
    text = (
        SIMPLE.replace("NAME", name)
        .replace("shop", "tenant")
        .replace("set: 2", "workflow: {file: linked.yaml}")
    )
    world.publish(name, text)
    world.engine.create_account("tenant")
    tenant, edit = world.token("tenant", "admin", "tenant"), text + TESTED
    checked = send(world, name, "check", edit, tenant).json()
    assert "has an account" in checked["unsavable"] and checked["patch"]
    assert [send(world, name, route, edit, tenant).status_code for route in ("test", "versions")] == [
        403,
        403,
    ]
    assert send(world, name, "versions", edit).status_code == 201
    (tmp_path / "private.yaml").write_text("the-other-team: 1\n")
    child.unlink()
    child.symlink_to(tmp_path / "private.yaml")
    told = send(world, name, "check", edit, tenant).text
    assert "may not name linked.yaml" in told and "the-other-team" not in told


@pytest.fixture(scope="module")
def looped(world):
    world.publish(
        "looped", TEXT.replace("NAME", "looped").replace("item.odd", "item.n").replace("'it''s'", "`1`")
    )
    return world.run("looped")


@pytest.mark.parametrize(
    ("marked", "item", "expression", "value"),
    [
        ("if: item.|n", None, "item.n > `0`", True),
        ("for_|each", None, "steps.first.output.rows", [{"n": 1}, {"n": 2, "odd": True}]),
        ('"|${{ item.n', None, "${{ item.n }}", 1),
        ("item.n }}| and", 1, "${{ item.n }}", 2),
        ("item.n }} a|nd", None, None, None),
        ("item.odd}}| }}", 1, "${{ {a: {b: item.odd}} }}", {"a": {"b": True}}),
        ("item.o|dd}}", None, "${{ {a: {b: item.odd}} }}", "odd"),
        ("if: item.|n", 7, "item.n > `0`", "7"),
        ("id: fi|rst", None, None, None),
    ],
)
def test_the_expression_at_the_cursor_is_tried_in_its_step(world, looped, marked, item, expression, value):
    before = TEXT[: TEXT.index(marked.replace("|", "")) + marked.index("|")].split("\n")
    body = {"text": TEXT, "line": len(before), "column": len(before[-1]) + 1, "item": item}
    found = world.ask("operator", "POST", f"runs/{looped}/evaluate-at", body).json()
    assert found["expression"] == expression
    if isinstance(value, str):
        assert value in found["problems"][0]
    else:
        assert (found["evaluation"] or {}).get("value") == value


def test_a_new_step_and_a_masked_value_at_the_cursor(world):
    run = world.run("refund", invoice="INV-1")
    text = "steps:\n  - id: new\n    set: >\n      😀 ${{ steps.fetch.output.body\n      .iban }}\n"
    found = world.engine.evaluate_at(run, text, 5, 8)
    assert (found["step"], found["in_step"], found["evaluation"]["value"]) == ("new", False, "***")
