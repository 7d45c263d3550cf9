"""Features that are laid over a scenario. Each has its own random stream, so a new one moves no other."""

import random

from tests.simulator.coder_steps import coders
from tests.simulator.groups import groups
from tests.simulator.people import NAMES

# Seeds from 1,000 on have one addition, a hundred for each, so a new one leaves the mutations' seeds alone.
_FIRST_SINGLE = 1000
FIRST_MIXED = 5000
_REJECT = 3


def lay_over(scenario):
    seed = scenario["seed"]
    # Groups come last, since they must know which steps there are and what each names.
    for number, add in sorted(enumerate(ADDITIONS), key=lambda each: each[1] is groups):
        chance = random.Random(f"{add.__name__} {seed}")
        if chance.random() < 0.3 if seed >= FIRST_MIXED else (seed - _FIRST_SINGLE) // 100 == number:
            add(scenario, chance)
    return scenario


def _steps(scenario, *kinds):
    return [
        step for each in scenario["workflows"].values() for step in each["steps"] if step["kind"] in kinds
    ]


def _acts(scenario):
    return [move for move in scenario["moves"] if "act" in move][1:]


def _swap(scenario, chance, old, new, odds):
    for move in _acts(scenario):
        if move["act"] in old and chance.random() < odds:
            move["act"] = new


def _begin_with_gate(scenario):
    steps = scenario["workflows"]["main"]["steps"]
    if steps[0]["id"] != "gate_first":
        steps.insert(0, {"id": "gate_first", "kind": "gate"})


def files(scenario, chance):
    """Scripts keep files, and later scripts open them. Runs are deleted more often."""
    for workflow in scenario["workflows"].values():
        maker = None
        for step in workflow["steps"]:
            if step["kind"] == "pay" and chance.random() < 0.6:
                step["kind"] = "script"
            if step["kind"] == "script":
                step |= {"keeps": True} | ({"reads": maker} if maker and "else_of" not in step else {})
                maker = step["id"]
    _swap(scenario, chance, ("publish", "resume", "rerun_test"), chance.choice(["delete", "prune"]), 0.8)


def transactions(scenario, chance):
    for step in _steps(scenario, "pay", "script"):
        if chance.random() < 0.6 and "keeps" not in step:
            step["kind"] = "commit"


def votes(scenario, chance):
    """People have names, and approvals count them, keep starters out and send links."""
    if not _steps(scenario, "gate"):
        _begin_with_gate(scenario)
    for step in _steps(scenario, "gate"):
        step |= {name: True for name in ("others_only", "links") if chance.random() < 0.5}
        step |= {"quorum": 2} if chance.random() < 0.6 else {}
    for move in scenario["moves"]:
        move |= {"by": chance.choice(NAMES)} if "act" in move else {}
    _swap(scenario, chance, ("attend",), "follow_link", 0.3)
    _notifier_faults(scenario, chance)


def alerts(scenario, chance):
    scenario["workflows"]["main"]["alerts"] = True
    _notifier_faults(scenario, chance)


def _notifier_faults(scenario, chance):
    if not any(move.get("at") == "notify" for move in scenario["moves"]):
        for kind in chance.sample(["notifier_error", "crash"], chance.randint(0, 2)):
            scenario["moves"].insert(0, {"fault": kind, "at": "notify", "skip": chance.randint(0, 1)})


def repairs(scenario, chance):
    _swap(scenario, chance, ("retry",), "retry_output", 0.35)
    _swap(scenario, chance, ("retry", "retry_from", "use_old_plan"), "retry_cause", 0.5)
    first, second, *_ = _acts(scenario)
    repair = {"act": chance.choice(["retry_output", "retry_cause"]), "twice": chance.random() < 0.5}
    if repair["act"] == "retry_output" and chance.random() < 0.5:
        _begin_with_gate(scenario)
        first |= {"act": "attend", "choice": _REJECT, "after": "calm"}
    else:
        scenario["moves"][:0] = [
            {"fault": chance.choice(["refused", "lost_answer"]), "at": "send", "skip": 0}
        ]
        first |= {"act": "run"}
    second |= repair | {"after": "calm"}


def late_approvals(scenario, chance):
    if chance.random() < 0.5:
        _begin_with_gate(scenario)
        _acts(scenario)[0] |= {"act": "cancel_and_approve", "after": "calm", "linger": 0}
    _swap(scenario, chance, ("cancel", "kill"), "cancel_and_approve", 0.7)


