"""Real workers that share a connection: benchmarks/sharing.py in small, and a holder that is killed."""

import contextlib

from benchmarks.cluster import World
from benchmarks.sharing import trial, two_workers
from tests.processes import Site
from tests.waiting import until

FLOW = """
    name: flow
    runs_on: [LABEL]
    connections:
      api: {type: http, base_url: "URL", at_once: 1}
    steps:
      - {id: post, http: {connection: api, method: POST, path: /, json: [LABEL]}}
"""


def test_runs_on_two_workers_keep_to_a_rate_and_also_succeed_without_one(postgres_url):
    with two_workers(postgres_url) as (engine, folder):
        limited, free = (
            trial(engine, folder, runs=4, requests=6, allowed=10, rate=rate) for rate in (True, False)
        )
    for each in (limited, free):
        assert (each["runs succeeded"], each["requests taken"], each["of them different"]) == (4, 24, 24)
    assert limited["answered 429"] == 0


def test_a_killed_worker_frees_its_place_though_nobody_can_take_over_its_run(tmp_path):
    with contextlib.closing(Site(tmp_path)) as site, World() as api:
        # A server that listens and never answers, until it is put back.
        held, api.process_request = [], lambda request, _: held.append(request)
        doomed, _ = (site.start("serve", "--only", "worker", "--label", label) for label in ("one", "two"))
        holder = site.detach(FLOW.replace("URL", api.url).replace("LABEL", "one"))
        until(lambda: held)
        del api.process_request
        waiter = site.detach(FLOW.replace("URL", api.url).replace("LABEL", "two"))
        until(lambda: site.engine.get(waiter).status == "waiting")
        assert "which allows 1 call at once" in " ".join(site.command("why", waiter)[1].split())
        assert api.arrived == []

        doomed.kill()
        assert site.engine.follow(waiter).status == "succeeded"
        assert api.arrived == [("two",)]
        code, told = site.command("resume", holder)
        assert (code, told.splitlines()[-1].strip()) == (3, "Next: whyflow serve --label one")
        held[0].close()
