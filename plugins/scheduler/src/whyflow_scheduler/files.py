"""Firing for files that have been added or changed.

Folders are polled. The kernel tells nothing of what other machines write to a network file system, nor of
what happened during downtime, so a comparison with the stored listing is needed in any case.
"""

from __future__ import annotations

import logging
import threading
import time
from pathlib import Path

import whyflow
from whyflow_scheduler.config import several
from whyflow_scheduler.scanning import Stamp, scan, unfinished, unreadable_folders
from whyflow_scheduler.watching import Watcher

MOST_IN_EVENT = 1000
_GONE_SECONDS = 7 * 86400.0
# A settled file waits for others that are being written, but only for this many times `settle`.
_PATIENCE = 5
# Scanning a large tree takes at most one part in this many of the time.
_SHARE = 10
# File times come from a clock that ticks more coarsely than the one that dates a publish.
_COARSENESS = 0.01

log = logging.getLogger("whyflow")


class FileWatcher(Watcher):
    """Its cursor is `{since, folder, files: {path: stamp}, gone: {path: when}}`: what has been dealt with.

    A file that is gone is remembered for a while, so that a share that drops out and returns fires nothing.
    """

    def __init__(
        self, engine: whyflow.ServiceEngine, binding: whyflow.Binding, stop: threading.Event
    ) -> None:
        super().__init__(engine, binding, stop)
        self._basis: tuple[float, Path] | None = None
        self._seen: dict[str, Stamp] = {}
        self._moving: dict[str, float] = {}
        self._unreadable: list[Path] = []
        self._held: set[str] = set()
        self._rest_until = 0.0

    def look(self) -> None:
        binding, began = self.binding, time.monotonic()
        if began < self._rest_until:
            return
        found = self._scan(binding)
        now = time.monotonic()
        self._rest_until = began + (now - began) * _SHARE
        if self._basis != (binding.since, binding.folder):
            self._begin(binding, found)
        # Only what has changed here is held against the cursor, so a stale view undoes nothing.
        self._moving |= {
            path: now for path in found.keys() | self._seen.keys() if found.get(path) != self._seen.get(path)
        }
        self._seen = found
        settled = self._without_unfinished(binding, self._settled(now, binding.config.settle), now)
        while settled and not self.stop.is_set() and self._move(binding, settled):
            pass

    def _scan(self, binding: whyflow.Binding) -> dict[str, Stamp]:
        patterns = several(binding.config.files)
        unreadable = unreadable_folders(binding.folder, patterns)
        if unreadable and unreadable != self._unreadable:
            places = ", ".join(map(str, unreadable))
            log.warning(
                "The files trigger of %s waits for a folder that it can't read: %s", binding.workflow, places
            )
        self._unreadable = unreadable
        found, account = scan(binding.folder, patterns), binding.account
        if account is None:
            return found
        return {
            path: each for path, each in found.items() if account.holds((binding.folder / path).resolve())
        }

    def _begin(self, binding: whyflow.Binding, found: dict[str, Stamp]) -> None:
        """Files from before the publish, or from while it was disabled, count as dealt with."""
        cursor, folder = self.engine.cursor(binding), str(binding.folder)
        state = cursor.value
        if state is None or state["since"] < binding.since or state["folder"] != folder:
            moved = state is not None and state["folder"] != folder
            horizon = (time.time() if moved else binding.since - _COARSENESS) * 1e9
            known = {"files": {}, "gone": {}} if state is None or moved else state
            old = {path: stamp for path, stamp in found.items() if stamp.touched < horizon}
            fresh = _with(known, old, list(old)) | {"since": binding.since, "folder": folder}
            self.engine.move_cursor(binding, cursor.to(fresh))
            state = self.engine.cursor(binding).value
        self._seen = {
            path: Stamp(*stamp) for path, stamp in state["files"].items() if path not in state["gone"]
        }
        self._moving, self._basis = {}, (binding.since, binding.folder)

    def _settled(self, now: float, settle: float) -> list[str]:
        """The paths to deal with now. One that is gone has nothing to wait for."""
        ages = {path: now - changed for path, changed in self._moving.items() if path in self._seen}
        settled = [path for path, age in ages.items() if age >= settle]
        ready = len(settled) == len(ages) or max(ages.values()) >= settle * _PATIENCE
        return sorted([*(settled if ready else ()), *(self._moving.keys() - ages.keys())])

    def _without_unfinished(self, binding: whyflow.Binding, settled: list[str], now: float) -> list[str]:
        """A file whose writer has only paused starts to settle anew."""
        present = {path: self._seen[path] for path in settled if path in self._seen}
        held = unfinished(binding.folder, present) if present else set()
        for path in sorted(held - self._held):
            log.info("The files trigger of %s waits for the writer of %r.", binding.workflow, path)
        self._held = (self._held - set(settled)) | held
        self._moving |= dict.fromkeys(held, now)
        return [path for path in settled if path not in held]

    def _move(self, binding: whyflow.Binding, settled: list[str]) -> bool:
        """Bring the cursor nearer to what these paths are now. False once it is there."""
        cursor = self.engine.cursor(binding)
        state = cursor.value
        changed = [path for path in settled if path in self._seen and _is_new(state, path, self._seen[path])]
        if changed:
            # A name that isn't text is refused as an input, and must not take the others with it.
            batch = ([path for path in changed if _is_text(path)] or changed)[:MOST_IN_EVENT]
            self.engine.fire(binding, {"files": batch}, cursor=cursor.to(_with(state, self._seen, batch)))
            return True
        after = _with(state, self._seen, settled)
        if after != state and not self.engine.move_cursor(binding, cursor.to(after)):
            return True
        for path in settled:
            del self._moving[path]
        return False


def _with(state: whyflow.Json, found: dict[str, Stamp], paths: list[str]) -> whyflow.Json:
    """The state in which these paths have been dealt with."""
    files, gone, now = dict(state["files"]), dict(state["gone"]), time.time()
    for path in paths:
        if path in found:
            files[path] = list(found[path])
            gone.pop(path, None)
        elif path in files:
            gone.setdefault(path, now)
    for path in [path for path, when in gone.items() if now - when > _GONE_SECONDS]:
        del files[path], gone[path]
    return state | {"files": files, "gone": gone}


def _is_new(state: whyflow.Json, path: str, stamp: Stamp) -> bool:
    """A change of mode or owner is none. A file that was moved away and back is new, as in any inbox."""
    if path not in state["files"]:
        return True
    known = Stamp(*state["files"][path])
    if path in state["gone"]:
        return stamp != known
    return (stamp.size, stamp.written) != (known.size, known.written)


def _is_text(path: str) -> bool:
    return path.encode(errors="replace").decode() == path
