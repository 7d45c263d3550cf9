"""Each mistake gives exactly one problem, which underlines the right text and says how to mend it."""

from pathlib import Path

import pytest

from tests.core.loading.kit import load, problems, underlined

HEAD = """\
name: t
inputs: {limit: {type: number}}
connections: {api: {type: api, catalog: tools.txt}, far: {type: remote}}
steps:
  - {id: first, set: 1}
"""

# The keys of a step that stands between `first` and `last`; the code; what is underlined; words in the text.
IN_A_STEP = [
    ("set: 1\nneds: []", "unknown_key", "neds", "Did you mean needs?"),
    ("set: 1\nwhen: x", "unknown_key", "when", "Did you mean if?"),
    ("iff: x\nset: 1", "unknown_key", "iff", "Did you mean if?"),
    ("run: make", "unknown_key", "run", "bash: COMMAND"),
    ("shell: make\nenv: {A: b}", "unknown_key", "env", "belongs to shell"),
    ("shel: make", "unknown_node_type", "shel", "Did you mean shell?"),
    ("bash: make", "unknown_node_type", "bash", "pip install ./plugins/bash"),
    ("slack.post: hi", "unknown_node_type", "slack.post", "install that plugin"),
    ("name: idle", "node_type_missing", "id", "Add one of"),
    ("set: 1\nshell: x", "node_type_repeated", "shell", "set and shell"),
    ("shell: {scrpt: x}", "unknown_key", "scrpt", "Did you mean script?"),
    ("shell: {script: x, nice:3}", "yaml_invalid", "nice:3", "space after the colon"),
    ("set: {note: one, two words}", "yaml_invalid", "two words", "a comma ends a value"),
    ("shell: {cwd: x}", "key_missing", "shell", "needs the key script"),
    ("shell: [a, b]", "config_invalid", "shell", "must be a mapping, not a list"),
    ("shell: {script: x, nice: '3'}", "config_invalid", "'3'", "shell.nice must be a whole number, not text"),
    ("shell: {script: x, quiet: yes}", "config_invalid", "yes", "true or false"),
    ("shell: {script: x, parse: jsn}", "config_invalid", "jsn", "Did you mean json?"),
    ("shell: {script: x, env: {A: }}", "config_invalid", "A", "has no value"),
    ("shell: {script: x, cwd: '${{ run.id }}', nice: 20}", "config_invalid", "20", "<= 19"),
    (
        "shell: {script: x, nice: '1${{ inputs.limit }}'}",
        "config_invalid",
        "'1${{ inputs.limit }}'",
        "gives text",
    ),
    ("fetch: {path: /, json: 1, body: x}", "config_invalid", "fetch", "Give json or body, not both."),
    ("shell: echo ${{ inputs.limit }}", "script_template", "echo ${{ inputs.limit }}", "Use env."),
    ("crashy: 1", "plugin_error", "1", "ZeroDivisionError"),
    ("odd: {size: 1}", "plugin_error", "odd", "complex"),
    ("fetch: {path: /, connection: apy}", "unknown_connection", "apy", "Did you mean api?"),
    ("fetch: {path: /, connection: far}", "config_invalid", "far", "this needs api"),
    ("use: api.gett", "unknown_tool", "gett", "Did you mean get?"),
    ("use: apy.get", "unknown_connection", "apy", "Did you mean api?"),
    ("use: get", "unknown_tool", "get", "CONNECTION.get"),
    ("use: api.*", "unknown_tool", "api.*", "one tool"),
    ("child: ${{ run.id }}.yaml", "template_misplaced", "${{ run.id }}.yaml", "path"),
    ("set: 1\ntimeout: 30", "duration_invalid", "30", "as in 30s"),
    ("set: 1\ntimeout: 0s", "duration_invalid", "0s", "longer than zero"),
    ("confirm: {expires: soon}", "duration_invalid", "soon", "1h30m"),
    ("set: 1\ntimeout: ${{ inputs.limit }}", "template_misplaced", "${{", "timeout can't hold"),
    ("set: 1\nretry: 0", "config_invalid", "0", "at least 1"),
    ("set: 1\nretry: {delay: 1s}", "key_missing", "retry", "attempts"),
    ("set: 1\nrepeat: {every: 1s}", "key_missing", "repeat", "until"),
    ("set: 1\neffect: managed", "config_invalid", "managed", "none, read, idempotent or write"),
    ("set: 1\nmask: {patterns: ['(']}", "config_invalid", "'('", "regular expression"),
    ("set: 1\nmask: {presets: [emails]}", "config_invalid", "emails", "Did you mean email?"),
    ("set: 1\nparallel: 2", "key_misplaced", "parallel", "for_each"),
    ("set: 1\nneeds: first", "config_invalid", "first", "[build, test]"),
    ("set: 1\nneeds: [frist]", "unknown_step", "frist", "Did you mean first?"),
    ("set: 1\nneeds: [last]", "step_below", "last", "Move last up"),
    ("set: 1\nneeds: [it]", "step_below", "it", "itself"),
    ("set: 1\nelse_of: first", "key_misplaced", "first", "has no if"),
    ("set: 1\nfor_each: [inputs.limit]", "template_misplaced", "inputs.limit", "one expression"),
    ("shell: x\nidempotency_key: ${{ inputs.limit }}", "key_invalid", "${{ inputs.limit }}", "fixed text"),
    ("shell: x\nfor_each: [1]\nidempotency_key: pay", "key_invalid", "pay", "same key"),
    ("set: 1\nidempotency_key: pay", "key_misplaced", "idempotency_key", "effect of this step is none"),
    ("shell: x\nidempotency_key: k${{ secrets.A }}", "root_unavailable", "secrets", "node type's fields"),
    ("set: é😀 ${{ inputs.limt }}", "unknown_input", "limt", "Did you mean limit?"),
    ("set: ${{ steps.frist.output }}", "unknown_step", "frist", "Did you mean first?"),
    ("set: ${{ steps.first.body.id }}", "output_missing", "body", "steps.first.output.body.id"),
    ("set: ${{ steps.first.outputs.id }}", "output_missing", "outputs", "steps.first.output.id"),
    ("set: ${{ steps.first }}", "output_missing", "first", "steps.first.output"),
    ("set: ${{ steps.last.output }}", "step_below", "last", "Move last up"),
    ("set: ${{ steps.it.output }}", "step_below", "it", "itself"),
    ("set: ${{ keys(steps) }}", "name_missing", "steps", "steps.ID"),
    ("set: ${{ secrets.* }}", "name_missing", "secrets", "secrets.NAME"),
    ("set: ${{ first.output }}", "unknown_root", "first", "steps.first.output"),
    ("set: ${{ input.limit }}", "unknown_root", "input", "Did you mean inputs?"),
    ("set: ${{ @ }}", "unknown_root", "@", "root"),
    ("set: 1\nif: run.mode == live", "unknown_root", "live", "'live'"),
    ("set: ${{ item }}", "root_unavailable", "item", "for_each"),
    ("set: 1\nfor_each: item.lines", "root_unavailable", "item", "outside for_each itself"),
    ("set: ${{ previous }}", "root_unavailable", "previous", "repeat"),
    ("set: ${{ output }}\nrepeat: {until: output}", "root_unavailable", "output", "until and collect"),
    ("set: 1\nif: secrets.A == 'x'", "root_unavailable", "secrets", "can't be read here"),
    ("set: 1\nmock: ${{ secrets.A }}", "root_unavailable", "secrets", "can't be read here"),
    ("set: ${{ run.status }}", "root_unavailable", "status", "finally"),
    ("set: ${{ run.started }}", "unknown_key", "started", "Did you mean started_at?"),
    ("set: ${{ lenght(run.id) }}", "unknown_function", "lenght", "length"),
    ('set: 1\nif: run.mode == "live"', "double_quotes", '"live"', "'live'"),
    ('set: 1\nif: "run.mode == \\"live\\""', "double_quotes", '\\"live\\"', "'live'"),
    ("set: 1\nif: inputs.limit > 1 and true", "expression_invalid", "and", "&&"),
    ("set: ${{ inputs.limit", "expression_invalid", "${{", "never closed"),
    ("set: 1\nif: ! inputs.limit", "yaml_tag", "!", '"! inputs.limit"'),
    ("set: 1\nif: !inputs.limit", "yaml_tag", "!", '"!inputs.limit"'),
    ("set: !!python/object:os.x {}", "yaml_tag", "!", "Remove the tag"),
    ("confirm: Refund #${{ inputs.limit }}?", "yaml_comment", "#${{ inputs.limit }}?", '"Refund #${{'),
    ("confirm: Bill #1 of ${{ inputs.limit }}", "yaml_comment", "#1 of ${{ inputs.limit }}", "quotes"),
    ("confirm: Order #17 is paid", "yaml_comment", "#17 is paid", '"Order #17 is paid"'),
    ('confirm: Say "see #general" twice', "yaml_comment", '#general" twice', "quotes"),
    ("confirm: #${{ inputs.limit }}", "yaml_comment", "#${{ inputs.limit }}", "quotes"),
    ("set: ${{ join(' # ', [run.id]) }}", "yaml_comment", "# ', [run.id]) }}", "quotes"),
    ("set: {{ inputs.limit }}", "dollar_missing", "{{", "${{ ... }}"),
    ("set: up to {{ inputs.limit }}", "dollar_missing", "{{ inputs.limit", "${{ ... }}"),
    ("set: up to ${inputs.limit}", "dollar_missing", "${inputs.limit", "two braces"),
    ("set:\n  - ${{ {a: 1} }}", "template_misplaced", "${{ {a", "quotes"),
    ("set: {a: ${{ inputs.limit }}}", "yaml_invalid", "{", "a template needs quotes"),
    ("set: ${{ {a: 1} }}", "yaml_invalid", ":", 'Put it in quotes: "${{ {a: 1} }}"'),
    ("shell: echo Total: 3", "yaml_invalid", ":", '"echo Total: 3"'),
    ("set: 1\nif: 'a' == run.id", "yaml_invalid", "=", "more after the closing quote"),
    ("set: 1\nif: `1` == run.id", "yaml_invalid", "`", "backtick"),
    ("set: *.csv", "yaml_invalid", ".", '"*.csv"'),
    ("set: *nowhere", "yaml_invalid", "*nowhere", "No anchor"),
    ("set: &own [*own]", "yaml_invalid", "*own", "No anchor"),
    ('set: "C:\\Users"', "yaml_invalid", "s", "single quotes"),
    ('set: "open', "yaml_invalid", '"', "never closed"),
    ("set:\n\ta: 1", "yaml_invalid", "\t", "tab"),
    ("set: 1\nif:true", "yaml_invalid", "i", "space after the colon"),
    ("set: a\x07", "yaml_invalid", "\x07", "U+0007"),
    ("set: 1\nif: true\nif: false", "duplicate_key", "if", "on line 8 and on line 9"),
]

