"""Plays seeds, judges them, and counts what struck."""

import hashlib
import json
from collections import Counter

from tests.simulator import oracle
from tests.simulator.bounds import bounded
from tests.simulator.generator import generate
from tests.simulator.scheduler import Runaway
from tests.simulator.shrinker import shrink
from tests.simulator.simulation import play

_TABLES = "SELECT tablename FROM pg_tables WHERE schemaname = 'whyflow' AND tablename <> 'schema_version'"


def examine(scenario, url=None):
    """Its trace, and the violations in that."""
    if url:
        _empty(url)
    try:
        with bounded():
            trace = play(scenario, url)
            return trace, oracle.judge(scenario, trace)
    except Runaway as runaway:
        return runaway.trace, [("runaway", str(runaway))]


def _empty(url):
    import psycopg

    with psycopg.connect(url, autocommit=True) as connection:
        for (table,) in connection.execute(_TABLES).fetchall():
            connection.execute(f"DELETE FROM whyflow.{table}")


def smallest(scenario, violation, url=None):
    return shrink(scenario, lambda each: violation in dict(examine(each, url)[1]))


def result(seed, url=None, orders=1):
    """With more `orders`, its threads take their turns in other ways until a violation shows."""
    for order in range(orders):
        scenario = generate(seed) | {"seed": seed + order}
        trace, violations = examine(scenario, url)
        if violations:
            break
    return {
        "seed": seed,
        "store": "postgres" if url else "sqlite",
        "violations": violations,
        "digest": hashlib.sha256(json.dumps(trace).encode()).hexdigest(),
        **_counts(scenario, trace),
    }


def _counts(scenario, trace):
    """An act counts unless it was refused. Those that people make to bring the runs to an end don't."""
    end = next((at for at, entry in enumerate(trace) if entry["type"] == "standing"), len(trace))
    refusals = {entry["act"]: entry["code"] for entry in trace if entry["type"] == "refused"}
    struck = [
        each for at, each in enumerate(trace[:end]) if each["type"] in ("fault", "act") and at not in refusals
    ]
    return {
        "struck": Counter(each["kind"] for each in struck),
        "mid_write": Counter(each["kind"] for each in struck if each["mid_write"]),
        "refusals": Counter(refusals.values()),
        "points": Counter(each["at"] for each in struck if each["type"] == "fault"),
        "features": Counter(_features(scenario, trace)),
    }


def _features(scenario, trace):
    """Those of the steps that made a write or asked a person, or whose child did."""
    shown = [entry["shown"] for entry in trace if "shown" in entry]
    reached = {entry["step"] for entry in (*shown, *trace) if "step" in entry}
    paths = " ".join(entry["inputs"]["path"] for entry in trace if entry["type"] == "born")
    yield from {entry["type"] for entry in trace} & {"opened", "invited", "alerted"}
    yield from {"by_link" for entry in trace if entry.get("link")}
    yield from {f"{each['kind']}:{each['reason']}" for each in shown if each["reason"]}
    for name, workflow in scenario["workflows"].items():
        steps = [step for step in workflow["steps"] if step["id"] in reached or step["id"] in paths]
        yield from (each for step in steps for each in (step["kind"], *step.keys() - {"id", "kind"}))
        yield from [f"workflow:{each}" for each in (name, *workflow.keys() - {"steps", "undo"}) if steps]
        yield from ["undo"] * (f"undo_{name}" in reached)
