"""`coder` steps in a scenario, and in its files."""

import json

_FAULTS = {
    ("agent_exit", "agent"): 3,
    ("agent_error", "agent"): 1,
    ("agent_hang", "agent"): 3,
    ("crash", "agent"): 3,
    ("freeze", "agent"): 1,
    ("lapse", "agent"): 2,
    ("shutdown", "agent"): 2,
    ("machine_lost", "agent"): 1.5,
    ("crash", "git"): 1,
    ("session_lost", "resume"): 1.5,
    ("workspace_lost", "release"): 1.5,
    ("machine_lost", "release"): 1,
}
# Nothing is run or fetched: the simulator plays the agent and git.
CONNECTION = {"coder": {"type": "acp", "command": "true", "idle_timeout": "3s"}}
_REPOSITORY = "https://git.example.com/shop"


def coders(scenario, chance):
    """Agents work in workspaces, alone or after each other. People stop and prune more, and machines go."""
    scenario |= {"coders": True, "workers": max(2, scenario["workers"]), "desk": chance.choice([0, 0, 1])}
    for name, workflow in scenario["workflows"].items():
        if name == "main" or chance.random() < 0.2:
            _add_steps(workflow, name, chance)
    moves = scenario["moves"]
    for move in [move for move in moves if "act" in move][1:]:
        if move["act"] in ("publish", "forget", "rerun_test", "attend_again") and chance.random() < 0.7:
            move["act"] = chance.choice(["delete", "prune", "kill", "attend"])
        if move["after"] == "send" or (move["act"] in ("cancel", "kill") and chance.random() < 0.6):
            move["after"] = "agent"
    for kind, point in chance.choices(list(_FAULTS), list(_FAULTS.values()), k=chance.randint(0, 8)):
        fault = {"fault": kind, "at": point, "skip": chance.randint(0, 4 if point == "agent" else 2)}
        moves.insert(chance.choice([0, chance.randrange(len(moves) // 2)]), fault)
    if chance.random() < 0.3:
        _retry_and_delete(scenario, chance)
    elif chance.random() < 0.2:
        _hang(scenario, chance)


def _after_first_run(scenario, *acts, after):
    moves = scenario["moves"]
    place = next(number for number, move in enumerate(moves) if "act" in move) + 1
    moves[place:place] = [{"act": act, "after": after, "pick": 0, "choice": 0} for act in acts]


def _give_each(scenario, **options):
    for step in scenario["workflows"]["main"]["steps"]:
        step |= options if step["kind"] == "coder" else {}


def _hang(scenario, chance):
    """The first agent hangs, until a kill or its timeout."""
    scenario["moves"].insert(0, {"fault": "agent_hang", "at": "agent", "skip": 0})
    if chance.random() < 0.5:
        _after_first_run(scenario, "kill", after="agent")
    else:
        _give_each(scenario, timeout=1)


def _retry_and_delete(scenario, chance):
    """An agent fails, and the run is retried and then deleted, so that only the retry holds the workspace."""
    _give_each(scenario, retry=1)
    _after_first_run(scenario, "attend", "retry", "attend", "prune", after="calm")
    scenario["moves"].insert(0, {"fault": "agent_exit", "at": "agent", "skip": chance.randint(0, 6)})


def _add_steps(workflow, name, chance):
    steps, first = workflow["steps"], f"coder_{name}0"
    place = chance.choice([0, 0, chance.randrange(len(steps))])
    for number in range(chance.choice([1, 2, 2, 3])):
        step = {"id": f"coder_{name}{number}", "kind": "coder", "retry": chance.choice([1, 3, 3])}
        step["actions"] = chance.choices(["edit", "execute"], k=chance.randint(1, 3))
        options = {"needs_approval": 0.5, "wavers": 0.2, "loads": 0.3, "timeout": 0.25, "rounds": 0.15}
        step |= {option: 1 for option, odds in options.items() if chance.random() < odds}
        if number and chance.random() < 0.85:
            step["session_of"] = first
        if number and chance.random() < 0.3:
            step |= {"items": 2, "parallel": 2}
        steps.insert(place, step)
        place = chance.randint(place + 1, len(steps) - 1)
    if chance.random() < 0.2:
        workflow["runs_on"] = True


def coder_node(step, path):
    """The prompt says what the agent does. With `rounds`, a second round goes on from the first."""
    task = {"path": path + "#${{ previous != null }}" * ("rounds" in step), "actions": step["actions"]}
    config = {
        "connection": "coder",
        "repository": _REPOSITORY,
        "prompt": f"TASK {json.dumps(task)}",
        "needs_approval": ["execute"] * ("needs_approval" in step),
    }
    if of := step.get("session_of", "rounds" in step and step["id"]):
        config["session_of"] = of
    repeat = {"until": "previous != null", "every": "100ms", "max": 2}
    return {"coder": config} | ({"repeat": repeat} if "rounds" in step else {})
