"""From arms, intervals and p-values to an estimate and its standard error, as Ibis expressions.

No formula raises on a bad row: where it is undefined, its result is NULL.
"""

from statistics import NormalDist
from typing import NamedTuple
from uuid import uuid4

import ibis
import numpy as np
import pyarrow as pa
from ibis.expr.types import BooleanValue, NumericValue

from tarelift.io.cells import builtin
from tarelift.settings.reading import Alternative, EffectScale


class Arm(NamedTuple):
    """An arm's mean, and the sampling variance of that mean, with its degrees of freedom."""

    mean: NumericValue
    mean_variance: NumericValue
    df: NumericValue = ibis.null("float64")


class Effect(NamedTuple):
    """`is_ratio` marks a lift between positive means, which the fits model as a log ratio."""

    estimate: NumericValue
    std_error: NumericValue
    is_ratio: BooleanValue


class Steps:
    """A table that gains a column for each step of a long formula. SQL would otherwise spell out, and work
    out, a step once for each of its uses."""

    def __init__(self, rows: ibis.Table) -> None:
        self.rows = rows

    def keep(self, *values: ibis.Value) -> list[ibis.Column]:
        named = {f"step_{len(self.rows.columns) + i}": value for i, value in enumerate(values)}
        self.rows = self.rows.mutate(**named)
        return [self.rows[name] for name in named]


def arm_from_summary(n: NumericValue, mean: NumericValue, variance: NumericValue) -> Arm:
    """`variance` is that of one unit."""
    return Arm(mean, variance / _positive(n), _positive(n - 1))


def arm_from_counts(n: NumericValue, conversions: NumericValue) -> Arm:
    rate = conversions / _positive(n)
    return Arm(rate, rate * (1 - rate) / _positive(n))


def arm_from_sums(n: NumericValue, total: NumericValue, squares: NumericValue) -> Arm:
    mean = total / _positive(n)
    return arm_from_summary(n, mean, (squares - mean * total) / _positive(n - 1))


def arm_from_ratio_sums(
    n: NumericValue,
    total: NumericValue,
    squares: NumericValue,
    denominator: NumericValue,
    denominator_squares: NumericValue,
    products: NumericValue,
) -> Arm:
    """A ratio of two sums over the same units, by the delta method."""
    ratio = total / denominator.nullif(0)
    residual_squares = squares - 2 * ratio * products + ratio**2 * denominator_squares
    return Arm(ratio, residual_squares * n / _positive(n - 1) / denominator.nullif(0) ** 2, _positive(n - 1))


def compare(control: Arm, treatment: Arm, scale: EffectScale) -> Effect:
    """The effect between independent arms. A lift divides by the absolute control mean."""
    difference = treatment.mean - control.mean
    if scale == "difference":
        return Effect(difference, root(treatment.mean_variance + control.mean_variance), ibis.literal(False))
    size = control.mean.abs().nullif(0)
    spread = root(treatment.mean_variance + control.mean_variance * (treatment.mean / size) ** 2)
    lift = Effect(difference / size, spread / size, (control.mean > 0) & (treatment.mean > 0))
    return lift if scale == "lift" else as_log_ratio(lift)


def welch_df(control: Arm, treatment: Arm, scale: EffectScale) -> NumericValue:
    """The Welch-Satterthwaite degrees of freedom of the error that `compare` gives."""
    weight = 1 if scale == "difference" else (treatment.mean / control.mean.nullif(0)) ** 2
    share = treatment.mean_variance / _positive(treatment.mean_variance + weight * control.mean_variance)
    return 1 / (share**2 / treatment.df + (1 - share) ** 2 / control.df)


def as_log_ratio(lift: Effect) -> Effect:
    """NULL unless the lift is between positive means."""
    ratio = _positive(ibis.ifelse(lift.is_ratio, 1 + lift.estimate, None))
    return Effect(ratio.ln(), lift.std_error / ratio, ibis.literal(False))


def log_half_width(ratio: NumericValue, lower: NumericValue, upper: NumericValue) -> NumericValue:
    """The delta-method half-width of a ratio whose interval was built on the log scale."""
    return ratio * log(upper / lower.nullif(0)) / 2


def critical_value(level: NumericValue | float, df: NumericValue | None = None) -> NumericValue | float:
    """The standard errors in half of a two-sided interval, at a level given as a fraction."""
    if df is not None:
        return -quantile((1 - level) / 2, df)
    if isinstance(level, float):
        return NormalDist().inv_cdf((1 + level) / 2)
    usual = ((common, critical_value(common)) for common in (0.95, 0.9))
    return level.cases(*usual, else_=-quantile((1 - level) / 2))


def error_from_p_value(
    estimate: NumericValue, p: NumericValue, alternative: Alternative, df: NumericValue | None
) -> NumericValue:
    """Negative where a one-sided p-value contradicts the estimate's sign."""
    tail = p / 2 if alternative == "two_sided" else p
    distance = {"greater": -estimate, "less": estimate}.get(alternative, -estimate.abs())
    return ibis.ifelse(tail != 0.5, distance / quantile(tail, df), None)


def ramp(value: NumericValue, start: float, end: float) -> NumericValue:
    """From 0 at `start` to 1 at `end`."""
    return ibis.greatest(ibis.least((value - start) / (end - start), 1), 0)


def blend(first: NumericValue, second: NumericValue, weight: NumericValue) -> NumericValue:
    return (1 - weight) * first + weight * second


def log(value: NumericValue) -> NumericValue:
    return _positive(value).ln()


def quantile(p: NumericValue | float, df: NumericValue | None = None) -> NumericValue:
    """Of Student's t, or of the normal where there is no `df`. NULL outside (0, 1).

    SQL has no such function, so the columns must be on DuckDB, which can call SciPy's.
    """
    from scipy.special import ndtri, stdtrit

    def of_batch(tails: pa.ChunkedArray, dfs: pa.ChunkedArray) -> pa.Array:
        tail, degrees = tails.to_numpy(), dfs.to_numpy()
        z, is_t = ndtri(tail), degrees > 0
        z[is_t] = stdtrit(degrees[is_t], tail[is_t])
        return pa.array(z, mask=~np.isfinite(z))

    # All of a database's connections see the name, but the function dies with the one that made it.
    name = f"tarelift_quantile_{uuid4().hex}"
    column: NumericValue = p if df is None else df
    column.get_backend().con.create_function(
        name, of_batch, ["double", "double"], "double", type="arrow", null_handling="special"
    )
    return builtin(name, "float64", p, ibis.null("float64") if df is None else df)


def _positive(value: NumericValue) -> NumericValue:
    return ibis.ifelse(value > 0, value, None)


def root(variance: NumericValue) -> NumericValue:
    return ibis.ifelse(variance >= 0, variance, None).sqrt()
