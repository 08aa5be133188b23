"""Connect to the other warehouse, and say what went wrong there without giving away the URL's secret."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

import ibis

from tarelift.errors import InputError
from tarelift.io.warehouses.adapter import Warehouse
from tarelift.io.warehouses.address import VARIABLE, Address, read_address
from tarelift.io.warehouses.mysql import MySQL
from tarelift.io.warehouses.postgres import Postgres
from tarelift.io.warehouses.staged import BigQuery, Databricks, DuckDB, Snowflake

ADAPTERS: dict[str, type[Warehouse]] = {
    "postgres": Postgres,
    "mysql": MySQL,
    "snowflake": Snowflake,
    "bigquery": BigQuery,
    "databricks": Databricks,
    "duckdb": DuckDB,
}


@contextmanager
def connected(task: str, aftermath: str = "") -> Iterator[Warehouse]:
    """Any failure in the block becomes an `InputError` that says that it can't do `task`, and why."""
    address = read_address()
    warehouse = _connect(address)
    try:
        yield warehouse
    except InputError:
        raise
    # Each driver has errors of its own, and any of them may quote the URL.
    except Exception as error:
        advice = f"{warehouse.explain(error)} {aftermath}".strip()
        raise InputError(f"Can't {task}: {_cause(error, address)}. {advice}".strip()) from None
    finally:
        with suppress(Exception):
            warehouse.close()


def _connect(address: Address) -> Warehouse:
    backend, adapter = address.backend, ADAPTERS.get(address.backend, Warehouse)
    if backend not in {entry.name for entry in ibis.util.backend_entry_points()}:
        raise InputError(f"{VARIABLE} names no back end of Ibis. Begin it with one of {', '.join(ADAPTERS)}.")
    try:
        getattr(ibis, backend)
    except ImportError:
        package = "." if backend in ADAPTERS else "ibis-framework"
        raise InputError(
            f"The driver for {backend} is not installed. In Tarelift's folder, run: "
            f'pip install "{package}[{backend}]"'
        ) from None
    # Ibis decodes the password, but not the user.
    options = adapter.OPTIONS | ({"user": address.user} if address.user else {})
    options = {name: value for name, value in options.items() if name not in address.options}
    try:
        return adapter.connect(address.url, options)
    except Exception as error:
        raise InputError(
            f"Can't connect to {backend}: {_cause(error, address)}. Check {VARIABLE}, and that the server is "
            "up. In a password, write + as %2B and % as %25."
        ) from None


def _cause(error: Exception, address: Address) -> str:
    text = address.without_secrets(str(error) or type(error).__name__)
    return " ".join(text.split())[:600].rstrip(".")
