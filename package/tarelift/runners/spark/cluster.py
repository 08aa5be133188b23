"""Fit each metric on a worker, and leave the tables in the cluster."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import ibis
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame
from pyspark.sql import functions as sql
from pyspark.sql.pandas.types import from_arrow_schema

from tarelift.errors import InputError
from tarelift.frames import estimate_tables
from tarelift.io.backends import is_on_spark
from tarelift.pipeline.fit import fit_metrics
from tarelift.pipeline.metric_sets import drawn_on
from tarelift.runners.spark.data_frames import GROUP, as_frame, as_ibis, n_tasks
from tarelift.schema import EXPERIMENTS, PLACEBOS, header_key
from tarelift.settings import Settings
from tarelift.tables.layouts import SCHEMAS

_OUTPUTS = {**SCHEMAS, "experiment_estimates": EXPERIMENTS, "placebo_estimates": PLACEBOS}
_LIST_LENGTH = 1024

_Fit = Callable[[pa.Table, pa.Table, Settings, str], Mapping[str, pa.Table]]


@dataclass(frozen=True, repr=False)
class ClusterAnalysis:
    """`tables` holds each output as an Ibis table in the cluster. An attribute such as `.effects` collects
    that one table as pandas."""

    tables: dict[str, ibis.Table]
    settings: Settings

    def __getattr__(self, name: str) -> pd.DataFrame:
        if name not in self.__dict__.get("tables", ()):
            raise AttributeError(f"An analysis has no table `{name}`")
        return as_frame(self.tables[name]).toArrow().sort_by("metric").to_pandas()

    def __repr__(self) -> str:
        return f"An analysis on Spark, with the tables {', '.join(self.tables)}."


def analyze_in_cluster(experiments: Any, placebos: Any, settings: Settings) -> ClusterAnalysis:
    """At least one table is on Spark. Only metric names and the primary metric's winners reach the driver."""
    session = as_frame(experiments if is_on_spark(experiments) else placebos).sparkSession
    experiments = as_frame(experiments, session)
    placebos = as_frame(PLACEBOS.empty_table() if placebos is None else placebos, session)
    # Spark can't tell apart the columns of two frames that come from one, unless they are named anew.
    placebos = placebos.toDF(*placebos.columns)
    experiments, placebos, metrics = _grouped(experiments, placebos, settings)
    if metrics is not None:
        settings.check_metrics(metrics)

    if metrics is not None:
        experiments, placebos = (_with_sources(frame, metrics, settings) for frame in (experiments, placebos))
    fit = partial(_fit, is_whole=metrics is None)
    tasks = min(len(metrics) if metrics else 1, n_tasks(experiments))
    return ClusterAnalysis(_by_group(experiments, placebos, tasks, fit, settings, _OUTPUTS), settings)


def _grouped(
    experiments: DataFrame, placebos: DataFrame, settings: Settings
) -> tuple[DataFrame, DataFrame, list[str] | None]:
    """Both frames with their metric as `GROUP`, and the metrics. If either has no metric column, all is one
    group, and the worker tells whether that is right."""
    keys = []
    for frame, renamed in (
        (experiments, settings.columns.experiments),
        (placebos, settings.columns.placebos),
    ):
        wanted = {header_key(name) for name in ("metric", renamed.get("metric", "metric")) if name}
        names = [name for name in frame.columns if header_key(name) in wanted]
        if len(names) == 1 and renamed.get("metric", "metric") and not settings.preset:
            keys.append(sql.coalesce(sql.trim(frame[f"`{names[0]}`"].cast("string")), sql.lit("")))
    is_keyed = len(keys) == 2
    experiments, placebos = (
        frame.withColumn(GROUP, keys[i] if is_keyed else sql.lit(""))
        for i, frame in enumerate((experiments, placebos))
    )
    metrics, served = (
        {row[0] for row in own.select(GROUP).distinct().collect()} for own in (experiments, placebos)
    )
    if not metrics:
        raise InputError("The experiments have no rows.")
    if strays := served - metrics:
        # A worker needs experiments, so placebos of a metric that has none go along with another.
        group = sql.when(sql.col(GROUP).isin(*strays), min(metrics)).otherwise(sql.col(GROUP))
        placebos = placebos.withColumn(GROUP, group)
    return experiments, placebos, sorted(metrics) if is_keyed else None


def _with_sources(frame: DataFrame, metrics: list[str], settings: Settings) -> DataFrame:
    """Every group also gets the rows of the metrics that it draws on."""
    groups = sql.when(sql.col(GROUP).isin(drawn_on(settings)), sql.lit(metrics)).otherwise(sql.array(GROUP))
    return frame.withColumn(GROUP, sql.explode(groups))


def _fit(
    experiments: pa.Table, placebos: pa.Table, settings: Settings, key: str, is_whole: bool
) -> dict[str, pa.Table]:
    if is_whole:
        settings.check_metrics(experiments["metric"].unique().to_pylist())
    others = [] if is_whole else [name for name in drawn_on(settings) if name != key]
    is_wanted = ~pc.field("metric").isin(pa.array(others, pa.string()))
    given = {
        "experiment_estimates": experiments.filter(is_wanted),
        "placebo_estimates": placebos.filter(is_wanted),
    }
    wanted = given["experiment_estimates"]["metric"].unique().to_pylist()
    return fit_metrics(experiments, placebos, settings, wanted if others else None).tables | given


def _by_group(
    experiments: DataFrame,
    placebos: DataFrame,
    tasks: int,
    fit: _Fit,
    settings: Settings,
    layouts: Mapping[str, pa.Schema],
) -> dict[str, ibis.Table]:
    """A worker returns one table, so it packs each output as lists of rows in a column of its own."""
    packed = pa.schema(
        [("error", pa.string()), *((name, pa.list_(pa.struct(own))) for name, own in layouts.items())]
    )

    def work(key: tuple[pa.Scalar], experiments: pa.Table, placebos: pa.Table) -> pa.Table:
        given = experiments.drop_columns(GROUP), placebos.drop_columns(GROUP) if len(placebos) else None
        try:
            parts = [
                _as_lists(*own)
                for own in fit(*estimate_tables(*given, settings), settings, key[0].as_py()).items()
            ]
        except InputError as error:
            parts = [
                pa.table({"error": [f"In the metric `{key[0]}`: {error}" if key[0].as_py() else str(error)]})
            ]
        return pa.concat_tables([packed.empty_table(), *parts], promote_options="default")

    left, right = (frame.repartition(tasks, GROUP).groupBy(GROUP) for frame in (experiments, placebos))
    cached = as_ibis(left.cogroup(right).applyInArrow(work, from_arrow_schema(packed))).cache()
    if error := as_frame(cached.aggregate(cached.error.min())).first()[0]:
        raise InputError(error)
    return {name: cached.select(row=cached[name].unnest()).unpack("row") for name in layouts}


def _as_lists(name: str, table: pa.Table) -> pa.Table:
    rows = pa.StructArray.from_arrays([own.combine_chunks() for own in table.columns], fields=table.schema)
    starts = np.append(np.arange(0, len(table), _LIST_LENGTH), len(table)).astype(np.int32)
    return pa.table({name: pa.ListArray.from_arrays(starts, rows)})
