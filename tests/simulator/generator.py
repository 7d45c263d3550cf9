"""From a seed to a scenario: plain data that says what the workflows are and what befalls their runs."""

import random

from tests.simulator.additions import lay_over
from tests.simulator.faults import ADDED_POINTS, POINTS

WORKFLOWS = ("main", "child", "grandchild")

KINDS = {"pay": 5, "script": 3, "put": 2, "set": 1, "wait": 0.4, "gate": 3, "child": 3, "agent": 1.3}
FAULTS = {
    "crash": 4,
    "lost_reply": 4,
    "lapse": 2,
    "outage": 2,
    "refused": 4,
    "lost_answer": 3,
    "lost_request": 2,
    "stuck_script": 1.5,
}
SHORTAGES = {"full_disk": 1, "read_only": 1, "full_worker": 2}
ACTS = {
    "attend": 10,
    "attend_again": 2,
    "retry": 6,
    "retry_from": 2,
    "rerun": 2.5,
    "rerun_test": 0.7,
    "use_old_plan": 1.5,
    "run": 2,
    "cancel": 1.5,
    "kill": 1.5,
    "resume": 1,
    "forget": 1,
    "prune": 0.8,
    "delete": 1,
    "publish": 0.8,
}
# A scenario makes some things likelier by these factors, so that rare ones meet.
FOCUSES = (
    {},
    {},
    {"gate": 3, "when": 2, "needs": 1.7, "else_of": 2, "of_gate": 1.7, "attend": 2},
    {"undo": 4, "refused": 4, "retry": 2, "child": 2},
    {"lost_answer": 8, "lost_request": 8, "attend": 2, "attend_again": 8},
    {"script": 4, "hang": 12, "timeout": 3, "attend": 2},
    {"script": 8, "concurrency": 5, "crash": 4, "stuck_script": 6, "run": 2, "cancel": 3, "attend": 2},
    {"key": 3, "run": 3, "forget": 3},
    {"agent": 5, "model_error": 3, "attend": 2},
)
_WRITES = ("pay", "script", "put")


class Chance(random.Random):
    focus: dict

    def hits(self, name, odds):
        return self.random() < odds * self.focus.get(name, 1)


def generate(seed):
    chance = Chance(f"scenario {seed}")
    chance.focus = chance.choice(FOCUSES)
    depth = chance.choice([1, 1, 2, 2, 2, 3])
    # Each scenario leaves some features out altogether, so that the others meet more often.
    kinds, acts = _some_of(chance, KINDS, keep="pay"), _some_of(chance, ACTS, keep="attend")
    usual = {kind: 1 for kind in POINTS if kind not in SHORTAGES and POINTS[kind][0] not in ADDED_POINTS}
    faults = _some_of(chance, usual | FAULTS, keep="refused")
    workflows = {WORKFLOWS[level]: _workflow(chance, kinds, level, depth) for level in range(depth)}
    roughness = chance.choice([1, 3, 6, 10])
    moves = [_fault(chance, faults) for _ in range(chance.randint(0, 2 * roughness))]
    moves.append(_act(chance, {"run": 1}) | {"after": "nothing"})
    for _ in range(chance.randint(8, 24)):
        moves += [_fault(chance, faults) for _ in range(chance.randint(0, roughness))]
        moves.append(_act(chance, acts))
    scenario = {
        "seed": seed,
        "workers": chance.choice([1, 2, 2, 3]),
        "patience": chance.choice([0.3, 0.8, 0.97]),
        "reconciler": chance.random() < 0.15,
        "workflows": workflows,
        "moves": _with_shortages(seed, moves),
    }
    return lay_over(scenario)


def _with_shortages(seed, moves):
    """They hold everything up for long, so only some scenarios have any."""
    chance = Chance(f"shortages {seed}")
    for _ in range(chance.choice([0, 0, 0, 0, 3, 8])):
        moves.insert(chance.randrange(len(moves)), _fault(chance, SHORTAGES))
    return moves


def _some_of(chance, weights, keep):
    kept = [name for name in weights if name == keep or chance.hits(name, 0.8)]
    return {name: weights[name] * chance.focus.get(name, 1) for name in kept}


def _pick(chance, weights):
    return chance.choices(list(weights), list(weights.values()))[0]


def _maybe(chance, **options):
    """Each option is a chance and the values to choose from."""
    return {
        name: chance.choice(values) for name, (odds, values) in options.items() if chance.hits(name, odds)
    }


