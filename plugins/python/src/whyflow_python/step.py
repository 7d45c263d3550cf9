"""One attempt of a `python` step: from finding a worker process to an output or a failure."""

from __future__ import annotations

import contextlib
import os

import attrs

import whyflow
from whyflow_python import failures
from whyflow_python.config import Function, Python, locate
from whyflow_python.environments import interpreter_for

# The worker's folder becomes a package by itself, since that Python need not have whyflow.
_START = """\
import sys
sys.path[:] = filter(None, sys.path)
package = sys.modules["_whyflow_worker"] = type(sys)("_whyflow_worker")
package.__path__ = [sys.argv[1]]
from _whyflow_worker.serving import serve
serve(sys.argv[2:])
"""
_WORKER = os.path.join(os.path.dirname(__file__), "worker")


def run(config: Python, ctx: whyflow.Context) -> whyflow.Json:
    function = locate(config.function, str(ctx.folder)) if config.function else None
    with ctx.artifact_folder() as folder:
        call = {
            "function": function and attrs.asdict(function),
            "code": config.code,
            "args": ctx.with_paths(config.args),
            "max_size": ctx.max_size,
        }
        with _ready_worker(config, function, ctx) as worker:
            call["variables"] = worker.variables | {"WHYFLOW_ARTIFACTS": str(folder)}
            answer = worker.ask(whyflow.json_text(call, ascii=True).encode() + b"\n")
            # The first byte says whether the worker can serve another step.
            if answer and answer.startswith(b"+"):
                worker.keep()
                code = 0
            else:
                code = worker.wait()
        if worker.stopped:
            ctx.raise_if_stopped()
        return _output(answer, code, worker, config, ctx)


def _output(
    answer: bytes | None, code: int, worker: whyflow.Process, config: Python, ctx: whyflow.Context
) -> whyflow.Json:
    try:
        outcome = whyflow.parse_json(answer[1:]) if answer else {}
    except ValueError as error:
        raise failures.result_invalid(f"In its result, {error}.", "Return that as text.", config) from None
    if "fault" in outcome:
        raise failures.reported(outcome["fault"], worker.masked_stderr(), config, ctx)
    if code or not outcome:
        raise failures.died(code, worker.masked_stderr(), config)
    return outcome["result"]


def _ready_worker(config: Python, function: Function | None, ctx: whyflow.Context) -> whyflow.Process:
    """A worker that has said that it is ready. None of the user's code runs here, so no write is in doubt."""
    roots = dict.fromkeys([function.root if function else str(ctx.folder), str(ctx.folder)])
    try:
        interpreter, its_folders = interpreter_for(config, function, ctx)
        program = whyflow.Program(
            [interpreter, "-c", _START, _WORKER, *roots],
            env=ctx.with_paths(config.env),
            cwd=config.cwd,
            stdin="socket",
            needs=whyflow.Sandbox(read=(_WORKER, *its_folders)),
        )
        is_first = True
        while not _is_ready(worker := ctx.start_process(program), config, ctx, may_be_dead=is_first):
            is_first = False
        return worker
    except OSError as error:
        raise failures.not_started(f"The system said: {error}") from None
    except whyflow.Failure as failure:
        failure.sent = False
        raise
    except Exception:
        raise
    except BaseException:
        # The engine is shutting down. Passing that on would leave in doubt a write that has not begun.
        message = "Its worker stopped before the code began."
        raise whyflow.Failure("python_not_started", message, sent=False, retry="free") from None


def _is_ready(worker: whyflow.Process, config: Python, ctx: whyflow.Context, *, may_be_dead: bool) -> bool:
    """A kept worker says no, and exits, if code that it has loaded was edited. Or it was just killed."""
    with contextlib.ExitStack() as stack:
        stack.enter_context(worker)
        if (answer := worker.ask(b"\n")) == b"ready\n" and not worker.stopped:
            stack.pop_all()
            return True
        code = worker.wait()
    ctx.raise_if_stopped()
    if answer != b"stale\n" and not (may_be_dead and code < 0):
        field = ("interpreter",) if config.interpreter else ()
        message, gist = failures.exit_words(code, worker.masked_stderr())
        raise failures.not_started(message, field, gist)
    return False
