"""Carrying out the model's tool calls: checks, approval, attempts, and what the model is told."""

from __future__ import annotations

import itertools

import attrs

import whyflow
from whyflow import Failure, Json, to_text
from whyflow_agent.config import Agent, SubAgent
from whyflow_agent.messages import Image, ToolCall, ToolMessage, json_or_text
from whyflow_agent.placeholders import Masked, Placeholders, Unswappable
from whyflow_agent.toolbox import ASK, Listed, Toolbox, Usable
from whyflow_agent.turns import keep_budget

_MOST_FREE = 30
_MOST_FAILURES = 3
_LONGEST_PAUSE = 60.0
# These end the step. Any other failure of a call is the model's to deal with.
_FATAL = frozenset({"effect_in_doubt", "masking_failed", "killed"})
# Where a remembered result keeps the values behind its placeholders. The engine masks this key by default,
# so even a value too short to be recognised elsewhere is stored sealed.
_SEALED = "password"
_HALF_DONE = "It had sent writes before it failed, and calling it again would repeat them."


@attrs.define
class Group:
    """The calls to one tool since its last success."""

    key: str
    failures: int = 0


@attrs.frozen
class Result:
    """`failures` counts the failed attempts that it adds to its group. `half_done`: after a write."""

    shown: Masked
    succeeded: bool = True
    failures: int = 0
    half_done: bool = False

    def to_json(self) -> Json:
        sealed = {_SEALED: self.shown.values} if self.shown.values else {}
        counts = {"succeeded": self.succeeded, "failures": self.failures}
        counts |= {"half_done": True} if self.half_done else {}
        images = {"images": [*map(attrs.astuple, self.shown.images)]} if self.shown.images else {}
        return {"text": self.shown.text, "withheld": self.shown.withheld} | counts | sealed | images

    @classmethod
    def from_json(cls, stored: Json) -> Result:
        images = [Image(*each) for each in stored.get("images", [])]
        shown = Masked(stored["text"], stored.get(_SEALED, {}), stored["withheld"], images)
        return cls(shown, stored["succeeded"], stored["failures"], stored.get("half_done", False))


