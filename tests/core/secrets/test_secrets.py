import base64
import json
import shlex
import subprocess
from urllib.parse import quote, quote_plus

import pytest

from whyflow.failures import Failure
from whyflow.masking import MaskRules
from whyflow.secrets import Redactor

SECRET = "p@ss w/rd+12345"
PEM = "-----BEGIN KEY-----\nMIIEvQIBADANBgkqhkiG9w0B\nBKcwggSjAgEAAoIBAQC7VJTUt9Us8cKj\n-----END KEY-----\n"


def knowing(*secrets):
    redactor = Redactor()
    for secret in secrets:
        redactor.add_secret(secret)
    return redactor


@pytest.mark.parametrize("secret", [SECRET, "pä\"ss\\n'/😀 %41x", "tab\there\x01"])
@pytest.mark.parametrize(
    "encode",
    [
        str,
        quote,
        quote_plus,
        lambda s: quote(s, safe="@+"),
        lambda s: quote_plus(s, safe="/+"),
        lambda s: "".join(f"%{byte:02x}" for byte in s.encode()),
        lambda s: quote(quote_plus(s)),
        lambda s: json.dumps(s)[1:-1],
        lambda s: json.dumps(s, ensure_ascii=False)[1:-1].replace("/", "\\/"),
        lambda s: json.dumps(json.dumps(s)[1:-1])[1:-1],
        lambda s: quote(json.dumps(s)[1:-1]),
        lambda s: repr(s)[1:-1],
        lambda s: ascii(s)[1:-1],
        lambda s: repr(s.encode())[2:-1],
        lambda s: shlex.quote(s)[1:-1],
        lambda s: base64.b64encode(s.encode()).decode(),
        lambda s: quote(base64.b64encode(s.encode())),
    ],
)
def test_encodings_are_hidden(secret, encode):
    assert knowing(secret).text(f"<{encode(secret)}>") == "<***>"


@pytest.mark.parametrize("prefix", ["", "a", "ab", *("x" * n for n in range(40, 58))])
@pytest.mark.parametrize("width", [0, 64, 76])
def test_base64_is_hidden_after_any_prefix_and_across_wrapped_lines(prefix, width):
    encoded = base64.b64encode(f"{prefix}{SECRET}\n".encode()).decode()
    if width:
        encoded = "".join(encoded[at : at + width] + "\n" for at in range(0, len(encoded), width))
    before, after = knowing(SECRET).text(encoded).replace("\n", "").split("***")
    assert len(before) <= len(prefix) * 4 / 3 + 1
    assert len(after) <= 5


def test_what_a_real_shell_prints_is_hidden():
    secret = "  it's a $ecret  value\n"
    script = 'echo $S; echo "$(echo "$S")"; printf "%q\\n" "$S"; set -x; : "$S"'
    done = subprocess.run(
        ["bash", "--norc", "-c", script],
        env={"S": secret},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        check=True,
    )
    printed = done.stdout + done.stderr
    assert printed.count("ecret") == 4
    assert "ecret" not in knowing(secret).text(printed)


def test_multi_line_and_json_secrets_are_hidden_but_not_their_punctuation():
    document = json.dumps({"user": "robot-17", "password": "ab1x", "scopes": [], "key": PEM}, indent=2)
    redactor = knowing(PEM, document, "{\n{[]}\n}")
    assert redactor.text(PEM) == redactor.text(document) == "***"
    assert redactor.text(f"2: {PEM.splitlines()[1]}") == "2: ***"
    assert redactor.text("as robot-17 with ab1x") == "as *** with ***"
    assert redactor.text("{[]}\n}\n") == "{[]}\n}\n"


def test_a_secret_in_the_url_of_an_error_is_hidden():
    error = f"404 for url 'http://localhost/x?sig={quote_plus(SECRET)}&page=2'"
    assert knowing(SECRET).text(error) == "404 for url 'http://localhost/x?sig=***&page=2'"


def test_the_password_of_a_secret_url_is_hidden_alone():
    assert knowing("postgres://app:s3cr%40t@db/x").text("denied: s3cr@t") == "denied: ***"


def test_short_overlapping_and_empty_secrets():
    assert knowing("q").text("a q b") == "a *** b"
    assert knowing("abcdef", "defghi").text("<abcdefghi>") == "<***>"
    assert knowing("abab").text("<ababab>") == "<***>"
    assert knowing("").text("plain") == "plain"


def test_numbers_that_spell_a_secret_are_hidden():
    shown = knowing("48151623", "7").value([48151623, -48151623, 48151623.0, 7, 17, True, None])
    assert shown == ["***", "***", "***", "***", 17, True, None]


def test_keys_are_hidden_without_losing_entries():
    shown = knowing("first-key", "other-key").value({"first-key": 1, "***": 2, "other-key": 3})
    assert shown == {"*** (2)": 1, "***": 2, "*** (3)": 3}


def test_derived_values_become_secrets_unless_tiny():
    redactor = Redactor()
    redactor.add_derived({"parts": ["54321+dr", "p", 987654, 15, True]})
    assert redactor.without_secrets("p 54321%2Bdr 987654 15 parts") == "p *** *** 15 parts"


def test_without_secrets_shows_masked_values():
    redactor = knowing(SECRET)
    value = {"password": "hunter22", "note": SECRET, "rest": ["hunter22"]}
    redactor.value(value)
    revealed = redactor.without_secrets(value)
    assert revealed == {"password": "hunter22", "note": "***", "rest": ["hunter22"]}
    assert revealed["rest"] is value["rest"]
    assert value["note"] == SECRET


def test_what_was_learned_moves_to_another_redactor_once():
    first, second = knowing(SECRET), Redactor()
    assert first.take_learned() is None
    first.add_derived("computed")
    first.value({"password": "hunter22"})
    learned = json.loads(json.dumps(first.take_learned()))
    first.value({"password": "hunter22"})
    assert first.take_learned() is None
    second.relearn(learned)
    assert (
        second.value({"password": "hunter22", "a": f"hunter22 computed {SECRET}"})["a"] == f"*** *** {SECRET}"
    )
    assert second.without_secrets("hunter22 computed") == "hunter22 ***"
    assert second.take_learned() is None


@pytest.mark.parametrize("rules", [None, MaskRules(patterns=("(",)), MaskRules(presets=("nope",))])
def test_an_error_withholds_the_value(rules):
    def broken(value):
        raise ValueError(value)

    with pytest.raises(Failure) as raised:
        Redactor().value({"password": "hunter22"}, rules, broken)
    assert (raised.value.code, raised.value.retry) == ("masking_failed", "never")
    assert "hunter22" not in repr(vars(raised.value))
    assert raised.value.__context__ is None
