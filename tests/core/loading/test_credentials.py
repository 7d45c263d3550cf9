"""A credential that is typed into a workflow is refused."""

import json

import attrs
import pytest

import whyflow


@attrs.frozen
class Login:
    user: str = ""
    word: str | list[str] = whyflow.field("", credential=True)


@attrs.frozen
class Service:
    login: Login | None = None
    url: str = ""
    headers: dict[str, str] = attrs.Factory(dict)


class Services:
    @whyflow.hookimpl
    def whyflow_connectors(self):
        return [whyflow.Connector("service", Service, lambda *_: whyflow.Connection())]


@pytest.fixture
def codes(tmp_path):
    def check(config):
        connections = {"token": {"type": "service", **config}}
        path = tmp_path / "flow.yaml"
        path.write_text(
            json.dumps({"name": "flow", "connections": connections, "steps": [{"id": "a", "set": 1}]})
        )
        with whyflow.Engine(tmp_path / "home", plugins=[Services()]) as engine:
            try:
                engine.load(path)
            except whyflow.Invalid as invalid:
                assert not [each for each in invalid.problems if "4711" in each.message]
                return [each.code for each in invalid.problems]
        return []

    return check


@pytest.mark.parametrize(
    "config",
    [
        {"login": {"word": "a-real-token"}},
        {"login": {"word": "sesame"}},
        {"login": {"word": 47110815}},
        {"login": {"word": ["${{ secrets.A }}", "pw-4711"]}},
        {"url": "postgres://ann:pw-4711@${{ secrets.HOST }}/shop"},
        {"url": "host=db password=pw-4711"},
        {"url": "https://example.com/?api_key=pw-4711"},
        {"headers": {"Authorization": "Bearer pw-4711"}},
        {"headers": {"X-Api-Key": "pw-4711"}},
    ],
)
def test_refused(codes, config):
    assert codes(config) == ["credential_in_file"]


@pytest.mark.parametrize(
    "config",
    [
        {
            "login": {
                "user": "ann-4711",
                "word": ["none", "", "x", "EMPTY", "not-needed", "sk-no-key-required"],
            }
        },
        {"login": {"word": "${{ secrets.A }}"}},
        {"url": "postgres://ann:${{ secrets.A }}@db:5432/shop?password=${{ secrets.B }}"},
        {"url": "https://example.com:8443/a@b?page_token=4711"},
        {"headers": {"Authorization": "Bearer ${{ secrets.A }}", "X-Api-Key": "Bearer unused"}},
        {"headers": {"Idempotency-Key": "order-4711", "TOKEN_FILE": "a-4711", "SSH_KEY": "~/.ssh/id"}},
    ],
)
def test_passed(codes, config):
    assert codes(config) == []


# Put together here, so that no scanner takes this file for a leak.
RANDOM = "a1B2c3" * 6


@pytest.mark.parametrize(
    ("script", "refused"),
    [
        (f"gh auth login <<< ghp_{RANDOM}", True),
        (f"true  # the old one was sk-ant-api03-{RANDOM}", True),
        (f"curl -H 'Authorization: Bearer {RANDOM}' $URL", True),
        (f"export STRIPE_KEY='{RANDOM}'", True),
        (f"psql postgres://app:{RANDOM}@db/shop", True),
        (f"echo '-----BEGIN RSA PRIVATE KEY-----\\n{RANDOM}'", True),
        ("curl -s -u admin:Tr0ub4dor3 $URL", True),
        ("PGPASSWORD=Tr0ub4dor3 psql", True),
        ("psql postgres://app:Tr0ub4dor3@db/shop", True),
        (f"curl https://hooks.slack.com/services/T01/B02/{RANDOM}", True),
        ('curl -u "admin:$Word4711x" $URL; PGPASSWORD=postgres15 psql; DB_PASS=Vault4711/db', False),
        ('curl -H "Authorization: Bearer $TOKEN" postgres://app:$WORD@db', False),
        (f"COMMIT={RANDOM} CACHE_KEY={RANDOM} ./task-{RANDOM}", False),
        ("S3_KEY=reports/2026/sales20260101final.csv; API_TOKEN=$(cat token)", False),
        ("grep -e ghp_ -e 'BEGIN RSA PRIVATE KEY' -e AKIAIOSFODNN7EXAMPLE", False),
    ],
)
def test_a_credential_in_a_script_is_known_by_its_form(tmp_path, script, refused):
    (tmp_path / "flow.yaml").write_text(f"name: flow\nsteps:\n- id: a\n  bash: |\n    {script}\n")
    with whyflow.Engine(tmp_path / "home") as engine:
        try:
            engine.load(tmp_path / "flow.yaml")
            found = []
        except whyflow.Invalid as invalid:
            found = [(each.code, each.line, RANDOM in each.message) for each in invalid.problems]
    assert found == [("credential_in_file", 5, False)] * refused


@pytest.mark.parametrize(
    "step",
    [
        f"{{id: a, bash: 'API_TOKEN={RANDOM} ./deploy'}}",
        f"{{id: a, bash: 'API_TOKEN={RANDOM} ./deploy', timeuot: 3s}}",
        f"{{id: a, bash: 'API_TOKEN={RANDOM} ./deploy'}} ]",
        f"{{id: a, http: {{url: 'http://shop', auth: {{baerer: {RANDOM}}}}}}}",
        f"{{id: a, http: {{url: 'http://shop', auth: {{bearer: !{RANDOM} }}}}}}",
        f"{{id: a, set: '${{{{ {RANDOM} }}}}'}}",
    ],
)
def test_no_problem_quotes_a_line_that_holds_a_credential(tmp_path, step):
    (tmp_path / "flow.yaml").write_text(f"name: flow\nsteps:\n- {step}\n")
    with whyflow.Engine(tmp_path / "home") as engine, pytest.raises(whyflow.Invalid) as raised:
        engine.load(tmp_path / "flow.yaml")
    assert {each.line for each in raised.value.problems} == {3}
    assert RANDOM not in repr(raised.value.problems) + raised.value.message


def test_a_secret_inputs_default_is_not_a_credential(tmp_path):
    text = "name: flow\ninputs: {pin: {secret: true, default: '%s'}}\nsteps: [{id: a, set: 1}]\n"
    with whyflow.Engine(tmp_path / "home") as engine:
        (tmp_path / "flow.yaml").write_text(text % "000000")
        assert engine.load(tmp_path / "flow.yaml").inputs["pin"].secret
        (tmp_path / "flow.yaml").write_text(text % RANDOM)
        with pytest.raises(whyflow.Invalid) as raised:
            engine.load(tmp_path / "flow.yaml")
    assert [(each.code, each.line) for each in raised.value.problems] == [("credential_in_file", 2)]
