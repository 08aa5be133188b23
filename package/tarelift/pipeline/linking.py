"""Find each metric's links to the others, from the estimates alone."""

from collections import defaultdict
from functools import cache
from typing import Any

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tarelift.arrays import Floats
from tarelift.effects.joint.neighbours import Scores, choose_neighbours
from tarelift.pipeline.metric_sets import Links
from tarelift.schema import FLAG, TEXT, schema
from tarelift.settings import Settings
from tarelift.tables.conversion import as_numbers

_DECIDED = schema((TEXT, "experiment_id variant"), (FLAG, "is_clear"))
_OF_EXPERIMENTS = (
    "metric experiment_id variant segment estimate std_error is_launched is_running is_holdout rerun_of"
)
_OF_PLACEBOS = "metric placebo_id estimate std_error true_effect"
# Launches must lie this many standard errors from the rest on a metric for it to have chosen them.
_CHOOSING = 1.5


def link_tables(experiments: pa.Table, placebos: pa.Table, settings: Settings) -> dict[str, Links]:
    """As `link_metrics`, from the two estimate tables."""
    if len(experiments["metric"].unique()) < 2:
        return {}
    with _database().cursor() as con:
        # Each query of an Arrow table costs a little for every column, read or not.
        con.register("experiments", experiments.select(_OF_EXPERIMENTS.split()))
        con.register("placebos", placebos.select(_OF_PLACEBOS.split()))
        return link_metrics(con, "from experiments", "from placebos", settings)


@cache
def _database() -> duckdb.DuckDBPyConnection:
    """An empty one, since opening it takes as long as the queries. Without threads it survives a fork."""
    return duckdb.connect(config={"threads": 1})


def link_metrics(
    con: duckdb.DuckDBPyConnection, experiments: str, placebos: str, settings: Settings
) -> dict[str, Links]:
    """From queries for the rows in use. A metric with default links may be left out."""
    wholes, parts = (f"from ({experiments}) where segment {test} null" for test in ("is", "is not"))
    if con.sql(f"select true {parts} limit 1").fetchall():
        # Where segments have no overall row, the most precise stands for it.
        wholes += f"""
            union all
            from ({parts}) anti join ({wholes}) using (metric, experiment_id, variant)
            qualify row_number() over (
                partition by metric, experiment_id, variant order by std_error, segment
            ) = 1
        """
    variants = f"from ({wholes}) where is_holdout is not true"
    sizes = dict(
        con.sql(f"select metric, count(*) from ({variants}) group by metric order by metric").fetchall()
    )
    if len(sizes) < 2:
        return {}
    names, found = list(sizes), defaultdict[str, dict[str, Any]](dict)
    for name, table in _decided(con, variants, names, settings).items():
        if len(table) < sizes[name] or not pc.all(table["is_clear"]).as_py():
            found[name]["decided"] = table
    if settings.joint_metrics:
        finished = f"from ({variants}) where is_running is not true and rerun_of is null"
        scores, is_launched = _scores(con, finished, "experiment_id, variant", names, "is_launched")
        named = f"from ({placebos}) where placebo_id is not null and true_effect = 0"
        stated = defaultdict[int, dict[int, float]](dict)
        for pair, correlation in settings.known_noise.items():
            if sizes.keys() >= set(pair):
                stated[names.index(pair[0])][names.index(pair[1])] = correlation
        choosers = _choosers(scores, is_launched, names, settings.primary_metric)
        placebo_scores, _ = _scores(con, named, "placebo_id", names, "false")
        for metric, (others, twins) in choose_neighbours(scores, placebo_scores, stated, choosers).items():
            found[names[metric]]["neighbours"] = [names[other] for other in others]
            found[names[metric]]["twins"] = {names[other]: side for other, side in twins.items()}
    return {name: Links(**fields) for name, fields in found.items()}


def _decided(
    con: duckdb.DuckDBPyConnection, variants: str, names: list[str], settings: Settings
) -> dict[str, pa.Table]:
    """A variant goes to the primary metric, or else to its first that is no guardrail, or else its first."""
    ranked = sorted(names, key=lambda name: (name != settings.primary_metric, name in settings.guardrails))
    is_candidate = [
        name == settings.primary_metric
        if settings.primary_metric is not None
        else name not in settings.guardrails
        for name in ranked
    ]
    con.register(
        "ranked", pa.table({"metric": ranked, "place": range(len(ranked)), "is_candidate": is_candidate})
    )
    table = con.sql(f"""
        select experiment_id, variant, count_if(is_candidate) = 1 as is_clear, min(place) as place
        from ({variants}) inner join ranked using (metric) group by experiment_id, variant order by place
    """).to_arrow_table()
    ends = np.searchsorted(table["place"].to_numpy(), np.arange(len(ranked) + 1))
    table = table.drop_columns("place").cast(_DECIDED)
    # Taken, not sliced: a slice would bring the whole table along to a worker.
    return {name: table.take(np.arange(*ends[place : place + 2])) for place, name in enumerate(ranked)}


def _scores(
    con: duckdb.DuckDBPyConnection, rows: str, key: str, names: list[str], flag: str
) -> tuple[Scores, Floats]:
    """With a flag for each. A key that a metric has twice is left out."""
    con.register("numbered", pa.table({"metric": names, "number": np.arange(len(names), dtype=np.int32)}))
    table = con.sql(f"""
        select number, hash({key}) as reading, estimate / std_error as z, ({flag} is true)::utinyint as flag
        from ({rows}) inner join numbered using (metric) where std_error > 0 order by reading, number
    """).to_arrow_table()
    metric, reading = table["number"].to_numpy(), table["reading"].to_numpy()
    is_next = np.append(True, reading[1:] != reading[:-1])[: len(reading)]
    is_repeat = ~is_next & (metric == np.roll(metric, 1))
    is_kept = ~is_repeat & ~np.roll(is_repeat, -1)
    columns = metric, np.cumsum(is_next) - 1, as_numbers(table["z"])
    return Scores(*(column[is_kept] for column in columns)), table["flag"].to_numpy()[is_kept]


def _choosers(scores: Scores, is_launched: Floats, names: list[str], primary: str | None) -> Floats:
    """By metric: how far its launches stand out from its other variants. The primary metric outranks that."""
    z, n = scores.z.clip(-4, 4), len(names)
    launched, rest = (
        np.bincount(scores.metric, z * flag, n) / (np.bincount(scores.metric, flag, n) + 1)
        for flag in (is_launched, 1 - is_launched)
    )
    gap = np.abs(launched - rest) * (launched != 0)
    return np.where([name == primary for name in names], np.inf, gap * (gap > _CHOOSING))
