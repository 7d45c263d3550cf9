"""Chat Completions, the protocol of OpenAI and of most model servers."""

from __future__ import annotations

from typing import Any

import attrs

from whyflow import Json, to_text
from whyflow_agent.messages import (
    Ending,
    Message,
    Reply,
    Request,
    ToolCall,
    ToolMessage,
    Usage,
    UserMessage,
    json_or_text,
    wire_name,
)

_ENDINGS: dict[str, Ending] = {"length": "cut", "content_filter": "refused"}
# Some compatible servers refuse the next turn unless the reasoning behind a tool call comes back.
_REASONING = ("reasoning_content", "reasoning_details")


class OpenAI:
    base_url = "https://api.openai.com/v1"

    def load(self) -> tuple[Any, Any]:
        import openai

        return openai, openai.AsyncOpenAI

    def create(self, client: Any) -> Any:
        return client.chat.completions.with_raw_response.create

    def body(self, request: Request, max_tokens: int | None, base_url: str) -> dict[str, Json]:
        system = [{"role": "system", "content": request.system}] if request.system else []
        body: dict[str, Json] = {"model": request.model, "messages": [*system, *map(_sent, request.messages)]}
        if request.offers:
            body["tools"] = [
                {
                    "type": "function",
                    "function": {
                        "name": each.name,
                        "description": each.description,
                        "parameters": each.schema,
                    },
                }
                for each in request.offers
            ]
        if max_tokens is not None:
            # OpenAI's newer models refuse the older name, and many other servers know no other.
            body["max_completion_tokens" if base_url.startswith(self.base_url) else "max_tokens"] = max_tokens
        return body

    def reply(self, body: Json) -> Reply:
        if not body["choices"]:
            return Reply("", [])
        choice = body["choices"][0]
        message = choice["message"]
        if refusal := message.get("refusal"):
            return Reply(str(refusal), [], "refused")
        calls = [_call(each) for each in message.get("tool_calls") or []]
        reasoning = {key: message[key] for key in _REASONING if calls and message.get(key)}
        ending = _ENDINGS.get(choice.get("finish_reason"), "whole")
        return Reply(_text(message.get("content") or ""), calls, ending, reasoning or None)

    def usage(self, usage: Json) -> Usage:
        cached = (usage.get("prompt_tokens_details") or {}).get("cached_tokens")
        return Usage(int(usage["prompt_tokens"]), int(usage.get("completion_tokens") or 0), int(cached or 0))


def _text(content: Json) -> str:
    if isinstance(content, str):
        return content
    return "".join(part["text"] for part in content if part["type"] == "text")


def _call(call: Json) -> ToolCall:
    given = call["function"].get("arguments") or {}
    arguments = json_or_text(given) if isinstance(given, str) else given
    return ToolCall(
        str(call.get("id") or ""), str(call["function"]["name"]), arguments, call.get("extra_content")
    )


def _sent(message: Message) -> Json:
    if isinstance(message, UserMessage):
        return {"role": "user", "content": message.text}
    if isinstance(message, ToolMessage):
        return {"role": "tool", "tool_call_id": message.call_id, "content": message.text}
    if not message.calls:
        return {"role": "assistant", "content": message.text.strip() or "(no text)"}
    sent = {
        "role": "assistant",
        "content": message.text or None,
        "tool_calls": [*map(_sent_call, message.calls)],
    }
    return sent | (message.opaque or {})


def _sent_call(call: ToolCall) -> Json:
    # Servers parse the history too, and fail on arguments that aren't an object.
    if not isinstance(call.arguments, dict):
        call = attrs.evolve(call, arguments={})
    function = {"name": wire_name(call.name), "arguments": to_text(call.arguments)}
    extra = {"extra_content": call.opaque} if call.opaque else {}
    return {"id": call.id, "type": "function", "function": function} | extra
