import re
import subprocess
import sys

from tests.environments import ROOT, call

DEMO = ROOT / "examples/demo.py"


def test_the_demo_tells_its_story_twice_and_leaves_the_users_home_alone(tmp_path, monkeypatch):
    monkeypatch.setenv("WHYFLOW_HOME", str(tmp_path / "own"))
    monkeypatch.setenv("WHYFLOW_DATABASE", str(tmp_path / "own.db"))
    story = [
        "pay started",
        "$ kill -9",
        "pay waits for a person to say whether its write to billing arrived",
        "1 refund: 250 EUR for INV-1.",
        "Did you mean customer?",
        "pay reused its result",
        "1 refund: 250 EUR for INV-1.",
        "refund: 2 runs played",
        "would now ask for approval at review",
        "2 refunds: 250 EUR for INV-1, 640 EUR for INV-4.",
    ]
    for _ in range(2):
        printed = subprocess.check_output(
            [sys.executable, "-B", DEMO], cwd=tmp_path, stderr=subprocess.STDOUT, text=True, timeout=300
        )
        assert re.search(".*".join(map(re.escape, story)), printed, re.DOTALL), printed
    assert [each.name for each in tmp_path.iterdir() if each.name.startswith(("own", ".demo"))] == [".demo"]


def test_the_demo_empties_no_folder_but_its_own(tmp_path):
    (tmp_path / "notes.txt").write_text("Mine")
    done = subprocess.run([sys.executable, "-B", DEMO, tmp_path], capture_output=True, text=True, check=False)
    assert done.returncode == 1 and "the demo didn't make it" in done.stderr
    assert (tmp_path / "notes.txt").read_text() == "Mine"


def test_make_demo_runs_it():
    assert "python examples/demo.py" in call("make", "--dry-run", "demo", cwd=ROOT).stdout
