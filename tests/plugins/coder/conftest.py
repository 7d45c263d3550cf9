import contextlib
import os
import shutil

import pytest

from tests.plugins.coder.support import Shop


@pytest.fixture
def shop(tmp_path):
    if shutil.which("bwrap") is None and not os.environ.get("CI"):
        pytest.skip("bubblewrap is not installed")
    with contextlib.closing(Shop(tmp_path / "work")) as kit:
        yield kit
