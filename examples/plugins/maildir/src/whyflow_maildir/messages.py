"""Delivering to a Maildir in two stages, so that the mailbox itself tells how far a delivery got.

A message is written as a draft, which mail readers ignore, and then renamed into new/. Just before that
rename, an empty receipt is made. So a message was delivered if its receipt is there and its draft is
not, whatever a reader has done with it since.
"""

from __future__ import annotations

import hashlib
import os
from email.message import EmailMessage
from email.utils import formatdate
from pathlib import Path

# Not tmp/, which mail servers clear: a draft that vanished would count as delivered.
_DRAFTS = "whyflow-drafts"
_RECEIPTS = "whyflow-receipts"


def name_for(run: str, key: str) -> str:
    """A business key may hold any text, and a later run may use it again once it is forgotten."""
    return hashlib.sha256(f"{run} {key}".encode(errors="replace")).hexdigest()[:32]


def message_id(name: str) -> str:
    return f"<{name}@whyflow.invalid>"


def prepare(maildir: Path, name: str, sender: str, *, to: str, subject: str, text: str) -> Path:
    """Write the draft, which no reader sees yet."""
    message = EmailMessage()
    message["From"], message["To"], message["Subject"] = sender, to, subject
    message["Date"], message["Message-ID"] = formatdate(), message_id(name)
    message.set_content(text)
    for folder in ("", "tmp", "new", "cur", _DRAFTS, _RECEIPTS):
        (maildir / folder).mkdir(mode=0o700, parents=True, exist_ok=True)
    draft = maildir / _DRAFTS / name
    draft.write_bytes(message.as_bytes())
    _sync(draft, draft.parent, maildir)
    return draft


def hand_in(draft: Path) -> None:
    maildir = draft.parents[1]
    (maildir / _RECEIPTS / draft.name).touch()
    _sync(maildir / _RECEIPTS)
    draft.rename(maildir / "new" / draft.name)
    _sync(maildir / "new", draft.parent)


def was_delivered(maildir: Path, name: str) -> bool:
    return (maildir / _RECEIPTS / name).exists() and not (maildir / _DRAFTS / name).exists()


def _sync(*paths: Path) -> None:
    for path in paths:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
