"""The API on PostgreSQL, which refuses text that SQLite takes, and can go away."""

import pytest

from tests.plugins.web.world import HOOK_SECRET, until

pytestmark = pytest.mark.parametrize("world", ["postgres"], indirect=True)


def test_a_run_is_started_decided_listed_and_deleted(world):
    body = {"inputs": {"invoice": "INV-LARGE"}, "key": "order\0 1"}
    run = world.ask("publisher", "POST", "workflows/refund/runs", body).json()["id"]
    assert [each["run"] for each in until(lambda: world.get("viewer", "pending"))] == [run]
    assert world.ask("operator", "POST", f"runs/{run}/approve", {"comment": "Fine\0"}).status_code == 200
    assert world.ended(run).status == "succeeded"
    shop, data = (world.token(project, "admin", project) for project in ("shop", "data"))
    assert world.get(shop, "counts?since=1h")["status"] == {"succeeded": 1}
    assert [each["method"] for each in world.get(shop, "calls")["calls"]] == ["POST", "GET"]
    assert world.get(data, "runs")["runs"] == world.get(data, "calls")["calls"] == []
    assert world.ask(shop, "DELETE", f"runs/{run}").json() == {"deleted": [run]}


@pytest.mark.parametrize(
    "path",
    [
        "runs/%00",
        "runs?workflow=%00",
        "calls?tool=%00",
        "calls/%00-1",
        "workflows/%00",
        "counts?workflow=%00",
    ],
)
def test_a_nul_is_no_server_error(world, path):
    assert world.ask("admin", "GET", path).status_code in (200, 404)


def test_a_delivery_starts_one_run(world):
    headers = {"Authorization": f"Bearer {HOOK_SECRET}", "Idempotency-Key": "1"}
    body = {"action": "opened", "id": "INV-2"}
    sent = [
        world.client.post(f"/hooks/{name}", json=body, headers=headers)
        for name in ("refund", "refund", "%00")
    ]
    assert [each.status_code for each in sent] == [202, 200, 401]
    world.engine.delete_run(world.ended(sent[0].json()["run"]).id)


def test_an_outage_is_a_503_that_tells_nothing_and_passes(world, postgres_server):
    postgres_server.stop()
    try:
        answers = [world.ask(None, "GET", "/healthz"), world.ask("wf_unknown", "GET", "runs")]
    finally:
        postgres_server.start()
    assert [each.status_code for each in answers] == [503, 503]
    assert [each.text for each in answers if str(postgres_server.port) in each.text] == []
    until(lambda: world.ask("viewer", "GET", "runs").is_success)
