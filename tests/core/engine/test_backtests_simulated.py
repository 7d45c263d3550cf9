"""Backtests of the simulator's workflows, held against what the real engine does with them."""

import copy
import json
import os
import random
from collections import Counter, defaultdict

import pytest

import whyflow
from tests.simulator import adapter, files, simulation
from tests.simulator.additions import FIRST_MIXED
from tests.simulator.generator import generate
from tests.simulator.world import Shop, ShopConfig
from whyflow.testing import FakeClock

# For a longer trial: BACKTEST_SEEDS=500
SEEDS = int(os.environ.get("BACKTEST_SEEDS", 0))


class Backtested(simulation.Simulation):
    """After each cancel, and before and after the end, it plays each run against the version that it has."""

    played = 0

    def _make(self, move):
        super()._make(move)
        if move.get("act") == "cancel":
            self._backtest()

    def _finish(self):
        self._backtest()
        super()._finish()
        self._backtest()

    def _backtest(self):
        # No other process moves meanwhile, since this thread is not one of the scheduler's.
        with whyflow.Engine(
            self.folder / "machine0",
            database=adapter.open_store(self.folder, None),
            plugins=[*adapter.shipped_plugins(None), *self.plugins],
            installed_plugins=False,
        ) as engine:
            runs = [each for each in engine.runs(limit=1000) if each["mode"] == "live"]
            for name, version in {(each["workflow"], each["version"]) for each in runs}:
                own = {each["id"] for each in runs if (each["workflow"], each["version"]) == (name, version)}
                found = engine.backtest(f"{name}@{version}", 1000)
                assert [each for each in found["differences"] if own & set(each["runs"])] == []
                Backtested.played += len(own)


@pytest.mark.parametrize("seed", range(FIRST_MIXED, FIRST_MIXED + (SEEDS or 6)))
def test_an_unchanged_workflow_is_the_same_whatever_befell_its_runs(seed, monkeypatch):
    monkeypatch.setattr(simulation, "Simulation", Backtested)
    before = Backtested.played
    simulation.play(generate(seed))
    if Backtested.played == before:
        pytest.skip("a fault kept every run from being created")


class World:
    """It answers the same request in the same way, and refuses one in seven."""

    tools_undo = False

    def __init__(self, seed):
        self._seed = seed
        self.requests = defaultdict(Counter)

    def _is_refused(self, ctx, data):
        self.requests[ctx.run_id, ctx.step][json.dumps(data, sort_keys=True)] += 1
        return random.Random(f"{self._seed} {ctx.step} {json.dumps(data, sort_keys=True)}").random() < 1 / 7

    def call(self, data, key, ctx):
        if self._is_refused(ctx, data):
            raise whyflow.Failure("shop_refused", "The shop said no.", sent=True)
        return {"round": data.get("round", 0) + 1}

    def _approve(self, data, ctx):
        if self._is_refused(ctx, data):
            raise whyflow.Failure("approval_rejected", "Someone said no.", retry="never")
        return {"by": "someone"}

    @whyflow.hookimpl
    def whyflow_connectors(self):
        return [whyflow.Connector("shop", ShopConfig, lambda *_: Shop(self), lambda *_: ["pay", "put"])]

    @whyflow.hookimpl
    def whyflow_node_types(self):
        return [
            whyflow.NodeType("script", whyflow.Json, lambda data, ctx: self.call(data, None, ctx)),
            whyflow.NodeType("approval", whyflow.Json, self._approve, effect="none", gate=True),
        ]


def without_races(workflows):
    """The same steps, one at a time and with no limit of time, so that a run can go only one way."""
    for workflow in workflows.values():
        workflow.pop("timeout", None)
        workflow.pop("concurrency", None)
        above = []
        for step in workflow["steps"]:
            for key in ("parallel", "timeout", "expires", "by_name", "key"):
                step.pop(key, None)
            if step["kind"] in ("agent", "wait"):
                step["kind"] = "script"
            if "needs" in step and above and above[-1] not in step["needs"]:
                step["reads_status"] = above[-1]
            above.append(step["id"])
    documents = {name: files.document(name, workflow) for name, workflow in workflows.items()}
    for name, document in documents.items():
        for made, step in zip(document["steps"], workflows[name]["steps"], strict=True):
            if "reads_status" in step:
                # Reading a step is waiting for it.
                made["if"] = (
                    f"({made.get('if', '`true`')}) && steps.{step['reads_status']}.failure != 'never'"
                )
    return documents


def data_of(step):
    for path in (("tool", "args"), ("script",), ("set",), ("approval", "details")):
        if path[0] in step:
            return step[path[0]][path[1]] if len(path) > 1 else step[path[0]]
    return {}


