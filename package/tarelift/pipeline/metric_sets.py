"""The unit of fitting: some metrics, together with those that they draw on."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tarelift.arrays import Floats
from tarelift.effects.joint.neighbours import Scores, choose_neighbours
from tarelift.schema import FLAG, TEXT, schema
from tarelift.settings import Settings
from tarelift.tables.conversion import as_numbers

_DECIDED = schema((TEXT, "experiment_id variant"), (FLAG, "is_clear"))
# Launches must lie this many standard errors from the rest on a metric for it to have chosen them.
_CHOOSING = 1.5


@dataclass(frozen=True)
class Links:
    """How one metric stands to the others. The defaults are those of a metric that shares no variant.

    `twins` are as in `Neighbours`. `decided` lists the variants whose decision is this metric's row, and
    whether it is clearly the one to decide them by. None stands for all its variants, and clearly.
    """

    neighbours: list[str] = field(default_factory=list)
    twins: dict[str, int] = field(default_factory=dict)
    decided: pa.Table | None = None

    @property
    def decides(self) -> bool:
        return self.decided is None or bool(pc.any(self.decided["is_clear"]).as_py())


def drawn_on(metric: str, links: dict[str, Links], settings: Settings, follows_primary: bool) -> set[str]:
    """The other metrics whose rows its fit reads. It follows the primary one if that chooses its launches."""
    own = links.get(metric, Links())
    read = [own, *(links.get(name, Links()) for name in settings.guardrails if own.decides)]
    others = {name for some in read for name in (*some.neighbours, *some.twins)}
    if follows_primary and settings.primary_metric is not None:
        others.add(settings.primary_metric)
    return others.union(settings.guardrails if own.decides else ()) - {metric}


def by_kinship(reads: dict[str, set[str]]) -> list[str]:
    """Metrics in an order that brings together those that read the same ones, themselves included."""
    uses = Counter(chain(*reads.values()))
    return sorted(reads, key=lambda name: (sorted((-uses[other], other) for other in reads[name]), name))


def link_tables(experiments: pa.Table, placebos: pa.Table, settings: Settings) -> dict[str, Links]:
    """As `link_metrics`, from the two estimate tables."""
    if len(experiments["metric"].unique()) < 2:
        return {}
    with duckdb.connect() as con:
        con.register("experiments", experiments)
        con.register("placebos", placebos)
        return link_metrics(con, "from experiments", "from placebos", settings)


def link_metrics(
    con: duckdb.DuckDBPyConnection, experiments: str, placebos: str, settings: Settings
) -> dict[str, Links]:
    """From queries for the rows in use. A metric with default links may be left out."""
    # Where segments have no overall row, the most precise stands for it.
    variants = f"""
        from (
            from ({experiments}) where segment is null
            union all
            from (from ({experiments}) where segment is not null) as parts
            anti join (from ({experiments}) where segment is null) using (metric, experiment_id, variant)
            qualify row_number() over (
                partition by metric, experiment_id, variant order by std_error, segment
            ) = 1
        ) where is_holdout is not true
    """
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
