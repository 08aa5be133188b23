"""The same library on a Spark cluster. Only the modules below this one import pyspark."""

from typing import Any


def holds(table: Any) -> bool:
    """Whether this is a Spark data frame, or an Ibis table on the PySpark backend."""
    library = type(table).__module__.partition(".")[0]
    return library == "pyspark" or (library == "ibis" and table.get_backend().name == "pyspark")
