"""Whatever is done to a file, loading gives a workflow or a list of problems."""

import json
import random

import pytest
import yaml

from tests.core.loading.kit import EVERYTHING, load
from whyflow.expressions import compile_template, parse_bare
from whyflow.failures import Invalid

PIECES = [
    *"{}[]:,#&*!|>'\"`%@-? \n\t\\\0é",
    "${{",
    "}}",
    "<<: ",
    "*careful",
    "---\n",
    "null",
    "\ufeff",
    "\u2028",
]
VALUES = [
    None,
    True,
    0,
    -1,
    1.5,
    10**400,
    "",
    "x",
    "${{ item }}",
    "${{",
    [],
    [None],
    [[]],
    [{}],
    {},
    {"": {}},
]


def mangle_text(rng):
    text = EVERYTHING
    for _ in range(rng.randint(1, 3)):
        at = rng.randrange(len(text))
        text = text[:at] + rng.choice(["", *PIECES]) + text[at + rng.choice([0, 0, 1, 5, 40]) :]
    return text


def slots(value):
    if isinstance(value, list | dict):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from slots(value[key])


def mangle_tree(rng, clean=json.dumps(yaml.safe_load(EVERYTHING))):  # noqa: B008
    tree = json.loads(clean)
    for _ in range(rng.randint(1, 3)):
        everywhere = list(slots(tree))
        (parent, key), (other, other_key) = rng.choice(everywhere), rng.choice(everywhere)
        value = json.loads(json.dumps(rng.choice([*VALUES, *[other[other_key]] * 5])))
        parent[other_key if type(key) is type(other_key) is str and rng.random() < 0.3 else key] = value
    return json.dumps(tree, indent=1)


def check(folder, text):
    try:
        workflow = load(folder, text)
    except Invalid as error:
        assert error.problems
        unquoted = {each.line for each in error.problems if each.code == "credential_in_file"}
        for problem in error.problems:
            assert problem.message
            assert problem.code != "plugin_error"
            if problem.line in unquoted:
                assert problem.source_line == ""
            else:
                assert problem.line is None or 1 <= problem.column <= len(problem.source_line) + 1
        return False
    assert len(workflow.by_id) == len(workflow.steps) > 0
    for step in workflow.steps:
        compile_template(step.config)
        parse_bare(step.condition or step.for_each or "true")
    return True


@pytest.mark.parametrize("mangle", [mangle_text, mangle_tree])
def test_a_mangled_file_loads_or_is_refused(tmp_path, mangle):
    rng = random.Random(7)
    assert {check(tmp_path, mangle(rng)) for _ in range(500)} == {True, False}
