"""The simulator on fixed seeds, in processes of its own, since it swaps whyflow's threads and time."""

import json
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from tests.postgres_server import find_binaries
from tests.simulator.additions import FIRST_MIXED
from tests.simulator.faults import POINTS
from tests.simulator.generator import KINDS, generate
from tests.simulator.mutations import MUTATIONS
from tests.simulator.oracle.history import History
from tests.simulator.shrinker import shrink

ROOT = Path(__file__).parents[2]
# These have what is too rare to come up in the rest.
RARE_SEEDS = [81, 144, 182, 261, 374, 1312, 1472, 1903, 2100, 2206, 2408, 2426, 5093]
SEEDS = [*range(50), *range(FIRST_MIXED, FIRST_MIXED + 40), *RARE_SEEDS]
POSTGRES_SEEDS = range(FIRST_MIXED + 100, FIRST_MIXED + 108)

ACTS = """run approve reject resolve_done resolve_resend resolve_fail keep cancel cancel_stopped kill resume
    retry retry_from rerun rerun_test forget prune delete publish retry_output retry_cause emit undo
    disable_account enable_account backfill fire publish_project go_back run_version delete_workflow"""
FEATURES = """needs when else_of reads if_reads loops_over handles logs on_error items parallel on_item_error
    within verify undoable workflow:undo_on_failure
    repeat retry timeout key on_key_conflict expires by_name asks undo workflow:child workflow:grandchild
    workflow:concurrency workflow:timeout in_doubt:repeat
    coder session_of needs_approval keeps opened commit quorum others_only invited by_link alerted notifies
    workflow:rate workflow:at_once workflow:concurrency_key workflow:runs_on
    workflow:schedule_key workflow:reads_last_success"""
REFUSALS = "already_decided needs_consent plan_changed key_conflict run_needed"


def simulate(*arguments):
    command = [sys.executable, "-m", "tests.simulator", *map(str, arguments)]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True)


def results(*arguments):
    done = simulate(*arguments)
    assert (done.returncode, done.stderr) == (0, "")
    return [json.loads(line) for line in done.stdout.splitlines()]


def violations(found):
    return {each["seed"]: each["violations"] for each in found if each["violations"]}


def missing(found, counts, wanted):
    return set(wanted) - set(sum((Counter(each[counts]) for each in found), Counter()))


def test_the_promises_hold_through_every_kind_of_fault_and_action():
    found = results("seeds", *SEEDS)
    assert violations(found) == {}, "See one with: python -m tests.simulator replay SEED"
    assert not missing(found, "struck", [*POINTS, *ACTS.split()])
    assert not missing(found, "points", [point for points in POINTS.values() for point in points])
    assert not missing(
        found, "mid_write", ["crash", "freeze", "lapse", "lost_reply", "outage", "cancel", "kill"]
    )
    assert not missing(found, "features", [*KINDS.keys() - {"set", "wait"}, *FEATURES.split()])
    assert not missing(found, "refusals", REFUSALS.split())


@pytest.mark.usefixtures("postgres_programs")
def test_the_promises_hold_on_postgres_and_a_seed_replays_there():
    *found, again = results("seeds", "--postgres", *POSTGRES_SEEDS, POSTGRES_SEEDS[0])
    assert violations(found) == {}, "See one with: python -m tests.simulator replay SEED --postgres"
    assert not missing(found, "mid_write", ["crash", "lapse", "lost_reply"])
    assert again["digest"] == found[0]["digest"]


@pytest.fixture
def postgres_programs(request):
    """Without them, skip or fail as every test of PostgreSQL does."""
    if find_binaries() is None:
        request.getfixturevalue("postgres_server")


def test_a_seed_gives_the_same_trace_in_any_process_and_after_any_other():
    seeds = range(5)
    first = [each["digest"] for each in results("seeds", *seeds)]
    again = [each["digest"] for each in results("seeds", *reversed(seeds))]
    assert first == again[::-1]
    assert len(set(first)) == len(seeds)


