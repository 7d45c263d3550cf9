"""One try at sending a letter: whether it is still wanted, its connection, and the words for a failure."""

from __future__ import annotations

import contextlib

from whyflow.contracts.notifiers import Message, Notifier
from whyflow.contracts.store import RunQuery, RunRow
from whyflow.explain.wording import one_line
from whyflow.failures import Failure, Invalid, Refused
from whyflow.journal.events import RunCreated
from whyflow.journal.state import RunState
from whyflow.runtime.attempts.resources import Resources, load_secrets
from whyflow.runtime.host import Host
from whyflow.runtime.outbox.letters import BASE, Letter
from whyflow.runtime.outbox.links import base_url
from whyflow.runtime.redaction.event_split import from_batch
from whyflow.runtime.redaction.run_tree import RunTree
from whyflow.runtime.runs.replay import Reader
from whyflow.workflow.definition import Workflow

_TIMEOUT = 30.0
_WEEK = 7 * 86400.0


class Sender:
    """Sends letters for one thread. It keeps what it has read of their runs, since a loop posts many."""

    def __init__(self, host: Host) -> None:
        self._host = host
        self._readers: dict[str, Reader] = {}
        self._beginnings: dict[str, RunState] = {}

    def wanted(self, letter: Letter) -> bool:
        """Not once its request is closed, or its connection is no longer declared."""
        if letter.shared and self._host.clock.now() < letter.posted_at + _WEEK:
            return True  # Another machine's settings may have its connection.
        if letter.run is None:
            try:
                shared = self._host.fresh_settings().connections
            except Invalid:
                return True
            return letter.connection in shared or letter.connection in self._live(letter).connections
        if (row := self._row(letter.run)) is None:
            return False
        if letter.request is None:
            return True
        if (reader := self._readers.get(row.id)) is None:
            reader = self._readers[row.id] = Reader(self._host, row)
        reader.refresh()
        request = reader.state.requests.get(letter.request)
        if request is None or request.decided or request.unit.phase == "ended" or reader.state.ended:
            return False
        return request.opened.expires_at is None or self._host.clock.now() < request.opened.expires_at

    def send(self, letter: Letter) -> str | None:
        """None if it was delivered, and otherwise why not, redacted."""
        run_tree = RunTree("", self._host.store, self._host.vault)
        try:
            self._send(letter, self._row(letter.run) if letter.run else None, run_tree)
        except Failure as failure:
            words = f"{failure.message} {failure.fix}"
        except Refused as refusal:
            words = f"{refusal.message} {refusal.hint}"
        except Exception as error:
            # Its text may quote the message.
            words = f"The plugin of the connection raised {type(error).__name__}."
        else:
            return None
        return one_line(run_tree.redactor.text(words.strip()), 500)

    def _send(self, letter: Letter, row: RunRow | None, run_tree: RunTree) -> None:
        message = self._unsealed(letter, run_tree)
        state = self._beginning(row) if row else _without_a_run(self._live(letter), letter.posted_at)
        if row is not None:
            run_tree.inherit(row.tree)
        load_secrets(self._host, run_tree, state.workflow, state.created.inputs)
        with contextlib.closing(Resources(self._host, state, run_tree, None)) as resources:
            connection = resources.connection(letter.connection)
            if not isinstance(connection, Notifier):
                raise Failure("connection_failed", f"The connection {letter.connection} can't notify.")
            from whyflow.runtime.sharing.letters import turn_for_letter

            with turn_for_letter(self._host, *resources.opened[letter.connection]):
                connection.notify(message, _TIMEOUT)

    def _unsealed(self, letter: Letter, run_tree: RunTree) -> Message:
        parts = self._host.vault.unseal(letter.sealed)
        body: str = parts["body"]
        if BASE in body:
            if (base := base_url(self._host)) is None:
                fix = "Set public_url in settings.yaml, or start the pages with whyflow serve."
                raise Failure("no_address", "No address is known for its link.", fix=fix)
            # A link may be a secret, and a server that refuses a message may quote it.
            for link in (word for word in body.split() if BASE in word):
                run_tree.add_secret(link.rpartition("/")[2])
            body = body.replace(BASE, base)
        return Message(parts["title"], body, parts["tone"], id=f"{letter.id}-{letter.delivered}")

    def _row(self, run: str) -> RunRow | None:
        return next(iter(self._host.store.runs(RunQuery(ids=[run]))), None)

    def _beginning(self, row: RunRow) -> RunState:
        """The run as it was created, which is all that a connection can read."""
        if row.id not in self._beginnings:
            created = from_batch(self._host.store.journal(row.id)[0], self._host.vault)[0].true
            assert isinstance(created, RunCreated)
            workflow = self._host.versions.workflow(row.workflow, row.version)
            self._beginnings[row.id] = RunState(workflow, created)
        return self._beginnings[row.id]

    def _live(self, letter: Letter) -> Workflow:
        """The live version, so that publishing a mended connection frees the letters that wait for it."""
        head = self._host.versions.find_head(letter.workflow) if letter.workflow else None
        if letter.shared or head is None or head.live is None:
            return Workflow(letter.workflow or "", str(self._host.home / "settings.yaml"), "", ())
        return self._host.versions.workflow(head.name, head.live)


def _without_a_run(workflow: Workflow, at: float) -> RunState:
    created = RunCreated(
        at,
        id="",
        workflow=workflow.name,
        version=0,
        mode="live",
        root_id="",
        tree="",
        inputs={},
        trigger={"kind": "manual"},
    )
    return RunState(workflow, created)
