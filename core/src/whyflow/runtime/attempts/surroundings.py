"""The surroundings of a connection under an account, and the sandbox for its process."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from functools import partial

import attrs

from whyflow.contracts.accounts import Account
from whyflow.contracts.connectors import Connector, Surroundings
from whyflow.contracts.processes import Program
from whyflow.runtime.artifacts import scratch
from whyflow.runtime.host import Host
from whyflow.workflow.definition import Sandbox, Workflow


def check_shared(account: Account | None, name: str) -> None:
    if account is not None and name not in account.connections:
        fix = account.to_grant(f"--connection {name}")
        raise account.refusal("connection_refused", f"may not use the shared connection {name}", fix)


def check_connector(account: Account | None, connector: Connector) -> None:
    if account is not None and not connector.honours_account:
        what = f"can't bound a connection of type {connector.type}"
        raise account.refusal("connection_refused", what, "Its plugin has to declare honours_account.")


def completed(
    host: Host, workflow: Workflow, surroundings: Surroundings, account: Account | None, *, trusted: bool
) -> Surroundings:
    known = attrs.evolve(surroundings, account=account, trusted=trusted)
    return attrs.evolve(known, start_sandboxed=partial(_serving, host, workflow, known))


@contextlib.contextmanager
def _serving(host: Host, workflow: Workflow, surroundings: Surroundings, program: Program) -> Iterator[int]:
    from whyflow.processes.sandbox.launch import Setting
    from whyflow.processes.sandbox.servers import serving

    data, temporary = surroundings.data_folder, host.scratch.new()
    place = (surroundings.folder, host.home, surroundings.account, temporary)
    setting = Setting(Sandbox(), *place, (), data, data and workflow.root, surroundings.trusted)
    try:
        with serving(program, setting) as stderr:
            yield stderr
    finally:
        scratch.remove(temporary)
