"""The stand-in for nodes in a backtest. It compares a request with the recorded one, and answers it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeAlias, cast

import attrs

from whyflow import configs, structs
from whyflow.engine.backtest import outcomes
from whyflow.engine.backtest.changes import same_step
from whyflow.engine.backtest.recording import Answer, requests_of
from whyflow.engine.backtest.scripts import may_run_scripts, stops_at_script
from whyflow.engine.backtest.stage import REPLACES_MASKED, Stage, stand_in
from whyflow.engine.backtest.unseen import republished_child
from whyflow.expressions import Rendered, Scope, Unavailable, render, render_key
from whyflow.failures import Failure, FailureRecord
from whyflow.items import Item
from whyflow.journal import events as ev
from whyflow.journal.reading import over_limit, skip_after, template_of, too_late_to_skip
from whyflow.journal.units import Unit
from whyflow.values import Json, dig, same, to_text
from whyflow.workflow.definition import Step, Workflow

# Plays a recorded child run through a workflow, with these inputs.
PlayChild: TypeAlias = Callable[[str, Workflow, Rendered], Stage | None]

_EARLIER_ROUNDS = "its rounds were made in the run that this one retries"


@structs.define
class NodeRequest:
    """A step's rendered config and business key, or what kept it from having them."""

    config: Rendered = attrs.Factory(lambda: Rendered(None, None))
    key: Rendered | None = None
    failure: FailureRecord | None = None
    missing: Unavailable | None = None

    @property
    def key_text(self) -> str | None:
        return None if self.key is None else to_text(self.key.value)

    @property
    def fault(self) -> object:
        return self.missing.step if self.missing else self.failure and (self.failure.code, self.failure.cause)

    def equals(self, other: NodeRequest) -> bool:
        alike = self.fault == other.fault and self.key_text == other.key_text
        return alike and same(self.config.value, other.config.value)


def _request(workflow: Workflow, step: Step, item: Item, scope: Scope) -> NodeRequest:
    field = step.type
    try:
        request = NodeRequest(render(template_of(workflow, step.config), scope))
        if step.idempotency_key is not None:
            field = "idempotency_key"
            request.key = render_key(template_of(workflow, step.idempotency_key), scope)[0]
    except Failure as failure:
        return NodeRequest(failure=FailureRecord.of(failure, step.id, item, (field,)))
    except Unavailable as missing:
        return NodeRequest(missing=missing)
    return request


