from pathlib import Path

DEPLOY = Path(__file__).parents[3] / "examples" / "deploy.yaml"


def deploy(bench, version, **inputs):
    inputs |= {"version": version, "target": str(bench.folder)}
    return bench.engine.run(bench.engine.load(DEPLOY), inputs=inputs)


def served(bench, server):
    page = bench.folder / server / "current" / "index.html"
    return page.read_text().strip() if page.exists() else None


def test_a_release_goes_live_and_a_broken_one_is_rolled_back(bench):
    run = deploy(bench, "1.0")
    assert (run.status, served(bench, "production")) == ("waiting", None)
    assert bench.engine.approve(run.id, by="ada").output == {
        "live": "1.0",
        "replaced": "",
        "approved_by": "ada",
    }
    assert served(bench, "production") == "<h1>Version 1.0</h1>"

    run = bench.engine.approve(deploy(bench, "2.0", break_in="production").id)
    assert (run.status, run.failure["step"]) == ("failed", "production_broken")
    assert served(bench, "staging") == "<h1>Version 2.0</h1>"
    assert served(bench, "production") == "<h1>Version 1.0</h1>"
    assert (bench.folder / "production" / "health").read_text() == "healthy\n"


def test_a_release_that_breaks_staging_asks_nobody(bench):
    run = deploy(bench, "1.0", break_in="staging")
    assert (run.status, run.failure["step"], served(bench, "production")) == (
        "failed",
        "staging_broken",
        None,
    )


def test_its_own_tests_pass(bench):
    assert [case["mismatches"] for case in bench.engine.test(bench.engine.load(DEPLOY))] == [[]] * 4
