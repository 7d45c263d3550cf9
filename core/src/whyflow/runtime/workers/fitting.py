"""Which workers fit a run: those that have its labels and its node types."""

from __future__ import annotations

from collections.abc import Sequence

from whyflow import structs
from whyflow.contracts.store import RunRow
from whyflow.runtime.host import Host
from whyflow.runtime.workers.heartbeat import LABEL, MACHINE, abilities, live_services
from whyflow.workflow.definition import Workflow


@structs.frozen
class Lack:
    """What the living worker that comes nearest doesn't have. With none alive, that is all the labels.

    wanted: the labels that a new worker would need. machine: the one that has the run's workspace.
    """

    labels: tuple[str, ...] = ()
    node_types: tuple[str, ...] = ()
    wanted: tuple[str, ...] = ()
    machine: str | None = None


def needs_of(workflow: Workflow, labels: Sequence[str]) -> str:
    """The `needs` of a run's row."""
    types = " ".join(workflow.node_types)
    return " ".join([types, *sorted(LABEL + each for each in labels)]) if labels else types


def tied(needs: str, machine: str | None) -> str:
    """The same needs with this machine, in the place of any other."""
    others = [word for word in needs.split() if not word.startswith(MACHINE)]
    return " ".join([*others, MACHINE + machine] if machine else others)


def labels_in(words: Sequence[str]) -> tuple[str, ...]:
    return tuple(word.removeprefix(LABEL) for word in words if word.startswith(LABEL))


def lack(host: Host, needs: str) -> Lack | None:
    """None if a living worker has all of a run's needs."""
    wanted = needs.split()
    workers = [each for each in live_services(host) if each["service"] == "worker"]
    if not workers:
        return Lack(labels_in(wanted), (), labels_in(wanted))
    missing = min(
        ([word for word in wanted if word not in each.get("has", wanted)] for each in workers), key=_distance
    )
    types = tuple(word for word in missing if not word.startswith((LABEL, MACHINE)))
    machine = next((word.removeprefix(MACHINE) for word in missing if word.startswith(MACHINE)), None)
    return Lack(labels_in(missing), types, labels_in(wanted), machine) if missing else None


def _distance(missing: list[str]) -> tuple[int, int]:
    """The machine counts least, since a run is in time let go from it."""
    return sum(not word.startswith(MACHINE) for word in missing), len(missing)


def unmet(host: Host, workflow: Workflow) -> Lack | None:
    """The same for the runs of a workflow."""
    return lack(host, needs_of(workflow, workflow.runs_on))


def has_worker(host: Host, row: RunRow) -> bool:
    return lack(host, row.needs) is None


def may_stand_in(host: Host, row: RunRow) -> bool:
    """Whether a command may drive a run by hand. Labels say where it can run, whoever drives it."""
    words = row.needs.split() if row.driver == "workers" else []
    places = {word for word in words if word.startswith((LABEL, MACHINE))}
    return (not places or places <= abilities(host)) and not has_worker(host, row)
