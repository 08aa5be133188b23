"""Unit rows to moments by arm and bucket, in the user's own engine."""

import re
from functools import partial

import ibis
from ibis.expr.types import BooleanValue, NumericValue, Value

from tarelift.estimates.design_source import LARGEST, Source, finite
from tarelift.estimates.ledger import TEST
from tarelift.estimates.units.repeats import ROW_COUNTS, as_means, has_repeats, one_row_a_unit
from tarelift.estimates.units.splits import MOST_BUCKETS, N_BUCKETS, clean_id, with_buckets
from tarelift.schema import control_names
from tarelift.settings.designs import UnitDesign

# The index that pandas or R saves beside a table is no part of a row.
_ROW_NUMBERS = re.compile(r"column 1|Unnamed: 0|__index_level_\d+__")
_OF_Y = ("y_mean", "y_variance", "low", "high")
_OF_X = ("x_mean", "x_variance", "covariance", "paired_y_mean")
# The buckets of all arms and metrics that one process compares in a few seconds.
_MOST_CELLS = 2_000_000
# Rows without ids are sorted to be numbered, which past this many costs more than the rest of the job.
_MOST_NUMBERED = 5_000_000


def summarise_units(source: Source, design: UnitDesign) -> ibis.Table:
    """By `TEST`, `variant` and `bucket`: `ROW_COUNTS`, the rows with a y, the units with one, those with an x
    too, and their moments. y is an outcome, and x its pre-period value. `may_split` says whether
    the buckets serve for A/A splits."""
    tests = source.test_keys() or {"whole": ibis.literal(0)}
    keys = list(tests)
    unit_id = source.required("unit_id") if design.placebos == "aa_splits" else source.optional("unit_id")
    values = {
        f"{part}_{i}": value
        for i, name in enumerate(design.outcome)
        for part, value in _read_outcome(source, design, name).items()
    }
    rows = source.table.select(
        **tests,
        **values,
        variant=source.table[source.required("variant")],
        unit=ibis.null("int64") if unit_id is None else clean_id(source.table[unit_id]),
        planned_share=_planned_share(source),
        rest=_other_columns(source, unit_id),
    )
    rows = source.engine.step(rows)
    is_checked = unit_id is not None and design.check_ids
    splits = unit_id is not None and design.placebos in ("auto", "aa_splits")
    stripped = {
        key: rows[key].strip().nullif("") for key in (*keys, "variant") if rows[key].type().is_string()
    }
    n_buckets = _buckets_to_correlate(source, rows, keys, len(design.outcome), has_ids=unit_id is not None)
    if n_buckets and unit_id is None:
        # Equal rows can swap numbers to no effect, so their order doesn't matter.
        number = ibis.row_number().over(
            group_by=[*(key for key in keys if key in TEST), "variant"], order_by=sorted(values)
        )
        rows = rows.mutate(unit=number)
    summarise = partial(_moments, source, keys=keys, n_outcomes=len(design.outcome), n_buckets=n_buckets)
    is_repeated = is_checked and has_repeats(rows.mutate(**stripped), keys)
    if is_repeated or design.denominator:
        rows, names = _with_denominators(rows.mutate(**stripped), len(design.outcome))
        if is_repeated:
            rows = source.engine.keep(one_row_a_unit(rows, keys, names, source.engine))
        return summarise(as_means(rows, keys, names, source.engine), splits=splits)
    if source.engine.MAY_OVERFLOW:
        rows = rows.mutate(**{name: finite(rows[name]) for name in values})
    # Testing each value costs half as much again, and one that would fail shows in the moments.
    has_pre = all(f"x_{i}" in values for i in range(len(design.outcome)))
    splits_first = splits and (is_checked or not has_pre or design.placebos == "aa_splits")
    moments = summarise(rows, splits=splits_first)
    is_dirty, lacks_pre = _survey(moments)
    if is_dirty or (splits and lacks_pre and not splits_first):
        rows = rows.mutate(**{name: finite(rows[name]) for name in values})
        moments = summarise(rows, splits=splits_first or (splits and lacks_pre))
    return moments


def _read_outcome(source: Source, design: UnitDesign, name: str) -> dict[str, NumericValue]:
    """`y`, and those of `x`, `y_per` and `x_per` that it has."""
    pre, per = (
        given.get(name) if isinstance(given, dict) else given
        for given in (design.pre_outcome, design.denominator)
    )
    columns = {"y": source.column(name, "outcome"), "x": source.cells.find(f"pre_{name}")}
    if pre or design.placebos == "pre_period":
        columns["x"] = source.column(pre or f"pre_{name}", "pre_outcome")
    if per:
        columns["y_per"] = source.column(per, "denominator")
        columns["x_per"] = columns["x"] and source.cells.find(f"pre_{per}")
    found = {part: column for part, column in columns.items() if column}
    return dict(zip(found, source.numbers(*found.values()), strict=True))


def _planned_share(source: Source) -> NumericValue:
    column = source.cells.find("planned_share")
    return ibis.null("float64") if column is None else finite(source.numbers(column)[0])


def _other_columns(source: Source, unit_id: str | None) -> Value:
    """A hash that tells a unit's rows apart."""
    table = source.table
    names = [
        name
        for name in source.cells.columns
        if name != unit_id and not _ROW_NUMBERS.fullmatch(name) and not table[name].type().is_nested()
    ]
    return source.engine.fingerprint([table[name] for name in names])


