from pathlib import Path

from tests.cli.support import GATED, call, data, write

DAILY = """
name: daily
triggers: [{cron: "0 1 * * *", timezone: Europe/Berlin}]
steps:
  - id: load
    bash: {script: 'echo "$DAY" >> loaded', env: {DAY: "${{ run.date }}"}}
  - id: check
    bash: {script: '[ "$DAY" != 2020-06-02 ] || [ -e mended ]', env: {DAY: "${{ run.date }}"}}
    effect: read
"""
SPAN = "backfill", "daily", "--from", "2020-06-01", "--to", "2020-06-03"
ORDER = """
name: order
inputs: {number: {type: integer}, note: {type: string, default: none}, pin: {type: string, secret: true}}
steps: [{id: a, set: 1}]
"""


def test_a_backfill_shows_its_plan_follows_its_runs_and_asks_before_a_repeat(home):
    call("publish", write(DAILY))
    assert "To run: 3 times, one at a time: 2020-06-01, 2020-06-02 and" in call(*SPAN, "--plan").stdout
    assert data("runs") == []
    told = call(*SPAN, code=1).stderr
    assert "2 succeeded" in told and "1 failed" in told and "See: whyflow why" in told
    assert "2020-06-03 (23:00 UTC)" in call("runs").stdout

    Path("mended").touch()
    refused = call(*SPAN, code=2).stderr
    assert (
        "2020-06-02: load would repeat a write" in refused and "since they succeeded: 2020-06-01" in refused
    )
    assert [(each["date"], each["status"]) for each in data(*SPAN, "--yes")["runs"]] == [
        ("2020-06-02", "succeeded")
    ]
    assert Path("loaded").read_text().split() == ["2020-06-01", "2020-06-02", "2020-06-03", "2020-06-02"]
    assert "No time is left to run" in call(*SPAN).stderr


def test_cancel_takes_several_runs_and_starts_none_of_the_queued(home):
    call("publish", write(GATED.replace("steps:", "triggers: [{every: 1d}]\nsteps:", 1)))
    runs = [each["run"] for each in data("backfill", "gated", *SPAN[2:], code=3)["runs"]]
    call("cancel", runs[2])
    call("cancel", *runs, "nosuchrun", code=2)
    assert data("show", runs[0])["status"] == "waiting"
    assert "It had already ended" in call("cancel", *runs).stderr
    ended = data("cancel", *runs)
    assert [(each["status"], each["started_at"] is None) for each in ended] == [
        ("cancelled", False), ("cancelled", True), ("cancelled", True),
    ]  # fmt: skip


def test_runs_shows_inputs_and_filters_by_them_and_by_key(home):
    call("publish", write(ORDER))
    ids = [
        data("run", "order", "-i", f"number={n}", "-i", "pin=470011", "--key", f"k{n}")["id"] for n in (7, 8)
    ]
    assert "number=7 note=none" in call("runs").stdout

    def found(*words):
        return [each["id"] for each in data("runs", *words)]

    assert found("-i", "number=7") == found("--key", "k7") == ids[:1]
    assert found("-i", "note=none") == ids[::-1]
    assert found("-i", "note=none", "-i", "number=9") == found("-i", "number=7", "--key", "k8") == []
    assert found("-i", "pin=470011") == found("--key", "k9") == []
