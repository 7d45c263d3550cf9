import json
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from click.testing import CliRunner

import whyflow_cli


@pytest.fixture
def folder(tmp_path, monkeypatch):
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    return tmp_path / "work"


def new_plugin(name):
    result = CliRunner().invoke(whyflow_cli.main, ["new-plugin", "--json", "--", name])
    return result.exit_code, json.loads(result.stdout)


def test_the_package_passes_its_own_tests(folder):
    code, made = new_plugin("my-tools")
    assert (code, made["node_type"]) == (0, "my_tools.slugify")
    assert sorted(made["written"]) == sorted(str(each) for each in Path().rglob("*") if each.is_file())
    done = subprocess.run([sys.executable, "-m", "pytest"], cwd="my-tools", capture_output=True, text=True)
    assert "3 passed" in done.stdout, done.stdout


@pytest.mark.parametrize("name", ["s3-sync", "s3_sync", "whyflow-s3-sync"])
def test_the_names_in_the_package(folder, name):
    new_plugin(name)
    project = tomllib.loads(Path(name, "pyproject.toml").read_text())["project"]
    assert project["name"] == "whyflow-s3-sync"
    assert project["entry-points"] == {"whyflow": {"s3_sync": "whyflow_s3_sync"}}
    assert "whyflow" not in str([project["dependencies"], project["optional-dependencies"]])


@pytest.mark.parametrize(
    "name",
    ["", "Acme", "9lives", "a b", "a.b", "a/b", "../up", "-a", "a-", "é", "a\n", "x" * 41, "whyflow-9"],
)
def test_a_bad_name_is_refused(folder, name):
    code, answer = new_plugin(name)
    assert (code, answer["error"]["code"]) == (2, "name_invalid")
    assert list(folder.parent.rglob("*")) == [folder]


def test_the_name_of_each_of_our_packages_is_refused(folder):
    ours = [each.parent.name for each in Path(__file__).parents[2].glob("plugins/*/pyproject.toml")]
    for name in ["whyflow", "whyflow-core", "cli", *ours]:
        assert "part of whyflow" in new_plugin(name)[1]["error"]["message"]


@pytest.mark.parametrize("make", [Path.mkdir, Path.touch, lambda path: path.symlink_to("nowhere")])
def test_nothing_is_overwritten(folder, make):
    make(folder / "acme")
    code, answer = new_plugin("acme")
    assert (code, answer["error"]["code"]) == (2, "exists")
    assert list(folder.rglob("*")) == [folder / "acme"]


def test_a_write_that_fails_leaves_no_half_package(folder, monkeypatch):
    def full(*_, **__):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(Path, "write_text", full)
    code, answer = new_plugin("acme")
    assert (code, answer["error"]["message"]) == (2, "No space left on device.")
    assert not list(folder.iterdir())
