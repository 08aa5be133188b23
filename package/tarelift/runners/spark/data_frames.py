"""Between Ibis tables and Spark data frames, with no row passing through the driver."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any
from uuid import uuid4

import ibis
import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as sql
from pyspark.sql.pandas.types import from_arrow_schema

from tarelift.estimates.ledger import ROWS, TEST
from tarelift.io.backends import is_on_spark, to_arrow

GROUP = "tarelift__group"
_SET_BY_IBIS = ("spark.sql.session.timeZone", "spark.sql.mapKeyDedupPolicy")


@contextmanager
def session_restored(session: SparkSession) -> Iterator[None]:
    """Ibis changes the settings of a session that it connects to. The queries made meanwhile keep its own."""
    before = {name: session.conf.get(name) for name in _SET_BY_IBIS}
    try:
        yield
    finally:
        for name, value in before.items():
            if session.conf.get(name) != value:
                session.conf.set(name, value)


def as_frame(table: Any, session: SparkSession | None = None) -> DataFrame:
    """A table that is not on Spark is sent to `session`."""
    if not is_on_spark(table):
        assert session
        rows = to_arrow(table)
        return session.createDataFrame(rows if len(rows) else [], from_arrow_schema(rows.schema))
    if not isinstance(table, ibis.Table):
        return table
    con = table.get_backend()
    # Running it once registers any in-memory table or function that its SQL names.
    table.limit(0).execute()
    return con.raw_sql(con.compile(table))


def as_ibis(frame: Any, con: ibis.BaseBackend | None = None) -> ibis.Table:
    if isinstance(frame, ibis.Table):
        return frame
    name = f"tarelift__{uuid4().hex}"
    frame.createTempView(name)
    return (con or ibis.pyspark.from_connection(frame.sparkSession)).table(name)


def n_tasks(frame: DataFrame) -> int:
    """Asked for by number: left alone, Spark sees little data and runs every fit in one task."""
    setting = frame.sparkSession.conf.get("spark.sql.shuffle.partitions")
    return int(setting) if setting.isdigit() else 200


def apply_in_cluster(summary: ibis.Table, call: Callable[[pa.Table], pa.Table]) -> ibis.Table:
    """A design's comparisons, on the workers. Each call takes many whole tests, to share its overhead."""
    frame = as_frame(summary)
    # The metrics of one experiment's unit rows are correlated with each other.
    together = ["experiment_id"] if "bucket" in summary else TEST
    grouped = frame.withColumn(GROUP, sql.pmod(sql.hash(*together), sql.lit(n_tasks(frame)))).groupBy(GROUP)
    rows = grouped.applyInArrow(lambda tests: call(tests.drop_columns(GROUP)), from_arrow_schema(ROWS))
    return as_ibis(rows, summary.get_backend())
