"""Groups over the HTTP API."""

NESTED = """
name: grouped
steps:
  - id: orders
    for_each: [[a], [b, c]]
    steps:
      - {id: word, for_each: item, set: "secret word ${{ item }}"}
      - {id: review, for_each: item, if: "item == 'c'", approval: Fine?}
"""


def test_an_item_path_names_a_unit_in_queries_and_bodies(world):
    world.publish("grouped", NESTED)
    run = world.run("grouped")
    steps = world.get("viewer", f"runs/{run}?brief=true")["steps"]
    assert [(each["id"], each["group"]) for each in steps] == [
        ("orders", None),
        ("word", "orders"),
        ("review", "orders"),
    ]
    word = world.get("admin", f"runs/{run}/steps/word?item=1.1")
    assert (word["item_path"], word["output"]) == ([1, 1], "secret word c")
    assert world.get("admin", f"runs/{run}/steps/word?item=1.0")["output"] == "secret word b"
    items = world.get("admin", f"runs/{run}/steps/word/items?item=1")["items"]
    assert [each["item_path"] for each in items] == [[1, 0], [1, 1]]
    group = world.get("viewer", f"runs/{run}/steps/orders?item=0")
    assert ([each["id"] for each in group["steps"]], "secret word" in str(group)) == (
        ["word", "review"],
        False,
    )
    assert world.ask("admin", "GET", f"runs/{run}/steps/word?item=1.x").status_code == 422
    assert world.ask("admin", "POST", f"runs/{run}/approve", {"item": "1.0"}).status_code == 409
    assert world.ask("admin", "POST", f"runs/{run}/approve", {"item": "1.1"}).status_code == 200
    assert world.ended(run).status == "succeeded"
