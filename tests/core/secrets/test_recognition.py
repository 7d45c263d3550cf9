"""What is hidden without being asked for, and what is left alone."""

import html
import json
import os
import random
import re
import subprocess

import pytest

from whyflow.failures import Failure
from whyflow.masking import MaskRules
from whyflow.secrets import Redactor, patterns
from whyflow.secrets.inherited import inherited_now

TOKEN = "tok_9fK2mQ7xLp0Zr4Vb8NcW1dYe"


def knowing(secret):
    redactor = Redactor()
    redactor.add_secret(secret)
    return redactor


def shown(redactor, text, rules=None):
    """The same whether it comes whole, or to a log one character at a time."""
    stream = redactor.stream(rules)
    whole = redactor.text(text, rules)
    assert "".join(map(stream.feed, text)) + stream.flush() == whole
    return whole


@pytest.mark.parametrize(
    ("secret", "text", "expected"),
    [
        ("a&b<c>'d\"é", html.escape("<p>a&b<c>'d\"é</p>"), "&lt;p&gt;***&lt;/p&gt;"),
        ("a/b+é=", "a&#x2F;b&#43;&eacute;&equals; &nosuch;", "*** &nosuch;"),
        ("a&b-1", json.dumps("a&amp;b-1").replace("&", "\\u0026"), '"***"'),
        ("my-live-1", "my-\x1b[01;31m\x1b[Klive\x1b[m\x1b[K-1 \x1b[0m", "*** \x1b[0m"),
        ("my-live-1", json.dumps("my-\x1b[38:5:9mlive\x1b(B\x1b[m-1"), '"***"'),
        (TOKEN, f"Bad key {TOKEN[:12]}... or ...{TOKEN[-13:]}", "Bad key ***... or ...***"),
        (TOKEN, f"{TOKEN[:14]}\n{TOKEN[14:]}\n", "***\n***\n"),
        (TOKEN, f"It ends in {TOKEN[-4:]}", f"It ends in {TOKEN[-4:]}"),
        ("word4711 second", "word4711: not found, second", "***: not found, second"),
        ("correct-horse-battery-staple", "correct-horse-battery-st, correct-horse", "***, correct-horse"),
        (
            f"https://hooks.example.com/services/{TOKEN}",
            f"hooks.example.com/services {TOKEN}",
            "hooks.example.com/services ***",
        ),
        (
            "host=db-1.example.com user=ann password=pw-4711",
            "pw-4711 at db-1.example.com",
            "*** at db-1.example.com",
        ),
        ("password='pw 47\\'11' host=db", "no pw 47'11", "no ***"),
        ("Server=db;Pwd={pw;47}}11};Uid=ann", "no pw;47}11 for ann", "no *** for ann"),
        ("Server=db; Password=pw 4711;Uid=ann", "no pw 4711", "no ***"),
        ("AccountName=shop;AccountKey=c2hvcA==;X=1", "shop c2hvcA==", "shop ***"),
        ("jdbc:postgresql://db/shop?password=pw%264711&ssl=true", "pw&4711 true", "*** true"),
    ],
)
def test_a_secret_is_known_in_disguise(secret, text, expected):
    assert shown(knowing(secret), text) == expected


@pytest.mark.parametrize("secret", ["mark-ü", "m€k", "🔑\a\v\x1b\x01k"])
def test_a_secret_as_the_shell_quotes_it(secret):
    environment = {"S": secret, "LC_ALL": "C", "PATH": os.environ["PATH"]}
    trace = subprocess.run(["bash", "-xc", ': "$S"'], env=environment, capture_output=True, text=True).stderr
    assert shown(knowing(secret), trace) == "+ : $'***'\n"


def test_every_long_part_is_found_wherever_it_stands():
    chance, redactor = random.Random(1), knowing(TOKEN)
    for before in [*range(13), *range(24560, 24580)]:
        start = chance.randrange(len(TOKEN) - 12)
        part = TOKEN[start : chance.randint(start + 12, len(TOKEN))]
        assert redactor.text("." * before + part + ".") == "." * before + "***."


def test_parts_of_what_is_computed_from_a_secret_are_data():
    redactor = Redactor()
    redactor.add_derived("order ORD-2031-000417 signed")
    assert redactor.text("ORD-2031-000417") == "ORD-2031-000417"


@pytest.mark.parametrize(
    "value",
    [
        {"token": "ETHEREUM", "note": "Bought ETHEREUM"},
        {"token": {"symbol": "USDC", "name": "Tether", "decimals": 18}},
        {"cookie": "Chocolate chip", "authorization": "approved"},
        {"has_password": "yes", "password": "", "secret": "none"},
        'GET /price?token=BTC {"token": "Solana"}',
    ],
)
def test_what_is_plainly_no_credential_is_left_alone(value):
    assert Redactor().value(value) is value