# What follows the step `first`.
ELSEWHERE = [
    ("  - {id: first, set: 2}", "duplicate_id", "first", "line 5"),
    ("  - {id: my-step, set: 2}", "name_invalid", "my-step", "as in my_step"),
    ("  - {set: 2}", "key_missing", "{", "needs the key id"),
    ("  - make", "config_invalid", "make", "A step is a mapping"),
    ("  - id: a\n   set: 2", "yaml_invalid", "s", "indentation"),
    (
        "  - {id: a, set: 1, for_each: [1], if: item > 0}\n  - {id: b, set: 1, else_of: a}",
        "key_misplaced",
        "a",
        "per item",
    ),
    (
        "  - {id: a, shell: x, idempotency_key: 'k:${{ run.id }}'}\n"
        "  - {id: b, shell: x, idempotency_key: 'k:'}",
        "key_invalid",
        "'k:'",
        "line 6",
    ),
    ("outputs: 1", "unknown_key", "outputs", "Did you mean output?"),
    ("on: push", "unknown_key", "on", "triggers"),
    ("project: a/b", "name_invalid", "a/b", "as in a-b"),
    ("concurrency: 1.5", "config_invalid", "1.5", "whole number"),
    ("---\nname: u", "yaml_invalid", "name", "second document"),
    ("finally: [{id: z, set: 1}]\noutput: ${{ steps.z.output }}", "step_below", "z", "under finally"),
    ("output: ${{ secrets.A }}", "root_unavailable", "secrets", "can't be read here"),
    ("defaults: {shel: {}}", "unknown_node_type", "shel", "Did you mean shell?"),
    ("defaults: {shell: {envv: {}}}", "unknown_key", "envv", "Did you mean env?"),
    (
        "  - {id: a, shell: x}\n  - {id: b, shell: y}\ndefaults: {shell: {nice: x}}",
        "config_invalid",
        "x",
        "nice",
    ),
    ("triggers: [{cron: '* * * * *', timezone: UTC}]", "unknown_trigger", "cron", "./plugins/scheduler"),
    ("triggers: [{zone: UTC, tik: 1m}]", "unknown_trigger", "tik", "Did you mean tick?"),
    ("triggers: [{tick: 1m, hook: {}}]", "key_misplaced", "hook", "one kind"),
    ("triggers: [{tick: 5}]", "duration_invalid", "5", "as in 5s"),
    ("triggers: [{tick: 1m, zon: x}]", "unknown_key", "zon", "Did you mean zone?"),
    ("triggers: [{tick: 1m, if: inputs.limit}]", "root_unavailable", "inputs", "starts with event"),
    ("triggers: [{tick: 1m, key: '${{ secrets.A }}'}]", "root_unavailable", "secrets", "event"),
    ("triggers: [{tick: 1m, inputs: {limt: 1}}]", "unknown_input", "limt", "Did you mean limit?"),
    ("triggers: {tick: 1m}", "config_invalid", "triggers", '"- "'),
    ("tests: [{name: n, mocks: {frist: 1}}]", "unknown_step", "frist", "Did you mean first?"),
    ("tests: [{name: n, mocks: {first: '${{ item }}'}}]", "root_unavailable", "item", "for_each"),
    ("tests: [{name: n, inputs: {limt: 1}}]", "unknown_input", "limt", "Did you mean limit?"),
    ("tests: [{name: n, expect: {effects: [pay]}}]", "unknown_step", "pay", "first"),
    ("tests: [{name: n, expect: {status: success}}]", "config_invalid", "success", "succeeded"),
    ("tests: [{name: n, expected: {}}]", "unknown_key", "expected", "Did you mean expect?"),
]

