"""Lending a subscription's login to an agent, and keeping what it refreshes.

Only the login's files are copied. A shared folder would show each run the others' sessions, and would let an
agent leave settings that run outside the sandbox.
"""

from __future__ import annotations

import contextlib
import hashlib
import os
from collections.abc import Iterator
from pathlib import Path

import whyflow
from whyflow import Failure, Json
from whyflow_coder import files
from whyflow_coder.config import AcpConnection
from whyflow_coder.notebook import Notebook

_SHORTEST_TOKEN = 20


def folder_of(connection: AcpConnection, written: str) -> Path:
    place = connection.surroundings
    first, _, rest = written.partition("/")
    is_data = first == "$WHYFLOW_DATA"
    folder = (
        (place.data_folder or place.folder) / rest if is_data else place.folder / os.path.expanduser(written)
    )
    return place.bounds.path(folder, write=True) if place.bounds else folder.resolve()


def contents(connection: AcpConnection, folder: Path) -> dict[str, bytes]:
    if bounds := connection.surroundings.bounds:
        for name in connection.config.login_files:
            bounds.check_real_path(folder / name, name, write=True)
    found = {name: files.read(*_from_root(folder, name)) for name in connection.config.login_files}
    return {name: data for name, data in found.items() if data}


def lend(connection: AcpConnection, folder: Path, notebook: Notebook, ctx: whyflow.Context) -> None:
    if not (found := contents(connection, folder)):
        message = f"The login folder {folder} has none of the connection's login_files."
        raise Failure("coder_auth_failed", message, fix="Log in with HOME set to that folder.")
    notebook.loan = {"folder": str(folder), "digests": {name: _digest(data) for name, data in found.items()}}
    for name, data in found.items():
        _hide(data, ctx)
        files.write(notebook.home, name, data)
    notebook.save()


def keep_refreshed(notebook: Notebook, ctx: whyflow.Context) -> None:
    """Copy back what the agent has changed, unless someone else has changed the login since."""
    for name, digest in notebook.loan["digests"].items() if notebook.loan else ():
        data = files.read(notebook.home, name)
        if not data or _digest(data) == digest:
            continue
        _hide(data, ctx)
        place = _from_root(Path(notebook.loan["folder"]), name)
        stored = files.read(*place) or b""
        # It may be halfway through writing the file.
        is_whole = _parsed(data) is not None or _parsed(stored) is None
        if is_whole and _digest(stored) == digest:
            files.write(*place, data)
            notebook.loan["digests"][name] = _digest(data)
            notebook.save()


def take_back(notebook: Notebook, ctx: whyflow.Context) -> None:
    """Also a loan that a crash has left."""
    if notebook.loan:
        keep_refreshed(notebook, ctx)
        for name in notebook.loan["digests"]:
            files.remove(notebook.home, name)
        notebook.loan = None
        notebook.save()


def _from_root(folder: Path, name: str) -> tuple[Path, str]:
    """The folder was checked with its links followed, so a link in it by now is refused."""
    return Path("/"), str(folder.relative_to("/") / name)


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _parsed(data: bytes) -> Json:
    with contextlib.suppress(ValueError):
        return whyflow.parse_json(data.decode())
    return None


def _hide(data: bytes, ctx: whyflow.Context) -> None:
    for text in _texts(_parsed(data) or data.decode(errors="replace").split()):
        if len(text) >= _SHORTEST_TOKEN and " " not in text:
            ctx.hide(text)


def _texts(value: Json) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _texts(each)