@pytest.mark.parametrize(
    "value", [TOKEN, "hunter2", "QXZTRWPL", "aBcDeFgH", "mysecret", "Bearer sesame", 483920, ["ETH", TOKEN]]
)
def test_what_may_be_a_credential_is_masked(value):
    assert Redactor().value({"token": value}) == {"token": "***"}


def test_a_word_is_masked_under_a_plain_name_or_on_request():
    assert Redactor().value({"password": "sesame", "api_key": {TOKEN: True}}) == {
        "password": "***",
        "api_key": "***",
    }
    assert Redactor().value({"token": "ETHEREUM"}, MaskRules(("token",))) == {"token": "***"}


def test_a_masked_number_is_known_as_text_spells_it():
    value = {"rate": 0.00005, "note": "at 0.00005"}
    assert Redactor().value(value, MaskRules(("rate",))) == {"rate": "***", "note": "at ***"}


def test_except_frees_a_value_and_not_its_name():
    redactor, page = knowing(TOKEN), {"token": "c3Vy-17", "next": "/?token=c3Vy-17"}
    assert redactor.value(page, MaskRules(exempt=("Token",))) is page
    assert redactor.value(page) is page
    assert redactor.value({"token": "other-17"}) == {"token": "***"}
    assert redactor.value({"token": TOKEN}, MaskRules(exempt=("token",))) == {"token": "***"}
    assert redactor.value(page, MaskRules(("token",), exempt=("token",)))["token"] == "***"


@pytest.mark.parametrize(
    ("name", "value", "hidden"),
    [
        *[(name, TOKEN, True) for name in ("GITHUB_TOKEN", "STRIPE_KEY", "PGPASSWORD", "SECRET_KEY_BASE")],
        ("MYSQL_PWD", "pw-4711-x", True),
        ("AWS_SECRET_ACCESS_KEY", "/Jalr/K7MDENG/bPxRfiCY", True),
        ("POSTGRES_PASSWORD", "postgres", False),
        ("USE_TOKEN", "1", False),
        ("MODEL_API_KEY", "not-needed", False),
        ("SSH_KEY", "/home/ann/.ssh/id_ed25519", False),
        *[(name, TOKEN, False) for name in ("TOKEN_URL", "PUBLIC_KEY", "CACHE_KEY", "MONKEY", "MAX_TOKENS")],
    ],
)
def test_inherited_variables(monkeypatch, name, value, hidden):
    monkeypatch.setenv(name, value)
    assert shown(Redactor(inherited_now()), f"got {value}\n") == f"got {'***' if hidden else value}\n"


def test_of_an_inherited_document_only_the_credentials_are_hidden(monkeypatch):
    monkeypatch.setenv("CLOUD_CREDENTIALS", json.dumps({"project": "shop-4711", "private_key": TOKEN}))
    assert shown(Redactor(inherited_now()), f"shop-4711 {TOKEN}") == "shop-4711 ***"


def test_an_inherited_webhook_is_known_by_its_form(monkeypatch):
    monkeypatch.setenv(
        "ALERT_URL", address := "https://hooks.slack.com/services/T01/B02/q8Zr2Lx9Zm4TtW1vB7nK3pYd"
    )
    assert shown(Redactor(inherited_now()), f"to {address}") == "to https://hooks.slack.com/services/***"


def test_the_password_in_an_inherited_address(monkeypatch):
    monkeypatch.setenv("DATABASE_URL", "postgres://ann:pw-4711-x@db/shop")
    assert shown(Redactor(inherited_now()), "pw-4711-x of ann at db/shop") == "*** of ann at db/shop"


@pytest.mark.parametrize(
    "pattern",
    [
        r"[\w.]+@[\w.]+",
        r"\d{2,}$",
        r"a\s\w{,3}",
        r"[^\s\]]+\]",
        r"[]\d]+",
        r"\u00fc\\w",
        r"\d\Z",
        r"[^\W\d_]+\d?",
    ],
)
def test_a_pattern_hides_what_it_did_on_pythons_engine(pattern):
    text = "müller@bücher.de \ud800 a\xa0éé [x] ü\\w ٤٢\n7"
    assert (
        Redactor().text(text, MaskRules(patterns=(pattern,))) == re.sub(f"(?m){pattern}", "***", text) != text
    )


@pytest.mark.parametrize("pattern", [r"[\w.]+@[\w.]+", r"(\w+)+!"])
def test_a_pattern_that_would_backtrack_for_hours(pattern):
    text = "0123456789abcdef" * 100_000
    assert Redactor().text(text, MaskRules(patterns=(pattern,))) is text


def test_a_pattern_that_reads_to_the_end_for_each_match_is_given_up(monkeypatch):
    monkeypatch.setattr(patterns, "_SECONDS", 0)
    monkeypatch.setattr(patterns, "_SECONDS_A_CHARACTER", 1e-8)
    with pytest.raises(Failure, match="takes too long"):
        Redactor().text("a" * 1_000_000, MaskRules(patterns=("a*b|a",)))
