"""The keys of a workflow file and of the settings. Checking and the schema for editors both read this."""

from __future__ import annotations

import contextlib
import re
from typing import Any, get_args

from whyflow import lazy
from whyflow.configs.records import Field, Record
from whyflow.configs.shapes import (
    ANY,
    BOOLEAN,
    NULL,
    TEXT,
    Choice,
    DurationShape,
    Either,
    Inspection,
    ListOf,
    MapOf,
    Number,
    Shape,
    Textual,
)
from whyflow.masking import PRESETS
from whyflow.secrets.patterns import SYNTAX, Pattern, PatternError
from whyflow.times import parse_duration
from whyflow.values import Json, Keys, to_text
from whyflow.workflow.definition import Effect, Rate

_SIZE = lazy.pattern(r"([0-9]{1,15}(?:\.[0-9]{1,9})?) ?(B|[kKMG]i?B)")

_RATE = lazy.pattern(r"([1-9][0-9]{0,8}) ?/ ?([0-9a-z.]{1,20})")
_MOST_LABELS = 20


class Name(Textual):
    """Text of a fixed form, which `rule` puts in words."""

    def __init__(self, pattern: str, rule: str, filler: str = "_") -> None:
        self.pattern, self.rule, self.filler = pattern, rule, filler

    def advice(self, value: Json) -> str:
        return f"Use {self.rule}."

    def _inspect(self, value: Json, path: Keys, found: Inspection) -> Any:
        text = to_text(value)
        if re.fullmatch(self.pattern, text):
            return text
        mended = re.sub(r"[^A-Za-z0-9_]+", self.filler, text).strip(self.filler)
        hint = f"Use {self.rule}" + (f", as in {mended}." if re.fullmatch(self.pattern, mended) else ".")
        return found.add(path, f"{found.name(path)} can't be {text or 'empty'}.", hint, "name_invalid")

    def _schema(self, templates: bool, within: tuple[Shape, ...]) -> Json:
        return {"type": ["string", "number", "boolean"], "pattern": f"^{self.pattern}$"}


class _Pattern(Textual):
    words = "a regular expression"

    def _inspect(self, value: Json, path: Keys, found: Inspection) -> Any:
        try:
            Pattern(text := to_text(value))
        except PatternError as error:
            hint = "Put a backslash before a character that is meant as itself, and use single quotes."
            return found.add(
                path, f"{found.name(path)} is not a regular expression. {error}", f"{hint} {SYNTAX}"
            )
        return text


class _Address(Textual):
    words = "an address"

    def _inspect(self, value: Json, path: Keys, found: Inspection) -> Any:
        if re.fullmatch(r"https?://[^\s/?#@]+(/[^\s?#]*)?", text := to_text(value)):
            return text
        return found.add(path, f"{found.name(path)} must be an address such as https://flows.example.com.")


class _Size(Shape):
    words = "a size"
    example = "512KiB, 32MiB or 1GiB"

    def __init__(self, most_gib: int = 2) -> None:
        self._most_gib = most_gib

    def takes(self, value: Json) -> bool:
        return isinstance(value, str) or type(value) is int

    def _inspect(self, value: Json, path: Keys, found: Inspection) -> Any:
        if not (match := _SIZE.fullmatch(str(value))):
            return found.add(path, f"{found.name(path)} must be a size with a unit.", self.advice(value))
        size = float(match[1]) * (1024 if "i" in match[2] else 1000) ** "BKMG".index(match[2][0].upper())
        if 1024 <= size <= self._most_gib << 30:
            return int(size)
        return found.add(path, f"{found.name(path)} must be between 1KiB and {self._most_gib}GiB.")


class _Rate(Textual):
    words = "a rate"
    example = "5/s, 100/m, 5000/h or 30/10s"

    def _inspect(self, value: Json, path: Keys, found: Inspection) -> Any:
        if match := _RATE.fullmatch(to_text(value)):
            span = match[2] if match[2][0].isdigit() else f"1{match[2]}"
            with contextlib.suppress(ValueError):
                if seconds := parse_duration(span):
                    return Rate(int(match[1]), seconds)
        message = f"{found.name(path)} must be a whole number of calls, a slash and a span of time."
        return found.add(path, message, f"Write it like {self.example}.")


class _Labels(ListOf):
    def _inspect(self, value: Json, path: Keys, found: Inspection) -> Any:
        if len(value) > _MOST_LABELS:
            return found.add(path, f"{found.name(path)} can have at most {_MOST_LABELS} labels.")
        return super()._inspect(value, path, found)


