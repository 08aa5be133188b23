"""Tell where a user's table lives, without importing its library."""

from typing import Any


def is_on_spark(table: Any) -> bool:
    """Whether this is a Spark data frame, or an Ibis table on the PySpark backend."""
    library = type(table).__module__.partition(".")[0]
    return library == "pyspark" or (library == "ibis" and table.get_backend().name == "pyspark")
