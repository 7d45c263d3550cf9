"""The types of reports, and the rules that come with them."""

import importlib
import pkgutil
import subprocess
import sys
from typing import TypedDict, is_typeddict

import pytest

import whyflow
from tests.report_types import faults
from whyflow import reports
from whyflow.access import Caller, Open, fields_of


class Careless(TypedDict):
    id: Open[str]
    novelty: str


def test_every_field_of_every_report_has_a_role():
    modules = [
        importlib.import_module(f"whyflow.reports.{each.name}")
        for each in pkgutil.iter_modules(reports.__path__)
    ]
    kinds = {each for module in modules for each in vars(module).values() if is_typeddict(each)}
    assert reports.RunReport in kinds and all(map(fields_of, kinds))


def test_a_field_without_a_role_is_an_error():
    with pytest.raises(TypeError, match=r"Careless\.novelty has no role"):
        fields_of(Careless)


def test_a_report_that_strays_from_its_type_is_noticed():
    assert faults(reports.StepCount, {"done": "1", "novelty": 2}) == [
        ".novelty is not declared",
        ".done is str",
        ".total is missing",
    ]


def test_a_deed_that_is_not_listed_is_refused_to_an_admin():
    with pytest.raises(whyflow.Refused) as refused:
        Caller("ops", "admin").must_be_allowed("unlisted")
    assert refused.value.code == "not_allowed"


def test_running_a_workflow_loads_neither_the_types_nor_access(tmp_path):
    (tmp_path / "a.yaml").write_text("name: a\nsteps: [{id: a, fail: Stop}]")
    code = (
        "import sys, whyflow\n"
        "with whyflow.Engine('home', database='') as engine:\n"
        "    engine.report(engine.run(engine.load('a.yaml')).id)\n"
        "print([name for name in sys.modules if name.startswith(('whyflow.reports.', 'whyflow.access'))])"
    )
    assert subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True) == "[]\n"