WORKFLOW_NAME = Name(
    "[A-Za-z0-9_][A-Za-z0-9_.-]{0,99}", "up to 100 letters, digits, _, - and ., with no - or . first", "-"
)
STEP_ID = Name("[A-Za-z0-9_]{1,100}", "up to 100 letters, digits and _")
KEY_NAME = Name("[A-Za-z0-9_][A-Za-z0-9_-]{0,99}", "up to 100 letters, digits, _ and -")
PERSON = Name(r"\S(?:.{0,198}\S)?", "a name of up to 200 characters on one line")
_CODE = Name("[a-z][a-z0-9_.]*", "a failure's code, such as timeout")
COUNT = Number(whole=True, least=1, most=1_000_000_000)
_DURATION = DurationShape()
_DEADLINE = DurationShape(positive=True)
_TEXTS = ListOf(TEXT, tuple)
LABEL = Name("[A-Za-z0-9_][A-Za-z0-9_.=-]{0,59}", "up to 60 letters, digits, _, -, . and =", "-")
CONCURRENCY = Record(
    {
        "limit": Field(COUNT, "How many live runs with one key may be under way at once.", required=True),
        "key": Field(TEXT, "An expression on inputs and run, such as inputs.customer."),
    }
)
CONNECTION_LIMITS = {
    "rate": Field(_Rate(), "How many calls all runs together may make in a span of time, such as 5/s."),
    "at_once": Field(COUNT, "How many calls all runs together may have under way."),
}

