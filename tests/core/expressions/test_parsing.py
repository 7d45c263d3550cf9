import pytest

from whyflow.expressions import ExpressionError, expressions_in, locate_bare, parse, parse_bare


@pytest.mark.parametrize(
    ("source", "place", "hint"),
    [
        ("inputs.a = 1", "=", "=="),
        ("inputs.a === 1", "=", "=="),
        ("inputs.a and inputs.b", "and", "&&"),
        ("inputs.a OR inputs.b", "OR", "||"),
        ("not inputs.a", "inputs", "Write !"),
        ("inputs.a + 1", "+", "add(a, b)"),
        ("inputs.a * 2", "*", "mul(a, b)"),
        ("inputs.a -1", "-1", "sub(a, b)"),
        ("item.headers.content-type", "-", '"content-type"'),
        ("item.größe", "ö", '"größe"'),
        ("item.0", "0", "list[0]"),
        ("item['a b']", "'a b'", 'a."some key"'),
        ("item[index]", "index", "whole number"),
        ("'a' in inputs.list", "in", "contains("),
        ("inputs.a ? 1 : 2", "?", "if(test"),
        ("inputs.a == ${{ inputs.b }}", "$", "without ${{ }}"),
        ("inputs.a == ‘x’", "‘", "straight"),
        ("not_null(inputs.a, {})", "}", "`{}`"),
        ("length(inputs.a", "a", "closing )"),
        ("inputs.a ==", "==", "must follow"),
        ("inputs.a == 'x", "'", "closing '"),
        ("`{a: 1}`", "`{a: 1}`", "single quotes"),
        ("`NaN`", "`NaN`", ""),
        ("1e999", "1e999", ""),
        ("add(1 2)", "2", ""),
        ("{a: 1, a: 2}", "a", "Remove"),
        ("", "", "inputs.name"),
    ],
)
def test_a_syntax_error_has_a_place_and_a_hint(source, place, hint):
    with pytest.raises(ExpressionError) as caught:
        parse(source)
    assert source[caught.value.start : caught.value.end] == place
    assert hint in caught.value.hint


@pytest.mark.parametrize(
    "source",
    [
        "(" * 5000 + "a",
        "!" * 5000 + "a",
        "a" + "[]" * 4000,
        "a" + "|a" * 4000,
        "a" + ".{a:a}" * 1000,
        "a" + ".a" * 50_000,
        "9" * 5000,
        "`" + "[" * 50_000 + "`",
    ],
    ids=range(8),
)
def test_an_expression_past_the_limits_is_refused(source):
    with pytest.raises(ExpressionError):
        parse(source)


def test_a_long_row_of_alternatives_is_not_nesting():
    assert len(parse(" || ".join(f"item == {n}" for n in range(1000))).references) == 1000


def test_the_grammar_finds_the_closing_braces():
    text = "a ${{ {a: {b: inputs.x}} }} b ${{'}}'}} ${{{a: item}}}}"
    found = expressions_in(text)
    assert [expression.source for _, expression in found] == ["{a: {b: inputs.x}}", "'}}'", "{a: item}"]
    assert all(text.startswith(expression.source, offset) for offset, expression in found)


@pytest.mark.parametrize(("text", "place"), [("x ${{ a }} ${{ b = 1 }}", "="), ("x ${{ a } y", "${{")])
def test_errors_count_from_the_start_of_the_text(text, place):
    with pytest.raises(ExpressionError) as caught:
        expressions_in(text)
    assert text[caught.value.start : caught.value.end] == place


def test_a_condition_is_bare_or_wrapped_once():
    assert parse_bare(" item > 1\n") is parse_bare("${{ item > 1 }}\n") is parse("item > 1")
    assert locate_bare(" ${{ item }}")[0] == 5
    with pytest.raises(ExpressionError, match="inside one"):
        parse_bare("${{ item }} == 1")


def test_a_reference_has_a_span_for_each_key():
    source = 'length(steps.a.output."x y"[-1].rows[*].id)'
    (reference,) = parse(source).references
    assert reference.keys == ("steps", "a", "output", "x y", -1, "rows")
    assert [source[a:b] for a, b in reference.spans] == ["steps", "a", "output", '"x y"', "[-1]", "rows"]


@pytest.mark.parametrize(
    ("source", "guarded"),
    [
        ("not_null(item.a, item.b, item.c)", [True, True, False]),
        ("item.a || item.b || item.c", [True, True, False]),
        ("null != item.a && item.a > 1", [True, False]),
        ("not_null(item.a[*].b, length(item.c), 0)", [True, False]),
        ("if(item.a || item.b, item.c || 1, 2)", [False, False, True]),
    ],
)
def test_references_know_their_guards(source, guarded):
    assert [reference.guarded for reference in parse(source).references] == guarded


@pytest.mark.parametrize("source", ["@", "*", "*.a", "keys(@)"])
def test_the_whole_scope_is_a_reference_without_keys(source):
    assert [reference.keys for reference in parse(source).references] == [()]


def test_roots_inside_a_filter():
    expression = parse("run.rows[?a == inputs.a && b == item && @.steps.c == 1].output")
    assert [reference.keys for reference in expression.references] == [("run", "rows"), ("inputs", "a")]
    assert expression.inner_roots == {"item"}


def test_only_a_plain_path_has_a_path():
    assert parse("inputs.a[0].true").path == ("inputs", "a", 0, "true")
    assert [parse(source).path for source in ("inputs.a[*]", "inputs | a", "1", "@")] == [None] * 4


@pytest.mark.parametrize(
    ("source", "code", "place", "hint"),
    [
        ("lenght(item)", "unknown_function", "lenght", "length"),
        ("false && coalesce(item, 1)", "unknown_function", "coalesce", "not_null"),
        ("round(1, 2, 3)", "wrong_arguments", "round", "round(number, places)"),
        ('item == "ok"', "double_quotes", '"ok"', "'ok'"),
        ('item[?state == "in review"]', "double_quotes", '"in review"', "'in review'"),
        ('item[?"open" == state]', "double_quotes", '"open"', "'open'"),
        ('item[?contains(name, "a b")]', "double_quotes", '"a b"', "'a b'"),
        ('item[*].{a: not_null(name, "")}', "double_quotes", '""', "''"),
    ],
)
def test_mistakes(source, code, place, hint):
    (mistake,) = parse(source).mistakes
    assert (mistake.code, source[mistake.start : mistake.end]) == (code, place)
    assert hint in mistake.hint


@pytest.mark.parametrize(
    "source",
    [
        'item[?"unit price" > 3]."unit price"',
        'item[?inputs.a == "unit price"]',
        'item[?price > @."list price"]',
        'item[?contains(inputs.ids, "user id")]',
        'sort_by(item, &"unit price")',
    ],
)
def test_a_quoted_key_is_no_mistake(source):
    assert parse(source).mistakes == ()
