"""Each limit, lowered in the settings: just under it works, and over it is refused by name."""

import contextlib
import json
import random

import pytest

import whyflow
from tests.core.engine.bench import Bench

DOUBLINGS = {
    "lists": " | [@, @]",
    "objects": " | {a: @, b: @}",
    "flattened": " | [@, @][]",
    "projected": " | [*].[@, @][]",
    "mapped": " | map(&[@, @], @)[]",
    "text": " | to_json([@, @])",
}


@pytest.fixture
def limited(tmp_path):
    with contextlib.ExitStack() as stack:

        def open_bench(**limits):
            (tmp_path / "home").mkdir()
            (tmp_path / "home/settings.yaml").write_text(json.dumps({"limits": limits}))
            return stack.enter_context(contextlib.closing(Bench(tmp_path, None)))

        yield open_bench


def sized(size):
    text = "steps: [{id: a, set: 1}]\n#"
    return text.ljust(size - len("name: flow\n"), "x")


def nested(depth):
    # The file, its steps and the step are three levels already.
    return "- {id: a, set: " + "[" * (depth - 3) + "]" * (depth - 3) + "}"


def aliased(times):
    return f"x-a: &a {[1] * 20}\nsteps: [{{id: a, set: [{'*a, ' * times}]}}]"


def chain(steps):
    return "".join(f"- {{id: s{number}, set: 1}}\n" for number in range(steps))


@pytest.mark.parametrize(
    ("limit", "value", "under", "over"),
    [
        pytest.param("file_size", "1KiB", sized(1024), sized(1025), id="file_size"),
        pytest.param("nesting", 10, nested(10), nested(11), id="nesting"),
        pytest.param("nodes", 100, aliased(3), aliased(4), id="nodes"),
        pytest.param("steps", 5, chain(5), chain(6), id="steps"),
    ],
)
def test_limits_of_the_file(limited, limit, value, under, over):
    bench = limited(**{limit: value})
    assert bench.run(under).status == "succeeded"
    with pytest.raises(whyflow.Invalid) as caught:
        bench.load(over)
    [problem] = caught.value.problems
    assert problem.code == "limit_exceeded"
    assert f"limits.{limit}" in problem.hint


def test_items(limited):
    bench = limited(items=3)
    assert bench.run("- {id: a, for_each: [1, 2, 3], set: 1}").status == "succeeded"
    failure = bench.run("- {id: a, for_each: [1, 2, 3, 4], set: 1}").failure
    assert failure["code"] == "limit_exceeded"
    assert "limits.items" in failure["fix"]


def test_depth_of_children(limited):
    bench = limited(child_depth=2)
    text = """
    inputs: {left: {type: integer}}
    steps:
      - id: again
        if: inputs.left > 0
        workflow: {name: flow, inputs: {left: "${{ sub(inputs.left, 1) }}"}}
    """
    bench.engine.publish(bench.load(text))
    assert bench.run(text, {"left": 2}).status == "succeeded"
    assert bench.run(text, {"left": 3}).failure["code"] == "child_failed"
    [deepest] = bench.engine.runs(limit=1)
    assert deepest["failure"]["code"] == "limit_exceeded"
    assert "limits.child_depth" in deepest["failure"]["fix"]


def test_size_of_an_input(limited):
    bench, text = limited(value_size="1KiB"), "inputs: {x: {}}\nsteps: [{id: a, set: 1}]"
    assert bench.run(text, {"x": "a" * 1000}).status == "succeeded"
    with pytest.raises(whyflow.Invalid, match="1 KiB"):
        bench.run(text, {"x": "a" * 1025})


