"""The simulator's command: `python -m tests.simulator --help`."""

import argparse
import contextlib
import itertools
import json
import multiprocessing
import os
import sys
from collections import Counter, deque
from concurrent.futures import ProcessPoolExecutor

from tests.postgres_server import PostgresServer
from tests.simulator import campaign, telling
from tests.simulator.additions import FIRST_MIXED
from tests.simulator.faults import POINTS
from tests.simulator.generator import generate
from tests.simulator.mutations import MUTATIONS

_COMMAND = "python -m tests.simulator"
_EVERY_POSTGRES_SEED = 20
_SEEDS_AHEAD = 200


def _arguments():
    parser = argparse.ArgumentParser(_COMMAND, description="Look for broken promises in simulated runs.")
    parser.add_argument("--without", choices=MUTATIONS, help="take one of the engine's safeguards out")
    commands = parser.add_subparsers(required=True)
    replay = commands.add_parser("replay", help="play one seed, and shrink it if it fails")
    replay.add_argument("seed", type=int)
    replay.add_argument("--whole", action="store_true", help="don't shrink it")
    replay.add_argument("--violation", help="the one to shrink for; by default the first")
    seeds = commands.add_parser("seeds", help="play seeds, and print a line of JSON for each")
    seeds.add_argument("seeds", type=int, nargs="+")
    seeds.add_argument("--orders", type=int, default=1, help="try so many orders of threads, until one fails")
    for each, command in ((replay, _replay), (seeds, _seeds)):
        each.add_argument("--postgres", action="store_true", help="on a throwaway PostgreSQL server")
        each.set_defaults(command=command)
    find = commands.add_parser("find", help="find a seed that fails --without a safeguard")
    find.add_argument("--first", type=int, default=0, help="the first seed")
    find.set_defaults(command=_find, postgres=False)
    soak = commands.add_parser("soak", help="play seeds until enough has struck, and print the counts")
    soak.add_argument("--struck", type=int, default=100_000, help="faults and actions in all")
    soak.add_argument("--mid-write", type=int, default=10_000, help="faults between admission and record")
    soak.add_argument("--first", type=int, default=FIRST_MIXED, help="the first seed")
    soak.add_argument("--processes", type=int, default=os.cpu_count())
    soak.set_defaults(command=_soak, postgres=True)
    arguments = parser.parse_args()
    if arguments.command is _find and not arguments.without:
        parser.error("find needs --without")
    return arguments


def _seeds(arguments, server):
    url = server and server.new_database()
    for seed in arguments.seeds:
        print(json.dumps(campaign.result(seed, url, arguments.orders)), flush=True)
    return 0


def _replay(arguments, server):
    scenario, url = generate(arguments.seed), server and server.new_database()
    trace, violations = campaign.examine(scenario, url)
    # Each try at shrinking a runaway would run up to the bound.
    if violations and not arguments.whole and "runaway" not in dict(violations):
        scenario = campaign.smallest(scenario, arguments.violation or violations[0][0], url)
        trace, violations = campaign.examine(scenario, url)
    verdict = [f"{name}: {text}" for name, text in dict.fromkeys(violations)] or ["No violation."]
    print(*telling.scenario_lines(scenario), "", *telling.trace_lines(trace), "", *verdict, sep="\n")
    return bool(violations)


def _find(arguments, _):
    wanted = MUTATIONS[arguments.without].violation
    print(
        next(
            seed
            for seed in itertools.count(arguments.first)
            if wanted in dict(campaign.result(seed)["violations"])
        )
    )


def _soak_seed(urls, seed):
    url = None if seed % _EVERY_POSTGRES_SEED else urls[multiprocessing.current_process()._identity[0] - 1]
    try:
        return campaign.result(seed, url)
    except Exception as error:
        found = {"seed": seed, "store": "postgres" if url else "sqlite", "struck": Counter(), "mid_write": {}}
        return found | {"violations": [("simulator_error", repr(error))]}


def _results(arguments, urls):
    """In the order of the seeds. While one takes long, the other processes go on with later ones."""
    pool = ProcessPoolExecutor(arguments.processes, multiprocessing.get_context("fork"))
    futures = (pool.submit(_soak_seed, urls, seed) for seed in itertools.count(arguments.first))
    try:
        ahead = deque(itertools.islice(futures, _SEEDS_AHEAD * arguments.processes))
        for future in futures:
            ahead.append(future)
            yield ahead.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def _soak(arguments, server):
    urls = [server.new_database() for _ in range(arguments.processes)]
    struck, mid_write, by_store, failed = Counter(), Counter(), Counter(), 0
    with contextlib.closing(_results(arguments, urls)) as results:
        for seeds, result in enumerate(results, 1):
            failed += _report(result)
            struck.update(result["struck"])
            mid_write.update(result["mid_write"])
            by_store[result["store"]] += result["struck"].total()
            if seeds % 100:
                continue
            faults = sum(mid_write[kind] for kind in POINTS)
            print(f"{seeds:,} seeds: {struck.total():,} struck, {faults:,} faults mid-write", file=sys.stderr)
            if struck.total() >= arguments.struck and faults >= arguments.mid_write:
                break
    for title, kinds in (("Fault", list(POINTS)), ("Action", sorted(struck.keys() - POINTS.keys()))):
        print(f"\n{title:16}{'Struck':>10}{'Mid-write':>12}")
        for kind in kinds:
            print(f"{kind:16}{struck[kind]:10,}{mid_write[kind]:12,}")
        print(
            f"{'all':16}{sum(struck[each] for each in kinds):10,}{sum(mid_write[each] for each in kinds):12,}"
        )
    print(f"\n{struck.total():,} struck in {seeds:,} seeds, {by_store['postgres']:,} of them on PostgreSQL.")
    print(f"{failed:,} seeds had a violation.")
    return bool(failed)


def _report(result):
    for name, text in dict(result["violations"]).items():
        store = " --postgres" * (result["store"] == "postgres")
        print(f"{name}: {text}\n  {_COMMAND} replay {result['seed']} --violation {name}{store}", flush=True)
    return bool(result["violations"])


def main():
    if os.environ.get("PYTHONHASHSEED") != "0":
        # The order of a set of texts would differ from one process to the next.
        os.execve(sys.executable, [sys.executable, *sys.orig_argv[1:]], os.environ | {"PYTHONHASHSEED": "0"})
    arguments = _arguments()
    if arguments.without:
        MUTATIONS[arguments.without].apply()
    with PostgresServer() if arguments.postgres else contextlib.nullcontext() as server:
        return arguments.command(arguments, server)


sys.exit(main())
