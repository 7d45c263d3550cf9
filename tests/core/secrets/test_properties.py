import base64
import json
from urllib.parse import quote, quote_plus

from hypothesis import given, settings
from hypothesis import strategies as st

from whyflow.secrets import Redactor
from whyflow.secrets.index import TextIndex

quick = settings(derandomize=True, max_examples=200, deadline=None, database=None)
characters = st.sampled_from("ab1 +%/\\\"'\n\r&=é😀") | st.characters(codec="utf-8", exclude_characters="<>*")
secrets = st.text(characters, min_size=1, max_size=30)
plain = st.text("abc XYZ%\\\n.", max_size=12)
values = st.recursive(
    st.none() | st.booleans() | st.integers(-999, 999) | plain,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(plain, inner, max_size=3),
    max_leaves=10,
)
encoders = st.sampled_from(
    [
        str,
        quote,
        quote_plus,
        lambda s: quote_plus(s, safe="/+&=\n"),
        lambda s: "".join(f"%{byte:02x}" for byte in s.encode()),
        lambda s: json.dumps(s)[1:-1],
        lambda s: json.dumps(s, ensure_ascii=False)[1:-1].replace("/", "\\/"),
        lambda s: repr(s)[1:-1],
        lambda s: base64.encodebytes(s.encode()).decode().strip(),
    ]
)


def in_pieces(redactor, text, sizes):
    stream, shown = redactor.stream(), []
    for size in sizes:
        shown.append(stream.feed(text[:size]))
        text = text[size:]
    return "".join(shown) + stream.feed(text) + stream.flush()


@quick
@given(secrets, encoders, st.lists(st.integers(0, 9), max_size=40))
def test_no_secret_shows_in_any_encoding_or_chunking(secret, encode, sizes):
    redactor = Redactor()
    redactor.add_secret(secret)
    text = f"<{encode(secret)}>"
    assert redactor.text(text).replace("***", "") == "<>"
    assert in_pieces(redactor, text, sizes).replace("***", "") == "<>"


@quick
@given(
    st.text(characters, min_size=6, max_size=30), st.binary(max_size=5), st.binary(max_size=5), st.booleans()
)
def test_no_secret_shows_inside_base64(secret, before, after, url_safe):
    redactor = Redactor()
    redactor.add_secret(secret)
    encoded = (base64.urlsafe_b64encode if url_safe else base64.b64encode)(before + secret.encode() + after)
    visible = redactor.text(encoded.decode()).replace("***", "").rstrip("=")
    assert len(visible) <= (len(before) + len(after)) * 4 / 3 + 2


@quick
@given(values, plain, st.lists(st.integers(0, 5), max_size=6))
def test_what_has_nothing_to_hide_is_untouched(value, text, sizes):
    redactor = Redactor()
    assert redactor.value(value) is value
    redactor.add_secret("a\nsecret of two lines")
    redactor.value({"password": "something learned"})
    assert redactor.value(value) is value
    assert redactor.without_secrets(value) is value
    assert in_pieces(redactor, text, sizes) == text


@quick
@given(st.lists(st.text("ab", min_size=3, max_size=9), max_size=8), st.text("ab", max_size=30), st.booleans())
def test_the_index_agrees_with_a_plain_search(texts, text, many):
    index = TextIndex()
    for known in [*texts, *(f"filler-{n}" for n in range(100 * many))]:
        index.add(known)
    pairs = [(at, known) for at in range(len(text)) for known in texts]
    covered = {n for at, known in pairs if text.startswith(known, at) for n in range(at, at + len(known))}
    assert {n for span in index.find(text) for n in range(*span)} == covered
    cut_off = [at for at, known in pairs if known.startswith(text[at:]) and known != text[at:]]
    assert index.unfinished(text, index.longest) == min(cut_off, default=None)


@quick
@given(
    st.dictionaries(
        st.sampled_from(["note", "count", "password", "api_key", "https://ada:hunter22@example.com"]),
        values | st.sampled_from([12345678, "hunter22", "Authorization: Bearer a1b2c3d4e5f6g7h8"]),
    ),
    st.booleans(),
)
def test_what_is_clear_at_a_glance_has_nothing_to_hide(value, has_a_secret):
    Redactor().value(value)  # So that its keys are known.
    redactor = Redactor()
    if has_a_secret:
        redactor.add_secret("12345678")
    assert redactor.is_clear({}) is not has_a_secret
    if redactor.is_clear(value):
        assert redactor.value(value) is value and redactor.take_learned() is None
