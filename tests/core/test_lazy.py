"""Names and methods that are imported on first use look and act like any others."""

import ast
import importlib
import inspect
import pydoc
import subprocess
import sys

import pytest

import whyflow
from tests.environments import ROOT
from whyflow.engine.reading import Reports

SOURCE = ROOT / "core/src"
LAZY = [file for file in sorted(SOURCE.rglob("*.py")) if "= lazy.exports(" in file.read_text()]


@pytest.mark.parametrize("file", LAZY, ids=lambda file: str(file.relative_to(SOURCE)))
def test_a_type_checker_is_told_of_the_names_that_there_are(file):
    module = importlib.import_module(
        ".".join(file.relative_to(SOURCE).with_suffix("").parts).removesuffix(".__init__")
    )
    [block] = [each for each in ast.parse(file.read_text()).body if isinstance(each, ast.If)]
    typed = {}
    exec(compile(ast.Module(block.body, []), file, "exec"), {}, typed)
    assert {name: module.__getattr__(name) for name in typed} == typed
    assert set(getattr(module, "__all__", typed)) == set(typed) <= set(dir(module))
    assert not hasattr(module, "nonsense")


def test_the_engines_methods_have_their_signatures_and_docstrings():
    assert inspect.signature(whyflow.Engine.runs) == inspect.signature(Reports.runs)
    assert "Summaries, newest first." in pydoc.render_doc(whyflow.Engine)


FIRST_USES = """
import sys, threading, whyflow
from concurrent.futures import ThreadPoolExecutor

sys.setswitchinterval(1e-5)
engine = whyflow.Engine(sys.argv[1], database="")
def run():
    assert engine.run(engine.load(sys.argv[2])).status == "succeeded"
reports = "runs status workflows pending schema plugins node_types".split()
uses = [run, run, *(lambda name=name: getattr(engine, name)() for name in reports)]
together = threading.Barrier(len(uses))
with engine, ThreadPoolExecutor(len(uses)) as pool:
    list(pool.map(lambda use: (together.wait(), use()), uses))
    assert not [each for each in engine.plugins() if each["error"]]
"""


def test_threads_may_all_be_the_first_to_use_something(tmp_path):
    (flow := tmp_path / "flow.yaml").write_text("name: a\nsteps: [{id: a, set: 1}, {id: b, bash: 'true'}]")
    done = subprocess.run([sys.executable, "-c", FIRST_USES, tmp_path, flow], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
