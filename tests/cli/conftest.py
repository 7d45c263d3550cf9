import contextlib
import functools

import pytest

from tests.cli import support


@pytest.fixture
def home(tmp_path, monkeypatch):
    """A home that doesn't exist yet, and an empty folder to work in."""
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    monkeypatch.setenv("TERM", "xterm-256color")
    for name in ("NO_COLOR", "COLUMNS", "LINES"):
        monkeypatch.delenv(name, raising=False)
    return tmp_path / "home"


@pytest.fixture
def spawn(home):
    with contextlib.ExitStack() as stack:

        def start(*words, **options):
            process = stack.enter_context(support.start(*words, **options))
            stack.callback(process.kill)
            return process

        yield start


@pytest.fixture
def terminal(spawn):
    return functools.partial(support.Terminal, spawn)
