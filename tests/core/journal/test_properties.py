"""What holds for the journal of any workflow, tried on random ones that really run."""

import contextlib
import json
import random

import attrs
import pytest

from tests.core.engine.bench import Bench
from whyflow.engine.lookup import Lookup
from whyflow.journal import events as ev
from whyflow.journal.codec import dumps, event_from_json, event_to_json
from whyflow.journal.decide import decide
from whyflow.journal.fold import apply
from whyflow.journal.state import RunState
from whyflow.journal.units import Unit
from whyflow.runtime.runs import moves, replay

SEEDS = range(60)


def random_step(chance, name, above):
    def sometimes(odds):
        return chance.random() < odds

    act = {"name": name, "value": {"password": f"hidden-{name}"} if sometimes(0.2) else [1], "fails": 0}
    act["fails"] = chance.choice([0] * 5 + [1, 9])
    act["sent"] = None if sometimes(0.2) else True
    kinds = [{"act": act}, {"act": act}, {"look": act}, {"approval": "Go"}, {"wait": "1h"}]
    step = {"id": name} | chance.choice(kinds)
    if sometimes(0.45):
        step["needs"] = chance.sample([each["id"] for each in above], min(len(above), chance.randrange(3)))
    if sometimes(0.3):
        step["if"] = chance.choice(["run.mode == 'live'", "run.mode == 'test'"])
    if above and "if" in above[-1] and sometimes(0.5):
        step["else_of"] = above[-1]["id"]
        if step["else_of"] in step.get("needs", ()):
            step["needs"].remove(step["else_of"])
    if sometimes(0.25):
        step["for_each"] = f"`{list(range(chance.randrange(4)))}`"
        step |= {
            "parallel": chance.randint(1, 3),
            "on_item_error": chance.choice(["stop", "finish", "continue"]),
        }
    if "look" in step and sometimes(0.3):
        step["repeat"] = {"until": "previous != null", "every": "1m"}
    if sometimes(0.2):
        step["retry"] = 2
    return step | ({"on_error": "continue"} if sometimes(0.6) else {})


def random_workflow(chance):
    steps = []
    for number in range(chance.randint(2, 9)):
        steps.append(random_step(chance, f"s{number}", steps))
    final = {"finally": [{"id": "tidy", "act": "tidy"}]} if chance.random() < 0.3 else {}
    return {"name": "flow", "steps": steps} | final


def be_the_person(engine, run, chance):
    wait = next(wait for wait in run.waiting if wait["needs_person"])
    if chance.random() < 0.08:
        return engine.cancel(run.id)
    if wait["kind"] == "in_doubt":
        choice = chance.choice(["done", "resend", "fail"])
        return engine.resolve(run.id, wait["step"], item=wait["item"], choice=choice)
    return chance.choice([engine.approve, engine.approve, engine.reject])(
        run.id, wait["step"], item=wait["item"]
    )


def picture(value, whole_units=False):
    """A deep copy that can be compared. A unit is spelled out where it lives, and named elsewhere."""
    if isinstance(value, Unit) and not whole_units:
        return value.step.id, value.item
    if isinstance(value, ev.Event):
        return dumps(event_to_json(value))
    if isinstance(value, dict):
        return [(picture(key), picture(each)) for key, each in value.items()]
    if isinstance(value, list | tuple):
        return [picture(each) for each in value]
    if attrs.has(type(value)):
        names = (
            field.name for field in attrs.fields(type(value)) if field.name not in ("step", "failed_items")
        )
        return [picture(getattr(value, name)) for name in names]
    return value


def units(state):
    return [unit for step in state.steps.values() for unit in (step, *(step.loop.units if step.loop else ()))]


def picture_of(state):
    left_out = ("workflow", "graph", "run_value", "_timer_order", "events")
    kept = {*type(state).__slots__} - {"__weakref__", *left_out}
    facts = {name: picture(getattr(state, name)) for name in kept}
    return facts | {"units": [picture(unit, True) for unit in units(state)], "events": len(state.events)}


@attrs.define
class Trial:
    """`impure` has the moves that changed the state, or came out differently the second time."""

    source: dict
    live: object = None
    stored: object = None
    taken_up: object = None
    moves: int = 0
    impure: list = attrs.Factory(list)

    def decide(self, view, now, **options):
        before, move = picture_of(view.state), decide(view, now, **options)
        if picture(move) != picture(decide(view, now, **options)) or picture_of(view.state) != before:
            self.impure.append(move)
        self.live, self.moves = view, self.moves + 1
        return move

    def states(self):
        """Each event, with the state that it meets."""
        created, *events = self.stored.state.events
        state = RunState(self.stored.state.workflow, created)
        for event in events:
            yield event, state
            apply(state, event)
        yield None, state


def try_out(bench, seed, patch):
    chance = random.Random(seed)
    trial, path = Trial(random_workflow(chance)), bench.folder / "flow.yaml"
    path.write_text(json.dumps(trial.source))
    patch.setattr(moves, "decide", trial.decide)
    bench.world.acts.clear()
    engine = bench.engine
    run = engine.run(engine.load(path))
    while not run.ended:
        run = be_the_person(engine, run, chance)
    row = Lookup(engine._host).row(run.id)
    trial.stored, _ = replay.load_view(engine._host, row)
    # A worker forgets a poll's old rounds, both while it drives a run and when it takes one up.
    trial.taken_up, _ = replay.load_view(engine._host, row, lean=True)
    return trial


