"""A scenario's workflows as whyflow reads them."""

import json

from tests.simulator import schedules
from tests.simulator.coder_steps import CONNECTION, coder_node
from tests.simulator.groups import item_template, nest, repeats

_INPUTS = {
    "path": {"type": "string", "default": ""},
    "order": {"type": "string", "default": "A"},
    "amount": {"type": "integer", "default": 10},
    "go": {"type": "boolean", "default": True},
}
_AS_THEY_ARE = ("needs", "else_of", "on_error", "parallel", "on_item_error", "on_key_conflict")
_CONNECTIONS = {"shop": {"type": "shop"}}
_MAIL = {name: {"type": "mail", "person": name} for name in ("ada", "bob")}
_APPROVERS = ["ada", "bob", "cy", "di", "eve", "someone"]
_MODEL = {"model": {"type": "openai", "api_key": "unused", "model": "scripted"}}


def write(folder, name, workflow, edition=0):
    """An `edition` after the first changes what the last step sends, and nothing else."""
    path = folder / f"{name}.json"
    path.write_text(json.dumps(document(name, workflow, edition)))
    return path


def document(name, workflow, edition=0):
    steps = workflow["steps"]
    has_agent = any(step["kind"] == "agent" for step in steps)
    has_mail = "alerts" in workflow or any("links" in step for step in steps)
    made = {
        "name": name,
        "inputs": _INPUTS,
        "connections": _CONNECTIONS | (_MODEL if has_agent else {}) | (_MAIL if has_mail else {}),
        "steps": nest(steps, lambda step: _step(step, edition if step is steps[-1] else 0)),
    }
    if any(step["kind"] == "coder" for step in steps):
        made["connections"] |= CONNECTION
    if workflow.get("undo"):
        undo = _step({"id": f"undo_{name}", "kind": "pay"}, 0)
        made["finally"] = [undo | {"if": "run.status != 'succeeded'"}]
    if "undo_on_failure" in workflow:
        made["undo_on_failure"] = True
    if "alerts" in workflow:
        made["alerts"] = [{"connection": "ada"}]
    if "project" in workflow:
        made["project"] = workflow["project"]
    if "concurrency" in workflow:
        made["concurrency"] = workflow["concurrency"]
    if "concurrency" in workflow and "concurrency_key" in workflow:
        made["concurrency"] = {"limit": workflow["concurrency"], "key": "inputs.order"}
    if "schedule" in workflow:
        made |= schedules.keys_of(workflow)
    if "runs_on" in workflow:
        made["runs_on"] = ["gpu"]
    if "rate" in workflow:
        made["connections"]["shop"] = made["connections"]["shop"] | {"rate": f"{workflow['rate']}/s"}
    if "at_once" in workflow:
        made["connections"]["shop"] = made["connections"]["shop"] | {"at_once": workflow["at_once"]}
    if "timeout" in workflow:
        made["timeout"] = f"{workflow['timeout']}s"
    return made


def _step(step, edition):
    made = {"id": step["id"]} | _NODES[step["kind"]](step, _data(step, edition))
    made |= {key: step[key] for key in _AS_THEY_ARE if key in step}
    if condition := _condition(step):
        made["if"] = condition
    if "items" in step:
        made["for_each"] = f"`{list(range(step['items']))}`"
    elif "loops_over" in step:
        made["for_each"] = f"[steps.{step['loops_over']}.output]"
    else:
        made = {key: value for key, value in made.items() if key not in ("parallel", "on_item_error")}
    if "retry" in step:
        made["retry"] = {"attempts": step["retry"], "delay": "200ms"}
    if "timeout" in step:
        made["timeout"] = f"{step['timeout']}s"
    if "repeat" in step:
        made["repeat"] = {"until": "not_null(output.round, `2`) >= `2`", "every": "100ms", "max": 3}
    made |= _companions(step)
    if "key" not in step:
        made.pop("on_key_conflict", None)
    else:
        made["idempotency_key"] = f"{step['id']}:${{{{ inputs.order }}}}:{_path(step)}"
    return made


