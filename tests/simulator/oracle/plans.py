"""A plan foretells what is sent."""

import itertools

from tests.simulator.oracle.writes import released

_PROMISE = "No write is sent again."


def _planned(history):
    return [write for write in history.sent if write.run.plan is not None]


def _known(write, plan):
    """Whether it was over before the plan was made, so that the plan could tell of it."""
    return any(at < plan["since"] for at, _ in write.recorded)


def _first_in_tree(history, write):
    return not any(each.run.top is write.run.top for each in history.earlier(write))


def repeats_are_named(history):
    for write in _planned(history):
        plan, earlier = write.run.plan, history.earlier(write)
        if not (earlier and _first_in_tree(history, write) and _known(earlier[-1], plan)):
            continue
        if released(history, write, earlier[-1]) or _overtaken(history, write):
            continue
        if not earlier[-1].arrived and _had_its_key_taken(history, write):
            continue
        rows = [*plan["writes"], *(plan["failed_writes"] or ())]
        named = any(each.is_named(row) for each in (*earlier, *_unsent(history, write)) for row in rows)
        if _PROMISE in plan["lines"]:
            yield "promise_broken", f"{write} repeats {earlier[-1]} after the words: {_PROMISE}"
        elif not (named or any(row["state"] == "unknown" for row in rows)):
            yield "not_foretold", f"{write} repeats {earlier[-1]}, which its plan did not name."


def _unsent(history, write):
    """Related writes at its place whose senders died first. A plan knows them only as writes in doubt."""
    alike = (each for each in history.writes if (each.run.job, each.place) == (write.run.job, write.place))
    return [each for each in alike if not each.sent and history.earlier(write)[-1].at < each.at < write.at]


def _had_its_key_taken(history, write):
    """Whether another write had its business key as the plan was made, and failed only later."""
    plan = write.run.plan
    others = (each for each in history.writes if each.key == write.key and each.at < plan["seen"])
    return "key" in write.step and any(
        at > plan["since"] and state == "failed" for each in others for at, state in each.recorded
    )


def _overtaken(history, write):
    """Whether people have since changed what the plan was made from, in a way that lets the write go."""
    since = write.run.plan["since"]
    steps = [history.step(run.parent, run.place_in_parent[0]) for run in write.run.ancestry if run.parent]
    keyed = any("key" in step for step in (write.step, *steps))
    for act in history.landed("forget", "resolve_fail", "resolve_resend", before=write.at):
        # A run that has not ended may not have taken in an earlier decision yet, and the plan warns of it.
        warning = f"Run {act.facts.get('shown', {}).get('run')} has not ended."
        if keyed and (
            act.landed > since or any(each.startswith(warning) for each in write.run.plan["lines"])
        ):
            return True
    return write.run.top.act.facts["consent"] == "blind" and write.run.top.at > write.run.plan["seen"] + 1


def reused_steps_rest(history):
    for write in _planned(history):
        name = write.place.removeprefix(write.run.top.path).split("/")[1].split("[")[0].split(".")[0]
        is_stale = _version_may_differ(history, write) or _undone_before_it_began(history, write.run.top)
        if name in write.run.plan["reused"] and not is_stale:
            yield "reused_step_ran", f"{write} was sent, though its plan said that {name} is reused."


def _undone_before_it_began(history, run):
    """Then its plan was out of date, and consent to anything let it start with a new one."""
    undos = (act for act in history.acts.values() if act.kind == "undo")
    return any(run.plan["since"] <= act.at < run.at for act in undos)


def _version_may_differ(history, write):
    publishes = history.landed("publish", "publish_project", "go_back", before=write.at)
    return any(act.landed > write.run.plan["since"] for act in publishes)


def consent_is_asked(history):
    for run in history.runs.values():
        if run.parent or run.plan is None or run.act.facts["consent"] != "none":
            continue
        # With nothing in between, a write that was done when the plan was shown still is.
        repeats = any(row["state"] == "done" for row in run.plan["writes"])
        if repeats and run.at == run.plan["since"] + 1:
            yield "consent_skipped", f"Run {run.id} started without the consent that its plan asked for."


def supplied_steps_rest(history):
    for write in _planned(history):
        if write.place.removeprefix("/") in write.run.top.act.facts.get("options", {}).get("outputs", ()):
            yield "reused_step_ran", f"{write} was sent, though its output was supplied."


def a_group_retries_each_run_once(history):
    """Also when two people retry the group at the same time."""
    made = [run for run in history.runs.values() if not run.parent and "plans" in run.act.facts]
    for first, second in itertools.combinations(made, 2):
        if first.plan["run"] == second.plan["run"] and second.act.at < first.at and first.id in history.last:
            yield "retried_twice", f"Runs {first.id} and {second.id} both retry {first.plan['run']}."


CHECKS = (
    repeats_are_named,
    reused_steps_rest,
    consent_is_asked,
    supplied_steps_rest,
    a_group_retries_each_run_once,
)