class Calls:
    def __init__(
        self, config: Agent, ctx: whyflow.Context, toolbox: Toolbox, placeholders: Placeholders
    ) -> None:
        self._config = config
        self._ctx = ctx
        self._toolbox = toolbox
        self._placeholders = placeholders
        self._groups: dict[str, Group] = {}
        self._half_done: list[tuple[str, Json]] = []

    def make(self, key: str, call: ToolCall, *, cut: bool) -> ToolMessage:
        """The outcome is remembered as the model saw it, since what is masked grows as a run goes on."""
        listed = self._toolbox.find(call.name)
        name = listed.offered if listed else call.name
        group = self._groups.setdefault(name, Group(key))
        result = Result.from_json(
            self._ctx.remember(key, lambda: self._handle(key, call, group, cut).to_json(), checkpoint=True)
        )
        self._placeholders.learn(listed.source if listed else "", result.shown.values, result.shown.withheld)
        text = result.shown.text
        group.failures += result.failures
        if result.half_done:
            self._half_done.append((name, call.arguments))
            text += f"\n{_HALF_DONE}"
        if result.succeeded:
            del self._groups[name]
        elif result.failures and group.failures >= _MOST_FAILURES:
            text += f"\n{_closed(name)}"
        return ToolMessage(call.id, text, not result.succeeded, result.shown.images)

    def _handle(self, key: str, call: ToolCall, group: Group, cut: bool) -> Result:
        keep_budget(self._config, self._ctx)
        listed = self._toolbox.find(call.name)
        name = listed.name if listed else call.name
        offered = self._toolbox.names()
        called = listed.offered if listed else call.name
        if group.failures >= _MOST_FAILURES:
            return attrs.evolve(self._refuse(key, name, call.arguments, _closed(called), group), failures=0)
        if called not in offered:
            reason = f"There is no tool {call.name}. The tools are: {', '.join(offered) or 'none'}."
        elif (called, call.arguments) in self._half_done:
            reason = f"The same call has failed before. {_HALF_DONE}"
        elif cut:
            reason = "The reply was cut off at the token limit, so the call may be incomplete. Write less."
        elif not isinstance(call.arguments, dict):
            reason = "The arguments are not a valid JSON object."
        else:
            return self._call(key, listed, call.arguments, group) if listed else self._ask(key, call, group)
        return self._refuse(key, name, call.arguments, reason, group)

    def _refuse(self, key: str, name: str, arguments: Json, reason: str, group: Group) -> Result:
        self._ctx.refuse_call(f"{key} refused", name, arguments, reason, group=group.key)
        return _said(f"Not sent. {reason}", failed=True)

    def _call(self, key: str, listed: Listed, given: Json, group: Group) -> Result:
        usable = self._toolbox.usable(listed)
        assert usable is not None
        code = () if isinstance(usable.target, SubAgent) else usable.target.code_arguments
        try:
            arguments = self._placeholders.for_call(given, usable.source, code)
        except Unswappable as unswappable:
            return self._refuse(key, usable.name, given, str(unswappable), group)
        # Nobody is asked to approve what can't be sent. A tool's own check logs the details.
        faults = whyflow.schema_faults(usable.schema, arguments)
        if faults and isinstance(usable.target, SubAgent):
            return self._refuse(key, usable.name, arguments, " ".join(each.message for each in faults), group)
        if (
            not faults
            and self._toolbox.needs_approval(usable)
            and (no := self._approval(key, usable, arguments))
        ):
            return no
        if isinstance(usable.target, SubAgent):
            return self._delegate(key, usable.target, arguments)
        return self._send(key, usable.target, arguments, group)

    def _approval(self, key: str, usable: Usable, arguments: Json) -> Result | None:
        """None once it is approved."""
        config = self._config
        title = f"Let the agent {'run' if isinstance(usable.target, SubAgent) else 'call'} {usable.name}?"
        decision = self._ctx.approve(
            f"{key} approval",
            title,
            details={"tool": usable.name, "arguments": arguments},
            approvers=config.approvers or (),
            expires=config.expires,
        )
        if decision.verdict == "expired":
            raise self._expired("approval_expired", f"approved or rejected the call to {usable.name}")
        if decision.verdict == "approved":
            return None
        return self._from_person(f"Not sent. A person rejected this call{_because(decision)}", failed=True)

    def _send(self, key: str, tool: whyflow.Tool, arguments: Json, group: Group) -> Result:
        policy = tool.retry or whyflow.Retry(1)
        most, number = min(policy.attempts, _MOST_FAILURES - group.failures), 0
        tries = itertools.count(1)
        while True:
            at = next(tries)
            try:
                return self._result(self._ctx.call_tool(f"{key} try {at}", tool, arguments, group=group.key))
            except Failure as failure:
                self._pass_on_if_fatal(failure)
                if failure.retry == "free" and at - number <= _MOST_FREE:
                    continue  # The connection has been slowed, and the next try waits for its turn.
                number += 1
                if failure.retry != "yes" or number >= most:
                    return self._failed(failure, number)
                pause = policy.delay * policy.backoff ** (number - 1)
                pause = min(pause if failure.retry_after is None else failure.retry_after, policy.max_delay)
            self._ctx.sleep_until(f"{key} pause {at}", self._ctx.now() + min(pause, _LONGEST_PAUSE))

    def _delegate(self, key: str, target: SubAgent, inputs: Json) -> Result:
        try:
            return self._result(
                self._ctx.run_child(f"{key} child", inputs, file=target.file, name=target.name)
            )
        except Failure as failure:
            self._pass_on_if_fatal(failure)
            return attrs.evolve(self._failed(failure, 1), half_done=failure.sent is True)

    def _pass_on_if_fatal(self, failure: Failure) -> None:
        if failure.code in _FATAL or failure.stopped:
            raise failure
        self._ctx.raise_if_stopped()

    def _result(self, value: Json) -> Result:
        if value is None:  # As when a person has said that a write arrived. A bare null invites a repeat.
            return _said("The call succeeded, and has no result to show.")
        try:
            whyflow.require_decoded(value, "result")
        except Failure as failure:
            return _said(f"The call succeeded, but its result can't be shown. {failure.message}")
        shown = self._placeholders.mask(value, images=self._config.connection.config.images)
        limit = self._config.max_result_size
        if len(shown.text) <= limit:
            return Result(shown)
        # A part of it would look like the whole, and might be written back as such.
        size = f"{len(shown.text):,} characters, and the limit is {limit:,}"
        return _said(f"The call succeeded, but its result is too large to show: {size}. Ask for less.")

    def _failed(self, failure: Failure, attempts: int) -> Result:
        if failure.done:
            told: dict[str, Json] = {"note": "The write was made; don't repeat it. Its result is unusable."}
        else:
            told = {"error": failure.code}
        told["message"] = failure.message
        if failure.detail and failure.code != "plugin_error":
            told["detail"] = json_or_text(failure.detail)
        shown = self._placeholders.mask(told)
        if len(shown.text) > (limit := self._config.max_result_size):
            shown = attrs.evolve(shown, text=f"{shown.text[:limit]}…")
        return Result(shown) if failure.done else Result(shown, False, attempts)

    def _ask(self, key: str, call: ToolCall, group: Group) -> Result:
        if faults := whyflow.schema_faults(ASK.schema, call.arguments):
            return self._refuse(
                key, ASK.name, call.arguments, " ".join(each.message for each in faults), group
            )
        config, question = self._config, call.arguments["question"]
        decision = self._ctx.ask(
            f"{key} question",
            question,
            schema={"type": "string"},
            approvers=config.approvers or (),
            expires=config.expires,
        )
        if decision.verdict == "expired":
            raise self._expired("question_expired", f'answered "{question}"')
        if decision.verdict == "rejected":
            return self._from_person(f"The person declined to answer{_because(decision)}", failed=True)
        return self._from_person(to_text(decision.value))

    def _from_person(self, text: str, *, failed: bool = False) -> Result:
        """Like the prompt, it was written for the model. Only secrets are taken out."""
        return _said(self._ctx.mask(text, to_text), failed=failed)

    def _expired(self, code: str, what: str) -> Failure:
        message = f"Nobody {what} within {whyflow.duration_text(self._config.expires or 0)}."
        return Failure(code, message, retry="never", field=("expires",))


def _said(text: str, *, failed: bool = False) -> Result:
    return Result(Masked(text, {}, False), not failed, int(failed))


def _because(decision: whyflow.Decision) -> str:
    return f", saying: {decision.comment}" if decision.comment else "."


def _closed(name: str) -> str:
    return f"{name} has failed {_MOST_FAILURES} times in a row, so no more calls to it will be sent."
