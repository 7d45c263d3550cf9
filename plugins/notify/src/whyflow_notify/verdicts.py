"""What became of a message that Apprise couldn't send.

Apprise answers only yes or no. The rest is in its log, which it writes while it handles the exception. What
that leaves open is in doubt.
"""

from __future__ import annotations

import contextlib
import logging
import re
import smtplib
import sys
import traceback
from collections.abc import Iterator
from contextvars import ContextVar
from typing import NamedTuple
from urllib.parse import unquote

import whyflow

_STATUS = re.compile(r"error=([2-5]\d\d)\b")
_BEFORE_SENDING = {"connect", "_new_conn", "starttls", "login"}
_BUSY = (408, 429, 503)


class ServerFailed(whyflow.Failure):
    """The service may have failed after it sent the message. Under a business key, that is a doubt."""


class Entry(NamedTuple):
    level: int
    text: str
    error: BaseException | None


_account: ContextVar[list[Entry] | None] = ContextVar("account", default=None)


class _Listener(logging.Filter):
    """Takes the records of our messages out of the log, since they quote addresses and bodies."""

    def __init__(self, level: int) -> None:
        super().__init__()
        self._level = level

    def filter(self, record: logging.LogRecord) -> bool:
        if (account := _account.get()) is None:
            return record.levelno >= self._level
        account.append(Entry(record.levelno, record.getMessage(), sys.exception()))
        return False


_log = logging.getLogger("apprise")
_log.addFilter(_Listener(_log.getEffectiveLevel()))
_log.setLevel(logging.DEBUG)


@contextlib.contextmanager
def listening() -> Iterator[list[Entry]]:
    token = _account.set(account := list[Entry]())
    try:
        yield account
    finally:
        _account.reset(token)


def verdict(account: list[Entry], url: str) -> whyflow.Failure:
    warnings = [each for each in account if each.level >= logging.WARNING]
    errors = dict.fromkeys(each.error for each in account if each.error)
    matches = (_STATUS.search(each.text) for each in warnings if not each.error)
    statuses = [int(each[1]) for each in matches if each]
    failures = [*map(_of_error, errors), *map(_of_status, statuses)]
    said = " ".join(dict.fromkeys(each.text for each in warnings))
    if any(each.level == logging.INFO or each.text.startswith("SMTP recipient") for each in account):
        failure = _in_doubt(f"It reached only some of its recipients, or only in part. {said}")
    elif failures:
        failure = next((each for each in failures if each.sent is None), failures[0])
    else:
        failure = _in_doubt(said or "The service's answer was not understood.")
    words = _without_address(failure.message, url)
    is_unclear = any(whyflow.status_leaves_doubt(each, business_key=True) for each in statuses)
    kind = ServerFailed if is_unclear else whyflow.Failure
    return kind(failure.code, words, sent=failure.sent, retry=failure.retry)


def _of_status(status: int) -> whyflow.Failure:
    words = f"The service answered {status}."
    if status < 300 or whyflow.status_leaves_doubt(status):
        return _in_doubt(words)
    failure = _refused(words, busy=status in _BUSY)
    failure.too_fast = status == 429
    return failure


def _of_error(error: BaseException) -> whyflow.Failure:
    if isinstance(error, smtplib.SMTPRecipientsRefused):
        return _of_mail_server(*next(iter(error.recipients.values())))
    if isinstance(error, smtplib.SMTPResponseException) and error.smtp_code >= 400:
        return _of_mail_server(error.smtp_code, error.smtp_error)
    chain = list(_chain(error))
    # The words of the outer ones quote the address.
    reason = str(getattr(chain[-1], "strerror", None) or type(chain[-1]).__name__)
    if isinstance(error, smtplib.SMTPNotSupportedError):
        reason = str(error).rstrip(".")
    calls = {frame.f_code.co_name for each in chain for frame, _ in traceback.walk_tb(each.__traceback__)}
    if calls & _BEFORE_SENDING:
        return whyflow.Failure("notifier_unreachable", f"No connection was made: {reason}.", sent=False)
    return _in_doubt(f"No answer came after the message was sent: {reason}.")


def _of_mail_server(code: int, text: bytes | str) -> whyflow.Failure:
    words = text.decode(errors="replace") if isinstance(text, bytes) else text
    return _refused(f"The mail server answered {code} {words}", busy=code < 500)


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__ or error.__context__


def _refused(words: str, *, busy: bool) -> whyflow.Failure:
    if busy:
        return whyflow.Failure("notifier_busy", words, sent=True)
    return whyflow.Failure("message_refused", words, sent=True, retry="if_set")


def _in_doubt(words: str) -> whyflow.Failure:
    return whyflow.Failure("message_in_doubt", words)


def _without_address(text: str, url: str) -> str:
    """The engine hides the whole address, and a service may quote one token of it."""
    pieces = {
        form for each in re.split(r"[/:@?&=,]", url)[1:] for form in (each, unquote(each)) if len(form) > 5
    }
    for piece in sorted(pieces, key=len, reverse=True):
        text = text.replace(piece, whyflow.HIDDEN)
    return text
