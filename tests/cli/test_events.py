from tests.cli.support import PATIENCE, call, data, write
from tests.waiting import until

SHIP = """
name: ship
project: shop
steps:
  - id: paid
    receive: {key: "paid:A 17", schema: {type: object, required: [amount]}}
output: ${{ steps.paid.output.amount }}
"""


def test_a_command_follows_its_run_until_another_sends_the_event(spawn):
    process = spawn("run", write(SHIP))
    until(lambda: data("runs", "--status", "waiting"))
    why = call("why", "last").stdout
    assert "paid waits for the event paid:A 17" in why
    assert "whyflow emit 'paid:A 17' --project shop --data JSON" in why
    assert data("pending") == []

    assert "No step waits for it now" in call("emit", "paid:A 17", "--data", "1").stdout
    assert "amount" in call("emit", "paid:A 17", "--project", "shop", "--data", "{}", code=2).stderr
    sent = call("emit", "paid:A 17", "--project", "shop", "--data", '{"amount": 40}').stdout
    assert "It ends the wait of run" in sent and "resume" not in sent
    assert (process.communicate(timeout=PATIENCE)[0], process.returncode) == ("40\n", 0)
    assert "has already come" in call("emit", "paid:A 17", "--project", "shop").stdout


def test_an_event_goes_to_the_project_of_the_folder(home):
    write("project: shop", "whyflow.yaml")
    assert [data("emit", "k", *words)["project"] for words in ([], ["--project", ""])] == ["shop", None]
