import json
import subprocess
import sys
import types
from pathlib import Path

import attrs
import pytest
import yaml

from tests.core.loading.kit import EVERYTHING, REGISTRY, Plugin, load, problems, underlined
from whyflow.expressions import Scope, evaluate, parse_bare
from whyflow.failures import Invalid
from whyflow.loading import load_workflow
from whyflow.masking import MaskRules
from whyflow.registry import Registry
from whyflow.settings import Limits, Settings
from whyflow.workflow.definition import (
    Case,
    ConnectionDefinition,
    Input,
    Mock,
    Repeat,
    Retry,
    Step,
    TriggerDefinition,
)
from whyflow_cli import shipped


def step(folder, text):
    return load(folder, f"name: t\nsteps:\n  - id: a\n    {text}\n").steps[0]


def meaning(workflow):
    return attrs.asdict(workflow, filter=lambda field, _: field.name not in ("text", "places"))


def test_every_top_level_key_is_read(tmp_path):
    workflow = load(tmp_path, EVERYTHING)
    assert (workflow.name, workflow.project, workflow.concurrency) == ("refund", "billing", 2)
    assert (workflow.path, workflow.text) == (str(tmp_path / "flow.yaml"), EVERYTHING)
    assert workflow.timeout == 3 * 86400
    assert workflow.output == {"amount": "${{ steps.fetch.output.amount }}"}
    assert workflow.inputs["pin"] == Input({"type": "string", "default": "0000"}, secret=True)
    assert workflow.secrets == ("BILLING_TOKEN", "HOOK")
    assert workflow.connections["billing"] == ConnectionDefinition(
        "api",
        {"base_url": "https://billing.example.com/${{ run.mode }}", "token": "${{ secrets.BILLING_TOKEN }}"},
        MaskRules(fields=("email",), presets=("iban",)),
    )
    assert workflow.triggers == (
        TriggerDefinition("tick", {"tick": "10m"}, inputs={"invoice": "INV-1"}),
        TriggerDefinition(
            "hook",
            {"hook": {"secret": "${{ secrets.HOOK }}"}},
            "event.body.action == 'opened'",
            "${{ event.body.id }}",
            {"invoice": "${{ event.body.id }}"},
        ),
    )
    expect = {
        "status": "succeeded",
        "steps": {"review": "skipped"},
        "output": {"amount": 250},
        "effects": ["pay"],
    }
    assert workflow.tests == (
        Case("small refunds", {"invoice": "INV-1"}, {"pay": "${{ item }}"}, {"tell": "timeout"}, expect),
    )


def test_every_step_key_is_read(tmp_path):
    fetch, review, small, pay, tell = load(tmp_path, EVERYTHING).steps
    assert (fetch.retry, fetch.timeout, fetch.effect) == (Retry(4, delay=2), 90, "read")
    assert fetch.repeat == Repeat("output.ready", every=10, max=30)
    assert fetch.mock == Mock({"ready": True, "amount": 250, "lines": [1, 2]})
    assert (review.gate, review.name, review.needs, review.per_item) == (True, "Ask a person", None, False)
    assert review.config == {"title": "Refund ${{ steps.fetch.output.amount }} EUR?"}
    assert small == Step("small", "set", "small", else_of="review")
    assert pay == Step(
        "pay",
        "shell",
        {"script": 'echo "$LINE"', "env": {"REGION": "eu", "LEVEL": "debug", "LINE": "${{ item }}"}},
        needs=("fetch",),
        condition="item > 1",
        per_item=True,
        for_each="${{ steps.fetch.output.lines }}",
        parallel=4,
        on_item_error="continue",
        retry=Retry(3),
        on_error="continue",
        idempotency_key="refund:${{ inputs.invoice }}:${{ item }}",
        mask=MaskRules(everything=True),
        reads=("fetch",),
    )
    assert (tell.final, tell.reads) == (True, ("pay",))


