"""What short commands import. A slow start is caught by its modules, and not by the clock."""

import fnmatch
import sys

import pytest

from tests.cli.support import PATIENCE, call, write

LISTING = """
import atexit, pathlib, sys
atexit.register(lambda: pathlib.Path("modules").write_text(" ".join(sys.modules)))
import whyflow_cli
whyflow_cli.main(prog_name="whyflow")
"""
FLOW = "name: three\nsteps: [{id: a, set: 1}, {id: b, set: '${{ steps.a.output }}'}, {id: c, set: 3}]"

NEVER = """
    asyncio cattrs cryptography difflib email importlib.metadata jsonschema_rs psutil rich socket subprocess
    whyflow.projects whyflow.processes.running whyflow.engine.daemon whyflow.engine.alerts
    whyflow.engine.backtest whyflow.engine.retry whyflow.engine.triggers whyflow.explain.why_reports
    whyflow.reports.runs whyflow.explain.sources whyflow.expressions.conditions whyflow.journal.carry
    whyflow.loading.syntax whyflow.runtime.attempts.calls whyflow.runtime.attempts.children
    whyflow.runtime.attempts.test_mode whyflow.runtime.effects.admission whyflow.runtime.effects.business_keys
    whyflow.runtime.effects.writes whyflow.runtime.outbox.sending whyflow.runtime.runs.recovery
"""
ONLY_TO_RUN = """
    jmespath yaml whyflow.builtin.nodes whyflow.explain.summaries whyflow.journal.decide
    whyflow.loading.workflows whyflow.runtime.runs.driver whyflow.secrets.redactor
"""
# The help has a line for each plugin's command.
OF_PLUGINS = {"whyflow_web.commands", "whyflow_mcp.command"}


@pytest.fixture
def imported(spawn, monkeypatch):
    def imported(*words, completing=None):
        if completing:
            monkeypatch.setenv("_WHYFLOW_COMPLETE", "bash_complete")
            monkeypatch.setenv("COMP_WORDS", completing)
            monkeypatch.setenv("COMP_CWORD", str(completing.count(" ")))
        process = spawn(*words, program=[sys.executable, "-c", LISTING])
        out, errors = process.communicate(timeout=PATIENCE)
        assert process.returncode == 0, errors
        with open("modules") as listed:
            return out + errors, set(listed.read().split())

    return imported


def plugins_code(modules):
    assert {"whyflow_agent", "whyflow_web"} <= modules
    return {each for each in fnmatch.filter(modules, "whyflow_*.*") if not each.startswith("whyflow_cli")}


@pytest.mark.parametrize(
    ("words", "completing", "said"),
    [
        (["--help"], None, "token"),
        (["runs"], None, "three"),
        ([], "whyflow to", "token"),
        ([], "whyflow show ", "last"),
    ],
)
def test_a_command_that_runs_nothing_imports_nothing_to_run_with(imported, words, completing, said):
    call("run", write(FLOW))
    imported("runs")  # It finds the plugins.
    text, modules = imported(*words, completing=completing)
    assert said in text
    assert modules & {*NEVER.split(), *ONLY_TO_RUN.split()} == set()
    assert plugins_code(modules) <= OF_PLUGINS


def test_a_run_imports_the_plugins_that_it_uses_and_no_others(imported):
    call("run", write(FLOW))
    imported("runs")
    text, modules = imported("run", "flow.yaml")
    assert "succeeded" in text
    assert set(ONLY_TO_RUN.split()) <= modules
    assert (modules & set(NEVER.split()), plugins_code(modules)) == (set(), set())
    _, modules = imported("run", write("name: one\nsteps: [{id: a, bash: 'true'}]"))
    assert {each.partition(".")[0] for each in plugins_code(modules)} == {"whyflow_bash"}