# What stands above the steps, after the name.
DECLARED = [
    ("inputs: {a: string}", "schema_invalid", "string", "a: {type: string}"),
    ("inputs: {a: {type: str}}", "schema_invalid", "str", "Did you mean string?"),
    ("inputs: {a: {defualt: 1}}", "unknown_key", "defualt", "Did you mean default?"),
    ("inputs: {a: {required: true}}", "schema_invalid", "required", "unless it has a default"),
    ("inputs: {a: {type: integer, default: x}}", "input_invalid", "x", "a whole number"),
    ("inputs: {a: {default: '${{ run.id }}'}}", "template_misplaced", "${{", "default"),
    ("inputs: {a: {secret: yes}}", "config_invalid", "yes", "true or false"),
    ("inputs: {a: {$ref: other.json}}", "schema_invalid", "a", "inside the schema"),
    ("inputs: {a=b: {}}", "name_invalid", "a=b", "as in a_b"),
    ("connections: {c: {base_url: x}}", "key_missing", "c", "api or remote"),
    ("connections: {c: {type: openai}}", "unknown_connection_type", "openai", "./plugins/agent"),
    ("connections: {c: {type: api, baseurl: x}}", "unknown_key", "baseurl", "Did you mean base_url?"),
    ("connections: {c: {type: api, catalog: tool.txt}}", "file_missing", "tool.txt", "tools.txt?"),
    ("connections: {c: {type: api, token: '${{ steps.a.output }}'}}", "root_unavailable", "steps", "secrets"),
]


