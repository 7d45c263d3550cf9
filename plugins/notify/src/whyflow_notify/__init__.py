"""The `notify` step, and connections to mail, chat and webhooks."""

from __future__ import annotations

import whyflow

whyflow_api = 1

_TITLES = {
    "message_refused": "The service refused the message",
    "message_in_doubt": "The message may or may not have been sent",
    "notifier_unreachable": "The service could not be reached",
    "notifier_busy": "The service can't take the message now",
    "notifier_unusable": "The connection can't send messages",
}


@whyflow.hookimpl
def whyflow_node_types() -> list[whyflow.Deferred[whyflow.NodeType]]:
    return [whyflow.Deferred(["notify"], _node_types)]


def _node_types() -> list[whyflow.NodeType]:
    from whyflow_notify.node import NODE_TYPE

    return [NODE_TYPE]


@whyflow.hookimpl
def whyflow_connectors() -> list[whyflow.Deferred[whyflow.Connector]]:
    return [whyflow.Deferred(["notify"], _connectors)]


def _connectors() -> list[whyflow.Connector]:
    from whyflow_notify.connection import CONNECTOR

    return [CONNECTOR]


@whyflow.hookimpl
def whyflow_failure_codes() -> list[whyflow.FailureCode]:
    return [
        whyflow.FailureCode("message_refused", "outside"),
        whyflow.FailureCode("notifier_unreachable", "passing"),
        whyflow.FailureCode("notifier_busy", "passing"),
        whyflow.FailureCode("notifier_unusable", "outside"),
    ]


@whyflow.hookimpl
def whyflow_explain_failure(failure: whyflow.FailureRecord) -> whyflow.Explanation | None:
    title = _TITLES.get(failure.code)
    return whyflow.Explanation(title) if title else None