def _workflow(chance, kinds, level, depth):
    has_child = level + 1 < depth
    kinds = {kind: weight for kind, weight in kinds.items() if has_child or kind != "child"}
    chosen = [_pick(chance, kinds) for _ in range(chance.randint(1, 3 if level else 5))]
    chosen.append(chance.choice(["pay", "script"]))
    if has_child and "child" not in chosen:
        chosen.insert(chance.randint(0, len(chosen)), "child")
    steps = []
    for number, kind in enumerate(chosen):
        step = {"id": f"{kind}{level}{number}", "kind": kind}
        step |= _place(chance, step, steps) | _manner(
            chance, kind, WORKFLOWS[level + 1] if has_child else None
        )
        steps.append(step)
    return {"steps": steps} | _maybe(
        chance, undo=(0.25, [True]), concurrency=(0.2, [1]), timeout=(0.06, [3, 8])
    )


def _place(chance, step, above):
    """What a step waits for, and when it is skipped."""
    ids = [each["id"] for each in above]
    place = _maybe(chance, when=(0.3, ["yes", "no", "no"]))
    if chance.hits("needs", 0.45 if step["kind"] == "gate" else 0.25):
        place["needs"] = chance.sample(ids, min(len(ids), chance.choice([0, 1, 1, 2])))
    if (forks := [each["id"] for each in above if "when" in each]) and chance.hits("else_of", 0.2):
        place["else_of"] = chance.choice(forks)
        # A step can't need what it is the alternative to.
        place |= {"needs": [each for each in place["needs"] if each not in forks]} if "needs" in place else {}
    if ids and chance.hits("reads", 0.5 if step["kind"] == "gate" else 0.12):
        ways = ["reads", "reads", "if_reads", *["loops_over"] * (step["kind"] == "gate")]
        place[chance.choice(ways)] = chance.choice(ids)
    if (gates := [each["id"] for each in above if each["kind"] == "gate"]) and chance.hits("of_gate", 0.3):
        place[chance.choice(["handles", "logs"])] = chance.choice(gates)
    return place


def _manner(chance, kind, child):
    manner = _maybe(chance, on_error=(0.5 if kind == "gate" else 0.15, ["continue"]))
    if kind not in ("set", "wait") and chance.hits("items", 0.22):
        manner["items"] = chance.choice([0, 2, 2, 2, 3] if kind in (*_WRITES, "gate") else [2])
        manner |= _maybe(chance, parallel=(0.5, [2, 3]), on_item_error=(0.6, ["finish", "continue"]))
    if kind in (*_WRITES, "child", "agent"):
        manner |= _maybe(chance, retry=(0.4, [2, 3]), timeout=(0.3, [1]))
    if kind in _WRITES and chance.hits("key", 0.25):
        manner |= {"key": True} | _maybe(chance, on_key_conflict=(0.2, ["skip"]))
    elif kind in _WRITES:
        manner |= _maybe(chance, repeat=(0.1, [True]))
    elif kind == "agent":
        manner |= _maybe(chance, key=(0.15, [True]))
    if kind == "gate":
        manner |= _maybe(chance, expires=(0.12, [2]))
    if kind == "child":
        manner |= {"child": child} | _maybe(chance, by_name=(0.25, [True]))
    if kind == "agent":
        tools = ["pay", "pay", "put", *([child] if child else [])]
        manner |= {"calls": chance.choices(tools, k=chance.randint(1, 3))} | _maybe(
            chance, asks=(0.4, [True])
        )
    return manner


def _fault(chance, weights):
    kind = _pick(chance, weights)
    point = chance.choice(POINTS[kind])
    most = {"before_read": 30, "before_commit": 4, "after_commit": 4, "clean_up": 0}.get(point, 1)
    return {"fault": kind, "at": point, "skip": chance.randint(0, most)}


def _act(chance, weights):
    """`after` is what it waits for. `pick` and `choice` choose among what the person sees then."""
    act = {
        "act": _pick(chance, weights),
        "after": _pick(chance, {"calm": 5, "send": 2, "after_commit": 1, "nothing": 1}),
        "pick": chance.choice([0, 0, 0, 1, 1, 2, 3, 5]),
        "choice": chance.randrange(60),
    }
    if act["choice"] % 7 == 6:
        # Two people at once. With this choice they consent without reading, so that neither is refused.
        act["twice"] = True
    return act | _maybe(chance, follow=(0.3, [True]), linger=(0.2, [0.02, 0.3, 3]))
