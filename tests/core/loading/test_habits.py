"""What people bring along from other tools, and would otherwise give a wrong result in silence."""

import pytest

from tests.core.loading.kit import load, problems, underlined
from whyflow.loading import check_inputs, read_typed
from whyflow.settings import Limits


def reading(expression):
    return f"""
name: habits
inputs:
  target: {{enum: [staging, production]}}
  free: {{type: string}}
steps: [{{id: a, set: 1}}]
finally:
  - id: b
    set: >-
      ${{{{ {expression} }}}}
"""


@pytest.mark.parametrize(
    ("expression", "marked", "hint"),
    [
        ("run.status == 'failure'", "'failure'", "Did you mean failed?"),
        ("'success' != steps.a.status", "'success'", "Did you mean succeeded?"),
        ("run.mode == 'prod'", "'prod'", "Choose from live or test."),
        ("contains(['failed', 'canceled'], run.status)", "'canceled'", "Did you mean cancelled?"),
        ("steps.a.output[?ok && inputs.target == 'Staging']", "'Staging'", "Did you mean staging?"),
    ],
)
def test_a_comparison_that_can_never_hold(tmp_path, expression, marked, hint):
    [problem] = problems(tmp_path, reading(expression))
    assert (problem.code, underlined(problem), problem.hint) == ("value_impossible", marked, hint)


@pytest.mark.parametrize(
    ("expression", "marked", "hint"),
    [
        ("inputs.free | upper", "upper", "Write upper("),
        ("steps.a.output | length > 0", "length", "Write length("),
        ("steps.a.output | first", "first", "Write value[0]."),
        ("steps.a.output | round(2)", "round(2)", "Write round("),
        ("inputs.free | urlencode", "urlencode", "There is no function"),
    ],
)
def test_a_filter_after_a_pipe(tmp_path, expression, marked, hint):
    [problem] = problems(tmp_path, reading(expression))
    assert (problem.code, underlined(problem)) == ("pipe_filter", marked)
    assert problem.hint.startswith(hint)


@pytest.mark.parametrize(
    "expression",
    [
        "run.status == 'failed' && steps.a.status != 'not_run' && inputs.target == 'staging'",
        "inputs.free == 'any' || steps.a.output.status == 'success' || inputs.target > 'a'",
        "steps.a.output | length(@)",
        "steps.a.output | [0] | name",
        "steps.a.output | @.length",
        "steps.a.output | [0].type",
        "from_json(inputs.free).length",
    ],
)
def test_what_only_looks_alike_passes(tmp_path, expression):
    assert load(tmp_path, reading(expression)).name == "habits"


def test_a_status_function_leads_to_finally(tmp_path):
    [problem] = problems(tmp_path, reading("failure()"))
    assert "under finally" in problem.hint


def test_a_path_is_absolute_whoever_gives_it(tmp_path, monkeypatch):
    text = """
name: paths
inputs:
  near: {format: path, default: data/}
  home: {format: path, default: ~/backups}
  none: {format: path, default: null}
steps: [{id: a, set: 1}]
"""
    workflow = load(tmp_path, text)
    monkeypatch.setenv("HOME", "/home/ada")
    monkeypatch.chdir("/")
    expected = {"near": f"{tmp_path}/data/", "home": "/home/ada/backups", "none": None}
    assert check_inputs(workflow, {}, Limits()) == expected
    assert check_inputs(workflow, {"near": "sent"}, Limits())["near"] == f"{tmp_path}/sent"
    assert check_inputs(workflow, read_typed(workflow, [("near", "typed")]), Limits())["near"] == "/typed"


@pytest.mark.parametrize(
    ("text", "hint"), [("{{ who }}", "${{ inputs.who }}"), ("{{ run.id }}", "dollar sign")]
)
def test_braces_around_a_name_of_the_workflow(tmp_path, text, hint):
    workflow = "name: a\ninputs: {who: {}}\nsteps: [{id: a, set: 'Hello %s and {{ other }}'}]"
    [problem] = problems(tmp_path, workflow % text)
    assert problem.code == "dollar_missing"
    assert hint in problem.hint
