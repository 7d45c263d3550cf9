"""The `http` step, and HTTP connections whose tools are declared by hand or read from OpenAPI."""

from __future__ import annotations

import whyflow

whyflow_api = 1


@whyflow.hookimpl
def whyflow_node_types() -> list[whyflow.Deferred[whyflow.NodeType]]:
    return [whyflow.Deferred(["http"], _node_types)]


def _node_types() -> list[whyflow.NodeType]:
    from whyflow_http_toolkit.node import NODE_TYPE

    return [NODE_TYPE]


@whyflow.hookimpl
def whyflow_connectors() -> list[whyflow.Deferred[whyflow.Connector]]:
    return [whyflow.Deferred(["http"], _connectors)]


def _connectors() -> list[whyflow.Connector]:
    from whyflow_http_toolkit.connection import CONNECTOR

    return [CONNECTOR]


@whyflow.hookimpl
def whyflow_failure_codes() -> list[whyflow.FailureCode]:
    return [
        whyflow.FailureCode("api_error", "outside"),
        whyflow.FailureCode("auth_failed", "outside"),
        whyflow.FailureCode("unreachable", "passing"),
        whyflow.FailureCode("rate_limited", "passing"),
    ]


@whyflow.hookimpl
def whyflow_call_command(call: whyflow.Call) -> str | None:
    from whyflow_http_toolkit.curl import curl

    return curl(call)


@whyflow.hookimpl
def whyflow_explain_failure(failure: whyflow.FailureRecord) -> whyflow.Explanation | None:
    from whyflow_http_toolkit.explanations import explain

    return explain(failure)
