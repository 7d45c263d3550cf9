import json

import pytest

import whyflow
from tests.core.engine.bench import Nodes

SECRET = "p@ss w/rd+12345"


def everything_shown(bench):
    """Every report, and every stored text."""
    engine, found = bench.engine, []
    for run in engine.runs():
        steps = [engine.step_report(run["id"], each["id"]) for each in engine.report(run["id"])["steps"]]
        batches = [batch.data for batch in engine._host.store.journal(run["id"])]
        found += [
            run,
            steps,
            batches,
            engine.timeline(run["id"]),
            engine.logs(run["id"]),
            engine.effects(run["id"]),
        ]
    return json.dumps([found, engine._host.store.records("key")])


def test_a_secret_and_what_is_computed_from_it_are_hidden_even_when_revealed(bench, monkeypatch):
    monkeypatch.setenv("TOKEN", SECRET)
    run = bench.run(
        """
        steps:
          - {id: a, act: {name: a, value: ["${{ secrets.TOKEN }}", "${{ upper(secrets.TOKEN) }}"]}}
          - {id: size, set: "${{ length(secrets.TOKEN) }}"}
          - {id: ok, approval: Go}
          - {id: b, act: "${{ join(' ', steps.a.output) }}"}
          - {id: c, fail: "Oh, ${{ steps.a.output[0] }}"}
        """
    )
    monkeypatch.setenv("TOKEN", "rotated")
    bench.open().approve(run.id)
    assert bench.world.acts[-1] == f"{SECRET} {SECRET.upper()}"
    assert bench.step(run, "size")["output"] == "***"
    seen = everything_shown(bench) + json.dumps(bench.engine.report(run.id, reveal=True))
    assert SECRET.lower() not in seen.lower()


def test_a_secret_that_is_only_used_needs_no_key(bench):
    (bench.folder / ".env").write_text("TOKEN=from-the-file\n")
    bench.open(Nodes("write", use=lambda value, ctx: value["t"] == "from-the-file"))
    run = bench.run("- {id: a, use: {t: '${{ secrets.TOKEN }}'}}")
    assert (bench.step(run, "a")["received"], bench.step(run, "a")["output"]) == ({"t": "***"}, True)
    assert not (bench.home / "key").exists()


def test_a_missing_secret_fails_before_the_write(bench):
    assert bench.run("- {id: a, act: '${{ secrets.NOT_SET }}'}").failure["code"] == "secret_missing"
    assert bench.world.acts == []


MASKED = """
    inputs: {text: {type: string, secret: true}}
    steps:
      - id: a
        card: 1
        mask: {fields: [holder, pin]}
      - {id: ok, approval: Go}
      - {id: b, if: steps.a.output.pin > 1000, act: "${{ steps.a.output.holder }} ${{ inputs.text }}"}
      - {id: c, set: "${{ steps.a.output.pin }}"}
      - {id: sub, workflow: {file: child.yaml, inputs: {v: "${{ steps.a.output }}"}}}
    """
CARD = Nodes("read", card=lambda value, ctx: {"holder": "holder-of-card", "pin": 7391, "kind": "debit"})


def masked_run(bench):
    bench.write("inputs: {v: {}}\nsteps: [{id: a, act: '${{ inputs.v.holder }}'}]", "child")
    bench.open(CARD)
    return bench.run(MASKED, {"text": "quiet-input"})


def test_masked_values_reach_later_steps_unchanged_after_a_restart(bench):
    run = masked_run(bench)
    assert bench.open(CARD).approve(run.id).status == "succeeded"
    assert bench.world.acts == ["holder-of-card quiet-input", "holder-of-card"]
    assert bench.step(run, "a")["output"] == {"holder": "***", "pin": "***", "kind": "debit"}
    seen = everything_shown(bench)
    assert not [
        text for text in ("holder-of-card", "quiet-input", ": 7391", ":7391", "(7391") if text in seen
    ]
    assert bench.engine.step_report(run.id, "a", reveal=True)["output"]["pin"] == 7391


