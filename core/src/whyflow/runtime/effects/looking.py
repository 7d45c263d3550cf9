"""One look for a write in doubt, by its step's `verify` or by that of its node type or tool."""

from __future__ import annotations

import contextlib
import time

import attrs

from whyflow import configs
from whyflow.builtin.nodes import CallTool
from whyflow.contracts.nodes import NodeType, Reconciled
from whyflow.expressions import Scope, Unavailable, render
from whyflow.failures import Failure, FailureRecord
from whyflow.journal import events as ev
from whyflow.journal import verifying
from whyflow.journal.reading import Unreadable, read_condition, template_of
from whyflow.journal.units import Unit
from whyflow.runtime import accounts
from whyflow.runtime.attempts import calls, execution, operations
from whyflow.runtime.attempts.attempt import Attempt, as_failure
from whyflow.runtime.attempts.context import RECONCILE_SECONDS, AttemptContext, ReadingContext
from whyflow.runtime.attempts.rendering import Unrenderable, configure, render_field
from whyflow.runtime.attempts.resources import Resources
from whyflow.runtime.effects import writes
from whyflow.runtime.runs.errands import Errand
from whyflow.runtime.runs.writer import Writer
from whyflow.values import Json
from whyflow.workflow.definition import Verify


class Look(Errand):
    """Asks the reconcilers, of which the built-in one calls `_verify`. The unit goes on waiting meanwhile."""

    def __init__(self, writer: Writer, unit: Unit, node: NodeType) -> None:
        super().__init__(unit)
        assert unit.wait is not None
        self._wait, self._began_at = unit.wait, writer.now()
        self._entry = entry = writer.state.entries[unit.wait.entry or ""]
        self._written = (None if entry.started.operation else unit.step.verify) or Verify()
        resources = Resources(writer.host, writer.state, writer.run_tree, unit.step.mask)
        self._attempt = Attempt(writer, unit, node, resources)
        self._attempt.set_timeout(self._written.timeout or RECONCILE_SECONDS)
        self._attempt.deadline = self.began + self._attempt.timeout
        self._found: Reconciled | None = None
        self._absent = self._sender_gone = False
        self._failure: FailureRecord | None = None

    def run(self) -> None:
        # Before the read, so that the read comes after all that the sender did.
        self._sender_gone = self._is_sender_gone()
        with contextlib.closing(self._attempt.resources), contextlib.suppress(BaseException):
            self._found = AttemptContext(self._attempt).reconcile(self._entry, self._verify)

    def _is_sender_gone(self) -> bool:
        entry, lock = self._entry, self._attempt.writer.host.process_lock
        watch, ended = entry.started.watch, entry.attempt.ended
        assert watch is not None
        if not getattr(entry.history[-1], "adrift", False):
            return True
        if entry.attempt.resumed and not entry.started.operation:
            return False  # Any worker may have taken it up after its wait.
        if lock.has_died(watch.sender):
            return True
        # A thread that ignored its stop keeps no deadline. Of another machine, only the deadline is known.
        abandoned = ended is not None and ended.status == "failed"
        return not (abandoned or lock.is_near(watch.sender)) and self._began_at >= watch.until

    def is_moot(self, now: float) -> bool:
        return self._is_unwanted() or self._attempt.is_overdue(now)

    def _is_unwanted(self) -> bool:
        """A person has answered, the run was killed, or the next worker will look."""
        unit = self._attempt.unit
        return unit.wait is not self._wait or unit.halt == "kill" or self._attempt.writer.host.hurried()

    def finish(self) -> None:
        attempt, entry, found = self._attempt, self._entry, self._found
        attempt.over = True
        attempt.writer.host.pool.submit(lambda: attempt.request_stop("timeout"))
        if self._is_unwanted() or attempt.writer.obstacle is not None:
            return
        for event in execution.last_logs(attempt):
            attempt.writer.record(event)
        if found is not None:
            attempt.record(writes.reconciled(attempt, entry.started.operation, found))
            return
        sought = ev.EffectSought(*attempt.here, entry.started.operation, self._sender_gone)
        sought.failure = None if self._absent else self._failure or self._no_answer()
        if self._absent and verifying.may_resend(entry, self._began_at):
            sought.next_at = sought.at
            attempt.record(sought)
            attempt.record(ev.EffectResolved(sought.at, entry.slot, "resend", verifying.RESENDER))
        else:
            sought.next_at = verifying.next_look(entry, sought.at, sender_gone=self._sender_gone)
            attempt.record(sought)

    def _no_answer(self) -> FailureRecord:
        attempt = self._attempt
        if attempt.is_overdue(time.monotonic()):
            attempt.stop = "timeout"
            return attempt.failure_record(attempt.stop_failure())
        return attempt.failure_record(Failure("plugin_error", "The reconcilers gave no answer."))

    def _verify(self) -> Reconciled | None:
        attempt = self._attempt
        ctx = ReadingContext(attempt)
        try:
            found = self._as_shipped(ctx) if self._written.type is None else self._as_written(ctx)
        except Unrenderable as failed:
            self._failure = failed.record
        except Unreadable as unreadable:
            self._failure = attempt.failure_record(_failure_of(unreadable.cause))
        except Exception as error:
            self._failure = attempt.failure_record(_failure_of(error))
        else:
            self._absent = not found.happened
            return found if found.happened else None
        finally:
            ctx.close()
        return None

    def _as_written(self, ctx: ReadingContext) -> Reconciled:
        attempt, verify, writer = self._attempt, self._written, self._attempt.writer
        if (node := writer.host.registry.node_types.get(verify.type or "")) is None:
            raise Failure("plugin_error", f"No installed plugin has the node type {verify.type}.")
        if account := attempt.resources.account:
            accounts.check_node_type(account.project, node)
        attempt.node, attempt.effect = node, "read"
        given = render_field(attempt, verify.config, ("verify", node.name), configs.in_parts(node.config))
        attempt.config = configs.structure(node.config, given.value, attempt.resources)
        output = execution.output_of(attempt, ctx)
        scope = self._scope_with(output)
        if not read_condition(verify.happened or "", scope, ("verify", "happened"))[0].result:
            return Reconciled(False)
        if verify.output is None:
            return Reconciled(True, output)
        result = render(template_of(writer.state.workflow, verify.output.value), scope)
        writer.run_tree.learn_from(result.value, result.shown)
        return Reconciled(True, operations.checked(attempt, result.value, "The output of verify"))

    def _scope_with(self, output: Json) -> Scope:
        attempt = self._attempt
        scope = attempt.writer.view.scope(attempt.unit.step.id, attempt.unit.item)
        shown = attempt.writer.run_tree.redactor.value(output, attempt.resources.rules)
        twin = attrs.evolve(seen := scope.shown or scope, roots={**seen.roots, "output": shown})
        return attrs.evolve(scope, roots={**scope.roots, "output": output}, shown=twin)

    def _as_shipped(self, ctx: ReadingContext) -> Reconciled:
        attempt, sent = self._attempt, self._entry.started
        if sent.operation:
            attempt.config = CallTool(attempt.resources.tool(sent.input["tool"]), sent.input["arguments"])
        else:
            deadline = attempt.deadline
            configure(attempt)
            attempt.deadline = deadline
        attempt.effect, config = "read", attempt.config
        if isinstance(config, CallTool) and (tool := config.name).verify is not None:
            with calls.logged(attempt, tool.connection, sent.key, tool, config.args) as call:
                found = tool.verify(config.args, call, ctx)
        elif attempt.node.verify is not None and not sent.operation:
            found = attempt.node.verify(config, ctx)
        else:
            raise Failure("config_invalid", "Its tool brings no verify, and the step's names no node type.")
        return Reconciled(found.happened, operations.checked(attempt, found.output, "The output of verify"))


def _failure_of(error: Exception) -> Failure:
    return Failure("value_missing", str(error)) if isinstance(error, Unavailable) else as_failure(error)