def limits(scenario, chance):
    """The shop has limits, or turns away calls that come too fast. More runs and items crowd it."""
    chosen = chance.choice(
        [{"rate": 1}, {"rate": 3}, {"at_once": 1}, {"at_once": 2}, {"rate": 2, "at_once": 1}, {}]
    )
    for workflow in scenario["workflows"].values():
        workflow |= chosen
    scenario["touchy_shop"] = not chosen or chance.random() < 0.2
    for step in _steps(scenario, "script"):
        step |= {"kind": "pay"} if "keeps" not in step and chance.random() < 0.7 else {}
    for step in _steps(scenario, "pay", "put"):
        step |= {"parallel": 3} if "items" in step else {}
    _crowd(scenario, chance)


def _crowd(scenario, chance):
    for move in _acts(scenario)[:2]:
        move |= {"act": "run", "after": chance.choice(["nothing", "send"])}


def queues(scenario, chance):
    """Runs queue by their order, and only the first worker has the label that some need."""
    for workflow in scenario["workflows"].values():
        workflow |= {"concurrency": 1, "concurrency_key": True} if chance.random() < 0.6 else {}
        workflow |= {"runs_on": True} if chance.random() < 0.5 else {}
    _crowd(scenario, chance)


def verifies(scenario, chance):
    """Writes are looked for when they are in doubt, and some are sent again."""
    for step in _steps(scenario, "pay", "script", "put"):
        if chance.random() < 0.8:
            step["verify"] = chance.choice(["asks", "resends", "resends"])
    for kind in chance.choices(["lost_answer", "lost_request", "freeze", "crash"], k=chance.randint(1, 4)):
        point = "send" if kind.startswith("lost") else "before_send"
        scenario["moves"].insert(0, {"fault": kind, "at": point, "skip": chance.randint(0, 2)})
    if chance.random() < 0.1:
        # Its sender freezes just before it sends, while another worker is there to take over.
        scenario["workers"] = 3
        _open_with(
            scenario, {"verify": "resends"}, {"fault": "freeze", "at": "before_send", "skip": 0}, "run"
        )


def _open_with(scenario, manner, *moves):
    """The main workflow is one write like this and one plain one, and these moves are played out first."""
    if scenario["seed"] >= FIRST_MIXED:
        return  # It would take the other additions away.
    steps = [{"id": "pay_first", "kind": "pay"} | manner, {"id": "pay_second", "kind": "pay"}]
    scenario["workflows"] = {"main": {"steps": steps}}
    if scenario["seed"] % 2:
        scenario["moves"].clear()  # What follows could hide how the opening came out.
    calmly = {"after": "calm", "pick": 0, "choice": 0}
    moves = ({"act": each} if isinstance(each, str) else each for each in (*moves, "resume"))
    scenario["moves"][:0] = [calmly | each if "act" in each else each for each in moves]


def undos(scenario, chance):
    """Writes have an undo, of their own or their tool's. Workflows undo themselves, and people undo runs."""
    scenario["tools_undo"] = chance.random() < 0.4
    for workflow in scenario["workflows"].values():
        workflow.pop("undo", None)
        workflow |= {"undo_on_failure": True} if chance.random() < 0.5 else {}
    for step in _steps(scenario, "pay", "script", "put", "commit"):
        if chance.random() < 0.8:
            step["undoable"] = chance.choice(["write", "write", "idempotent", "verified"])
    _swap(
        scenario, chance, ("publish", "resume", "rerun_test", "prune", "attend_again", "forget"), "undo", 0.6
    )
    _swap(scenario, chance, ("attend", "retry"), "undo", 0.2)
    if chance.random() < 0.15:
        # Somebody undoes a run on whose write a later one counts, and doesn't consent.
        older = {"act": "undo", "after": "calm", "pick": 1, "choice": 1}
        refusal = {"fault": "refused", "at": "send", "skip": 1}
        key, moves = chance.choice([({"key": True}, ("run", "run")), ({}, (refusal, "run", "retry"))])
        _open_with(scenario, {"undoable": "write"} | key, *moves, older)
    elif chance.random() < 0.05:
        _open_with(scenario, {"undoable": "write"}, {"fault": "hang", "at": "send", "skip": 1}, "run", "kill")
        scenario["workflows"]["main"]["undo_on_failure"] = True


def accounts(scenario, chance):
    """The workflows are under an account, which people disable for a while."""
    for workflow in scenario["workflows"].values():
        workflow["project"] = "shop"
    _acts(scenario)[0] |= {"act": "suspend_account", "after": chance.choice(["nothing", "send"]), "linger": 0}
    _swap(scenario, chance, ("cancel", "kill", "publish", "resume"), "suspend_account", 0.5)