def test_without_the_key_a_run_is_held_and_stays_readable(bench, monkeypatch):
    run = masked_run(bench)
    monkeypatch.setenv("WHYFLOW_KEY", "not the key that sealed it")
    assert bench.open(CARD).approve(run.id).status == "held"
    assert bench.step(run, "a")["status"] == "succeeded"
    with pytest.raises(whyflow.Refused, match="not the key"):
        bench.engine.report(run.id, reveal=True)
    monkeypatch.delenv("WHYFLOW_KEY")
    assert bench.open(CARD).resume(run.id).status == "succeeded"


def test_mask_true_hides_output_and_log_also_from_a_deduplicated_write(bench):
    def loud(value, ctx):
        ctx.log("made-in-private\n")
        return "made-in-private"

    bench.open(Nodes("write", loud=loud))
    text = "- {id: a, loud: 1, %s idempotency_key: 'k:1'}\n- {id: b, act: '${{ steps.a.output }}'}"
    bench.run(text % "mask: true,")
    bench.run(text % "")
    assert bench.world.acts == ["made-in-private"] * 2
    assert "made-in-private" not in everything_shown(bench)


def test_a_log_is_redacted_before_it_is_cut(bench, monkeypatch):
    def chatty(value, ctx):
        for piece in ("x" * 507, value["t"][:7], value["t"][7:], "y" * 5000, value["t"], "z" * 507):
            ctx.log(piece)

    monkeypatch.setenv("TOKEN", SECRET)
    bench.home.mkdir(exist_ok=True)
    (bench.home / "settings.yaml").write_text("limits: {log_size: 1KiB}")
    bench.open(Nodes("read", chatty=chatty))
    run = bench.run("- {id: a, chatty: {t: '${{ secrets.TOKEN }}'}}")
    text = "".join(each["text"] for each in bench.engine.logs(run.id))
    assert text.startswith("x" * 507 + "***yy") and text.endswith("yy***" + "z" * 507)
    assert len(text) < 1200


def test_when_masking_fails_the_value_is_withheld(bench, monkeypatch):
    def broken(text):
        if "fragile" in text:
            raise RuntimeError(text)
        return iter(())

    monkeypatch.setitem(whyflow.masking.PRESETS, "iban", broken)
    bench.open(Nodes("read", give=lambda value, ctx: "fragile value"))
    run = bench.run("- {id: a, give: 1, mask: {presets: [iban], fields: [only_in_this_test]}}")
    assert run.failure["code"] == "masking_failed"
    assert "fragile" not in everything_shown(bench)


def test_a_large_value_is_masked_under_a_masked_key(bench):
    text = """
        inputs: {pem: {type: string}}
        steps: [{id: a, look: {name: a, value: {private_key: "${{ inputs.pem }}"}}}]
        """
    run = bench.run(text, {"pem": "k" * 5000})
    assert bench.step(run, "a")["received"]["value"] == {"private_key": "***"}


@pytest.mark.parametrize("giver", ["a person", "a verify", "a retry"])
def test_a_masked_output_stays_hidden_whoever_gives_it(bench, giver):
    bench.open(Nodes("read", find=lambda *_: "made-in-private", echo=lambda value, _: f"got {value}"))
    verify = "verify: {find: 1, happened: '`true`'}, " * (giver == "a verify")
    sent = "true" if giver == "a retry" else "null"
    run = bench.run(f"""
        - {{id: a, mask: true, {verify}act: {{name: a, fails: 1, sent: {sent}}}}}
        - {{id: b, echo: "${{{{ steps.a.output }}}}"}}
    """)
    if giver == "a person":
        run = bench.engine.resolve(run.id, choice="done", output="made-in-private")
    elif giver == "a retry":
        run = bench.engine.retry(run.id, outputs={"a": "made-in-private"})
    assert bench.step(run, "b")["output"] == "got ***"
    assert "made-in-private" not in everything_shown(bench)
