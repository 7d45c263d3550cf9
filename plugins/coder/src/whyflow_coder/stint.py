"""A stint: the agent's work from one start until it has finished, or must wait for a person."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Callable

import attrs
from acp import AGENT_METHODS, RequestError, schema
from pydantic import ValidationError

import whyflow
from whyflow import Failure, Json
from whyflow_coder import files, logins, prompts, sessions
from whyflow_coder.config import Coder
from whyflow_coder.errors import failure_of
from whyflow_coder.meter import Meter
from whyflow_coder.notebook import Notebook
from whyflow_coder.pool import Seat
from whyflow_coder.program import program_of
from whyflow_coder.transcript import ToolUse, Transcript
from whyflow_coder.wire import Permission, SessionUpdate, Wire, running

_MOST_REPAIRS = 2
# Some agents give their cost just before their answer, which is paid for by then.
_LAST_WORD_SECONDS = 1.0
_STOPS = {
    "refusal": "The model refused to go on.",
    "max_tokens": "The model reached its limit of tokens.",
    "max_turn_requests": "The agent reached its own limit of turns.",
    "cancelled": "The agent cancelled its own turn.",
}


@attrs.frozen
class Ruling:
    """What a person decided about an action, which was to be done in `folder`."""

    id: str
    action: Json
    decision: whyflow.Decision
    folder: str


class Stint:
    """`run` gives `{"asks": ACTION}`, `{"gave_up": [CODE, MESSAGE]}`, or `{}` once the answer is noted."""

    def __init__(
        self,
        config: Coder,
        workspace: whyflow.Workspace,
        notebook: Notebook,
        rulings: list[Ruling],
        transcript: Transcript,
        note_progress: Callable[[], None],
        ctx: whyflow.Context,
    ) -> None:
        self._config, self._workspace, self._notebook, self._ctx = config, workspace, notebook, ctx
        self._rulings, self._transcript, self._note_progress = rulings, transcript, note_progress
        self._connection, self._meter = config.connection, Meter(config, notebook, ctx)

    @property
    def _session(self) -> Json:
        return self._notebook.sessions[self._connection.name]

    def run(self, seat: Seat) -> Json:
        self._meter.keep_budget()
        program = program_of(self._connection, seat.env, self._workspace, self._notebook.home)
        try:
            self._furnish(seat)
            with running(program, self._connection.config.idle_timeout, self._ctx) as wire:
                return self._converse(wire)
        except OSError as error:
            message = f"The agent can't be started, or its home or login can't be written: {error}"
            raise Failure("coder_missing", message, fix="Mend that, then retry.", retry="never") from None
        except Failure:
            self._meter.close()
            self._transcript.flush()
            raise
        finally:
            logins.take_back(self._notebook, self._ctx)

    def _furnish(self, seat: Seat) -> None:
        home = self._notebook.home
        home.mkdir(exist_ok=True)
        # A git that was ended with the last process would block every later one.
        files.remove(self._workspace.folder, ".git/index.lock")
        for name, text in self._connection.config.home_files.items():
            files.write(home, name, text.encode())
        if seat.login:
            logins.lend(self._connection, seat.login, self._notebook, self._ctx)

    def _converse(self, wire: Wire) -> Json:
        try:
            sessions.enter(
                wire, self._connection, self._workspace, self._notebook, self._transcript, self._ctx
            )
            prompt = self._opening()
            while (outcome := self._turn(wire, prompt)) is None:
                is_unknown = self._close_meter()
                if (fault := self._fault_in_answer()) is None:
                    return self._finish()
                if (outcome := self._count_repair(fault, is_unknown)) is not None:
                    break
                prompt = prompts.repairing(fault)
            return outcome
        except RequestError as error:
            raise failure_of(error, self._ctx) from None
        except ValidationError as error:
            message = f"The agent sent a {error.title} that is not in the protocol."
            raise Failure("coder_failed", message, fix="Try another release of the agent.") from None

    def _opening(self) -> str:
        config, notebook, is_blank = self._config, self._notebook, self._session["blank"]
        parts = [prompts.recalling(notebook.history)] if is_blank and notebook.history else []
        ruling = self._rulings[-1] if self._rulings else None
        if ruling and ruling.id in notebook.approvals_used:
            ruling = None
        if not notebook.asked:
            parts.append(prompts.task(config))
        elif is_blank:
            parts.append(prompts.starting_over(config))
        elif ruling is None:
            parts.append(prompts.going_on(config))
        if ruling:
            parts.append(prompts.decided(ruling.action, ruling.decision))
        notebook.asked, self._session["blank"] = True, False
        notebook.save()
        return "\n\n".join(parts)

    def _turn(self, wire: Wire, prompt: str) -> Json:
        """None if the agent has answered."""
        session = {"sessionId": self._session["id"]}
        self._transcript.ask(prompt)
        request = wire.send(
            AGENT_METHODS["session_prompt"], session | {"prompt": [{"type": "text", "text": prompt}]}
        )
        affordable_at = time.monotonic()
        for news in wire.follow(request):
            # First, so that a new token is hidden in whatever the agent says of it.
            logins.keep_refreshed(self._notebook, self._ctx)
            if isinstance(news, SessionUpdate):
                self._hear(news)
            elif news is None:
                self._transcript.show_uses()
            elif held := self._permit(news):
                for update in wire.cancel(AGENT_METHODS["session_cancel"], session, request):
                    self._hear(update)
                self._transcript.flush()
                return {"asks": held}
            if not self._meter.is_over_budget:
                affordable_at = time.monotonic()
            elif time.monotonic() > affordable_at + _LAST_WORD_SECONDS and not request.done():
                self._meter.keep_budget()
        reason = schema.PromptResponse.model_validate(request.result()).stop_reason
        self._meter.unpriced = True
        if reason == "end_turn":
            return None
        self._close_meter()
        return {"gave_up": ["coder_gave_up", _STOPS[reason]]}

    def _hear(self, news: SessionUpdate) -> None:
        update = None
        # A later release of the protocol may have more kinds of update.
        with contextlib.suppress(ValidationError):
            update = schema.SessionNotification.model_validate(news.params).update
        if isinstance(update, schema.UsageUpdate):
            self._meter.read(update)
        elif isinstance(update, schema.AgentMessageChunk):
            self._transcript.hear(update)
        elif isinstance(update, schema.ToolCallStart | schema.ToolCallProgress):
            self._check_asked(self._transcript.use(update))
            if update.status == "completed":
                self._note_progress()
                self._transcript.pause()
        if isinstance(update, schema.AgentMessageChunk | schema.AgentThoughtChunk | schema.ToolCallStart):
            self._meter.unpriced = True

    def _permit(self, request: Permission) -> Json:
        """Answer it. Gives the action if a person must decide first."""
        self._meter.keep_budget()
        asked = schema.RequestPermissionRequest.model_validate(request.params)
        use = self._transcript.use(asked.tool_call)
        self._transcript.show(use)
        use.asked = True
        options, action = {each.kind: each.option_id for each in asked.options}, use.action
        gates = self._config.needs_approval
        # An action of no stated kind may be of any.
        is_free = not gates or ("kind" in use.fields and use.kind not in gates)
        rulings = [each for each in self._rulings if each.action == action]
        if is_free or ("allow_once" in options and self._spend_approval(rulings)):
            # "Always" could keep it from asking about what needs approval.
            request.answer(options.get("allow_once") or (None if gates else options.get("allow_always")))
        elif "allow_once" not in options or any(each.decision.verdict == "rejected" for each in rulings):
            request.answer(options.get("reject_once"))
        else:
            request.answer(None)
            return action
        return None

    def _spend_approval(self, rulings: list[Ruling]) -> bool:
        used = self._notebook.approvals_used
        for ruling in rulings:
            if ruling.decision.verdict == "approved" and ruling.id not in used:
                used.append(ruling.id)
                self._notebook.save()
                return True
        return False

    def _check_asked(self, use: ToolUse) -> None:
        is_done = use.fields.get("status") == "completed"
        if is_done and use.kind in self._config.needs_approval and not use.asked:
            message = f"{use.kind} needs approval, but the agent did this without asking: {use.title}"
            fix = "Set the agent to ask first, through the connection's env, home_files or options."
            raise Failure("approval_skipped", message, fix=fix, retry="never", field=("needs_approval",))

    def _close_meter(self) -> bool:
        is_unknown = self._meter.close()
        self._transcript.flush()
        if is_unknown and self._config.budget_usd is not None:
            self._transcript.remark("The agent reported no cost in dollars, so budget_usd could not be kept.")
        return is_unknown

    def _fault_in_answer(self) -> str | None:
        try:
            if self._config.output_schema is not None:
                prompts.data_in(self._transcript.answer, self._config.output_schema)
        except ValueError as error:
            return str(error)
        return None

    def _count_repair(self, fault: str, is_cost_unknown: bool) -> Json:
        """None if the agent may try again."""
        self._notebook.repairs += 1
        self._notebook.save()
        if (repairs := self._notebook.repairs) > _MOST_REPAIRS:
            message = f"The agent gave {repairs} answers that could not be used. The last: {fault}"
            return {"gave_up": ["coder_output_invalid", message]}
        if is_cost_unknown and self._config.budget_usd is not None:
            message = "The agent needs another turn, and reports no cost, so the budget can't be kept."
            raise Failure("price_unknown", message, retry="never", field=("budget_usd",))
        self._meter.keep_budget()
        return None

    def _finish(self) -> Json:
        notebook = self._notebook
        notebook.answer = self._transcript.answer
        notebook.history.append([self._config.prompt, notebook.answer])
        notebook.save()
        return {}
