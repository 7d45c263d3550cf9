"""Shell steps for whyflow."""

from __future__ import annotations

from typing import TYPE_CHECKING

import whyflow

if TYPE_CHECKING:
    from pathlib import Path

    from whyflow_bash.config import Bash

whyflow_api = 1

# Each failure brings its own fix, which depends on what the script did.
_TITLES = {
    "script_failed": "The script failed",
    "script_not_started": "The script could not be started",
    "bash_missing": "bash is not installed",
    "output_invalid": "The script ran, but its output isn't JSON",
}


@whyflow.hookimpl
def whyflow_node_types() -> list[whyflow.Deferred[whyflow.NodeType]]:
    return [whyflow.Deferred(["bash"], _node_types)]


def _node_types() -> list[whyflow.NodeType]:
    from whyflow_bash.config import Bash, check

    node = whyflow.NodeType(
        "bash", Bash, _run, main_field="script", check=check, starts_processes=True, early_program=_early
    )
    return [node]


@whyflow.hookimpl
def whyflow_failure_codes() -> list[whyflow.FailureCode]:
    return [whyflow.FailureCode("bash_missing", "outside")]


@whyflow.hookimpl
def whyflow_hints() -> list[whyflow.Hint]:
    habits = ("run", "script", "shell", "command")
    return [
        *(whyflow.Hint("node type", key, "For a script, write bash: COMMAND.") for key in habits),
        whyflow.Hint("workflow key", "env", "For every script, write defaults: {bash: {env: ...}}."),
    ]


@whyflow.hookimpl
def whyflow_explain_failure(failure: whyflow.FailureRecord) -> whyflow.Explanation | None:
    title = _TITLES.get(failure.code)
    return whyflow.Explanation(title) if title else None


def _early(config: Bash, step: str, artifacts: Path) -> whyflow.Program | None:
    from whyflow_bash.launch import early_program

    return early_program(config, step, artifacts)


def _run(config: Bash, ctx: whyflow.Context) -> whyflow.Json:
    from whyflow_bash.step import run

    return run(config, ctx)
