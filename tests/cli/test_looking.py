"""The commands that read runs."""

import http.server
import json
import re
import threading

import pytest

from tests.cli.support import GATED, TYPO, call, data, write

pytestmark = pytest.mark.usefixtures("home")

BUSY = """
name: busy
inputs: {limit: {type: number, default: 1000}}
steps:
  - id: fetch
    set: {amount: 250, password: hunter2hunter2}
  - id: review
    if: steps.fetch.output.amount > inputs.limit
    set: 1
  - id: each
    for_each: "[1, 2, 3, 4]"
    on_item_error: continue
    bash: {script: 'printf "item $N"; [ $N != 2 ]', env: {N: "${{ item }}"}}
  - id: flaky
    bash: echo try; [ $WHYFLOW_ATTEMPT = 2 ]
    effect: read
    retry: {attempts: 2, delay: 1ms}
  - id: poll
    set: ${{ add(not_null(previous, 0), 1) }}
    repeat: {until: output == 2, every: 1ms}
"""


@pytest.fixture
def busy():
    return data("run", write(BUSY))["id"]


def test_show_has_a_row_for_each_step(busy):
    text = call("show", busy[:6]).stdout
    assert re.search(r"✓ each +bash .*━.* 4 items · 1 failed", text)
    assert re.search(r"✓ flaky .*━.* 2 attempts", text)
    assert re.search(r"✓ poll .* 2 rounds", text)
    assert re.search(r"○ review +set +skipped because its condition was false", text)
    assert [step["id"] for step in data("show", busy, "--failed")["steps"]] == ["each"]


def test_show_tells_all_about_a_step(busy):
    assert re.search(r"Attempts\n +1 +✗ failed .*script_failed.*\n +2 +✓", call("show", busy, "flaky").stdout)
    assert re.search(r"Rounds\n +1 +not yet .*\n +2 +done", call("show", busy, "poll").stdout)
    assert re.search(r"Read\n.*amount +250", call("show", busy, "review").stdout)
    assert re.search(r"Items\n +✗ 1 .*script_failed", call("show", busy, "each", "--failed").stdout)
    assert "script_failed" in call("show", busy, "each", "--item", 1).stdout
    assert data("show", busy, "review") == data("show", busy)["steps"][1]


def test_masked_values_are_shown_only_when_revealed(busy):
    assert "hunter2" not in call("show", busy, "fetch").stdout
    assert "hunter2hunter2" in call("show", busy, "fetch", "--reveal").stdout


def test_why_words_the_condition_with_its_values(busy):
    assert call("why", "last", "review").stdout.splitlines() == [
        f"○ review was skipped because its condition was false.  run {busy}",
        "  no   amount of fetch (250) is not greater than the input limit (1000)",
    ]


def test_why_a_run_failed_is_its_card():
    call("run", write(TYPO), code=1)
    text = call("why", "last:typo").stdout
    assert text.count("There is no custmer") == text.count("whyflow retry") == 1


def test_logs_are_labelled_unless_one_source_is_named(busy):
    assert call("logs", busy, "flaky").stdout == "try\ntry\n"
    assert call("logs", busy, "each", "--item", 2).stdout == "item 3"
    assert call("logs", busy, "each", "-f").stdout.splitlines() == [
        f"each[{n}] │ item {n + 1}" for n in range(4)
    ]
    assert call("logs", busy, "fetch").stderr == "Nothing was logged.\n"


def test_following_logs_ends_when_the_run_needs_a_person():
    call("run", write(GATED), code=3)
    assert "whyflow approve" in call("logs", "last", "-f").stderr


def test_timeline_and_effects(busy):
    assert len(call("timeline", busy).stdout.splitlines()) == len(data("timeline", busy)) + 1
    assert re.search(r"✗ failed +each\[1\] +bash", call("effects", busy).stdout)