@pytest.mark.parametrize(
    ("loop", "excess"),
    [("world._scheduler.pause()", "5,000 turns"), ("hoard.append(b'x' * 100_000)", "100 MB")],
)
def test_a_seed_that_loops_is_a_violation_and_the_next_one_plays(loop, excess):
    script = f"""if True:
        from tests.simulator import bounds, campaign, scheduler, world
        scheduler.MOST_TURNS, bounds.MOST_MEGABYTES = 5000, 100
        def send(world, *_, hoard=[], **options):
            while True:
                {loop}
        real, world.World.send = world.World.send, send
        print(campaign.result(0)["violations"])
        world.World.send = real
        print(campaign.result(0)["violations"])"""
    said = subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True)
    assert said.splitlines() == [f"[('runaway', 'It took more than {excess}.')]", "[]"]


def test_the_oracle_loads_nothing_of_whyflow():
    script = "import sys, tests.simulator.oracle; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True).split()
    assert "tests.simulator.oracle.gates" in loaded
    assert [name for name in loaded if name.startswith("whyflow")] == []


def test_the_oracle_hears_a_second_word_on_a_write_that_was_never_resent():
    place = {"run": "r", "step": "pay", "item": None, "operation": "", "key": "k", "process": "p"}
    trace = [
        {"type": "act", "kind": "run"},
        {"type": "born", "run": "r", "act": 0, "parent": None, "workflow": "w", "mode": "live", "inputs": {}},
        {"type": "admitted", **place},
    ]
    for word in ("resend", "done", "fail"):
        shown = {"run": "r", "key": "k", "reason": None, "seen": len(trace)}
        trace += [
            {"type": "act", "kind": f"resolve_{word}", "shown": shown},
            {"type": "landed", "act": len(trace), "stops": []},
        ]
    [write] = History({"workflows": {"w": {"steps": []}}}, trace).writes
    assert [word for _, word in write.settled] == ["resend", "done"]


@pytest.mark.parametrize("name", MUTATIONS)
def test_a_safeguard_that_is_taken_out_is_missed(name):
    mutation = MUTATIONS[name]
    # Any change to the engine shifts the order of its threads, and a race needs the right one.
    [found] = results("--without", name, "seeds", mutation.seed, "--orders", 50)
    hint = f"For another seed: python -m tests.simulator --without {name} find"
    assert mutation.violation in dict(found["violations"]), hint


def test_those_seeds_pass_with_every_safeguard_in():
    assert violations(results("seeds", *{each.seed for each in MUTATIONS.values()} - set(SEEDS))) == {}


def test_a_failure_shrinks_to_what_matters_and_prints_it():
    name = "run_keys_compare_inputs"
    done = simulate("--without", name, "replay", MUTATIONS[name].seed, "--violation", "run_swallowed")
    scenario, trace, verdict = done.stdout.split("\n\n")
    steps, moves = (re.findall(r"(?m)^  .+", part) for part in scenario.split("moves"))
    assert done.returncode == 1
    assert len(steps) < sum(
        len(each["steps"]) for each in generate(MUTATIONS[name].seed)["workflows"].values()
    )
    assert len(moves) == 2
    assert trace.count("key=once") == 2
    assert verdict.startswith("run_swallowed: ")


def test_shrinking_leaves_no_reference_to_what_it_dropped():
    def is_whole(scenario):
        for workflow in scenario["workflows"].values():
            ids = {step["id"] for step in workflow["steps"]}
            for step in workflow["steps"]:
                named = [value for value in step.values() if isinstance(value, str) and value[-1].isdigit()]
                assert {*named, *step.get("needs", ())} <= ids
                assert step.get("child", "main") in scenario["workflows"]
        return True

    for seed in range(30):
        small = shrink(generate(seed), is_whole)
        assert (len(small["workflows"]["main"]["steps"]), small["moves"]) == (1, [])
