"""Who is asking, and what each role may do."""

from __future__ import annotations

from typing import get_args

from whyflow import structs
from whyflow.failures import NotFound, Refused
from whyflow.reports.rules import Role

ROLES: tuple[Role, ...] = get_args(Role)

# Each deed's least role, and its name in a refusal. One without a name is refused as if it weren't there.
DEEDS: dict[str, tuple[Role, str | None]] = {
    "read": ("viewer", None),
    "read_logs": ("operator", None),
    "read_artifacts": ("operator", None),
    "read_source": ("operator", None),
    "read_conversation": ("admin", None),
    "read_audit": ("admin", None),
    "read_accounts": ("admin", "Seeing the accounts"),
    "change_account": ("admin", "Changing an account"),
    "decide": ("operator", "Deciding"),
    "emit": ("operator", "Sending an event"),
    "cancel": ("operator", "Cancelling"),
    "kill": ("operator", "Killing"),
    "resume": ("operator", "Resuming"),
    "repeat": ("operator", "Starting a run"),
    "undo": ("publisher", "Undoing"),
    "backtest": ("operator", "A backtest"),
    "backtest_text": ("admin", "A backtest of a text"),
    "run_test": ("operator", "A test run"),
    "run_live": ("publisher", "A live run"),
    "run_other_version": ("admin", "A live run of a version that is not the live one"),
    "read_file": ("admin", "Reading a workflow's file again"),
    "backfill": ("publisher", "A backfill"),
    "filter_by_value": ("operator", "Filtering by an input or a key"),
    "publish": ("publisher", "Changing the live version"),
    "enable": ("publisher", "Enabling triggers"),
    "disable": ("publisher", "Disabling triggers"),
    "delete": ("admin", "Deleting"),
    "evaluate": ("operator", "Trying an expression"),
    "read_key": ("operator", "Looking a business key up"),
    "forget": ("admin", "Releasing a business key"),
    "reveal": ("admin", "Revealing masked values"),
    "write_test": ("admin", "Writing a test from a run"),
    "list_tools": ("admin", "Listing a workflow's tools"),
    "edit": ("admin", "Editing a workflow"),
    "upload": ("admin", "Uploading code"),
}


@structs.frozen
class Caller:
    """Someone who asks. `projects` of None is every project, and the workflows that have none."""

    name: str
    role: Role
    projects: tuple[str, ...] | None = None

    def holds(self, role: Role) -> bool:
        return ROLES.index(self.role) >= ROLES.index(role)

    def sees(self, project: str | None) -> bool:
        return self.projects is None or project in self.projects

    def must_be_allowed(self, deed: str, unnamed: str | None = None) -> None:
        """`unnamed` is what to call a deed that has no name, so that its refusal says why."""
        if deed not in DEEDS:
            raise Refused(f"No role may {deed}.", code="not_allowed")
        role, doing = DEEDS[deed]
        self.must_act_as(role, doing or unnamed)

    def must_govern_accounts(self) -> None:
        """A project's own admin uploads the code that its account confines, and so has no say in that."""
        self.must_be_allowed("change_account")
        if self.projects is not None:
            message = f"Changing an account takes an admin of all projects, and {self.name} is not one."
            raise Refused(message, code="not_allowed")

    def must_act_as(self, role: Role, doing: str | None) -> None:
        """For a plugin's deed, whose role it declares itself."""
        if self.holds(role):
            return
        if doing is None:
            raise NotFound("There is no such page.")
        message = f"{doing} takes the role {role}, and {self.name} has the role {self.role}."
        raise Refused(message, code="not_allowed")
