import hashlib
import hmac
import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.plugins.web.world import HOOK_SECRET

ECHO = """
name: echo
inputs: {event: {}}
steps: [{id: keep, set: 1}]
triggers:
  - webhook: {secret: "${{ secrets.HOOK_SECRET }}"}
    inputs: {event: "${{ event }}"}
"""
BEARER = {"Authorization": f"Bearer {HOOK_SECRET}"}
MIB = 1 << 20


@pytest.fixture(scope="module", autouse=True)
def _echo(world):
    world.publish("echo", ECHO)


def signed(body, secret=HOOK_SECRET):
    return {"X-Hub-Signature-256": f"sha256={hmac.new(secret.encode(), body, hashlib.sha256).hexdigest()}"}


def send(world, body, headers, name="echo"):
    return world.client.post(f"/hooks/{name}", content=body, headers=headers)


def total(world):
    return sum(world.engine.count_runs().values())


def event_of(world, response):
    assert response.status_code == 202, response.text
    return world.engine.get(response.json()["run"]).summary["inputs"]["event"]


def test_a_signed_delivery_starts_a_run(world):
    body = json.dumps({"action": "opened", "id": "INV-7"}).encode()
    run = world.ended(send(world, body, signed(body), "refund").json()["run"])
    assert (run.status, run.summary["trigger"]["kind"]) == ("succeeded", "webhook")
    assert "INV-7" in world.billing.refunds


@pytest.mark.parametrize(
    "headers",
    [
        {},
        signed(b"{}", "another secret"),
        signed(b"{ }"),
        signed(b"{}", ""),
        {"X-Hub-Signature-256": b"sha256=\xe9"},
        {"Authorization": "Bearer wrong"},
        {"Authorization": b"Bearer \xe9"},
    ],
)
def test_a_bad_signature_looks_like_an_unknown_workflow(world, headers):
    before, response = total(world), send(world, b"{}", headers)
    assert response.status_code == 401 and total(world) == before
    assert response.text == send(world, b"{}", BEARER, "unknown").text


def test_an_api_token_is_not_the_secret(world):
    assert world.ask("admin", "POST", "/hooks/echo", {}).status_code == 401


@pytest.mark.parametrize("chunked", [False, True])
def test_the_limit_is_one_mebibyte(world, chunked):
    def status(size):
        body = b"x" * size
        return send(world, iter([body[:1000], body[1000:]]) if chunked else body, signed(body)).status_code

    before = total(world)
    assert (status(MIB + 1), total(world)) == (413, before)
    assert status(MIB) == 202


@pytest.mark.parametrize("header", ["Idempotency-Key", "X-GitHub-Delivery"])
def test_a_repeated_delivery_starts_one_run(world, header):
    before, headers = total(world), BEARER | {header: f"delivery of {header}"}
    with ThreadPoolExecutor(6) as pool:
        responses = list(pool.map(lambda _: send(world, b"{}", headers), range(6)))
    assert sorted(response.status_code for response in responses) == [200] * 5 + [202]
    assert len({response.json()["run"] for response in responses}) == 1
    assert total(world) == before + 1


@pytest.mark.parametrize(
    ("body", "media_type", "read"),
    [
        (b'\xef\xbb\xbf{"a": 1}', "application/json; charset=utf-8", {"a": 1}),
        (b'{"a": 1}', "application/x-www-form-urlencoded", {"a": 1}),
        (b"a=1&b=%C3%A9", "application/x-www-form-urlencoded", {"a": "1", "b": "é"}),
        (b"[warning] low disk", "text/plain", "[warning] low disk"),
        (b"", "application/json", None),
    ],
)
def test_how_a_body_is_read(world, body, media_type, read):
    assert event_of(world, send(world, body, BEARER | {"Content-Type": media_type}))["body"] == read


def test_credentials_are_no_part_of_the_event(world):
    headers = BEARER | signed(b"{}") | {"X-GitHub-Event": "push", "Cookie": "a=b"}
    event = event_of(world, send(world, b"{}", headers, "echo?from=ci"))
    assert (event["headers"]["x-github-event"], event["query"]) == ("push", {"from": "ci"})
    assert not {"authorization", "cookie", "x-hub-signature-256"} & event["headers"].keys()


@pytest.mark.parametrize(
    ("body", "status", "word"),
    [
        (b'{"action": "closed"}', 200, "condition_false"),
        (b'{"action": "opened", "id": 5}', 422, "input_refused"),
        (b'{"action": "opened"', 400, "not JSON"),
        (b"[" * 100_000, 400, "not JSON"),
    ],
    ids=["false", "input", "cut", "deep"],
)
def test_a_delivery_that_starts_nothing_says_why(world, body, status, word):
    before = total(world)
    response = send(world, body, BEARER | {"Content-Type": "application/json"}, "refund")
    assert (response.status_code, word in response.text, total(world)) == (status, True, before)


def test_a_delivery_while_disabled_can_be_sent_again(world):
    headers = BEARER | {"Idempotency-Key": "while disabled"}
    world.engine.disable("echo")
    refused = send(world, b"{}", headers)
    world.engine.enable("echo")
    assert (refused.status_code, send(world, b"{}", headers).status_code) == (409, 202)


def test_a_secret_in_the_file_is_a_check_error(world, tmp_path):
    path = tmp_path / "open.yaml"
    path.write_text(ECHO.replace("${{ secrets.HOOK_SECRET }}", "hunter2"))
    [problem] = world.engine.check(path)
    assert "secrets.HOOK_SECRET" in problem.hint
