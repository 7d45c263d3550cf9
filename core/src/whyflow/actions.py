"""Actions, and the one place where they are worded as commands of the command line."""

from __future__ import annotations

import shlex
from collections.abc import Iterable

from whyflow import reports
from whyflow.items import Item, of_path, path_of
from whyflow.values import Json

_VERBS = {"delete": "delete run", "enable_account": "account enable"}
_OPTIONS = {
    "cause": "--cause",
    "item": "--item",
    "doubt": "--doubt",
    "from_step": "--from",
    "version": "--version",
}


def on(kind: reports.ActionKind, run: str) -> reports.Action:
    return {"kind": kind, "run": run}


def retrying(run: str, from_step: str | None = None, version: str | None = None) -> reports.Action:
    return {"kind": "retry", "run": run, "from_step": from_step, "version": version}


def resolving(run: str, step: str, item: Item, choice: str, doubt: str | None = None) -> reports.Action:
    return {
        "kind": "resolve",
        "run": run,
        "step": step,
        "item": of_path(path_of(item)),
        "doubt": doubt,
        "choice": choice,
    }


def undoing(run: str, *, pending: bool = False) -> reports.Action:
    return {"kind": "undo", "run": run, "pending": pending}


def enabling_account(project: str) -> reports.Action:
    return {"kind": "enable_account", "project": project}


def amending(**options: list[Json]) -> reports.Action:
    return {"kind": "amend", "options": options}


def command_text(action: reports.Action) -> str:
    """What to type for an action, such as `whyflow retry 7k2m9x4q1p --from pay`."""
    kind = action["kind"]
    targets = (action.get("run"), action.get("step"), action.get("workflow"), action.get("path"))
    words = ["whyflow", _VERBS.get(kind, kind), *(shlex.quote(each) for each in targets if each)]
    words += [f"{flag} {value}" for name, flag in _OPTIONS.items() if (value := action.get(name)) is not None]
    words += [f"--{action['choice']}"] if "choice" in action else []
    words += [f"--label {label}" for label in action.get("labels", ())]
    words += ["--stopped"] if action.get("stopped") else []
    words += _event_words(action) if kind == "emit" else []
    words += [shlex.quote(action["project"] or "PROJECT")] if kind == "enable_account" else []
    words += ["--pending"] if action.get("pending") else []
    words += ["--value JSON"] if kind == "answer" else []
    return " ".join(words)


def _event_words(action: reports.Action) -> list[str]:
    key, project = action.get("key") or "KEY", action.get("project")
    options = [*(["--project", shlex.quote(project)] if project else []), "--data JSON"]
    return [*options, "--", shlex.quote(key)] if key.startswith("-") else [shlex.quote(key), *options]


def next_steps(actions: Iterable[reports.Action]) -> reports.NextSteps:
    """The `actions` and `commands` of a report, each once."""
    worded = {command_text(each): each for each in actions}
    return {"actions": list(worded.values()), "commands": list(worded)}
