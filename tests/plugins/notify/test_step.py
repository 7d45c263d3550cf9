"""The notify step, against a real mail server and webhook."""

import json
import logging
import sys

import pytest

import whyflow
from tests.plugins.notify.servers import free_port
from whyflow.testing import Inbox

ODD = "<b>Tom & Jerry</b> *bold* [pay](https://example.com/a_b) @channel <!here> :smile: \\n é€😀"


@pytest.fixture
def send(whyflow_kit, monkeypatch):
    def send(url, files=None, address="${{ secrets.OPS_URL }}", step=None, **config):
        monkeypatch.setenv("OPS_URL", url)
        connections = {"ops": {"type": "notify", "url": address}}
        config = {"connection": "ops", "title": "Hello", "body": "There"} | config
        return whyflow_kit.run_node("notify", config, connections=connections, files=files, **step or {})

    return send


def verdict(kit, run):
    return run.status, run.failure and run.failure["code"], kit.engine.effects(run.id)[0]["state"]


def test_a_mail_is_plain_text_with_its_attachment(send, mail, tmp_path):
    (file := tmp_path / "März.csv").write_bytes(b"a,\xff\n")
    title = "Due\r\nBcc: other@example.com =?utf-8?q?x?="
    run = send(mail.url, {"file": file}, title=title, body=f"{ODD}\n.\nend", attach="${{ inputs.file }}")
    assert run.status == "succeeded", run.failure
    [got] = mail.mails
    assert got["Subject"].replace("\u200b", "") == title.replace("\r\n", " ")
    assert (got["Bcc"], mail.recipients) == (None, ["ops@example.com"])
    assert got.get_body(["html"]) is None
    assert got.get_body().get_content().replace("\r\n", "\n") == f"{ODD}\n.\nend"
    attached = [(each.get_filename(), each.get_payload(decode=True)) for each in got.iter_attachments()]
    assert attached == [("März.csv", b"a,\xff\n")]


def test_a_webhook_gets_the_text_as_it_is(send, hook):
    send(hook.url, title=ODD, body=ODD, tone="failure")
    send(hook.url, body="")
    got = [(each["title"], each["message"], each["type"]) for each in hook.posts]
    assert got == [(ODD, ODD, "failure"), ("Hello", "Hello", "info")]


def test_a_chat_gets_no_markup_and_no_mention(send, hook):
    send(f"mmost://{hook.place}/tok3n", title="*Hi*", body=f"{ODD} kim@example.com")
    text = hook.posts[0]["text"]
    assert not any(each in text for each in ("*Hi*", "*bold*", "[pay]", "@channel", "<!here", " <b>"))
    assert "https://example.com/a_b" in text and "kim@example.com" in text


def test_a_value_in_the_address_adds_no_option(send, mail, monkeypatch):
    monkeypatch.setenv("SENDER", "Kim&bcc=other@example.com")
    address = "${{ secrets.OPS_URL }}&name=${{ secrets.SENDER }}"
    assert send(mail.url, address=address).status == "succeeded"
    assert mail.recipients == ["ops@example.com"]


@pytest.mark.parametrize(
    ("status", "expected"),
    [
        (200, ("succeeded", None, "done")),
        (302, ("failed", "message_refused", "failed")),
        (404, ("failed", "message_refused", "failed")),
        (429, ("failed", "notifier_busy", "failed")),
        (504, ("waiting", None, "in_doubt")),
        (524, ("waiting", None, "in_doubt")),
        (None, ("waiting", None, "in_doubt")),
    ],
)
def test_the_verdict_of_a_webhook(send, hook, whyflow_kit, status, expected):
    hook.status = status
    assert verdict(whyflow_kit, send(hook.url)) == expected
    assert len(hook.posts) <= 1


def test_a_servers_error_is_a_doubt_only_under_a_business_key(send, hook, whyflow_kit):
    hook.status = 500
    assert verdict(whyflow_kit, send(hook.url)) == ("failed", "message_refused", "failed")
    keyed = send(hook.url, step={"idempotency_key": "tell:1"})
    assert verdict(whyflow_kit, keyed) == ("waiting", None, "in_doubt")


