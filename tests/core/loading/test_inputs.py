import datetime
import json

import pytest

from tests.core.loading.kit import load
from whyflow.failures import Invalid
from whyflow.loading import check_inputs, inputs_schema, read_inputs_file, read_typed
from whyflow.schemas import faults
from whyflow.settings import Limits

TEXT = """
name: t
inputs:
  zip: {type: string, description: Where it goes.}
  count: {type: integer, default: 1, minimum: 0}
  rate: {type: number, default: 0.5}
  dry: {type: boolean, default: false}
  tags: {type: array, items: {$ref: "#/$defs/tag"}, $defs: {tag: {type: string}}, default: []}
  versions: {type: array, items: {type: string}, default: []}
  size: {enum: [small, large, "1"], default: small}
  file: {type: string, format: path, default: null}
  either: {type: [string, integer], default: 0}
  free: {default: null}
  pin: {type: object, secret: true, additionalProperties: false, default: {}}
steps: [{id: a, set: 1}]
"""


@pytest.fixture
def workflow(tmp_path):
    return load(tmp_path, TEXT)


def refusal(workflow, given, **limits):
    with pytest.raises(Invalid) as raised:
        check_inputs(workflow, given, Limits(**limits))
    return raised.value


def test_defaults_are_filled_with_copies_and_pass_a_second_check(workflow):
    values = check_inputs(workflow, {"zip": "1", "versions": ("a",)}, Limits())
    assert (values["count"], values["versions"], values["file"]) == (1, ["a"], None)
    assert check_inputs(workflow, values, Limits()) == values
    values["tags"].append("x")
    assert workflow.inputs["tags"].schema["default"] == []


def test_all_problems_come_at_once(workflow):
    error = refusal(workflow, {"cont": 1, "count": -1, "size": "smal", "tags": [1], "dry": None})
    assert error.message.split("\n") == [
        "t has no input cont. Did you mean count?",
        "The input zip is required: Where it goes. On the command line, add -i zip=VALUE.",
        "The input count must be at least 0. It was given as -1.",
        "The input dry must be true or false, not null.",
        "The input tags[0] must be text, not a number. It was given as 1. Put it in quotes.",
        'The input size must be "small", "large" or "1". It was given as "smal". Did you mean small?',
    ]


@pytest.mark.parametrize(
    "value", [float("nan"), datetime.date(2030, 1, 1), {1: 2}, b"x", "\udcff", 10**5000], ids=type
)
def test_what_json_cannot_hold_is_refused(workflow, value):
    assert [each.code for each in refusal(workflow, {"zip": "1", "free": value}).problems] == [
        "input_invalid"
    ]


def test_the_size_limit_counts_bytes(workflow):
    check_inputs(workflow, {"zip": "e" * 900}, Limits(value_size=1024))
    assert refusal(workflow, {"zip": "é" * 900}, value_size=1024).problems[0].code == "limit_exceeded"


@pytest.mark.parametrize("value", ["hunter2", {"hunter2": 1}])
def test_a_secret_input_is_never_echoed(workflow, value):
    message = refusal(workflow, {"zip": "1", "pin": value}).message
    assert "pin" in message
    assert "hunter2" not in message


@pytest.mark.parametrize(
    ("name", "text", "value"),
    [
        ("zip", "02142", "02142"),
        ("zip", "1.10", "1.10"),
        ("zip", " null", " null"),
        ("zip", '"q"', '"q"'),
        ("count", "007", 7),
        ("count", "1", 1),
        ("count", "1,000", "1,000"),
        ("count", "1.5", "1.5"),
        ("rate", ".5", 0.5),
        ("rate", "1.10", 1.1),
        ("rate", "NaN", "NaN"),
        ("dry", "Yes", True),
        ("dry", "0", False),
        ("dry", "maybe", "maybe"),
        ("tags", '["a"]', ["a"]),
        ("tags", "a,b", "a,b"),
        ("size", "1", "1"),
        ("either", "12", 12),
        ("either", "012", "012"),
        ("free", '{"a": 1}', {"a": 1}),
        ("free", "1.10", "1.10"),
        ("free", "no", "no"),
        ("undeclared", "1", "1"),
    ],
)
def test_typed_values_are_read_by_their_type(workflow, name, text, value):
    assert json.dumps(read_typed(workflow, [(name, text)])) == json.dumps({name: value})


def test_paths_become_absolute(workflow, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in.yaml").write_text("file: a/b.txt")
    assert read_typed(workflow, [("file", "a/b.txt")]) == {"file": str(tmp_path / "a/b.txt")}
    assert read_inputs_file(workflow, "in.yaml", Limits()) == {"file": str(tmp_path / "a/b.txt")}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "text",
    ["zip: 1.10\r\nrate: 1.10\r\nversions: [3.10]", '{\t"zip": "1.10", "rate": 1.10, "versions": [3.10]}'],
)
def test_an_inputs_file_keeps_spelling_where_text_is_declared(workflow, tmp_path, text, encoding):
    (tmp_path / "in").write_bytes(text.encode(encoding))
    values = read_inputs_file(workflow, tmp_path / "in", Limits())
    assert values == {"zip": "1.10", "rate": 1.1, "versions": ["3.10"]}


@pytest.mark.parametrize(
    "text",
    [
        "pin: hunter2\npin: b",
        "[hunter2]",
        "pin: !hunter2",
        "pin: hunter2: b",
        "pin: *hunter2",
        "pin: @hunter2",
    ],
)
def test_a_bad_inputs_file_is_refused_without_showing_secrets(workflow, tmp_path, text):
    (tmp_path / "in").write_text(text)
    with pytest.raises(Invalid) as raised:
        read_inputs_file(workflow, tmp_path / "in", Limits())
    assert raised.value.problems[0].line
    assert "hunter2" not in repr(
        [(each.message, each.hint, each.source_line) for each in raised.value.problems]
    )


def test_the_schema_of_the_inputs(workflow):
    schema = inputs_schema(workflow)
    assert schema["required"] == ["zip"]
    assert schema["properties"]["pin"] == {"type": "object", "additionalProperties": False, "writeOnly": True}
    assert [fault.path for fault in faults(schema, {"zip": "1", "tags": ["a", 1]})] == [("tags", 1)]
