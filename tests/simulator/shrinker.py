"""Makes a failing scenario as small as it can be while it still fails in the same way."""

import copy

_ESSENTIAL = (
    "id",
    "kind",
    "child",
    "calls",
    "actions",
    "steps",
    "within",
    "act",
    "fault",
    "at",
    "skip",
    "after",
)
_REFERENCES = (
    "else_of",
    "reads",
    "if_reads",
    "loops_over",
    "handles",
    "logs",
    "giver",
    "notifies",
    "session_of",
)


def shrink(scenario, fails):
    """`fails(scenario)` says whether one still shows the fault."""
    while True:
        before = scenario
        for simplify in (_fewer_moves, _fewer_steps, _fewer_details, _fewer_workers):
            scenario = _as_far_as_possible(scenario, simplify, fails)
        if scenario is before:
            return scenario


def _as_far_as_possible(scenario, simplify, fails):
    position, candidates = 0, list(simplify(scenario))
    while position < len(candidates):
        if fails(candidates[position]):
            scenario = candidates[position]
            candidates = list(simplify(scenario))
        else:
            position += 1
    return scenario


def _fewer_moves(scenario):
    moves = scenario["moves"]
    for size in (16, 8, 4, 2, 1):
        for end in range(len(moves), size - 1, -size):
            yield scenario | {"moves": moves[: end - size] + moves[end:]}


def _fewer_workers(scenario):
    if scenario["workers"] > 1:
        yield scenario | {"workers": 1}
    if scenario["reconciler"]:
        yield scenario | {"reconciler": False}


def _fewer_steps(scenario):
    for name, workflow in scenario["workflows"].items():
        for gone in workflow["steps"] if len(workflow["steps"]) > 1 else ():
            steps = [_without(step, gone["id"]) for step in workflow["steps"] if step is not gone]
            yield scenario | {
                "workflows": _reached(scenario["workflows"] | {name: workflow | {"steps": steps}})
            }


def _without(step, gone):
    step = {key: value for key, value in step.items() if key not in _REFERENCES or value != gone}
    return step | ({"needs": [each for each in step["needs"] if each != gone]} if "needs" in step else {})


def _reached(workflows):
    """Each workflow can start only the next."""
    kept = {}
    for name, workflow in workflows.items():
        steps = [step for each in kept.values() for step in each["steps"]]
        if not kept or any(name in (step.get("child"), *step.get("calls", ())) for step in steps):
            kept[name] = workflow
    return kept


def _parts(scenario):
    workflows = scenario["workflows"].values()
    return [*workflows, *(step for each in workflows for step in each["steps"]), *scenario["moves"]]


def _fewer_details(scenario):
    for number, part in enumerate(_parts(scenario)):
        for key in [key for key in part if key not in _ESSENTIAL]:
            simpler = copy.deepcopy(scenario)
            del _parts(simpler)[number][key]
            yield simpler
