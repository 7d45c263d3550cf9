import base64
import json

import pytest

from whyflow.masking import MaskRules
from whyflow.secrets import Redactor

SECRET = "p@ss w/rd+12345"


def stream_of(*secrets, rules=None):
    redactor = Redactor()
    for secret in secrets:
        redactor.add_secret(secret)
    return redactor.stream(rules)


def through(stream, text, size):
    return "".join(stream.feed(text[at : at + size]) for at in range(0, len(text), size)) + stream.flush()


def test_half_a_secret_waits_for_the_other_half():
    stream = stream_of(SECRET)
    assert stream.feed("first\nis " + SECRET[:7]) == "first\n"
    assert stream.feed(SECRET[7:] + "\nend") == "is ***\n"
    assert (stream.flush(), stream.flush()) == ("end", "")


@pytest.mark.parametrize("line", ["plain\n", "50%\r", "crlf\r\n", "{[]}\n", "0f" * 32 + "\n"])
def test_ordinary_lines_pass_at_once(line):
    assert stream_of(SECRET, "two\nlines").feed(line) == line


def test_only_a_line_that_may_start_a_secret_is_held():
    stream = stream_of("ab\ncd")
    assert stream.feed("one\nx ab\n") == "one\n"
    assert stream.feed("other\nab\n") == "x ab\nother\n"
    assert stream.feed("cd!\n") == "***!\n"


@pytest.mark.parametrize("prefix", range(40, 58))
def test_wrapped_base64_is_hidden_line_by_line(prefix):
    text = base64.encodebytes(b"x" * prefix + SECRET.encode() + b"y" * 80).decode()
    redactor = Redactor()
    redactor.add_secret(SECRET)
    assert through(redactor.stream(), text, 1) == redactor.text(text) != text


@pytest.mark.parametrize("size", [1, 7, 1000])
def test_a_masked_container_over_many_lines_is_hidden_and_learned(size):
    text = (
        json.dumps({"email": [{"to": "a@x.org"}, "b@x.org"], "n": 1}, indent=1) + '\n"password":\n"x" b@x.org'
    )
    shown = through(stream_of(rules=MaskRules(fields=("email",))), text, size)
    assert shown == '{\n "email": ***,\n "n": 1\n}\n"password":\n"***" ***'


def test_a_long_line_is_passed_on_in_parts_without_leaks():
    stream, shown, fed = stream_of(SECRET), [], 0
    line = f"{SECRET}.password=abc&" * 20_000
    for at in range(0, len(line), 4099):
        shown.append(stream.feed(line[at : at + 4099]))
        fed = fed + 4099 if not shown[-1] else 0
        assert fed < 100_000
    assert "".join(shown) + stream.flush() == "***.password=***&" * 20_000


def test_a_huge_masked_value_stays_hidden_to_the_end_of_its_line():
    text = 'a {"password": "' + "x" * 500_000 + '"}\nnext\n'
    assert through(stream_of(), text, 4096) == 'a {"password": "***\nnext\n'


def test_everything_shows_nothing():
    assert through(stream_of(rules=MaskRules(everything=True)), "a\nb\n", 1) == "***"
