"""From rows that may repeat a unit to one row for each, in the user's own engine.

Rows have the `keys` of their test, `variant`, `unit`, and for each outcome i the value `y_i` and its
denominator `y_per_i`, and the same of `x`, the pre-period value, where there is one.
"""

import ibis
import numpy as np

from tarelift.io.cells import builtin
from tarelift.io.engine import Engine

# What a unit's row says of the rows that it stands for.
ROW_COUNTS = ("n_rows", "n_copies", "n_crossed", "n_repeats")
# A table of events, such as sessions, has at least this share of units with several rows. Events that no
# column tells apart are often equal by chance: at least this often, beside those that differ.
_REPEATING, _EQUAL_BY_CHANCE = 0.1, 0.05


def has_repeats(rows: ibis.Table, keys: list[str]) -> bool:
    """Never wrongly false. Two equal hashes only send sound rows the long way."""
    if rows.get_backend().name == "duckdb":
        # Sorting 64-bit hashes takes a fraction of the time and memory of grouping by id.
        # Ibis's own hash is cast to a signed number, which doubles its cost.
        hashed = builtin("hash", "uint64", ibis.struct({name: rows[name] for name in (*keys, "unit")}))
        hashes = rows.unit.notnull().ifelse(hashed, None).to_pyarrow()
        found = np.require((hashes.drop_null() if hashes.null_count else hashes).to_numpy(), requirements="W")
        found.sort()
        return bool(np.any(found[1:] == found[:-1]))
    named = rows.filter(rows.unit.notnull())
    units = named.group_by(*keys, "unit").agg(n=named.count())
    return bool(units.filter(units.n > 1).count().to_pyarrow().as_py())


def one_row_a_unit(rows: ibis.Table, keys: list[str], values: list[str], engine: Engine) -> ibis.Table:
    """The sums of `values` over each unit's rows, `ROW_COUNTS`, and in `n_i` its rows with outcome i.

    `rows.rest` is a hash of the user's other columns. Copies count once, and a unit in two arms has no sums.
    """
    # A row without an id or an arm is a unit of its own.
    rows = rows.mutate(alone=ibis.ifelse(rows.unit.isnull() | rows.variant.isnull(), ibis.random(), 0))
    unit = [*keys, "unit", "alone"]
    distinct = engine.keep(rows.group_by(rows.columns).agg(times=rows.count()))
    distinct = _beside(distinct, _are_equal_rows_events(distinct, keys, values), keys, engine)
    weight = distinct.are_events.ifelse(distinct.times, 1)
    units = distinct.group_by(unit).agg(
        variant=distinct.variant.min(),
        is_crossed=(distinct.variant.min() != distinct.variant.max()).fill_null(False),
        planned_share=distinct.planned_share.max(),
        n_rows=distinct.times.sum(),
        n_kept=weight.sum(),
        **{name: (distinct[name] * weight).sum() for name in values},
        **{f"n_{i}": weight.sum(where=distinct[f"y_{i}"].notnull()) for i in _outcomes(values)},
    )
    return units.mutate(
        **{name: units.is_crossed.ifelse(None, units[name]) for name in values},
        n_crossed=units.is_crossed.ifelse(units.n_rows, 0),
        n_copies=units.is_crossed.ifelse(0, units.n_rows - units.n_kept),
        n_repeats=(units.is_crossed | (units.n_kept == 1)).ifelse(0, units.n_kept),
    )


def _outcomes(values: list[str]) -> list[str]:
    return [name.removeprefix("y_per_") for name in values if name.startswith("y_per_")]


def _are_equal_rows_events(distinct: ibis.Table, keys: list[str], values: list[str]) -> ibis.Table:
    """By test: whether equal rows are separate events, as two sessions without a purchase are."""
    readings = distinct.group_by(*keys, "variant", "unit", "alone", *values).agg(
        times=distinct.times.sum(), n_distinct=distinct.count()
    )
    units = readings.group_by(*keys, "variant", "unit", "alone").agg(
        times=readings.times.sum(), n_distinct=readings.n_distinct.sum(), n_readings=readings.count()
    )
    n_differing, n_equal = (units.n_distinct - 1).sum(), (units.times - units.n_distinct).sum()
    # A column such as a session's id tells apart rows with the same outcomes.
    is_told_apart = (units.n_distinct - units.n_readings).sum() > _EQUAL_BY_CHANCE * n_equal
    return units.group_by(keys).agg(
        are_events=((units.times > 1).cast("int32").mean() >= _REPEATING)
        & (n_differing > 0)
        & (n_equal > _EQUAL_BY_CHANCE * n_differing)
        & ~is_told_apart
    )


def as_means(units: ibis.Table, keys: list[str], values: list[str], engine: Engine) -> ibis.Table:
    """Put in place of each value one whose mean in an arm is the ratio of its sum to its denominator's, and
    whose variance is that of the delta method (Deng, Knoblich and Lu 2018)."""
    arm, pairs = [*keys, "variant"], {name.replace("_per", ""): name for name in values if "_per" in name}
    means = units.group_by(arm).agg(**{f"mean_{name}": units[name].mean() for name in values})
    units = _beside(units, means, arm, engine)
    linear = {}
    for name, per in pairs.items():
        scale = units[f"mean_{per}"].nullif(0)
        linear[name] = units[name] / scale + units[f"mean_{name}"] / scale * (1 - units[per] / scale)
    return units.mutate(**linear)


def _beside(rows: ibis.Table, totals: ibis.Table, keys: list[str], engine: Engine) -> ibis.Table:
    """Keys may be NULL."""
    totals = engine.keep(totals)
    return rows.join(totals, [engine.is_same(rows[key], totals[key]) for key in keys]).select(
        *rows.columns, *(name for name in totals.columns if name not in keys)
    )
