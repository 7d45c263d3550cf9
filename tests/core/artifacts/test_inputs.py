"""Inputs that take files, and the listing of a run's artifacts."""

import pytest

import whyflow
from tests.core.artifacts.shelf import artifact

TAKES = """
    name: takes
    inputs: {data: {format: file}}
    steps: [{id: read, show: '${{ inputs.data }}'}]
    output: ${{ steps.read.output }}
"""


@pytest.fixture
def file(tmp_path):
    (tmp_path / "in.txt").write_text("given")
    return tmp_path / "in.txt"


def test_a_file_is_stored_at_the_start_and_a_rerun_has_it_or_another(shelf, file):
    run = shelf.run(TAKES, {"data": file})
    file.write_text("changed")
    assert shelf.engine.artifacts(run.id) == [
        {"step": "inputs.data", "item": None, "item_path": [], **artifact("in.txt", "given")}
    ]
    assert shelf.engine.open_artifact(run.id, "inputs.data", "in.txt").open().read() == b"given"
    assert shelf.engine.rerun(run.id).output == "given"
    assert shelf.engine.rerun(run.id, {"data": file}).output == "changed"


def test_text_is_never_a_path_and_a_copied_artifact_is_refused(shelf, file):
    shelf.run(TAKES, {"data": file})
    for given, words in [
        (str(file), "must be a file, not text"),
        (artifact("in.txt", "given"), "not one that this run was given"),
        (file.with_name("none"), "No such file"),
        (file.parent, "not a regular file"),
    ]:
        with pytest.raises(whyflow.Invalid, match=words):
            shelf.run(TAKES, {"data": given})
    assert len(shelf.engine.runs()) == 1


@pytest.mark.parametrize("given", ["in.txt", artifact("in.txt", "given")])
def test_a_parent_passes_neither_a_path_nor_a_look_alike(shelf, file, given):
    shelf.engine.run(shelf.load(TAKES, "child.yaml"), {"data": file})
    step = "{id: a, workflow: {file: child.yaml, inputs: {data: '${{ inputs.x }}'}}}"
    run = shelf.run(f"{{name: parent, inputs: {{x: {{}}}}, steps: [{step}]}}", {"x": given})
    assert run.failure["code"] == "inputs_invalid"


def test_a_default_and_a_test_name_files_beside_the_workflow(shelf, file):
    child = shelf.load(TAKES.replace("format: file", "format: file, default: in.txt"), "child.yaml")
    assert shelf.engine.run(child).output == "given"
    parent = "{name: parent, steps: [{id: a, workflow: {file: child.yaml}}], output: '${{ steps.a.output }}'}"
    assert shelf.run(parent).output == "given"
    tested = shelf.load(TAKES + "    tests: [{name: a, inputs: {data: in.txt}, expect: {output: given}}]")
    assert [case["passed"] for case in shelf.engine.test(tested)] == [True]


def test_a_list_of_files_is_typed_one_by_one(shelf, file):
    workflow = shelf.load(TAKES.replace("{format: file}", "{type: array, items: {format: file}}"))
    inputs = shelf.engine.read_inputs(workflow, [("data", str(file)), ("data", str(file))])
    assert shelf.engine.run(workflow, inputs).output == ["given", "given"]


def test_a_key_compares_the_content_and_a_refused_start_keeps_nothing(shelf, file):
    run = shelf.run(TAKES, {"data": file}, key="k")
    assert shelf.run(TAKES, {"data": file}, key="k").id == run.id
    file.write_text("changed")
    with pytest.raises(whyflow.Refused, match="another value for data"):
        shelf.run(TAKES, {"data": file}, key="k")
    shelf.engine.delete_run(run.id)
    assert shelf.leftovers() == []


def test_the_files_of_a_masked_step_need_reveal(shelf):
    run = shelf.run("{name: masked, steps: [{id: a, mask: true, keep: {a.txt: private}}]}")
    assert shelf.engine.artifacts(run.id) == []
    with pytest.raises(whyflow.NotFound):
        shelf.engine.open_artifact(run.id, "a", "a.txt")
    assert shelf.engine.open_artifact(run.id, "a", "a.txt", reveal=True).open().read() == b"private"
