"""One suite for both clients: each story is told locally and against a server, and the two must agree."""

import json
import re
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

import whyflow_cli
from tests.cli.servers import Server
from tests.cli.support import ASKING, GATED, TYPO, write

PAYING = """
name: paying
inputs:
  amount: {type: number, default: 5}
steps:
  - id: pay
    bash: {script: "echo paid >> ledger; echo $AMOUNT", env: {AMOUNT: "${{ inputs.amount }}"}}
    effect: write
    idempotency_key: pay-${{ inputs.amount }}
  - id: ship
    bash: test -e mended || { echo no stock >&2; exit 3; }
    effect: write
output: ${{ inputs.amount }}
triggers:
  - cron: "0 9 1 1 *"
"""
FILES = """
name: files
inputs:
  scan: {format: file}
  more: {type: array, items: {format: file}, default: []}
steps:
  - id: copy
    bash: {script: 'cp "$SCAN" "$WHYFLOW_ARTIFACTS/copy.bin"', env: {SCAN: "${{ inputs.scan }}"}}
output: ${{ inputs.more[].name }}
"""
MASKED = """
name: masked
steps:
  - {id: card, set: {number: "4111-1111"}, mask: {fields: [number]}}
output: ${{ steps.card.output }}
tests:
  - {name: plain, expect: {status: succeeded}}
"""
DOUBT = """
name: doubt
steps:
  - {id: pay, bash: "kill -9 $$", effect: write}
output: ${{ steps.pay.output }}
"""
BOOKING = """
name: booking
steps:
  - id: book
    bash: touch booked
    effect: write
    undo: {bash: sleep 0.3; rm booked}
"""
DAILY = """
name: daily
steps:
  - id: rows
    for_each: [[1, 2], [3]]
    steps:
      - {id: cell, for_each: "${{ item }}", set: "${{ item }}"}
triggers:
  - cron: "0 9 * * *"
"""
HEARING = "name: hearing\nsteps:\n  - {id: paid, receive: {key: paid-1}}\noutput: ${{ steps.paid.output }}\n"


def starting(do):
    do("run", "paying", code=2)
    do("publish", write(PAYING, "paying.yaml"), "-m", "First")
    do("run", "payng", code=2)
    do("run", "paying@9", code=2)
    do("run", "paying", "-i", "amount=many", "-i", "amont=1", code=2)
    Path("mended").touch()
    assert (
        do("run", "paying", "-i", "amount=0.10000000000000000001", "--key", "a") == "0.10000000000000000001\n"
    )
    do("run", "paying", "--key", "a", code=2)
    do("run", "paying", "--inputs", write("amount: 7", "in.yaml"), "--test")
    do("runs", "--workflow", "paying", "-i", "amount=7")
    do("runs", "--key", "a")
    do("run", "paying.yaml", "--on-behalf-of", "ada")
    assert Path("ledger").read_text() == "paid\n" * 2


def looking(do):
    do("run", write(TYPO), code=1)
    run = json.loads(do("runs", "--json", compare=False))[0]["id"]
    for words in ("runs", "runs --by-cause", "runs --workflow typo --status failed", "calls", "pending"):
        do(*words.split())
    for words in ("why", "timeline", "logs", "effects", "artifacts", "calls"):
        do(words, run[:5])
    do("show", "last:typo", compare=False)
    do("show", "last", "fetch")
    do("why", "last", "pay")
    do("why", "typo")
    do("logs", "last", "fetch", "-f")
    do("conversation", "last", "fetch")
    assert do("eval", "last", "steps.fetch.output.customer") == "7\n"
    for words in ("show nothing", "show typo", "show last fetc", "call x", f"call {run}-1", "compare last"):
        do(*words.split(), code=2)
    do("test", "typo@1", "--from-run", "last")
    do("backtest", write(TYPO.replace("custmer", "customer")), code=1)
    do("run", "flow.yaml")
    do("compare", "last")
    do("why", "last", "pay", "@")
    do("diff", "typo", "1", "2")
    do("nodes", "set")
    do("plugins", compare=False)
    do("status", compare=False)
    do("tools", "typo@1")


