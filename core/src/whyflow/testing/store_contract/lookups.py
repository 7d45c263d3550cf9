"""The tests of finding and counting runs."""

from __future__ import annotations

from typing import Any

from whyflow.storage import (
    Progress,
    RunQuery,
    Store,
)
from whyflow.testing.store_contract.fixtures import (
    ENDED,
    ME,
    Fixtures,
    create,
    ids,
    new,
    row,
    until,
    write,
)

_QUERIES: list[tuple[dict[str, Any], str]] = [
    ({}, "c b_ ab aa"),
    ({"ids": ["aa", "c", "missing"]}, "c aa"),
    ({"ids": []}, ""),
    ({"prefix": "a"}, "ab aa"),
    ({"prefix": "ab"}, "ab"),
    ({"prefix": "A"}, ""),
    ({"prefix": "a_"}, ""),
    ({"prefix": "%"}, ""),
    ({"workflow": "v"}, "c b_"),
    ({"key": "k"}, "b_ aa"),
    ({"key": "k", "workflow": "w"}, "aa"),
    ({"projects": ["p"]}, "aa"),
    ({"projects": ["p", "q"]}, "b_ aa"),
    ({"projects": []}, ""),
    ({"statuses": ["failed", "succeeded"]}, "b_ aa"),
    ({"statuses": []}, ""),
    ({"workflow": "w", "statuses": ["succeeded"], "mode": "live"}, "aa"),
    ({"mode": "test"}, "b_"),
    ({"mode": "live"}, "c ab aa"),
    ({"triggers": ["cron", "api"]}, "c"),
    ({"not_trigger": "cron"}, "b_ ab aa"),
    ({"tree": "aa"}, "ab aa"),
    ({"tree": "ab"}, ""),
    ({"parent": "aa"}, "ab"),
    ({"driver": "command"}, "b_"),
    ({"slot": "held"}, "c"),
    ({"needs_person": True}, "ab"),
    ({"needs_person": False}, "c b_ aa"),
    ({"ended": True}, "b_ aa"),
    ({"ended": False}, "c ab"),
    ({"created_since": 20.0}, "c b_"),
    ({"ended_before": 60.0}, "aa"),
]


def _fill(store: Store) -> None:
    failed = Progress("failed", "{}", ended_at=60.0)
    create(
        store,
        new("aa", key="k", project="p", progress=ENDED),
        new("ab", ME, tree="aa", parent="aa", progress=Progress("waiting", "{}", needs_person=True)),
        new(
            "b_",
            workflow="v",
            key="k",
            project="q",
            mode="test",
            driver="command",
            created_at=20.0,
            progress=failed,
        ),
        new("c", workflow="v", trigger="cron", concurrency=1, created_at=30.0),
    )


class LookupContract(Fixtures):
    def test_each_condition_selects_its_runs_newest_first(self, store: Store) -> None:
        _fill(store)
        for conditions, expected in _QUERIES:
            assert ids(store, **conditions) == expected.split(), conditions
            counts = store.count_runs(RunQuery(**conditions), "status")
            assert sum(counts.values()) == len(expected.split()), conditions

    def test_any_two_conditions_must_both_hold(self, store: Store) -> None:
        _fill(store)
        for index, (one, of_one) in enumerate(_QUERIES):
            for other, of_other in _QUERIES[:index]:
                if not one.keys() & other.keys():
                    both = [run for run in of_one.split() if run in of_other.split()]
                    assert ids(store, **one, **other) == both, (one, other)

    def test_runs_page_by_number(self, store: Store) -> None:
        _fill(store)
        middle = row(store, "b_").number
        assert ids(store, 2) == ["c", "b_"]
        assert ids(store, 1, before=middle) == ["ab"]
        assert ids(store, after=middle) == ["c"]
        assert ids(store, 0) == []

    def test_changed_since_follows_the_stores_clock(self, store: Store) -> None:
        _fill(store)
        until(lambda: store.now() > row(store, "c").changed_at)
        write(store, "ab", progress=ENDED)
        assert ids(store, changed_since=row(store, "ab").changed_at) == ["ab"]

    def test_runs_are_counted_by_a_column(self, store: Store) -> None:
        _fill(store)
        assert store.count_runs(RunQuery(), "status") == {"succeeded": 1, "failed": 1, "waiting": 2}
        assert store.count_runs(RunQuery(mode="live"), "workflow") == {"w": 2, "v": 1}
        assert store.count_runs(RunQuery(ended=True), "mode") == {"live": 1, "test": 1}

    def test_lists_of_ids_may_be_long(self, store: Store) -> None:
        _fill(store)
        many = [*map(str, range(70_000)), "aa", "ab"]
        assert ids(store, ids=many) == ["ab", "aa"]
        assert store.signals(many) == []
        assert store.renew(ME, many) == ["ab"]
        assert store.delete_runs(many) == 1
