"""The refund and sync examples, live against the API that ships with them."""

import runpy
import shutil
from pathlib import Path

import pytest

from tests.plugins.http_toolkit.support import code, ledger, output, serving

EXAMPLES = Path(__file__).parents[3] / "examples"


@pytest.fixture
def billing(monkeypatch):
    monkeypatch.setenv("BILLING_TOKEN", "demo-token")
    with serving(runpy.run_path(EXAMPLES / "billing_api.py")["make_server"](0)) as started:
        yield started


@pytest.fixture
def run(flows, billing):
    def start(name, **inputs):
        shutil.copy(EXAMPLES / "billing.openapi.yaml", flows.folder)
        text = (EXAMPLES / name).read_text()
        assert text.count(":8700") == 1
        (flows.folder / name).write_text(text.replace(":8700", f":{billing.server_port}"))
        return flows.engine.report(flows.engine.run(flows.engine.load(flows.folder / name), inputs).id)

    return start


def test_a_small_refund_is_paid_once(flows, billing, run):
    assert run("refund.yaml")["output"] == {"amount": 250}
    assert ledger(run("refund.yaml")) == ["deduplicated", "done"]
    assert billing.records["/refunds"] == [{"invoice": "INV-1", "amount": 250}]
    assert b"customer1@example.com" not in flows.stored()


def test_a_large_refund_waits_for_approval(flows, billing, run):
    report = run("refund.yaml", invoice="INV-2")
    assert (report["status"], billing.records["/refunds"]) == ("waiting", [])
    assert flows.engine.approve(report["id"]).status == "succeeded"
    assert billing.records["/refunds"] == [{"invoice": "INV-2", "amount": 4800}]


def test_an_unknown_invoice_or_token_pays_nothing(billing, run, monkeypatch):
    assert code(run("refund.yaml", invoice="../refunds")) == "api_rejected"
    monkeypatch.setenv("BILLING_TOKEN", "another-token")
    assert (code(run("refund.yaml")), billing.records["/refunds"]) == ("auth_failed", [])


def test_the_sync_posts_each_record_once_also_when_run_twice(billing, run):
    first, second = run("sync.yaml"), run("sync.yaml")
    assert output(first) == output(second) and second["output"] == {"invoices": 7}
    assert (ledger(first), ledger(second)) == (["done"] * 7, ["deduplicated"] * 7)
    assert sorted(entry["invoice"] for entry in billing.records["/journal"]) == [
        f"INV-{n}" for n in range(1, 8)
    ]
    assert len(second["calls"]) == 3


@pytest.mark.parametrize("name", ["refund.yaml", "sync.yaml"])
def test_their_own_tests_pass(flows, name):
    results = flows.engine.test(flows.engine.load(EXAMPLES / name))
    assert results and all(result["passed"] for result in results), results