@pytest.mark.parametrize(
    ("answer", "to", "expected"),
    [
        ("554 Spam", "ops@example.com", ("failed", "message_refused", "failed")),
        ("451 Later", "ops@example.com", ("failed", "notifier_busy", "failed")),
        ("250 OK", "nobody@example.com", ("failed", "message_refused", "failed")),
        ("250 OK", "ops@example.com,nobody@example.com", ("waiting", None, "in_doubt")),
        (None, "ops@example.com", ("waiting", None, "in_doubt")),
    ],
)
def test_the_verdict_of_a_mail_server(send, mail, whyflow_kit, answer, to, expected):
    mail.answer = answer
    assert verdict(whyflow_kit, send(mail.url_for(to))) == expected
    assert len(mail.mails) <= 1


@pytest.mark.parametrize(
    "url", ["json://127.0.0.1:{}/tok3n-x", "mailto://me:tok3n-x@127.0.0.1:{}?from=a@example.com"]
)
def test_a_closed_port_is_not_sent_and_the_address_stays_hidden(send, whyflow_kit, caplog, url):
    caplog.set_level(logging.DEBUG)
    run = send(url.format(free_port()))
    assert verdict(whyflow_kit, run) == ("failed", "notifier_unreachable", "failed")
    assert "Connection refused" in run.failure["cause"]
    assert "tok3n" not in json.dumps(whyflow_kit.engine.report(run.id)) + caplog.text


def test_what_can_not_be_sent_says_why(send, hook, tmp_path, monkeypatch):
    (file := tmp_path / "a.txt").write_text("a")
    assert "not an address" in send("nothing://tok3n").failure["cause"]
    assert "not an artifact" in send(hook.url, attach=str(file)).failure["cause"]
    chat = send(f"gotify://{hook.place}/tok3n", {"file": file}, attach="${{ inputs.file }}")
    assert "can't take attachments" in chat.failure["cause"]
    monkeypatch.setitem(sys.modules, "apprise", None)
    assert "pip install apprise" in send(hook.url).failure["fix"]
    assert hook.posts == []


def test_a_typed_address_and_a_connection_that_can_not_notify_are_refused(whyflow_kit):
    path = whyflow_kit.write("""
        name: bad
        connections:
          ops: {type: notify, url: "json://127.0.0.1:1/tok3n", person: Kim}
          api: {type: http, base_url: "http://127.0.0.1:1"}
        steps: [{id: tell, notify: {connection: api, title: Hi}}]
    """)
    with pytest.raises(whyflow.Invalid) as invalid:
        whyflow_kit.engine.load(path)
    assert [each.code for each in invalid.value.problems] == ["credential_in_file", "config_invalid"]


def test_another_plugin_can_be_the_notifier_and_a_test_run_sends_nothing(whyflow_kit):
    whyflow_kit.use(inbox := Inbox())
    for test in (True, False):
        config, connections = {"connection": "a", "title": "Hi"}, {"a": {"type": "inbox"}}
        assert (
            whyflow_kit.run_node("notify", config, connections=connections, test=test).status == "succeeded"
        )
    assert [(name, message.title) for name, message in inbox.messages] == [("a", "Hi")]


@pytest.mark.parametrize("secret", [False, True])
def test_a_business_key_does_not_swallow_a_message_to_someone_else(tmp_path, mail, monkeypatch, secret):
    monkeypatch.setenv("MAIL_URL", mail.url_for("").removesuffix("&to="))
    (file := tmp_path / "tell.yaml").write_text(f"""
name: tell
inputs: {{to: {{type: string, secret: {secret}}}, api_token: {{type: string}}}}
connections:
  mail:
    type: notify
    url: ${{{{ secrets.MAIL_URL }}}}&to=${{{{ inputs.to }}}}&name=${{{{ inputs.api_token }}}}
steps:
  - {{id: tell, idempotency_key: "tell:1", notify: {{connection: mail, title: Hello}}}}
""")
    with whyflow.Engine(tmp_path / "home") as engine:
        given = [("ada@example.com", "first-token"), ("ada@example.com", "next-token")]
        runs = [
            engine.run(engine.load(file), {"to": to, "api_token": token})
            for to, token in [*given, ("bob@example.com", "next-token")]
        ]
    assert [run.status for run in runs] == ["succeeded", "succeeded", "failed"]
    assert (runs[2].failure["code"], mail.recipients) == ("key_conflict", ["ada@example.com"])
    assert ("bob@example.com" in runs[2].failure["cause"]) != secret
