"""Groups in a scenario. Its steps stay one flat list, and each has the groups that it stands `within`."""

import itertools
import math
import re

_NAMING = ("else_of", "reads", "if_reads", "loops_over", "handles", "logs", "session_of")


def groups(scenario, chance):
    """Runs of steps become groups, which loop, repeat, time out and nest. More writes are refused."""
    for name, workflow in scenario["workflows"].items():
        steps = workflow["steps"]
        for depth in range(chance.choice([1, 1, 2] if name == "main" else [0, 1])):
            first = chance.randrange(len(steps) // 2 + 1)
            steps = steps[first : chance.randint(first + 1, len(steps))]
            _wrap(workflow["steps"], steps, {"id": f"group{depth}"} | _manner(chance, steps))
    for _ in range(chance.randint(0, 3)):
        scenario["moves"].insert(0, {"fault": "refused", "at": "send", "skip": chance.randint(0, 4)})
    if chance.random() < 0.15:
        _begin_with_unasked_gate(scenario, chance)


def _begin_with_unasked_gate(scenario, chance):
    """A group that succeeds, though a failure within keeps its approval from being asked for."""
    within = [{"id": "group_first"} | chance.choice([{}, {"items": 2}])]
    scenario["workflows"]["main"]["steps"][:0] = [
        {"id": "pay_within", "kind": "pay", "on_error": "continue", "within": within},
        {"id": "gate_within", "kind": "gate", "needs": ["pay_within"], "within": within},
    ]
    scenario["moves"].insert(0, {"fault": "refused", "at": "send", "skip": 0})


def _manner(chance, steps):
    def maybe(odds, **options):
        return {key: chance.choice(values) for key, values in options.items() if chance.random() < odds}

    plain = all(step["kind"] in ("pay", "script", "put", "set", "wait") for step in steps)
    manner = maybe(0.2, on_error=["continue"]) | maybe(0.1, timeout=[1, 3])
    if plain and not any({"key", "repeat"} & step.keys() or repeats(step) for step in steps):
        manner |= maybe(0.5, repeat=[True])
    if any("undoable" in step for step in steps):
        manner |= maybe(0.6, undo_on_failure=[True])
    if chance.random() < 0.7 and max(map(units_of, steps)) <= 3:
        manner |= {"items": 2} | maybe(0.6, parallel=[2], on_item_error=["finish", "continue", "continue"])
    return manner


def _wrap(every, inner, group):
    """What stands outside can't name them any more."""
    names = {step["id"] for step in inner}
    for step in every:
        # An address is given out only within the pass that waits for it.
        for key in (key for key in ("notifies", "giver") if key in step):
            if (step["id"] in names) != (step[key] in names):
                del step[key]
        if step["id"] in names:
            step["within"] = [*step.get("within", ()), group]
            continue
        for key in [key for key in _NAMING if step.get(key) in names]:
            del step[key]
        step |= {"needs": [each for each in step["needs"] if each not in names]} if "needs" in step else {}


def loops_around(step):
    return [group for group in step.get("within", ()) if "items" in group]


def repeats(step):
    """The group around it that repeats."""
    return next((group for group in step.get("within", ()) if "repeat" in group), None)


def units_of(step, outer=0):
    """How many a step has within one item of its first `outer` loops."""
    return math.prod(each.get("items", 1) for each in (*loops_around(step)[outer:], step))


def nest(steps, write_step, depth=0):
    """The steps as a file has them."""
    made = []
    for group, inner in itertools.groupby(steps, lambda step: step.get("within", [])[depth : depth + 1]):
        run = list(inner)
        made += [_group(group[0], nest(run, write_step, depth + 1))] if group else map(write_step, run)
    return made


def _group(group, steps):
    kept = ("id", "parallel", "on_item_error", "on_error", "undo_on_failure")
    made = {key: group[key] for key in kept if key in group} | {"steps": steps}
    if "items" in group:
        made["for_each"] = list(range(group["items"]))
    if "timeout" in group:
        made["timeout"] = f"{group['timeout']}s"
    if "repeat" in group:
        made["output"] = "${{ add(not_null(previous, `0`), `1`) }}"
        made["repeat"] = {"until": "output == `2`", "every": "100ms"}
    return made


def item_template(step, own):
    """Gives what `--item` takes. `own` says whether the step has a loop itself."""
    indexes = [f"steps.{group['id']}.index" for group in loops_around(step)] + ["index"] * own
    return ".".join(f"${{{{ {each} }}}}" for each in indexes)


def item_of(path):
    """From indexes, or from an address in the journal, to what `--item` takes."""
    if not isinstance(path, list):
        path = re.findall(r"(?<![#\d])\d+", str(path))
    return ".".join(map(str, path)) if len(path) > 1 else int(path[0]) if path else None
