"""What a run, its ancestors and its children have learned to hide."""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Iterable
from weakref import WeakValueDictionary

from whyflow import secrets
from whyflow.contracts.store import Put, Store
from whyflow.masking import MaskRules
from whyflow.runtime import records
from whyflow.secrets import Vault
from whyflow.values import Json

# Records are ordered by their writer's clock, and committed a little later. Reading again from this far
# back finds those that were overtaken.
_OVERLAP_SECONDS = 60.0
_EVERYTHING = MaskRules(everything=True)


class RunTree:
    """One redactor for a tree of runs. What it learns is stored sealed, for whoever drives them next."""

    def __init__(self, tree: str, store: Store, vault: Vault) -> None:
        self.tree = tree
        self._inherited = secrets.inherited_now()
        self.redactor = secrets.Redactor(self._inherited)
        self._store = store
        self._vault = vault
        self._secrets: set[str] = set()
        self._kept: set[str] = set()
        self._to_keep: list[str] = []
        self._unsealed: list[Json] = []
        self._unstored: dict[str, Put] = {}
        self._seen: set[str] = set()
        self._read_at: float | None = None
        self._lock = threading.Lock()

    def add_secret(self, text: str) -> None:
        if text not in self._secrets:
            self.redactor.add_secret(text)
            self._secrets.add(text)

    def keep_secrets_in(self, value: Json) -> None:
        """A sealed value outlives a secret's rotation, so the secrets in it must stay known as long."""
        for secret in self._secrets.union(self._inherited.values) - self._kept:
            only = secrets.Redactor()
            only.add_secret(secret)
            if only.without_secrets(value) is not value:
                self._keep(secret)

    def _keep(self, secret: str) -> None:
        with self._lock:
            self._kept.add(secret)
            if secret in self._secrets:
                self._to_keep.append(secret)
            else:
                # An inherited one is only suspected, so it must not come back as a secret that the run names.
                self.redactor.value(secret, _EVERYTHING)

    def learn_from(self, true: Json, shown: Json) -> None:
        """Hide from now on what was hidden in a value that comes from another tree."""
        if isinstance(true, dict) and isinstance(shown, dict) and len(true) == len(shown):
            true, shown = list(true.values()), list(shown.values())
        if isinstance(true, list) and isinstance(shown, list) and len(true) == len(shown):
            for pair in zip(true, shown, strict=True):
                self.learn_from(*pair)
        elif true != shown:
            self.redactor.value(true, _EVERYTHING)

    def news(self) -> list[Put]:
        """The records of all that has been learned and is not known to be `stored`.

        Each commit of the tree brings them all along, since another that has them may be late or refused.
        """
        with self._lock:
            learned = self.redactor.take_learned()
            if learned is not None or self._to_keep:
                self._unsealed.append({"learned": learned, "secrets": self._to_keep})
                self._to_keep = []
            while self._unsealed:
                key = f"{records.in_time(time.time())}-{os.urandom(4).hex()}"
                self._unstored[key] = self._put(key, self._vault.seal(self._unsealed[-1]))
                self._seen.add(key)
                self._unsealed.pop()
            return list(self._unstored.values())

    def stored(self, puts: Iterable[Put]) -> None:
        for put in puts:
            with self._lock:
                self._unstored.pop(put.key, None)

    def inherit(self, tree: str) -> list[Put]:
        """Learn all that another tree has. Returns the records that keep it once that tree is deleted."""
        found = records.LEARNED.of(tree).items(self._store)
        self._take_in(found)
        return [self._put(key, sealed) for key, sealed in found]

    def refresh(self) -> None:
        """Take in what other processes have learned. Raises `KeyUnavailable`."""
        began = time.time()
        past = None if self._read_at is None else records.in_time(self._read_at - _OVERLAP_SECONDS)
        self._take_in(records.LEARNED.of(self.tree).items(self._store, past=past))
        self._read_at = began

    def _take_in(self, found: list[tuple[str, str]]) -> None:
        for key, sealed in found:
            if key not in self._seen:
                news = self._vault.unseal(sealed)
                self.redactor.relearn(news["learned"] or {})
                self._kept.update(news["secrets"])
                for secret in news["secrets"]:
                    self.add_secret(secret)
                self._seen.add(key)

    def _put(self, key: str, sealed: str) -> Put:
        return records.LEARNED.of(self.tree).put(key, sealed, run=self.tree)


class RunTrees:
    """The trees of runs that are in use in this process."""

    def __init__(self, store: Store, vault: Vault) -> None:
        self._store = store
        self._vault = vault
        self._by_tree: WeakValueDictionary[str, RunTree] = WeakValueDictionary()
        self._lock = threading.Lock()

    def of(self, tree: str) -> RunTree:
        with self._lock:
            if (run_tree := self._by_tree.get(tree)) is None:
                run_tree = self._by_tree[tree] = RunTree(tree, self._store, self._vault)
            return run_tree
