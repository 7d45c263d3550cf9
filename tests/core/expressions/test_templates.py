import copy

import pytest

from tests.core.expressions.support import USERS, failure, marked, rendered, scope
from whyflow.expressions import Text, compile_template, render_plainly


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        ("${{ inputs.limit }}", 1000),
        ("${{ inputs.none }}", None),
        ("${{ inputs.limit }}\n", "1000\n"),
        ("${{ inputs.limit }}${{ inputs.dry }}", "1000true"),
        ("ids ${{ inputs.ids }} ${{ {a: {b: 'é'}} }}", 'ids [1,2] {"a":{"b":"é"}}'),
        ("${{ '${{' }} inputs.limit }}", "${{ inputs.limit }}"),
        ("${HOME} {{ x }}", "${HOME} {{ x }}"),
        ({"a": [1, "${{ inputs.name }}"], "b": None}, {"a": [1, "ada"], "b": None}),
    ],
)
def test_rendering(template, expected):
    result = rendered(template)
    assert result.value == expected
    assert result.shown is result.value


def test_values_are_never_evaluated_again():
    item = "${{ secrets.TOKEN }}"
    assert rendered(["${{ item }}", "a ${{ item }}"], item=item).value == [item, f"a {item}"]


def test_constant():
    assert compile_template({"a": ["b", 1]}).slot is None
    assert compile_template({"a": ["${{ item }}"]}).slot is not None


def test_rendering_leaves_the_template_alone():
    template = {"a": ["${{ inputs.name }}"], "b": "text"}
    before = copy.deepcopy(template)
    rendered(template, in_parts=["b"])
    assert template == before
    assert type(template["b"]) is str


def test_a_value_is_passed_on_without_a_copy_or_a_walk():
    class Untouchable(list):
        def __iter__(self):
            raise AssertionError("walked")

    item = Untouchable([1])
    result = rendered(["${{ item }}", "${{ not_null(item, 1) }}", "${{ {a: item} }}"], item=item, max_size=1)
    assert result.value[0] is result.value[1] is result.value[2]["a"] is item


def test_null_cannot_be_written_into_text():
    caught = failure(rendered, "for ${{ inputs.none }}")
    assert caught.code == "value_missing"
    assert "not_null(inputs.none, '')" in caught.fix
    assert "did not succeed" in failure(rendered, "a ${{ steps.broken.output }}", lenient=True).message
    assert "no mock" in failure(rendered, "a ${{ steps.bare.output }}").message


def test_every_missing_value_is_reported_with_its_place():
    caught = failure(
        rendered, {"a": ["${{ [inputs.x, inputs.y] }}"], "b": "${{ inputs.z }} ${{ inputs.none }}"}
    )
    assert marked(caught) == ["x", "y", "z", "inputs.none"]
    assert [mark.field for mark in caught.marks] == [("a", 0), ("a", 0), ("b",), ("b",)]
    assert len(caught.message.splitlines()) == 4


def test_text_past_the_size_limit_is_refused():
    assert failure(rendered, "${{ item }}${{ item }}", item="a" * 60, max_size=100).code == "limit_exceeded"
    assert failure(rendered, "a ${{ item }}", item=[0] * 100, max_size=100).code == "limit_exceeded"


def test_links_name_the_places_that_are_one_plain_path():
    template = {
        "users": ["${{ inputs.users }}"],
        "text": "a ${{ inputs.name }}",
        "computed": "${{ length(inputs.ids) }}",
        "secret": "${{ secrets.TOKEN }}",
        "absent": "${{ steps.broken.output }}",
    }
    result = rendered(template, lenient=True)
    assert result.links == ((("users", 0), ("inputs", "users")),)
    assert result.value["users"][0] is USERS


def test_parts_tell_what_came_from_a_template():
    template = {"a": "/x/${{ inputs.name }}", "b": "/x", "c": "${{ inputs.limit }}", "d": "${{ inputs.ids }}"}
    result = rendered({**template, "e": "a ${{ inputs.name }}"}, in_parts=[*template, "absent"])
    assert [result.value[key].parts for key in "abc"] == [
        (("/x/", False), ("ada", True)),
        (("/x", False),),
        (("1000", True),),
    ]
    assert result.value == {"a": "/x/ada", "b": "/x", "c": "1000", "d": [1, 2], "e": "a ada"}
    assert not isinstance(result.value["e"], Text)
    assert result.shown is result.value
    assert rendered({"a": "/x"}, in_parts=["a"]).value["a"].parts == (("/x", False),)


@pytest.mark.parametrize(
    "path",
    ["inputs.limit", "inputs.dry", "inputs.ids[1]", "item", "steps.fetch.output.body.customer.email"],
)
def test_a_plain_read_is_recorded_as_it_is_where_something_may_be_hidden(path):
    template = {"whole": f"${{{{ {path} }}}}", "text": f"is ${{{{ {path} }}}}"}
    for in_parts in ((), ("whole", "text")):
        careful = rendered(template, in_parts, item=0, shown=scope(item=0))
        assert rendered(template, in_parts, item=0) == careful


@pytest.mark.parametrize(
    ("member", "is_plain"),
    [
        ("${{ inputs.limit }}", True),
        ("${{ steps.fetch.output.body.customer.email }}", True),
        ("no template", True),
        (None, True),
        ("${{ inputs.none }}", False),
        ("${{ inputs.ids }}", False),
        ("${{ inputs.limit }} ", False),
        ("${{ length(inputs.name) }}", False),
        (["${{ inputs.limit }}"], False),
    ],
)
def test_a_plain_config_gives_the_same_without_being_compiled(member, is_plain):
    config = {"a": "${{ inputs.limit }}", "b": member}
    assert render_plainly(config, scope()) == (rendered(config) if is_plain else None)
    assert render_plainly(config, scope(shown=scope())) is None
