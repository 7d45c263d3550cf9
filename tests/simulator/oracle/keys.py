"""A business key lets one write through, and never swallows a different request."""

import itertools

from tests.simulator.oracle.writes import was_supplied


def forgotten(history, key, after, before):
    return any(
        act.facts["key"] == key and act.landed > after for act in history.landed("forget", before=before)
    )


def one_write_for_each_key(history):
    keyed = [write for write in history.sent if "key" in write.step and not write.operation]
    for write in keyed:
        for earlier in keyed:
            if earlier.key != write.key or earlier.at >= write.at or not earlier.stands(write.at):
                continue
            retried = write.idempotent and earlier.run is write.run
            if not (retried or forgotten(history, write.key, earlier.run.at, write.at)):
                yield "key_used_twice", f"{write} has the key {write.key} of {earlier}."


def one_job_for_each_agents_key(history):
    within = [write for write in history.sent if "key" in write.step and write.operation]
    for earlier, write in itertools.combinations(sorted(within, key=lambda each: each.at), 2):
        keys = {(each.place, each.run.inputs["order"]) for each in (earlier, write)}
        if len(keys) > 1 or earlier.run.job == write.run.job or not earlier.stands(write.at):
            continue
        if not any(act.landed > earlier.run.at for act in history.landed("forget", before=write.at)):
            yield "half_done_repeated", f"{write} is under the business key of {earlier}."


def keys_swallow_nothing(history):
    for name, standing in history.last.items():
        run = history.runs[name]
        for step in history.workflows[run.workflow]["steps"] if run.mode == "live" else ():
            if "key" not in step or "on_key_conflict" in step:
                continue
            for item in standing["steps"][step["id"]]["succeeded"]:
                if not (_was_made(history, run, step, item) or was_supplied(history, run, step, item)):
                    amount = run.inputs["amount"]
                    yield (
                        "request_swallowed",
                        f"{step['id']} of run {name} succeeded, and {amount} was never paid.",
                    )


def _was_made(history, run, step, item):
    def request(each):
        return each.path, each.inputs["order"], each.inputs["amount"]

    for write in history.writes:
        same = (write.step, write.item, request(write.run)) == (step, item, request(run))
        if same and (write.arrived or write.said("done") or step["kind"] == "agent"):
            return True
    kept = [(history.runs[act.facts["run"]], act.facts["step"]) for act in history.landed("keep")]
    taken = [act.facts["shown"] for act in history.landed("resolve_done")]
    kept += [(history.runs[each["run"]], each["step"]) for each in taken if each["reason"] == "repeat"]
    return any((request(other), name) == (request(run), step["id"]) for other, name in kept)


def run_keys_swallow_nothing(history):
    for act in history.acts.values():
        if act.kind == "run" and act.result:
            inputs = history.runs[act.result].inputs
            if any(inputs[name] != value for name, value in act.facts["inputs"].items()):
                yield "run_swallowed", f"Run {act.result} stood in for a start with other inputs (#{act.at})."


CHECKS = (one_write_for_each_key, one_job_for_each_agents_key, keys_swallow_nothing, run_keys_swallow_nothing)
