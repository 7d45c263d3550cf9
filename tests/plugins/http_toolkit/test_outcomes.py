"""What is tried again, what is in doubt, and what is done."""

import email.utils
import gzip
import socket
import threading

import pytest

from tests.plugins.http_toolkit.support import QUICK, Flows, code, drip, in_doubt, ledger, output, raw, reply
from whyflow_http_toolkit.verdicts import retry_after

HEAD = b"HTTP/1.1 200 OK\r\nContent-Length: 100000\r\n\r\n"


@pytest.fixture
def closed_url():
    """A port that is ours, and on which nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}"


def post(flows, url, **step):
    return flows.http({"url": url, "method": "POST", "json": {"n": 1}}, **step)


def test_a_post_that_is_dropped_after_it_was_read_is_in_doubt(flows, server):
    server.will(raw())
    assert in_doubt(post(flows, server.url, retry=3))
    assert len(server.requests) == 1


def test_six_attempts_are_six_requests(flows, server):
    server.will(reply(503))
    report = flows.http({"url": server.url}, retry={"attempts": 6, "delay": "1ms"})
    assert (code(report), len(server.requests), len(report["steps"][0]["attempts"])) == ("api_error", 6, 6)
    assert [(call["attempt"], call["failure"]) for call in report["calls"]] == [
        (n, "api_error") for n in range(1, 7)
    ]


@pytest.mark.parametrize(
    ("status", "kind", "reads", "writes", "writes_with_retry"),
    [
        (400, "api_rejected", 1, 1, 1),
        (401, "auth_failed", 1, 1, 1),
        (403, "auth_failed", 1, 1, 1),
        (408, "api_rejected", 3, 1, 3),
        (409, "api_rejected", 1, 1, 3),
        (429, "rate_limited", 3, 3, 3),
        (500, "api_error", 3, 1, 3),
        (503, "api_error", 3, 1, 3),
    ],
)
def test_attempts_by_status(flows, server, status, kind, reads, writes, writes_with_retry):
    server.will(reply(status, {"error": "as the server puts it"}))
    reports = [flows.http({"url": server.url}), post(flows, server.url), post(flows, server.url, retry=QUICK)]
    assert [len(report["calls"]) for report in reports] == [reads, writes, writes_with_retry]
    assert len(server.requests) == reads + writes + writes_with_retry
    assert {code(report) for report in reports} == {kind}
    assert set(ledger(reports[1])) == {"failed"}
    failure = reports[0]["failure"]
    assert str(status) in failure["cause"] and "as the server puts it" in failure["cause"]
    assert "API" in failure["title"] and failure["fix"]


def test_a_write_that_never_left_is_tried_again(flows, closed_url):
    report = post(flows, closed_url)
    assert (code(report), set(ledger(report))) == ("unreachable", {"failed"})
    assert [call["sent"] for call in report["calls"]] == [False] * 3
    assert "was not sent: connection refused" in report["failure"]["cause"]


@pytest.mark.parametrize("effect", ["read", "idempotent"])
def test_the_steps_own_effect_decides(flows, server, effect):
    server.will(reply(500), raw(), reply(200, {"ok": True}))
    assert output(post(flows, server.url, effect=effect))["body"] == {"ok": True}


def test_the_idempotency_header_carries_one_key_through_all_attempts(flows, server):
    server.will(raw(), reply(502), reply())
    api = {"base_url": server.url, "idempotency_header": "Idempotency-Key"}
    write = {"http": {"connection": "api", "method": "POST"}}
    report = flows.run(
        write, {**write, "idempotency_key": "pay:é 1"}, {"http": {"connection": "api"}}, api=api
    )
    keys = [each.headers["idempotency-key"] for each in server.requests]
    assert keys == [report["effects"][0]["key"]] * 3 + ["pay:%C3%A9%201", None]
    assert set(ledger(report)) == {"done"}


def test_a_business_key_that_was_used_at_another_origin_conflicts(flows, server, other):
    output(post(flows, f"{server.url}/a", idempotency_key="pay:1"))
    assert ledger(post(flows, f"{server.url}/b", idempotency_key="pay:1")) == ["deduplicated"]
    assert code(post(flows, other.url, idempotency_key="pay:1")) == "key_conflict"
    assert (len(server.requests), other.requests) == (1, [])


def test_reads_share_a_connection_and_a_write_opens_its_own(flows, server):
    read, write = {"http": {"connection": "api"}}, {"http": {"connection": "api", "method": "POST"}}
    output(flows.run(read, read, write, write, api={"base_url": server.url}))
    first, second, third, fourth = (each.peer for each in server.requests)
    assert first == second and len({second, third, fourth}) == 3


@pytest.mark.parametrize(
    ("header", "seconds"),
    [
        *[("2", 2), ("0.5", 0.5), ("9999999999", 9999999999)],
        *[(email.utils.formatdate(1_000_030, usegmt=True), 30), (email.utils.formatdate(5), 0)],
        *[
            (odd, None)
            for odd in ("1m0s", "nan", "inf", "-1", "", "9" * 400, "Mon, 99 Jan 99999 99:00:00 GMT")
        ],
    ],
)
def test_retry_after(flows, server, header, seconds):
    assert retry_after(header, 1_000_000) == seconds
    server.will(reply(429, retry_after=header), reply())
    output(flows.http({"url": server.url}, retry={"attempts": 2, "max_delay": "1ms"}))


def test_without_a_connection_a_429_costs_no_attempt_while_others_pass(flows, server):
    server.will(reply(), *[reply(429, retry_after="0")] * 2, reply())
    output(flows.http({"url": f"{server.url}/a"}))
    output(flows.http({"url": f"{server.url}/b"}, retry=1))
    assert len(server.requests) == 4


def test_retry_after_takes_the_place_of_the_delay(flows, server):
    server.will(reply(503, retry_after="0"), reply())
    output(flows.http({"url": server.url}, retry={"attempts": 2, "delay": "1h", "max_delay": "1h"}))


@pytest.mark.parametrize("start", [b"HTTP/1.1 200 OK\r\nX-Slow: ", HEAD])
def test_the_timeout_is_for_the_whole_request(flows, server, start):
    server.will(drip(start))
    assert code(flows.http({"url": server.url}, timeout="1s", retry=1)) == "timeout"
    assert server.closing.wait(30), "the socket was left open"


def test_a_write_that_runs_out_of_time_is_in_doubt(flows, server):
    server.will(drip(b"HTTP/1.1 200 OK\r\nX-Slow: "))
    assert in_doubt(post(flows, server.url, timeout="1s", retry=QUICK))


def test_a_kill_ends_a_request_now(flows, server):
    server.will(drip(b"HTTP/1.1 200 OK\r\nX-Slow: "))
    reports = []
    thread = threading.Thread(target=lambda: reports.append(post(flows, server.url, timeout="1h")))
    thread.start()
    assert server.reached.wait(60)
    flows.engine.kill("last", follow=False)
    thread.join()
    assert (code(reports[0]), ledger(reports[0])) == ("killed", ["in_doubt"])
    assert server.closing.wait(30), "the socket was left open"


UNUSABLE = {
    "broken JSON": (reply(200, b'{"a":', content_type="application/json"), "response_invalid"),
    "not a number": (reply(200, b"[NaN]", content_type="application/json"), "response_invalid"),
    "endless number": (reply(200, b"[1e999]", content_type="application/json"), "response_invalid"),
    "deep JSON": (reply(200, b"[" * 50_000, content_type="application/json"), "response_invalid"),
    "broken gzip": (reply(200, b"not gzip", content_encoding="gzip"), "response_invalid"),
    "cut off": (raw(HEAD + b"a"), "unreachable"),
    "too large": (
        reply(200, gzip.compress(bytes(1 << 20)) * 1000, content_encoding="gzip"),
        "limit_exceeded",
    ),
}


@pytest.mark.parametrize("case", UNUSABLE)
def test_an_accepted_write_with_an_unusable_answer_is_done(flows, server, case):
    answer, kind = UNUSABLE[case]
    server.will(answer)
    report = post(flows, server.url, retry=QUICK)
    assert (code(report), ledger(report), len(server.requests)) == (kind, ["done"], 1)
    assert code(flows.http({"url": server.url})) == kind


def test_the_size_limit_is_that_of_the_settings(tmp_path, server):
    (tmp_path / "home").mkdir()
    (tmp_path / "home" / "settings.yaml").write_text("limits: {value_size: 2KiB}")
    server.will(reply(200, b"a" * 2049))
    flows = Flows(tmp_path)
    with flows.engine:
        assert "limit of 2 KiB" in flows.http({"url": server.url})["failure"]["cause"]


def test_an_error_keeps_its_kind_when_its_body_is_broken(flows, server):
    server.will(reply(400, b"<p>no</p>", content_type="application/json"), raw(HEAD.replace(b"200", b"403")))
    assert "400 Bad Request: <p>no</p>" in flows.http({"url": server.url})["failure"]["cause"]
    assert code(flows.http({"url": server.url})) == "auth_failed"


@pytest.mark.parametrize(
    ("content", "media_type", "body"),
    [
        (b'\xef\xbb\xbf{"a": 1}', "application/problem+json", {"a": 1}),
        ('"é"'.encode("latin-1"), "application/json; charset=ISO-8859-1", "é"),
        ("日本".encode("shift_jis"), "text/plain; charset=shift_jis", "日本"),
        ("é".encode(), "text/plain; charset=no-such-thing", "é"),
        (b"a,b", "application/octet-stream", "a,b"),
        (b"\x00\xff", "application/pdf", {"base64": "AP8="}),
        (b"", "application/json", None),
    ],
)
def test_bodies_become_values(flows, server, content, media_type, body):
    server.will(reply(200, content, content_type=media_type))
    assert output(flows.http({"url": server.url}))["body"] == body


def test_half_a_character_in_json_can_be_stored_and_sent_on(flows, server):
    server.will(reply(200, b'["\\ud83d"]', content_type="application/json"))
    again = {"url": server.url, "method": "POST", "json": "${{ steps.s0.output.body }}"}
    output(flows.run({"http": server.url}, {"http": again}))
    assert server.requests[1].body == b'["\\ud83d"]'


def test_ok_status_adds_to_the_successes(flows, server):
    server.will(reply(404, {"found": False}), reply(201))
    step = {"http": {"url": server.url, "ok_status": [404]}}
    assert [each["output"]["status"] for each in flows.run(step, step)["steps"]] == [404, 201]
