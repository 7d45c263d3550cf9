"""Durable LLM agents for whyflow, with connections to models and MCP servers."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

import whyflow

if TYPE_CHECKING:
    from whyflow_agent.config import Agent

whyflow_api = 1


def _run(config: Agent, ctx: whyflow.Context) -> whyflow.Json:
    from whyflow_agent.conversation import run_agent

    return run_agent(config, ctx)


@whyflow.hookimpl
def whyflow_node_types() -> list[whyflow.Deferred[whyflow.NodeType]]:
    return [whyflow.Deferred(["agent"], _node_types)]


def _node_types() -> list[whyflow.NodeType]:
    from whyflow_agent.checks import check_agent
    from whyflow_agent.config import Agent

    retry = whyflow.Retry(4, renew_after=15 * 60)
    return [
        whyflow.NodeType(
            "agent",
            Agent,
            _run,
            effect="managed",
            retry=retry,
            main_field="prompt",
            check=check_agent,
            honours_account=True,
        )
    ]


@whyflow.hookimpl
def whyflow_connectors() -> list[whyflow.Deferred[whyflow.Connector]]:
    return [whyflow.Deferred(["openai", "anthropic", "mcp"], _connectors)]


def _connectors() -> list[whyflow.Connector]:
    from whyflow_agent.checks import check_model_connection
    from whyflow_agent.keys import Rests
    from whyflow_agent.mcp_config import McpConfig
    from whyflow_agent.mcp_connection import McpConnection, check_mcp
    from whyflow_agent.models import ModelConfig, ModelConnection
    from whyflow_agent.protocols import BASE_URLS

    rests = Rests()
    models = [
        whyflow.Connector(
            name,
            ModelConfig,
            partial(ModelConnection, name, rests),
            partial(check_model_connection, name),
            honours_account=True,
        )
        for name in BASE_URLS
    ]
    return [
        *models,
        whyflow.Connector(
            "mcp", McpConfig, McpConnection, check_mcp, remote_tools=True, honours_account=True
        ),
    ]


@whyflow.hookimpl
def whyflow_failure_codes() -> list[whyflow.FailureCode]:
    return [
        whyflow.FailureCode("approval_expired", "outside"),
        whyflow.FailureCode("question_expired", "outside"),
        whyflow.FailureCode("llm_auth_failed", "outside"),
        whyflow.FailureCode("llm_empty_answer", "outside"),
        whyflow.FailureCode("llm_quota_exhausted", "outside"),
        whyflow.FailureCode("llm_provider_error", "passing"),
        whyflow.FailureCode("llm_rate_limited", "passing"),
        whyflow.FailureCode("llm_unreachable", "passing"),
        whyflow.FailureCode("mcp_unavailable", "passing"),
    ]


@whyflow.hookimpl
def whyflow_explain_failure(failure: whyflow.FailureRecord) -> whyflow.Explanation | None:
    from whyflow_agent.explanations import explain

    return explain(failure)
