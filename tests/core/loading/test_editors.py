import pytest
import yaml

from tests.core.loading.kit import EVERYTHING, REGISTRY, load, problems
from whyflow.loading import workflow_schema
from whyflow.schemas import faults, schema_error

SCHEMA = workflow_schema(REGISTRY)


@pytest.mark.parametrize(
    "text",
    [
        EVERYTHING,
        "name: t\ninputs:\ntriggers: [hook: ]\nsteps: [{id: a, confirm: }]",
        "name: t\nsteps: [{id: a, shell: {script: 1, nice: '${{ run.version }}', env: '${{ inputs }}'}}]",
        "name: t\ndefaults: {shell: make}\nsteps: [{id: a, shell: {cwd: x}, for_each: [1], if: true}]",
    ],
    ids=["everything", "empty", "templates", "defaults"],
)
def test_it_accepts_what_passes_the_check(tmp_path, text):
    load(tmp_path, text)
    assert schema_error(SCHEMA) is None
    assert faults(SCHEMA, yaml.safe_load(text)) == []


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ("concurrency:", "concurency:"),
        ("else_of:", "elseof:"),
        ("      script:", "      scrpt:"),
        ("    set: small", "    name: small"),
        ("    set: small", "    set: small\n    shell: x"),
        ("timeout: 3d", "timeout: 3"),
        ("parallel: 4", "parallel: ${{ inputs.limit }}"),
        ("base_url:", "baseurl:"),
        ("type: api", "type: apy"),
        ("default: 1000", "defualt: 1000"),
        ("- tick:", "- tik:"),
        ("expect:", "expected:"),
        ("id: pay", "id: p-y"),
    ],
)
def test_it_rejects_typos(tmp_path, right, wrong):
    text = EVERYTHING.replace(right, wrong)
    assert problems(tmp_path, text)
    assert faults(SCHEMA, yaml.safe_load(text))