def in_a_step(keys):
    lines = "".join(f"{line}\n" if line[0] == "\t" else f"    {line}\n" for line in keys.split("\n"))
    return f"{HEAD}  - id: it\n{lines}  - {{id: last, set: 1}}\n"


CASES = [
    *(pytest.param(in_a_step(text), *rest, id=text) for text, *rest in IN_A_STEP),
    *(pytest.param(f"{HEAD}{text}\n", *rest, id=text) for text, *rest in ELSEWHERE),
    *(
        pytest.param(f"name: t\n{text}\nsteps: [{{id: a, set: 1}}]", *rest, id=text)
        for text, *rest in DECLARED
    ),
    ("name: t\nsteps: []", "config_invalid", "steps", "at least one step"),
    ("name: t\nstep: [{id: a, set: 1}]", "unknown_key", "step", "Did you mean steps?"),
    ("steps: [{id: a, set: 1}]", "key_missing", "steps", "needs the key name"),
    ("name: a@1\nsteps: [{id: a, set: 1}]", "name_invalid", "a@1", "letters, digits"),
    ("```yaml\nname: t\n```", "yaml_invalid", "```", "Markdown"),
    ("name:\xa0t\nsteps: []", "yaml_invalid", "\xa0", "no-break space"),
    ("name: t\nsteps:\n- id: a\n  set:\n    a:\xa01", "yaml_invalid", "\xa0", "no-break space"),
    ("name: t\nsteps:\n- id: a\n\xa0\xa0set: 1", "yaml_invalid", "\xa0", "no-break space"),
    ('{\n  // why\n  "name": "t"\n}', "yaml_invalid", "//", "comment"),
    ("# nothing yet", "config_invalid", "#", "empty"),
    ("- id: a", "config_invalid", "-", "not a workflow"),
]


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "tools.txt").write_text("get put")
    return tmp_path