def deciding(do):
    do("run", write(GATED), code=3)
    do("pending")
    assert do("approve", "last", "-m", "Fine") == "paid\n"
    do("approve", "last", code=2)
    do("run", "flow.yaml", code=3)
    do("reject", "last", code=1)
    do("run", write(ASKING), code=3)
    do("answer", "last", "--value", '"three"', code=2)
    do("resume", "last", code=3)
    assert do("answer", "last", "--value", "3") == "3\n"
    do("run", write(DOUBT), code=3)
    do("resolve", "last", "--resend", code=2)
    assert do("resolve", "last", "--done", "--output", '"ok"') == "ok\n"
    do("emit", "paid-1", "--data", "4")
    do("emit", "paid-1", "--data", "5")
    assert do("run", write(HEARING)) == "4\n"


def stopping(do):
    do("run", write(GATED), code=3)
    do("kill", "last", code=2)
    do("delete", "run", "last", "--yes", code=2)
    do("cancel", "last")
    do("cancel", "last", code=2)
    do("delete", "run", "last", code=2)
    do("delete", "run", "last", "--yes")
    ids = [json.loads(do("run", "flow.yaml", "--json", code=3, compare=False))["id"] for _ in range(2)]
    do("cancel", *ids)
    do("prune", "--older-than", "1d", "--yes")


def repairing(do):
    do("publish", write(PAYING, "paying.yaml"))
    for amount in "123":
        do("run", "paying", "-i", f"amount={amount}", code=1)
    do("retry", "last", "--plan")
    cause = json.loads(do("runs", "--by-cause", "--json", compare=False))[0]["id"]
    do("retry", "--cause", cause, "--yes", code=1, compare=False)
    Path("mended").touch()
    outcome = json.loads(do("retry", "--cause", cause, "--yes", "--json", compare=False))
    assert [each["status"] for each in outcome["retries"]] == ["succeeded"] * 3
    do("rerun", "last", "-i", "amount=9", code=2, compare=False)
    assert do("rerun", "last", "-i", "amount=9", "--yes", compare=False) == "9\n"
    do("retry", "last", "--from", "ship", code=2)
    do("retry", "last", "--from", "ship", "--version", "v1", "--yes")
    do("effects", "--key", "pay-9")
    do("forget", "pay-9")
    do("forget", "pay-9", code=2)
    assert Path("ledger").read_text() == "paid\n" * 4


def undoing(do):
    do("run", write(BOOKING))
    do("undo", "last", "--plan")
    do("undo", "last", "--yes")
    assert not Path("booked").exists()
    do("effects", "last", compare=False)
    do("undo", "last", code=2)


def backfilling(do):
    do("publish", write(DAILY))
    span = "daily", "--from", "2020-01-01", "--to", "2020-01-02"
    for more in ("--plan", "--yes", "--yes"):
        do("backfill", *span, more)
    do("runs", "--workflow", "daily")
    do("show", "last:daily", "cell", "--item", "0.1")


def governing(do):
    do("account", "create", "shop", "--secret", "API_KEY", "--host", "billing.example.com")
    do("account", "create", "shop", code=2)
    for words in ("disable shop", "list", "enable shop"):
        do("account", *words.split())


def sending_files(do):
    content = bytes(range(256)) * 9000
    Path("scan.bin").write_bytes(content)
    do("publish", write(FILES, "files.yaml"))
    do("run", "files", "-i", "scan=absent.bin", code=2)
    write("a", "a é.txt"), write("", "b.txt")
    do("run", "files", "-i", "scan=scan.bin", "-i", "more=a é.txt", "-i", "more=b.txt")
    do("artifacts", "last")
    do("artifacts", "last", "copy", "copy.bn", "-o", "saved", code=2)
    do("artifacts", "last", "copy", "copy.bin", "-o", "saved")
    assert Path("saved").read_bytes() == content
    do("rerun", "last", "-i", "scan=a é.txt", "--yes")
    assert do("artifacts", "last", "copy", "copy.bin", "-o", "-") == "a"


