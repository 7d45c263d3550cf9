"""The artifacts of a database: which bytes are stored, and who holds them.

A *hold* says that an owner, such as a run, may open an artifact, and keeps its content from being deleted.
A *content* record names the stored blob of a hash. A *draft* names a blob that no content does, because it
is being written or deleted.

No lock is taken. Whoever adds a hold that nothing else backs also stamps the content anew. A content is
deleted only if it is as it was before no hold was found. So one of the two sees the other.
"""

from __future__ import annotations

import contextlib
import errno
import hashlib
import os
import time
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import IO

from whyflow import structs
from whyflow.contracts.accounts import Account
from whyflow.contracts.artifacts import ArtifactStore, FileSource
from whyflow.contracts.store import (
    Change,
    Conflict,
    Put,
    Store,
    StoreError,
    StoreUnavailable,
    StoreUnwritable,
)
from whyflow.failures import Refused
from whyflow.journal.artifact_values import has_artifact_shape, shaped_in
from whyflow.runtime import records
from whyflow.runtime.artifacts import names, streams
from whyflow.secrets import KeyUnavailable, Vault
from whyflow.values import Json, canonical
from whyflow.words import size_text

_RESTORE = "Restore it from a backup, or run the step that made it again."


@structs.frozen
class Owner:
    """Who holds artifacts: a run, a business key or some uploads. `part` tells apart one owner's holds."""

    id: str
    part: str = ""

    def key(self, value: Json) -> str:
        whole = hashlib.sha256(canonical(value).encode()).hexdigest()[:32]
        return f"{value['hash']}/{self.id}/{whole}/{self.part}"

    def holding(self, value: Json) -> Put:
        """Enough by itself only while another hold on the same content is sure to last."""
        return records.ARTIFACT_HOLDS.put(self.key(value), time.time(), run=self.id)


class StoredFile:
    """An `Artifact` whose faults are `Refused`."""

    def __init__(self, value: Json, read: Callable[[], Iterator[bytes]]) -> None:
        self.name: str = value["name"]
        self.size: int = value["size"]
        self.type: str = value["type"]
        self.hash: str = value["hash"]
        self._read = read

    def chunks(self) -> Iterator[bytes]:
        try:
            yield from filter(None, self._read())
        except streams.Damaged:
            message = f"The stored bytes of {self.name} are damaged."
            raise Refused(message, _RESTORE, code="artifact_missing") from None

    def open(self) -> IO[bytes]:
        return streams.as_file(self.chunks())


