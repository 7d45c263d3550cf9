import shlex

import pytest

import whyflow
from tests.core.engine.bench import Nodes


def test_logs_name_their_step_attempt_and_stream(bench):
    def talk(value, ctx):
        ctx.log(f"{value} {ctx.attempt}\n", "stderr")
        if ctx.attempt < value:
            raise whyflow.Failure("again", "Once more.")

    bench.open(Nodes(talk=talk))
    run = bench.run("- {id: a, talk: 2, retry: 2}\n- {id: b, for_each: [0, 1], talk: '${{ item }}'}")
    chunks = bench.engine.logs(run.id)
    assert [(each["step"], each["item"], each["attempt"], each["text"]) for each in chunks] == [
        ("a", None, 1, "2 1\n"),
        ("a", None, 2, "2 2\n"),
        ("b", 0, 1, "0 1\n"),
        ("b", 1, 1, "1 1\n"),
    ]
    assert {each["stream"] for each in chunks} == {"stderr"}
    assert bench.engine.logs(run.id, "b") == chunks[2:]
    assert bench.engine.logs(run.id, "b", 1) == chunks[3:]


def test_the_cut_in_a_log_is_marked(bench):
    bench.open(Nodes(talk=lambda value, ctx: ctx.log("some words\n" * 300_000)))
    chunks = bench.engine.logs(bench.run("- {id: a, talk: 1}").id)
    [cut] = [each for each in chunks if each["stream"] == "cut"]
    assert cut["text"] == "\n[… 2.1 MiB left out …]\n"
    assert sum(each["cut"] or len(each["text"]) for each in chunks) == 3_300_000


def test_each_turn_of_a_conversation_has_its_cost(bench):
    def chat(prices, ctx):
        for turn, price in enumerate(prices):
            ctx.note(f"q{turn}", "message", {"role": "user", "text": "Well?"})
            ctx.report_cost(price, model="tiny", input=10, output=turn)
            ctx.note(f"t{turn}", "activity", f"Turn {turn}.")
            ctx.note(f"a{turn}", "message", {"role": "assistant", "text": "Yes."})

    bench.open(Nodes(chat=chat))
    run = bench.run("- {id: a, chat: [0.25, null]}")
    talk = bench.engine.conversation(run.id, "a")
    answers = [(each["cost_usd"], each["tokens"]) for each in talk["messages"] if each["role"] == "assistant"]
    assert answers == [(0.25, {"input": 10, "output": 0}), (None, {"input": 10, "output": 1})]
    step = bench.step(run, "a")
    assert (step["cost_usd"], step["tokens"]) == (None, {"input": 20, "output": 1})
    assert [note["data"] for note in step["notes"]] == ["Turn 0.", "Turn 1."]
    assert not any("Yes." in entry["text"] for entry in bench.engine.timeline(run.id))


def calling(value, ctx):
    with ctx.logged_call() as call:
        call.method, call.url, call.request = "POST", value["url"], value["body"]
        call.media_type = value.get("media_type")
        call.status = 503 if ctx.attempt == 1 else 200
        if call.status == 503:
            raise whyflow.Failure("api_error", "It is down.", sent=True)


def test_a_call_has_its_sibling_attempts_and_a_safely_quoted_curl(bench):
    bench.open(Nodes("read", calling=calling))
    sent = {"url": "https://example.com/a?b=[1]&c='d'", "body": "@file $(date) 'x'"}
    run = bench.run(
        "inputs: {sent: {}}\nsteps: [{id: a, calling: '${{ inputs.sent }}', retry: 2}]",
        {"sent": sent},
        by="ann",
    )
    first, second = bench.engine.calls(run.id)
    assert (first["text"], first["by"]) == (f"POST {sent['url']} answered 503 (api_error).", "ann")
    call = bench.engine.call(second["id"])
    assert [(each["attempt"], each["status"]) for each in call["attempts"]] == [(1, 503), (2, 200)]
    assert shlex.split(call["curl"]) == [
        *("curl", "--globoff", "--request", "POST", "--header", "Content-Type: text/plain"),
        *("--data-raw", sent["body"], "--url", sent["url"]),
    ]
    assert "request" not in bench.engine.calls()[0]
    with pytest.raises(whyflow.NotFound, match="has no call"):
        bench.engine.call(f"{run.id}-9")


def test_a_call_that_was_not_sent_says_why(bench):
    bench.open(Nodes(refusing=lambda value, ctx: ctx.refuse_call("k", "crm.find", {}, "No such tool.")))
    [call] = bench.engine.calls(bench.run("- {id: a, refusing: 1}").id)
    assert (call["sent"], call["why_not_sent"]) == (False, "No such tool.")
    assert call["text"] == "crm.find was not sent: No such tool."
    assert bench.engine.call(call["id"])["curl"] is None


@pytest.mark.parametrize(
    ("media_type", "body", "options"),
    [
        ("application/json", "hi", ["--data-raw", '"hi"']),
        ("application/x-www-form-urlencoded", {"a": ["1", "&"], "b": None}, ["--data-raw", "a=1&a=%26"]),
        ("multipart/form-data; boundary=x", {"a": "@file"}, ["--form-string", "a=@file"]),
        ("image/png", {"base64": "AAAA"}, None),
    ],
)
def test_curl_sends_the_body_as_it_was_sent(bench, media_type, body, options):
    bench.open(Nodes("read", calling=calling))
    sent = {"url": "https://example.com/", "body": body, "media_type": media_type}
    run = bench.run("inputs: {sent: {}}\nsteps: [{id: a, calling: '${{ inputs.sent }}'}]", {"sent": sent})
    curl = bench.engine.call(f"{run.id}-1")["curl"]
    assert (curl and shlex.split(curl)[-4:-2]) == options
