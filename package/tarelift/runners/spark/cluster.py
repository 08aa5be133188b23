"""Assemble the estimates on one worker, fit their metrics on all, and leave the tables in the cluster."""

import pickle
import warnings
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import reduce
from typing import Any

import ibis
import numpy as np
import pandas as pd
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as sql
from pyspark.sql.pandas.types import from_arrow_schema, to_arrow_schema

from tarelift.assembly import assemble
from tarelift.errors import InputError
from tarelift.io.backends import is_on_spark
from tarelift.pipeline.fit import fit_metrics
from tarelift.pipeline.linking import link_tables
from tarelift.pipeline.metric_sets import Links, by_kinship, drawn_on
from tarelift.runners.spark.data_frames import GROUP, as_frame, as_ibis, n_tasks, session_restored
from tarelift.schema import ASSEMBLED, EXPERIMENTS, PLACEBOS, TEXT
from tarelift.settings import Settings
from tarelift.tables.layouts import SCHEMAS

_ORDER = "tarelift__order"
_LIST_LENGTH = 1024
_ASSEMBLED = ASSEMBLED | {"links": pa.schema({"pickled": pa.binary()})}


@dataclass(frozen=True, repr=False)
class ClusterAnalysis:
    """`tables` holds each output as an Ibis table in the cluster. An attribute such as `.effects` collects
    that one table as pandas."""

    tables: dict[str, ibis.Table]
    settings: Settings

    def __getattr__(self, name: str) -> pd.DataFrame:
        if name not in self.__dict__.get("tables", ()):
            raise AttributeError(f"An analysis has no table `{name}`")
        table = as_frame(self.tables[name]).toArrow()
        return (table.sort_by("metric") if name in SCHEMAS else table).to_pandas()

    def __repr__(self) -> str:
        return f"An analysis on Spark, with the tables {', '.join(self.tables)}."


def analyze_in_cluster(inputs: Mapping[str, Any], settings: Settings, set_aside: bool) -> ClusterAnalysis:
    """As for `assemble`, with at least one input on Spark. The driver sees only names and links."""
    session = as_frame(next(filter(is_on_spark, inputs.values()))).sparkSession
    frames = {role: as_frame(table, session) for role, table in inputs.items() if table is not None}
    is_combined = "placebos" in frames and inputs["placebos"] is inputs.get("experiments")
    with session_restored(session):
        tables = _assemble(frames, is_combined, settings, set_aside)
        estimates = as_frame(tables["experiment_estimates"]), as_frame(tables["placebo_estimates"])
        fitted = _fit(*estimates, settings, pickle.loads(as_frame(tables.pop("links")).first()[0]))
        findings = as_ibis(as_frame(fitted["findings"]).union(as_frame(tables["findings"])))
    return ClusterAnalysis(fitted | tables | {"findings": findings}, settings)


def _assemble(
    frames: dict[str, DataFrame], is_combined: bool, settings: Settings, set_aside: bool
) -> dict[str, ibis.Table]:
    """Cleaning a name or reading a date can depend on any other row, so one task sees them all."""

    def work(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        rows = pa.Table.from_batches(batches, layout)
        inputs = {role: pa.Table.from_struct_array(rows[role].drop_null()) for role in rows.column_names}
        inputs |= {"placebos": inputs["experiments"]} if is_combined else {}
        try:
            assembled = assemble(inputs, settings, set_aside)
            tables = assembled.tables
            links = link_tables(tables["experiment_estimates"], tables["placebo_estimates"], settings)
            tables |= {"links": pa.table({"pickled": [pickle.dumps(links)]})}
            yield from _pack(_ASSEMBLED, tables, notice=assembled.notices).to_batches(1)
        except InputError as error:
            yield from _pack(_ASSEMBLED, {}, error=[str(error)]).to_batches()

    parts = (frame.select(sql.struct("*").alias(role)) for role, frame in frames.items())
    rows = reduce(lambda a, b: a.unionByName(b, allowMissingColumns=True), parts)
    layout = to_arrow_schema(rows.schema)
    rows = rows.withColumn(_ORDER, sql.monotonically_increasing_id()).repartition(1)
    rows = rows.sortWithinPartitions(_ORDER).drop(_ORDER)
    return _unpack(_ASSEMBLED, rows.mapInArrow(work, from_arrow_schema(_packed(_ASSEMBLED))))


def _fit(
    experiments: DataFrame, placebos: DataFrame, settings: Settings, links: dict[str, Links]
) -> dict[str, ibis.Table]:
    """Each task takes a share of the metrics, and the rows of those that they draw on."""
    metrics = sorted(row[0] for row in experiments.select("metric").distinct().collect())
    tasks = min(len(metrics), n_tasks(experiments))
    reads = {name: {name, *drawn_on(name, links, settings, follows_primary=True)} for name in metrics}
    shares = [share.tolist() for share in np.array_split(np.array(by_kinship(reads), dtype=object), tasks)]
    needs = [
        {"metric": metric, GROUP: task}
        for task, share in enumerate(shares)
        for metric in set().union(*map(reads.__getitem__, share))
    ]

    def work(key: tuple[pa.Scalar], experiments: pa.Table, placebos: pa.Table) -> pa.Table:
        tables = (
            table.select(layout.names).cast(layout) if len(table) else layout.empty_table()
            for table, layout in ((experiments, EXPERIMENTS), (placebos, PLACEBOS))
        )
        try:
            return _pack(SCHEMAS, fit_metrics(*tables, settings, links, shares[key[0].as_py()]).tables)
        except InputError as error:
            return _pack(SCHEMAS, {}, error=[str(error)])

    left, right = (
        frame.join(sql.broadcast(as_frame(pa.Table.from_pylist(needs), frame.sparkSession)), "metric")
        .repartition(tasks, GROUP)
        .groupBy(GROUP)
        for frame in (experiments, placebos)
    )
    return _unpack(SCHEMAS, left.cogroup(right).applyInArrow(work, from_arrow_schema(_packed(SCHEMAS))))


def _packed(layouts: Mapping[str, pa.Schema]) -> pa.Schema:
    """A worker returns one table, so it packs each output as lists of rows in a column of its own."""
    lists = {name: pa.list_(pa.struct(layout)) for name, layout in layouts.items()}
    return pa.schema({"error": TEXT, "notice": TEXT, **lists})


def _pack(
    layouts: Mapping[str, pa.Schema], tables: Mapping[str, pa.Table], **messages: list[str]
) -> pa.Table:
    parts = [_packed(layouts).empty_table(), *(pa.table({k: pa.array(v, TEXT)}) for k, v in messages.items())]
    for name, table in tables.items():
        for batch in table.to_batches(_LIST_LENGTH):
            parts.append(pa.table({name: pa.ListArray.from_arrays([0, len(batch)], batch.to_struct_array())}))
    return pa.concat_tables(parts, promote_options="default")


def _unpack(layouts: Mapping[str, pa.Schema], packed: DataFrame) -> dict[str, ibis.Table]:
    cached = as_ibis(packed).cache()
    errors, notices = as_frame(cached).agg(sql.collect_set("error"), sql.collect_list("notice")).first()
    if errors:
        raise InputError(min(errors))
    for notice in notices:
        warnings.warn(notice, stacklevel=5)
    return {name: cached.select(row=cached[name].unnest()).unpack("row") for name in layouts}
