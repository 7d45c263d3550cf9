"""Secrets go through every way in and out of a run, and then nothing stored or printed may hold them."""

import base64
import contextlib
import json
import random
import string
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import quote, quote_plus

import pytest
from click.testing import CliRunner

import whyflow
import whyflow_cli

TOKEN = "${{ secrets.TOKEN }}"
SOURCES = [TOKEN, "${{ inputs.pin }}", "${{ steps.source.output }}", "${{ steps.source.output }} and more"]
SCRIPTS = [
    'echo "$V"; echo "$V" >&2',
    'printf %s "$V" | base64 -w0; printf "x%s" "$V" | base64 -w0 >&2',
    'printf "xy%s" "$V" | base64 -w0',
    'printf %s "${V:0:9}"; sleep 0.03; printf %s "${V:9}"',
    'echo "bad $V" >&2; exit 3',
    '"$V"',
]
EXPRESSIONS = [
    "upper({})",
    "to_json({{a: {}}})",
    "join('-', ['x', {}])",
    "from_json({})",
    "add({}, `1`)",
    "split({}, '#')",
]


class Echo(BaseHTTPRequestHandler):
    """Gives the whole request back, with the status that its path starts with."""

    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        status = self.path[1:4]
        if status == "000":
            return
        reply = json.dumps({"path": self.path, "headers": dict(self.headers), "body": body}).encode()
        self.send_response(int(status))
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(reply)))
        self.send_header("X-Echo", self.path)
        self.end_headers()
        self.wfile.write(reply)

    do_POST = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def echo():
    with ThreadingHTTPServer(("127.0.0.1", 0), Echo) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def make_secret(chance):
    """Its letters in the middle survive any quoting, so they also give away forms that nobody thought of."""
    core = "".join(chance.choices(string.ascii_letters, k=12))
    before, after = ("".join(chance.choices("@/+&=?%\"\\'<:", k=3)) for _ in range(2))
    return f"k{before}{core}{after}9", core


def forms(secret, core):
    yield from (
        secret,
        core,
        core.upper(),
        quote(secret, safe=""),
        quote_plus(secret),
        json.dumps(secret)[1:-1],
    )
    for prefix in (b"", b"x", b"xy"):
        yield base64.b64encode(prefix + secret.encode()).decode()[4:-4]


def carriers(chance):
    """Steps that each take a secret along one way."""

    def value():
        return chance.choice(SOURCES)

    for script in SCRIPTS:
        yield {"bash": {"script": script, "env": {"V": value()}}}
    yield {"bash": {"script": "cat", "stdin": value(), "parse": "json"}}
    yield {"bash": {"script": "true", "cwd": value()}}
    for status in ("200", "401", "000"):
        place = chance.choice([{"query": {"q": value()}}, {"path": f"/{status}/{value()}"}])
        yield {"http": {"connection": "api", "path": f"/{status}"} | place, "retry": 1}
    for body in ("json", "form"):
        request = {"method": "POST", "path": chance.choice(["/200", "/400"]), body: {"v": value()}}
        yield {"http": {"connection": "api", "headers": {"X-Key": value()}} | request}
    for expression in EXPRESSIONS:
        yield {"set": "${{ " + expression.format(chance.choice(["secrets.TOKEN", "inputs.pin"])) + " }}"}
    yield {"set": 1, "if": "steps.source.output == 'something else'"}
    yield {"set": 1, "if": "inputs.pin > `3`"}
    yield {"set": "${{ item }}", "for_each": "[steps.source.output, inputs.pin]"}
    yield {"set": value(), "repeat": {"until": "output == 'never'", "max": 2, "every": "0s"}}
    yield {"fail": f"No luck with {value()}"}
    yield {"wait": {"until": value()}}
    yield {"bash": "true", "idempotency_key": "key:${{ inputs.pin }}"}
    yield {"workflow": {"file": "child.yaml", "inputs": {"given": value(), "fails": False}}}
    yield {"workflow": {"file": "child.yaml", "inputs": {"given": value(), "fails": True}}}


CHILD = {
    "name": "child",
    "inputs": {"given": {"type": "string"}, "fails": {"type": "boolean"}},
    "steps": [
        {"id": "tell", "bash": {"script": 'echo "$V"', "env": {"V": "${{ inputs.given }}"}}},
        {"id": "give_up", "if": "inputs.fails", "fail": "${{ steps.tell.output }}"},
    ],
    "output": "${{ steps.tell.output }}",
}


