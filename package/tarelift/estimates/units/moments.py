"""Unit rows to moments by arm and bucket, in the user's own engine."""

from typing import NamedTuple

import ibis
from ibis.expr.types import NumericValue, Value

from tarelift.estimates.design_source import LARGEST, Source, finite
from tarelift.estimates.ledger import TEST
from tarelift.estimates.units.splits import bucket
from tarelift.settings.designs import UnitDesign

# Reading and hashing the ids costs more than all the rest. Past this many rows it is done only where
# A/A splits are the placebos, and pre-period placebos are left to show a standard error that is too small.
_ALWAYS_SPLIT = 5_000_000
_OF_Y = ("y_mean", "y_variance")
_OF_X = ("x_mean", "x_variance", "covariance", "paired_y_mean")


class _Outcome(NamedTuple):
    """An outcome y, and its pre-period value x."""

    y: NumericValue
    x: NumericValue | None

    def cleaned(self) -> "_Outcome":
        return _Outcome(finite(self.y), None if self.x is None else finite(self.x))


class _Survey(NamedTuple):
    """How many values of y there are, whether some test has no x, and whether a value may not be finite."""

    n: int
    lacks_pre: bool
    is_dirty: bool


def summarise_units(source: Source, design: UnitDesign) -> ibis.Table:
    """By `TEST`, `variant` and `bucket`: the rows, those with a y, those with an x too, and their moments."""
    keys = {**source.test_keys(), "variant": source.table[source.required("variant")]}
    unit_id = source.required("unit_id") if design.placebos == "aa_splits" else source.optional("unit_id")
    outcomes = [_read_outcome(source, design, name) for name in design.outcome]
    cleaned = [outcome.cleaned() for outcome in outcomes]

    def needs_splits(lacks_pre: bool) -> bool:
        return design.placebos == "aa_splits" or (design.placebos == "auto" and lacks_pre)

    if unit_id is None or not needs_splits(any(outcome.x is None for outcome in outcomes)):
        # Testing each value costs half as much again, and one that would fail shows in the moments.
        whole = _moments(source, keys, outcomes)
        if (survey := _survey(whole)).is_dirty:
            whole = _moments(source, keys, cleaned)
            survey = _survey(whole)
        if unit_id is None or (
            survey.n > _ALWAYS_SPLIT * len(outcomes) and not needs_splits(survey.lacks_pre)
        ):
            return whole
    return _moments(source, {**keys, "bucket": bucket(source.table[unit_id])}, cleaned)


def _read_outcome(source: Source, design: UnitDesign, name: str) -> _Outcome:
    named = design.pre_outcome.get(name) if isinstance(design.pre_outcome, dict) else design.pre_outcome
    pre = source.cells.find(f"pre_{name}")
    if named or design.placebos == "pre_period":
        pre = source.column(named or f"pre_{name}", "pre_outcome")
    y, *x = source.numbers(source.column(name, "outcome"), *([] if pre is None else [pre]))
    return _Outcome(y, x[0] if x else None)


def _moments(source: Source, keys: dict[str, Value], outcomes: list[_Outcome]) -> ibis.Table:
    """One pass over the rows. Means and variances, unlike sums of squares, survive a large offset."""
    rows = source.table.select(
        **keys,
        **{f"y_{i}": outcome.y for i, outcome in enumerate(outcomes)},
        **{f"x_{i}": outcome.x for i, outcome in enumerate(outcomes) if outcome.x is not None},
    )
    measures: dict[str, Value] = {}
    blanks = {} if "bucket" in keys else {"bucket": ibis.literal(0, "int64")}
    for i, outcome in enumerate(outcomes):
        y = rows[f"y_{i}"]
        # DuckDB's variance raises on NaN, and its covariance does not.
        variance = y.cov(y, how="pop")
        of_outcome = {"n_rows": rows.count(), "n": y.count(), "y_mean": y.mean(), "y_variance": variance}
        if outcome.x is None:
            blanks |= {f"{name}_{i}": ibis.null("float64") for name in _OF_X}
            blanks[f"n_pre_{i}"] = ibis.literal(0, "int64")
        else:
            # Adding 0 times one value leaves the other only where both are given.
            x, paired = rows[f"x_{i}"] + 0 * y, y + 0 * rows[f"x_{i}"]
            moments = x.mean(), x.cov(x, how="pop"), x.cov(y, how="pop"), paired.mean()
            of_outcome |= {"n_pre": x.count(), **dict(zip(_OF_X, moments, strict=True))}
        measures |= {f"{name}_{i}": measure for name, measure in of_outcome.items()}
    totals = rows.group_by(*keys).agg(**measures)
    totals = totals.mutate(**blanks, variant=source.text(totals, "variant"))
    return source.by_outcome(totals, ["variant", "bucket"], ["n_rows", "n", "n_pre", *_OF_Y, *_OF_X])


def _survey(moments: ibis.Table) -> _Survey:
    size = sum(moments[name].abs().fill_null(0) for name in (*_OF_Y, *_OF_X))
    tests = moments.group_by(TEST).agg(n=moments.n.sum(), n_pre=moments.n_pre.sum(), size=size.max())
    found = tests.agg(
        n=tests.n.sum().fill_null(0),
        lacks_pre=((tests.n > 0) & (tests.n_pre == 0)).any(),
        is_dirty=(~(tests["size"] < LARGEST)).any(),
    )
    return _Survey(**found.to_pyarrow().to_pylist()[0])
