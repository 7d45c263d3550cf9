"""After an undo, the world holds nothing that a run believes gone, and lacks nothing it believes there."""

from tests.simulator.oracle.keys import forgotten
from tests.simulator.oracle.writes import was_supplied


def _ledger(history, state):
    """Each write, with the last word of its run's ledger on it."""
    for write in history.sent:
        entries = history.last.get(write.run.id, {}).get("ledger", ())
        if any(
            each["state"] == state and each["key"] == write.key and write.is_named(each) for each in entries
        ):
            yield write


def _came_late(write):
    """It may have left after somebody had spoken for it, or after a later sending had been answered."""
    return bool(write.settled) or (
        write.idempotent and all(state == "in_doubt" for _, state in write.recorded)
    )


def _was_misjudged(history, cancel):
    """Whether a person or a reconciler is to blame if the engine doesn't know of it."""
    undos = (each for each in history.undos if (each.run.id, each.key) == (cancel["run"], cancel["key"]))
    return cancel["key"] is None or any(each.said("fail") for each in undos)


def what_is_undone_is_gone(history):
    for write in _ledger(history, "undone"):
        if write.arrived and write.cancel is None and not _came_late(write):
            yield "undone_but_there", f"{write} is recorded as undone, and the shop still has it."


def what_is_done_is_there(history):
    for write in _ledger(history, "done"):
        if write.arrived and write.cancel and not _was_misjudged(history, write.cancel):
            yield "done_but_gone", f"{write} is recorded as done, and has been cancelled."


def nothing_is_taken_from_under_a_run(history):
    """A run that succeeded keeps its writes, also those it reused or skipped, unless a person agreed."""
    for name, standing in history.last.items():
        run = history.runs[name]
        if standing["status"] != "succeeded" or run.mode != "live" or _may_lose(history, run):
            continue
        for step in history.workflows[run.workflow]["steps"]:
            for item in standing["steps"][step["id"]]["standing"]:
                made = [each for each in history.sent if each.arrived and _is_for(each, run, step, item)]
                lost = made and all(each.cancel and not _was_misjudged(history, each.cancel) for each in made)
                if lost and not (history.is_swept(run, step, item) or _was_vouched(history, run, step, item)):
                    yield "undone_under_run", f"Run {name} counts on {made[-1]}, which has been undone."


def _is_for(write, run, step, item):
    if (write.step, write.item, write.run.path) != (step, item, run.path) or write.operation:
        return False
    return write.run.inputs["order"] == run.inputs["order"] if "key" in step else write.run.job == run.job


def _may_lose(history, run):
    """It, or a run that went on from it, has been undone, or a person was told that it would lose a write."""
    own = {each.id for each in run.ancestry}
    if any(own.intersection(act.facts["users"]) for act in history.acts.values() if act.kind == "undo"):
        return True
    undone = [history.runs[name] for name in history.swept if name in history.runs]
    return any(own.intersection(history.line_of(each)) for each in undone)


def _was_vouched(history, run, step, item):
    said = [act.facts["shown"] for act in history.landed("resolve_done")]
    return was_supplied(history, run, step, item) or any(each["step"] == step["id"] for each in said)


def undone_keys_are_spent(history):
    """The shop would replay its old answer, and make nothing."""
    for write in history.sent:
        for old in history.sent:
            spent = old.key == write.key and old.run is not write.run and old.was_undone_before(write.at)
            if (
                spent
                and not _was_misjudged(history, old.cancel)
                and not forgotten(history, old.key, 0, write.at)
            ):
                yield "undone_key_reused", f"{write} has the key of {old}, which was undone."


def nothing_is_undone_twice(history):
    sent = [each for each in history.undos if each.sent and "safe" not in each.data]
    for undo in sent:
        for earlier in sent:
            if (
                earlier.at < undo.at
                and (earlier.run, earlier.key) == (undo.run, undo.key)
                and earlier.stands(undo.at)
            ):
                yield "undone_twice", f"{undo} repeats {earlier}."


def a_kill_starts_no_undo(history):
    for name, at in history.swept_unasked:
        if history.killed.get(name, at) < at:
            yield "undone_after_kill", f"Run {name} began to undo its writes after it was killed."


CHECKS = (
    what_is_undone_is_gone,
    what_is_done_is_there,
    nothing_is_taken_from_under_a_run,
    undone_keys_are_spent,
    nothing_is_undone_twice,
    a_kill_starts_no_undo,
)
