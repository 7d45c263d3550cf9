import pytest

import whyflow
from tests.checkouts import Checkout


@pytest.fixture
def shop(tmp_path):
    """A project with one workflow, `a`, which runs `scripts/job.sh`."""
    checkout = Checkout(tmp_path / "shop")
    checkout.scripted("a")
    checkout.write("scripts/job.sh", 'echo "one $STAGE"')
    return checkout


@pytest.fixture
def engine(tmp_path):
    with whyflow.Engine(tmp_path / "home") as engine:
        yield engine