def publishing(do):
    do("publish", write(MASKED))
    assert "4111" not in do("run", "masked")
    assert "4111" in do("run", "masked", "--reveal")
    do("publish", write(MASKED.replace("succeeded", "failed")), code=1)
    do("test", "masked@2", code=1)
    do("publish", "masked", code=2)
    do("publish", write(MASKED.replace("1111", "2222")), "-m", "New")
    do("publish", "masked@1")
    do("publish", write(PAYING, "paying.yaml"))
    for words in (
        "workflows",
        "versions masked",
        "disable paying",
        "triggers",
        "enable paying",
        "backtest masked",
    ):
        do(*words.split())
    do("delete", "workflow", "masked", "--yes")
    do("run", "masked", code=2)
    do("audit", "--workflow", "masked")


def deploying(do):
    do("init", "--project")
    do("check")
    do("publish", "--plan")
    do("publish")
    write("echo Changed", "flows/greet.sh")
    write(GATED.replace("250}}", "'${{ secrets.ABSENT }}'}}"), "flows/gated.yaml")
    do("publish", "-m", "Second")
    assert do("run", "hello") == "Changed\n"
    do("diff", "hello", "1", "2")
    do("publish", "hello@1")
    Path("flows/gated.yaml").unlink()
    do("publish", "--plan", "--delete-missing")
    do("publish", "--target", "prod", code=2)
    do("backtest", "flows/hello.yaml")
    do("run", "flows/hello.yaml", "--target", "prod", "--test")
    shutil.rmtree("flows")
    assert do("run", "hello") == "Hello from dev, world!\n"


def confining(do):
    write("{name: plain, project: shop, steps: [{id: a, set: 1}]}", "plain.yaml")
    do("publish", "plain.yaml")
    do("account", "list")
    do("account", "create", "shop", "--secret", "SHOP_*", "--host", "10.0.0.0/8")
    do("account", "create", "shop", code=2)
    do("account", "disable", "shop")
    do("run", "plain", code=2)
    do("account", "enable", "shop")
    do("run", "plain")


STORIES = [
    confining,
    deploying,
    starting,
    looking,
    deciding,
    stopping,
    repairing,
    undoing,
    backfilling,
    governing,
    sending_files,
    publishing,
]


def comparable(text):
    """Without what differs between any two runs: ids, times, and the padding that they cause."""
    text = re.sub(r"\b[0-9a-z]{10}\b|--doubt \w+", "ID", text)
    text = re.sub(r"\d\d:\d\d(:\d\d(\.\d+)?)?", "TIME", text)
    return " ".join(re.sub(r"<?\b[\d.]+ ?(ms|s)\b( ago)?|just now", "SPAN", text).split())


def tell(story, env):
    """The transcript of a story, in an empty folder of the same name each time."""
    for each in Path().iterdir():
        shutil.rmtree(each) if each.is_dir() else each.unlink()
    told = []

    def do(*words, code=0, compare=True):
        result = CliRunner(env=env).invoke(whyflow_cli.main, words, catch_exceptions=False)
        assert result.exit_code == code, result.output
        if compare:
            told.append(f"{words[0]}: {comparable(result.stdout)} stderr: {comparable(result.stderr)}")
        return result.stdout

    story(do)
    return told


@pytest.mark.parametrize("story", STORIES)
def test_a_server_gives_the_same_output_and_exit_codes(story, home, tmp_path):
    local = tell(story, {})
    shutil.rmtree(home)
    with Server(tmp_path / "server") as server:
        remote = tell(story, {"WHYFLOW_SERVER": server.url, "WHYFLOW_TOKEN": server.token()})
    for ours, theirs in zip(local, remote, strict=True):
        assert theirs == ours, f"\nlocal:  {ours}\nserver: {theirs}"
    assert not home.exists()
