"""From arms, intervals and p-values to an estimate and its standard error, on any Ibis backend.

No formula raises on a bad row: where it is undefined, its result is NULL.
"""

from collections.abc import Sequence
from functools import reduce
from statistics import NormalDist
from typing import NamedTuple

import ibis
from ibis.expr.types import BooleanValue, NumericValue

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
    usual = ((own, critical_value(own)) for own in (0.95, 0.9))
    return level.cases(*usual, else_=-normal_quantile((1 - level) / 2))


def error_from_p_value(estimate: NumericValue, p: NumericValue, alternative: Alternative) -> NumericValue:
    """Negative where a one-sided p-value contradicts the estimate's sign."""
    tail = p / 2 if alternative == "two_sided" else p
    distance = {"greater": -estimate, "less": estimate}.get(alternative, -estimate.abs())
    return ibis.ifelse(tail != 0.5, distance / normal_quantile(tail), None)


def log(value: NumericValue) -> NumericValue:
    return _positive(value).ln()


# Wichura's algorithm AS 241: numerators and denominators, highest power first.
# fmt: off
_CENTRE = (
    (2509.0809287301227, 33430.57558358813, 67265.7709270087, 45921.95393154987,
     13731.69376550946, 1971.5909503065513, 133.14166789178438, 3.3871328727963665),
    (5226.495278852854, 28729.085735721943, 39307.89580009271, 21213.794301586597,
     5394.196021424751, 687.1870074920579, 42.31333070160091, 1.0),
)
_TAIL = (
    (7.745450142783414e-4, 0.022723844989269184, 0.2417807251774506, 1.2704582524523684,
     3.6478483247632045, 5.769497221460691, 4.630337846156546, 1.4234371107496835),
    (1.0507500716444169e-9, 5.475938084995345e-4, 0.015198666563616457, 0.14810397642748008,
     0.6897673349851, 1.6763848301838038, 2.053191626637759, 1.0),
)
_FAR_TAIL = (
    (2.0103343992922881e-7, 2.7115555687434876e-5, 0.0012426609473880784, 0.026532189526576124,
     0.29656057182850487, 1.7848265399172913, 5.463784911164114, 6.657904643501103),
    (2.0442631033899397e-15, 1.421511758316446e-7, 1.8463183175100548e-5, 7.868691311456133e-4,
     0.014875361290850615, 0.1369298809227358, 0.599832206555888, 1.0),
)
# fmt: on


def normal_quantile(p: NumericValue) -> NumericValue:
    """No backend has this function. NULL outside (0, 1)."""
    offset = p - 0.5
    depth = (-log(ibis.least(p, 1 - p))).sqrt()
    return ibis.cases(
        (offset.abs() <= 0.425, offset * _rational(0.180625 - offset * offset, *_CENTRE)),
        (depth <= 5, offset.sign() * _rational(depth - 1.6, *_TAIL)),
        else_=offset.sign() * _rational(depth - 5, *_FAR_TAIL),
    )


def _rational(x: NumericValue, *polynomials: Sequence[float]) -> NumericValue:
    def evaluate(own: NumericValue) -> NumericValue:
        above, below = (reduce(lambda total, term: total * own + term, terms) for terms in polynomials)
        return above / below

    # Mapping over a list of one keeps `x` from being written out, and worked out, for every term.
    return ibis.array([x]).map(evaluate)[0]


def _positive(value: NumericValue) -> NumericValue:
    return ibis.ifelse(value > 0, value, None)


def _root(variance: NumericValue) -> NumericValue:
    return ibis.ifelse(variance >= 0, variance, None).sqrt()