def test_places_lead_to_values_and_into_defaults(tmp_path):
    workflow = load(tmp_path, EVERYTHING)

    def at(place):
        return EVERYTHING.split("\n")[place[0] - 1][place[1] - 1 :]

    places = workflow.by_id["pay"].places
    assert at(places[""]) == "id: pay"
    assert at(places["if"]) == "item > 1"
    assert at(places["shell.env.LEVEL"]) == "debug"
    assert at(places["shell.env.REGION"]) == "eu, LEVEL: info}"
    assert at(workflow.by_id["tell"].places["shell.script"]) == "echo failed"
    assert at(workflow.by_id["fetch"].places["mock.lines[1]"]) == "2]}"
    assert at(workflow.places["output.amount"]) == "${{ steps.fetch.output.amount }}"


@pytest.mark.parametrize(
    "text", ["no", "on", "02142", "12:30", "2026-01-01", "0x1F", "1_000", ".inf", "12e34567", "=", "9" * 5000]
)
def test_what_json_has_no_type_for_is_text(tmp_path, text):
    assert step(tmp_path, f"set: {text}").config == text


def test_json_scalars_keep_their_type(tmp_path):
    config = step(
        tmp_path, "set: {a: [1, -1.5, 1e3, true, False, null, ~, '1'], 1.10: x, null: y, b: }"
    ).config
    assert json.dumps(config) == (
        '{"a": [1, -1.5, 1000.0, true, false, null, null, "1"], "1.10": "x", "null": "y", "b": null}'
    )


def test_spelling_is_kept_where_text_is_expected(tmp_path):
    config = step(tmp_path, "shell: {script: True, cwd: null, env: {V: 1.10, E: 1e3, L: [1.10]}}").config
    assert config == {"script": "True", "cwd": None, "env": {"V": "1.10", "E": "1e3", "L": [1.1]}}
    assert step(tmp_path, "if: false\n    shell: 1.10").condition == "false"


def test_spelling_follows_an_inputs_declared_type(tmp_path):
    workflow = load(
        tmp_path,
        """
name: 1.10
inputs:
  v: {type: string, default: 1.10, enum: [1.10, 2.0]}
  n: {type: [number, null], default: 1.10}
  o:
    properties: {all: {type: array, items: {type: string, enum: [3.10]}}}
    default: {all: [3.10]}
steps: [{id: a, set: 1}]
triggers: [{tick: 1m, inputs: {v: 2.0}}]
tests: [{name: 1, inputs: {v: 1.10, n: 1.10}}]
""",
    )
    assert workflow.name == "1.10"
    assert workflow.inputs["v"].schema == {"type": "string", "default": "1.10", "enum": ["1.10", "2.0"]}
    assert workflow.inputs["n"].schema == {"type": ["number", "null"], "default": 1.1}
    assert workflow.inputs["o"].schema["default"] == {"all": ["3.10"]}
    assert workflow.triggers[0].inputs == {"v": "2.0"}
    assert workflow.tests[0].inputs == {"v": "1.10", "n": 1.1}


def test_short_and_empty_forms(tmp_path):
    assert step(tmp_path, "confirm:").config == {}
    assert step(tmp_path, "set:\n    mock: null") == Step("a", "set", None, mock=Mock(None))
    assert step(tmp_path, "set: 1\n    needs: []\n    mask: false") == Step("a", "set", 1, needs=())
    assert step(tmp_path, "set: 1\n    repeat: {until: true, collect: output}").repeat == Repeat(
        "true", 0, 1000, "output"
    )
    assert step(tmp_path, "set: 1\n    retry: {attempts: 2, delay: 1h}").retry == Retry(2, 3600, 2, 3600)
    empty = load(
        tmp_path, "---\nname: t\ninputs:\nfinally:\ntriggers: [hook: ]\nsteps: [{id: a, set: 1}]\n---\n"
    )
    assert (empty.inputs, empty.triggers[0].config) == ({}, {"hook": {}})


def test_a_list_written_under_for_each_is_that_list(tmp_path):
    for_each = step(tmp_path, "set: 1\n    for_each: [eu, 2, {a: 'x`\\`'}]").for_each
    assert evaluate(parse_bare(for_each), Scope()).value == ["eu", 2, {"a": "x`\\`"}]


def test_item_inside_a_filter_makes_a_condition_per_item(tmp_path):
    assert step(tmp_path, "set: 1\n    for_each: [1]\n    if: length(`[1]`[?@ == item]) > 0").per_item
    assert not step(tmp_path, "set: 1\n    for_each: [1]\n    if: run.mode == 'live'").per_item


