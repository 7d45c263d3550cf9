"""Execution accounts."""

from __future__ import annotations

from typing import TypedDict

from fastapi import APIRouter
from pydantic import Field

from whyflow import reports
from whyflow.access import Open
from whyflow_web.routes.bodies import Body
from whyflow_web.visit import Visiting, shown

router = APIRouter(tags=["access"])


class Grants(Body):
    secrets: list[str] = Field([], description="Patterns of names, such as SHOP_*.")
    connections: list[str] = Field([], description="Names of connections in the settings.")
    hosts: list[str] = Field([], description="Local and private addresses that it may reach.")


class NewAccount(Grants):
    project: str
    replace: bool = Field(False, description="Give an account that exists these grants instead.")


class AccountList(TypedDict):
    """The accounts of the caller's projects."""

    accounts: Open[list[reports.AccountReport]]


@router.get("/accounts")
@shown
def list_accounts(visit: Visiting) -> AccountList:
    """What the runs of each confined project may use."""
    visit.caller.must_be_allowed("read_accounts")
    return {"accounts": visit.engine.accounts(visit.caller.projects)}


@router.post("/accounts")
@shown
def create_account(visit: Visiting, body: NewAccount) -> reports.AccountReport:
    """Confine a project's runs."""
    visit.caller.must_govern_accounts()
    return visit.engine.create_account(**body.model_dump())


@router.post("/accounts/{project}/grants")
@shown
def replace_grants(visit: Visiting, project: str, body: Grants) -> reports.AccountReport:
    """Give an account these grants in place of its own."""
    visit.caller.must_govern_accounts()
    return visit.engine.create_account(project, **body.model_dump(), replace=True)


@router.post("/accounts/{project}/disable")
@shown
def disable_account(visit: Visiting, project: str) -> reports.AccountReport:
    """Start nothing more for a project, and hold its unfinished runs."""
    visit.caller.must_govern_accounts()
    return visit.engine.disable_account(project)


@router.post("/accounts/{project}/enable")
@shown
def enable_account(visit: Visiting, project: str) -> reports.AccountReport:
    """Let a project start runs again, and release those that were held."""
    visit.caller.must_govern_accounts()
    return visit.engine.enable_account(project)
