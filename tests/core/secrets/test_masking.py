import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from whyflow.masking import MaskRules
from whyflow.secrets import Redactor

EMAIL = MaskRules(fields=("email",))
PRESETS = MaskRules(presets=("email", "iban", "card"))


def test_rules_merge():
    merged = MaskRules(("a",), ("x",)).merged(MaskRules(("a", "b"), (), ("card",), everything=True))
    assert merged == MaskRules(("a", "b"), ("x",), ("card",), everything=True)


@pytest.mark.parametrize(
    "key", ["password", "PGPASSWORD", "accessToken", "client-secret", "X-Api-Key", "Authorization", "token"]
)
def test_default_keys_are_masked_at_any_depth(key):
    assert Redactor().value([{"a": {key: "x"}}]) == [{"a": {key: "***"}}]


@pytest.mark.parametrize(
    "value",
    [
        {"input_tokens": 12, "next_page_token": "abcdefgh", "idempotency_key": "refund:1", "token_type": "x"},
        {"password": None, "secret": True, "api_key": "***"},
        'curl -d "password=$PASSWORD&api_key=${{ secrets.KEY }}" http://host:8080?to=a@b',
        '{"password": null, "url": "http://x?password=", "b": 1}',
        "if password == other",
    ],
)
def test_harmless_values_come_back_as_they_are(value):
    assert Redactor().value(value) is value


def test_only_containers_on_the_way_to_a_change_are_copied():
    value = {"kept": [{"a": 1}], "changed": [{"b": []}, {"E-Mail": "x"}]}
    shown = Redactor().value(value, EMAIL)
    assert shown["kept"] is value["kept"]
    assert shown["changed"][0] is value["changed"][0]
    assert (shown["changed"][1], value["changed"][1]) == ({"E-Mail": "***"}, {"E-Mail": "x"})


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("http://h/?a=1&api_key=x%26y&b=2", "http://h/?a=1&api_key=***&b=2"),
        ("user%5Bemail%5D=a%40b.c&n=1", "user%5Bemail%5D=***&n=1"),
        ("run --password='a b' now", "run --password='***' now"),
        ("Server=x;Password=a;b!;Port=1", "Server=x;Password=***;Port=1"),
        ('{"Email" : "a\\"b", "n": 1}', '{"Email" : "***", "n": 1}'),
        ('{"email": ["a]", {"b": 2}], "n": 1}', '{"email": ***, "n": 1}'),
        ('{"password": 1234}', '{"password": ***}'),
        ('{"password": "cut of', '{"password": "***'),
        ("{'password': 'x y'}", "{'password': '***'}"),
        ('{"body": "{\\"password\\": \\"x\\"}"}', '{"body": "{\\"password\\": \\"***\\"}"}'),
        ("next=%2Fin%3Fpassword%3Dx", "next=%2Fin%3Fpassword%3D***"),
        ("postgres://app:p@ss@db:5432/x", "postgres://app:***@db:5432/x"),
        ("> Authorization: Bearer abc.def", "> Authorization: Bearer ***"),
    ],
)
def test_field_rules_apply_inside_text(text, shown):
    assert Redactor().text(text, EMAIL) == shown


@pytest.mark.parametrize(
    "found",
    [
        "o'neil.a+b@mail.example.co.uk",
        "jörg%40example.de",
        "DE89370400440532013000",
        "GB82 WEST 1234 5698 7654 32",
        "BE68 5390 0754 7034",
        "4111111111111111",
        "4111-1111-1111-1111",
        "3782 822463 10005",
    ],
)
def test_presets_find_their_values(found):
    assert Redactor().text(f"in 2026 {found} 12 days ago.", PRESETS) == "in 2026 *** 12 days ago."


@pytest.mark.parametrize(
    "text",
    ["react@18.2.0", "logo@2x.png", "DE89370400440532013001", "4111111111111112", "0.4111111111111111"],
)
def test_presets_leave_look_alikes(text):
    assert Redactor().text(text, PRESETS) == text


def test_patterns_and_presets_cover_keys_and_numbers():
    rules = PRESETS.merged(MaskRules(patterns=(r"ID-\d+", "z*")))
    value = {"a@example.com": 4111111111111111, "id": "is ID-42", "n": 5}
    assert Redactor().value(value, rules) == {"***": "***", "id": "is ***", "n": 5}


def test_masked_texts_are_hidden_in_the_same_value_and_later():
    redactor = Redactor()
    value = {"note": "to zoë@x.org, Zoë", "email": {"all": ["zoë@x.org", "Zoë", 1234567]}}
    assert redactor.value(value, EMAIL) == {"note": "to ***, Zoë", "email": "***"}
    assert redactor.value(["/zo%c3%ab%40x.org", json.dumps("zoë@x.org"), 1234567]) == ["/***", '"***"', "***"]


@pytest.mark.parametrize("others", [0, 100])
@pytest.mark.parametrize("pin", ["48213", 48213, " 48213\n"])
def test_a_short_masked_text_is_hidden_where_it_stands_alone(pin, others):
    first, later = Redactor(), Redactor()
    pins = [{"pin": each} for each in (pin, "1.50", "731", *range(1000, 1000 + others))]
    first.value(pins, MaskRules(fields=("pin",)))
    later.relearn(first.take_learned())
    assert later.value(["pin is 48213.", "a%20pin%3D48213", 48213, "1.50 EUR"]) == [
        *("pin is ***.", "a%20pin%3D***", "***", "*** EUR")
    ]
    untouched = ["148213", "48213x", 482130, 48213.5, "11.50", "731"]
    assert later.value(untouched) is untouched
    log = later.stream()
    assert "".join(map(log.feed, "48213 482139\n48213")) + log.flush() == "*** 482139\n***"


def test_the_short_labels_of_a_masked_result_are_not_learned():
    redactor = Redactor()
    for result in {"type": "json", "code": "4821"}, "Anna\n":
        redactor.value(result, MaskRules(everything=True))
    assert redactor.text("json 4821 Anna") == "json *** ***"


def test_texts_masked_inside_text_are_learned_decoded():
    redactor = Redactor()
    redactor.text('?password=open%20sesame {"api_key": "k\\u00e9y-12345"}')
    redactor.value({"Authorization": "Bearer abcdef123"})
    assert redactor.text("open sesame, kéy-12345, abcdef123") == "***, ***, ***"


def test_everything_hides_and_learns_the_whole_value():
    redactor = Redactor()
    assert redactor.value({"stdout": "made-by-script\n"}, MaskRules(everything=True)) == "***"
    assert redactor.text("got made-by-script.") == "got ***."


def test_replace_stands_in_for_masked_values_but_never_for_secrets():
    redactor, seen = Redactor(), []
    redactor.add_secret("the-secret")

    def placeholder(value):
        seen.append(value)
        return f"<{len(seen)}>"

    value = {
        "note": "a@x.org the-secret",
        "email": ["a@x.org"],
        "password": "x the-secret",
        "b": "x the-secret",
    }
    shown = redactor.value(value, EMAIL, placeholder)
    assert shown == {"note": "<1> ***", "email": "<2>", "password": "***", "b": "***"}
    assert seen == ["a@x.org", ["a@x.org"]]


def test_threads_learn_many_similar_texts_between_scans():
    redactor = Redactor()

    def work(number):
        email = f"customer-{number}@example.com"
        redactor.value({"email": email}, EMAIL)
        return redactor.text(f"{'.' * (number % 3)}{email} customer-x@example.com").lstrip(".")

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(work, range(4000))) == {"*** customer-x@example.com"}
    assert len(redactor.take_learned()["masked"]) == 4000