class Library:
    """Keeps, lends and opens artifacts. Its faults are `Refused`. `bare` is the store that never waits."""

    def __init__(
        self, store: Store, bare: Store, vault: Vault, open_blobs: Callable[[], ArtifactStore]
    ) -> None:
        self.store = store
        self._bare = bare
        self._vault = vault
        self._open_blobs = open_blobs

    @cached_property
    def blobs(self) -> ArtifactStore:
        return self._open_blobs()

    def keep(self, owner: Owner, name: str, source: FileSource, type: str | None, limit: int) -> Json:
        name, blob, key, digest = (
            names.clean_name(name),
            os.urandom(16).hex(),
            os.urandom(32),
            hashlib.sha256(),
        )
        value: Json = {"name": name, "size": 0, "type": names.media_type(name, type)}

        def measured() -> Iterator[bytes]:
            for chunk in streams.chunks_of(source):
                value["size"] += len(chunk)
                check_size(name, value["size"], limit)
                digest.update(chunk)
                yield chunk

        with _noticing_full_disk(name):
            # Each file has a key of its own, which the engine's key seals.
            sealed = self._vault.seal(key.hex())
            self._commit(records.ARTIFACT_DRAFTS.put(blob, owner.id))
            unused = False
            try:
                self.blobs.write(blob, streams.encrypt(key, measured()))
                value["hash"] = f"sha256:{digest.hexdigest()}"
                while not self._enter(owner, value, blob, sealed):
                    pass
            except BaseException as error:
                # After any other fault of the last commit, it may have been entered all the same.
                unused = "hash" not in value or isinstance(error, StoreUnwritable)
                raise
            finally:
                with contextlib.suppress(StoreError):
                    self.discard(blob, unused=unused)
        return value

    def _enter(self, owner: Owner, value: Json, blob: str, sealed: str) -> bool:
        """Hold the content, and let the draft be its blob unless it has a sound one. False on a race."""
        content = records.ARTIFACT_CONTENTS.read(self.store, value["hash"])
        blobs, puts = dict(content.value["blobs"]) if content.value else {}, [owner.holding(value)]
        if blob in blobs:
            return True  # Only the reply to its commit was lost.
        if not any(self._is_sound(each, key, value) for each, key in blobs.items()):
            draft = records.ARTIFACT_DRAFTS.read(self.store, blob)
            if draft.value != owner.id:
                self.blobs.delete(blob)
                raise Refused(f"{value['name']} was cleared away while it was being stored.")
            blobs[blob] = sealed
            puts.append(draft.replace(None))
        return self._commit(content.replace(_stamped(blobs)), *puts)

    def _is_sound(self, blob: str, sealed: str, value: Json) -> bool:
        try:
            self._vault.unseal(sealed)
        except KeyUnavailable:
            return False
        return self.blobs.size(blob) == streams.encrypted_size(value["size"])

    def holds(self, owner: str, value: Json) -> bool:
        return has_artifact_shape(value) and self._any_hold(Owner(owner).key(value))

    def held_in(self, value: Json, owner: str) -> list[Json]:
        """The owner's artifacts anywhere in a value, each once."""
        found = {canonical(each): each for each in shaped_in(value)}
        return [each for each in found.values() if self.holds(owner, each)]

    def _any_hold(self, prefix: str) -> bool:
        first = records.ARTIFACT_HOLDS.items(self.store, past=prefix[:-1], limit=1)
        return bool(first) and first[0][0].startswith(prefix)

    def lend(self, value: Json, lender: str, borrower: str) -> list[Json]:
        """Let the borrower hold the lender's artifacts in a value, even as the lender is being deleted."""
        return [each for each in self.held_in(value, lender) if self._hold(Owner(borrower), each)]

    def _hold(self, owner: Owner, value: Json) -> bool:
        while (content := records.ARTIFACT_CONTENTS.read(self.store, value["hash"])).value:
            stamp = content.replace(_stamped(content.value["blobs"]))
            with contextlib.suppress(Conflict):
                self.store.commit(Change(puts=[stamp, owner.holding(value)]))
                return True
        return False

    def open(self, value: Json) -> StoredFile:
        """The caller has made sure that the value is held."""
        content = records.ARTIFACT_CONTENTS.get(self.store, value["hash"])
        blobs: dict[str, str] = content["blobs"] if content else {}
        for blob, sealed in blobs.items():
            if self._is_sound(blob, sealed, value):
                return StoredFile(value, self._reading(blob, bytes.fromhex(self._vault.unseal(sealed))))
        for sealed in blobs.values():
            self._vault.unseal(sealed)  # If the key is what is wrong, this says so.
        message = f"The stored bytes of {value['name']} are missing or cut short."
        raise Refused(message, _RESTORE, code="artifact_missing")

    def _reading(self, blob: str, key: bytes) -> Callable[[], Iterator[bytes]]:
        return lambda: streams.decrypt(key, self.blobs.read(blob))

    def release(self, owner: Owner, values: Sequence[Json]) -> None:
        """Give up holds, and delete what nobody else holds. After a fault, a sweep does the rest."""
        with contextlib.suppress(StoreError):
            if values:
                self._commit(*(records.ARTIFACT_HOLDS.put(owner.key(each), None) for each in values))
            for each in values:
                self.delete_unless_held(each["hash"])

    def delete_unless_held(self, hash: str) -> None:
        content = records.ARTIFACT_CONTENTS.read(self.store, hash)
        if content.value is None or self._any_hold(f"{hash}/"):
            return
        blobs = content.value["blobs"]
        if self._commit(content.replace(None), *(records.ARTIFACT_DRAFTS.put(blob, "") for blob in blobs)):
            for blob in blobs:
                self.discard(blob)

    def discard(self, blob: str, *, unused: bool = False) -> None:
        """Delete a blob if it is a draft. It is disowned first, so that its writer can't enter it after.

        unused: nothing of it can have been entered, so it goes at once. That needs no room on a full disk.
        """
        if unused:
            self.blobs.delete(blob)
        draft = records.ARTIFACT_DRAFTS.read(self.store, blob)
        if draft.value is not None and (unused or not draft.value or self._commit(draft.replace(""))):
            self.blobs.delete(blob)
            self._commit(records.ARTIFACT_DRAFTS.put(blob, None))

    def _commit(self, *puts: Put) -> bool:
        """False on a conflict. It waits out an outage but not a full disk, which its own files may fill."""
        try:
            try:
                self._bare.commit(Change(puts=puts))
            except StoreUnavailable:
                self.store.commit(Change(puts=puts))
        except Conflict:
            return False
        return True


def _stamped(blobs: dict[str, str]) -> dict[str, Json]:
    return {"blobs": blobs, "stamp": os.urandom(8).hex()}


def check_size(name: str, size: int, limit: int) -> None:
    if size > limit:
        message = f"{name} is larger than the limit of {size_text(limit)} for one artifact."
        hint = "Split or compress the file, or raise limits.artifact_size in the settings."
        raise Refused(message, hint, code="limit_exceeded")


def local_file(path: Path, limit: int, account: Account | None = None) -> Iterator[bytes]:
    try:
        if account is not None:
            with account.open(path) as file:
                yield from streams.chunks_of(file)
            return
        check_size(path.name, path.stat().st_size, limit)
        yield from streams.chunks_of(path)
    except OSError as error:
        raise Refused(f"The file {path} can't be read: {error.strerror}.", code="artifact_missing") from None


def is_full_disk(error: BaseException | None) -> bool:
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)


@contextlib.contextmanager
def _noticing_full_disk(name: str) -> Iterator[None]:
    try:
        yield
    except (StoreError, KeyUnavailable) as error:
        if not (is_full_disk(error.__context__) or isinstance(error, StoreUnwritable)):
            raise
        message = f"There is no room to keep {name}. {error.message}"
        raise Refused(message, "Free some space, or prune old runs.", code="disk_full") from None
