"""The commands that start a workflow file and check one."""

from __future__ import annotations

import json
import os
import re
import shlex
from pathlib import Path

import click

import whyflow
from whyflow_cli.client import Client
from whyflow_cli.display.lines import BLANK, View, dim, line
from whyflow_cli.display.screen import Screen
from whyflow_cli.options import FILE, Exit, chosen_target, json_option, pass_client, present
from whyflow_cli.views import problems
from whyflow_cli.views.words import TICK, to_type

_SCHEMA = "whyflow.schema.json"


@click.command()
@click.argument("file", type=FILE, required=False)
@click.option("--project", is_flag=True, help="Start a project, in this folder or the one that FILE names.")
@json_option
@pass_client
def init(client: Client, file: str | None, project: bool, as_json: bool) -> None:
    """Write a starter workflow, and the schema for editors.

    FILE is hello.yaml by default. Nothing is overwritten.
    """
    from importlib import resources

    if project:
        _init_project(client, Path(file or "."), as_json)
        return
    file = file or "hello.yaml"
    path = Path(file, "hello.yaml") if os.path.isdir(file) or file.endswith("/") else Path(file)
    path = path if path.suffix in (".yaml", ".yml") else path.with_name(f"{path.name}.yaml")
    name = re.sub(r"[^A-Za-z0-9]+", "-", path.stem).strip("-0123456789")[:60] or "hello"
    starter = resources.files("whyflow_cli").joinpath("starter.yaml").read_text(encoding="utf-8")
    schema = json.dumps(client.schema(), indent=2) + "\n"
    if not _create(path, starter.replace("name: hello", f"name: {name}", 1)):
        raise whyflow.Refused(
            f"{path} already exists.", "Name another file: whyflow init FILE", code="exists"
        )
    schema_path = path.with_name(_SCHEMA)
    written = [str(path), *([str(schema_path)] if _create(schema_path, schema) else [])]
    present(
        {"workflow": str(path), "schema": str(schema_path), "written": written},
        lambda _: _started(written),
        as_json,
    )


def _init_project(client: Client, folder: Path, as_json: bool) -> None:
    from whyflow_cli.new_project import starter_files

    (own, text), *others = starter_files(client, folder).items()
    if not _create(own, text):
        raise whyflow.Refused(f"{own} already exists.", "Name another folder.", code="exists")
    written = [str(own), *(str(path) for path, text in others if _create(path, text))]
    lines = [line(f"Wrote {path}", lead=TICK) for path in written]
    commands = [f"whyflow run {shlex.quote(str(others[0][0]))}"]
    present({"project": str(own), "written": written}, lambda _: [*lines, *to_type(commands)], as_json)


def _create(path: Path, text: str) -> bool:
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except FileExistsError:
        return False
    return True


def _started(written: list[str]) -> View:
    for path, purpose in zip(written, ["", ", so that editors can complete and check it"], strict=False):
        yield line(f"Wrote {path}", dim(purpose), lead=TICK)
    yield from to_type([f"whyflow run {shlex.quote(written[0])}"])


@click.command()
@click.argument("files", metavar="[FILE|FOLDER]...", type=FILE, nargs=-1)
@json_option
@pass_client
def check(client: Client, files: tuple[str, ...], as_json: bool) -> None:
    """Report every problem in workflow files.

    With no file, it checks the whole project.
    """
    by_file = _problems(client, files)
    # A child workflow's problems also come with each file that uses it.
    found = list(dict.fromkeys(problem for each in by_file.values() for problem in each))
    sound = [line(file, dim(" has no problems."), lead=TICK) for file, each in by_file.items() if not each]
    if as_json:
        Screen.out().json([problems.problem_json(each) for each in found])
    else:
        Screen.out().show([*sound, *([BLANK] if sound and found else []), *problems.problems(found)])
    click.get_current_context().exit(Exit.REFUSED if found else Exit.DONE)


def _problems(client: Client, paths: tuple[str, ...]) -> dict[str, list[whyflow.Problem]]:
    try:
        files = whyflow.workflow_files(paths)
    except whyflow.Invalid as invalid:
        return {"": list(invalid.problems)}
    found = {file: client.check(file, target=chosen_target()) for file in files}
    firsts: dict[tuple[Path, str], str] = {}
    for file in [each for each in files if len(files) > 1 and not found[each] and whyflow.find_project(each)]:
        workflow = client.load(file, target=chosen_target())
        if not os.path.samefile(first := firsts.setdefault((workflow.root, workflow.name), file), file):
            message, hint = f"{first} is also named {workflow.name}.", "Give each workflow its own name."
            found[file].append(whyflow.Problem("duplicate_name", message, hint, file))
    return found
