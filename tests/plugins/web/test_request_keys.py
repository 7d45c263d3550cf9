"""An action of the API that is sent twice under one key."""

import re

import pytest

import whyflow
from tests.plugins.web.test_access import ROUTES


def send(world, key, route, body=None, who="admin", **more):
    method, path = route.split()
    headers = {"Authorization": f"Bearer {world.tokens[who]}", "Idempotency-Key": key}
    return world.client.request(method, f"/api/v1/{path}", headers=headers, json=body, **more)


def test_every_action_is_answered_alike_and_done_once(world):
    run = world.run("refund", invoice="INV-GUEST")
    names = {"run": run, "name": "refund", "cause": world.engine.runs_by_cause()[0]["id"]}

    def state():
        return len(world.engine.audit(limit=999)), len(world.engine.runs(limit=999))

    done = 0
    for number, (route, _, status, body) in enumerate(
        each for each in ROUTES if not each[0].startswith("GET")
    ):
        if status >= 300 or not all(each in names for each in re.findall(r"{(\w+)}", route)):
            continue
        for each in world.engine.runs():
            world.ended(each["id"])
        first, between = send(world, f"all-{number}", route.format(**names), body), state()
        second = send(world, f"all-{number}", route.format(**names), body)
        assert (first.status_code, second.status_code, second.json()) == (status, status, first.json()), route
        assert state() == between, route
        done += 1
    assert done > 15


@pytest.mark.parametrize("key", ["", "k" * 256])
def test_a_key_has_a_length(world, key):
    assert send(world, key, "POST workflows/release/runs").status_code == 400


def test_a_key_is_for_one_request_of_one_token(world):
    route, body = "POST workflows/release/runs", {"mode": "test"}
    first = send(world, "own", route, body).json()["id"]
    assert send(world, "own", route, {"mode": "live"}).json()["error"]["code"] == "request_conflict"
    assert send(world, "own", route, body, who="operator").json()["id"] != first


def test_a_start_whose_answer_was_never_stored_is_answered_with_its_run(world, monkeypatch):
    real, runs = world.engine.run, []

    def failing(*arguments, **options):
        runs.append(real(*arguments, **options).id)
        raise whyflow.StoreError("The database is away.")

    monkeypatch.setattr(world.engine, "run", failing)
    answers = [send(world, "cut", "POST workflows/release/runs", {"mode": "test"}) for _ in range(2)]
    assert [each.status_code for each in answers] == [503, 201]
    assert runs == [answers[1].json()["id"]]
