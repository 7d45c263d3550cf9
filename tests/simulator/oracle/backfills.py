"""A backfill runs each time once, in order and at its pace, and keeps out of the way of other runs."""

import itertools

from tests.simulator.oracle.history import NEVER
from tests.simulator.oracle.sharing import queue_of


def _moments(history, type):
    """By run, the first note of that type."""
    notes = reversed(list(enumerate(history.trace)))
    return {entry["run"]: at for at, entry in notes if entry["type"] == type}


def _tops(history):
    return [run for run in history.runs.values() if not run.parent and run.mode == "live"]


def _starts(history):
    """Each run that a backfill or the schedule started, with the earlier ones for its time."""
    runs = _tops(history)
    for run in runs:
        if run.is_backfilled or run.act.kind == "fire":
            time = history.trace[run.at]["scheduled_for"]
            alike = (each for each in runs if history.trace[each.at]["scheduled_for"] == time)
            yield run, [each for each in alike if each.at < run.at]


def a_time_runs_once(history):
    ended = _moments(history, "ended")
    for run, earlier in _starts(history):
        undoings = (act for act in history.acts.values() if act.kind == "undo" and act.at < run.at)
        undone = {history.runs[act.facts["run"]].job for act in undoings}
        for other in (each for each in earlier if history.deleted.get(each.id, NEVER) > run.at):
            if ended.get(other.id, NEVER) > run.at or not run.origin:
                yield "time_started_twice", f"Run {run.id} was started for the time of run {other.id}."
                continue
            succeeded = history.trace[ended[other.id]]["status"] == "succeeded"
            if succeeded and not (run.act.facts["again"] or other.job in undone):
                yield "success_repeated", f"Run {run.id} repeats the time of {other.id}, which succeeded."


def a_pruned_time_asks(history):
    """While a run for the time is stored the two are related, and the checks of writes see to them."""
    for run, earlier in _starts(history):
        gone = [each for each in earlier if history.deleted.get(each.id, NEVER) < run.at]
        wrote = [each for each in history.sent if each.run.top in gone and each.stands(run.at)]
        consent = run.act.facts.get("consent")
        is_allowed = consent == "blind" or (consent == "shown" and run.act.facts["was_warned"])
        if wrote and not (run.origin or is_allowed):
            yield "pruned_time_repeated", f"Run {run.id} may repeat {wrote[0]}, and nobody consented."


def backfills_keep_their_order_and_pace(history):
    began, ended = _moments(history, "began"), _moments(history, "ended")
    backfilled = (run for run in history.runs.values() if run.is_backfilled)
    for _, group in itertools.groupby(backfilled, lambda run: run.act.at):
        runs = sorted(group, key=lambda run: history.trace[run.at]["scheduled_for"])
        facts = runs[0].act.facts
        runs = runs[::-1] if facts["newest_first"] else runs
        for place, run in enumerate(runs):
            ahead = [each.id for each in runs[:place] if ended.get(each.id, NEVER) > began.get(run.id, NEVER)]
            if len(ahead) >= facts["parallel"]:
                yield "backfill_hurried", f"Run {run.id} began before {ahead} had ended."


def other_runs_pass_a_backfill(history):
    """With one slot, a run got it no sooner than the one before it ended. Whoever queued by then is first."""
    if history.workflows["main"].get("concurrency") != 1:
        return
    began, ended = _moments(history, "began"), _moments(history, "ended")
    runs = [run for run in _tops(history) if run.workflow == "main"]
    for run in (each for each in runs if each.is_backfilled and each.id in began):
        rivals = [each for each in runs if queue_of(history, each) == queue_of(history, run)]
        before = (each for each in rivals if began.get(each.id, NEVER) < began[run.id])
        given = max([run.at, *(ended.get(each.id, 0) for each in before)])
        for other in (each for each in rivals if not each.is_backfilled and each.at < given):
            if min(began.get(other.id, NEVER), ended.get(other.id, NEVER)) > began[run.id]:
                yield "held_up", f"Run {run.id} of a backfill took the slot that run {other.id} waited for."


def nobody_queues_without_cause(history):
    """At rest, the first in the line of backfills waits for their pace or its key, and others for a limit."""
    limit = history.workflows["main"].get("concurrency")
    for standing in history.standings if "schedule" in history.workflows["main"] else ():
        open_runs = {id: seen for id, seen in standing["runs"].items() if not seen["ended"]}
        runs = [run for run in _tops(history) if run.id in open_runs and run.workflow == "main"]
        queued = [run for run in runs if open_runs[run.id]["queue_position"]]
        working = [run for run in runs if run not in queued]
        first = next((run for run in queued if run.is_backfilled), None)
        for run in (each for each in queued if each is first or not each.is_backfilled):
            is_busy = limit and any(queue_of(history, each) == queue_of(history, run) for each in working)
            pace = run is first and _pace(history, run)
            if not (is_busy or (pace and sum(each.is_backfilled for each in working) >= pace)):
                yield "held_up", f"Run {run.id} queues, though there is room for it."


def _pace(history, run):
    main = history.workflows["main"]
    limit = NEVER if "concurrency_key" in main else main.get("concurrency", NEVER)
    return min(run.act.facts["parallel"], limit)


def last_success_is_not_moved(history):
    for run in history.runs.values():
        last = history.runs.get(history.trace[run.at].get("last_success"))
        while last and not last.is_backfilled:
            last = history.runs.get(last.origin)
        if last:
            yield (
                "last_success_moved",
                f"The last success of run {run.id} stems from the backfilled {last.id}.",
            )


CHECKS = (
    a_time_runs_once,
    a_pruned_time_asks,
    backfills_keep_their_order_and_pace,
    other_runs_pass_a_backfill,
    nobody_queues_without_cause,
    last_success_is_not_moved,
)
