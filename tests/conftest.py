import pytest

from tests.postgres_server import postgres_server, postgres_url  # noqa: F401


@pytest.fixture(autouse=True)
def _no_real_home(tmp_path, monkeypatch):
    """No test may touch the data of whoever runs it."""
    monkeypatch.setenv("WHYFLOW_HOME", str(tmp_path / "home"))
    for name in ("WHYFLOW_DATABASE", "WHYFLOW_KEY"):
        monkeypatch.delenv(name, raising=False)