class Requests:
    """Starts the attempts of the imagined run, and ends each as the record says.

    The recorded request is rendered again from the recorded state. What was stored of it wouldn't do: that
    lacks secrets and unrecorded fields, and a reused result has none.
    """

    def __init__(self, stage: Stage, play_child: PlayChild) -> None:
        self._stage = stage
        self._recording = stage.recording
        self._play_child = play_child
        self._endings: dict[Unit, Callable[[], None]] = {}

    def launch(self, unit: Unit) -> None:
        stage, step, round = self._stage, unit.step, len(unit.rounds) + 1
        if not stage.may_evaluate(unit, "request"):
            return
        secrets: list[str] = []

        def secret(name: str) -> str:
            secrets.append(name)
            return stand_in(name)

        then, now = stage.scopes(unit, None, secret)
        new, old = _request(stage.state.workflow, step, unit.item, now), stage.old(unit)
        if old is not None and any(group.reused and group.step.repeat for group in old.enclosing()):
            stage.cannot_tell(unit, _EARLIER_ROUNDS)
            return
        reads_secret = bool(secrets)
        before = None
        if old is not None and then is not None and old.step.type == step.type and _came_to(old, round):
            before = _request(self._recording.state.workflow, old.step, old.item, then)
        if old is not None and before is not None and before.equals(new) and not new.missing:
            guessed = (
                reads_secret and (new.failure or new.config.from_secrets) and not self._is_as_then(unit, old)
            )
            if guessed:
                stage.cannot_tell(unit, "it computes with a secret")
            else:
                self._repeat(unit, old, new)
        elif new.missing is not None:
            self._skip(unit, new.missing)
        elif reads_secret and (new.failure or step.type in outcomes.COMPUTED):
            stage.cannot_tell(unit, "it computes with a secret")
        elif new.failure is not None:
            self._start(unit, new, lambda: self._end_anew(unit, failure=new.failure))
        elif step.type == "set" and self._replaces_masked_result(unit):
            stage.cannot_tell(unit, REPLACES_MASKED)
        elif step.type in outcomes.COMPUTED:
            self._compute(unit, old, before, new)
        elif old is None or before is None or before.fault:
            outcomes.now_runs(stage, unit, old)
        elif not self._follow_child(unit, old, before, new):
            self._note_repeated(unit, old)
            outcomes.sends_another(stage, unit, before.config, new.config, (before.key, new.key))

    def end(self, unit: Unit) -> None:
        self._endings.pop(unit)()

    def _replaces_masked_result(self, unit: Unit) -> bool:
        """The steps that pass the value on would tell whether it is the masked one."""
        stage, step = self._stage, unit.step
        old = self._recording.state.workflow.by_id.get(step.id)
        if old is None or not stage.gave_masked(unit):
            return False
        if old.type != step.type or (old.for_each is None) != (step.for_each is None):
            return True
        # With a recorded counterpart, `may_evaluate` has judged the expressions that are replaced.
        return stage.old(unit) is None and not same(old.config, step.config)

    def _is_as_then(self, unit: Unit, old: Unit) -> bool:
        stage = self._stage
        read_alike = stage.reads_alike(unit) and unit.item == old.item
        read_alike = read_alike and same(stage.state.workflow.vars, self._recording.state.workflow.vars)
        return read_alike and same(old.step.config, unit.step.config)

    def _start(self, unit: Unit, request: NodeRequest, ending: Callable[[], None]) -> None:
        config, here = request.config, self._here(unit)
        self._stage.record(ev.AttemptStarted(*here, "none", config.value, reads=config.reads))
        self._endings[unit] = ending

    def _here(self, unit: Unit) -> tuple[float, str, Item]:
        return self._stage.state.created.at, unit.step.id, unit.item

    def _note_repeated(self, unit: Unit, old: Unit) -> None:
        self._stage.repeated[old] = len(unit.rounds) + 1

    def _skip(self, unit: Unit, missing: Unavailable) -> None:
        stage = self._stage
        if failure := too_late_to_skip(unit, missing):
            record = FailureRecord.of(failure, unit.step.id, unit.item)
            self._start(unit, NodeRequest(), lambda: self._end_anew(unit, failure=record))
        else:
            stage.record(ev.StepSkipped(*self._here(unit), skip_after(unit.beside(missing.step))))

    def _end_anew(self, unit: Unit, output: Json = None, failure: FailureRecord | None = None) -> None:
        ended = ev.AttemptEnded(*self._here(unit), "failed" if failure else "succeeded", output, failure)
        self._stage.record_new(ended, unit.step.mask)

    def _compute(self, unit: Unit, old: Unit | None, before: NodeRequest | None, new: NodeRequest) -> None:
        """Run `set` or `fail`, which need no context. A `wait` gives null, however long it is."""
        stage, step, config = self._stage, unit.step, new.config
        node = stage.host.registry.node_types[step.type]
        try:
            built = configs.structure(node.config, config.value, cast("Any", None))
            output = None if step.type == "wait" else node.run(built, cast("Any", None))
            over_limit(output, stage.view.limits.value_size, "Its output")
        except Failure as failure:
            if config.shown is not config.value:
                # Its words may quote the true config.
                own = to_text(dig(config.shown, ("message",)))
                failure.message = (
                    own if step.type == "fail" else "It can't use the masked value that it gets."
                )
            record = FailureRecord.of(failure, step.id, unit.item, (step.type,) if failure.field else ())
            self._start(unit, new, lambda: self._end_anew(unit, failure=record))
            return
        if step.type == "wait":
            outcomes.waits_otherwise(stage, unit, before.config if before else None, config)
        if old is not None:
            self._note_repeated(unit, old)
        result = None if output is None else ev.veil(config.value, config.shown)
        self._start(unit, new, lambda: self._end_anew(unit, result))

    def _repeat(self, unit: Unit, old: Unit, request: NodeRequest) -> None:
        """The request is the recorded one."""
        stage, step, round = self._stage, unit.step, len(unit.rounds) + 1
        self._note_repeated(unit, old)
        if step.type not in outcomes.COMPUTED and (
            what := stage.changes.behind(request.config.value, stage.inputs)
        ):
            if not self._follow_child(unit, old, request, request):
                stage.stick(unit, "changed", f"would use the changed {what}")
        elif child := republished_child(stage.host, old, request.config.shown):
            stage.stick(unit, "changed", f"would call another version of {child}")
        elif stops_at_script(stage, unit, old, request.config.shown):
            return
        elif why := self._other_terms(old, step, round):
            stage.cannot_tell(unit, why)
        elif old.reused and (old.step.repeat or step.repeat):
            self._reuse_rounds(unit, old)
        elif not (
            self._child_runs_scripts(step, request) and self._follow_child(unit, old, request, request)
        ):
            self._start_as_then(unit, old, request)

    def _child_runs_scripts(self, step: Step, request: NodeRequest) -> bool:
        file = to_text(dig(request.config.value, ("file",))) if step.type == "workflow" else ""
        return may_run_scripts(self._stage.host.registry, self._stage.state.workflow.children.get(file))

    def _other_terms(self, old: Unit, step: Step, round: int) -> str | None:
        """Why the recorded answer may not hold for the step as it is now."""
        attempts, before = self._recording.attempts(old, round), old.step
        failures = [each.ended.failure for each in attempts if each.ended and each.ended.failure]
        codes = {each.code for each in failures}
        if step.timeout != before.timeout:
            if "timeout" in codes:
                return "it timed out, and its timeout has changed"
            if step.timeout is not None and any(each.worked > step.timeout for each in attempts):
                return "it took longer than its new timeout"
        if step.on_key_conflict != before.on_key_conflict and (old.conflict or outcomes.deduplicated(old)):
            return "its business key was taken, and on_key_conflict has changed"
        if step.effect != before.effect and (failures or len(attempts) > 1):
            return "an attempt went wrong, and its effect has changed"
        return None

    def _reuse_rounds(self, unit: Unit, old: Unit) -> None:
        """A retry keeps the result of all rounds together."""
        shown = self._recording.shown(old).carried
        if old.carried and shown and same_step(old.step, unit.step) and self._is_as_then(unit, old):
            self._stage.record(old.carried, shown)
            self._stage.record(ev.StepReused(*self._here(unit)))
        else:
            self._stage.cannot_tell(unit, _EARLIER_ROUNDS)

    def _start_as_then(self, unit: Unit, old: Unit, request: NodeRequest) -> None:
        attempts = self._recording.attempts(old, len(unit.rounds) + 1)
        if not attempts:
            self._start(unit, request, lambda: self._end_as_then(unit, old))
            return
        self._stage.record(attrs.evolve(attempts[-1].started, item=unit.item))
        self._endings[unit] = lambda: self._end_as_then(unit, old)

    def _end_as_then(self, unit: Unit, old: Unit) -> None:
        stage, round = self._stage, len(unit.rounds) + 1
        answer = self._recording.answer(old, round)
        loop = unit.whole.loop
        stopping = unit.halt or stage.state.stops or (loop and loop.gave_up)
        if (answer is None and stopping) or (unit.halt == "expire" and not old.halt):
            stage.record(ev.AttemptEnded(*self._here(unit), "stopped"))
        elif answer is None:
            stage.cannot_tell(unit, "it was stopped then, and would go on now")
        elif unit.halt and not old.halt and (old.step.id, old.item) in self._recording.waited:
            stage.cannot_tell(unit, "the run would be stopping while it waits")
        elif self._tries_alike(unit, old, round):
            self._answer(unit, old, answer, final=round > len(old.rounds))
        else:
            self._answer_try(unit, old, answer)

    def _tries_alike(self, unit: Unit, old: Unit, round: int) -> bool:
        alike = unit.step.retry == old.step.retry and (unit.step.repeat is None) == (old.step.repeat is None)
        return old.reused or (alike and (round <= len(old.rounds) or bool(unit.halt) or not old.halt))

    def _answer_try(self, unit: Unit, old: Unit, answer: Answer) -> None:
        """It is retried by other rules, so it gets the recorded failures one at a time."""
        round = len(unit.rounds) + 1
        ends = [each.ended for each in self._recording.attempts(old, round) if each.ended]
        failed = [each for each in ends[:-1] if each.failure and each.failure.retry in ("yes", "if_set")]
        tried = sum(each.round == round for each in unit.attempts) - 1
        if tried < len(failed):
            self._stage.record(attrs.evolve(failed[tried], item=unit.item, redo=None))
        elif tried == len(failed):
            self._answer(unit, old, answer, final=False, policy=ends[-1].policy if ends else None)
        else:
            self._stage.stick(unit, "runs", "would try again", answer.failure.cause if answer.failure else "")

    def _answer(self, unit: Unit, old: Unit, answer: Answer, *, final: bool, policy: Json = None) -> None:
        stage, here = self._stage, self._here(unit)
        twin = self._recording.shown(old)
        shown = answer if twin is old else self._recording.answer(twin, len(unit.rounds) + 1) or Answer()
        if answer.artifacts:
            kept = ev.ArtifactsKept(*here, answer.artifacts)
            stage.record(kept, None if shown is answer else ev.ArtifactsKept(*here, shown.artifacts))

        def ended(each: Answer) -> ev.AttemptEnded:
            if each.failure is None:
                return ev.AttemptEnded(*here, "succeeded", each.output)
            failure = attrs.evolve(
                each.failure, item=unit.item, retry="never" if final else each.failure.retry
            )
            return ev.AttemptEnded(*here, "failed", None, failure, policy)

        stage.record(ended(answer), None if shown is answer else ended(shown))

    def _follow_child(self, unit: Unit, old: Unit, before: NodeRequest, new: NodeRequest) -> bool:
        """Play a child by file too, if its run is there to be played."""
        stage, config, slot = self._stage, new.config, old.step.id
        file = dig(config.value, ("file",)) if unit.step.type == "workflow" else None
        child = stage.state.workflow.children.get(file) if isinstance(file, str) else None
        slot += ("" if old.item is None else f"[{old.item}]") + (
            f"#{len(unit.rounds) + 1}" * bool(old.step.repeat)
        )
        runs = [each.started for each in old.children if each.slot == f"{slot}:child"]
        if child is None or not runs or runs[-1].workflow != child.name or before.key_text != new.key_text:
            return False
        inputs = Rendered(dig(config.value, ("inputs",)) or {}, dig(config.shown, ("inputs",)) or {})
        if (played := self._play_child(runs[-1].run, child, inputs)) is None:
            return False
        self._note_repeated(unit, old)
        self._take_child(unit, old, new, played)
        return True

    def _take_child(self, unit: Unit, old: Unit, request: NodeRequest, child: Stage) -> None:
        stage, ended, then = self._stage, child.state.ended, child.recording.state.ended
        # A child's end matters only by what its parent makes of it.
        found = [each for each in child.findings if each.kind not in ("output", "status")]
        for each in found:
            each.step = " › ".join(filter(None, (unit.step.id, each.step)))
            each.unknown = [f"{unit.step.id} › {step}" for step in each.unknown]
            each.child = each.child or child.state.id
        stage.findings += found
        if ended is None or child.view.shown.ended is None:
            stage.stuck[unit] = found[-1] if child.stuck and found else None
        elif ended.status == "succeeded":
            output = ev.veil(ended.output, child.view.shown.ended.output)
            self._start(unit, request, lambda: self._end_anew(unit, output))
        elif then and then.status == ended.status and outcomes.same_failure(then.failure, ended.failure):
            self._start_as_then(unit, old, request)
        elif ended.failure is None:
            stage.cannot_tell(unit, f"its child would end as {ended.status}")
        elif (unit.step.retry or unit.step.repeat) and _may_be_mended(child, ended.failure):
            stage.stick(unit, "runs", "would try again", "its child would fail")
        else:
            cause = f"Its child would end as {ended.status}: {ended.failure.cause}"
            failure = FailureRecord("child_failed", cause, step=unit.step.id, item=unit.item)
            self._start(unit, request, lambda: self._end_anew(unit, failure=failure))


def _may_be_mended(child: Stage, failure: FailureRecord) -> bool:
    """Whether another attempt would retry the child. A failure that was played again has lost that."""
    old = child.old_at(failure)
    then = old.failure if old and outcomes.same_failure(old.failure, failure) else None
    return (then or failure).retry != "never" and child.state.status == "failed"


def _came_to(old: Unit, round: int) -> bool:
    """Whether the recorded unit made that round's request, or was about to when it was stopped."""
    about_to = old.started_at is not None and old.ending in ("", "stopped") and old.step.for_each is None
    about_to |= old.index is not None and old.ending in ("", "stopped")
    return round <= requests_of(old) or (about_to and round == len(old.rounds) + 1)
