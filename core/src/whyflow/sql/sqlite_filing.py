"""Entering runs in the indexes for lists many at a time.

Each index that a commit touches costs it a page, and a short run would touch nine, most of them twice. So
those indexes hold only runs that are *filed*. The newest runs are not, and a query reads them from the end of
the table. Once there are enough, the commit that adds one more files the older half, which have mostly ended.
"""

from __future__ import annotations

_MOST_UNFILED = 96

# The columns of each index, and what else a run must be for it. They replace those of the shared schema.
_INDEXES = {
    "runs_status": ("status, number", ""),
    "runs_workflow": ("workflow, number", ""),
    "runs_outcome": ("workflow, status, number, mode, project, trigger", ""),
    "runs_trigger": ("trigger, number", ""),
    "runs_created": ("created_at", ""),
    "runs_changed": ("changed_at", ""),
    "runs_project": ("project, number", "AND project IS NOT NULL"),
    "runs_open": ("number, workflow", "AND ended_at IS NULL"),
    "runs_ended": ("ended_at", "AND ended_at IS NOT NULL"),
    "runs_held": ("holder", "AND holder IS NOT NULL AND ended_at IS NULL"),
}
_LAST_FILED = "(SELECT number FROM last_filed)"

# SQLite's own part of the step to schema 2.
MIGRATION = (
    *(f"DROP INDEX {index}" for index in _INDEXES),
    "ALTER TABLE runs ADD COLUMN filed BOOLEAN NOT NULL DEFAULT FALSE",
    "UPDATE runs SET filed = TRUE",
    "CREATE TABLE last_filed AS SELECT coalesce(max(number), 0) AS number FROM runs",
    *(f"CREATE INDEX {index} ON runs ({on}) WHERE filed {only}" for index, (on, only) in _INDEXES.items()),
    f"""CREATE TRIGGER filing AFTER INSERT ON runs WHEN new.number >= {_LAST_FILED} + {_MOST_UNFILED} BEGIN
        UPDATE runs SET filed = TRUE
        WHERE number > {_LAST_FILED} AND number <= new.number - {_MOST_UNFILED // 2};
        UPDATE last_filed SET number = new.number - {_MOST_UNFILED // 2};
    END""",
)


def parts(index: str | None) -> list[str]:
    """The filed runs that this index holds, and all the others, each as a table and a condition.

    There are none if the index has no such gap.
    """
    if index not in _INDEXES:
        return []
    return [
        f"runs INDEXED BY {index} WHERE filed {_INDEXES[index][1]}",
        f"runs NOT INDEXED WHERE number > {_LAST_FILED}",
    ]
