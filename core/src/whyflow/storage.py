"""The public names for authors of stores: the protocol, and the parts that SQL stores share.

`whyflow.testing.store_contract.StoreContract` tests a store against the protocol.
"""

from whyflow.contracts.artifacts import ArtifactStore
from whyflow.contracts.store import (
    ADMITTED,
    Append,
    Batch,
    Change,
    Claim,
    Claimed,
    Conflict,
    Driver,
    Holder,
    LeaseLost,
    NewRun,
    Progress,
    Put,
    RunQuery,
    RunRow,
    Signal,
    Store,
    StoreError,
    StoreType,
    StoreUnavailable,
    StoreUnwritable,
)
from whyflow.sql.changes import inserting, next_in_line
from whyflow.sql.queries import Row, Session, Statement, matching
from whyflow.sql.schema import STRIDE, migration, schema_is_current
from whyflow.sql.shared_commits import SharedCommits
from whyflow.sql.store import SqlStore
from whyflow.sql.upgrade import upgrade_runs
from whyflow.sql.watchers import Watchers

__all__ = [
    "ADMITTED",
    "STRIDE",
    "Append",
    "ArtifactStore",
    "Batch",
    "Change",
    "Claim",
    "Claimed",
    "Conflict",
    "Driver",
    "Holder",
    "LeaseLost",
    "NewRun",
    "Progress",
    "Put",
    "Row",
    "RunQuery",
    "RunRow",
    "Session",
    "SharedCommits",
    "Signal",
    "SqlStore",
    "Statement",
    "Store",
    "StoreError",
    "StoreType",
    "StoreUnavailable",
    "StoreUnwritable",
    "Watchers",
    "inserting",
    "matching",
    "migration",
    "next_in_line",
    "schema_is_current",
    "upgrade_runs",
]
