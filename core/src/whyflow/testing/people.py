"""A stand-in for the people that a run waits for."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Mapping, Sequence

import attrs

from whyflow import reports
from whyflow.contracts.nodes import Reconciled
from whyflow.contracts.notifiers import Message
from whyflow.engine import Engine, Run
from whyflow.runtime.invitations import PATH
from whyflow.values import Json


def link_token(message: Message) -> str:
    """The token of the approval link in a message, for `engine.link` and `engine.decide_by_link`."""
    if (found := re.search(rf"{PATH}(\w+)", message.body)) is None:
        raise AssertionError(f"The message has no approval link: {message.title}")
    return found[1]


@attrs.frozen(kw_only=True)
class Person:
    """Someone who approves whatever isn't in `rejects`, and answers from `answers`; both go by step.

    `checks(wait)` looks up what became of a write in doubt, or withheld. Without it, those fail the test.
    `events` has, by step, the data of the event that it waits for. Without it, the run is given back waiting.
    `colleagues` step in where a request needs more people than one, or keeps this one out.
    """

    name: str = "tester"
    colleagues: Sequence[str] = ()
    rejects: Collection[str] = ()
    answers: Mapping[str, Json] = attrs.Factory(dict)
    events: Mapping[str, Json] = attrs.Factory(dict)
    checks: Callable[[reports.WaitReport], Reconciled] | None = None

    def see_through(self, engine: Engine, run: Run) -> Run:
        """Decide until the run has ended, or waits for an event that isn't in `events`."""
        while not run.ended:
            wait = next((each for each in run.waiting if each["needs_person"]), None)
            if wait is not None:
                self._decide(engine, wait)
            elif run.stall is None or run.stall.reason != "event":
                raise AssertionError(f"The run is {run.status} and needs no decision: {run.summary['why']}")
            elif not self._send_event(engine, engine.get(run.stall.run)):
                break
            run = engine.follow(run.id)
        return run

    def _send_event(self, engine: Engine, run: Run) -> bool:
        for wait in run.waiting:
            if wait["kind"] == "event" and (step := wait["step"] or "") in self.events:
                sent = engine.emit(
                    wait["event"] or "", self.events[step], project=run.summary["project"], by=self.name
                )
                if run.id not in sent["runs"]:
                    raise AssertionError(f"The key is hidden, so send it with engine.emit: {wait['text']}")
                return True
        return False

    def _decide(self, engine: Engine, wait: reports.WaitReport) -> None:
        run, request, step = wait["run"], wait["request"], wait["step"] or ""
        if wait["kind"] == "in_doubt":
            self._settle(engine, wait)
        elif step in self.rejects:
            engine.reject(run, request=request, by=self._who(wait), follow=False)
        elif wait["kind"] == "approval":
            engine.approve(run, request=request, by=self._who(wait), follow=False)
        elif step in self.answers:
            engine.answer(run, request=request, value=self.answers[step], by=self.name, follow=False)
        else:
            raise AssertionError(f"Give the Person an answer for {step}: {wait['text']}")

    def _who(self, wait: reports.WaitReport) -> str:
        out = {*(wait["starters"] or ()), *(vote["by"] for vote in wait["votes"] or ())}
        if (name := next((each for each in (self.name, *self.colleagues) if each not in out), None)) is None:
            raise AssertionError(f"Give the Person more colleagues: {wait['text']}")
        return name

    def _settle(self, engine: Engine, wait: reports.WaitReport) -> None:
        if self.checks is None:
            raise AssertionError(f"A write is in doubt, and the Person has no `checks`: {wait['text']}")
        found = self.checks(wait)
        engine.resolve(
            (wait["other_run"] if wait["reason"] == "key" else None) or wait["run"],
            entry=wait["entry"],
            doubt=wait["doubt"],
            choice="done" if found.happened else "resend",
            output=found.output if found.happened else None,
            by=self.name,
            follow=False,
        )
