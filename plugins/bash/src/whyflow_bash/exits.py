"""What a script's bad end means: whether its outcome is known, and the words for it."""

from __future__ import annotations

import os
import signal

import whyflow
from whyflow_bash.config import Bash
from whyflow_bash.line_ends import line_end_advice
from whyflow_bash.unset import Unset, find_unset

# What `timeout` exits with once it has sent its command a signal.
_TIMED_OUT = 124

# By exit code. A shell reports death by a signal as 128 plus its number.
_FIXES = {
    _TIMED_OUT: "Find out why the command took so long, or give it more time.",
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
_ON_STDOUT = "Mend what stdout reports. If that is no error, start with set -x to see which command failed."
_SIGNALLED = "Find out what sent the signal. If the script chose this code itself, choose one below 124."

# As an exit code, these are no sign of a kill: SIGPIPE ends a pipeline early, and the others end nothing.
_HARMLESS = (signal.SIGPIPE, signal.SIGCHLD, signal.SIGCONT, signal.SIGURG, signal.SIGWINCH)


def script_failed(code: int, stdout: str, stderr: str, config: Bash, ctx: whyflow.Context) -> whyflow.Failure:
    """Both streams must have been masked, since they are cut here."""
    killer, ends = _killer(code), {"stdout": _end(stdout, 6, 600), "stderr": _end(stderr, 6, 600)}
    # Test runners and linters report on stdout, whatever warnings they put on stderr.
    quoted = "".join(f"\nThe end of {name}:\n{end}" for name, end in ends.items() if end)
    message = f"The script {_how(code, killer)}" + (
        f". {quoted[1:]}" if quoted else ", with nothing on stderr."
    )
    gist = whyflow.printed_gist(f"The script {_how(code, killer)}.", *ends.values())
    unanswered = whyflow.curl_leaves_doubt(code, config.script, stderr, business_key=ctx.has_business_key)
    if killer:
        fix = _FIXES.get(128 + killer if code < 0 else code, _SIGNALLED)
    elif unanswered:
        fix = f"From curl, code {code} means that a request may have arrived, and got no clear answer."
    elif advice := line_end_advice(stderr, ctx.folder / os.path.expanduser(config.cwd)):
        fix = advice
    elif unset := find_unset(stderr, config, ctx.step):
        message, fix, gist = f"{unset.cause} {message}", unset.fix(config), unset.cause
    else:
        fix = _fix(code, ends["stdout"], ends["stderr"], ctx)
    # A script that was killed never said how far it got.
    sent = None if killer or unanswered else True
    return _failure(message, fix, stderr if ends["stderr"] else stdout, sent=sent, gist=gist)


def went_on(unset: Unset, stderr: str, config: Bash) -> whyflow.Failure:
    """For a slip whose exit code bash drops, as in `echo "$(cat $FIEL)"`."""
    message = f"{unset.cause} That stopped only a subshell, and the script ran to its end without the value."
    failure = _failure(message, f"Check what it did. {unset.fix(config)}", stderr, sent=True)
    failure.done, failure.retry = True, "never"
    return failure


def _failure(message: str, fix: str, printed: str, *, sent: bool | None, gist: str = "") -> whyflow.Failure:
    detail = _end(printed, lines=60, size=8000)
    return whyflow.Failure(
        "script_failed", message, sent=sent, fix=fix, detail=detail, gist=gist, field=("script",)
    )


def _killer(code: int) -> int | None:
    """The signal that ended the script or its command. A plain `exit 137` can't be told from that."""
    if code < 0:
        return -code
    if code == _TIMED_OUT:
        return signal.SIGTERM
    return code - 128 if 0 < code - 128 < signal.NSIG and code - 128 not in _HARMLESS else None


def _how(code: int, killer: int | None) -> str:
    if killer is None:
        return f"exited with code {code}"
    if code == _TIMED_OUT:
        return f"exited with code {code}, which means that timeout ended a command"
    ended = f"was ended by signal {killer} ({signal.strsignal(killer) or 'unnamed'})"
    return ended if code < 0 else f"exited with code {code}, which means that a command {ended}"


def _fix(code: int, stdout: str, stderr: str, ctx: whyflow.Context) -> str:
    if "/dev/tty" in stderr or "a terminal is required" in stderr:
        return _NO_TERMINAL
    if code in _FIXES:
        return _FIXES[code]
    advice = "Mend what it reports." if stderr else _ON_STDOUT if stdout else _SILENT
    return f"{advice} To read all that it printed: whyflow logs {ctx.run_id} {ctx.step}"


def _end(text: str, lines: int, size: int) -> str:
    last = "\n".join(text.strip().rsplit("\n", lines)[-lines:])
    return last if len(last) <= size else "…" + last[-size:]
