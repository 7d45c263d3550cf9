"""An attempt's files: those that it keeps as artifacts, and those that it opens."""

from __future__ import annotations

import contextlib
import os
import posixpath
import stat
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO

from whyflow.contracts.artifacts import FileSource
from whyflow.failures import Failure, Refused, Retryable
from whyflow.journal import events as ev
from whyflow.journal.artifact_values import as_shown, has_artifact_shape, replace_shaped, shaped_in
from whyflow.masking import MaskRules
from whyflow.runtime.artifacts import names, scratch, streams
from whyflow.runtime.artifacts.library import Owner, StoredFile, check_size, is_full_disk, local_file
from whyflow.runtime.attempts.attempt import Attempt
from whyflow.values import Json, canonical
from whyflow.words import listing

_OWN_CODES = ("limit_exceeded", "disk_full", "artifact_missing")


class Files:
    """What serves the context's calls on artifacts, and clears up after them."""

    def __init__(self, attempt: Attempt) -> None:
        self._attempt = attempt
        self._host = attempt.writer.host
        self._kept: list[Json] = []
        self._masked: list[str] = []
        self._copies: dict[str, Path] = {}
        self._folders: list[Path] = []
        self._collecting: list[Path] = []
        self.closers: list[Callable[[], None]] = []
        self._temporary: list[Path] = []

    @property
    def _owner(self) -> Owner:
        unit = self._attempt.unit
        return Owner(self._attempt.writer.state.id, f"{unit.step.id}.{unit.item}.{len(unit.attempts)}")

    def keep(self, name: str, source: FileSource, type: str | None, size: int) -> Json:
        value = self.store(name, source, type, size)
        self.record([value])
        return dict(value)

    def store(self, name: str, source: FileSource, type: str | None = None, size: int = 0) -> Json:
        name, limit = names.clean_name(name), self._attempt.writer.view.limits.artifact_size
        with failing(f"{name} can't be kept", done=True):
            check_size(name, size, limit)
            if isinstance(source, Path):
                chunks = local_file(
                    source, limit, None if self._is_own(source) else self._attempt.resources.account
                )
            else:
                chunks = streams.chunks_of(source)
            redactor = self._attempt.writer.run_tree.redactor
            search = redactor.file_search(self._attempt.resources.rules)
            chunks = search.passing(self.heeding_stops(chunks, done=True))
            self._kept.append(value := self._host.artifacts.keep(self._owner, name, chunks, type, limit))
        if search.found:
            # A file can't be shown in part. With its hash masked, people can't open it wherever it goes.
            redactor.value(value["hash"], MaskRules(everything=True))
            self._masked.append(name)
        return value

    def _is_own(self, path: Path) -> bool:
        return any(path.resolve().is_relative_to(each.resolve()) for each in self.folders())

    def borrow(self, value: Json, shown: Json, lender: str) -> None:
        """Make another run's artifacts in a value the step's own. What was hidden there stays so."""
        with failing("An artifact can't be taken over", done=True):
            values = self._host.artifacts.lend(value, lender, self._owner.id)
        if values:
            self.record(values, as_shown(values, shown))

    def record(self, values: list[Json], shown: Json = None) -> None:
        with self._attempt.recording():
            self._attempt.record(ev.ArtifactsKept(*self._attempt.here, ev.veil(values, shown or values)))
        if masked := self._masked:
            self._masked = []
            text = f"There is a secret or a masked value in {_some(masked)}. To list or save such a file, "
            self._remark(f"masked {len(self._kept)}", text + "add --reveal to `whyflow artifacts`.")

    def heeding_stops(self, chunks: Iterator[bytes], *, done: bool = False) -> Iterator[bytes]:
        for chunk in chunks:
            if self._attempt.stop is not None:
                raise self._attempt.stop_error(done=done)
            yield chunk

    @contextlib.contextmanager
    def folder(self) -> Iterator[Path]:
        promised = None
        if early := self._attempt.early:
            promised, early.artifacts = early.artifacts, None
        with failing("A folder for its artifacts can't be made", sent=False, of_files=True):
            folder = self._host.scratch.new(promised)
            descriptor = os.open(folder, os.O_RDONLY)
        self._collecting.append(folder)
        was_empty = False
        try:
            yield folder
            if not (was_empty := scratch.remove_if_empty(folder)):
                with failing("A file that it left can't be kept", done=True, of_files=True):
                    self._keep_folder(folder)
        finally:
            self._collecting.remove(folder)
            if not was_empty:
                scratch.remove(folder)
            self._host.scratch.close_later(descriptor)

    def _keep_folder(self, folder: Path) -> None:
        limits, left_out = self._attempt.writer.view.limits, list[str]()
        found: dict[str, Path] = {}
        for path, status in _entries(folder):
            name = names.clean_name(str(path.relative_to(folder)))
            if not stat.S_ISREG(status.st_mode):
                left_out.append(name)
                continue
            check_size(name, status.st_size, limits.artifact_size)
            found[_free_name(name, found)] = path
            if len(found) > limits.artifacts:
                message = f"It left more files than the limit of {limits.artifacts:,} for one step."
                hint = "Pack them into one archive, or raise limits.artifacts in the settings."
                raise Refused(message, hint, code="limit_exceeded")
        values = []
        for name, path in found.items():
            # What was a regular file a moment ago may be a link or a pipe by now.
            with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
                if stat.S_ISREG(os.fstat(file.fileno()).st_mode):
                    values.append(self.store(name, file))
        if values:
            self.record(values)
        if left_out:
            self._remark("left out", f"Only regular files are kept as artifacts, so not {_some(left_out)}.")

    def _remark(self, key: str, text: str) -> None:
        with self._attempt.recording():
            self._attempt.record(ev.Noted(*self._attempt.here, f"note:{key}", "remark", text))

    def find(self, value: Json) -> OpenedFile | None:
        if not has_artifact_shape(value):
            return None
        library = self._host.artifacts
        with failing("An artifact can't be opened", sent=False):
            held = library.holds(self._attempt.writer.state.id, value)
            return OpenedFile(self, library.open(value)) if held else None

    def with_paths(self, value: Json) -> Json:
        def path(shaped: Json) -> Json:
            if (key := canonical(shaped)) not in self._copies:
                if (artifact := self.find(shaped)) is None:
                    return shaped
                self._copies[key] = artifact.copy()
            return str(self._copies[key])

        return replace_shaped(value, path) if any(shaped_in(value)) else value

    def copy(self, stored: StoredFile) -> Path:
        with failing(f"A copy of {stored.name} can't be made", sent=False, of_files=True):
            self._folders.append(folder := self._host.scratch.new())
            path = folder / posixpath.basename(stored.name)
            with path.open("xb") as file:
                file.writelines(self.heeding_stops(stored.chunks()))
        return path

    def folders(self) -> list[Path]:
        """Those whose paths the node has been given, and may have passed on to a process."""
        return [*self._collecting, *self._folders]

    def temporary(self) -> Path:
        with failing("A temporary folder can't be made", sent=False, of_files=True):
            self._temporary.append(folder := self._host.scratch.new())
        return folder

    def give_up(self) -> None:
        """After a failure. What an operation has recorded may name a file, and outlasts the attempt."""
        if self._kept and all(isinstance(each, ev.Noted) for each in self._attempt.unit.operations.values()):
            self._host.artifacts.release(self._owner, self._kept)

    def close(self) -> None:
        for close in self.closers:
            close()
        for folder in self._folders + self._temporary:
            scratch.remove(folder)


