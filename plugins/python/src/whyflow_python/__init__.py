"""Python steps for whyflow."""

from __future__ import annotations

from typing import TYPE_CHECKING

import whyflow

if TYPE_CHECKING:
    from whyflow_python.config import Python

whyflow_api = 1

# Each failure brings its own fix, which depends on what the code did.
_TITLES = {
    "python_error": "The Python code raised an exception",
    "python_died": "The Python process died",
    "python_not_started": "Python could not be started",
    "function_missing": "The function is missing",
    "result_invalid": "The code ran, but its result isn't JSON",
    "install_failed": "Its packages could not be installed",
    "uv_missing": "uv is not installed",
}


@whyflow.hookimpl
def whyflow_node_types() -> list[whyflow.Deferred[whyflow.NodeType]]:
    return [whyflow.Deferred(["python"], _node_types)]


def _node_types() -> list[whyflow.NodeType]:
    from whyflow_python.config import Python

    return [whyflow.NodeType("python", Python, _run, main_field="code", check=_check, starts_processes=True)]


@whyflow.hookimpl
def whyflow_failure_codes() -> list[whyflow.FailureCode]:
    return [whyflow.FailureCode("uv_missing", "outside")]


@whyflow.hookimpl
def whyflow_explain_failure(failure: whyflow.FailureRecord) -> whyflow.Explanation | None:
    title = _TITLES.get(failure.code)
    return whyflow.Explanation(title) if title else None


def _check(written: whyflow.Json, checker: whyflow.Checker) -> None:
    from whyflow_python.checks import check

    check(written, checker)


def _run(config: Python, ctx: whyflow.Context) -> whyflow.Json:
    from whyflow_python.step import run

    return run(config, ctx)
