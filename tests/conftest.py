import pytest
from hypothesis import settings

from tests.support import dbt

settings.register_profile("seeded", derandomize=True, max_examples=25, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def demo_run(tmp_path_factory):
    """Plain `dbt run`. Tests only read it."""
    return dbt(tmp_path_factory.mktemp("demo"))
