from pathlib import Path

from tests.plugins.agent.model_server import call
from tests.plugins.agent.support import output

TRIAGE = Path(__file__).parents[3] / "examples" / "triage.yaml"


def test_triage_passes_its_tests_with_no_key(rig, monkeypatch):
    monkeypatch.delenv("MODEL_API_KEY", raising=False)
    for path in (TRIAGE, TRIAGE.with_name("triage") / "page.yaml"):
        cases = rig.engine.test(rig.engine.load(path))
        assert cases
        assert [case["mismatches"] for case in cases if not case["passed"]] == []


def test_triage_runs_live(rig, model, monkeypatch):
    monkeypatch.setenv("MODEL_API_KEY", "any-key-will-do")
    verdict = {"team": "engineering", "priority": "urgent", "summary": "Checkout is down."}
    model.plays(call("page", reason="Checkout is down."), call("submit_output", **verdict))
    run = rig.engine.run(rig.engine.load(TRIAGE), inputs={"base_url": f"{model.url}/v1"})
    assert run.waiting[0]["details"] == {"tool": "page", "arguments": {"reason": "Checkout is down."}}
    assert output(rig.engine.approve(run.id)) == verdict
    assert "Paged" in model.seen[1].results[0]