class OpenedFile:
    """A `StepArtifact`."""

    def __init__(self, files: Files, stored: StoredFile) -> None:
        self._files = files
        self._stored = stored
        self.name, self.size, self.type, self.hash = stored.name, stored.size, stored.type, stored.hash

    def chunks(self) -> Iterator[bytes]:
        with failing(f"{self.name} can't be read"):
            yield from self._stored.chunks()

    def open(self) -> IO[bytes]:
        return streams.as_file(self.chunks())

    def copy(self) -> Path:
        return self._files.copy(self._stored)


def _entries(folder: Path, depth: int = 0) -> Iterator[tuple[Path, os.stat_result]]:
    """All but folders, by name. No link is followed, not even one that took the folder's own place."""
    try:
        status = folder.lstat()
    except FileNotFoundError:
        return
    if not stat.S_ISDIR(status.st_mode) or depth >= names.DEEPEST:
        yield folder, status
        return
    for name in sorted(os.listdir(folder)):
        yield from _entries(folder / name, depth + 1)


def _some(files: list[str]) -> str:
    return listing(files if len(files) <= 5 else [*files[:4], f"{len(files) - 4:,} more"])


def _free_name(name: str, taken: dict[str, Path]) -> str:
    """Two odd names may be the same once they are clean."""
    (stem, suffix), number = posixpath.splitext(name), 1
    while name in taken:
        number += 1
        name = f"{stem[:200]}-{number}{suffix[:16]}"
    return name


@contextlib.contextmanager
def failing(
    what: str, *, sent: bool | None = None, done: bool = False, of_files: bool = False
) -> Iterator[None]:
    """Without `of_files`, an `OSError` is that of a plugin's own source, and passes."""
    try:
        yield
    except Refused as refused:
        code = refused.code if refused.code in _OWN_CODES else "artifact_unusable"
        message = refused.message if code == refused.code else f"{what}. {refused.message}"
        mendable = code not in ("limit_exceeded", "artifact_missing")
        retry: Retryable = "if_set" if mendable else "never"
        raise Failure(code, message, fix=refused.hint, sent=sent, done=done, retry=retry) from None
    except OSError as error:
        if not of_files:
            raise
        code = "disk_full" if is_full_disk(error) else "artifact_unusable"
        where = f" ({names.clean_name(os.path.basename(error.filename))})" if error.filename else ""
        raise Failure(
            code, f"{what}: {error.strerror}{where}.", sent=sent, done=done, retry="if_set"
        ) from None
