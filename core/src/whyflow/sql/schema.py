"""The tables of a SQL store, and the steps that bring an older database up to them."""

from __future__ import annotations

from collections.abc import Sequence

from whyflow.contracts.store import StoreError

# A batch's place is its run's number times this, plus its index. One integer key makes the journal a single
# tree in which a run's batches lie together, so an append dirties one page.
STRIDE = 2**28

_FIRST = (
    """CREATE TABLE runs (
        number {serial},
        id {name} NOT NULL,
        workflow {name} NOT NULL,
        version BIGINT NOT NULL,
        mode {name} NOT NULL,
        trigger {name} NOT NULL,
        tree {name} NOT NULL,
        driver {name} NOT NULL,
        created_at DOUBLE PRECISION NOT NULL,
        project {name},
        parent {name},
        key {name},
        concurrency BIGINT,
        status {name} NOT NULL,
        needs_person BOOLEAN NOT NULL,
        timer DOUBLE PRECISION,  -- What the last commit gave as wake_at, which signals override.
        wake_at DOUBLE PRECISION,
        ended_at DOUBLE PRECISION,
        changed_at DOUBLE PRECISION NOT NULL,
        slot {name},
        fence BIGINT NOT NULL,
        holder {name},
        leased_until DOUBLE PRECISION,
        summary TEXT NOT NULL
    )""",
    "CREATE UNIQUE INDEX runs_id ON runs (id)",
    "CREATE INDEX runs_status ON runs (status, number)",
    "CREATE INDEX runs_workflow ON runs (workflow, number)",
    "CREATE INDEX runs_outcome ON runs (workflow, status, number, mode, project, trigger)",
    "CREATE INDEX runs_trigger ON runs (trigger, number)",
    "CREATE INDEX runs_created ON runs (created_at)",
    "CREATE INDEX runs_changed ON runs (changed_at)",
    # The rest are partial: a run pays for one only while it has what the index is for.
    "CREATE UNIQUE INDEX runs_key ON runs (key, workflow) WHERE key IS NOT NULL",
    "CREATE INDEX runs_mode ON runs (mode, number) WHERE mode <> 'live'",
    "CREATE INDEX runs_project ON runs (project, number) WHERE project IS NOT NULL",
    "CREATE INDEX runs_tree ON runs (tree) WHERE tree <> id",
    "CREATE INDEX runs_parent ON runs (parent, number) WHERE parent IS NOT NULL",
    "CREATE INDEX runs_person ON runs (number) WHERE needs_person",
    "CREATE INDEX runs_slot ON runs (slot, workflow, number) WHERE slot IS NOT NULL",
    "CREATE INDEX runs_open ON runs (number, workflow) WHERE ended_at IS NULL",
    "CREATE INDEX runs_ended ON runs (ended_at) WHERE ended_at IS NOT NULL",
    "CREATE INDEX runs_held ON runs (holder) WHERE holder IS NOT NULL AND ended_at IS NULL",
    """CREATE INDEX runs_due ON runs (driver, wake_at, number)
        WHERE wake_at IS NOT NULL AND holder IS NULL AND ended_at IS NULL AND status <> 'held'""",
    "CREATE TABLE journal (place {integer} PRIMARY KEY, data TEXT NOT NULL, sealed TEXT)",
    """CREATE TABLE signals (
        number {serial},
        run {name} NOT NULL,
        key {name} NOT NULL,
        exclusive BOOLEAN NOT NULL,
        data TEXT,  -- Null once seen.
        sealed TEXT,
        UNIQUE (run, key)
    )""",
    "CREATE INDEX signals_unseen ON signals (run, number) WHERE data IS NOT NULL",
    """CREATE TABLE records (
        kind {name} NOT NULL,
        key {name} NOT NULL,
        run {name},
        value TEXT NOT NULL,
        PRIMARY KEY (kind, key)
    )""",
    "CREATE INDEX records_run ON records (run) WHERE run IS NOT NULL",
)

# For what changes in the rows, see `upgrade_runs`.
_SECOND = (
    "ALTER TABLE runs ADD COLUMN urgent_at DOUBLE PRECISION",
    # Only its journal says when a run is urgent, so each that has a timer is looked at once.
    "UPDATE runs SET urgent_at = 1 WHERE ended_at IS NULL AND timer > 0 AND status <> 'held'",
    "CREATE INDEX runs_urgent ON runs (urgent_at) WHERE urgent_at IS NOT NULL",
    "ALTER TABLE runs ADD COLUMN queue {name} NOT NULL DEFAULT ''",
    "DROP INDEX runs_slot",
    "CREATE INDEX runs_slot ON runs (slot, workflow, queue, number) WHERE slot IS NOT NULL",
    "ALTER TABLE runs ADD COLUMN parallel BIGINT",
    """CREATE INDEX runs_paced ON runs (slot, workflow, number)
        WHERE slot IS NOT NULL AND parallel IS NOT NULL""",
    "ALTER TABLE runs ADD COLUMN needs {name} NOT NULL DEFAULT ''",
    "DROP INDEX runs_due",
    """CREATE INDEX runs_due ON runs (driver, needs, wake_at, number)
        WHERE wake_at IS NOT NULL AND holder IS NULL AND ended_at IS NULL AND status <> 'held'""",
)

# Step N takes a database from version N to N + 1. A new database takes them all, so it can't differ from an
# upgraded one. A step that has been released never changes.
MIGRATIONS: list[Sequence[str]] = [_FIRST, _SECOND]


def schema_is_current(version: int, location: str) -> bool:
    """Whether a database needs no migration. One from a newer release is refused."""
    if version > len(MIGRATIONS):
        raise StoreError(
            f"The database {location} is from a newer release of whyflow: its schema has version {version}, "
            f"and this release knows up to {len(MIGRATIONS)}.",
            "Upgrade whyflow. The database was not changed.",
        )
    return version == len(MIGRATIONS)


def migration(version: int, *, serial: str, integer: str, name: str) -> tuple[list[str], int]:
    """The statements that a database of this version lacks, and the version that they lead to.

    The keywords are a database's words for a primary key that rises and is never reused, for a 64-bit
    integer, and for text that sorts by its bytes.
    """
    steps = [sql for step in MIGRATIONS[version:] for sql in step]
    return [sql.format(serial=serial, integer=integer, name=name) for sql in steps], len(MIGRATIONS)
