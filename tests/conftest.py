import pytest
from hypothesis import settings

from tests.support import dbt

settings.register_profile("seeded", derandomize=True, max_examples=25, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_configure(config):
    config.addinivalue_line("markers", "full: a full-size check, which only `make test-full` runs")
    config.addinivalue_line("markers", "slow: too slow for `make test`, so `make test-slow` runs it")


def pytest_collection_modifyitems(config, items):
    # Naming the marker with -m chooses for itself.
    if "full" in config.getoption("markexpr"):
        return
    config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("full")])
    items[:] = [item for item in items if not item.get_closest_marker("full")]


@pytest.fixture(scope="session")
def demo_run(tmp_path_factory):
    """Plain `dbt run`. Tests only read it."""
    return dbt(tmp_path_factory.mktemp("demo"))
