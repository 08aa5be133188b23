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
    """An arm's mean, and the sampling variance of that mean."""

    mean: NumericValue
    mean_variance: NumericValue


class Effect(NamedTuple):
    """`is_ratio` marks a lift between positive means, which the fits model as a log ratio."""

    estimate: NumericValue
    std_error: NumericValue
    is_ratio: BooleanValue


def arm_from_summary(n: NumericValue, mean: NumericValue, variance: NumericValue) -> Arm:
    """`variance` is that of one unit."""
    return Arm(mean, variance / _positive(n))


def arm_from_counts(n: NumericValue, conversions: NumericValue) -> Arm:
    rate = conversions / _positive(n)
    return arm_from_summary(n, rate, rate * (1 - rate))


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
    return Arm(ratio, residual_squares * n / _positive(n - 1) / denominator.nullif(0) ** 2)


def compare(control: Arm, treatment: Arm, scale: EffectScale) -> Effect:
    """The effect between independent arms. A lift divides by the absolute control mean."""
    difference = treatment.mean - control.mean
    if scale == "difference":
        return Effect(difference, _root(treatment.mean_variance + control.mean_variance), ibis.literal(False))
    size = control.mean.abs().nullif(0)
    spread = _root(treatment.mean_variance + control.mean_variance * (treatment.mean / size) ** 2)
    lift = Effect(difference / size, spread / size, (control.mean > 0) & (treatment.mean > 0))
    return lift if scale == "lift" else as_log_ratio(lift)


def as_log_ratio(lift: Effect) -> Effect:
    """NULL unless the lift is between positive means."""
    ratio = _positive(ibis.ifelse(lift.is_ratio, 1 + lift.estimate, None))
    return Effect(ratio.ln(), lift.std_error / ratio, ibis.literal(False))


def log_half_width(ratio: NumericValue, lower: NumericValue, upper: NumericValue) -> NumericValue:
    """The delta-method half-width of a ratio whose interval was built on the log scale."""
    return ratio * log(upper / lower.nullif(0)) / 2


def critical_value(level: NumericValue | float) -> NumericValue | float:
    """The standard errors in half of a two-sided interval, at a level given as a fraction."""
    if isinstance(level, float):
        return NormalDist().inv_cdf((1 + level) / 2)
    usual = ((common, critical_value(common)) for common in (0.95, 0.9))
    return level.cases(*usual, else_=-normal_quantile((1 - level) / 2))


def error_from_p_value(estimate: NumericValue, p: NumericValue, alternative: Alternative) -> NumericValue:
    """Negative where a one-sided p-value contradicts the estimate's sign."""
    tail = p / 2 if alternative == "two_sided" else p
    distance = {"greater": -estimate, "less": estimate}.get(alternative, -estimate.abs())
    return ibis.ifelse(tail != 0.5, distance / normal_quantile(tail), None)


def log(value: NumericValue) -> NumericValue:
    return _positive(value).ln()


def normal_quantile(p: NumericValue) -> NumericValue:
    """NULL outside (0, 1). SQL has no such function, so `p` must be on DuckDB, which can call SciPy's."""
    from scipy.special import ndtri

    def of_batch(batch: pa.ChunkedArray) -> pa.Array:
        z = ndtri(batch.to_numpy())
        return pa.array(z, mask=~np.isfinite(z))

    # All of a database's connections see the name, but the function dies with the one that made it.
    name = f"tarelift_normal_quantile_{uuid4().hex}"
    p.get_backend().con.create_function(
        name, of_batch, ["double"], "double", type="arrow", null_handling="special"
    )
    return builtin(name, "float64", p)


def _positive(value: NumericValue) -> NumericValue:
    return ibis.ifelse(value > 0, value, None)


def _root(variance: NumericValue) -> NumericValue:
    return ibis.ifelse(variance >= 0, variance, None).sqrt()
