"""The Python that a step runs on: the engine's own, a named one, or one that uv has filled with packages."""

from __future__ import annotations

import contextlib
import fcntl
import hashlib
import os
import shutil
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import whyflow
from whyflow_python.config import Function, Python
from whyflow_python.failures import last_lines, not_started
from whyflow_python.header import Header, read_header

_OWN_FOLDERS = (sys.prefix, sys.base_prefix)


def interpreter_for(config: Python, function: Function | None, ctx: whyflow.Context) -> tuple[str, list[str]]:
    """Its path, and the folders that it needs in a sandbox. Those of a named one are the step's to allow."""
    header = _header(config, function, ctx.account)
    base = _named(config.interpreter, ctx) if config.interpreter else sys.executable
    if not config.interpreter and header.needs_other_python:
        base = header.python
    elif not (config.requires or header.dependencies):
        return base, [*_OWN_FOLDERS]
    import platformdirs

    requires = [str(ctx.folder / each) if _is_wheel_file(each) else each for each in config.requires]
    folder = platformdirs.user_cache_path("whyflow") / "environments" / _name(base, requires, header, config)
    if ctx.sandboxed:
        folder = folder.with_name(f"{folder.name}-{_owner(ctx)}")
    if not _is_ready(folder):
        uv = _find_uv()
        with _locked(folder, ctx) as lock:
            if not _is_ready(folder):
                _Builder(uv, folder, lock, config, ctx).build(base, requires, header, function)
    return str(folder / "bin/python"), [*_OWN_FOLDERS, str(folder)]


def _owner(ctx: whyflow.Context) -> str:
    """An install runs the packages' own code, so what one makes in a sandbox serves nobody else."""
    owner = f"account {ctx.account.project}" if ctx.account else f"folder {ctx.folder}"
    return hashlib.sha256(os.fsencode(owner)).hexdigest()[:24]


def _header(config: Python, function: Function | None, account: whyflow.Account | None) -> Header:
    file = function and function.file
    try:
        if not file:
            return read_header(config.code or "")
        with account.open(file) if account else open(file, "rb") as source:
            return read_header(source.read().decode(errors="replace"))
    except OSError as error:
        message = f"{file} can't be read: {error.strerror}."
        fix = "Put the file back. Every worker needs it at that path."
        raise whyflow.Failure("function_missing", message, sent=False, fix=fix, field=("function",)) from None
    except ValueError as error:
        message = f"The script header of {file} is not valid: {error}."
        raise whyflow.Failure(
            "config_invalid", message, sent=False, retry="never", field=("function",)
        ) from None


def _named(interpreter: str, ctx: whyflow.Context) -> str:
    place = os.path.join(ctx.folder, os.path.expanduser(interpreter)) if "/" in interpreter else interpreter
    if found := shutil.which(place):
        return os.path.abspath(found)
    raise not_started(f"There is no program {place}{'' if '/' in place else ' on PATH'}.", ("interpreter",))


def _is_wheel_file(requirement: str) -> bool:
    return requirement.endswith(".whl") and "://" not in requirement


def _name(base: str, requires: list[str], header: Header, config: Python) -> str:
    """A digest of all that decides what is installed."""
    built = [os.stat(each).st_mtime_ns for each in requires if _is_wheel_file(each) and os.path.exists(each)]
    sources = sorted(each for each in config.env.items() if each[0].startswith("UV_"))
    parts = (os.path.realpath(base) if "/" in base else base, sorted(requires), built, header.text, sources)
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:24]


def _is_ready(folder: Path) -> bool:
    return (folder / "ready").exists() and (folder / "bin/python").exists()


def _find_uv() -> str:
    with contextlib.suppress(ImportError, FileNotFoundError):
        from uv import find_uv_bin

        return find_uv_bin()
    if found := shutil.which("uv"):
        return found
    message = "This step's packages are installed by uv, which is missing."
    fix = "Run pip install uv where whyflow is installed, or pip install '.[uv]' in whyflow's repository."
    raise whyflow.Failure("uv_missing", message, sent=False, retry="never", fix=fix)


@contextlib.contextmanager
def _locked(folder: Path, ctx: whyflow.Context) -> Iterator[int]:
    folder.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
    with folder.with_suffix(".lock").open("w") as file:
        while True:
            with contextlib.suppress(BlockingIOError):
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            ctx.raise_if_stopped()
            time.sleep(0.05)
        yield file.fileno()


class _Builder:
    """Makes an environment whole, or leaves none."""

    def __init__(self, uv: str, folder: Path, lock: int, config: Python, ctx: whyflow.Context) -> None:
        self._uv, self._folder, self._lock, self._config, self._ctx = uv, folder, lock, config, ctx

    def build(self, base: str, requires: list[str], header: Header, function: Function | None) -> None:
        # uv reads a script's header itself, and then also heeds the indexes that it names.
        if function and function.file and header.dependencies:
            wanted = ["--requirements", function.file, "--", *requires]
        else:
            wanted = ["--", *requires, *header.dependencies]
        shutil.rmtree(self._folder, ignore_errors=True)
        try:
            self._folder.mkdir()
            self._run("venv", "-q", "--no-project", "--allow-existing", f"--python={base}", str(self._folder))
            if requires or header.dependencies:
                self._run("pip", "install", f"--python={self._folder}", *wanted)
            (self._folder / "ready").touch(exist_ok=False)
        except BaseException:
            shutil.rmtree(self._folder, ignore_errors=True)
            raise

    def _run(self, *arguments: str) -> None:
        env = self._ctx.with_paths(self._config.env)
        if self._ctx.sandboxed:
            # A Python that uv fetches must outlast the sandbox's own home.
            env = {"UV_PYTHON_INSTALL_DIR": str(self._folder / "pythons"), "UV_LINK_MODE": "copy", **env}
        needs = whyflow.Sandbox(read=(*_OWN_FOLDERS, self._uv), write=(str(self._folder),))
        # uv shares the lock, which so holds until it has gone, even if the engine dies.
        program = whyflow.Program([self._uv, *arguments], env=env, pass_fds=[self._lock], needs=needs)
        with self._ctx.start_process(program) as process:
            code = process.wait()
        self._ctx.raise_if_stopped()
        if code:
            stderr = process.masked_stderr()
            raise whyflow.Failure(
                "install_failed",
                f"uv said:\n{last_lines(stderr, 8, 800)}",
                sent=False,
                fix="Check the names and versions of the packages, and that their index can be reached.",
                detail=last_lines(stderr, 60, 8000),
                field=("requires",) if self._config.requires else (),
            )
