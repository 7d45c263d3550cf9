"""Words for a script that exited with a failure."""

from __future__ import annotations

import signal

import whyflow

# By exit code. A shell reports death by a signal as 128 plus its number.
_FIXES = {
    126: "Code 126 means that a file can't be run. Make it executable with chmod +x, or run it with bash.",
    127: "Code 127 means that a command was not found. Check its spelling, install it, or add its folder "
    "to PATH. A script in the current folder needs ./ before its name.",
    128 + signal.SIGKILL: "Something outside whyflow killed it, most often for using too much memory.",
    128 + signal.SIGSEGV: "A program crashed. Run it by hand with the same input.",
    128 + signal.SIGPIPE: "Code 141 means that a command wrote to a pipe whose reader had left, as with "
    "| head or | grep -q, and pipefail counts that as a failure. Read all of it, as | sed -n 1,10p does, "
    "or write (COMMAND || true) | head.",
    128 + signal.SIGTERM: "Something outside whyflow asked it to stop. Find out what did.",
}
_NO_TERMINAL = "A script has no terminal to ask on. Pass the answer through env, stdin or an option."
_SILENT = (
    "A script stops at the first command that fails, even a grep that finds nothing or a false test. "
    "Add || true where that is fine, or start with set -x to see which command it was."
)


def script_failed(code: int, stderr: str, ctx: whyflow.Context) -> whyflow.Failure:
    """`stderr` must have been masked, since it is cut here."""
    how = (
        f"exited with code {code}" if code > 0 else f"was ended by signal {-code} ({signal.strsignal(-code)})"
    )
    end = _end(stderr, lines=6, size=600)
    message = (
        f"The script {how}. The end of stderr:\n{end}"
        if end
        else f"The script {how}, with nothing on stderr."
    )
    return whyflow.Failure(
        "script_failed",
        message,
        sent=True,
        fix=_fix(code if code > 0 else 128 - code, end, ctx),
        detail=_end(stderr, lines=60, size=8000),
        field=("script",),
    )


def _fix(code: int, stderr: str, ctx: whyflow.Context) -> str:
    if "/dev/tty" in stderr or "a terminal is required" in stderr:
        return _NO_TERMINAL
    if code in _FIXES:
        return _FIXES[code]
    advice = "Mend what stderr reports." if stderr else _SILENT
    return f"{advice} To read all that it printed: whyflow logs {ctx.run_id} {ctx.step}"


def _end(text: str, lines: int, size: int) -> str:
    last = "\n".join(text.strip().rsplit("\n", lines)[-lines:])
    return last if len(last) <= size else "…" + last[-size:]
