"""Titles and remedies for this plugin's failures."""

from __future__ import annotations

import whyflow
from whyflow import Explanation

_READ_IT = "Read what it did with whyflow conversation RUN {step}."

_OWN = {
    "llm_output_invalid": Explanation(
        "The model gave no usable answer",
        f"{_READ_IT} If its replies were cut off, raise max_tokens on the connection. Otherwise say more "
        "about the result in the prompt, simplify output_schema, or use a stronger model.",
    ),
    "llm_empty_answer": Explanation(
        "The model kept answering with nothing",
        "This is usually a fault at the provider, so try again later. On your own server, check the "
        "model's chat template.",
    ),
    "llm_refused": Explanation(
        "The model refused the task",
        f"{_READ_IT} The model or the provider's filter objected to the prompt or to a tool's result. The "
        "same words are likely to be refused again, so change them or the model.",
    ),
    "goal_not_met": Explanation(
        "The agent could not reach its goal",
        f"{_READ_IT} Give it the tool or the facts that it lacked, or let it ask a person with ask: true.",
    ),
    "turns_exhausted": Explanation(
        "The agent ran out of turns",
        f"{_READ_IT} If it was getting somewhere, raise max_turns. If it went in circles, narrow the task.",
    ),
    "budget_exceeded": Explanation(
        "The agent used up its budget",
        "Raise budget_usd, or use a cheaper model. Every turn pays for the whole conversation again, so "
        "large tool results cost the most. A retry on the same version goes on with a fresh budget.",
    ),
    "price_unknown": Explanation(
        "A budget needs a known cost",
        "Give each model connection that it uses prices: {{input: 0.15, output: 0.6}}, in dollars per "
        "million tokens, or remove budget_usd.",
    ),
    "llm_auth_failed": Explanation(
        "The model server refused the API key",
        "Check the secret behind the connection's api_key, and that it belongs to the server at base_url. "
        "The environment takes precedence over .env.",
    ),
    "llm_rate_limited": Explanation(
        "The model server kept limiting requests",
        "Try again later, lower parallel or concurrency, or list more keys under api_key.",
    ),
    "llm_quota_exhausted": Explanation(
        "The model account has no credit left", "Add credit or raise the spending limit at the provider."
    ),
    "llm_request_rejected": Explanation(
        "The model server rejected the request",
        "After a 404, check the model's name and base_url, which ends in /v1 for type openai and not for "
        "anthropic. If the server asks for /v1/responses, set protocol: responses, and if the model takes "
        "no images, images: false. If the conversation is too long, lower max_result_size or split the task.",
    ),
    "llm_provider_error": Explanation(
        "The model server kept failing",
        "The fault is on its side: see the provider's status page or the server's log. To ride out longer "
        "outages, give the step a retry such as {{attempts: 8, delay: 10s}}.",
    ),
    "llm_unreachable": Explanation(
        "The model server could not be reached",
        "Check the connection's base_url, and that the server is running.",
    ),
    "llm_timeout": Explanation(
        "The model took too long to answer", "Raise the connection's timeout, or lower its max_tokens."
    ),
    "llm_response_invalid": Explanation(
        "The server's answer is not a model's reply",
        "Check that base_url leads to the API and not to a web page, and that type is its protocol. "
        "For openai it usually ends in /v1.",
    ),
    "mcp_unavailable": Explanation(
        "The MCP server is not available",
        "For a command, run it by hand in the workflow's folder; its arguments go under args, and it sees "
        "only the variables under env. For a url, check the address and the headers.",
    ),
    "mcp_tool_failed": Explanation(
        "The MCP tool reported an error",
        "See what was sent and what came back with whyflow calls RUN --failed.",
    ),
    "mcp_missing": Explanation("The MCP client is not installed"),
}

# The approval plugin raises these too, and words its own.
_WHEN_AN_AGENT_WAITED = {
    "approval_expired": Explanation(
        "Nobody decided on the agent's call in time",
        "The call was not sent. Raise expires, or remove it to wait without limit.",
    ),
    "question_expired": Explanation(
        "Nobody answered the agent in time", "Raise expires, or remove it to wait without limit."
    ),
}


def explain(failure: whyflow.FailureRecord) -> Explanation | None:
    if found := _OWN.get(failure.code):
        return Explanation(found.title, found.fix.format(step=failure.step))
    return _WHEN_AN_AGENT_WAITED.get(failure.code) if failure.field[:1] == ("agent",) else None
