"""How a call went wrong, as data for the engine to word."""

from __future__ import annotations

import errno
import os
import traceback
from typing import Any

from .causes import outcomes_in
from .freshness import is_users

CODE_FILE = "<code>"
_OURS = os.path.dirname(__file__) + os.sep


class BadCall(Exception):
    """A fault that the worker itself has found."""

    def __init__(self, kind: str, message: str, **facts: object) -> None:
        self.facts = {"kind": kind, "message": message, **facts}


def describe(error: BaseException, folder: str) -> dict[str, Any]:
    if isinstance(error, BadCall):
        return error.facts
    told = traceback.TracebackException.from_exception(error)
    frames = [each for each in told.stack if not each.filename.startswith((_OURS, "<frozen importlib"))]
    own = [index for index, each in enumerate(frames) if is_users(each.filename)]
    told.stack[:] = frames[own[0] :] if own else frames
    places = [_place(frames[at].filename, frames[at].lineno, frames[at].line, folder) for at in reversed(own)]
    message = "".join(told.format_exception_only()).strip()
    if isinstance(error, SyntaxError) and error.filename and error.lineno and is_users(error.filename):
        message = f"{type(error).__name__}: {error.msg}"
        places.insert(0, _place(error.filename, error.lineno, error.text, folder))
    return {
        "kind": "raised",
        "message": message,
        "places": places[:5],
        "traceback": "".join(told.format()),
        "module": isinstance(error, ModuleNotFoundError) and (error.name or "").partition(".")[0],
        "disk_full": isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT),
        **outcomes_in(error),
    }


def _place(file: str, number: int | None, line: str | None, folder: str) -> tuple[str, str]:
    name = file.removeprefix(folder + os.sep)
    return f"line {number} of the code" if file == CODE_FILE else f"{name}, line {number}", (
        line or ""
    ).strip()
