"""Who is asking, and what they may do."""

from __future__ import annotations

from typing import Literal, TypeAlias, get_args

import attrs

import whyflow

Role: TypeAlias = Literal["viewer", "operator", "publisher", "admin"]
ROLES: tuple[Role, ...] = get_args(Role)


@attrs.frozen
class Caller:
    """`projects` of None is every project, and the workflows that have none."""

    name: str
    role: Role
    projects: tuple[str, ...] | None = None

    def holds(self, role: Role) -> bool:
        return ROLES.index(self.role) >= ROLES.index(role)

    def sees(self, project: str | None) -> bool:
        return self.projects is None or project in self.projects

    def must_read_as(self, role: Role) -> None:
        if not self.holds(role):
            raise whyflow.NotFound("There is no such page.")

    def must_act_as(self, role: Role, doing: str) -> None:
        if not self.holds(role):
            raise whyflow.Refused(
                f"{doing} takes the role {role}, and {self.name} has the role {self.role}.",
                code="not_allowed",
            )

    def must_be_able_to_start(self, mode: str, *, live_version: bool) -> None:
        if mode == "test":
            self.must_act_as("operator", "A test run")
        elif live_version:
            self.must_act_as("publisher", "A live run")
        else:
            self.must_act_as("admin", "A live run of a version that is not the live one")
