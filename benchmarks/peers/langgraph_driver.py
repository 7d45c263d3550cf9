"""Time one workload on LangGraph with its SQLite checkpoints, and print one line of JSON.

    python langgraph_driver.py WORKLOAD SIZE FOLDER

The time leaves out imports, opening the database, compiling the graph and a warm-up with the size 3.
`command` is timed from outside. A long chain is one node in a cycle, since a line of nodes is slower.
"""

import json
import operator
import os
import subprocess
import sys
import time
import uuid
from pathlib import Path
from typing import Annotated, TypedDict

import together
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import END, START, StateGraph
from langgraph.types import Send


class State(TypedDict):
    done: Annotated[int, operator.add]
    output: Annotated[dict, lambda _, new: new]


def noop(state):
    return {"done": 1, "output": {"i": state["done"] + 1, "ok": True}}


def script(state):
    subprocess.run(["bash", "-c", "true"], capture_output=True, check=True)
    return noop(state)


def cycle(size, step):
    graph = StateGraph(State).add_node("step", step).add_edge(START, "step")
    return graph.add_conditional_edges("step", lambda state: "step" if state["done"] < size else END)


def line(size):
    return StateGraph(State).add_sequence([(f"s{n}", noop) for n in range(size)]).add_edge(START, "s0")


def loop(size):
    graph = StateGraph(State).add_node("item", noop)
    return graph.add_conditional_edges(START, lambda _: [Send("item", {"done": n}) for n in range(size)])


GRAPHS = {
    "chain": lambda size: cycle(size, noop),
    "many": lambda _: line(3),
    "crowd": lambda _: line(3),
    "loop": loop,
    "bash": lambda size: cycle(size, script),
    "command": line,
}


def run(app):
    """With "sync", a step's checkpoint is on disk before the next step starts."""
    config = {"configurable": {"thread_id": uuid.uuid4().hex}, "recursion_limit": 1_000_000}
    return app.invoke({"done": 0}, config, durability="sync")["done"]


def prepare(saver, workload, size):
    """What does the timed work, and returns how many steps, items or runs finished."""
    app = GRAPHS[workload](size).compile(saver)
    if workload == "crowd":
        return lambda: together.at_once(lambda: run(app), size).count(3)
    return lambda: sum(run(app) == 3 for _ in range(size)) if workload == "many" else run(app)


def main(workload, size, folder):
    os.environ.update(LANGSMITH_TRACING_V2="false", LANGSMITH_TRACING="false")
    Path(folder).mkdir(parents=True, exist_ok=True)
    with SqliteSaver.from_conn_string(f"{folder}/langgraph.db") as saver:
        if workload != "command":
            prepare(saver, workload, 3)()
        work = prepare(saver, workload, int(size))
        began = time.perf_counter()
        finished = work()
        seconds = time.perf_counter() - began
    if finished != int(size):
        sys.exit(f"{finished} of {size} finished.")
    print(json.dumps({"seconds": seconds}))


if __name__ == "__main__":
    main(*sys.argv[1:])
