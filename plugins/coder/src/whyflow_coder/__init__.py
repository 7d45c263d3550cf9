"""Durable coding agents for whyflow, through the Agent Client Protocol."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

import whyflow

if TYPE_CHECKING:
    from whyflow_coder.config import Coder


whyflow_api = 1

# Each failure brings its own fix.
_TITLES = {
    "coder_missing": "The coding agent can't be started",
    "coder_auth_failed": "The coding agent could not sign in",
    "coder_rate_limited": "The coding agent met a rate limit",
    "coder_crashed": "The coding agent broke off",
    "coder_silent": "The coding agent hung",
    "coder_failed": "The coding agent reported an error",
    "coder_gave_up": "The coding agent did not finish",
    "coder_output_invalid": "The coding agent's result doesn't fit the schema",
    "approval_skipped": "The coding agent acted without asking",
    "git_failed": "git failed",
}
_OUTSIDE = ("coder_auth_failed", "approval_expired")
_PASSING = ("coder_rate_limited", "coder_crashed", "coder_silent", "coder_failed")


@whyflow.hookimpl
def whyflow_node_types() -> list[whyflow.Deferred[whyflow.NodeType]]:
    return [whyflow.Deferred(["coder"], _node_types)]


def _node_types() -> list[whyflow.NodeType]:
    from whyflow_coder.config import Coder, check_coder

    coder = whyflow.NodeType(
        "coder",
        Coder,
        _run,
        effect="managed",
        retry=whyflow.Retry(4, renew_after=15 * 60),
        main_field="prompt",
        check=check_coder,
        simulate=_simulate,
        starts_processes=True,
    )
    return [coder]


@whyflow.hookimpl
def whyflow_connectors() -> list[whyflow.Deferred[whyflow.Connector]]:
    return [whyflow.Deferred(["acp"], _connectors)]


def _connectors() -> list[whyflow.Connector]:
    from whyflow_coder.config import AcpConfig, AcpConnection

    rests: dict[str, float] = {}
    return [whyflow.Connector("acp", AcpConfig, partial(AcpConnection, rests), honours_account=True)]


@whyflow.hookimpl
def whyflow_failure_codes() -> list[whyflow.FailureCode]:
    return [
        *(whyflow.FailureCode(code, "outside") for code in _OUTSIDE),
        *(whyflow.FailureCode(code, "passing") for code in _PASSING),
    ]


@whyflow.hookimpl
def whyflow_explain_failure(failure: whyflow.FailureRecord) -> whyflow.Explanation | None:
    title = _TITLES.get(failure.code)
    return whyflow.Explanation(title) if title else None


def _simulate(config: Coder) -> whyflow.Json:
    return {"answer": "", "data": None, "files": [], "patch": None, "base": None}


def _run(config: Coder, ctx: whyflow.Context) -> whyflow.Json:
    from importlib.util import find_spec

    if find_spec("acp") is None:
        message = "coder needs the package agent-client-protocol, which is not installed."
        fix = 'Run: pip install "agent-client-protocol>=1.2,<2"'
        raise whyflow.Failure("coder_missing", message, fix=fix, retry="never")
    from whyflow_coder.step import run_coder

    return run_coder(config, ctx)
