import itertools
import json

import cattrs
import pytest

from tests.core.expressions.support import condition, failure, marked, scope, value
from whyflow.expressions import Condition, Unavailable, check_condition, parse


@pytest.mark.parametrize(
    ("source", "result", "text"),
    [
        (
            "steps.fetch.output.body.amount > inputs.limit",
            False,
            "body.amount of fetch (250) is not greater than the input limit (1000)",
        ),
        ("inputs.limit >= 1000", True, "the input limit (1000) is at least 1000"),
        ("inputs.limit <= 5", False, "the input limit (1000) is greater than 5"),
        ("inputs.name < 'b'", True, "the input name ('ada') sorts before 'b'"),
        ("inputs.name == 'ada'", True, "the input name is 'ada'"),
        ("steps.skipped.status == 'failed'", False, "the status of skipped ('skipped') is not 'failed'"),
        ("inputs.name != inputs.count", True, "the input name ('ada') does not equal the input count ('12')"),
        ("inputs.nope != null", False, "the input nope is null"),
        ("inputs.none", False, "the input none is null, which counts as false"),
        ("!inputs.dry", False, "the input dry is true, but the condition asks for the opposite"),
        ("!contains(inputs.ids, 3)", True, "the input ids ([1,2]) does not contain 3"),
        (
            "starts_with(upper(inputs.name), 'A')",
            True,
            "the input name in upper case ('ADA') starts with 'A'",
        ),
        ("matches(inputs.name, '^b')", False, "the input name ('ada') does not match '^b'"),
        ("length(inputs.ids) > 2", False, "the length of the input ids (2) is not greater than 2"),
        ("length(inputs.ids[?@ > 1]) < 1", False, "the length of inputs.ids[?@ > 1] (1) is not less than 1"),
        ("item == 'a'", False, "the item (text of 4,210 characters) is not 'a'"),
        (
            "contains(split(item, ''), 'a')",
            False,
            "split(item, '') (a list of 4,210 elements) does not contain 'a'",
        ),
    ],
)
def test_words(source, result, text):
    checked = condition(source, item="x" * 4210)
    assert checked.result is result
    assert [(part.source, part.result, part.text) for part in checked.parts] == [(source, result, text)]


def test_parts_are_the_leaves_and_only_checked_ones_are_read():
    source = "(inputs.limit < 5 || inputs.dry) && !(inputs.limit > 5 || inputs.nope)"
    checked, reads = check_condition(parse(source), scope())
    assert [(part.source, part.result) for part in checked.parts] == [
        ("inputs.limit < 5", False),
        ("inputs.dry", True),
        ("!(inputs.limit > 5)", False),
        ("!inputs.nope", None),
    ]
    assert reads == (("inputs", "limit"), ("inputs", "dry"))
    assert cattrs.structure(json.loads(json.dumps(cattrs.unstructure(checked))), Condition) == checked


@pytest.mark.parametrize("shape", ["A && B || C", "!(A || B) && C", "!(A && !(B || C))", "!!A || !(B && C)"])
def test_a_traced_condition_has_the_value_of_its_expression(shape):
    for a, b, c in itertools.product(["true", "false", "null"], repeat=3):
        source = shape.replace("A", a).replace("B", b).replace("C", c)
        assert condition(source).result is bool(value(source)), source


@pytest.mark.parametrize("part", ["inputs.limit", "0", "'false'", "inputs.ids"])
def test_each_part_must_be_a_boolean_or_null(part):
    for source in (part, f"!{part}", f"{part} || true", f"true && {part}"):
        caught = failure(condition, source)
        assert (caught.code, marked(caught)) == ("type_mismatch", [part])


def test_or_does_not_guard_in_a_condition():
    assert failure(condition, "inputs.nope || true").code == "value_missing"
    with pytest.raises(Unavailable):
        condition("steps.skipped.output.ok || true")
    assert condition("not_null(steps.skipped.output.ok, true)").result
