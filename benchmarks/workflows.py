"""The workflows that are timed. Each gives as its output how many steps, items or polls finished."""

import json


def chain(size):
    first = {"id": "s1", "noop": 0}
    rest = [{"id": f"s{n + 1}", "noop": f"${{{{ steps.s{n}.output.i }}}}"} for n in range(1, size)]
    return {"name": "chain", "steps": [first, *rest], "output": f"${{{{ steps.s{size}.output.i }}}}"}


def loop(size):
    step = {"id": "each", "for_each": "inputs.items", "parallel": 64, "noop": "${{ item }}"}
    inputs = {"items": {"type": "array"}}
    return {
        "name": "loop",
        "inputs": inputs,
        "steps": [step],
        "output": "${{ length(steps.each.output[?ok]) }}",
    }


def groups(size):
    steps = [
        {"id": "a", "noop": "${{ item }}"},
        {"id": "b", "noop": "${{ steps.a.output.i }}"},
        {"id": "c", "noop": "${{ steps.b.output.i }}"},
    ]
    group = {"id": "each", "for_each": "inputs.items", "parallel": 64, "steps": steps}
    return loop(size) | {
        "name": "groups",
        "steps": [group],
        "output": "${{ length(steps.each.output[?c.ok]) }}",
    }


def bash(size):
    steps = [{"id": f"s{n}", "bash": "true"} for n in range(size)]
    return {"name": "scripts", "steps": steps, "output": size}


def polls(size):
    repeat = {"until": f"output.i == {size}", "every": "0s", "max": size}
    step = {"id": "poll", "noop": "${{ not_null(previous.i, 0) }}", "repeat": repeat}
    return {"name": "polls", "steps": [step], "output": "${{ steps.poll.output.i }}"}


def masked(size):
    """Each item adds a value to those that are hidden, and brings a text that is searched for all of them."""
    value = {"pin": "pin-${{ item }}-of-a-customer", "note": "Nothing to hide in note ${{ item }}."}
    step = {"id": "each", "for_each": "inputs.items", "set": value, "mask": {"fields": ["pin"]}}
    inputs = {"items": {"type": "array"}}
    return {"name": "masked", "inputs": inputs, "steps": [step], "output": "${{ length(steps.each.output) }}"}


def write(folder, shape, size):
    """Save a workflow. Returns its path and its inputs."""
    workflow, path = shape(size), folder / f"{shape.__name__}-{size}.yaml"
    path.write_text(json.dumps(workflow, indent=1))
    return path, {"items": list(range(size))} if "inputs" in workflow else {}


def install_noop(folder):
    """Make the plugin an installed one for a command that is given the variables that this returns."""
    metadata = folder / "whyflow_noop-1.dist-info"
    metadata.mkdir(parents=True, exist_ok=True)
    (metadata / "METADATA").write_text("Name: whyflow-noop\nVersion: 1\n")
    (metadata / "entry_points.txt").write_text("[whyflow]\nnoop = benchmarks.noop\n")
    return {"PYTHONPATH": f"{folder}:."}
