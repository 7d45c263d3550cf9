"""A project goes from a checkout to two real workers, which have nothing but the database in common."""

import contextlib
import shutil

from tests.checkouts import Checkout
from tests.processes import Site
from tests.waiting import until

# Each run waits for one on the other worker, so that both are sure to take part.
SCRIPT = """
touch "$MEETING/$(basename "$WHYFLOW_HOME")"
until [ -e "$MEETING/one" ] && [ -e "$MEETING/two" ]; do sleep 0.02; done
echo "WORD $STAGE $(basename "$WHYFLOW_HOME")"
"""


def test_twenty_workflows_run_without_their_checkout_and_go_back_to_the_old_script(
    tmp_path, postgres_url, monkeypatch
):
    monkeypatch.setenv("MEETING", str(tmp_path))
    origin, names = Checkout(tmp_path / "origin"), [f"flow{number:02}" for number in range(20)]
    for name in names:
        origin.scripted(name)
    with contextlib.closing(Site(tmp_path / "site", postgres_url)) as site:

        def publish(word):
            origin.write("scripts/job.sh", SCRIPT.replace("WORD", word))
            commit = origin.commit()
            origin.git("clone", "--quiet", ".", site.folder / "checkout")
            code, printed = site.command("publish", "checkout", "--target", "prod", home="ci")
            assert code == 0 and commit[:10] in printed, printed
            shutil.rmtree(site.folder / "checkout")

        def outputs(*chosen):
            ids = [site.engine.run(name, detach=True).id for name in chosen]
            until(lambda: all(site.engine.get(each).ended for each in ids))
            return {site.engine.get(each).output for each in ids}

        publish("old")
        shutil.move(origin.root, hidden := tmp_path / "hidden")
        for home in ("one", "two"):
            site.write(f"{home}/settings.yaml", "runs_at_once: 2")
            site.worker(home=home)
        assert outputs(*names) == {"old prod one", "old prod two"}

        origin.root = hidden
        publish("new")
        shutil.rmtree(origin.root)
        assert outputs("flow07") <= {"new prod one", "new prod two"}
        _, printed = site.command("diff", "flow07", "1", "2")
        assert '-echo "old' in printed and '+echo "new' in printed

        assert site.command("publish", "flow07@1")[0] == 0
        assert outputs("flow07") <= {"old prod one", "old prod two"}
        assert outputs("flow08") <= {"new prod one", "new prod two"}