def make_workflow(chance, address):
    steps = [
        step | {"id": f"s{number}", "on_error": "continue"} for number, step in enumerate(carriers(chance))
    ]
    chance.shuffle(steps)
    question = {"id": "question", "ask": {"title": f"Is it {chance.choice(SOURCES)}?"}}
    steps.insert(chance.randrange(len(steps)), question)
    source = {"id": "source", "bash": {"script": 'echo "$V"', "env": {"V": TOKEN}}}
    last = {"id": "last", "bash": {"script": 'echo "$V" >&2; test -e mended', "env": {"V": SOURCES[2]}}}
    auth = chance.choice([{"bearer": TOKEN}, {"basic": {"username": "me", "password": TOKEN}}])
    return {
        "name": "leaky",
        "inputs": {"pin": {"type": "string", "secret": True}},
        "connections": {"api": {"type": "http", "base_url": address, "auth": auth}},
        "steps": [source, *steps, last],
        "finally": [{"id": "told", "set": "${{ run.failure }}"}],
        "output": ["${{ steps.source.output }}", "${{ inputs.pin }}", "${{ steps.question.output }}"],
    }


class Terminal:
    """Each command opens an engine of its own, as a new process would, so each is also a restart."""

    def __init__(self):
        self.printed = {}

    def run(self, *arguments, code=0):
        result = CliRunner().invoke(whyflow_cli.main, arguments, catch_exceptions=False)
        assert result.exit_code == code, result.output
        self.printed[f"{len(self.printed)}: {' '.join(arguments[:3])}"] = result.output.encode()
        return result.stdout

    def read(self, *arguments):
        self.run(*arguments)
        return json.loads(self.run(*arguments, "--json"))


def read_everything(terminal, chance):
    runs = [each["id"] for each in terminal.read("runs")]
    for listing in ("pending", "calls", "workflows", "status"):
        terminal.read(listing)
    for run in runs:
        for view in ("show", "why", "timeline", "logs", "effects"):
            terminal.read(view, run)
        report = terminal.read("show", run, "--reveal")
        for step in chance.sample(report["steps"], 2):
            terminal.read("show", run, step["id"], "--reveal")
            terminal.read("why", run, step["id"])
        for call in report["calls"][:2]:
            terminal.read("call", call["id"], "--reveal")
            terminal.run("call", call["id"], "--curl", "--reveal")
    terminal.read("compare", "last")
    terminal.read("eval", "last", "[inputs, upper(steps.source.output)]")
    terminal.read("rerun", "last", "--plan")
    terminal.run("test", "leaky.yaml", "--from-run", "last")


def stored(home):
    return {str(path): path.read_bytes() for path in home.rglob("*") if path.is_file()}


def leaks(places, wanted):
    found = ((place, data, data.find(form.encode())) for place, data in places.items() for form in wanted)
    return [(place, data[max(0, at - 120) : at + 40]) for place, data, at in found if at >= 0]


@pytest.mark.parametrize("seed", range(3))
def test_no_form_of_a_secret_is_stored_or_printed(tmp_path, monkeypatch, echo, seed):
    chance, terminal = random.Random(seed), Terminal()
    (token, token_core), (pin, pin_core), (rotated, rotated_core) = (make_secret(chance) for _ in range(3))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "child.yaml").write_text(json.dumps(CHILD))
    (tmp_path / "leaky.yaml").write_text(json.dumps(make_workflow(chance, echo)))
    # An open engine keeps the write-ahead log, and with it all that was ever written.
    with contextlib.closing(whyflow.Engine()) as bystander:
        bystander.put_record("test", "open", True)
        monkeypatch.setenv("TOKEN", token)
        terminal.run("run", "leaky.yaml", "-i", f"pin={pin}", code=3)
        terminal.read("pending")
        terminal.run("answer", "last", "--value", json.dumps(f"{token} or {pin}"), code=1)
        (tmp_path / "mended").touch()
        monkeypatch.setenv("TOKEN", rotated)
        terminal.run("retry", "last", "--yes")
        monkeypatch.delenv("TOKEN")
        read_everything(terminal, chance)
        places = stored(bystander.home) | terminal.printed
    wanted = [*forms(token, token_core), *forms(pin, pin_core), *forms(rotated, rotated_core)]
    assert leaks(places, wanted) == []
    assert leaks(places, ["No luck with ***"]), "the search must be able to find what is there"
