"""Messages, the protocol of Anthropic."""

from __future__ import annotations

from itertools import groupby
from typing import Any

from whyflow import Json
from whyflow_agent.messages import (
    Ending,
    Message,
    Reply,
    Request,
    ToolCall,
    ToolMessage,
    Usage,
    UserMessage,
    wire_name,
)

_MAX_TOKENS = 8192
_ENDINGS: dict[str, Ending] = {
    "max_tokens": "cut",
    "model_context_window_exceeded": "cut",
    "pause_turn": "cut",
    "refusal": "refused",
}


class Anthropic:
    base_url = "https://api.anthropic.com"

    def load(self) -> tuple[Any, Any]:
        import anthropic

        return anthropic, anthropic.AsyncAnthropic

    def create(self, client: Any) -> Any:
        return client.messages.with_raw_response.create

    def body(self, request: Request, max_tokens: int | None, base_url: str) -> dict[str, Json]:
        # The results of one reply's calls must come back in one message.
        messages = [
            {"role": role, "content": [block for message in group for block in _blocks(message)]}
            for role, group in groupby(request.messages, _role)
        ]
        body = {"model": request.model, "max_tokens": max_tokens or _MAX_TOKENS, "messages": messages}
        if request.system:
            body["system"] = request.system
        if request.offers:
            body["tools"] = [
                {"name": each.name, "description": each.description, "input_schema": each.schema}
                for each in request.offers
            ]
        return body

    def reply(self, body: Json) -> Reply:
        blocks = body["content"]
        text = "".join(block["text"] for block in blocks if block["type"] == "text")
        calls = [
            ToolCall(str(block.get("id") or ""), str(block["name"]), block.get("input") or {})
            for block in blocks
            if block["type"] == "tool_use"
        ]
        thinking = [block for block in blocks if calls and block["type"] in ("thinking", "redacted_thinking")]
        return Reply(text, calls, _ENDINGS.get(body.get("stop_reason"), "whole"), thinking or None)

    def usage(self, usage: Json) -> Usage:
        read = int(usage.get("cache_read_input_tokens") or 0)
        written = int(usage.get("cache_creation_input_tokens") or 0)
        return Usage(int(usage["input_tokens"]) + read + written, int(usage["output_tokens"]), read, written)


def _role(message: Message) -> str:
    return "assistant" if isinstance(message, Reply) else "user"


def _blocks(message: Message) -> list[Json]:
    if isinstance(message, UserMessage):
        return [{"type": "text", "text": message.text}]
    if isinstance(message, ToolMessage):
        result = {"tool_use_id": message.call_id, "content": message.text, "is_error": message.failed}
        return [{"type": "tool_result"} | result]
    # The API refuses both a blank text and a message without blocks.
    text = message.text.strip() or ("" if message.calls else "(no text)")
    said = [{"type": "text", "text": text}] if text else []
    return [*(message.opaque or []), *said, *map(_tool_use, message.calls)]


def _tool_use(call: ToolCall) -> Json:
    arguments = call.arguments if isinstance(call.arguments, dict) else {}
    return {"type": "tool_use", "id": call.id, "name": wire_name(call.name), "input": arguments}