@pytest.mark.parametrize(("text", "code", "marked", "words"), CASES)
def test_one_mistake_is_one_problem(folder, text, code, marked, words):
    (problem,) = problems(folder, text)
    assert (problem.code, underlined(problem)) == (code, marked)
    assert words in f"{problem.message} {problem.hint}"
    assert problem.source_line == text.split("\n")[problem.line - 1]


def test_every_code_is_documented():
    page = (Path(__file__).parents[3] / "docs/workflows.md").read_text()
    codes = {row[1] for row in IN_A_STEP + ELSEWHERE + DECLARED} - {"script_template"}
    assert [code for code in codes if f"`{code}`" not in page] == []


def test_roots_are_allowed_where_they_exist(folder):
    keys = """\
for_each: steps.first.output
if: item > index
repeat: {until: output == previous, collect: "[output, item]"}
idempotency_key: k${{ index }}${{ previous }}
mock: ${{ [item, previous] }}
use: far.${{ secrets.TOOL }}${{ previous }}"""
    assert load(folder, in_a_step(keys)).secrets == ("TOOL",)


def test_all_problems_come_at_once_from_the_top_down(folder):
    text = (
        "output: ${{ nope }}\n"
        + in_a_step("shell: {script: 1, nice: x, q: 1}\nif: ! x\nretry: 0")
        + "timeout: 1"
    )
    found = problems(folder, text)
    assert [underlined(problem) for problem in found] == ["nope", "x", "q", "!", "0", "1"]
    assert {problem.file for problem in found} == {str(folder / "flow.yaml")}


@pytest.mark.parametrize("style", ["| # limt", ">-", '"', "'", ""])
def test_a_token_is_found_on_a_later_line(folder, style):
    close = style if style in ("'", '"') else ""
    text = in_a_step(
        f"set: {style}\n  limt 😀\n  ${{{{ inputs.limit }}}} and\n  ${{{{ inputs.limt }}}}{close}"
    )
    (problem,) = problems(folder, text)
    assert (problem.line, problem.column, problem.width) == (10, 18, 4)