def _companions(step):
    made, verify = {}, {"look": None, "happened": "output != null", "look_for": "1s"}
    if "verify" in step:
        made["verify"] = verify | ({"resend_after": "500ms"} if step["verify"] == "resends" else {})
        made["timeout"] = f"{step.get('timeout', 5)}s"
    if way := step.get("undoable"):
        data = {"round": _data(step, 0)["round"]} if "repeat" in step or repeats(step) else {}
        made["undo"] = {"cancel": data} | ({"verify": verify} if way == "verified" else {})
        if way == "idempotent":
            retry = {"attempts": 2, "delay": "200ms"}
            made["undo"] = {"cancel": data | {"safe": True}, "effect": way, "retry": retry}
    return made


def _condition(step):
    """One at most, in this order. The oracle knows which of them count as a waiver."""
    if "when" in step:
        return "inputs.go" if step["when"] == "yes" else "!inputs.go"
    if "handles" in step:
        return f"steps.{step['handles']}.status == 'failed'"
    return f"steps.{step['if_reads']}.output != 'never'" if "if_reads" in step else None


def _path(step):
    item = item_template(step, "items" in step)
    return f"${{{{ inputs.path }}}}/{step['id']}" + (f"[{item}]" if item else "")


def _data(step, edition):
    data = {"amount": "${{ inputs.amount }}"} | ({"edition": edition} if edition else {})
    if "reads" in step:
        data["read"] = f"${{{{ steps.{step['reads']}.output }}}}"
    if "logs" in step:
        data["logged"] = f"${{{{ steps.{step['logs']}.status }}}}"
    if "verify" in step:
        data["in_time"] = True
    if "notifies" in step:
        data["notify"] = f"${{{{ run.callbacks.{step['notifies']} }}}}"
    if "keeps" in step:
        data["keeps"] = True
    if "repeat" in step:
        data["round"] = "${{ not_null(previous.round, `0`) }}"
    elif group := repeats(step):
        data["round"] = f"${{{{ not_null(steps.{group['id']}.previous, `0`) }}}}"
    return data


def _inputs(step, suffix=""):
    return {"path": _path(step) + suffix, "order": "${{ inputs.order }}", "amount": "${{ inputs.amount }}"}


def _gate(step, data):
    config = {"title": "Go on?", "details": data}
    if "expires" in step:
        config["expires"] = f"{step['expires']}s"
    if "quorum" in step:
        config |= {"quorum": step["quorum"], "approvers": _APPROVERS}
    if "others_only" in step:
        config["self_approval"] = False
    if "links" in step:
        item = item_template(step, "items" in step or "loops_over" in step) or "-"
        config |= {"notify": list(_MAIL), "title": f"${{{{ run.id }}}} {step['id']} {item}"}
    return {"approval": config}


def _receive(step, _):
    config = {"expires": f"{int(step['expires'] * 1000)}ms"} if "expires" in step else {}
    if "named" in step or "giver" not in step:
        config["key"] = f"${{{{ inputs.order }}}}:{_path(step)}"
    return {"receive": config, "mock": {"round": 2}}


def _child(step, _):
    which = {"name": step["child"]} if "by_name" in step else {"file": f"{step['child']}.json"}
    return {"workflow": which | {"inputs": _inputs(step)}}


def _agent(step, _):
    calls = [
        [f"shop__{name}", {"call": number, "amount": "${{ inputs.amount }}"}]
        if name in ("pay", "put")
        else [name, _inputs(step, f".{number}")]
        for number, name in enumerate(step["calls"])
    ]
    prompt = json.dumps(calls).replace('"${{ inputs.amount }}"', "${{ inputs.amount }}")
    agents = [f"{name}.json" for name in sorted(set(step["calls"]) - {"pay", "put"})]
    config = {"connection": "model", "prompt": prompt, "tools": ["shop.*"], "agents": agents}
    return {"agent": config | ({} if "asks" in step else {"needs_approval": []})}


_NODES = {
    "pay": lambda _, data: {"tool": {"name": "shop.pay", "args": data}, "mock": {"round": 2}},
    "put": lambda _, data: {"tool": {"name": "shop.put", "args": data}, "mock": {"round": 2}},
    "script": lambda _, data: {"script": data, "mock": {"round": 2}},
    "commit": lambda _, data: {"commit": data, "mock": {"round": 2}},
    "set": lambda _, data: {"set": data},
    "wait": lambda *_: {"wait": "500ms"},
    "gate": _gate,
    "receive": _receive,
    "child": _child,
    "agent": _agent,
    "coder": lambda step, _: coder_node(step, _path(step)),
}
