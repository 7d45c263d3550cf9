"""Unknown is not failed, and no doubt is lost."""

from tests.simulator.oracle.sharing import queue_of


def unknown_is_not_failed(history):
    for write in history.sent:
        for at, state in write.recorded[:1]:
            wrong = {"failed": write.answer != "refused", "done": not write.arrived}.get(state)
            if wrong and not write.said("done", "fail", before=at):
                yield "wrong_verdict", f"{write} was told {write.answer}, and is recorded as {state}."


def receipts_are_true(history):
    """A reconciler that goes by the receipt is never wrong, unless the engine gave it the wrong one."""
    for at, entry in enumerate(history.trace):
        if entry["type"] == "reconciled" and entry.get("sure"):
            same = (entry["run"], entry["key"])
            *earlier, write = (w for w in history.writes if (w.run.id, w.key) == same and w.at < at)
            # A process that wakes after its run was taken over asks about its own, and can record nothing.
            own = [each for each in earlier if each.process == entry["process"] != write.process]
            if entry["happened"] not in [each.arrived for each in (*own[-1:], write)]:
                yield "wrong_verdict", f"By its receipt, {write} was settled as happened={entry['happened']}."


def _in_doubt(history, write, moment):
    if write.at > moment or write.said("done", "resend", "fail", before=moment):
        return False
    if any(state != "in_doubt" for at, state in write.recorded if at < moment):
        return False
    # An idempotent write is the same write wherever it goes out under its key.
    same = [each for each in history.writes if each.at < moment and each.key == write.key]
    return not (write.idempotent and any(each.at > write.at or each.said("done") for each in same))


def verdicts_of_verify_are_true(history):
    for write in history.sent:
        same = [each for each in history.sent if (each.run, each.key) == (write.run, write.key)]
        found = "verify" in write.step and [state for _, state in write.recorded] == ["in_doubt", "done"]
        if found and not any(each.arrived or each.said("done") for each in same):
            yield "wrong_verdict", f"{write} never arrived, and its verify found it."


def _may_yet_be_repeated(write, run):
    """An agent, or a step that waits for its turn, may settle an idempotent write by making it again."""
    waits = (wait for wait in run["waits"] if wait["step"] == write.step["id"])
    return write.idempotent and any(write.operation or wait["kind"] == "timer" for wait in waits)


def doubts_are_pending(history):
    for standing in history.standings:
        for write in history.sent:
            run = standing["runs"].get(write.run.id, {"status": "deleted", "waits": []})
            if run["status"] == "held" or _may_yet_be_repeated(write, run):
                continue
            if _in_doubt(history, write, standing["since"]) and not any(
                map(write.is_named, standing["pending"])
            ):
                yield "doubt_lost", f"{write} is in doubt and not pending. Its run is {run['status']}."


def settled_writes_count_as_done(history):
    for write in history.sent:
        plan = write.run.plan
        if plan is None or write.run.parent or write.run.act.kind != "retry" or write.step.get("undoes"):
            continue
        for earlier in history.earlier(write):
            vouched = earlier.run.id == plan["run"] and earlier.said("done", before=plan["since"])
            if (
                vouched
                and earlier.data == write.data
                and not write.operation
                and "repeat" not in write.step
                and "key" not in write.step
            ):
                yield "settled_resent", f"{write} repeats {earlier}, which was settled as done."


def stuck_work_keeps_its_slot(history):
    stuck = {}
    writes = {write.at: write for write in history.writes}
    for at, entry in enumerate(history.trace):
        if entry["type"] == "stuck":
            stuck[entry["script"]] = history.runs[entry["run"]]
        elif entry["type"] == "unstuck":
            del stuck[entry["script"]]
        elif write := writes.get(at):
            for run in stuck.values():
                if taken := _shared_slot(history, run, write.run):
                    yield "slot_lost", f"{write} has the slot of {taken}, whose script still runs."


def _shared_slot(history, one, other):
    for run in one.ancestry:
        rivals = [
            each
            for each in other.ancestry
            if queue_of(history, each) == queue_of(history, run) and each is not run
        ]
        if rivals and history.workflows[run.workflow].get("concurrency") == 1:
            return f"run {run.id}"
    return None


CHECKS = (
    unknown_is_not_failed,
    receipts_are_true,
    verdicts_of_verify_are_true,
    doubts_are_pending,
    settled_writes_count_as_done,
    stuck_work_keeps_its_slot,
)