@pytest.mark.parametrize(
    "text",
    [
        "docker ps --format '{{.ID}}' # a remark",
        "echo ${item} ${inputs} {{ inputs.of_another_tool }}",
        "echo hi  # this was ${{ inputs.x }}",
        "echo ${{ '${{' }} inputs.x }}",
        "echo Total:\xa03\xa0EUR",
    ],
)
def test_lookalikes_of_mistakes_pass(tmp_path, text):
    script = step(tmp_path, f"for_each: [1]\n    shell: {text}").config["script"]
    assert script == text.split(" #")[0].strip()


def test_merge_keys_yield_to_own_keys_and_earlier_anchors(tmp_path):
    text = "name: t\nx-a: &a {p: 1, q: 1}\nx-b: &b {q: 2, r: 2}\nsteps: [{id: a, set: {p: 0, <<: [*a, *b]}}]"
    assert load(tmp_path, text).steps[0].config == {"p": 0, "q": 1, "r": 2}


def as_json(**options):
    return json.dumps(yaml.safe_load(EVERYTHING), **options)


@pytest.mark.parametrize(
    "content",
    [
        pytest.param(EVERYTHING.encode("utf-8-sig"), id="bom"),
        pytest.param(EVERYTHING.replace("\n", "\r\n"), id="crlf"),
        pytest.param(EVERYTHING.replace("\n", "\r\n").encode("utf-16"), id="utf-16"),
        pytest.param(("\ufeff" + EVERYTHING).encode("utf-16-be"), id="utf-16-be"),
        pytest.param("\t" + as_json(indent="\t").replace("/", "\\/"), id="json"),
        pytest.param(as_json(separators=(",", ":"), ensure_ascii=False).encode("utf-16"), id="tight-json"),
        pytest.param(as_json(separators=(",", "\n:")), id="json-with-late-colons"),
    ],
)
def test_the_way_a_file_was_saved_changes_nothing(tmp_path, content):
    assert meaning(load(tmp_path, content)) == meaning(load(tmp_path, EVERYTHING))


def test_a_json_file_has_positions_and_duplicate_keys(tmp_path):
    text = '{\n\t"name": "\\ud83d\\ude00",\n\t"steps": [{"id": "a", "set": 1, "set": "${{ x }}"}]\n}'
    found = [(each.code, each.line, underlined(each)) for each in problems(tmp_path, text)]
    assert found == [("name_invalid", 2, '"\\ud83d\\ude00"'), ("duplicate_key", 3, '"set"')]


