"""The command that writes the first files of a plugin."""

from __future__ import annotations

import re
import shutil
from pathlib import Path
from typing import TypedDict

import click

import whyflow
from whyflow_cli.display.lines import View, dim, line
from whyflow_cli.options import json_option, present
from whyflow_cli.views.words import TICK, to_type

_NAME = re.compile(r"[a-z][a-z0-9]*([-_][a-z0-9]+)*")
_LONGEST = 40
# A package of one of these names would replace a part of whyflow.
_OURS = (
    "whyflow",
    "core",
    "cli",
    "agent",
    "approval",
    "bash",
    "coder",
    "http_toolkit",
    "mcp",
    "notify",
    "postgres",
    "python",
    "scheduler",
    "sql",
    "web",
)
_FILES = {
    "pyproject.toml": "pyproject.toml.tmpl",
    "README.md": "README.md.tmpl",
    "example.yaml": "example.yaml.tmpl",
    "src/whyflow_%name%/__init__.py": "plugin.py.tmpl",
    "tests/test_%name%.py": "test_plugin.py.tmpl",
}


class _Made(TypedDict):
    folder: str
    distribution: str
    node_type: str
    written: list[str]


@click.command("new-plugin")
@click.argument("name")
@json_option
def new_plugin(name: str, as_json: bool) -> None:
    """Write a plugin package with a node type and tests.

    It goes into the new folder NAME. With the name acme, the package is whyflow-acme, its module
    whyflow_acme and its node type acme.slugify.
    """
    short = _short_name(name)
    files = {_fill(path, short): _fill(_template(source), short) for path, source in _FILES.items()}
    _write(Path(name), files)
    made: _Made = {
        "folder": name,
        "distribution": _fill("%distribution%", short),
        "node_type": f"{short}.slugify",
        "written": [f"{name}/{path}" for path in files],
    }
    present(made, _written, as_json)


def _short_name(name: str) -> str:
    """The name as Python spells it, less any `whyflow` in front."""
    short = name.replace("-", "_").removeprefix("whyflow_")
    if not (_NAME.fullmatch(name) and _NAME.fullmatch(short)) or len(short) > _LONGEST:
        rule = f"Use up to {_LONGEST} lower-case letters and digits, a letter first, and - between words."
        raise whyflow.Refused(f"A plugin can't be named {name or 'nothing'}.", rule, code="name_invalid")
    if short in _OURS:
        hint = "Name the plugin after what it does or connects to."
        raise whyflow.Refused(f"{name} is the name of a part of whyflow.", hint, code="name_invalid")
    return short


def _template(source: str) -> str:
    from importlib import resources

    return resources.files("whyflow_cli").joinpath("plugin_template", source).read_text(encoding="utf-8")


def _fill(text: str, short: str) -> str:
    return text.replace("%name%", short).replace("%distribution%", "whyflow-" + short.replace("_", "-"))


def _write(folder: Path, files: dict[str, str]) -> None:
    """All of the files in a new folder, or nothing."""
    try:
        folder.mkdir()
    except FileExistsError:
        hint = "Choose another name, or run this in another folder."
        raise whyflow.Refused(f"{folder} already exists.", hint, code="exists") from None
    try:
        for path, text in files.items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_text(text, encoding="utf-8")
    except OSError:
        shutil.rmtree(folder, ignore_errors=True)
        raise


def _written(made: _Made) -> View:
    folder = made["folder"]
    yield line(f"Wrote {folder}/", dim(f", with the node type {made['node_type']}"), lead=TICK)
    yield from to_type([f"pip install -e ./{folder} && whyflow run {folder}/example.yaml"])
