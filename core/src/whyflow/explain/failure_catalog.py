"""Titles and standing advice for core's failure codes."""

from __future__ import annotations

import attrs

from whyflow.failures import FailureRecord

_WORDS = {
    "value_missing": (
        "A value that it reads is missing",
        "Correct the path, or give it a default with not_null(PATH, DEFAULT).",
    ),
    "type_mismatch": (
        "A value has the wrong type",
        "Convert it first, for example with to_number() or to_string().",
    ),
    "expression_failed": ("An expression could not be evaluated", "Correct the expression."),
    "undecodable_text": (
        "It reads text that could not be decoded",
        "Set `encoding` where the text comes from.",
    ),
    "not_a_list": ("It needs a list and got something else", "Point the expression at a list."),
    "config_invalid": (
        "Its config is not valid once filled in",
        "Correct the field, or the value that its template reads.",
    ),
    "secret_missing": (
        "A secret is not set",
        "Set it in the environment, or in .env beside the workflow.",
    ),
    "folder_missing": (
        "The folder to run in is missing",
        "Create it in an earlier step, or correct cwd. It counts from the workflow file's folder.",
    ),
    "copy_unprotected": ("The project's copy can't be kept read-only", "Run the worker as an ordinary user."),
    "sandbox_unavailable": ("The sandbox can't be had, so nothing was run", "Install bubblewrap."),
    "account_inactive": ("The account of the workflow that it calls is disabled", "Have it enabled."),
    "secret_refused": ("Its account may not read a secret", "Have an admin grant it."),
    "connection_refused": ("Its account may not use a connection", "Have an admin grant it."),
    "address_refused": ("Its account may not reach an address", "Have an admin grant it."),
    "path_refused": ("Its account may not use a path", "Keep to the project's folders."),
    "workflow_refused": ("Its account may not call a workflow", "Call one of the same project."),
    "node_type_refused": ("Its account can't bound this kind of step", "Do the work in a script."),
    "sandbox_refused": ("The sandbox can't show what the step needs", "Correct the step's sandbox."),
    "workspace_missing": ("There is no such workspace", "Name a step that has made one."),
    "workspace_gone": ("Its workspace is gone", "Retry from the step that made it."),
    "env_invalid": ("A value can't be passed through env", "Pass it another way, or under another name."),
    "timeout": ("It ran out of time", "If it only needs longer, raise the step's timeout."),
    "killed": ("It was killed", "Check what it had done by then, since a kill undoes nothing."),
    "limit_exceeded": (
        "It went past a limit",
        "Work on less data at a time, or raise the limit in the settings.",
    ),
    "artifact_missing": ("A file that it needs is missing", "Restore the file, or make it again."),
    "artifact_unusable": ("A file could not be kept or opened", "Deal with the cause, then retry."),
    "disk_full": ("The disk is full", "Free some space, then retry."),
    "repeat_exhausted": (
        "What it waited for never came",
        "If it only needs longer, raise repeat.max or repeat.every.",
    ),
    "child_failed": ("Its child run did not succeed", "The cause lies in the child run."),
    "step_failed": (
        "The workflow stopped itself",
        "A fail step ends the run on purpose. Deal with what its message says.",
    ),
    "plugin_error": (
        "A plugin raised an error",
        "The detail has the traceback. Mend or update the plugin, or report it to its author.",
    ),
    "masking_failed": (
        "A value could not be masked, so it was withheld",
        "Correct the mask rules of the step or of its connection.",
    ),
    "effect_in_doubt": (
        "Nobody knows whether its write arrived",
        "Make sure that it did not arrive, since a retry sends it again.",
    ),
    "key_conflict": (
        "Its business key was already used for a different request",
        "If this is another write, give it an idempotency_key of its own.",
    ),
    "key_half_done": (
        "Another run has done part of the work under its business key",
        "Retry or undo that run first. To make those writes again, release the key with `whyflow forget`.",
    ),
    "write_withheld": (
        "Its write was not sent, since it may have been made before",
        "A retry shows the earlier write, and asks before it repeats that.",
    ),
    "work_undone": (
        "Work that it would reuse may have been undone",
        "Check whether that work still stands. A plain retry reuses it, after asking.",
    ),
    "write_relied_on": (
        "Its write was not undone, since another run counts on it",
        "If that run can do without it, undo it with whyflow undo RUN --pending, which asks first.",
    ),
    "undo_unfinished": (
        "Another run's writes were not all undone",
        "See why in that run. Then go on with whyflow undo RUN --pending, or give up with --leave.",
    ),
    "run_expired": (
        "The run passed its deadline",
        "If it only needs longer, raise the workflow's timeout, which counts waits and the queue too.",
    ),
    "arguments_invalid": (
        "The call was not sent, because its arguments are wrong",
        "Make the arguments fit the tool's schema, which whyflow tools FILE shows.",
    ),
    "inputs_invalid": (
        "The child workflow refused its inputs",
        "Pass the inputs that the child workflow declares.",
    ),
    "event_expired": (
        "The event that it waited for did not come",
        "A retry waits again, and gets one that has come since. If it only needs longer, raise expires.",
    ),
    "event_invalid": (
        "An event's data doesn't fit the schema",
        "A key's first event stays for 30 days. Correct the schema, send the data under another key, or "
        "give it to a retry with --output STEP=JSON.",
    ),
    "no_address": ("A link has no address", "Set public_url in the settings."),
    "connection_failed": (
        "Its connection could not be opened",
        "Check the connection, in the workflow or in the settings.",
    ),
    "unknown_tool": ("There is no such tool", "Use one of the names that whyflow tools FILE lists."),
    "workflow_not_found": (
        "The workflow that it calls was not found",
        "Publish that workflow, or correct its name.",
    ),
}


def explain_failure(failure: FailureRecord) -> FailureRecord:
    """Fill in an empty title and an empty fix. An unknown code gets a title made from the code."""
    plain = failure.code.replace("_", " ").strip().capitalize() or "It failed"
    title, fix = _WORDS.get(failure.code, (plain, ""))
    return attrs.evolve(failure, title=failure.title or title, fix=failure.fix or fix)
