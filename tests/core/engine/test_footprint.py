"""What a run holds in memory, and its limit."""

import gc
import tracemalloc

import pytest

from tests.core.engine.bench import Nodes
from tests.waiting import until
from whyflow.runtime.runs import replay
from whyflow.settings import Limits

PAGE = 100_000


def page(number, ctx):
    ctx.log("x" * PAGE)
    return {"number": number + 1, "text": "y" * PAGE}


def poll(rounds, more=""):
    repeat = f"{{until: output.number == `{rounds}`, max: 999{more}}}"
    return "{id: a, page: '${{ not_null(previous.number, `0`) }}', repeat: " + repeat + "}"


def limited(size):
    return {"limits": Limits(run_size=size)}


def test_a_poll_keeps_only_its_last_rounds_in_memory_and_all_in_its_journal(bench):
    held, watches = [], []

    def measured(number, ctx):
        watches[:] = watches or [bench.engine.watch(ctx.run_id)]
        watches[0].refresh()
        if number in (10, 39):
            gc.collect()
            held.append(tracemalloc.get_traced_memory()[0])
        return page(number, ctx)

    bench.open(Nodes("read", page=measured), settings=limited(5 * PAGE))
    tracemalloc.start()
    try:
        run = bench.run(f"- {poll(40)}")
    finally:
        tracemalloc.stop()
    assert run.status == "succeeded"
    assert held[1] - held[0] < 4 * PAGE
    watches[0].refresh()
    assert watches[0].timeline() == bench.engine.timeline(run.id)
    assert watches[0].logs() == bench.engine.logs(run.id)
    assert [each["output"]["number"] for each in watches[0].step_report("a")["polls"]] == list(range(1, 41))


def test_old_rounds_are_still_collected_and_what_is_hidden_later_stays_hidden(bench):
    bench.open(Nodes("write", page=page))
    pages = poll(6, ", collect: '[output.number]'")
    hidden = "{id: b, set: {word: sesame-street}, mask: {fields: [word]}}"
    run = bench.run(
        f"steps: [{pages}, {hidden}]\noutput: ['${{{{ steps.a.output }}}}', '${{{{ steps.b.output }}}}']"
    )
    assert run.failure is None
    assert run.output == [[1, 2, 3, 4, 5, 6], {"word": "***"}]
    assert bench.ledger(run) == [("a", "done")] * 6


def group_poll(rounds, step="", more=""):
    look = "{id: a, page: '${{ not_null(previous.a.number, `0`) }}'" + step + "}"
    repeat = f"{{until: output.a.number == `{rounds}`, max: 999{more}}}"
    return f"{{id: g, repeat: {repeat}, steps: [{look}]}}"


@pytest.mark.parametrize(
    ("effect", "inner"), [("write", ""), ("read", ", for_each: [1]"), ("read", ", repeat: {until: '`true`'}")]
)
def test_a_group_that_polls_forgets_its_old_rounds_too(bench, effect, inner):
    held, watches, calls = [], [], []

    def measured(_, ctx):
        watches[:] = watches or [bench.engine.watch(ctx.run_id)]
        watches[0].refresh()
        calls.append(1)
        if len(calls) in (15, 39):
            gc.collect()
            held.append(tracemalloc.get_traced_memory()[0])
        return page(len(calls) - 1, ctx)

    bench.open(Nodes(effect, page=measured), settings=limited(45 * PAGE))
    last = "steps.a.output[0]" if "for_each" in inner else "steps.a.output"
    steps = f"[{{id: a, page: 0{inner}}}]"
    repeat = "{until: output.number == `40`, max: 99}"
    tracemalloc.start()
    try:
        run = bench.run(f"- {{id: g, repeat: {repeat}, output: '${{{{ {last} }}}}', steps: {steps}}}")
    finally:
        tracemalloc.stop()
    assert run.failure is None
    assert held[1] - held[0] < 6 * PAGE
    watches[0].refresh()
    assert watches[0].timeline() == bench.engine.timeline(run.id)
    assert [each["output"]["number"] for each in watches[0].step_report("g")["polls"]] == list(range(1, 41))


def test_a_groups_old_rounds_are_still_collected(bench):
    bench.open(Nodes("read", page=page))
    pages = group_poll(15, more=", collect: '[output.a.number]'")
    assert bench.run(f"steps: [{pages}]\noutput: ${{{{ steps.g.output }}}}").output == list(range(1, 16))


