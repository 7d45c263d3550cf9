import http.server
import json
import os
import re
import sys
import threading

import pytest
import yaml

import whyflow
from tests.environments import ROOT, call

EXAMPLES = ROOT / "examples"
PLUGINS = sorted(each.parent for each in EXAMPLES.glob("plugins/*/pyproject.toml"))
WORKFLOWS = sorted(
    each for each in EXAMPLES.rglob("*.yaml") if "steps" in yaml.load(each.read_bytes(), yaml.CBaseLoader)
)

# An audit hook can't be removed, so it gets a process of its own.
OBSERVE = """
import importlib, json, sys, threading, whyflow

REQUESTS = ("socket.connect", "socket.getaddrinfo", "socket.gethostbyname", "socket.sendto")
PROCESSES = ("subprocess.Popen", "os.exec", "os.fork", "os.posix_spawn", "os.spawn", "os.system")
requests, processes, at_work = [], [], threading.local()

def audit(event, arguments):
    if event in REQUESTS:
        requests.append(f"{event} {arguments}")
    elif event in PROCESSES:
        processes.append(getattr(at_work, "step", None))

class Steps:
    @whyflow.hookimpl(wrapper=True)
    def whyflow_execute_node(self, ctx):
        at_work.step = ctx.run_id, ctx.step
        try:
            return (yield)
        finally:
            at_work.step = None

file, mode, *modules = sys.argv[1:]
with whyflow.Engine(plugins=[Steps(), *map(importlib.import_module, modules)]) as engine:
    sys.addaudithook(audit)
    workflow = engine.load(file)
    cases = engine.test(workflow)
    inputs = workflow.tests[0].inputs if workflow.tests else {}
    engine.run(workflow, inputs, test=mode == "test")
    steps = [engine.step_report(*each) if each else {"id": None, "effect": None} for each in set(processes)]
    scripts = {step["id"]: step["effect"] for step in steps}
print(json.dumps({"cases": cases, "requests": requests, "scripts": scripts}))
"""


def observe(file, folder, mode="test"):
    plugins = [each for each in PLUGINS if file.is_relative_to(each)]
    env = os.environ | {"PYTHONPATH": os.pathsep.join(str(each / "src") for each in plugins)}
    modules = [f"whyflow_{each.name}" for each in plugins]
    return json.loads(
        call(sys.executable, "-B", "-c", OBSERVE, file, mode, *modules, cwd=folder, env=env).stdout
    )


@pytest.mark.parametrize("file", WORKFLOWS, ids=lambda each: str(each.relative_to(EXAMPLES)))
def test_an_example_passes_its_tests_and_touches_nothing(file, tmp_path):
    seen = observe(file, tmp_path)
    assert seen["cases"], "It has no tests."
    assert {each["name"]: each["mismatches"] for each in seen["cases"] if not each["passed"]} == {}
    assert seen["requests"] == []
    assert set(seen["scripts"].values()) <= {"none"}, seen["scripts"]


def test_the_observer_sees_what_a_live_run_does(tmp_path):
    with http.server.HTTPServer(("127.0.0.1", 0), http.server.BaseHTTPRequestHandler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        request = {"id": "get", "http": f"http://127.0.0.1:{server.server_port}/", "retry": 1}
        file = tmp_path / "live.json"
        file.write_text(json.dumps({"name": "live", "steps": [{"id": "script", "bash": "true"}, request]}))
        try:
            seen = observe(file, tmp_path, "live")
        finally:
            server.shutdown()
    assert seen["scripts"] == {"script": "write"}
    assert any(str(server.server_port) in each for each in seen["requests"])


@pytest.mark.parametrize("folder", PLUGINS, ids=lambda each: each.name)
def test_an_example_plugin_passes_its_own_tests(folder, tmp_path):
    options = ["-p", "no:cacheprovider", "--basetemp", tmp_path / "inner"]
    assert " passed" in call(sys.executable, "-B", "-m", "pytest", *options, cwd=folder).stdout


@pytest.mark.parametrize("folder", PLUGINS, ids=lambda each: each.name)
def test_an_example_plugin_uses_only_public_names(folder):
    text = "".join(each.read_text() for each in folder.glob("src/**/*.py"))
    assert set(re.findall(r"(?<![\"@\w])whyflow\.(\w+)", text)) <= set(whyflow.__all__)
