"""JSON text, with exact numbers and undecodable text."""

import copy
import json
import pickle
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import whyflow
from whyflow import json_text, parse_json
from whyflow.jsontext import from_stored, to_stored, to_stored_quickly
from whyflow.undecodable import Undecodable
from whyflow.values import as_json, canonical, fits, same, size_of

LONG = "1.123456789012345678"
DECIMALS = st.builds(lambda digits, scale: Decimal(f"{digits}e{scale}"), st.integers(), st.integers(-40, 40))
PLAIN = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(0.001, 1e15) | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3),
    max_leaves=8,
)
quickly = settings(derandomize=True, max_examples=150, deadline=None)


@quickly
@given(DECIMALS, DECIMALS)
def test_a_number_keeps_its_value_and_its_order(a, b):
    first, second = from_stored(to_stored(parse_json(f"[{a}, {b}]")))
    assert Decimal(json_text(first)) == whyflow.decimal_of(first) == a
    assert "e" not in json_text({"a": [first]}, indent=2) + whyflow.to_text(first)
    assert (first < second, first == second) == (a < b, a == b)
    assert (canonical(first) == canonical(second)) == (a == b)
    assert (first == int(a)) == (a == int(a))


ODD = [parse_json(LONG), Undecodable("utf-8", 3), whyflow.Text.of([("é", True)]), "\0", "\ud800", 10**30]


@quickly
@given(PLAIN, st.floats(allow_nan=False, allow_infinity=False), st.sampled_from([None, *ODD]))
def test_the_quick_writer_stores_the_same_value(value, number, odd):
    whole = {"value": value, "number": number, "odd": (odd,)}
    text = to_stored_quickly(whole)
    assert text.isascii() and "\0" not in text
    assert to_stored(from_stored(text)) == to_stored(whole)


@quickly
@given(st.dictionaries(st.text(max_size=3), PLAIN, max_size=3))
def test_an_object_has_one_size_wherever_it_stands(value):
    assert size_of(value, 10**6) == size_of([value], 10**6) - size_of([None], 10**6) + size_of(None, 10)


@quickly
@given(PLAIN, st.sampled_from([None, 2]), st.booleans(), st.booleans())
def test_the_rest_of_a_value_is_written_as_without_an_exact_number(value, indent, sort_keys, ascii):
    written = json_text(
        [parse_json(LONG), value], indent=indent, spaces=True, sort_keys=sort_keys, ascii=ascii
    )
    usual = json.dumps([0.5, value], indent=indent, sort_keys=sort_keys, ensure_ascii=ascii)
    assert written == usual.replace("0.5", LONG, 1)


def test_only_a_number_that_no_float_holds_is_special_and_it_still_is_a_float():
    usual, long = parse_json(f"[12.50, {LONG}]")
    assert type(usual) is float and isinstance(long, float)
    assert json.dumps(long) == "1.1234567890123457" and f"{long * 2:.2f}" == "2.25"
    assert json_text([copy.deepcopy(long), pickle.loads(pickle.dumps(long))]) == f"[{LONG},{LONG}]"


def test_a_decimal_is_a_number():
    assert json_text(as_json([Decimal(LONG), Decimal(17), Decimal("1E-7")])) == f"[{LONG},17,0.0000001]"
    assert same(as_json(1e23), 10**23)
    with pytest.raises(ValueError, match="NaN"):
        as_json(Decimal("NaN"))


@pytest.mark.parametrize(
    "text", ["NaN", "1e999999999", "1e-999999999", "1e" + "9" * 30, "0." + "1" * 1001, "[" * 100_000], ids=len
)
def test_what_is_past_the_limits_is_refused(text):
    with pytest.raises(ValueError):
        parse_json(text)


def test_a_short_spelling_counts_by_the_digits_that_it_stands_for():
    assert fits(parse_json("[1e3, 1e-3]"), 100)
    assert not fits(parse_json("[1e300]"), 100) and not fits(parse_json("[1e-300]"), 100)


def test_undecodable_text_is_stored_so_that_no_data_can_pass_for_it():
    marker = whyflow.decode_text(b"M\xfcller")
    stored = to_stored(marker)
    alike = [parse_json(stored), stored, str(marker), {"undecodable": "-0E0"}]
    [kept, *others] = from_stored(to_stored([marker, *alike]))
    assert (type(kept), kept.encoding, kept.size) == (whyflow.Undecodable, "utf-8", 6)
    assert others == alike
    whyflow.require_decoded(others, "The data")
    assert whyflow.decode_text(b"M\xfcller", "latin-1") == "Müller"
    with pytest.raises(whyflow.Failure, match=r"The result, at rows\[0\], is not valid text"):
        whyflow.require_decoded({"rows": [kept]}, "The result")


@pytest.mark.parametrize(
    ("schema", "good", "bad"),
    [
        ('{"maximum": 1}', "0.99999999999999999999", "1.00000000000000000001"),
        ('{"type": "integer"}', "1e23", "12345678901234567.5"),
        (f'{{"enum": [{LONG}]}}', LONG, "1.123456789012345679"),
        (f'{{"minimum": {LONG}}}', LONG, "1.123456789012345677"),
    ],
)
def test_a_schema_sees_every_digit(schema, good, bad):
    assert whyflow.schema_faults(parse_json(schema), parse_json(good)) == []
    [fault] = whyflow.schema_faults(parse_json(schema), parse_json(bad))
    assert (LONG in fault.message) == (LONG in schema)
