"""A plugin's node types, connectors and triggers, loaded when one of them is first used."""

import threading

import pytest

import whyflow

NODE = whyflow.NodeType("acme.one", whyflow.Json, lambda *_: 1, effect="none")


class Acme:
    def __init__(self, load=lambda: [NODE], names=("acme.one",)):
        self.loads = []
        self._load, self._names = load, names

    @whyflow.hookimpl
    def whyflow_node_types(self):
        return [whyflow.Deferred(self._names, lambda: self.loads.append("node") or self._load())]

    @whyflow.hookimpl
    def whyflow_triggers(self):
        trigger = whyflow.Trigger("acme", whyflow.Target)
        return [whyflow.Deferred(["acme"], lambda: self.loads.append("trigger") or [trigger])]


@pytest.fixture
def run(tmp_path):
    def run(engine, node_type):
        (path := tmp_path / "flow.yaml").write_text(f"name: flow\nsteps: [{{id: a, {node_type}: 1}}]")
        return engine.run(engine.load(path)).status

    return run


def opened(tmp_path, *plugins):
    return whyflow.Engine(tmp_path, database="", plugins=plugins, installed_plugins=False)


def test_a_plugin_is_loaded_whole_and_once_when_it_is_used(tmp_path, run):
    with opened(tmp_path, acme := Acme()) as engine:
        assert (run(engine, "set"), acme.loads) == ("succeeded", [])
        assert [run(engine, "acme.one") for _ in range(2)] == ["succeeded"] * 2
        assert sorted(acme.loads) == ["node", "trigger"]


def test_listing_the_plugins_loads_them(tmp_path):
    with opened(tmp_path, Acme()) as engine:
        listed = engine.plugins()[-1]
    assert (listed["node_types"], listed["triggers"]) == (["acme.one"], ["acme"])


def test_a_worker_loads_them_before_it_claims_a_run(tmp_path):
    (stop := threading.Event()).set()
    with opened(tmp_path, acme := Acme()) as engine:
        engine.work(stop)
    assert "node" in acme.loads


def test_a_stored_version_is_loaded_for_before_its_run_is_driven(tmp_path, run):
    with opened(tmp_path, Acme()) as engine:
        run(engine, "acme.one")
    with opened(tmp_path, acme := Acme()) as engine:
        engine.run("flow@1", detach=True)
    assert "node" in acme.loads


@pytest.mark.parametrize(
    ("load", "reason"),
    [
        (lambda: __import__("not_installed_anywhere"), "not_installed_anywhere"),
        (list, "deferred acme.one, and then gave nothing"),
        (lambda: NODE, "must return a list of whyflow.NodeType"),
        (lambda: [whyflow.Deferred(["acme.one"], lambda: [NODE])], "must return a list"),
        (lambda: [whyflow.NodeType("acme.one", whyflow.Json, print, effect="writes")], "the effect of"),
    ],
)
def test_one_that_fails_to_load_is_left_out_as_a_whole(tmp_path, run, caplog, load, reason):
    with opened(tmp_path, Acme(load)) as engine:
        with pytest.raises(whyflow.Invalid, match="failed to load: Acme"):
            run(engine, "acme.one")
        assert run(engine, "set") == "succeeded"
        listed = engine.plugins()[-1]
    assert reason in listed["error"]
    assert (listed["triggers"], listed["hooks"]) == ([], [])
    assert caplog.text.count("The plugin Acme is broken") == 1


def test_the_schema_does_without_one_that_fails_to_load(tmp_path):
    with opened(tmp_path, Acme(lambda: 1 / 0)) as engine:
        assert "acme" not in whyflow.json_text(engine.schema())


def test_one_name_is_not_taken_for_its_letters(tmp_path):
    with opened(tmp_path, Acme(names="acme.one")) as engine:
        assert "needs a list of names" in engine.plugins()[-1]["error"]


def test_a_conflict_is_found_without_loading(tmp_path):
    with pytest.raises(whyflow.Refused, match="builtin and Acme both define the node type set"):
        opened(tmp_path, acme := Acme(names=["set"]))
    assert acme.loads == []
