"""The vault, which encrypts the true values that are stored beside their redacted forms."""

from __future__ import annotations

import base64
import contextlib
import hashlib
import hmac
import os
import threading
from collections.abc import Mapping
from pathlib import Path

from whyflow.failures import Refused
from whyflow.jsontext import from_stored, to_stored
from whyflow.values import Json

_VERSION = "wf1"
_NONCE = 12
_GENERATED = "whyflow-key-"
_ROUNDS = 600_000


class KeyUnavailable(Refused):
    """The refusal when there is no key, or not the one that sealed a value."""

    def __init__(self, message: str, hint: str = "") -> None:
        super().__init__(message, hint, code="key_unavailable")


class Vault:
    """The sealer of values. Its key is `WHYFLOW_KEY`, or else a key file that the first seal makes.

    A token is `wf1.KEY_ID.DATA`, where the data is a nonce and the AES-256-GCM ciphertext, in base64.
    """

    def __init__(self, key_file: Path, environ: Mapping[str, str]) -> None:
        self._file = key_file
        self._given = "".join(environ.get("WHYFLOW_KEY", "").split())
        self._key: _Key | None = None
        self._durable = bool(self._given)
        self._lock = threading.Lock()

    def seal(self, value: Json) -> str:
        """Encrypt a value as ASCII text. The key is on disk before this returns."""
        self.prepare()
        key, nonce = self._load(), os.urandom(_NONCE)
        plain = to_stored(value).encode()
        sealed = key.cipher.encrypt(nonce, plain, key.prefix.encode())
        return key.prefix + base64.b64encode(nonce + sealed).decode()

    def prepare(self) -> None:
        """Make the key if there is none, and see that it is on disk."""
        if not self._durable:
            self._settle_file()

    def sign(self, text: str) -> str:
        """Hexadecimal digits that only this key gives for a text. Raises KeyUnavailable."""
        return hmac.new(self._load().signing, text.encode(), "sha256").hexdigest()

    def unseal(self, token: str) -> Json:
        """The value that was sealed. Raises KeyUnavailable if it can't be had."""
        from cryptography.exceptions import InvalidTag

        if not token.startswith(f"{_VERSION}."):
            raise KeyUnavailable(
                "A value is sealed in a form that this release doesn't know.", "Upgrade whyflow."
            )
        key = self._load()
        if not token.startswith(key.prefix):
            source = "WHYFLOW_KEY" if self._given else f"The key in {self._file}"
            raise KeyUnavailable(f"{source} is not the key that sealed this value.", self._hint())
        try:
            data = base64.b64decode(token.removeprefix(key.prefix))
            plain = key.cipher.decrypt(data[:_NONCE], data[_NONCE:], key.prefix.encode())
        except (InvalidTag, ValueError):
            raise KeyUnavailable(
                "A sealed value is damaged.", "Restore the database from a backup."
            ) from None
        return from_stored(plain.decode(errors="surrogatepass"))

    def _hint(self) -> str:
        if self._given:
            return f"Set WHYFLOW_KEY to the key that the run used, or unset it to use {self._file}."
        return f"Set WHYFLOW_KEY to the key that the run used, or put its key file back at {self._file}."

    def _load(self) -> _Key:
        with self._lock:
            self._key = self._key or _Key(self._given or self._read_file())
            return self._key

    def _read_file(self) -> str:
        try:
            text = "".join(self._file.read_text(encoding="utf-8-sig", errors="replace").split())
        except FileNotFoundError:
            message = f"There is no key for sealed values: WHYFLOW_KEY is unset and {self._file} is missing."
            raise KeyUnavailable(message, self._hint()) from None
        except OSError as error:
            raise KeyUnavailable(
                f"The key file {self._file} can't be read: {error.strerror}.", self._hint()
            ) from None
        if not text:
            raise KeyUnavailable(f"The key file {self._file} is empty.", self._hint())
        return text

    def _settle_file(self) -> None:
        try:
            if not self._file.exists():
                _create(self._file)
            # Also when another process made the file: it may not have got this far.
            _sync_folder(self._file.parent)
        except OSError as error:
            message = f"The key file {self._file} can't be made: {error.strerror}."
            raise KeyUnavailable(message, "Make its folder writable, or set WHYFLOW_KEY.") from None
        self._durable = True


class _Key:
    def __init__(self, text: str) -> None:
        from cryptography.hazmat.primitives.ciphers.aead import AESGCM

        # A phrase that a person chose is stretched against guessing. A generated key has no need of it.
        rounds = 1 if text.startswith(_GENERATED) and len(text) == len(_GENERATED) + 64 else _ROUNDS
        key = hashlib.pbkdf2_hmac("sha256", text.encode(errors="surrogateescape"), b"whyflow vault", rounds)
        self.cipher = AESGCM(key)
        self.signing = hmac.digest(key, b"signing", "sha256")
        self.prefix = f"{_VERSION}.{hashlib.sha256(b'key id' + key).hexdigest()[:8]}."


def _create(path: Path) -> None:
    """Give a whole key, for its owner only, the name `path`, unless another process did so first."""
    import tempfile

    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile("w", dir=path.parent, prefix=f".{path.name}-") as draft:
        draft.write(f"{_GENERATED}{os.urandom(32).hex()}\n")
        draft.flush()
        os.fsync(draft.fileno())
        with contextlib.suppress(FileExistsError):
            os.link(draft.name, path)


def _sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
