"""Fresh virtual environments outside the checkout, filled by a real pip that downloads nothing.

Outside libraries are linked in from the test environment: only those that the packages being installed
declare, and what those declare in turn.
"""

import json
import os
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tomllib
import venv
from importlib.metadata import distribution
from pathlib import Path

import pytest
from packaging.requirements import Requirement

ROOT = Path(__file__).parents[1]
SUBSET = ["./core", "./cli", "./plugins/bash"]


def project(folder):
    return tomllib.loads((folder / "pyproject.toml").read_text())


def outside(requirements):
    return [each for each in requirements if not Requirement(each).name.startswith("whyflow")]


def call(*command, status=0, **options):
    words = [str(each) for each in command]
    done = subprocess.run(words, capture_output=True, text=True, stdin=subprocess.DEVNULL, **options)
    assert done.returncode == status, f"{shlex.join(words)}\n{done.stdout}\n{done.stderr}"
    return done


def snapshot(folder):
    """Copy the files that git tracks or would track, so that no build touches the checkout."""
    if not (ROOT / ".git").exists():
        pytest.skip("This is not a git checkout.")
    listed = call("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT).stdout
    for name in listed.split("\0"):
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    return folder


def _needed(requirements):
    """The installed distributions that these requirements call for, near or far."""
    found, left = {}, [Requirement(each) for each in requirements]
    while left:
        wanted = left.pop()
        dist = distribution(wanted.name)
        for extra in {"", *wanted.extras}:
            if (dist.name, extra) not in found:
                found[dist.name, extra] = dist
                further = map(Requirement, dist.requires or ())
                left += [
                    each for each in further if not each.marker or each.marker.evaluate({"extra": extra})
                ]
    return found.values()


def _link(requirements, folder):
    folder.mkdir(exist_ok=True)
    for dist in _needed(requirements):
        for name in {file.parts[0] for file in dist.files} - {"..", "__pycache__"}:
            if not (folder / name).exists():
                (folder / name).symlink_to(dist.locate_file(name))


class Environment:
    """Commands run in `work`, with its `pip`, `pytest` and `whyflow` first on the path."""

    def __init__(self, folder):
        self.folder, self.work, self.bin = folder, folder / "work", folder / "venv/bin"
        venv.create(folder / "venv", symlinks=True)
        self.site = Path(sysconfig.get_path("purelib", "venv", {"base": folder / "venv"}))
        self.work.mkdir()
        # pip alone sees the build backend.
        _link(["editables", "hatchling", "pip"], folder / "tools")
        offline = f"PIP_CONFIG_FILE={os.devnull} PIP_NO_INDEX=1 PIP_NO_CACHE_DIR=1"
        tools = shlex.quote(str(folder / "tools"))
        # pip reads this variable as the value of `build_isolation`.
        self._script("pip", f"{offline} PIP_NO_BUILD_ISOLATION=0 PYTHONPATH={tools}")
        self._script("pytest", "")

    def _script(self, module, variables):
        python = shlex.quote(str(self.bin / "python"))
        (self.bin / module).write_text(f'#!/bin/sh\n{variables} exec {python} -m {module} "$@"\n')
        (self.bin / module).chmod(0o755)

    def lend(self, *requirements):
        _link(requirements, self.site)

    def install(self, *targets, cwd, declared_in=None):
        """`declared_in` names the projects behind targets that aren't folders."""
        for folder in declared_in or [cwd / each for each in targets]:
            self.lend(*outside(project(folder)["project"]["dependencies"]))
        self.run("pip", "install", *targets, cwd=cwd)
        return self

    def run(self, program, *arguments, cwd=None, status=0, **variables):
        foreign = ("PYTHON", "PYTEST", "PIP_", "WHYFLOW", "OTEL_", "VIRTUAL_ENV")
        env = {name: value for name, value in os.environ.items() if not name.startswith(foreign)}
        path = [each for each in os.get_exec_path() if Path(each) != Path(sys.prefix, "bin")]
        env |= {"PATH": os.pathsep.join([str(self.bin), *path]), "WHYFLOW_HOME": str(self.folder / "home")}
        return call(program, *arguments, cwd=cwd or self.work, env=env | variables, status=status)

    def whyflow(self, *arguments, **options):
        return json.loads(self.run(self.bin / "whyflow", *arguments, "--json", **options).stdout)

    def python(self, script, *arguments):
        return self.run(self.bin / "python", "-c", script, *arguments).stdout
