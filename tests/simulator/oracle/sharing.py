"""Limits on connections, queues and labels hold, and nobody waits for ever."""

import itertools

from tests.simulator.oracle.history import NEVER

# A process that loses its leases loses its places, though its calls go on.
_COSTS_LEASES = ("freeze", "lapse", "outage", "store_error", "full_disk", "read_only")


def _calls(history, limit, excuses):
    """The calls that the limit binds, less those of a process that has met one of these faults."""
    excused, everyone = set(), False
    for at, entry in enumerate(history.trace):
        if entry["type"] == "fault" and entry["kind"] in excuses:
            excused.add(entry["process"])
            everyone |= entry["kind"] == "full_disk"
        elif entry["type"] == "calling" and not (everyone or entry["process"] in excused):
            most = history.workflows[history.runs[entry["run"]].workflow].get(limit)
            yield from [(at, entry, most)] if most else []


def rates_are_kept(history):
    calls = list(_calls(history, "rate", ["freeze"]))
    for number, (at, entry, most) in enumerate(calls):
        if number >= most and entry["time"] - calls[number - most][1]["time"] < 0.999:
            yield "rate_exceeded", f"The call #{at} was more than {most} in a second."


def places_are_kept(history):
    ends = {entry["call"]: at for at, entry in enumerate(history.trace) if entry["type"] == "hung_up"}
    calls = list(_calls(history, "at_once", _COSTS_LEASES))
    for at, _, most in calls:
        others = [began for began, each, _ in calls if began < at < _end(history, began, each, ends)]
        if len(others) >= most:
            yield "too_many_at_once", f"The call #{at} began while {others} were under way."


def _end(history, began, call, ends):
    faults = (
        at
        for at, each in enumerate(history.trace[began:], began)
        if each["type"] == "fault"
        and each["kind"] in ("crash", *_COSTS_LEASES)
        and (each["process"] == call["process"] or each["kind"] == "full_disk")
    )
    deaths = (at for at, each in enumerate(history.trace) if call["process"] in each.get("died", ()))
    return min(ends.get(began, NEVER), next(faults, NEVER), next(deaths, NEVER))


def lines_clear(history):
    for entry in history.trace:
        if entry["type"] == "stuck_in_line":
            yield "waits_for_ever", f"The runs {entry['runs']} still wait for their turn."


def queue_of(history, run):
    keyed = "concurrency_key" in history.workflows[run.workflow]
    return run.workflow, run.inputs["order"] if keyed else None


def a_key_has_one_run_at_a_time(history):
    by_queue = {}
    for write in history.writes:
        for run in write.run.ancestry:
            if history.workflows[run.workflow].get("concurrency") == 1:
                by_queue.setdefault(queue_of(history, run), []).append(run.id)
    for queue, runs in by_queue.items():
        turns = [run for run, _ in itertools.groupby(runs)]
        if len(set(turns)) < len(turns):
            yield "slot_shared", f"In the queue {queue}, the writes of {turns} came in this order."


def other_keys_do_not_queue(history):
    for standing in history.standings:
        runs = {history.runs[id]: run for id, run in standing["runs"].items() if not run["ended"]}
        for run, seen in runs.items():
            rivals = [each for each in runs if queue_of(history, each) == queue_of(history, run)]
            if seen["queue_position"] and len(rivals) == 1 and not run.is_backfilled:
                yield "queued_for_nothing", f"Run {run.id} queues, and no other has its key."


def labels_are_kept(history):
    labelled = {entry["process"] for entry in history.trace if entry["type"] == "labelled"}
    for write in history.writes:
        needs = any("runs_on" in history.workflows[run.workflow] for run in write.run.ancestry)
        if needs and write.process.startswith("worker") and write.process not in labelled:
            yield "wrong_worker", f"{write} was made by {write.process}, which lacks its label."


CHECKS = (
    rates_are_kept,
    places_are_kept,
    lines_clear,
    a_key_has_one_run_at_a_time,
    other_keys_do_not_queue,
    labels_are_kept,
)