def test_eval_prints_the_value_and_traces_it(busy):
    result = call("eval", busy, "steps.fetch.output.amount > 3")
    assert result.stdout == "true\n"
    assert "yes  amount of fetch (250) is greater than 3" in result.stderr
    assert data("eval", busy, "item", "--step", "each", "--item", 3)["value"] == 4
    assert "^^^^^" in call("eval", busy, "steps.fetch.output.amont", code=2).stderr


def test_runs_filters_and_pages():
    failed = data("run", write(TYPO), code=1)["id"]
    waiting = data("run", write(GATED), code=3)["id"]
    test = data("run", "flow.yaml", "--test")["id"]

    def ids(*words):
        return [run["id"] for run in data("runs", *words)]

    assert ids() == ids("--since", "1h") == [test, waiting, failed]
    assert ids("--status", "failed,waiting") == ids("--mode", "live") == [waiting, failed]
    assert ids("--workflow", "typo") == ids("--before", waiting) == [failed]
    assert ids("--since", "2999-01-01") == []
    listed = call("runs", "--limit", 2)
    assert re.search(rf"{waiting} +◆ waiting .*Pay 250 EUR", listed.stdout)
    assert f"--before {waiting}" in listed.stderr
    assert f"--before {waiting}" in call("runs", "--limit", 2, "--json").stderr


@pytest.fixture
def api():
    statuses = [503, 200]

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.answer(statuses.pop(0), {"amount": 250})

        def do_POST(self):
            self.rfile.read(int(self.headers["content-length"]))
            choice = {
                "index": 0,
                "finish_reason": "stop",
                "message": {"role": "assistant", "content": "Paris"},
            }
            self.answer(200, {"choices": [choice], "usage": {"prompt_tokens": 12, "completion_tokens": 3}})

        def answer(self, status, value):
            body = json.dumps(value).encode()
            self.send_response(status)
            self.send_header("content-type", "application/json")
            self.send_header("content-length", len(body))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_calls_with_their_attempts_and_why_one_was_not_sent(api):
    write(f"""
        name: calling
        inputs: {{bad: {{type: string, default: nope}}}}
        connections:
          billing:
            type: http
            base_url: {api}
            tools:
              get:
                method: GET
                path: /invoices/{{number}}
                parameters: {{number: {{type: string, pattern: ^INV-}}}}
        steps:
          - id: fetch
            tool: {{name: billing.get, args: {{number: INV-1}}}}
            retry: {{attempts: 2, delay: 1ms}}
          - id: wrong
            tool: {{name: billing.get, args: {{number: "${{{{ inputs.bad }}}}"}}}}
    """)
    assert "billing.get(number)  read" in call("tools", "flow.yaml").stdout
    call("run", "flow.yaml", code=1)
    first, second, unsent = (each["id"] for each in data("calls", "last"))
    assert [each["id"] for each in data("calls", "--failed", "--tool", "billing.get")] == [unsent, first]
    assert re.search(rf"{unsent} +✗ not sent", call("calls").stdout)
    assert re.search(rf"1 +{first} +✗ 503.*\n +› 2 +{second} +✓ 200", call("call", second).stdout)
    assert re.search(r'Why not sent\n(.*\n)+.*number .*"nope"', call("call", unsent).stdout)
    assert call("call", second, "--curl").stdout.endswith(f"--url {api}/invoices/INV-1\n")
    call("call", unsent, "--curl", code=2)
    assert first in call("show", "last", "fetch").stdout


def test_a_conversation_has_tokens_and_an_unknown_cost_is_never_zero(api):
    write(f"""
        name: talking
        connections:
          model: {{type: openai, base_url: "{api}", api_key: unused-key, model: homemade}}
        steps:
          - id: ask_it
            agent: {{connection: model, prompt: "Capital of France?"}}
    """)
    call("run", "flow.yaml")
    text = call("conversation", "last", "ask_it").stdout
    assert re.search(
        r"user .*\n  Capital of France\?\n\nassistant .*12 input, 3 output tokens.*\n  Paris", text
    )
    assert "cost unknown" in call("runs").stdout
    assert "12 input" in call("show", "last").stdout
