from concurrent.futures import ThreadPoolExecutor

import pytest

from whyflow.engine.triggers import news

FAILS = "[{id: a, fail: No luck}]"


def watch(rig, runs, name="flow", steps="[{id: a, act: a}]"):
    inputs = '{of: "${{ event.workflow }}", event: "${{ event.event }}", request: "${{ event.request }}"}'
    declared = "{of: {default: ''}, event: {default: ''}, request: {default: null}}"
    rig.publish(f"{{on_run: {runs}, inputs: {inputs}}}", name=name, steps=steps, inputs=declared)


def told(rig, name="flow"):
    return [(run["inputs"]["of"], run["inputs"]["event"]) for run in rig.started(name)]


def test_it_fires_once_for_matching_live_runs_since_the_publish(any_rig):
    rig = any_rig
    rig.run(f"steps: {FAILS}", name="job-early")
    rig.clock.advance("1s")
    watch(rig, "{workflow: job-*, status: failed}")
    rig.run(f"steps: {FAILS}", name="job-test", test=True)
    rig.run(f"steps: {FAILS}", name="other")
    rig.run("- {id: a, act: a}", name="job-fine")
    failed = rig.run(f"steps: {FAILS}", name="job-late")
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(rig.look, [rig.open() for _ in range(3)]))
    rig.look()
    assert (told(rig), rig.reasons()) == ([("job-late", "failed")], [None])
    assert rig.started()[0]["trigger"]["run"] == failed.id


def test_an_artifact_follows_into_the_run_that_it_fires(rig):
    takes = "{file: {format: file}}"
    rig.publish('{on_run: {}, inputs: {file: "${{ event.inputs.file }}"}}', inputs=takes)
    source = rig.load(f"inputs: {takes}\nsteps: [{{id: a, act: a}}]", "source")
    with rig.engine.uploads() as uploads:
        file = uploads.keep("a.txt", b"text")
        rig.engine.run(source, {"file": file}, uploads=uploads)
    rig.look()
    assert [run["inputs"] for run in rig.started()] == [{"file": file}]


def test_downtime_loses_nothing_however_many_pages(any_rig, monkeypatch):
    monkeypatch.setattr(news, "_PAGE", 2)
    watch(any_rig, "{}")
    any_rig.look()
    for number in range(5):
        any_rig.run("- {id: a, act: a}", name=f"job{number}")
    store = any_rig.open()._host.store
    later = store.now() + 3600
    monkeypatch.setattr(store, "now", lambda: later)
    any_rig.clock.advance("1h")
    any_rig.look()
    assert told(any_rig) == [(f"job{number}", "succeeded") for number in range(5)]


def test_needing_a_person_fires_once_for_each_request(any_rig):
    rig = any_rig
    watch(rig, "{status: needs_person}")
    steps = "- {id: each, for_each: [1, 2], parallel: 2, approval: Go}\n- {id: last, approval: Sure}"
    run = rig.run(steps, name="job")
    for item in (0, 1):
        rig.look()
        rig.engine.approve(run.id, "each", item=item)
    rig.look()
    rig.look()
    requests = [each["inputs"]["request"] for each in rig.started()]
    assert sorted((each["step"], each["item"]) for each in requests) == [
        ("each", 0),
        ("each", 1),
        ("last", None),
    ]


def test_a_write_in_doubt_asks_again_after_it_was_sent_again(rig):
    watch(rig, "{status: needs_person}")
    run = rig.run("- {id: pay, act: {name: pay, fails: 2, sent: null}}", name="job")
    rig.look()
    rig.clock.advance("1s")
    rig.engine.resolve(run.id, choice="resend")
    rig.look()
    assert told(rig) == [("job", "needs_person")] * 2


def test_its_own_runs_and_their_children_never_fire_it(rig):
    rig.write(f"steps: {FAILS}", "child")
    watch(rig, "{status: failed}", steps="[{id: a, workflow: child.yaml}]")
    rig.run(f"steps: {FAILS}", name="job")
    for _ in range(3):
        rig.look()
        rig.finish()
    assert [run["status"] for run in rig.started("child")] == ["failed"]
    assert told(rig) == [("job", "failed")]


def test_two_watchers_play_no_ping_pong(rig):
    for name in ("ping", "pong"):
        watch(rig, "{status: failed}", name, FAILS)
    rig.run(f"steps: {FAILS}", name="job")
    for _ in range(5):
        rig.look()
        rig.finish()
    assert told(rig, "ping") == [("job", "failed"), ("pong", "failed")]
    assert told(rig, "pong") == [("job", "failed"), ("ping", "failed")]


@pytest.mark.parametrize("looked", [False, True])
def test_it_goes_on_if_a_fast_clock_published_it(rig, looked):
    rig.run(f"steps: {FAILS}", name="job-old")
    rig.clock.advance("2h")
    rig.run(f"steps: {FAILS}", name="job-early")
    rig.clock.advance("1h")
    watch(rig, "{workflow: job-*, status: failed}")
    if looked:
        rig.look()
    rig.clock.ahead = 600
    rig.run(f"steps: {FAILS}", name="job-late")
    rig.look()
    assert told(rig) == [("job-late", "failed")]
    rig.clock.advance("4h")
    rig.look()
    assert told(rig) == [("job-late", "failed")]
