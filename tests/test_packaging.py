import json
import mailbox
import sys
import zipfile

import pytest

from tests.environments import ROOT, SUBSET, Environment, call, outside, project, snapshot

PLUGINS = sorted(each.parent.name for each in ROOT.glob("plugins/*/pyproject.toml"))
MEMBERS = {name: project(ROOT / name) for name in ["core", "cli", *(f"plugins/{each}" for each in PLUGINS)]}
BUNDLE = project(ROOT)

HELLO = """
name: hello
steps:
  - id: sum
    set: ${{ add(40, 2) }}
  - id: say
    if: steps.sum.output > 1
    bash: {script: 'echo "it is $N"', env: {N: "${{ steps.sum.output }}"}}
output: ${{ steps.say.output }}
"""


def packages(config):
    return config["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]


def test_the_bundle_has_the_members_packages():
    theirs = [f"{folder}/{each}" for folder, config in MEMBERS.items() for each in packages(config)]
    assert sorted(packages(BUNDLE)) == sorted(theirs)


def test_the_bundle_has_the_members_dependencies():
    needed, extras = set(), {}
    for folder, config in MEMBERS.items():
        extras |= config["project"].get("optional-dependencies", {})
        if folder == "plugins/postgres":  # Its driver is an extra of the bundle.
            extras["postgres"] = outside(config["project"]["dependencies"])
        else:
            needed |= set(outside(config["project"]["dependencies"]))
    assert sorted(BUNDLE["project"]["dependencies"]) == sorted(needed)
    assert BUNDLE["project"]["optional-dependencies"] == extras


def test_the_bundle_has_the_members_scripts_and_entry_points():
    def points(config):
        groups = {
            "scripts": config["project"].get("scripts", {}),
            **config["project"].get("entry-points", {}),
        }
        return [(group, *each) for group, named in groups.items() for each in named.items()]

    assert sorted(points(BUNDLE)) == sorted(each for config in MEMBERS.values() for each in points(config))


@pytest.mark.parametrize("folder", MEMBERS)
def test_a_member_is_of_the_bundles_release_and_needs_only_core(folder):
    member, bundle = MEMBERS[folder]["project"], BUNDLE["project"]
    assert (member["version"], member["requires-python"]) == (bundle["version"], bundle["requires-python"])
    ours = set(member["dependencies"]) - set(outside(member["dependencies"]))
    assert ours == (set() if folder == "core" else {f"whyflow-core=={bundle['version']}"})


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    return snapshot(tmp_path_factory.mktemp("source"))


@pytest.fixture(scope="module")
def wheel(source, tmp_path_factory):
    """Built by way of the source distribution, so that is tested too."""
    folder = tmp_path_factory.mktemp("dist")
    call(sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, source, cwd=folder)
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="module")
def bundle(source, wheel, tmp_path_factory):
    return Environment(tmp_path_factory.mktemp("bundle")).install(wheel, cwd=source, declared_in=[source])


@pytest.fixture(scope="module")
def subset(source, tmp_path_factory):
    return Environment(tmp_path_factory.mktemp("subset")).install(*SUBSET, cwd=source)


@pytest.fixture(params=["bundle", "subset"])
def either(request):
    return request.getfixturevalue(request.param)


def assert_works(environment, plugins):
    """The installed copy, and not the checkout, runs a workflow."""
    (environment.work / "hello.yaml").write_text(HELLO)
    assert environment.whyflow("run", "hello.yaml")["output"] == "it is 42"
    found = [each for each in environment.whyflow("plugins") if each["name"] in PLUGINS]
    assert {each["name"]: each["error"] for each in found} == dict.fromkeys(plugins)
    file, *path = environment.python("import sys, whyflow; print(whyflow.__file__, *sys.path)").split()
    assert file.startswith(str(environment.site))
    assert not [each for each in path if each.startswith(str(ROOT))]


@pytest.mark.install
def test_the_wheel_holds_every_file_of_every_package(source, wheel):
    folders = [source / each for each in packages(BUNDLE)]
    files = {
        str(file.relative_to(each.parent)) for each in folders for file in each.rglob("*") if file.is_file()
    }
    with zipfile.ZipFile(wheel) as archive:
        assert {name for name in archive.namelist() if ".dist-info/" not in name} == files
    assert "whyflow_cli/plugin_template/plugin.py.tmpl" in files
    assert any(name.startswith("whyflow_web/static/") for name in files)


@pytest.mark.install
def test_the_wheel_runs_a_workflow(bundle):
    assert_works(bundle, PLUGINS)
    assert bundle.whyflow("run", bundle.whyflow("init", "starter.yaml")["workflow"])["status"] == "succeeded"


