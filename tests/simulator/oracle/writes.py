"""A write that is done or in doubt is not sent again unasked, and undone work is not built on."""


def consented(run, earlier, listed="writes"):
    """Whether whoever started the run had been shown that earlier write, or had said yes to anything."""
    if run.plan is None:
        return False
    consent, plan = run.top.act.facts["consent"], run.plan
    if consent == "blind":
        return earlier.at < run.top.at
    rows = plan[listed]
    deleted = {row["run"] for row in rows if row["state"] == "unknown"}
    shown = any(map(earlier.is_named, rows)) or any(each.id in deleted for each in earlier.run.ancestry)
    # A plan that names a run which is still at work covers only what that had sent by then.
    return consent == "shown" and shown and earlier.at < plan["seen"]


def released(history, write, earlier):
    """Whether a person let it go when it, or the start of its run, was withheld as a repeat."""
    for act in history.landed("resolve_resend", before=write.at):
        shown = act.facts["shown"]
        if shown["reason"] != "repeat" or shown["seen"] < earlier.at:
            continue
        places = [(write.run.id, write.step["id"], write.item)]
        places += [(run.parent.id, *run.place_in_parent[:2]) for run in write.run.ancestry if run.parent]
        if (shown["run"], shown["step"], shown["item"]) in places:
            return True
    return False


def was_supplied(history, run, step, item):
    """Whether a person gave its output to a retry of the run's job."""
    place = step["id"] if item is None else f"{step['id']}[{item}]"
    tries = (each for each in history.runs.values() if each.job == run.job and not each.parent)
    return not run.parent and any(
        place in each.act.facts.get("options", {}).get("outputs", ()) for each in tries
    )


def nothing_is_sent_twice(history):
    for write in history.sent:
        standing = [each for each in history.earlier(write) if each.stands(write.at)]
        if write.idempotent or not standing:
            continue
        last = standing[-1]
        if not (consented(write.run, last) or released(history, write, last)):
            yield "sent_twice", f"{write} repeats {last}, and nobody consented to that."


def writes_are_admitted(history):
    for entry in history.unadmitted:
        yield "not_in_ledger", f"{entry['step']} of run {entry['run']} sent a write that the ledger lacks."
    for write in history.writes:
        if write.run.mode == "test":
            yield "test_wrote", f"{write} belongs to a test run."


def idempotent_writes_keep_their_key(history):
    for write in history.sent:
        for earlier in history.earlier(write)[-1:]:
            unanswered = earlier.answer == "nothing" and earlier.stands(write.at) and not earlier.settled
            same_try = earlier.run is write.run or (unanswered and _retries(write.run, earlier.run))
            if write.idempotent and same_try and earlier.key != write.key:
                yield "key_changed", f"{write} repeats {earlier} with another idempotency key."


def _retries(run, other):
    return run.parent is None and run.act.kind == "retry" and run.plan["run"] == other.id


def successes_are_true(history):
    """A write step that succeeded has a write that arrived, or that a person vouched for."""
    for name, standing in history.last.items():
        run = history.runs[name]
        for step in history.workflows[run.workflow]["steps"] if run.mode == "live" else ():
            if step["kind"] not in ("pay", "script", "put", "commit") or "key" in step:
                continue
            for item in standing["steps"][step["id"]]["succeeded"]:
                alike = [each for each in history.writes if (each.step, each.item) == (step, item)]
                alike = [each for each in alike if (each.run.job, each.run.path) == (run.job, run.path)]
                taken = [act.facts["shown"] for act in history.landed("resolve_done")]
                vouched = any((each["run"], each["step"]) == (name, step["id"]) for each in taken)
                vouched = vouched or was_supplied(history, run, step, item)
                if not (vouched or any(each.arrived or each.said("done") for each in alike)):
                    yield "false_success", f"{step['id']} of run {name} succeeded, and nothing arrived."


def undone_work_is_not_reused(history):
    for undo in [write for write in history.sent if write.step.get("undoes")]:
        for write in history.sent:
            same_place = (write.run.job, write.run.path) == (undo.run.job, undo.run.path)
            if not same_place or write.step.get("undoes") or write.at < undo.at or not undo.stands(write.at):
                continue
            if consented(write.run, undo, "undoing"):
                continue
            if work := _reused_work(history, write, undo):
                yield "undone_reused", f"{write} builds on {work}, which {undo} undid."


def _reused_work(history, write, undo):
    """A write from before the undoing, made by a step that the run reuses and that comes before this one."""
    steps = history.last.get(write.run.id, {}).get("steps", {})
    for name, step in steps.items():
        if name == write.step["id"]:
            break
        prefix = f"{write.run.path}/{name}"
        made = [
            each for each in history.sent if each.run.job == write.run.job and each.place.startswith(prefix)
        ]
        made = [each for each in made if each.arrived and each.at < write.run.at]
        if step["reused"] and step["status"] == "succeeded" and made and made[-1].at < undo.at:
            return made[-1]
    return None


CHECKS = (
    nothing_is_sent_twice,
    writes_are_admitted,
    idempotent_writes_keep_their_key,
    successes_are_true,
    undone_work_is_not_reused,
)
