import json

import pytest

from tests.core.expressions.support import failure, value


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("add(0.1, 0.2)", "0.3"),
        ("sum([0.1, 0.2])", "0.3"),
        ("sub(1, 0.9)", "0.1"),
        ("mul(19.99, 100)", "1999"),
        ("add(9007199254740993, 2)", "9007199254740995"),
        ("[div(10, 2), div(1, 4)]", "[5, 0.25]"),
        ("[round(2.5), round(-2.5), round(2.675, 2), round(1250, -2)]", "[3, -3, 2.68, 1300]"),
        ("[lower('ÄB'), upper('äb'), trim(' a\n')]", '["äb", "ÄB", "a"]'),
        ("[split('a,,b', ','), split('', ','), split('ab', '')]", '[["a", "", "b"], [], ["a", "b"]]'),
        ("replace('a.b.c', '.', '')", '"abc"'),
        (r"[matches('INV-12', '\d+$'), matches('xINV', '^INV'), matches('é', '^.$')]", "[true, false, true]"),
        ("from_json('{\"a\": [1]}').a", "[1]"),
        ("[to_json('é'), to_json({a: null})]", json.dumps(['"é"', '{"a":null}'], ensure_ascii=False)),
        ("to_number(' 42\n')", "42"),
        (r"""split(`"a\nb"`, `"\n"`)""", '["a", "b"]'),
        ("[to_number('nan') || 0, to_number('1e999') || 0, to_number('1_0') || 0]", "[0, 0, 0]"),
    ],
)
def test_results(source, expected):
    assert json.dumps(value(source), ensure_ascii=False) == expected


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("div(1, 0)", "divide by zero"),
        ("mul(1e308, 10)", "too large"),
        ("sum([1e308, 1e308])", "too large"),
        ("add(item, 1)", "too large"),
        ("to_string(item)", "too large"),
        ("round(1, 0.5)", "whole number"),
        ("from_json('{a}')", "line 1, column 2"),
        ("from_json('')", "empty"),
        ("from_json('[NaN]')", "not JSON"),
        ("from_json('1e999')", "not JSON"),
        ("matches('a', '(?=a)')", "pattern"),
        ("inputs.ids[::0]", "can't be 0"),
        ("nope(1)", "no function nope"),
        ("if(true)", "takes 3 arguments"),
        ("[&a]", "& belongs"),
    ],
)
def test_failures(source, words):
    caught = failure(value, source, item=10**5000)
    assert caught.code == "expression_failed"
    assert words in caught.message


def test_a_pattern_that_would_backtrack_for_ever_is_answered():
    assert value("matches(item, '^(a+)+$')", item="a" * 100_000 + "!") is False


DOUBLED = "item" + " | [@, @]" * 50


@pytest.mark.parametrize(
    "source",
    [
        "replace(item, 'a', item)",
        "join(item, split(item, ''))",
        "to_json(split(item, '')[*].[item])",
        "split(item, '')[*].[item]",
        DOUBLED,
        f"to_json({DOUBLED})",
        "length([item]" + " | [@, @][]" * 20 + ")",
    ],
    ids=range(7),
)
def test_a_result_past_the_size_limit_is_refused(source):
    assert failure(value, source, item="a" * 1000, max_size=100_000).code == "limit_exceeded"


def test_work_is_bounded_even_if_the_result_is_small():
    source = "length(split(item, '')[?length(reverse(item)) > 0])"
    assert failure(value, source, item="a" * 200_000).code == "limit_exceeded"


def test_deep_nesting_is_refused():
    deep = []
    for _ in range(500_000):
        deep = [deep]
    assert failure(value, "to_json(item)", item=deep).code == "limit_exceeded"
    for depth in (300, 100_000):
        assert failure(value, "from_json(item)", item="[" * depth + "]" * depth).code == "limit_exceeded"
