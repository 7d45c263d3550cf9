"""Groups through the command line, and the example that repairs its failed rows."""

import shutil
from pathlib import Path

from tests.cli.support import call, data, write

EXAMPLE = Path(__file__).parents[2] / "examples/import.yaml"
NESTED = """
name: nested
steps:
  - id: orders
    for_each: [[a], [b, c]]
    steps:
      - id: lines
        for_each: item
        steps:
          - id: say
            bash: {script: 'echo "said $WORD"', env: {WORD: "${{ item }}"}}
          - {id: review, if: "item == 'c'", approval: Fine?}
"""


def test_the_example_imports_rows_and_repairs_the_failed_one(home):
    shutil.copy(EXAMPLE, ".")
    (customers := Path("customers")).mkdir()
    (customers / "c1").write_text("Ada")
    first = data("run", "import.yaml")
    assert (first["output"], first["handled_failures"]) == (
        {"booked": ["A-1", "A-3"], "failed": ["A-2"]},
        ["each"],
    )
    assert "each[1] failed at customer[1]" in call("why", "last", "each").stdout
    (customers / "c2").write_text("Bob")
    assert data("retry", "last")["output"] == {"booked": ["A-1", "A-2", "A-3"], "failed": []}
    assert sorted((customers / "received.txt").read_text().split()) == ["A-1", "A-2", "A-3"]
    assert sorted((customers / "booked.txt").read_text().splitlines()) == ["A-1 Ada", "A-2 Bob", "A-3 Ada"]


def test_an_item_path_works_in_each_command(home):
    run = data("run", write(NESTED), code=3)
    assert f"whyflow approve {run['id']} review --item 1.1" in run["commands"]
    assert call("logs", "last", "say", "--item", "1.1").stdout == "said c\n"
    assert [each["text"] for each in data("logs", "last", "orders", "--item", 1)] == ["said b\n", "said c\n"]
    assert "say[1.0]" in call("show", "last", "say", "--item", "1.0").stdout
    assert "review" in call("show", "last", "lines", "--item", "1.1").stdout
    assert data("why", "last", "say", "env.WORD", "--item", "1.1")["hops"][0]["value"] == "c"
    assert data("eval", "last", "steps.orders.index", "--step", "say", "--item", "1.0")["value"] == 1
    assert "3.1" in call("show", "last", "say", "--item", "1,1", code=2).output
    assert data("approve", "last", "review", "--item", "1.1")["status"] == "succeeded"


def test_the_waterfall_indents_a_groups_steps(home):
    call("run", write(NESTED), code=3)
    rows = [row for row in call("show", "last").stdout.splitlines() if " group " in row or " bash " in row]
    starts = [row.index(step) for row, step in zip(rows, ("orders", "lines", "say"), strict=True)]
    assert starts == [starts[0], starts[0] + 2, starts[0] + 4]
