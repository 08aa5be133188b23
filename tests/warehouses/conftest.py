from importlib.util import find_spec

import pytest

from tests.support import require
from tests.warehouses import servers


def _started(kind):
    is_installed = (servers.PREFIX / "bin/postgres").exists() and find_spec(servers.DRIVERS[kind])
    require(is_installed, f"{kind} and its driver, from `make servers`")
    with getattr(servers, kind)() as server:
        yield server


@pytest.fixture(scope="session")
def postgres_server():
    yield from _started("postgres")


@pytest.fixture(scope="session")
def mysql_server():
    yield from _started("mysql")


@pytest.fixture(params=servers.DRIVERS)
def server(request, monkeypatch):
    """Each engine in turn, as the other warehouse, with the empty schema `shop` and no schema `results`."""
    server = request.getfixturevalue(f"{request.param}_server")
    cascade = "cascade" if server.kind == "postgres" else ""
    server.run(
        *(f"drop schema if exists {name} {cascade}" for name in ("shop", "results")), "create schema shop"
    )
    monkeypatch.setenv("TARELIFT_WAREHOUSE", server.url())
    return server
