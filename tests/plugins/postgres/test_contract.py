import pytest

from whyflow.testing.store_contract import StoreContract
from whyflow_postgres import open_store


class TestPostgres(StoreContract):
    @pytest.fixture
    def open_store(self, postgres_url, tmp_path):
        return lambda: open_store(postgres_url, tmp_path)
