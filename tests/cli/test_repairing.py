"""`runs --by-cause`, `retry --cause`, `retry --output`, and following a value."""

import re
import shlex
from pathlib import Path

from tests.cli.support import TYPO, call, data, write


def test_a_group_is_mended_with_the_command_that_is_listed(home):
    write(TYPO)
    for _ in range(3):
        call("run", "flow.yaml", code=1)
    (group,) = data("runs", "--by-cause")
    listing = call("runs", "--by-cause").stdout
    assert "3 runs of typo failed at pay" in listing
    assert group["commands"][1] in listing
    words = shlex.split(group["commands"][1])[1:]

    assert "left 2 runs as before" in call(*words, code=1).stderr
    write(TYPO.replace("custmer", "customer"))
    assert "No write is sent again." in call(*words, "--plan").stdout
    assert "needs your consent" in call(*words, "--from", "fetch", code=2).stderr
    assert [each["status"] for each in data(*words)["retries"]] == ["succeeded"] * 3
    assert (Path("fetched").read_text(), data("runs", "--by-cause")) == ("x\n" * 3, [])


def test_a_retry_names_one_run_or_one_cause(home):
    assert "either RUN or --cause" in call("retry", code=2).stderr
    assert "either RUN or --cause" in call("retry", "last", "--cause", "1", code=2).stderr


def test_an_output_is_supplied_and_then_found_as_the_source(home):
    call("run", write(TYPO), code=1)
    assert "it is not JSON" in call("retry", "last", "--output", "fetch={custmer: 8}", code=2).stderr
    retried = call("retry", "last", "--output", 'fetch={"custmer": 8}')
    assert (retried.stdout, "Counted as done by hand: fetch." in retried.stderr) == ("8\n", True)
    assert "steps.fetch.output.custmer was supplied by" in call("why", "last", "pay", "@").stdout
    assert re.search(r"flow\.yaml:\d+", call("why", "last", "pay", "@").stdout)
