"""A failure quotes a script's output, and no cut may lay part of a secret bare."""

import json

import pytest

SECRET = "Zq8vK2mW-xT5nR7pL-bH4jD9sF"
ENV = {"S": "${{ secrets.TOKEN }}"}


@pytest.fixture(autouse=True)
def _secret(monkeypatch):
    monkeypatch.setenv("TOKEN", SECRET)


def assert_no_part_in(failure):
    text = json.dumps(failure)
    assert not [start for start in range(len(SECRET) - 4) if SECRET[start : start + 5] in text]


@pytest.mark.parametrize("after", [590, 7990])
def test_a_secret_where_stderr_is_cut(bench, after):
    failure = bench.failure({"script": f'printf "%s%0{after}d" "$S" 0 >&2; exit 1', "env": ENV})
    assert failure["code"] == "script_failed"
    assert_no_part_in(failure)


def test_a_long_secret_where_the_kept_end_begins(bench, monkeypatch):
    monkeypatch.setenv("TOKEN", "".join(f"{number}{SECRET}" for number in range(200)))
    script = 'for _ in {1..190}; do printf %s "$S"; done >&2; exit 1'
    failure = bench.failure({"script": script, "env": ENV})
    assert failure["code"] == "script_failed"
    assert_no_part_in(failure)


@pytest.mark.parametrize("printed", ["%0110d%s", '["%0d%s", "%042d" oops'])
def test_a_secret_where_bad_json_is_cut(bench, printed):
    failure = bench.failure({"script": f"printf '{printed}' 0 \"$S\"", "env": ENV, "parse": "json"})
    assert failure["code"] == "output_invalid"
    assert_no_part_in(failure)


@pytest.mark.parametrize("ending", ["", ">&2; exit 1"])
def test_a_wholly_masked_step_is_not_quoted(bench, ending):
    (bench.folder / "private").write_text(SECRET)
    assert_no_part_in(bench.failure({"script": f"cat private {ending}", "parse": "json"}, mask=True))
