"""The script files that a step names, and a digest of each, by which a backtest sees that one has changed.

What a process will read can't be known, so this goes by names: a word in the step's config that is the path
of a script, and from there on the words of each script and the modules that it imports.
"""

from __future__ import annotations

import functools
import glob
import hashlib
import itertools
import os
import re
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from whyflow.contracts.accounts import Account
from whyflow.values import Json
from whyflow.workflow.definition import Workflow

_SCRIPT_NAME = re.compile(r"\.((ba|z)?sh|py|[mc]?js|ts|rb|pl|php|lua|[rR]|jl|sql|awk|jq|mk)$")
_WORD = re.compile(r"[\w./@+-]+")
# As in steps/*.sh or "jobs/$NAME.py": any script that fits may be meant.
_OPEN_NAME = re.compile(r"(?<![\w./$}-])([\w./-]{0,200})(?:\$\{?\w{1,100}\}?|\*)([\w-]{0,100}\.\w{1,4})\b")
_QUOTED = re.compile(r"""["']([\w./@+-]+(?: [\w./@+-]+)+)["']""")
_IMPORT = re.compile(r"\b(?:from +([\w.]+) +import +\(?([\w,\s]{0,500})|(?:import|-m) +([\w., ]{1,500}))")
_FUNCTION = re.compile(r"([\w.]+):[\w.]+")
_RECIPES = {"make": "Makefile", "just": "justfile", "npm": "package.json", "yarn": "package.json"}
_SHORT = 4096
_LONGEST_TEXT, _LARGEST_FILE, _MOST = 64 * 1024, 1 << 20, 200


class _File(NamedTuple):
    digest: str
    paths: tuple[str, ...]


def scripts_of(workflow: Workflow, config: Json, account: Account | None = None) -> dict[str, str]:
    """Digests by path, from the workflow's folder. A held file counts even if it is no script."""
    if not isinstance(config, dict):
        return {}
    words = [
        word for text in _texts(config) for word in (_paths_again if len(text) < _SHORT else _paths_in)(text)
    ]
    if not words:
        return {}
    folder, found = str(workflow.folder), dict[str, str]()
    held = f"{workflow.root}/" if workflow.holds_files else None
    cwd = os.path.join(folder, config["cwd"]) if isinstance(config.get("cwd"), str) else folder
    starts = list(dict.fromkeys([cwd, folder]))
    pending, seen = [(starts, words)], set[str]()
    for bases, paths in pending:
        for base, word in _candidates(bases, paths):
            path = os.path.normpath(os.path.join(base, word))
            if path in seen or len(found) >= _MOST:
                continue
            seen.add(path)
            if account and not account.holds(Path(os.path.realpath(path))):
                continue
            if file := _look_at(path, is_held=bool(held and path.startswith(held))):
                is_fixed = os.path.isabs(word) or not base.startswith(str(workflow.root))
                found[path if is_fixed else os.path.relpath(path, folder)] = file.digest
                pending.append(([os.path.dirname(path), *starts], list(file.paths)))
    return found


def _candidates(bases: list[str], words: list[str]) -> Iterator[tuple[str, str]]:
    for base, word in itertools.product(bases, words):
        fitting = (
            sorted(glob.glob(word, root_dir=base))[:_MOST] if "*" in word and "\0" not in base else [word]
        )
        yield from ((base, each) for each in fitting)


def changed(workflow: Workflow, recorded: dict[str, str]) -> str | None:
    """The first of these files that is no longer as it was."""
    for path, digest in recorded.items():
        file = _look_at(os.path.normpath(os.path.join(workflow.folder, path)), is_held=True)
        # One that lay elsewhere and is gone was most likely in a folder that the run made for itself.
        if file.digest != digest if file else not os.path.isabs(path):
            return path
    return None


def _texts(config: dict[str, Json]) -> Iterator[str]:
    for value in config.values():
        members = value.values() if isinstance(value, dict) else [value]
        yield from (each for each in members if isinstance(each, str) and len(each) <= _LONGEST_TEXT)


def _paths_in(text: str) -> tuple[str, ...]:
    found = []
    for word in dict.fromkeys([*_WORD.findall(text), *_QUOTED.findall(text)]):
        if word in _RECIPES:
            found.append(_RECIPES[word])
        elif "/" in word or "." in word.strip("."):
            # As in "$(dirname "$0")/lib.sh" or "$HERE/lib.sh".
            found += [word, word.partition("/")[2]] if re.match(r"/|[A-Z_]+/", word) else [word]
    if "$" in text or "*" in text:
        found += [f"{start}*{end}" for start, end in _OPEN_NAME.findall(text) if _SCRIPT_NAME.search(end)]
    for module in _modules(text):
        up, parts = "../" * (len(module) - len(module.lstrip(".")) - 1), module.strip(".").split(".")
        for end in range(1, len(parts) + 1):
            found += [
                up + "/".join(parts[:end]) + ending for ending in (".py", "/__init__.py", "/__main__.py")
            ]
    return tuple(dict.fromkeys(each for each in found[: 10 * _MOST] if each))


# Each run of a step has the same texts. Long ones are not worth their memory.
_paths_again = functools.lru_cache(maxsize=256)(_paths_in)


def _modules(text: str) -> Iterator[str]:
    if function := _FUNCTION.fullmatch(text):
        yield function[1]
    for package, members, plain in _IMPORT.findall(text):
        if package:
            yield package
        lead = package if package.endswith(".") or not package else f"{package}."
        yield from (lead + each.split()[0] for each in (members or plain).split(",") if each.split())


def _look_at(path: str, *, is_held: bool) -> _File | None:
    """None if there is no such file, or it is data that may change from run to run."""
    try:
        status = os.stat(path)
        may_count = is_held or status.st_mode & stat.S_IXUSR or _has_script_name(path)
        if not (may_count and stat.S_ISREG(status.st_mode)) or (
            status.st_size > _LARGEST_FILE and not is_held
        ):
            return None
        return _read(path, is_held, (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns))
    except (OSError, ValueError):
        return None


def _has_script_name(path: str) -> bool:
    return bool(_SCRIPT_NAME.search(path)) or os.path.basename(path) in _RECIPES.values()


@functools.lru_cache(maxsize=4096)
def _read(path: str, is_held: bool, _stamp: object) -> _File | None:
    with open(path, "rb") as file:
        start = file.read(_LARGEST_FILE)
        is_script = start.startswith(b"#!") or _has_script_name(path)
        if not (is_script or is_held):
            return None
        file.seek(0)
        digest = hashlib.file_digest(file, "sha256").hexdigest()[:16]
    return _File(digest, _paths_in(start.decode(errors="replace")) if is_script else ())