def _buckets_to_correlate(
    source: Source, rows: ibis.Table, keys: list[str], n_outcomes: int, has_ids: bool
) -> int:
    """How many buckets each arm gets for the correlations of its metrics' errors, or 0 if none can be had."""
    if n_outcomes == 1 and not (has_ids and "metric" in keys):
        return 0
    arms = rows.group_by(*(key for key in keys if key in TEST), "variant").agg(n=rows.count())
    arms = source.engine.collect(arms).to_pyarrow()
    if n_outcomes == 1 and len(arms["metric"].unique()) < 2:
        return 0
    sizes = arms["n"].to_numpy()
    if not has_ids and sizes.sum() > _MOST_NUMBERED:
        return 0
    finer = (MOST_BUCKETS, MOST_BUCKETS // 4)
    return next((n for n in finer if n_outcomes * sizes.clip(max=n).sum() <= _MOST_CELLS), N_BUCKETS)


def _with_denominators(rows: ibis.Table, n_outcomes: int) -> tuple[ibis.Table, list[str]]:
    """A plain outcome is a ratio to the number of rows. A value counts only with those that it goes with."""
    values: dict[str, Value] = {}
    for i in range(n_outcomes):
        is_sound = ibis.literal(True)
        for name, per in ((f"{part}_{i}", f"{part}_per_{i}") for part in "yx" if f"{part}_{i}" in rows):
            # Spark would take a bare 1.0 for a decimal, and round its mean.
            pair = {name: rows[name], per: rows[per] if per in rows else 0 * rows[name] + 1}
            is_sound &= finite(pair[name]).notnull() & finite(pair[per]).notnull()
            values |= {key: is_sound.ifelse(value, None).cast("float64") for key, value in pair.items()}
    return rows.mutate(**values), list(values)


def _moments(
    source: Source, rows: ibis.Table, keys: list[str], n_outcomes: int, n_buckets: int, splits: bool
) -> ibis.Table:
    """One pass over the rows. Means and variances, unlike sums of squares, survive a large offset."""
    if not n_buckets and rows.unit.type().is_string():
        # Only the control is split, and hashing text is most of this pass.
        is_split = _may_be_control(rows.variant, source.cells.settings.control_variant)
        rows = rows.mutate(unit=is_split.ifelse(rows.unit, None))
    if is_bucketed := splits or n_buckets > 0:
        rows = with_buckets(rows, n_buckets or N_BUCKETS, source.engine)
    shared: dict[str, Value] = {name: rows[name].sum() for name in ROW_COUNTS if name in rows}
    shared = {"n_rows": rows.count(), **shared, "planned_share": rows.planned_share.max()}
    blanks = {name: ibis.literal(0, "int64") for name in ROW_COUNTS if name not in shared}
    measures: dict[str, Value] = {}
    for i in range(n_outcomes):
        y = rows[f"y_{i}"]
        # DuckDB's variance raises on NaN, and its covariance does not.
        of_outcome = dict(zip(_OF_Y, (y.mean(), y.cov(y, how="pop"), y.min(), y.max()), strict=True))
        of_outcome["n_units"] = y.count()
        of_outcome["n"] = (
            rows[f"n_{i}"].sum(where=y.notnull()).fill_null(0) if f"n_{i}" in rows else y.count()
        )
        if f"x_{i}" in rows:
            # Adding 0 times one value leaves the other only where both are given.
            x, paired = rows[f"x_{i}"] + 0 * y, y + 0 * rows[f"x_{i}"]
            moments = x.mean(), x.cov(x, how="pop"), x.cov(y, how="pop"), paired.mean()
            of_outcome |= {"n_pre": x.count(), **dict(zip(_OF_X, moments, strict=True))}
        else:
            blanks |= {f"{name}_{i}": ibis.null("float64") for name in _OF_X}
            # Spark would store a bare 0 in a narrower type than the other outcomes' counts.
            of_outcome["n_pre"] = 0 * y.count()
        measures |= {f"{name}_{i}": measure for name, measure in of_outcome.items()}
    groups = [*(key for key in keys if key in TEST), "variant", *["bucket"] * is_bucketed]
    totals = source.engine.collect(rows.group_by(groups).agg(**shared, **measures))
    blanks |= {} if is_bucketed else {"bucket": ibis.literal(0, "int64")}
    totals = totals.mutate(**blanks, may_split=ibis.literal(splits), variant=source.text(totals, "variant"))
    cell = ["variant", "bucket", "may_split", "planned_share", *ROW_COUNTS]
    return source.by_outcome(totals, cell, ["n", "n_units", "n_pre", *_OF_Y, *_OF_X])


def _may_be_control(variant: Value, setting: str | None) -> BooleanValue:
    """Never wrongly false. It goes by the first letter, since names are cleaned only after aggregation."""
    initials = {name[:1] for names in control_names(setting) for name in names}
    first = variant.cast("string").ascii_str()
    codes = sorted({ord(case[0]) for initial in initials for case in (initial, initial.upper()) if case})
    return first.isin(codes) | ~first.between(ord("!"), ord("~"))


def _survey(moments: ibis.Table) -> tuple[bool, bool]:
    """Whether a value may not be finite, and whether some test has no x."""
    size = sum(moments[name].abs().fill_null(0) for name in (*_OF_Y, *_OF_X))
    tests = moments.group_by(TEST).agg(n=moments.n.sum(), n_pre=moments.n_pre.sum(), size=size.max())
    found = tests.agg(
        is_dirty=(~(tests["size"] < LARGEST)).any(), lacks_pre=((tests.n > 0) & (tests.n_pre == 0)).any()
    )
    is_dirty, lacks_pre = found.to_pyarrow().to_pylist()[0].values()
    return is_dirty, lacks_pre
