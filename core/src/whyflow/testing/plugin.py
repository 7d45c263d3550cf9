"""The pytest plugin."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

import pytest

from whyflow.testing.kit import Kit

pytest.register_assert_rewrite("whyflow.testing.store_contract")


@pytest.fixture
def whyflow_kit(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Kit]:
    """An engine with a home of its own, a fake clock and every installed plugin."""
    with contextlib.closing(Kit(tmp_path_factory.mktemp("whyflow"))) as kit:
        yield kit
