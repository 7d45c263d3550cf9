"""The plan of a backfill, as people read it."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator, Sequence

from whyflow import reports, structs
from whyflow.engine.backfill.times import ScheduledTime
from whyflow.explain.wording import note, whole_line
from whyflow.runtime.runs.create import RunSpec
from whyflow.words import count, listing
from whyflow.workflow.definition import Workflow

_MOST_REASONS = 10
_LEFT_OUT = {
    "succeeded": "Left out, since they succeeded: ",
    "under_way": "Left out, since they are under way: ",
    "declined": "Left out, since the trigger's if or key declines them: ",
}


@structs.frozen
class BackfillTurn:
    """What a backfill does about one time. Without `spec`, it starts nothing.

    reasons: why it needs consent. consent: what that is given to. concerns: the runs that those tell of.
    """

    time: ScheduledTime
    state: reports.TimeState
    earlier: str | None = None
    spec: RunSpec | None = None
    reasons: Sequence[str] = ()
    consent: str = ""
    concerns: Sequence[str] = ()


def describe(
    workflow: Workflow, version: int, turns: list[BackfillTurn], parallel: int
) -> reports.BackfillPlan:
    several = len({each.time.date for each in turns}) < len(turns)

    def name(turn: BackfillTurn) -> str:
        return turn.time.text if several else turn.time.date

    reasons = [f"{name(each)}: {reason}" for each in turns for reason in each.reasons]
    if len(reasons) > _MOST_REASONS:
        asking = count(sum(bool(each.reasons) for each in turns), "time")
        reasons[_MOST_REASONS:] = [f"And {len(reasons) - _MOST_REASONS:,} more such, for {asking} in all."]
    lines: list[reports.LineReport] = [
        {"kind": "title", "label": "", "text": f"Backfill {workflow.name}, with v{version}."},
        *_overview([(each, name(each)) for each in turns], parallel),
        *(note(each) | {"kind": "reason"} for each in reasons),
    ]
    agreed = "\n".join(sorted(f"{each.time.text} {each.consent}" for each in turns if each.reasons))
    return {
        "workflow": workflow.name,
        "version": version,
        "project": workflow.project,
        "parallel": parallel,
        "times": list(map(_time, turns)),
        "needs_consent": bool(reasons),
        "consent": hashlib.blake2s(agreed.encode(), digest_size=10).hexdigest() if reasons else None,
        "reasons": reasons,
        "lines": list(map(whole_line, lines)),
        "line_parts": lines,
        "concerns": list(dict.fromkeys(run for each in turns for run in each.concerns)),
    }


def _time(turn: BackfillTurn) -> reports.BackfillTime:
    return {
        "scheduled_for": turn.time.text,
        "date": turn.time.date,
        "state": turn.state,
        "earlier": turn.earlier,
        "starts": turn.spec is not None,
    }


def _overview(turns: list[tuple[BackfillTurn, str]], parallel: int) -> Iterator[reports.LineReport]:
    if starting := [name for turn, name in turns if turn.spec]:
        span = listing(starting) if len(starting) <= 3 else f"{starting[0]} to {starting[-1]}"
        pace = f", {'one' if parallel == 1 else f'{parallel:,}'} at a time" * (len(starting) > 1)
        yield note(f"{count(len(starting), 'time')}{pace}: {span}.", "To run: ")
    else:
        yield note("No time is left to run." if turns else "No time of its schedule has come in that span.")
    if again := [name for turn, name in turns if turn.spec and turn.state != "new"]:
        yield note(f"{listing(again, most=5)}.", "Again, from the top: ")
    for state, label in _LEFT_OUT.items():
        if names := [name for turn, name in turns if turn.spec is None and turn.state == state]:
            yield note(f"{listing(names, most=5)}.", label)
