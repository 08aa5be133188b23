"""Unit rows to moments by arm and bucket, in the user's own engine."""

import ibis
from ibis.expr.types import NumericValue, Value

from tarelift.inputs.designs.source import Source, finite
from tarelift.inputs.designs.splits import bucket
from tarelift.settings.designs import UnitDesign

# Reading and hashing the ids costs more than all the rest. Past this many rows it is done only where
# A/A splits are the placebos, and pre-period placebos are left to show a standard error that is too small.
_ALWAYS_SPLIT = 5_000_000


def summarise_units(source: Source, design: UnitDesign) -> ibis.Table:
    """Moments of the outcome y and its pre-period value x, by `TEST`, `variant` and `bucket`."""
    keys = {**source.test_keys(), "variant": source.table[source.required("variant")]}
    unit_id = source.required("unit_id") if design.placebos == "aa_splits" else source.optional("unit_id")
    values = [_outcome_and_pre(source, design, name) for name in design.outcome]
    if unit_id is None:
        return _moments(source, keys, values)
    if design.placebos != "aa_splits" and all(x is not None for _, x in values):
        whole = _moments(source, keys, values)
        tests = whole.group_by("metric", "experiment_id").agg(n=whole.n.sum(), n_pre=whole.n_pre.sum())
        needs = tests.agg(n=tests.n.sum(), n_without=tests.count(where=(tests.n > 0) & (tests.n_pre == 0)))
        n, n_without = needs.fill_null(0).to_pyarrow().to_pylist()[0].values()
        if n > _ALWAYS_SPLIT * len(values) and not n_without:
            return whole
    return _moments(source, {**keys, "bucket": bucket(source.table[unit_id])}, values)


def _outcome_and_pre(
    source: Source, design: UnitDesign, name: str
) -> tuple[NumericValue, NumericValue | None]:
    named = design.pre_outcome.get(name) if isinstance(design.pre_outcome, dict) else design.pre_outcome
    if named or design.placebos == "pre_period":
        pre = source.column(named or f"pre_{name}", "pre_outcome")
    else:
        pre = source.cells.find(f"pre_{name}")
    y, *x = source.numbers(source.column(name, "outcome"), *([] if pre is None else [pre]))
    return y, x[0] if x else None


def _moments(
    source: Source,
    keys: dict[str, Value],
    values: list[tuple[NumericValue, NumericValue | None]],
) -> ibis.Table:
    """One pass over the rows. Means and variances, unlike sums of squares, survive a large offset."""
    columns = {}
    for i, (y, x) in enumerate(values):
        columns[f"y_{i}"] = finite(y)
        if x is not None:
            columns[f"x_{i}"] = ibis.ifelse(finite(y.abs() + x.abs()).notnull(), x, None)
    rows = source.table.select(**keys, **columns)

    measures: dict[str, Value] = {}
    for i in range(len(values)):
        y = rows[f"y_{i}"]
        own = {"n_rows": rows.count(), "n": y.count(), "y_mean": y.mean(), "y_variance": y.var(how="pop")}
        if f"x_{i}" in columns:
            x = rows[f"x_{i}"]
            own |= {
                "n_pre": x.count(),
                "x_mean": x.mean(),
                "x_variance": x.var(how="pop"),
                "covariance": x.cov(y, how="pop"),
                "paired_y_mean": (y + 0 * x).mean(),
            }
        measures |= {f"{name}_{i}": measure for name, measure in own.items()}
    totals = rows.group_by(*keys).agg(**measures)

    absent = {"n_pre": ibis.literal(0, "int64")}
    absent |= dict.fromkeys(["x_mean", "x_variance", "covariance", "paired_y_mean"], ibis.null("float64"))
    totals = totals.mutate(
        **{
            f"{name}_{i}": blank
            for i, (_, x) in enumerate(values)
            if x is None
            for name, blank in absent.items()
        },
        variant=source.text(totals, "variant"),
        bucket=totals["bucket"].cast("int64") if "bucket" in keys else ibis.literal(0, "int64"),
    )
    return source.by_outcome(totals, ["variant", "bucket"], ["n_rows", "n", "y_mean", "y_variance", *absent])
