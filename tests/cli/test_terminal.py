"""On a real terminal: the live view, questions in place, and text that must not act."""

import re
from pathlib import Path

import pytest

from tests.cli.support import ASKING, BLOCKED, GATED, TYPO, call, data, write
from tests.waiting import until

LOOP = """
name: looping
steps:
  - id: each
    for_each: "[1, 2, 3, 4]"
    bash: {script: '[ $N != 3 ] || until [ -e go ]; do sleep 0.02; done', env: {N: "${{ item }}"}}
"""
HOSTILE = r"""
name: hostile
steps:
  - id: say
    bash: printf '[red]a\033]0;title\007\302\2332J\342\200\256z'
  - id: stop
    fail: ${{ steps.say.output }}
    on_error: continue
output: ${{ steps.say.output }}
"""


def test_a_loop_has_a_bar_and_the_waterfall_takes_its_place(terminal):
    screen = terminal("run", write(LOOP))
    screen.expect("━" * 12 + "─" * 12 + " 2 of 4 items")
    Path("go").touch()
    assert screen.finish() == 0
    assert re.search(r"✓ each +bash +\S+ +━+ +4 items\n\n✓ looping v1 succeeded", screen.text)
    assert "\x1b[32m" in screen.raw
    assert screen.raw.rindex("\x1b[?25h") > screen.raw.rindex("\x1b[?25l")


def test_no_color_gets_plain_lines(terminal, monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    screen = terminal("run", write(GATED))
    screen.reply("later ›", "y\n")
    assert screen.finish() == 0
    assert "\x1b" not in screen.raw
    assert screen.text.count("● review started.\n") == screen.text.count("✓ pay succeeded") == 1


def test_a_narrow_terminal_never_breaks_the_command_to_type(terminal):
    screen = terminal("run", write(TYPO), columns=30)
    assert screen.finish() == 1
    assert f"whyflow retry {data('show', 'last')['id']} --version latest\n" in screen.text


def test_recorded_text_cannot_act_on_the_terminal(terminal):
    for words in [
        ("run", write(HOSTILE)),
        ("logs", "last", "say"),
        ("show", "last", "stop"),
        ("show", "last", "--json"),
    ]:
        screen = terminal(*words)
        assert screen.finish() == 0
        assert r"[red]a\u001b]0;title\u0007\u009b2J\u202ez" in screen.text
        assert not re.search("\x1b]|[\x07\x9b\u202e]", screen.raw)


def test_a_rejection_in_place_records_its_reason(terminal):
    screen = terminal("run", write(GATED))
    screen.expect('"amount": 250')
    screen.reply("later ›", "what\n")
    screen.reply("later ›", "r\n")
    screen.reply("optional) ›", "too much\n")
    assert screen.finish() == 1
    assert "too much" in data("show", "last")["failure"]["cause"]


@pytest.mark.parametrize("keys", ["\n", "\x03", "\x04"])
def test_a_request_can_be_left_for_later(terminal, keys):
    screen = terminal("run", write(GATED))
    screen.reply("later ›", keys)
    assert screen.finish() == 3
    assert "Next: whyflow approve" in screen.text
    assert len(data("pending")) == 1


def test_keys_typed_before_the_question_do_not_answer_it(terminal):
    write(BLOCKED.replace("set: finished", "approval: Sure?"))
    screen = terminal("run", "flow.yaml")
    screen.reply("work", "approve\n")
    screen.expect("approve\n")
    Path("go").touch()
    screen.reply("later ›", "\n")
    assert screen.finish() == 3


def test_a_wrong_answer_is_asked_for_again(terminal):
    screen = terminal("run", write(ASKING))
    screen.reply("later) ›", "many\n")
    screen.expect("✗")
    screen.reply("later) ›", "3\n")
    assert screen.finish() == 0
    assert data("show", "last")["output"] == 3


def test_a_write_in_doubt_is_sent_again_only_after_a_second_question(spawn, terminal):
    process = spawn("run", write(BLOCKED))
    until(Path("started").exists)
    process.kill()
    process.wait()
    screen = terminal("resume", "last")
    screen.reply("resend / fail / later ›", "r\n")
    screen.expect("made twice")
    Path("go").touch()
    screen.reply("[y/N] ›", "y\n")
    assert screen.finish() == 0
    assert Path("started").read_text() == "x\nx\n"


def test_anything_but_yes_withholds_consent(terminal):
    call("run", write(TYPO), code=1)
    screen = terminal("rerun", "last")
    screen.reply("[y/N] ›", "\n")
    assert screen.finish() == 2
    assert Path("fetched").read_text() == "x\n"
