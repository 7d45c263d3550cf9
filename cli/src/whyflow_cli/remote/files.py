"""The files that go to a server as inputs, and those that come back as artifacts."""

from __future__ import annotations

import contextlib
import hashlib
import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import IO

import attrs

from whyflow import Json, Refused

_PIECE = 1 << 20


class InputFiles:
    """The local files of one command's inputs. A pipe is copied, so that it can be sent again."""

    def __init__(self, stack: contextlib.ExitStack) -> None:
        self._stack = stack
        self._copies: dict[Path, Path] = {}

    def taken_from(self, inputs: Mapping[str, Json]) -> tuple[dict[str, Json], Callable[[], Iterator[bytes]]]:
        """The arguments `inputs` and `files`, and what gives the files' bytes."""
        files: list[dict[str, Json]] = []
        sources: list[tuple[Path, int]] = []

        def taken(name: str, at: int | None, value: Json) -> Json:
            if isinstance(value, list) and at is None:
                return [taken(name, place, each) for place, each in enumerate(value)]
            if not isinstance(value, Path):
                return value
            source = self._source(value)
            sources.append((source, size := source.stat().st_size))
            files.append({"input": name, "at": at, "name": value.name, "size": size})
            return None

        plain = {name: taken(name, None, value) for name, value in inputs.items()}
        return {"inputs": plain, "files": files}, lambda: (p for each in sources for p in _pieces(*each))

    def _source(self, path: Path) -> Path:
        if path.is_fifo() and path not in self._copies:
            copy = Path(self._stack.enter_context(tempfile.TemporaryDirectory()), "pipe")
            with path.open("rb") as pipe, copy.open("wb") as file:
                shutil.copyfileobj(pipe, file)
            self._copies[path] = copy
        return self._copies.get(path, path)


def _pieces(path: Path, size: int) -> Iterator[bytes]:
    with path.open("rb") as file:
        while piece := file.read(_PIECE):
            if (size := size - len(piece)) < 0:
                break
            yield piece
    if size:
        raise Refused(f"{path} changed while it was being sent.", "Give the command again.")


@attrs.define
class Download:
    """An artifact on a server."""

    name: str
    size: int
    type: str
    hash: str
    _fetch: Callable[[], Iterator[bytes]]

    def chunks(self) -> Iterator[bytes]:
        digest = hashlib.sha256()
        for piece in self._fetch():
            digest.update(piece)
            yield piece
        if f"sha256:{digest.hexdigest()}" != self.hash:
            raise Refused(f"{self.name} did not arrive whole.", "Give the command again.", code="answer_lost")

    def open(self) -> IO[bytes]:
        file = tempfile.TemporaryFile()  # noqa: SIM115
        file.writelines(self.chunks())
        file.seek(0)
        return file