def test_files_that_cannot_be_read(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("flow.yaml").write_bytes("name: t\ndescription: café".encode("latin-1"))
    for path, code, words in [
        ("flow.yml", "file_missing", "Did you mean flow.yaml?"),
        ("no/flow.yaml", "file_missing", "folder"),
        (".", "file_unreadable", "is a folder"),
        ("flow.yaml", "file_unreadable", "flow.yaml:2: flow.yaml is not UTF-8"),
        ("a\0b", "file_unreadable", "can't be read"),
    ]:
        with pytest.raises(Invalid) as raised:
            load_workflow(path, REGISTRY, Settings())
        assert [(each.code, each.file) for each in raised.value.problems] == [(code, path)]
        assert words in raised.value.message


def calling(*files):
    return "name: t\nsteps:\n" + "".join(f"  - {{id: s{n}, child: {file}}}\n" for n, file in enumerate(files))


def test_children_and_documents_are_held_and_loaded_once(tmp_path):
    (tmp_path / "sub").mkdir()
    (tmp_path / "sub/tools.txt").write_text("get put")
    (tmp_path / "sub/leaf.yaml").write_text(
        "name: leaf\nconnections: {c: {type: api, catalog: tools.txt}}\nsteps: [{id: a, use: c.get}]"
    )
    (tmp_path / "sub/middle.yaml").write_text(calling("leaf.yaml"))
    children = load(tmp_path, calling("sub/middle.yaml", "./sub/leaf.yaml")).children
    assert children["./sub/leaf.yaml"] is children["sub/middle.yaml"].children["leaf.yaml"]
    assert children["./sub/leaf.yaml"].files == {"tools.txt": "get put"}


def test_a_childs_problems_name_its_own_file_once(tmp_path):
    (tmp_path / "bad.yaml").write_text("name: bad\nsteps: [{id: a, set: 1, neds: []}]")
    found = problems(tmp_path, calling("bad.yaml", "bad.yaml", "gone.yaml"))
    assert [(Path(each.file).name, each.line, each.code) for each in found] == [
        ("flow.yaml", 5, "file_missing"),
        ("bad.yaml", 2, "unknown_key"),
    ]


def test_a_file_cannot_include_itself(tmp_path):
    (tmp_path / "other.yaml").write_text(calling("flow.yaml"))
    assert [each.code for each in problems(tmp_path, calling("flow.yaml"))] == ["workflow_cycle"]
    (problem,) = problems(tmp_path, calling("other.yaml"))
    assert problem.message.replace(f"{tmp_path}/", "").endswith("flow.yaml → other.yaml → flow.yaml.")


def many(count, body="set: 1"):
    return "name: t\nsteps:\n" + "".join(f"  - {{id: s{n}, {body}}}\n" for n in range(count))


BOMB = "x-0: &a0 [x, x]\n" + "".join(f"x-{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 40))
CHAIN = "x-0: &a0 [x]\n" + "".join(f"x-{n}: &a{n} [*a{n - 1}]\n" for n in range(1, 70))


@pytest.mark.parametrize(
    ("limit", "limits", "text"),
    [
        pytest.param("file_size", Limits(), "#" * (5 << 20) + "\n", id="size"),
        pytest.param("nesting", Limits(), "a: " + "[" * 100_000, id="deep"),
        pytest.param("nesting", Limits(), "[" * 100_000 + "]" * 100_000, id="deep-json"),
        pytest.param("nesting", Limits(), CHAIN, id="deep-aliases"),
        pytest.param("nodes", Limits(), BOMB, id="alias-bomb"),
        pytest.param(
            "value_size", Limits(), f"x-a: &a {'x' * 100_000}\nx-b: [{'*a,' * 1000}]", id="text-bomb"
        ),
        pytest.param("steps", Limits(steps=3), many(4), id="steps"),
        pytest.param("child_depth", Limits(child_depth=0), calling("other.yaml"), id="children"),
        pytest.param(
            "nodes", Limits(nodes=500), many(50) + f"defaults: {{set: [{'1,' * 50}]}}", id="defaults"
        ),
    ],
)
def test_a_limit_is_refused_by_name(tmp_path, limit, limits, text):
    (problem,) = problems(tmp_path, text, Settings(limits))
    assert problem.code == "limit_exceeded"
    assert f"limits.{limit} " in problem.hint


def test_the_most_steps_load(tmp_path):
    assert len(load(tmp_path, many(10_000)).steps) == 10_000


def test_checking_stops_when_problems_flood(tmp_path):
    found = problems(tmp_path, many(2000, "set: 1, needs: [nope]"))
    assert (len(found), found[-1].message) == (501, "Checking stopped after 500 problems.")


def test_a_plain_file_needs_no_heavy_import(tmp_path):
    path = tmp_path / "flow.yaml"
    path.write_text("name: t\ninputs: {a: {type: string, default: x}}\nsteps: [{id: a, shell: make}]")
    code = f"""
import sys
from tests.core.loading.kit import REGISTRY, Settings, load_workflow
from whyflow.loading import check_inputs
check_inputs(load_workflow({str(path)!r}, REGISTRY, Settings()), {{"a": "y"}}, Settings().limits)
print("jsonschema_rs" in sys.modules)
"""
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=Path(__file__).parents[3], capture_output=True, text=True
    )
    assert done.stdout == "False\n", done.stderr


def test_a_broken_plugin_is_not_called_absent(tmp_path):
    broken = types.ModuleType("bash")
    broken.whyflow_api = 99
    (tmp_path / "flow.yaml").write_text("name: t\nsteps: [{id: a, bash: make}]")
    with pytest.raises(Invalid, match=r"its plugin failed to load.*API 99"):
        load_workflow(
            tmp_path / "flow.yaml", Registry(Plugin(), [broken, shipped], installed=False), Settings()
        )
