import os
import shutil
import subprocess
import sys
import textwrap
import zipfile

import attrs
import pytest

import whyflow

BUILT_IN = "set fail wait workflow tool receive emit"
PLAIN = "name: plain\nsteps: [{id: a, set: 1}, {id: b, if: 'true', fail: stop, on_error: continue}]"
HEAD = (
    "import attrs, whyflow\nNODE = whyflow.NodeType('acme.one', whyflow.Json, lambda *_: 1, effect='none')\n"
)
NODE = HEAD + "@whyflow.hookimpl\ndef whyflow_node_types(): return [NODE]\n"


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Puts a real distribution on the path."""
    modules = []

    def install(name, source=None, module=None):
        module = module or f"sample_{name}"
        folder = tmp_path / f"site-{name}"
        info = folder / f"{name}-1.0.dist-info"
        info.mkdir(parents=True)
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n")
        (info / "entry_points.txt").write_text(f"[whyflow]\n{name} = {module}\n")
        if source is not None:
            (folder / f"{module}.py").write_text(textwrap.dedent(source))
        monkeypatch.syspath_prepend(folder)
        modules.append(module)

    yield install
    for module in modules:
        sys.modules.pop(module, None)


def listed(engine, name):
    return [each for each in engine.plugins() if each["name"] == name]


def names_in(home):
    with whyflow.Engine(home) as engine:
        return {each["name"] for each in engine.plugins() if not each["error"]}


def test_what_is_installed_is_remembered_until_it_changes(install, tmp_path):
    home, points = tmp_path / "home", tmp_path / "site-acme/acme-1.0.dist-info/entry_points.txt"
    before = names_in(home)
    assert not home.exists()
    home.mkdir()
    assert names_in(home) == before
    written = (home / "plugins.json").stat().st_mtime_ns
    assert (names_in(home), (home / "plugins.json").stat().st_mtime_ns) == (before, written)
    install("acme", NODE)
    assert names_in(home) == before | {"acme"}
    status = points.stat()
    points.write_text(points.read_text().replace("acme =", "emca ="))
    os.utime(points, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert names_in(home) == before | {"emca"}
    shutil.rmtree(points.parent)
    assert names_in(home) == before


@pytest.mark.parametrize("damage", [lambda text: text[:-9], lambda _: "[]", lambda text: text[:69] + "[1]}"])
def test_a_damaged_memory_of_what_is_installed_is_written_anew(tmp_path, damage):
    before, memo = names_in(tmp_path), tmp_path / "plugins.json"
    memo.write_text(damage(sound := memo.read_text()))
    assert (names_in(tmp_path), memo.read_text()) == (before, sound)


def test_a_plugin_in_a_zip_file_is_found_whenever_it_is_added(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path / "plugins.zip")
    before = names_in(tmp_path)
    with zipfile.ZipFile(tmp_path / "plugins.zip", "w") as file:
        file.writestr("zipped-1.dist-info/METADATA", "Name: zipped\nVersion: 1\n")
        file.writestr("zipped-1.dist-info/entry_points.txt", "[whyflow]\nzipped = zipped : A.b [extra]\n")
        file.writestr("zipped.py", "class A:\n    b = type('B', (), {})()")
    sys.path_importer_cache.pop(str(tmp_path / "plugins.zip"), None)
    assert names_in(tmp_path) == before | {"zipped"}


def test_a_plugin_loads_by_entry_point(install, whyflow_kit):
    install("acme", NODE + "whyflow_api = 1")
    assert whyflow_kit.run_node("acme.one", None).output == 1
    [plugin] = listed(whyflow_kit.engine, "acme")
    assert (plugin["version"], plugin["node_types"], plugin["error"]) == ("1.0", ["acme.one"], None)


def hook(signature, body="pass", options=""):
    return NODE + f"@whyflow.hookimpl{options}\ndef {signature}: {body}\n"


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        (None, "No module named"),
        ("import not_installed_anywhere", "not_installed_anywhere"),
        ("def (", "SyntaxError"),
        ("raise SystemExit(3)", "SystemExit"),
        (NODE + "whyflow_api = 2", "plugin API 2, and this is 1"),
        (hook("whyflow_observe_events()"), "whyflow_observe_events"),
        (hook("whyflow_observe_event(nonsense)"), "nonsense"),
        (hook("whyflow_observe_event(event=None)"), "never be given event"),
        (hook("whyflow_explain_failure()", "return (yield)", "(wrapper=True)"), "can't be a wrapper"),
        (hook("whyflow_connectors()", "1 / 0"), "ZeroDivisionError"),
        (hook("whyflow_connectors()", "return [NODE]"), "list of whyflow.Connector"),
        (HEAD + "def whyflow_node_types(): return [NODE]", "put @whyflow.hookimpl above whyflow_node_types"),
        (NODE.replace("'none'", "'writes'"), "the effect of acme.one must be"),
        (NODE + "NODE = attrs.evolve(NODE, config=whyflow.Target, main_field='x')", "no field x"),
    ],
    ids=lambda each: each if each and "\n" not in each else "",
)
def test_a_broken_plugin_is_reported_and_stops_nothing_else(install, whyflow_kit, caplog, source, reason):
    install("broken", source)
    install("sound", NODE.replace("acme.one", "acme.two"))
    assert whyflow_kit.run_node("acme.two", None).output == 1
    [plugin] = listed(whyflow_kit.engine, "broken")
    assert reason in plugin["error"]
    assert (plugin["node_types"], plugin["hooks"]) == ([], [])
    assert "The plugin broken is broken" in caplog.text
    with pytest.raises(whyflow.Invalid, match="failed to load: broken"):
        whyflow_kit.run_node("acme.one", None)


@pytest.mark.parametrize(
    ("signature", "body"),
    [
        ("whyflow_observe_event()", "raise RuntimeError('unredacted')"),
        ("whyflow_observe_event()", "raise SystemExit('unredacted')"),
        ("whyflow_explain_failure()", "raise RuntimeError('unredacted')"),
        ("whyflow_explain_failure()", "return 'not an Explanation'"),
        ("whyflow_explain_condition()", "return 7"),
    ],
)
def test_a_hook_that_fails_is_reported_and_stops_nothing_else(install, whyflow_kit, caplog, signature, body):
    seen = []

    class Observer:
        @whyflow.hookimpl(trylast=True)
        def whyflow_observe_event(self, event):
            seen.append(event["type"])

    install("noisy", hook(signature, body))
    whyflow_kit.use(Observer())
    assert whyflow_kit.run(PLAIN).status == "succeeded"
    assert (seen[0], seen[-1]) == ("run_created", "run_ended")
    assert "The plugin noisy raised" in caplog.text
    assert "unredacted" not in caplog.text


def test_an_observer_can_read_the_run(whyflow_kit):
    statuses = []

    class Observer:
        @whyflow.hookimpl
        def whyflow_observe_event(self, run, event, engine):
            if event["type"] == "run_ended":
                statuses.append(engine.report(run)["status"])

    whyflow_kit.use(Observer())
    whyflow_kit.run(PLAIN)
    assert statuses == ["succeeded"]


@pytest.mark.parametrize(
    ("name", "made", "noun"),
    [
        ("node_types", "NODE", "node type acme.one"),
        ("connectors", "whyflow.Connector('x', whyflow.Target, print)", "connection type x"),
        ("triggers", "whyflow.Trigger('x', whyflow.Target)", "trigger x"),
        ("services", "whyflow.Service('x', print)", "service x"),
        ("secret_providers", "whyflow.SecretProvider('x', print)", "secret provider x"),
        ("stores", "whyflow.storage.StoreType(('x',), print)", "database scheme x"),
    ],
)
def test_two_plugins_that_claim_one_name_are_an_error_naming_both(install, name, made, noun):
    for plugin in ("second", "first"):
        source = f"import whyflow.storage\n@whyflow.hookimpl\ndef whyflow_{name}(): return [{made}]"
        install(plugin, HEAD + source)
    with pytest.raises(whyflow.Refused, match=f"first and second both define the {noun}") as refusal:
        whyflow.Engine()
    assert refusal.value.code == "plugin_conflict"


def test_a_plugin_that_is_met_twice_loads_once(install):
    install("bundle", NODE, module="sample_shared")
    install("member", module="sample_shared")
    with whyflow.Engine(plugins=[__import__("sample_shared")]) as engine:
        assert [each["node_types"] for each in engine.plugins()].count(["acme.one"]) == 1


@attrs.frozen(eq=False)
class Given:
    name: str

    @whyflow.hookimpl
    def whyflow_node_types(self):
        return [whyflow.NodeType(self.name, whyflow.Json, print)]


def test_each_engine_has_plugins_of_its_own():
    with whyflow.Engine(plugins=[Given("acme.own")]) as one, whyflow.Engine(installed_plugins=False) as other:
        assert {"acme.own", "bash", "set"} <= {each["name"] for each in one.node_types()}
        assert {each["name"] for each in other.node_types()} == set(BUILT_IN.split())


def test_the_kit_does_not_go_on_without_a_plugin_that_it_was_given(whyflow_kit):
    class Misspelt:
        @whyflow.hookimpl
        def whyflow_nodes(self):
            return []

    with pytest.raises(AssertionError, match="Misspelt is broken"):
        whyflow_kit.use(Misspelt())


def test_loading_our_plugins_imports_none_of_their_libraries():
    script = """
        import sys, whyflow
        assert not [each for each in whyflow.Engine().plugins() if each["error"]]
        print(*sys.modules)
    """
    command = [sys.executable, "-c", textwrap.dedent(script)]
    loaded = set(subprocess.run(command, capture_output=True, text=True, check=True).stdout.split())
    assert {"whyflow_agent", "whyflow_web", "whyflow_postgres", "whyflow_scheduler"} <= loaded
    heavy = "anthropic apscheduler fastapi genai_prices httpx2 mcp openai psycopg uvicorn watchfiles"
    assert not loaded & set(heavy.split())
