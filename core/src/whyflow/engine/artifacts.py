"""Listing and opening the artifacts of a run."""

from __future__ import annotations

from whyflow import reports
from whyflow.contracts.artifacts import Artifact
from whyflow.engine.lookup import Lookup
from whyflow.explain import artifacts as explained
from whyflow.explain.lookup import chosen_item, find_unit
from whyflow.failures import NotFound, Refused
from whyflow.items import ItemChoice
from whyflow.journal.state import RunState
from whyflow.runtime.host import Host
from whyflow.words import count, suggestion


class Artifacts:
    """Answers questions about a run's files. Those of a masked step or a secret input need `reveal`."""

    def __init__(self, host: Host, lookup: Lookup) -> None:
        self._library = host.artifacts
        self._lookup = lookup

    def artifacts(
        self, run: str, step: str | None = None, item: ItemChoice = None, *, reveal: bool = False
    ) -> list[reports.ArtifactReport]:
        """Those of its inputs, whose `step` is `inputs.NAME`, and then those of its steps."""
        state = self._lookup.state(self._lookup.row(run), reveal)
        if step is None:
            return self._of_inputs(state) + [
                a for unit in state.steps.values() for a in explained.of_unit(unit)
            ]
        if step.startswith(explained.INPUTS):
            return [
                each
                for each in self._of_inputs(state)
                if each["step"] == step and chosen_item(item) in (None, each["item"])
            ]
        return explained.of_unit(find_unit(state, step, item))

    def _of_inputs(self, state: RunState) -> list[reports.ArtifactReport]:
        found = []
        for name, value in state.created.inputs.items() if isinstance(state.created.inputs, dict) else ():
            held = self._library.held_in(value, state.id)
            found += [
                explained.document(each, explained.INPUTS + name, at if len(held) > 1 else None)
                for at, each in enumerate(held)
            ]
        return found

    def open_artifact(
        self, run: str, step: str, name: str, item: ItemChoice = None, *, reveal: bool = False
    ) -> Artifact:
        """One of those that `artifacts` lists, ready to be read. It needs the key."""
        listed = self.artifacts(run, step, item, reveal=reveal)
        found = [each for each in listed if each["name"] == name]
        if not found:
            hint = suggestion(name, [each["name"] for each in listed])
            raise NotFound(f"{step} has no artifact {name}.", hint or "If it is masked, use --reveal.")
        if len(found) > 1:
            message = f"{count(len(found), 'item')} of {step} have an artifact {name}."
            raise Refused(message, "Choose one with --item.", code="ambiguous")
        return self._library.open(found[0])
