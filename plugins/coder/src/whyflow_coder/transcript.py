"""From an agent's stream of updates to the step's conversation."""

from __future__ import annotations

import itertools
import os

import attrs
from acp import schema

import whyflow
from whyflow import Failure, Json

_LONGEST_SHOWN = 20_000
_TELLING = {"kind", "title", "name", "raw_input", "raw_output", "content", "locations", "status"}


@attrs.define
class ToolUse:
    """A tool call, as far as its updates have told it. asked: the agent has asked permission for it."""

    id: str
    fields: dict[str, Json] = attrs.Factory(dict)
    shown: bool = False
    ended: bool = False
    asked: bool = False

    @property
    def kind(self) -> str:
        return str(self.fields.get("kind", "other"))

    @property
    def title(self) -> str:
        return str(self.fields.get("title", self.kind))

    @property
    def action(self) -> Json:
        """All that a person is shown of it, and so all that an approval covers."""
        fields = self.fields
        changes = [each for each in fields.get("content", ()) if each["type"] == "diff"]
        paths = [each["path"] for each in fields.get("locations", ())]
        told = {"input": fields.get("raw_input"), "paths": paths, "changes": changes}
        return {"kind": self.kind, "title": self.title} | {key: each for key, each in told.items() if each}

    @property
    def result(self) -> Json:
        content = self.fields.get("content", ())
        texts = [each["content"].get("text", "") for each in content if each["type"] == "content"]
        return "\n".join(texts) or self.fields.get("raw_output", "")


class Transcript:
    """A message is recorded once it is whole, so that no secret is cut in two. Thoughts never come here."""

    def __init__(self, speaker: str, ctx: whyflow.Context) -> None:
        self._speaker, self._ctx = speaker, ctx
        # An agent never does the same again, so a replay must not meet the keys of these notes.
        prefix = os.urandom(4).hex()
        self._keys = (f"{prefix}.{number}" for number in itertools.count())
        self._uses: dict[str, ToolUse] = {}
        self._chunks: list[str] = []
        self._size = 0
        self._message_id: str | None = None
        self.answer = ""  # What it has said since its last tool call.

    def remark(self, text: str) -> None:
        self._ctx.note(next(self._keys), "remark", text)

    def announce(self, text: str) -> None:
        """A remark that is committed at once, since after a crash nobody would find cause to repeat it."""
        self.remark(text)
        self.pause()

    def pause(self) -> None:
        """Commit what is recorded. Like any operation, this is where a cancel or a hand-over takes effect."""
        self._ctx.remember(next(self._keys), lambda: None)

    def ask(self, text: str) -> None:
        self.answer, self._uses = "", {}
        self._message("user", text)

    def hear(self, chunk: schema.AgentMessageChunk) -> None:
        if chunk.message_id != self._message_id:
            self.flush()
        self._message_id = chunk.message_id
        if isinstance(chunk.content, schema.TextContentBlock):
            self._chunks.append(chunk.content.text)
            self._size += len(chunk.content.text)
        if self._size > self._ctx.max_size:
            self._chunks = []
            message = "A message of the agent is longer than the limit for one value."
            raise Failure("limit_exceeded", message, fix="Raise limits.value_size.", retry="never")

    def flush(self) -> None:
        text, self._chunks, self._size = "".join(self._chunks).strip(), [], 0
        if text:
            self.answer = text
            self._message("assistant", text, model=self._speaker)

    def use(self, told: schema.ToolCallStart | schema.ToolCallUpdate) -> ToolUse:
        if (use := self._uses.get(told.tool_call_id)) is None:
            self.flush()
            use = self._uses[told.tool_call_id] = ToolUse(told.tool_call_id)
            self.answer = ""
        if told.raw_output is not None:
            use.fields.pop("content", None)  # Until now, that described the call.
        use.fields |= told.model_dump(include=_TELLING, exclude_none=True)
        if use.fields.get("status") in ("completed", "failed"):
            self._end(use)
        return use

    def show_uses(self) -> None:
        """In a quiet moment, since a call's arguments come in parts."""
        for use in self._uses.values():
            if use.fields.get("raw_input") or use.fields.get("status") == "in_progress":
                self.show(use)

    def show(self, use: ToolUse) -> None:
        if not use.shown:
            use.shown = True
            arguments = self._short(use.fields.get("raw_input", {}))
            call = {"id": use.id, "name": use.fields.get("name", use.kind), "arguments": arguments}
            self._message("assistant", "", tool_calls=[call], model=self._speaker)
            title = whyflow.to_text(self._ctx.mask(use.title))[:200]
            self._ctx.note(next(self._keys), "activity", f"{use.kind}: {title}")

    def _end(self, use: ToolUse) -> None:
        if not use.ended:
            self.show(use)
            use.ended = True
            text, failed = whyflow.to_text(self._short(use.result)), use.fields["status"] == "failed"
            self._message("tool", text, tool_call_id=use.id, failed=failed)
        use.fields = {key: use.fields[key] for key in ("kind", "title", "status") if key in use.fields}

    def _short(self, value: Json) -> Json:
        is_long = len(whyflow.to_text(value)) > _LONGEST_SHOWN
        return whyflow.shorten(self._ctx.mask(value), _LONGEST_SHOWN) if is_long else value

    def _message(self, role: str, text: str, **more: Json) -> None:
        self._ctx.note(next(self._keys), "message", {"role": role, "text": text, **more})
