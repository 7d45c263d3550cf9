"""No event is missed, and a step gets the one that is meant for it."""

from tests.simulator.groups import item_of, loops_around
from tests.simulator.oracle.history import NEVER


def _was_to_be_sent_again(write):
    refused = [state for _, state in write.recorded[-1:]] == ["failed"] and not write.arrived
    return refused or (write.said("resend") and not write.said("done", "fail"))


def _relied_on(history, run, giver, item):
    """The sendings that gave out the address for a run: its own, or those of the run whose step it reuses."""
    own = [each for each in history.sent if (each.run, each.step["id"], each.item) == (run, giver, item)]
    if own and _was_to_be_sent_again(own[-1]):
        return []  # It wasn't, so a related run's write may stand for it.
    plan = None if run.parent else run.plan
    if own or not plan or plan["kind"] != "retry" or giver not in plan["reused"]:
        return own
    return _relied_on(history, history.runs[plan["run"]], giver, item)


def _called_back(history, run, step, item):
    """When the callback that a step of a run counts on was taken."""
    given = _relied_on(history, history.runs[run], history.step(history.runs[run], step).get("giver"), item)
    taken = (at for at, each in enumerate(history.trace) if each["type"] == "called_back")
    return next((at for at in taken if [history.write_at(history.trace[at]["sent"])] == given[-1:]), NEVER)


def _may_be_cleared(history, run, step, item):
    """Whether a write that gave out the address of a step's named key has been up for an undo."""
    run = history.runs[run]
    step, place = history.step(run, step), (run.inputs["order"], run.path, item)
    givers = (each for each in history.sent if "named" in step and each.step["id"] == step.get("giver"))
    return any(
        (each.run.inputs["order"], each.run.path, each.item) == place
        and (each.run.id in history.swept or each.cancel or history.is_swept(each.run, each.step, each.item))
        for each in givers
    )


def events_end_their_waits(history):
    """Once all is still, nothing waits for an event that has been taken."""
    for standing in history.standings:
        keys = {act.facts["key"] for act in history.landed("emit", before=standing["since"])}
        waits = (
            wait for run in standing["runs"].values() for wait in run["waits"] if wait["kind"] == "event"
        )
        for wait in waits:
            run, step = wait["run"], wait["step"]
            emitted = wait["event"] in keys and not _may_be_cleared(history, run, step, wait["item"])
            if emitted or _called_back(history, run, step, wait["item"]) < standing["since"]:
                yield "event_lost", f"{step} of run {run} still waits, though its event has come."


def early_callbacks_count(history):
    """A retry doesn't wait in vain for a callback that was taken before it began."""
    for run, standing in history.last.items():
        for step, its in standing["steps"].items() if standing["failure"] == "event_expired" else ():
            if its["status"] == "failed" and _called_back(history, run, step, None) < history.runs[run].at:
                yield "event_lost", f"{step} of run {run} expired, though its callback had come."


def the_first_event_stays(history):
    """What a person sends after a step's callback was taken changes nothing."""
    for act in history.landed("emit"):
        run, step, item = (act.facts[key] for key in ("run", "step", "item"))
        if _called_back(history, run, step, item) < act.at and not _may_be_cleared(history, run, step, item):
            yield "event_lost", f"An event took the place of the callback for {step} of run {run}."


def steps_get_their_own_event(history):
    """A key gives everyone its first event, and a step that gave out a new address gets no old answer."""
    firsts = {}
    for write, step, item, data in _received(history):
        if "named" in step or "giver" not in step:
            key = step["id"], write.run.inputs["order"], write.run.path, item
            if _may_be_cleared(history, write.run.id, step["id"], item):
                yield from _after_an_undo(history, write, step, item, data)
            elif firsts.setdefault(key, data) != data:
                yield "wrong_event", f"{write} read {data}, and another read {firsts[key]} under that key."
        elif "from" in data:
            source, given = (
                history.write_at(data["from"]),
                _relied_on(history, write.run, step["giver"], item),
            )
            if source.item != item or (given and source.key not in {each.key for each in given}):
                yield "wrong_event", f"{write} read the callback for {source}."


def _after_an_undo(history, write, step, item, data):
    """A write that was made again under its business key isn't confirmed by the undone one's callback."""
    given = _relied_on(history, write.run, step["giver"], item)
    if "from" in data and given and "key" in given[0].step:
        source = history.write_at(data["from"])
        if source.key != given[0].key and source.was_undone_before(given[0].at):
            yield "wrong_event", f"{write} read the callback for {source}, which had been undone."


def _received(history):
    """What writes passed on of the events of `receive` steps, leaving out what a person supplied."""
    for write in (each for each in history.sent if "read" in each.data):
        step, read = history.step(write.run, write.step.get("reads")), write.data["read"]
        if step["kind"] != "receive":
            continue
        # The write may stand in more loops than the step that it reads.
        outer = [] if write.item is None else str(write.item).split(".")[: len(loops_around(step))]
        for index, data in enumerate(read) if isinstance(read, list) else [(None, read)]:
            if data and "round" not in data:
                yield write, step, item_of(outer if index is None else [*outer, index]), data


CHECKS = (events_end_their_waits, early_callbacks_count, the_first_event_stays, steps_get_their_own_event)