@pytest.mark.parametrize(
    "text",
    [
        pytest.param('- {id: a, bash: "yes x | head -c SIZE || true"}', id="output"),
        pytest.param(
            """
            - id: a
              bash: "yes x | head -c HALF || true"
              repeat: {until: previous != null, collect: "[output]"}
            """,
            id="pages",
        ),
        pytest.param(
            """
            steps: [{id: a, bash: "yes x | head -c HALF || true"}]
            output: ["${{ steps.a.output }}", "${{ steps.a.output }}"]
            """,
            id="result",
        ),
    ],
)
def test_size_of_an_output(limited, text):
    bench = limited(value_size="1KiB")
    under, over = (
        bench.run(text.replace("SIZE", str(size)).replace("HALF", str(size // 2))) for size in (1000, 1050)
    )
    assert under.status == "succeeded"
    assert over.failure["code"] == "limit_exceeded"
    assert "limits.value_size" in over.failure["fix"]


def test_an_answer_that_is_too_large_leaves_the_question_open(limited):
    bench = limited(value_size="1KiB")
    run = bench.run("- {id: a, ask: What}")
    with pytest.raises(whyflow.Refused, match="1 KiB"):
        bench.engine.answer(run.id, value="a" * 1025)
    assert bench.engine.answer(run.id, value="a" * 1000).status == "succeeded"


@pytest.mark.parametrize(("size", "cuts"), [(1024, 0), (1025, 1)])
def test_a_long_log_keeps_both_ends_and_the_output_stays_whole(limited, size, cuts):
    bench, printed = limited(log_size="1KiB"), "<" + "x" * (size - 2) + ">"
    run = bench.run(f"- {{id: a, bash: \"printf '{printed}'\"}}")
    log = bench.engine.logs(run.id)
    kept = "".join(chunk["text"] for chunk in log if chunk["stream"] != "cut")
    assert kept == printed[:512] + printed[-512:]
    assert [chunk["stream"] for chunk in log].count("cut") == cuts
    assert bench.step(run, "a")["output"] == printed


@pytest.mark.parametrize("doubling", DOUBLINGS.values(), ids=DOUBLINGS)
def test_an_expression_that_keeps_doubling_is_refused(limited, doubling):
    run = limited().run(f'- {{id: a, set: "${{{{ [run.version]{doubling * 40} }}}}"}}')
    assert run.failure["code"] == "limit_exceeded"


def test_the_work_that_an_expression_may_do_grows_with_what_it_reads(limited):
    bench = limited()
    text = """
    inputs: {ids: {type: array}}
    steps: [{id: a, set: "${{ length(inputs.ids | [@, @][] | [@, @][] | [@, @][]%s) }}"}]
    output: ${{ steps.a.output }}
    """
    assert bench.run(text % "", {"ids": [7] * 100_000}).output == 800_000
    small = bench.run(text % (" | [@, @][]" * 16), {"ids": [7]})
    assert small.failure["code"] == "limit_exceeded"


def test_any_text_is_a_duration_or_is_refused_in_words():
    rng, read = random.Random(1), 0
    pieces = ["0", "1", "99999", ".", " ", "ms", "s", "m", "h", "d", "-", "e", "\n", "٣", "\0", "S"]
    for _ in range(10_000):
        text = "".join(rng.choices(pieces, k=rng.randrange(6)))
        try:
            seconds = whyflow.parse_duration(text)
        except ValueError as error:
            assert "is not a duration" in str(error) or "100 years" in str(error)
            continue
        again = whyflow.parse_duration(whyflow.duration_text(seconds))
        assert again == pytest.approx(seconds, rel=0.05, abs=0.001), text
        read += 1
    assert read > 100


def test_any_time_that_is_read_can_be_written():
    rng, read = random.Random(2), 0
    starts = ["9999-12-31T23:59:59.999999Z", "0001-01-01T00:00:00+00:00", "2030-W05-4", "20300131T0900-2359"]
    for _ in range(10_000):
        text = rng.choice(starts)
        for _ in range(rng.randrange(3)):
            at = rng.randrange(len(text))
            text = text[:at] + rng.choice([*"0129:-+TZ., Wé", ""]) + text[at + rng.randrange(2) :]
        try:
            moment = whyflow.parse_time(text)
        except ValueError as error:
            assert "is not a time" in str(error)
            continue
        assert whyflow.parse_time(whyflow.time_text(moment)) == pytest.approx(moment, abs=0.002), text
        read += 1
    assert read > 1000
