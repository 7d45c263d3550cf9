"""The example, live, with scripted agents in the place of its connections."""

import json
import re
import shutil

from tests.environments import ROOT
from tests.plugins.coder.support import commit_all, git


def mend(expression):
    return ["run", f"sed -i 's|return .*|return {expression}|' prices.py"], ["say", "Mended."], ["end"]


def review(accepted, comments):
    return ["say", json.dumps({"accepted": accepted, "comments": comments})], ["end"]


def test_it_takes_a_failing_test_to_a_reviewed_patch_and_an_approval(shop):
    commit_all(repository := shutil.copytree(ROOT / "examples/fix", shop.folder / "shop"))
    right = "sum(prices) * (100 - discount_percent) / 100"
    connections = {
        "author": shop.connection([*mend(0), *mend(180), *mend(right)]),
        "reviewer": shop.connection([*review(False, "It is hard-coded."), *review(True, "Good.")]),
    }
    text = (ROOT / "examples/fix.yaml").read_text()
    text = re.sub(
        r"(?s)\nconnections:.*?\n\n", lambda _: f"\nconnections: {json.dumps(connections)}\n\n", text
    )
    test = f"{connections['author']['command'][0]} -B check_prices.py"
    text = text.replace(
        "        effect: read\n",
        f"        effect: read\n        sandbox: {{read: {connections['author']['read']}}}\n",
        1,
    )
    run = shop.run(text, {"repository": str(repository), "test": test})
    assert run.status == "waiting", run.failure
    assert right in json.dumps(shop.engine.pending())
    run = shop.engine.approve(run.id)
    told = [text for _, text in shop.prompts(run)]
    assert "should be 180" in told[1] and "hard-coded" in told[3] and shop.sessions(run) == 2
    (shop.folder / "p").write_bytes(shop.artifacts(run, "fix")["changes.patch"])
    git(repository, "apply", "../p")
    assert right in (repository / "prices.py").read_text()
