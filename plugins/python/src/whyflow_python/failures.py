"""What a call's bad end means: whether its outcome is known, and the words for it."""

from __future__ import annotations

import signal

import whyflow
from whyflow_python.config import Python

_DEATHS: dict[int, str] = {
    signal.SIGKILL: "Something outside whyflow killed it, most often for using too much memory.",
    signal.SIGSEGV: "Compiled code crashed. The detail shows where Python was at the time.",
    signal.SIGABRT: "Compiled code gave up. The detail shows where Python was at the time.",
}
_PACKAGES = {"yaml": "PyYAML", "PIL": "pillow", "sklearn": "scikit-learn", "bs4": "beautifulsoup4"}


def not_started(message: str, field: tuple[str, ...] = (), gist: str = "") -> whyflow.Failure:
    fix = "Check that the interpreter is Python 3.9 or later, and that it can be run with this env."
    return whyflow.Failure("python_not_started", message, sent=False, fix=fix, field=field, gist=gist)


def exit_words(code: int, stderr: str) -> tuple[str, str]:
    """A message and its gist. `stderr` must have been masked, since it is cut here."""
    how = (
        f"was ended by signal {-code} ({signal.strsignal(-code)})" if code < 0 else f"exited with code {code}"
    )
    end = last_lines(stderr, 6, 600)
    message = f"Python {how}" + (f". The end of stderr:\n{end}" if end else ", with nothing on stderr.")
    return message, whyflow.printed_gist(f"Python {how}.", end)


def died(code: int, stderr: str, config: Python) -> whyflow.Failure:
    if code < 0:
        fix = _DEATHS.get(-code, "Find out what sent the signal.")
    else:
        fix = "Something ended the process before the function returned, such as os._exit. Return or raise."
    message, gist = exit_words(code, stderr)
    return whyflow.Failure(
        "python_died",
        message,
        gist=gist,
        # As with a script, only an exit code of its own choice says that it failed.
        sent=True if 0 < code <= 128 else None,
        fix=fix,
        detail=last_lines(stderr, 60, 8000),
        field=_field(config),
    )


def reported(fault: whyflow.Json, stderr: str, config: Python, ctx: whyflow.Context) -> whyflow.Failure:
    """The failure for a fault that the worker describes."""
    message, kind = _masked(fault["message"], ctx), fault["kind"]
    message = message if len(message) <= 1000 else f"{message[:1000]}…"
    if kind == "raised":
        return _raised(fault, message, _lost_an_answer(fault, stderr, ctx), config, ctx)
    if kind == "missing":
        fix = whyflow.suggestion(fault["name"], fault["known"]) or "Correct function, or define it."
        return whyflow.Failure("function_missing", message, sent=False, fix=fix, field=("function",))
    if kind == "arguments":
        fix = "Make the names in args those of the function's parameters."
        return whyflow.Failure(
            "arguments_invalid", message, sent=False, retry="never", fix=fix, field=("args",)
        )
    if kind == "large":
        fix = "Write the data to a file in $WHYFLOW_ARTIFACTS, or raise limits.value_size in the settings."
        return whyflow.Failure(
            "limit_exceeded", message, done=True, retry="never", fix=fix, field=_field(config)
        )
    return result_invalid(message, fault["fix"], config, done=fault["ran"])


def result_invalid(message: str, fix: str, config: Python, *, done: bool = True) -> whyflow.Failure:
    return whyflow.Failure(
        "result_invalid", message, sent=True, done=done, retry="never", fix=fix, field=_field(config)
    )


def _lost_an_answer(fault: whyflow.Json, stderr: str, ctx: whyflow.Context) -> bool:
    keyed = ctx.has_business_key
    statuses = (whyflow.status_leaves_doubt(each, business_key=keyed) for each in fault["statuses"])
    curls = (
        whyflow.curl_leaves_doubt(each["code"], each["command"], each["stderr"] or stderr, business_key=keyed)
        for each in fault["exits"]
    )
    return fault["unanswered"] or any(statuses) or any(curls)


def _raised(
    fault: whyflow.Json, message: str, unanswered: bool, config: Python, ctx: whyflow.Context
) -> whyflow.Failure:
    places = fault["places"]
    if module := fault["module"]:
        fix = f"Name its package, as in requires: [{_PACKAGES.get(module, module)}], or mend the import."
    elif fault["disk_full"]:
        fix = "The disk is full. Free some space, then retry."
    elif fault["killed"]:
        fix = "A process that it started was killed, most often for taking too much time or memory."
    elif unanswered:
        fix = "This means that a request may have arrived, and got no clear answer."
    else:
        fix = f"Mend {places[0][0] if places else 'the code'}, or what it was given."
    for index, (place, line) in enumerate(places):
        message += f"\n{'Called from' if index else 'At'} {place}: {_masked(line, ctx)[:200]}".removesuffix(
            ": "
        )
    return whyflow.Failure(
        "python_error",
        message,
        sent=None if fault["killed"] or unanswered else True,
        fix=fix,
        detail=_shortened(_masked(fault["traceback"], ctx)),
        field=_field(config),
    )


def _field(config: Python) -> tuple[str]:
    return ("code",) if config.function is None else ("function",)


def _masked(text: str, ctx: whyflow.Context) -> str:
    return whyflow.to_text(ctx.mask(text))


def _shortened(text: str) -> str:
    return text if len(text) <= 12000 else f"{text[:6000]}\n…\n{text[-6000:]}"


def last_lines(text: str, lines: int, size: int) -> str:
    last = "\n".join(text.strip().rsplit("\n", lines)[-lines:])
    return last if len(last) <= size else "…" + last[-size:]
