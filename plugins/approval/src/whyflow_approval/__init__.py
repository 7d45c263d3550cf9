"""Approvals and questions for whyflow."""

from __future__ import annotations

import whyflow

whyflow_api = 1

_EXPLANATIONS = {
    "approval_rejected": whyflow.Explanation(
        "A person rejected the request",
        "The steps that it guards did not run. If the objection has been met, a retry asks again.",
    ),
    "approval_expired": whyflow.Explanation(
        "Nobody decided in time",
        "The steps that it guards did not run. A retry asks again. Raise expires, or remove it "
        "to wait without limit. whyflow pending lists what is waiting for a person.",
    ),
    "question_declined": whyflow.Explanation(
        "A person declined to answer",
        "A retry asks again. To go on without an answer, give the step on_error: continue.",
    ),
    "question_expired": whyflow.Explanation(
        "Nobody answered in time",
        "A retry asks again. Raise expires, or remove it to wait without limit. "
        "whyflow pending lists what is waiting for a person.",
    ),
}


@whyflow.hookimpl
def whyflow_node_types() -> list[whyflow.Deferred[whyflow.NodeType]]:
    return [whyflow.Deferred(["approval", "ask"], _node_types)]


def _node_types() -> list[whyflow.NodeType]:
    from whyflow_approval.nodes import Approval, Ask, approve, ask, check_approval, check_ask

    return [
        whyflow.NodeType(
            "approval",
            Approval,
            approve,
            effect="none",
            main_field="title",
            check=check_approval,
            gate=True,
            honours_account=True,
        ),
        whyflow.NodeType(
            "ask", Ask, ask, effect="none", main_field="title", check=check_ask, honours_account=True
        ),
    ]


@whyflow.hookimpl
def whyflow_failure_codes() -> list[whyflow.FailureCode]:
    return [
        whyflow.FailureCode("approval_rejected", "refusal"),
        whyflow.FailureCode("approval_expired", "outside"),
        whyflow.FailureCode("question_declined", "outside"),
        whyflow.FailureCode("question_expired", "outside"),
    ]


@whyflow.hookimpl
def whyflow_explain_failure(failure: whyflow.FailureRecord) -> whyflow.Explanation | None:
    return _EXPLANATIONS.get(failure.code)
