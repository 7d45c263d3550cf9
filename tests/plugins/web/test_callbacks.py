"""Events over HTTP: callback addresses, the API, and a webhook that passes one on."""

import importlib.util
import threading

import pytest

import whyflow
from tests.environments import ROOT
from tests.plugins.web.world import HOOK_SECRET, until

WAITS = """
name: waits
project: shop
steps:
  - id: give
    bash: {script: 'printf %s "$TO" > "$WHYFLOW_RUN_ID"; echo "$TO"', env: {TO: "${{ run.callbacks.back }}"}}
  - {id: back, receive: {schema: {not: {const: wrong}}}}
output: ${{ steps.back.output }}
"""


@pytest.fixture
def waiting(world):
    world.publish("waits", WAITS)
    run = world.engine.run("waits", detach=True).id
    until(lambda: world.engine.get(run).status == "waiting")
    return run, (world.folder / run).read_text()


@pytest.mark.parametrize(
    ("sent", "output"),
    [
        ({"content": b'{"n": 9007199254740993}'}, {"n": 9007199254740993}),
        ({"data": {"state": "done", "by": "Zoë"}}, {"state": "done", "by": "Zoë"}),
        ({"content": b"done", "headers": {"Content-Type": "text/plain"}}, "done"),
        ({}, None),
    ],
)
def test_a_post_to_the_address_gives_the_step_its_body(world, waiting, sent, output):
    run, address = waiting
    assert address.startswith(f"{world.url}/callbacks/")
    first, second = world.client.post(address, **sent), world.client.post(address, json="other")
    assert [(each.status_code, each.json()["first"]) for each in (first, second)] == [
        (202, True),
        (200, False),
    ]
    assert world.ended(run).output == output


def test_what_is_refused_leaves_the_step_waiting(world, waiting):
    run, address = waiting
    post, other = world.client.post, "0" if address[-1] != "0" else "1"
    as_json = {"Content-Type": "application/json"}
    answers = [
        post(address[:-1] + other),
        post(address[:-32]),
        post(address[:-1] + "é"),
        world.client.get(address),
        post(address, content=b"x" * ((1 << 20) + 1)),
        post(address, content=b"{", headers=as_json),
        post(address, files={"report": ("a.txt", b"a")}),
        post(address, json="wrong"),
    ]
    assert [each.status_code for each in answers] == [404, 404, 404, 405, 413, 400, 400, 422]
    assert post(address, json="right").status_code == 202 and world.ended(run).output == "right"


def test_nobody_is_shown_the_address_and_a_viewer_not_the_key(world, waiting):
    run, address = waiting
    paths = [
        f"runs/{run}{end}" for end in ("", "/why", "/timeline", "/effects", "/steps/give", "/steps/back")
    ]
    seen = whyflow.to_text([world.get("admin", each) for each in (*paths, f"runs/{run}/logs")])
    revealed = whyflow.to_text(world.engine.step_report(run, "give", reveal=True))
    assert address[-32:] not in seen + revealed and "/callbacks/***" in revealed
    key = f"callback:{run}:back"
    assert key in seen and key not in whyflow.to_text([world.get("viewer", each) for each in paths])
    assert world.get("viewer", f"runs/{run}")["why"] == "back waits for an event."
    assert world.get("admin", "pending") == []
    stored = b"".join(each.read_bytes() for each in (world.folder / "home").glob("whyflow.db*"))
    assert address[-32:].encode() not in stored


def test_a_token_sends_events_only_in_its_projects(world, waiting):
    run, _ = waiting
    event = {"key": f"callback:{run}:back", "data": 1}
    several, shop = world.token("several", "admin", "data", "hr"), world.token("shop", "operator", "shop")
    asked = [world.ask(several, "POST", "events", event | each) for each in ({}, {"project": "shop"})]
    assert [each.status_code for each in asked] == [403, 403]
    assert world.ask(several, "POST", "events", event | {"project": "hr"}).json()["runs"] == []
    assert world.ask(shop, "POST", "events", event).json()["runs"] == [run]
    assert world.ended(run).output == 1
    assert world.engine.audit(actions=["emit"])[0]["by"] == "shop"


def test_a_signed_webhook_passes_an_event_on(world):
    relay = """
name: relay
inputs: {order: {type: string}}
triggers: [{webhook: {secret: "${{ secrets.HOOK_SECRET }}"}, inputs: {order: "${{ event.body.order }}"}}]
steps: [{id: tell, emit: {key: "paid:${{ inputs.order }}", data: paid}}]
"""
    world.publish("relay", relay)
    world.publish(
        "ship", 'name: ship\nsteps: [{id: paid, receive: "paid:7"}]\noutput: ${{ steps.paid.output }}'
    )
    run = world.engine.run("ship", detach=True).id
    assert world.ask(HOOK_SECRET, "POST", "/hooks/relay", {"order": "7"}).status_code == 202
    assert world.ended(run).output == "paid"


def test_the_example_waits_for_the_last_of_two_early_callbacks(world):
    spec = importlib.util.spec_from_file_location("export_api", ROOT / "examples/export_api.py")
    spec.loader.exec_module(api := importlib.util.module_from_spec(spec))
    with api.make_server(0, seconds=0) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            text = (ROOT / "examples/export.yaml").read_text().replace(":8701", f":{server.server_port}")
            world.publish("export", text)
            run = world.engine.run("export")
        finally:
            server.shutdown()
    assert (run.output, len(server.orders)) == ({"rows": 31}, 1)