def test_a_groups_old_rounds_are_still_undone_with_what_each_gave(bench):
    undone = []
    bench.open(Nodes("write", page=page, back=lambda numbers, ctx: undone.append(numbers)))
    undo = ", undo: {back: '${{ [output.number, not_null(previous.a.number, `0`)] }}'}"
    run = bench.run(f"undo_on_failure: true\nsteps: [{group_poll(15, undo)}, {{id: z, fail: No}}]")
    assert run.status == "failed"
    assert undone == [[number, number - 1] for number in range(15, 0, -1)]


def test_a_watch_lets_go_of_finished_items_and_still_tells_everything(bench, monkeypatch):
    monkeypatch.setattr(replay, "_MANY_EVENTS", 10)
    watches, told = [], []

    def follow(number, ctx):
        watches[:] = watches or [bench.engine.watch(ctx.run_id)]
        watches[0].refresh()
        told.extend(watches[0].new_timeline())
        return 1 / (number - 7) and [number, number]

    bench.open(Nodes("read", follow=follow))
    run = bench.run(f"""
        - id: each
          for_each: {list(range(30))}
          on_item_error: continue
          steps:
            - {{id: a, follow: '${{{{ item }}}}'}}
            - {{id: b, for_each: steps.a.output, follow: 0}}
        - id: again
          for_each: steps.each.output[3].a
          steps: [{{id: c, follow: 0}}]
    """)
    watch = watches[0]
    watch.refresh()
    told.extend(watch.new_timeline())
    assert len(watch._reader.state.frames["each"]) < 5
    assert watch.progress() == bench.engine.watch(run.id).progress()
    assert told == bench.engine.timeline(run.id) == watch.timeline()


def test_a_watch_that_is_far_behind_catches_up_in_parts(bench, monkeypatch):
    monkeypatch.setattr(replay, "_MANY_EVENTS", 10)
    watches, told, kept = [], [], []
    bench.open(Nodes("read", first=lambda _, ctx: watches.append(bench.engine.watch(ctx.run_id))))
    run = bench.run(f"""
        - {{id: one, first: 0}}
        - {{id: each, for_each: {list(range(30))}, steps: [{{id: a, look: a}}]}}
    """)
    watch = watches[0]
    while watch.refresh(part=True):
        told += watch.new_timeline()
        kept.append(len(watch._reader.state.events))
        assert watch.behind or watch.ended
    assert (told, watch.behind) == (bench.engine.timeline(run.id), False)
    assert max(kept) < 25 < len(told) / 4


def test_a_worker_wakes_many_polls_without_replaying_them(bench, monkeypatch):
    loaded, load = [], replay.load_view
    monkeypatch.setattr(
        replay, "load_view", lambda host, row, **more: loaded.append(row.id) or load(host, row, **more)
    )
    workflow = bench.load("- {id: a, look: a, repeat: {until: '`false`', every: 1h, max: 2}}")
    with bench.worker():
        runs = [bench.engine.run(workflow, detach=True).id for _ in range(70)]
        until(lambda: bench.engine.count_runs() == {"waiting": 70})
        bench.clock.ahead += 3601
        until(lambda: bench.engine.count_runs() == {"failed": 70})
    assert sorted(loaded) == sorted(runs)


def test_a_run_past_its_limit_starts_nothing_more_but_its_finally(bench):
    bench.open(Nodes("write", page=page), settings=limited(5 * PAGE))
    run = bench.run("steps: [{id: a, for_each: [1, 2, 3, 4, 5, 6], page: 0}]\nfinally: [{id: z, page: 0}]")
    assert (run.failure["code"], run.failure["item"]) == ("limit_exceeded", 3)
    assert "limits.run_size" in run.failure["fix"]
    assert bench.ledger(run) == [("a", "done")] * 3 + [("z", "done")]


def test_a_run_past_its_limit_can_be_cancelled(bench):
    bench.open(Nodes("read", page=page))
    run = bench.run("- {id: a, for_each: [1, 2, 3, 4, 5, 6, 7, 8, 9], page: 0}\n- {id: ok, approval: Go}")
    bench.open(Nodes("read", page=page), settings=limited(PAGE))
    assert bench.engine.cancel(run.id).status == "cancelled"