MASK = Either(
    Record(
        {
            "fields": Field(_TEXTS, "Key names to hide, at any depth and in any letter case."),
            "patterns": Field(ListOf(_Pattern(), tuple), "Regular expressions to hide."),
            "presets": Field(ListOf(Choice(*PRESETS), tuple), "Kinds of personal data to hide."),
            "except": Field(_TEXTS, "Key names that look like those of credentials, and are not."),
        }
    ),
    BOOLEAN,
)
RETRY = Record(
    {
        "attempts": Field(COUNT, "How many attempts to make, the first included.", required=True),
        "delay": Field(_DURATION, "The wait before the second attempt.", default="1s"),
        "backoff": Field(Number(whole=False, least=1, most=1000), "Multiplies each further wait.", default=2),
        "max_delay": Field(_DURATION, "The longest wait.", default="5m"),
    }
)
REPEAT = Record(
    {
        "until": Field(TEXT, "The condition that ends the rounds. It reads output.", required=True),
        "every": Field(_DURATION, "The wait between rounds: 10s, or 0s with collect and in a group."),
        "max": Field(COUNT, "The most rounds: 30, or 1,000 with collect."),
        "collect": Field(TEXT, "An expression for the list to keep from each round's output."),
        "on_max": Field(Choice("fail", "continue"), "After the last round: fail, or go on with its output."),
    }
)
_PATHS = ListOf(Name(r"[^\x00]+", "a path"), tuple, "[out]")
SANDBOX = Record(
    {
        "read": Field(_PATHS, "Files and folders that it may read, from the workflow's folder."),
        "write": Field(_PATHS, "Those that it may also write. A missing one is made as a folder."),
        "network": Field(BOOLEAN, "Whether it may use the network.", default=False),
    }
)
TYPE_HABITS = ("uses", "with", "type")
STEP = Record(
    {
        "id": Field(STEP_ID, "Other steps read this one as steps.ID.", required=True),
        "name": Field(TEXT, "A label for people."),
        "needs": Field(ListOf(TEXT, tuple, "[build, test]"), "Steps that must succeed first."),
        "if": Field(TEXT, "The step runs only when this expression is true."),
        "else_of": Field(TEXT, "The step runs only when that step was skipped by its own if."),
        "for_each": Field(Either(TEXT, ListOf(ANY)), "A list. The step runs once per element."),
        "parallel": Field(COUNT, "How many items run at once.", default=1),
        "on_item_error": Field(
            Choice("stop", "finish", "continue"), "What a failed item does.", default="stop"
        ),
        "repeat": Field(REPEAT, "Runs the step in rounds, for polling and paging."),
        "retry": Field(Either(COUNT, RETRY), "The number of attempts, or their schedule."),
        "timeout": Field(_DEADLINE, "The working time that one attempt may take."),
        "on_error": Field(Choice("fail", "continue"), "Whether a failure ends the run.", default="fail"),
        "effect": Field(Choice(*get_args(Effect)[:4]), "Overrides the node type's effect class."),
        "idempotency_key": Field(TEXT, "A business key: the write is made once per key, across runs."),
        "on_key_conflict": Field(
            Choice("fail", "skip"), "What happens if the key was used with other data.", default="fail"
        ),
        "mask": Field(MASK, "What to hide of the output, or true for all of it."),
        "mock": Field(ANY, "The output in a test run."),
        "sandbox": Field(Either(SANDBOX, BOOLEAN), "Runs its processes apart, with only what this allows."),
        "verify": Field(ANY, "A read that finds out whether its write arrived, if that is in doubt."),
        "undo": Field(ANY, "A node that reverses its write."),
        "undo_on_failure": Field(BOOLEAN, "Undo a group's writes, or an item's, if it doesn't succeed."),
    },
    habits={
        **dict.fromkeys(TYPE_HABITS, "The node type is the key, with its config under it."),
        **dict.fromkeys(("depends_on", "after", "requires", "deps"), "Did you mean needs?"),
        **dict.fromkeys(("when", "condition"), "Did you mean if?"),
        **dict.fromkeys(("loop", "with_items", "matrix"), "Did you mean for_each?"),
        **dict.fromkeys(("continue-on-error", "ignore_errors"), "Write on_error: continue."),
        "description": "A step's label is its name.",
        "else": "Write a second step with else_of: ID.",
    },
)
_OF_BOTH = (
    "id", "name", "needs", "if", "else_of", "for_each", "parallel", "on_item_error", "repeat", "on_error",
    "undo_on_failure",
)  # fmt: skip
GROUP = Record(
    {
        **{key: STEP.fields[key] for key in _OF_BOTH},
        "steps": Field(ListOf(ANY, example="[{id: hello, set: hi}]"), "The group's steps.", required=True),
        "timeout": Field(_DEADLINE, "The deadline of the group, or of each item, waits and rounds included."),
        "output": Field(ANY, "What the group gives, in place of its steps' outputs by id."),
    },
    habits=STEP.habits,
)
VERIFY = Record(
    {
        "happened": Field(TEXT, "True if the write has arrived. It reads output."),
        "output": Field(ANY, "The write's output, if it has arrived. By default, that of the read."),
        "look_for": Field(_DURATION, "How long to look before a person is asked.", default="30s"),
        "resend_after": Field(_DEADLINE, "Send it once more if it hasn't arrived after this long."),
        "timeout": Field(_DEADLINE, "The time that one read may take.", default="1m"),
    }
)
UNDO = Record({key: STEP.fields[key] for key in ("retry", "timeout", "effect", "mask", "mock", "verify")})
_RUN_ENDS = Choice("succeeded", "failed", "cancelled", "expired", "rejected")
EXPECT = Record(
    {
        "status": Field(_RUN_ENDS, "How the run ends."),
        "steps": Field(
            MapOf(Choice("succeeded", "failed", "skipped", "stopped", "not_run")), "How steps end."
        ),
        "output": Field(ANY, "The run's output."),
        "effects": Field(ListOf(TEXT), "The steps that write."),
        "undone": Field(ListOf(TEXT), "The steps whose writes are undone, in that order."),
        "failure": Field(_CODE, "The code that the run fails with."),
    }
)
CASE = Record(
    {
        "name": Field(TEXT, "Say what the test shows.", required=True),
        "inputs": Field(MapOf(ANY), "The run's input."),
        "mocks": Field(MapOf(ANY), "Step ids to outputs, in place of the steps' own mocks."),
        "failures": Field(MapOf(_CODE), "Step ids, or items as in pay[3], to the codes that they fail with."),
        "expect": Field(EXPECT, "What must hold when the run has ended."),
    }
)
TRIGGER = Record(
    {
        "if": Field(TEXT, "A run starts only when this expression is true. It reads event."),
        "key": Field(TEXT, "Each key starts one run at most."),
        "inputs": Field(ANY, "The run's input. It may read event."),
    }
)
_NEWS = Choice(*_RUN_ENDS.options, "handled_failures", "needs_person", "not_run")
ALERT = Record(
    {
        "connection": Field(KEY_NAME, "The notifier through which to tell people.", required=True),
        "status": Field(Either(_NEWS, ListOf(_NEWS, tuple)), "What to tell of.", default=["failed"]),
        "silent_after": Field(_DEADLINE, "Tell when no run has succeeded for this long."),
        "late_after": Field(_DEADLINE, "Tell when a run is unfinished this long after it was started."),
        "details": Field(BOOLEAN, "Add the failure's cause, which may quote values.", default=False),
    }
)
SHARED_ALERT = Record({**ALERT.fields, "workflow": Field(Either(TEXT, _TEXTS))})
SECTIONS = {
    "inputs": Field(MapOf(ANY, "{limit: {type: number}}"), "Names to JSON Schemas."),
    "connections": Field(MapOf(ANY), "Names to connections, each with a type."),
    "defaults": Field(MapOf(ANY), "Node types to the config that their steps start from."),
    "steps": Field(ListOf(ANY, example="[{id: hello, set: hi}]"), "List what to do.", required=True),
    "finally": Field(ListOf(ANY), "Steps that run after any outcome."),
    "triggers": Field(ListOf(ANY, example="[{KIND: CONFIG}]"), "What starts the published workflow."),
    "alerts": Field(ListOf(ANY, example="[{connection: ops}]"), "Whom to tell when it is in trouble."),
    "tests": Field(ListOf(ANY), "Cases for whyflow test."),
}
WORKFLOW = Record(
    {
        "name": Field(WORKFLOW_NAME, "Runs and versions are filed under it.", required=True),
        "description": Field(Either(TEXT, NULL), "What the workflow is for."),
        "project": Field(WORKFLOW_NAME, "Groups workflows for access control."),
        **SECTIONS,
        "output": Field(ANY, "The run's result: any value, with templates."),
        "timeout": Field(_DEADLINE, "The deadline of the whole run, waits included."),
        "undo_on_failure": Field(BOOLEAN, "Undo the run's writes if it doesn't succeed.", default=False),
        "concurrency": Field(Either(COUNT, CONCURRENCY), "How many live runs may be under way at once."),
        "runs_on": Field(_Labels(LABEL, tuple), "The labels that a worker must have to take its runs."),
    },
    habits={
        **dict.fromkeys(("on", "schedule"), "What starts a workflow goes under triggers."),
        **dict.fromkeys(("jobs", "tasks"), "A workflow has one list, steps."),
        **dict.fromkeys(("params", "parameters"), "Did you mean inputs?"),
        "vars": "Did you mean inputs? A project's vars go in whyflow.yaml.",
        **dict.fromkeys(("runs-on", "labels"), "Did you mean runs_on?"),
        "secrets": "Secrets aren't declared: read one as ${{ secrets.NAME }}.",
        "version": "Versions are numbered for you. Start a key of your own with x-.",
    },
)
_PATHS = ListOf(TEXT, tuple, "[flows/]")
OF_PROJECT = {
    "vars": Field(MapOf(ANY, "{stage: dev}"), "Plain values, which workflows read as vars.NAME."),
    **{key: SECTIONS[key] for key in ("connections", "defaults", "alerts")},
}
TARGET = Record({"server": Field(_Address(), "The server that commands work against."), **OF_PROJECT})
PROJECT = Record(
    {
        "project": Field(WORKFLOW_NAME, "The project's name.", required=True),
        "workflows": Field(_PATHS, "The files and folders of its workflows. By default, the whole folder."),
        "include": Field(_PATHS, "The files that a version holds. By default, what git tracks or would add."),
        **OF_PROJECT,
        "targets": Field(MapOf(TARGET, "{prod: {vars: {stage: prod}}}"), "What --target lays over the rest."),
    },
    habits={"name": "Did you mean project?", "secrets": "Secrets aren't declared: put them in .env."},
)
SETTINGS = Record(
    {
        "limits": Field(
            Record(
                {
                    "file_size": Field(_Size()),
                    "nesting": Field(Number(whole=True, least=8, most=128)),
                    "nodes": Field(COUNT),
                    "steps": Field(COUNT),
                    "items": Field(COUNT),
                    "child_depth": Field(Number(whole=True, least=0, most=40)),
                    "value_size": Field(_Size()),
                    "log_size": Field(_Size()),
                    "artifact_size": Field(_Size(most_gib=1024)),
                    "artifacts": Field(COUNT),
                    "run_size": Field(_Size()),
                    "project_size": Field(_Size()),
                    "project_files": Field(Number(whole=True, least=1, most=100_000)),
                }
            )
        ),
        "connections": SECTIONS["connections"],
        "alerts": SECTIONS["alerts"],
        "public_url": Field(_Address()),
        "heartbeat_url": Field(TEXT),
        "data_folder": Field(TEXT),
        "retention": Field(Either(_DEADLINE, NULL)),
        "labels": Field(ListOf(LABEL, tuple)),
        "runs_at_once": Field(COUNT),
        "steps_at_once": Field(COUNT),
        "lease": Field(_DEADLINE),
        "grace": Field(_DURATION),
    }
)