@pytest.fixture(scope="module")
def trials(tmp_path_factory):
    bench = Bench(tmp_path_factory.mktemp("journals"), "")
    with contextlib.closing(bench), pytest.MonkeyPatch.context() as patch:
        return [try_out(bench, seed, patch) for seed in SEEDS]


def test_the_workflows_reach_every_kind_of_ending_and_skip(trials):
    states = [trial.stored.state for trial in trials]
    assert {state.status for state in states} == {"succeeded", "failed", "rejected", "cancelled"}
    reasons = {unit.skip.reason for state in states for unit in state.steps.values() if unit.skip}
    assert reasons == set(ev.SkipReason.__args__)


def test_folding_the_stored_journal_gives_the_live_state(trials):
    for trial in trials:
        assert picture_of(trial.taken_up.state) == picture_of(trial.live.state)
        assert picture_of(trial.taken_up.shown) == picture_of(trial.live.shown)


def test_every_event_survives_the_codec(trials):
    for trial in trials:
        for event in trial.live.state.events:
            assert event_from_json(json.loads(dumps(event_to_json(event)))) == event


def test_deciding_changes_nothing_and_always_gives_the_same(trials):
    assert all(trial.moves for trial in trials)
    assert [move for trial in trials for move in trial.impure] == []


def has_a_move(unit):
    if unit.phase == "looping":
        loop, step = unit.loop, unit.step
        unfinished = sum(item.phase != "ended" for item in loop.units)
        gave_up = unit.halt or (
            step.on_item_error == "stop" and any(i.ending == "failed" for i in loop.units)
        )
        return not unfinished or (
            not gave_up and unfinished < step.parallel and len(loop.units) < len(loop.items)
        )
    return unit.phase in ("ready", "due", "woken", "settling") or bool(unit.wait and unit.halt)


def test_the_indexes_equal_a_rescan(trials):
    for _, state in (each for trial in trials for each in trial.states()):
        every = units(state)
        waits = {unit for unit in every if unit.wait}
        assert set(state.waits) == waits == {unit for unit in every if unit.phase in ("waiting", "parked")}
        assert set(state.working) == {unit for unit in every if unit.phase == "working"}
        assert set(state.agenda) == set(filter(has_a_move, every))
        assert {unit for unit in every if unit.phase == "settling"} <= set(state.closing) <= set(state.agenda)
        assert set(state.open) == {u for u in state.steps.values() if u.started_at and u.phase != "ended"}
        assert state.asking == sum(unit.wait.needs_person for unit in waits)
        assert state.wake_at == min((unit.wait.until for unit in waits if unit.wait.until), default=None)


def waited_for(source):
    """By the words of the file alone: for each step, all that must have ended before it."""
    found, gates = {}, []
    for step in source["steps"]:
        direct = [*step["needs"], step.get("else_of"), *gates] if "needs" in step else list(found)
        found[step["id"]] = {each for name in direct if name for each in (name, *found[name])}
        if "approval" in step and "needs" not in step:
            gates.append(step["id"])
    return found | {"tidy": set(found)}


def test_no_step_starts_before_what_it_waits_for(trials):
    for trial in trials:
        above = waited_for(trial.source)
        for event, state in trial.states():
            if isinstance(event, ev.StepStarted | ev.AttemptStarted):
                assert all(state.steps[name].phase == "ended" for name in above[event.step])
                assert all(
                    state.steps[name].status == "succeeded"
                    for name in state.steps[event.step].step.needs or ()
                )


def test_nothing_starts_twice_or_works_once_it_has_succeeded(trials):
    for trial in trials:
        events = trial.stored.state.events
        starts = [
            (each.step, each.item) for each in events if isinstance(each, ev.StepStarted | ev.StepSkipped)
        ]
        assert len(starts) == len(set(starts))
        for unit in units(trial.stored.state):
            rounds_won = [
                attempt.round
                for attempt in unit.attempts
                if attempt.ended and attempt.ended.status == "succeeded"
            ]
            assert len(rounds_won) == len(set(rounds_won))
        for event, state in trial.states():
            if isinstance(event, ev.EffectStarted) and (
                entry := state.entries.get(state.unit(event.step, event.item).slot())
            ):
                assert entry.state == "failed" or entry.resolution.choice == "resend"


def test_gates_fail_closed(trials):
    refusals = 0
    for trial in trials:
        state, above = trial.stored.state, waited_for(trial.source)
        refused = {
            each.unit.step.id
            for each in state.requests.values()
            if not each.decided or each.decided.verdict != "approved"
        }
        refused |= {
            name
            for name, unit in state.steps.items()
            if unit.step.gate and unit.skip and unit.skip.by_failure
        }
        guarded = [unit for unit in units(state) if above[unit.step.id] & refused and not unit.step.final]
        assert not any(unit.attempts for unit in guarded)
        refusals += len(guarded)
    assert refusals > 10
