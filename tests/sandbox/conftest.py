import contextlib
import os
import shutil

import pytest

from tests.sandbox.support import Bench, Server


@pytest.fixture
def bench(tmp_path, monkeypatch):
    if shutil.which("bwrap") is None and not os.environ.get("CI"):
        pytest.skip("bubblewrap is not installed")
    (tmp_path / "user").mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "user"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "user/.cache"))
    with contextlib.closing(Bench(tmp_path / "work")) as kit:
        yield kit


@pytest.fixture
def server():
    with contextlib.closing(Server()) as started:
        yield started


@pytest.fixture
def other_server():
    with contextlib.closing(Server()) as started:
        yield started