def change(chance, documents):
    """One edit, such as a person makes."""
    documents = copy.deepcopy(documents)
    steps = documents[chance.choice(["main", *documents])]["steps"]
    step = chance.choice(steps)
    edit = chance.choice(["if", "if", "amount", "typo", "same", "on_error", "add", "drop", "items", "inputs"])
    if edit == "if":
        step["if"] = f"({step.get('if', '`true`')}) {chance.choice(['&&', '||'])} inputs.amount > `15`"
    elif edit in ("amount", "typo", "same"):
        source = {
            "amount": "min([inputs.amount, `15`])",
            "typo": "inputs.order.x",
            "same": "abs(inputs.amount)",
        }
        target = step["workflow"]["inputs"] if "workflow" in step else data_of(step)
        target["amount"] = f"${{{{ {source[edit]} }}}}"
    elif edit == "on_error":
        step["on_error"] = "fail" if step.get("on_error") else "continue"
    elif edit == "add":
        steps.append({"id": "added", "if": "inputs.go", "script": {}})
    elif edit == "drop":
        steps.pop()
    elif edit == "items" and step.get("for_each", "").startswith("`"):
        step["for_each"] = chance.choice(["`[1]`", "`[0, 1, 2, 3]`"])
    else:
        documents["main"]["output"] = "${{ inputs.order }}"
    return documents


def load(engine, folder, documents):
    for name, document in documents.items():
        (folder / f"{name}.json").write_text(json.dumps(document))
    return engine.load(folder / "main.json")


NOTHING = {"requests": Counter(), "failures": Counter()}


def happenings(engine, world, run, under=""):
    """By step, the requests that reached the world and the failures, with those of its children."""
    found = {}
    for step in engine.report(run)["steps"]:
        items = [each["index"] for each in step["items"]] or [None]
        parts = [engine.step_report(run, step["id"], item) for item in items]
        found[under + step["id"]] = {
            "requests": world.requests[run, step["id"]],
            "failures": Counter(part["failure"]["code"] for part in parts if part["failure"]),
        }
        for child in [each for part in parts for each in part["children"]]:
            for name, inner in happenings(engine, world, child["run"], f"{under}{step['id']} › ").items():
                outer = found.get(name, NOTHING)
                found[name] = {key: outer[key] + inner[key] for key in inner}
    return found


@pytest.mark.parametrize("seed", range(SEEDS or 25))
def test_what_is_reported_of_a_change_is_what_happens(seed, tmp_path):
    chance, documents = random.Random(seed), without_races(generate(seed)["workflows"])
    world = World(seed)
    options = {"database": "", "plugins": [world], "installed_plugins": False, "clock": FakeClock()}
    with whyflow.Engine(tmp_path / "home", **options) as engine:
        old = load(engine, tmp_path, documents)
        inputs = [{"amount": 10, "go": False}, {"amount": 20, "go": True}]
        runs = [engine.run(old, each) for each in inputs]
        assert engine.backtest(old) == {
            "workflow": "main",
            "played": 2,
            "same": 2,
            "differences": [],
            "unseen": [],
        }
        new = load(engine, tmp_path, change(chance, documents))
        found = engine.backtest(new)["differences"]
        for then, given in zip(runs, inputs, strict=True):
            reported = [each for each in found if then.id in each["runs"]]
            now = engine.run(new, given)
            # A retried child may wait for a person's word on a write, and this world has no such person.
            if then.ended and now.ended:
                judge(engine, world, then, now, reported)


def judge(engine, world, then, now, reported):
    before, after = (happenings(engine, world, each.id) for each in (then, now))
    # Else this world has fallen behind the simulator's shop, and its steps only fail.
    assert not any(each["failures"]["plugin_error"] for each in before.values())
    for each in reported:
        assert really_happens(each, before, after, then, now), each
    open_ends = [each for each in reported if each["kind"] in ("new", "runs", "changed")]
    assert open_ends or not any(each["unknown"] for each in reported)

    unknown = {step for each in open_ends for step in (each["step"], *each["unknown"])}
    told = {each["step"] for each in reported}
    fails = any(each["kind"] == "fails" for each in reported)
    for step in after | before:
        old, new = before.get(step, NOTHING), after.get(step, NOTHING)
        within = {step.rsplit(" › ", cut)[0] for cut in (0, 1, 2)}
        if within & unknown or any(each.startswith(f"{step} › ") for each in unknown):
            continue
        assert not new["requests"] - old["requests"], f"A request of {step} was missed"
        assert fails or within & told or not old["requests"] - new["requests"], (
            f"The skip of {step} was missed"
        )
        assert step in told or not new["failures"] - old["failures"], f"The failure of {step} was missed"
    if not open_ends and now.status != then.status:
        assert fails or any(each["kind"] == "status" for each in reported)
    if not reported:
        assert then.output == now.output


def really_happens(difference, before, after, then, now):
    step = difference["step"]
    old, new = before.get(step, NOTHING), after.get(step, NOTHING)
    # A child makes no request itself. It shows in the steps below it.
    was, will = (
        {key: each for key, each in side.items() if key.startswith(f"{step} › ")} for side in (before, after)
    )
    sends = new["requests"] - old["requests"] or was != will
    return {
        "new": sends,
        "runs": sends,
        "changed": sends,
        "skips": old["requests"] - new["requests"] or was != will,
        "fails": new["failures"] - old["failures"],
        "mended": old["failures"] - new["failures"],
        "status": now.status != then.status and f"as {now.status}," in difference["text"],
        "output": now.output != then.output,
    }.get(difference["kind"])
