"""Execution accounts as runs meet them: which one holds, and what it refuses before a run starts."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from whyflow.contracts.accounts import Account
from whyflow.contracts.nodes import NodeType
from whyflow.contracts.store import Store
from whyflow.failures import Failure, Refused
from whyflow.runtime import records
from whyflow.runtime.errors import CannotContinue
from whyflow.runtime.records import AccountRecord
from whyflow.workflow.definition import Workflow

if TYPE_CHECKING:
    from whyflow.journal.state import RunState

INACTIVE = "account_inactive"
SIGNAL = "account:"
"""The start of the key of a signal that tells a run to read its account again."""


class Accounts:
    """The stored accounts. A run reads its own when it is taken up, and when a signal tells of a change."""

    def __init__(self, store: Store, home: Path) -> None:
        self._store, self._home = store, home
        self._known: WeakKeyDictionary[RunState, AccountRecord | None] = WeakKeyDictionary()

    def find(self, project: str | None) -> AccountRecord | None:
        return records.ACCOUNTS.get(self._store, project) if project and project.isprintable() else None

    def is_disabled(self, project: str | None) -> bool:
        return (account := self.find(project)) is not None and not account.enabled

    def of_run(self, state: RunState) -> AccountRecord | None:
        if (project := state.created.project or state.workflow.project) is None:
            return None
        try:
            return self._known[state]
        except KeyError:
            self._known[state] = record = self.find(project)
            return record

    def forget(self, state: RunState) -> None:
        self._known.pop(state, None)

    def bounds(self, record: AccountRecord, workflow: Workflow) -> Account:
        """The account with the folders of one workflow. It may unpack those, so hold no run's lock."""
        root, data = (Path(os.path.realpath(each)) for each in (workflow.root, workflow.data_folder))
        hidden = tuple(Path(os.path.realpath(each)) for each in (self._home, Path.home(), "/"))
        writable = (data,) if workflow.holds_files else (root,)
        grants = tuple(record.secrets), tuple(record.connections), tuple(record.hosts)
        folders = tuple(each for each in dict.fromkeys((root, *writable)) if each not in hidden)
        return Account(record.project, *grants, folders=folders, writable=writable, hidden=hidden)

    def obstacle(self, state: RunState) -> CannotContinue | None:
        """The reason to hold a run whose account is disabled."""
        record = self.of_run(state)
        if record is None or record.enabled or state.ended is not None:
            return None
        refusal = inactive(record.project)
        return CannotContinue(refusal.message, refusal.hint, code=INACTIVE)


def inactive(project: str) -> Refused:
    message = f"The account of {project} is disabled ({INACTIVE})."
    return Refused(message, f"An admin enables it with: whyflow account enable {project}", code=INACTIVE)


def check_node_type(project: str, node: NodeType) -> None:
    """One that starts processes leaves its work to those, and the sandbox bounds them."""
    if not (node.honours_account or node.starts_processes):
        message = (
            f"The node type {node.name} runs inside the engine, and the account of {project} can't bound it."
        )
        fix = "Do the work in a script, or have its plugin declare honours_account."
        raise Failure("node_type_refused", message, fix=fix, sent=False, retry="never")


def check_secret(account: Account | None, name: str, folders: tuple[Path, ...]) -> None:
    """A `.env` in a folder that its scripts can write in may be a link to another project's."""
    if account is None:
        return
    if not account.has_secret(name):
        fix = account.to_grant(f"--secret {name}")
        raise account.refusal("secret_refused", f"may not read the secret {name}", fix)
    for file in (each / ".env" for each in folders if account.holds(each.resolve())):
        if not account.holds(file.resolve()):
            what = f"may not use {file}, which leads outside its folders"
            raise account.refusal("path_refused", what, "Put the secrets in that file itself.")


def check_start(record: AccountRecord, workflow: Workflow, node_types: Mapping[str, NodeType]) -> None:
    """Refuse a run at once, rather than after the steps above the one that can't run."""
    if not record.enabled:
        raise inactive(record.project)
    steps = [*workflow.steps, *(step.undo for step in workflow.steps if step.undo)]
    names = [*(step.type for step in steps), *(step.verify.type for step in steps if step.verify)]
    try:
        for name in dict.fromkeys(each for each in names if each and each in node_types):
            check_node_type(record.project, node_types[name])
    except Failure as failure:
        raise Refused(failure.message, failure.fix, code=failure.code) from None