def events(scenario, chance):
    """Writes give out addresses at which the shop calls back, and people send events."""
    for name, workflow in scenario["workflows"].items():
        steps = workflow["steps"]
        able = [each for each in steps if each["kind"] in ("pay", "script", "put") and "repeat" not in each]
        if not able or (name != "main" and chance.random() < 0.5):
            continue
        giver = chance.choice([able[0], chance.choice(able)])
        receiver = {"id": f"receive_{name}", "kind": "receive"} | {
            key: giver[key] for key in giver.keys() & {"items"}
        }
        receiver |= {"named": True} if "key" in giver or chance.random() < 0.25 else {}
        receiver |= {"expires": chance.choice([0.02, 0.02, 2])} if chance.random() < 0.4 else {}
        receiver |= {"parallel": 3} if chance.random() < 0.5 else {}
        if chance.random() < 0.85:
            giver["notifies"], receiver["giver"] = receiver["id"], giver["id"]
        place = chance.choice([steps.index(giver) + 1, len(steps)])
        steps[place:place] = [receiver, {"id": f"after_{name}", "kind": "pay", "reads": receiver["id"]}]
    _swap(scenario, chance, ("attend", "resume", "publish"), "emit", 0.3)
    if chance.random() < 0.6:
        _begin_with_callback(scenario, late=chance.random() < 0.5)


def _begin_with_callback(scenario, late):
    """The first run is retried: after it gave up too soon if the callback is `late`, or else from the top."""
    scenario["workflows"]["main"]["steps"][:0] = [
        {"id": "order_first", "kind": "pay", "notifies": "receive_first"},
        {"id": "receive_first", "kind": "receive", "giver": "order_first"}
        | ({"expires": 0.005} if late else {}),
        {"id": "after_first", "kind": "pay", "reads": "receive_first"},
    ]
    repair = {"act": "retry", "linger": 1.5} if late else {"act": "retry_from", "choice": 0}
    _acts(scenario)[0 if late else 4] |= repair | {"after": "calm"}


def sagas(scenario, chance):
    """All that it takes for the items of groups to undo themselves."""
    if scenario["seed"] < FIRST_MIXED:
        for add in (verifies, undos, groups):
            add(scenario, chance)


def backfills(scenario, chance):
    """The main workflow has a schedule. People backfill it, while today's times fire."""
    schedule = {"schedule": True}
    schedule |= {name: True for name in ("schedule_key", "reads_last_success") if chance.random() < 0.4}
    main = scenario["workflows"]["main"]
    main |= schedule | chance.choice(
        [{}, {}, {"concurrency": 1}, {"concurrency": 1, "concurrency_key": True}]
    )
    _add_acts(scenario, chance, ["backfill", *chance.choices(["backfill", "backfill", "fire", "prune"], k=4)])
    if chance.random() < 0.15:
        # A time is run and pruned while somebody else is about to start it, or before two people do.
        today = {"act": "backfill", "pick": 5, "choice": 6}
        late = chance.choice([today | {"choice": 0}, {"act": "fire"}, {"act": "resume"}])
        both = today | {"twice": True, "later": 2}
        _open_with(scenario, {}, late | {"later": 1, "slow": 2}, today, "prune", both)
        scenario["workflows"]["main"] |= schedule


def bundles(scenario, chance):
    """The workflows are a project, whose scripts read its files. People publish, go back and prune."""
    scenario["bundled"] = True
    for step in _steps(scenario, "pay"):
        step |= {"kind": "script"} if chance.random() < 0.5 else {}
    _swap(scenario, chance, ("publish",), "publish_project", 1)
    acts = {"publish_project": 4, "go_back": 2, "run_version": 2, "prune": 2, "retire": 0.5}
    _add_acts(scenario, chance, chance.choices(list(acts), list(acts.values()), k=5))
    if chance.random() < 0.15:
        # One publish overtakes another, whose version is then used while a prune sweeps its files.
        use = {"act": chance.choice(["go_back", "run_version"])}
        first, second = chance.sample([use, {"act": "prune"}], 2)
        publishes = {"act": "publish_project", "slow": 0.4}, "publish_project"
        _open_with(scenario, {"kind": "script"}, *publishes, first | {"later": 2, "slow": 1}, second)


def _add_acts(scenario, chance, acts):
    """Among the other moves, in this order. While a `slow` one commits, others get things done."""
    moves = scenario["moves"]
    places = sorted(chance.randint(0, len(moves)) for _ in acts)
    for place, act in reversed(list(zip(places, acts, strict=True))):
        move = {"act": act, "after": chance.choice(["calm", "calm", "send", "nothing"])}
        move |= {"pick": chance.choice([0, 0, 1, 1, 2, 3, 4, 5, 6]), "choice": chance.randrange(420)}
        move |= chance.choice([{}, {}, {}, {"follow": True}, {"twice": True}, {"slow": 0.1}, {"slow": 1}])
        moves.insert(place, move)


ADDITIONS = (
    files,
    transactions,
    votes,
    alerts,
    repairs,
    late_approvals,
    limits,
    queues,
    verifies,
    undos,
    groups,
    accounts,
    events,
    sagas,
    coders,
    backfills,
    bundles,
)