@pytest.mark.install
def test_a_git_url_runs_a_workflow(tmp_path_factory):
    repository = snapshot(tmp_path_factory.mktemp("repository"))
    who = ["-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
    for command in (["init"], ["add", "--force", "."], [*who, "commit", "--no-verify", "-m", "Snapshot"]):
        call("git", *command, cwd=repository)
    environment = Environment(tmp_path_factory.mktemp("git"))
    environment.install(f"git+{repository.as_uri()}", cwd=environment.work, declared_in=[repository])
    assert_works(environment, PLUGINS)


@pytest.mark.install
def test_the_subset_runs_a_workflow_without_the_other_libraries(subset):
    assert_works(subset, ["bash"])
    script = "import importlib.util, sys; print(*filter(importlib.util.find_spec, sys.argv[1:]))"
    asked = ["click", "httpx2", "openai", "fastapi", "apscheduler", "psycopg", "whyflow_agent"]
    assert subset.python(script, *asked).split() == ["click", "httpx2"]
    assert "new-plugin" in subset.run("whyflow", "--help").stdout


@pytest.mark.install
def test_whatever_the_subset_lacks_names_its_folder(bundle, subset):
    shapes = {
        "node_types": lambda name: {"steps": [{"id": "a", name: "x"}]},
        "connectors": lambda name: {"connections": {"a": {"type": name}}},
        "triggers": lambda name: {"triggers": [{name: "x"}]},
    }
    folders = {}
    for plugin in (each for each in bundle.whyflow("plugins") if each["name"] in {*PLUGINS} - {"bash"}):
        for kind, name in [(key, each) for key in shapes for each in plugin[key]]:
            workflow = {"name": "lacking", "steps": [{"id": "a", "set": 1}]} | shapes[kind](name)
            (subset.work / f"{kind}-{name}.json").write_text(json.dumps(workflow))
            folders[f"{kind}-{name}.json"] = f"./plugins/{plugin['name']}"
    problems = subset.whyflow("check", *folders, status=2)
    assert {each["file"]: each["hint"].split()[-1] for each in problems} == folders


@pytest.mark.install
def test_outside_plugins_install_and_run(either, source):
    either.whyflow("new-plugin", "acme")
    maildir, otel = source / "examples/plugins/maildir", source / "examples/plugins/otel"
    audit = source / "examples/plugins/audit"
    either.install("./acme", maildir, otel, audit, cwd=either.work)
    assert either.whyflow("run", "acme/example.yaml")["output"] == "hello-plugin-world"

    either.whyflow("run", maildir / "example.yaml", "-i", "mailbox=mail")
    assert len(mailbox.Maildir(either.work / "mail", create=False)) == 2

    traced = either.run("whyflow", "run", otel / "example.yaml", OTEL_TRACES_EXPORTER="console").stderr
    spans = {"run traced": 1, "step double": 1, "item double": 2, "step pause": 1}
    assert {name: traced.count(f'"name": "{name}"') for name in spans} == spans

    either.run("whyflow", "run", audit / "example.yaml", AUDIT_LOG="audit.jsonl")
    assert len((either.work / "audit.jsonl").read_text().splitlines()) == 2

    either.lend("pytest")
    assert "3 passed" in either.run("pytest", "-o", "pythonpath=", cwd=either.work / "acme").stdout


@pytest.mark.install
def test_a_broken_plugin_is_reported_and_stops_nothing_else(either):
    either.whyflow("new-plugin", "broken")
    (either.work / "broken/src/whyflow_broken/__init__.py").write_text("import a_missing_library\n")
    either.install("./broken", cwd=either.work)
    (either.work / "hello.yaml").write_text(HELLO)
    done = either.run("whyflow", "run", "hello.yaml")
    errors = {each["name"]: each["error"] for each in either.whyflow("plugins") if each["error"]}
    either.run("pip", "uninstall", "--yes", "whyflow-broken")
    assert done.stdout == "it is 42\n"
    assert "The plugin broken is broken" in done.stderr and "Traceback" not in done.stderr
    assert errors == {"broken": "ModuleNotFoundError: No module named 'a_missing_library'"}


ALONE = """
import importlib, pathlib, pkgutil, sys, whyflow
package = importlib.import_module(f"whyflow_{sys.argv[1]}")
for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
    try:
        importlib.import_module(module.name)
    except ModuleNotFoundError as error:
        extras = ("acp", "apprise", "mcp", "sqlalchemy")
        assert error.name in extras, f"{module.name} needs {error.name}, which isn't declared"
pathlib.Path("one.yaml").write_text("{name: one, steps: [{id: a, set: 1}]}")
with whyflow.Engine() as engine:
    print(engine.run(engine.load("one.yaml")).status)
    print(*(each["error"] or each["name"] for each in engine.plugins()))
"""


@pytest.mark.install
@pytest.mark.parametrize("plugin", PLUGINS)
def test_each_plugin_installs_alone_beside_core(plugin, source, tmp_path):
    environment = Environment(tmp_path).install("./core", f"./plugins/{plugin}", cwd=source)
    assert environment.python(ALONE, plugin).split() == ["succeeded", "builtin", plugin]
