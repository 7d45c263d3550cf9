"""A gate opens only when it is approved, or waived on purpose."""

from collections import defaultdict

from tests.simulator.groups import loops_around, units_of
from tests.simulator.oracle.history import NEVER


class Outline:
    """What can be told of a workflow's steps from the scenario alone."""

    def __init__(self, steps):
        self.steps = {step["id"]: step for step in steps}
        self.above = {}
        for step in steps:
            if "needs" in step:
                gates = [
                    name for name in self.above if self.is_gate(name) and "needs" not in self.steps[name]
                ]
                direct = {*step["needs"], *reads(step), *gates, step.get("else_of")} - {None}
                direct |= self._around_groups(step)
            else:
                direct = set(self.above)
            self.above[step["id"]] = direct.union(*(self.above[name] for name in direct))

    def _around_groups(self, step):
        """A group waits for all that is above it, and one with an approval within is waited for."""
        found = set()
        for name in self.above:
            theirs, shared = self.steps[name].get("within", []), len(_shared(self.steps[name], step))
            in_later_group = len(step.get("within", ())) > shared
            beside = (
                each
                for each in self.above
                if theirs[shared:] and theirs[shared] in self.steps[each].get("within", ())
            )
            if in_later_group or any(map(self.is_gate, beside)):
                found.add(name)
        return found

    def is_gate(self, name):
        return self.steps[name]["kind"] == "gate"

    def guards(self, name):
        gates = [self.steps[each] for each in sorted(self.above.get(name, ())) if self.is_gate(each)]
        return [gate for gate in gates if not _is_handled_before(gate, self.steps[name])]

    def may_run(self, name):
        step = self.steps[name]
        other = self.steps.get(step.get("else_of"))
        if step.get("when") == "no" or (other and not (self.may_be_false(other) or "else_of" in other)):
            return False
        return all(map(self.may_run, step.get("needs", ())))

    def may_be_false(self, step):
        return step.get("when") == "no" or handled(step) is not None

    def may_be_waived(self, gate):
        if gate.get("when") == "no" or gate.get("items") == 0 or handled(gate):
            return True
        while gate := self.steps.get(gate.get("else_of")):
            if self.may_run(gate["id"]):
                return True
        return False

    def may_go_around(self, gate, step):
        """Whether a step can rightly run when the gate's own branch was not taken."""
        if not (gate.get("needs") or "else_of" in gate):
            return False
        above_gate = self.above[gate["id"]]
        for name in (step["id"], *self.above[step["id"]] - above_gate - {gate["id"]}):
            other = self.steps[name]
            joins = name != step["id"] and ("needs" in other or "else_of" in other) and self.may_run(name)
            if joins or other.get("else_of") in above_gate:
                return True
        return False


def _shared(first, second):
    return [group for group in first.get("within", ()) if group in second.get("within", ())]


def _is_handled_before(gate, step):
    """Whether a gate stands in a group that the step doesn't, and its refusal would not get out of that."""
    groups = gate.get("within", [])[len(_shared(gate, step)) :]
    ways = [(each.get("on_error"), "items" in each and each.get("on_item_error")) for each in (gate, *groups)]
    return bool(groups) and any("continue" in each for each in ways)


def handled(step):
    """The gate whose status the step's own `if` reads."""
    return None if "when" in step else step.get("handles")


def reads(step):
    in_condition = None if "when" in step else step.get("handles") or step.get("if_reads")
    in_data = (
        [] if step["kind"] in ("wait", "receive", "child", "agent") else [step.get("reads"), step.get("logs")]
    )
    return {in_condition, *in_data, None if "items" in step else step.get("loops_over")} - {None}


def _decisions(history, kind, run, name, moment):
    """The requests that people answered for a step: in this run, or in one whose results it may reuse."""
    retried = run.plan is not None and run.plan["kind"] == "retry"
    for act in history.landed(kind, before=moment):
        shown = act.facts["shown"]
        other = history.runs[shown["run"]]
        # One that was under way as the stop was stored may count as the earlier of the two.
        in_time = act.at < history.stopped.get(other.id, NEVER)
        reusable = kind == "approve" and in_time and (retried or other.top is run.top)
        same_place = (other.job, other.path) == (run.job, run.path)
        if shown["step"] == name and (other is run or (reusable and same_place)):
            yield shown | {"by": act.facts["by"]}


def _approved_items(history, run, gate, moment):
    """A retry counts afresh, so the votes for an item must all have been given in one run."""
    voters = defaultdict(set)
    for vote in _decisions(history, "approve", run, gate["id"], moment):
        is_starter = vote["by"] == history.runs[vote["run"]].top.act.facts["by"]
        if not (is_starter and "others_only" in gate):
            voters[vote["run"], vote["item"]].add(vote["by"])
    return {item for (_, item), names in voters.items() if len(names) >= gate.get("quorum", 1)}


def _is_open(history, outline, run, gate, step, item, moment):
    if handled(step) == gate["id"]:
        return True
    # In a loop that both stand in, only the gate of the step's own item counts.
    outer = len(loops_around({"within": _shared(gate, step)}))

    def counts(other):
        return str(other).split(".")[:outer] == str(item).split(".")[:outer]

    if any(counts(each["item"]) for each in _decisions(history, "reject", run, gate["id"], moment)):
        return False
    if sum(map(counts, _approved_items(history, run, gate, moment))) >= units_of(gate, outer):
        return True
    return outline.may_be_waived(gate) or outline.may_go_around(gate, step)


def _passages(history):
    """Each time that a live run was seen to get past its gates: a write, a child or a process."""
    for write in history.writes:
        yield write.run, write.step, write.at, write.item, (write.data or {}).get("call")
    for at, entry in enumerate(history.trace):
        if entry["type"] == "launched":
            run = history.runs[entry["run"]]
            yield run, history.step(run, entry["step"]), at, entry["item"], None
    for run in history.runs.values():
        if run.parent and run.mode == "live":
            name, item, call = run.place_in_parent
            yield run.parent, history.step(run.parent, name), run.at, item, call


def gates_hold(history):
    outlines = {name: Outline(workflow["steps"]) for name, workflow in history.workflows.items()}
    for run, step, moment, item, _ in _passages(history):
        outline = outlines[run.workflow]
        for gate in outline.guards(step["id"]):
            if not _is_open(history, outline, run, gate, step, item, moment):
                yield "gate_passed", f"{step['id']} of run {run.id} (#{moment}) got past {gate['id']}."


def agents_ask(history):
    for run, step, moment, item, call in _passages(history):
        if "asks" in step and call is not None:
            approved = _decisions(history, "approve", run, step["id"], moment)
            marks = (f"'call': {call}", f".{call}'")
            if not any(
                each["item"] == item and mark in str(each["details"]) for each in approved for mark in marks
            ):
                yield (
                    "call_unapproved",
                    f"Call {call} of {step['id']} in run {run.id} (#{moment}) was not approved.",
                )


CHECKS = (gates_hold, agents_ask)
