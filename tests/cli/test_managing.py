"""Tests, versions, triggers, deleting, and what is installed."""

import re

import pytest

from tests.cli.support import GATED, call, data, write

pytestmark = pytest.mark.usefixtures("home")

NIGHTLY = """
name: nightly
triggers:
  - {cron: "0 9 * * 1-5", timezone: Europe/Berlin}
steps:
  - {id: dump, set: one}
output: ${{ steps.dump.output }}
"""
EXPECTING = "tests: [{name: it gives two, expect: {output: two}}]\n"


def test_a_failing_test_exits_with_1_and_blocks_a_publish():
    text = call("test", write(NIGHTLY + EXPECTING), code=1).stdout
    assert "✗ it gives two" in text
    assert "1 test failed" in text
    assert data("publish", "flow.yaml", code=1)["error"]["code"] == "tests_failed"
    assert data("run", "nightly", code=2)["error"]["code"] == "no_live_version"


def test_a_case_printed_from_a_run_passes():
    call("run", write(NIGHTLY))
    write(NIGHTLY + call("test", "flow.yaml", "--from-run", "last").stdout)
    assert [each["passed"] for each in data("test", "flow.yaml")] == [True]


def test_publishing_and_going_back():
    call("publish", write(NIGHTLY), "-m", "the first")
    assert "in place of v1" in call("publish", write(NIGHTLY.replace("set: one", "set: two"))).stdout
    assert (call("run", "nightly").stdout, call("run", "nightly@1").stdout) == ("two\n", "one\n")
    assert "-  - {id: dump, set: one}\n+  - {id: dump, set: two}" in call("diff", "nightly", 1, 2).stdout
    call("publish", "nightly@1")
    assert re.search(r"v1 live .*the first", call("versions", "nightly").stdout)
    assert re.search(r"nightly +v1 +v2 +cron +✓ succeeded", call("workflows").stdout)


def test_triggers_and_why_a_workflow_does_not_start():
    call("publish", write(NIGHTLY))
    [trigger] = data("triggers", "--from", "2030-01-04T12:00:00Z", "--count", 2)
    assert [time[:16] for time in trigger["next"]] == ["2030-01-07T08:00", "2030-01-08T08:00"]
    call("disable", "nightly")
    assert "nightly v1 · cron · disabled" in call("triggers", "nightly").stdout
    assert "whyflow enable nightly" in call("why", "nightly").stdout
    assert "Did you mean nightly?" in call("why", "nightyl", code=2).stderr
    call("enable", "nightly")
    assert data("why", "nightly")["reason"] == "no_scheduler"


@pytest.mark.parametrize(
    "words", [("delete", "run", "last"), ("prune", "--older-than", "0s"), ("delete", "workflow", "nightly")]
)
def test_nothing_is_deleted_without_consent(words):
    def counts():
        return len(data("runs")), len(data("workflows"))

    call("run", write(NIGHTLY))
    assert data(*words, code=2)["error"]["code"] == "needs_consent"
    assert counts() == (1, 1)
    assert "Deleted" in call(*words, "--yes").stdout
    assert counts() == ((1, 0) if "workflow" in words else (0, 1))


def test_a_dry_run_and_an_unfinished_run_delete_nothing():
    call("run", write(NIGHTLY))
    call("run", write(GATED), code=3)
    assert "Would delete 1 run" in call("prune", "--older-than", "0s", "--dry-run", "--yes").stdout
    assert "has not ended" in call("delete", "run", "last", "--yes", code=2).stderr
    assert len(data("runs")) == 2
    assert re.search(r"needing a person +1", call("status").stdout)


def test_what_is_installed():
    assert re.search(r"✓ bash .*nodes: bash", call("plugins").stdout)
    assert re.search(r"bash +write", call("nodes").stdout)
    assert re.search(r"script .*required · the main field", call("nodes", "bash").stdout)
    for node in data("nodes"):
        assert call("nodes", node["name"]).stdout.startswith(node["name"])
    assert "Did you mean bash?" in call("nodes", "bsh", code=2).stderr
