"""A business key stands for what a step's connection adds to its request, too."""

import json

import pytest

import whyflow


@pytest.fixture
def pay(tmp_path, server):
    def pay(name, path, inputs, secret=()):
        api = {"type": "http", "base_url": f"{server.url}/{path}"}
        api["headers"] = {"X-Own": "${{ inputs.api_token }}"}
        step = {"id": "pay", "idempotency_key": "pay:1", "http": {"connection": "api", "method": "POST"}}
        inputs = {"api_token": f"token-of-{name}"} | inputs
        declared = {each: {"type": "string", "secret": each in secret} for each in inputs}
        flow = {"name": name, "inputs": declared, "connections": {"api": api}, "steps": [step]}
        (file := tmp_path / f"{name}.json").write_text(json.dumps(flow))
        run = engine.run(engine.load(file), inputs)
        return run.failure["code"] if run.failure else engine.effects(run.id)[0]["state"]

    with whyflow.Engine(tmp_path / "home") as engine:
        yield pay


@pytest.mark.parametrize("secret", [(), ("tenant", "org", "api_token")])
@pytest.mark.parametrize(("workflow", "name"), [("first", "tenant"), ("first", "org"), ("second", "org")])
def test_another_tenant_conflicts(pay, server, workflow, name, secret):
    assert pay("first", "${{ inputs.tenant }}", {"tenant": "acme-ltd"}, secret) == "done"
    path = f"${{{{ inputs.{name} }}}}"
    assert pay(workflow, path, {name: "acme-ltd", "api_token": "the-next-token"}, secret) == "deduplicated"
    assert pay(workflow, path, {name: "globex-ltd"}, secret) == "key_conflict"
    assert len(server.requests) == 1


def test_another_workflows_connection_of_the_same_name_is_compared(pay):
    found = [pay("first", "acme", {}), pay("second", "acme", {}), pay("third", "globex", {})]
    assert found == ["done", "deduplicated", "key_conflict"]


@pytest.mark.parametrize("shared", [False, True])
def test_a_connections_credential_is_neither_stored_nor_compared(tmp_path, server, monkeypatch, shared):
    (home := tmp_path / "home").mkdir()
    step = {"id": "pay", "idempotency_key": "pay:1", "http": {"connection": "api", "method": "POST"}}
    for name in ("first", "second"):
        monkeypatch.setenv("WORD", word := f"the-{name}-word")
        auth = {"bearer": word if shared else "${{ secrets.WORD }}"}
        connections = {"connections": {"api": {"type": "http", "base_url": server.url, "auth": auth}}}
        (home / "settings.yaml").write_text(json.dumps(connections if shared else {}))
        flow = {"name": name, "steps": [step]} | ({} if shared else connections)
        (file := tmp_path / "flow.json").write_text(json.dumps(flow))
        with whyflow.Engine(home) as engine:
            assert engine.run(engine.load(file)).status == "succeeded"
        assert not any(word.encode() in each.read_bytes() for each in home.glob("*.db*"))
    assert len(server.requests) == 1
