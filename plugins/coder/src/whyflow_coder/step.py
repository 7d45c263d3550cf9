"""The `coder` step: stints of the agent's work in a workspace, with a person's decisions between them."""

from __future__ import annotations

import itertools
import os
from functools import partial

import attrs

import whyflow
from whyflow import Failure, Json
from whyflow_coder import checkout, git, logins, prompts
from whyflow_coder.config import Coder, faults
from whyflow_coder.notebook import Notebook
from whyflow_coder.pool import Pool
from whyflow_coder.stint import Ruling, Stint
from whyflow_coder.transcript import Transcript

_FIXES = {
    "coder_gave_up": "Narrow the task, or change the prompt or the model.",
    "coder_output_invalid": "Simplify output_schema, or use a stronger model.",
}


def run_coder(config: Coder, ctx: whyflow.Context) -> Json:
    for fault in faults(attrs.asdict(config, recurse=False)):
        raise fault
    try:
        # A retry of the run goes on after a failure within this checkpoint, and starts over after one below.
        result = ctx.remember("work", CoderTask(config, ctx).work, checkpoint=True)
    except Failure as failure:
        if failure.code == "timeout":
            failure.retry = "never"
        raise
    if "gave_up" in result:
        code, message = result["gave_up"]
        raise Failure(code, message, fix=_FIXES[code], retry="never")
    return result | {"patch": checkout.keep_patch(config, ctx)}


class CoderTask:
    """The work of one step, item or round."""

    def __init__(self, config: Coder, ctx: whyflow.Context) -> None:
        self._config, self._ctx = config, ctx
        self._transcript = Transcript(
            config.connection.config.options.get("model", config.connection.name), ctx
        )
        self._rulings: list[Ruling] = []
        self._id = ctx.remember("task", self._begin, checkpoint=True)

    def work(self) -> Json:
        pool = Pool(self._config.connection, self._ctx, self._transcript.remark)
        for number in itertools.count(1):
            outcome = self._ctx.remember(f"stint {number}", partial(self._stint, pool))
            if "asks" not in outcome:
                break
            self._rulings.append(self._ruling(number, outcome["asks"], outcome["in"]))
        return outcome

    def _begin(self) -> str:
        """Take the workspace, and give the task an id by which the notebook there knows it."""
        of = self._config.session_of
        if of is None:
            self._ctx.new_workspace()
        else:
            self._workspace_of(of)
        return os.urandom(8).hex()

    def _workspace_of(self, step: str | None) -> whyflow.Workspace:
        try:
            return self._ctx.workspace(step, rebuild=True)
        except Failure as failure:
            is_first_round = failure.code == "workspace_missing" and step == self._ctx.step
            if not self._config.repository or not (is_first_round or failure.code == "workspace_gone"):
                raise
            if not is_first_round:
                self._transcript.announce(f"{failure.message} It starts over from the repository.")
            return self._ctx.new_workspace()

    def _stint(self, pool: Pool) -> Json:
        config, ctx = self._config, self._ctx
        with ctx.take_turn(config.connection):
            workspace, notebook = self._checkout()
            logins.take_back(notebook, ctx)
            if notebook.answer is None:
                stint = Stint(
                    config, workspace, notebook, self._rulings, self._transcript, pool.note_progress, ctx
                )
                if outcome := pool.with_any_seat(stint.run):
                    return outcome | {"in": str(workspace.folder)}
        answer, schema = notebook.answer or "", config.output_schema
        data = None if schema is None else prompts.data_in(answer, schema)
        return {
            "answer": answer,
            "data": data,
            "files": git.read_changes(workspace, ctx),
            "base": notebook.base,
        }

    def _checkout(self) -> tuple[whyflow.Workspace, Notebook]:
        workspace = self._workspace_of(None)
        notebook = Notebook.of(workspace)
        if not notebook.base:
            checkout.fill(self._config, notebook, self._transcript.announce, self._ctx)
        # What a person approved in another workspace was for files that are gone.
        void = (each.id for each in self._rulings if each.folder != str(workspace.folder))
        notebook.approvals_used = list(dict.fromkeys([*notebook.approvals_used, *void]))
        notebook.begin(self._id)
        return workspace, notebook

    def _ruling(self, number: int, action: Json, folder: str) -> Ruling:
        config, ctx = self._config, self._ctx
        title = whyflow.to_text(ctx.mask(action["title"]))
        decision = ctx.approve(
            f"approval {number}",
            f"Let the agent {_verb(action['kind'])}: {title if len(title) <= 200 else title[:200] + '…'}",
            details=action,
            approvers=config.approvers or (),
            expires=config.expires,
        )
        if decision.verdict == "expired":
            message = f"Nobody decided within {whyflow.duration_text(config.expires or 0)}."
            fix = "Raise or remove expires. A retry asks again."
            raise Failure("approval_expired", message, fix=fix, retry="never", field=("expires",))
        return Ruling(f"{self._id} {ctx.run_id} {number}", action, decision, folder)


def _verb(kind: str) -> str:
    return {"other": "do this", "switch_mode": "switch its mode"}.get(kind, kind)
