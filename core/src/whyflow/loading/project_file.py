"""Finding `whyflow.yaml`, and laying a target over it. This needs no plugins."""

from __future__ import annotations

import os
import re
import stat
from pathlib import Path

import attrs

from whyflow import structs
from whyflow.failures import Invalid, Problem, Refused
from whyflow.loading import file_schema
from whyflow.loading.documents import open_source, parse_document
from whyflow.loading.references import References
from whyflow.loading.source import Source, SourceNode
from whyflow.loading.state import check_name
from whyflow.settings import Limits
from whyflow.words import suggestion

NAME = "whyflow.yaml"


@structs.frozen
class ProjectFile:
    """A project's `whyflow.yaml`, with the chosen target laid over it.

    root: its folder. server: the target's, which only this file vouches for.
    workflows, include: the paths under those keys, or None.
    """

    name: str
    root: Path
    target: str | None
    server: str | None
    workflows: tuple[str, ...] | None
    include: tuple[str, ...] | None
    source: Source = attrs.field(repr=False, eq=False)
    sections: dict[str, SourceNode] = attrs.field(repr=False, eq=False)


def find_project(path: str | os.PathLike[str] = ".", target: str | None = None) -> ProjectFile | None:
    """The project that a file or folder lies in. Raises `Invalid`, or `Refused` if it has no such target."""
    root = root_above(os.path.realpath(path))
    if root is None and target is not None:
        message = f"There is no target {target}, since no {NAME} lies at or above {os.path.abspath(path)}."
        raise Refused(message, "To start a project: whyflow init --project", code="no_project")
    return read_project(root, target) if root else None


def root_above(path: str) -> Path | None:
    for folder in (Path(path), *Path(path).parents):
        if is_root(folder):
            return folder
    return None


def is_root(folder: Path) -> bool:
    """A workflow may have the name of a project's file, and is none."""
    file = folder / NAME
    if not os.path.isfile(file) or has_top_key(file, "steps"):
        return False
    if folder.stat().st_mode & stat.S_ISVTX and file.lstat().st_uid not in (0, os.geteuid()):
        message = "It belongs to another user and lies in a folder that anyone may write to."
        hint = "It would set the defaults of your scripts. Work in a folder that is not below it."
        raise Invalid([Problem("file_unreadable", message, hint, str(file))])
    return True


def has_top_key(file: Path, *keys: str) -> bool:
    """By a look at the text, so that a file with faulty YAML is known for what it is too."""
    try:
        text = open_source(str(file), file.name, Limits()).text
    except Invalid:
        return False
    start = r"[{,]\s*" if re.match(r"(?:\s|#.*\n|---)*+\{", text) else "^"
    indent = re.search(r"^( *)[^\s#-]", text, re.MULTILINE)
    start += indent[1] if indent and start == "^" else ""
    return bool(re.search(rf"""{start}["']?({"|".join(keys)})["']? *:""", text, re.MULTILINE))


def read_project(root: Path, target: str | None, shown_as: str | None = None) -> ProjectFile:
    path = str(root / NAME)
    source = open_source(path, shown_as or _as_typed(root), Limits())
    top = parse_document(source, Limits())
    if not isinstance(top.value, dict) or top.broken:
        source.report(top, "config_invalid", "This is not a project's file.", "Start it with project: NAME.")
        source.finish()
    top = _written(top.without("$schema"))
    if targets := top.entries.get("targets"):
        for name, node in targets.entries.items():
            check_name(source, node, "a target")
            targets.value[name] = _written(node) if node.entries or node.value is None else node
    keys = source.read(top, file_schema.PROJECT, whole="A project")
    _check_plain(source, top)
    source.finish()
    known = keys.get("targets", {})
    if target is not None and target not in known:
        hint = suggestion(target[:100], known) or f"Add it under targets in {source.name}."
        raise Refused(f"The project {keys['project']} has no target {target}.", hint, code="no_target")
    over = top.at(("targets", target)).entries if target else {}
    sections = {key: _section(top, over.get(key), key) for key in file_schema.OF_PROJECT}
    server = known[target].get("server") if target else None
    return ProjectFile(
        keys["project"], root, target, server, keys.get("workflows"), keys.get("include"), source, sections
    )


def _as_typed(root: Path) -> str:
    try:
        here = Path.cwd()
    except FileNotFoundError:
        return str(root / NAME)
    is_near = here.is_relative_to(root) or root.is_relative_to(here)
    return os.path.relpath(root / NAME) if is_near else str(root / NAME)


def _written(node: SourceNode) -> SourceNode:
    """Without `x-` keys, and those that were left empty."""
    idle = [key for key, each in node.entries.items() if key.startswith("x-") or each.value is None]
    return node.without(*idle)


def _check_plain(source: Source, top: SourceNode) -> None:
    references = References(source)
    targets = top.value["targets"].entries.values() if "targets" in top.value else ()
    for layer in (top, *targets):
        for key in layer.entries.keys() & {"vars", "workflows", "include"}:
            references.literal(layer.value[key], key)
        for node in layer.value["vars"].entries.values() if "vars" in layer.entries else ():
            source.read(node.label, file_schema.STEP_ID, whole="The name of a var")


def _laid_over(base: SourceNode | None, over: SourceNode) -> SourceNode:
    """Mappings are merged key by key. Anything else is replaced."""
    if base is None or not (base.entries and isinstance(over.value, dict)):
        return over
    merged = {key: _laid_over(base.value.get(key), node) for key, node in over.value.items()}
    return over.holding(base.value | merged)


def _section(top: SourceNode, over: SourceNode | None, key: str) -> SourceNode:
    base = top.value.get(key) or top.holding(None)
    if over is None:
        return base
    if key == "connections":
        # The keys of one type of connection would mean nothing to another.
        types = {
            name: each.value["type"].value for name, each in over.entries.items() if "type" in each.entries
        }
        base = base.without(*(name for name in types if base.at((name, "type")).value != types[name]))
    return _laid_over(base, over)
