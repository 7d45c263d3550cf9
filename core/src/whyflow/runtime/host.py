"""What all the runs of one engine share."""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from queue import SimpleQueue
from typing import TYPE_CHECKING, Any, cast

from whyflow import builtin, lazy
from whyflow.contracts.artifacts import ArtifactStore
from whyflow.contracts.store import Put, Store, StoreError
from whyflow.loading import load_settings
from whyflow.processes.keeping import KeptProcesses
from whyflow.registry import Registry
from whyflow.runtime.accounts import Accounts
from whyflow.runtime.artifacts.library import Library
from whyflow.runtime.artifacts.scratch import Scratch
from whyflow.runtime.attempts.connections import OpenConnections
from whyflow.runtime.observers import Observers
from whyflow.runtime.redaction.run_tree import RunTrees
from whyflow.runtime.store_retry import Patience, RetryingStore
from whyflow.runtime.versions import Versions
from whyflow.runtime.workers.pool import Pool
from whyflow.runtime.workers.process_lock import ProcessLock
from whyflow.runtime.workers.steadiness import Steadiness
from whyflow.secrets import Vault, from_dotenv, from_environment
from whyflow.settings import Settings
from whyflow.sql import SQLiteStore

if TYPE_CHECKING:
    from whyflow.runtime.artifacts import folder_store
    from whyflow.runtime.sharing.lines import WaitingLine
else:
    folder_store = lazy.module("whyflow.runtime.artifacts.folder_store")


class Clock:
    """The time by which runs wait and expire. Leases and attempts' timeouts go by the real one.

    awaits_events: a followed run is seen through its waits for events. A test is given it back instead.
    """

    awaits_events = True

    def now(self) -> float:
        return time.time()

    def skip_to(self, moment: float) -> bool:
        """Asked when a followed run has nothing to do before `moment`. A test's clock jumps, and says so."""
        return False


class Host:
    """The store, plugins, threads and connections that the runs of one engine share.

    `stops` counts requests to stop: the first lets steps finish, and the second doesn't.
    `after_puts` are told of the records that a run has committed, under its lock.
    """

    def __init__(
        self,
        home: Path,
        database: str | Store | None,
        plugins: Iterable[object],
        installed: bool,
        clock: Clock,
        overrides: dict[str, Any],
    ) -> None:
        self.home = home
        self.clock = clock
        self.registry = Registry(builtin, plugins, installed, home / "plugins.json")
        self._overrides = overrides
        self._settings_stamp: object = ()
        self.settings = self.fresh_settings()
        store = self._open_store(database) if database is None or isinstance(database, str) else database
        self.patience = Patience(self.hurried, self.settings.grace)
        self.steadiness = Steadiness(self.settings.lease)
        self.store = cast("Store", RetryingStore(store, self.patience))
        self.vault = Vault(home / "key", os.environ)
        self.versions = Versions(self.store, home, self._data_folder)
        self.artifacts = Library(self.store, store, self.vault, lambda: self._artifact_store(store))
        self.accounts = Accounts(self.store, home)
        self.scratch = Scratch(home / "scratch")
        self.run_trees = RunTrees(self.store, self.vault)
        self.process_lock = ProcessLock(home / "holders")
        self.connections = OpenConnections()
        self.lines: dict[str, WaitingLine] = {}
        self.kept_processes = KeptProcesses()
        self.pool = Pool()
        self.observers = Observers(self.registry, self.pool, self.hurried)
        self.after_puts: list[Callable[[Sequence[Put]], None]] = []
        self.stops = 0
        self.alarms: set[SimpleQueue[None]] = set()
        self._closed = threading.Lock()

    def _open_store(self, url: str | None) -> Store:
        if not url:
            return SQLiteStore(self.home / "whyflow.db")
        scheme, found, _ = url.partition("://")
        if not found:
            raise StoreError(
                "WHYFLOW_DATABASE is not an address such as postgresql://HOST/NAME.",
                "To move the SQLite database, set WHYFLOW_HOME.",
            )
        if scheme not in self.registry.stores:
            hint = self.registry.hints.get(("database", scheme))
            raise StoreError(f"No installed plugin opens a {scheme}:// database.", hint.text if hint else "")
        return self.registry.stores[scheme].open(url, self.home)

    def _artifact_store(self, store: Store) -> ArtifactStore:
        # A plugin's fault must not be passed over: files in the home folder would reach no other worker.
        found: ArtifactStore | None = self.registry.manager.hook.whyflow_artifact_store(store=store)
        return folder_store.FolderStore(self.home / "artifacts") if found is None else found

    def fresh_settings(self) -> Settings:
        """The settings, read again if their file has changed."""
        try:
            status = (self.home / "settings.yaml").stat()
            stamp: object = (status.st_mtime_ns, status.st_size)
        except OSError:
            stamp = None
        if stamp != self._settings_stamp:
            self.settings = load_settings(self.home, self.registry, self._overrides)
            self._settings_stamp = stamp
        return self.settings

    def _data_folder(self, project: str) -> Path:
        if chosen := self.settings.data_folder:
            return self.home / Path(chosen).expanduser() / project
        return self.home / "projects" / project / "data"

    def find_secret(self, name: str, *folders: Path) -> str | None:
        """Each `.env` comes before any provider, which is asked once."""
        finders: list[Callable[[str, Path], str | None]] = [from_environment, from_dotenv]
        places = [(find, folder) for find in finders for folder in folders]
        places += [(each.find, folders[0]) for each in self.registry.secret_providers.values()]
        return next((value for find, folder in places if (value := find(name, folder))), None)

    def stop(self) -> None:
        """Safe in a signal handler: it takes no lock."""
        self.stops += 1
        self.wake()

    def hurried(self) -> bool:
        return self.stops > 1 or self._closed.locked()

    def wake(self) -> None:
        for alarm in tuple(self.alarms):
            alarm.put(None)

    def close(self) -> None:
        self.observers.wait_until_told()
        if self._closed.acquire(blocking=False):
            self.connections.close()
            self.kept_processes.close()
            self.pool.close()
            self.scratch.close()
            self.store.close()
            self.process_lock.close()
